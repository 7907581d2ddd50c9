"""Which items go on which sheet, and in what order. A seed decides everything."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

from belcb.construction.candidates import Candidate, Fate
from belcb.items import Group, Item
from belcb.review.records import Entry


def entry(group: Group, item: Item) -> Entry:
    article, source = group.origin.article_id, group.origin.source
    return Entry(item.id, item.premise, item.hypothesis, item.label, group.id, article, source)


def entries(candidates: Iterable[Candidate], split: str = "") -> dict[str, Entry]:
    """A split's items by id, or every item that passed the checks in code and is not rewritten."""
    chosen = (c for c in candidates if not c.fault and split in ("", c.fate))
    return {item.id: entry(c.group, item) for c in chosen for item in c.group.items}


def disputed_items(candidate: Candidate) -> list[Item]:
    """In a group that a validator objected to, the items that validation did not pass."""
    if candidate.objection(readers=0) not in (Fate.DISPUTED, Fate.UNNATURAL):
        return []

    def passed(item: Item) -> bool:
        verdicts = [v for v in candidate.verdicts if v.item_id == item.id]
        return bool(verdicts) and all(v.label == item.label and v.natural for v in verdicts)

    return [item for item in candidate.group.items if not passed(item)]


def sample(pool: Sequence[Entry], size: int, rng: random.Random) -> list[Entry]:
    """Proportional by label and source, and from as many different groups as possible."""
    strata = defaultdict(list)
    for found in _shuffled(pool, rng):
        strata[found.label.value, found.source].append(found)
    quotas = _quotas({key: len(members) for key, members in strata.items()}, min(size, len(pool)))
    used: Counter[str] = Counter()
    drawn = []
    for key, members in strata.items():
        rng.shuffle(members)
        taken = sorted(members, key=lambda e: used[e.group_id])[: quotas[key]]
        used.update(e.group_id for e in taken)
        drawn += taken
    return drawn


def deal(pool: Sequence[Entry], sheets: int, overlap: int, rng: random.Random) -> list[list[Entry]]:
    """`overlap` items go on every sheet. The rest are dealt so that siblings part ways."""
    common = sample(pool, overlap, rng)
    rest = set(pool).difference(common)
    dealt = [found for group in _groups(rest, rng) for found in group]
    return [spread([*common, *dealt[n::sheets]], rng) for n in range(sheets)]


def spread(pool: Sequence[Entry], rng: random.Random) -> list[Entry]:
    """Shuffle, with a group's items in different parts of the sheet and never at a fixed step."""
    groups = _groups(pool, rng)
    places = {}
    for rank, group in enumerate(groups):
        for part, found in enumerate(group):
            within = 0.75 * rank / len(groups) + 0.25 * rng.random()
            places[found] = (part + within) / len(group)
    return sorted(places, key=places.__getitem__)


def _quotas(sizes: dict[tuple[str, str], int], total: int) -> Counter[tuple[str, str]]:
    """Sainte-Laguë's apportionment. A tie goes to the label, then the source, that has fewest."""
    quotas: Counter[tuple[str, str]] = Counter()
    labels: Counter[str] = Counter()
    sources: Counter[str] = Counter()
    for _ in range(total):
        label, source = min(
            sizes,
            key=lambda k: (Fraction(2 * quotas[k] + 1, sizes[k]), labels[k[0]], sources[k[1]]),
        )
        quotas[label, source] += 1
        labels[label] += 1
        sources[source] += 1
    return quotas


def _groups(pool: Iterable[Entry], rng: random.Random) -> list[list[Entry]]:
    by_group = defaultdict(list)
    for found in _shuffled(pool, rng):
        by_group[found.group_id].append(found)
    return rng.sample(list(by_group.values()), len(by_group))


def _shuffled(pool: Iterable[Entry], rng: random.Random) -> list[Entry]:
    ordered = sorted(pool, key=lambda found: found.id)
    return rng.sample(ordered, len(ordered))
