"""Repeated items, and text that two splits share.

The items of one group are meant to be alike, so only likeness between groups counts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from belcb.audit.features import words
from belcb.audit.findings import FAULT, Check
from belcb.dataset import Dataset, Row

_PREMISE_LIKENESS = 0.8  # Jaccard, over pairs of adjacent words
_HYPOTHESIS_LIKENESS = 0.7  # Jaccard, over words
_NEAR_SHARE = 0.01
# A text is compared only with the latest few that share one of its rarest word pairs.
_RAREST, _LATEST = 3, 6


def checks(dataset: Dataset) -> list[Check]:
    rows = [row for split in dataset.splits.values() for row in split]
    folded = {text: " ".join(words(text)) for text in _texts(rows)}
    pairs = [(folded[row["premise"]], folded[row["hypothesis"]]) for row in rows]
    counts = Counter(pairs)
    repeated = [row for row, pair in zip(rows, pairs, strict=True) if counts[pair] > 1]
    near = _near_duplicates(rows, pairs)
    return [
        _count("duplicates", "Duplicate items", repeated, 0),
        _count(
            "near_duplicates", "Near-duplicates across groups", near, int(_NEAR_SHARE * len(rows))
        ),
        _count(
            "leakage", "Items whose article or premise is in two splits", _leaks(dataset, folded), 0
        ),
    ]


def _texts(rows: Sequence[Row]) -> set[str]:
    return {row["premise"] for row in rows} | {row["hypothesis"] for row in rows}


def _count(key: str, title: str, rows: Sequence[Row], limit: int) -> Check:
    blame = dict.fromkeys((row["id"] for row in rows), FAULT)
    details, count = {"ids": list(blame)[:100]}, len(rows)
    gate = f"≤ {limit}" if limit else "0"
    return Check(key, title, str(count), gate, count <= limit, count, limit, details, blame)


def _leaks(dataset: Dataset, folded: dict[str, str]) -> list[Row]:
    def marks(row: Row) -> set[str]:
        return {row["article_id"], folded[row["premise"]]} - {""}

    splits = dataset.splits.values()
    shared = Counter(mark for rows in splits for mark in set().union(*map(marks, rows)))
    return [row for rows in splits for row in rows if any(shared[m] > 1 for m in marks(row))]


def _near_duplicates(rows: Sequence[Row], pairs: Sequence[tuple[str, str]]) -> list[Row]:
    """Rows of two groups with one hypothesis, or with like premises and like hypotheses."""
    groups_of: dict[str, set[str]] = defaultdict(set)
    on_premise: dict[str, list[int]] = defaultdict(list)
    for at, (premise, hypothesis) in enumerate(pairs):
        groups_of[hypothesis].add(rows[at]["group_id"])
        on_premise[premise].append(at)
    found = {at for at, (_, hypothesis) in enumerate(pairs) if len(groups_of[hypothesis]) > 1}
    for first, second in _like_premises(list(on_premise)):
        for one in on_premise[first][: 3 * _LATEST]:
            for other in on_premise[second][: 3 * _LATEST]:
                if (
                    rows[one]["group_id"] != rows[other]["group_id"]
                    and (_jaccard(set(pairs[one][1].split()), tuple(set(pairs[other][1].split()))))
                    >= _HYPOTHESIS_LIKENESS
                ):
                    found |= {one, other}
    return [rows[at] for at in sorted(found)]


def _like_premises(premises: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each premise with itself, and with the earlier ones that it is like."""
    numbers: dict[tuple[str, str], int] = {}
    shingles = [
        tuple({numbers.setdefault(pair, len(numbers)) for pair in pairwise(premise.split())})
        for premise in premises
    ]
    numbers.clear()
    frequency = Counter(number for own in shingles for number in own)
    holders: dict[int, list[int]] = defaultdict(list)
    for at, own in enumerate(shingles):
        yield premises[at], premises[at]
        rarest = sorted((frequency[n], n) for n in own if frequency[n] > 1)[:_RAREST]
        members = set(own)
        for other in {other for _, n in rarest for other in holders[n][-_LATEST:]}:
            if _jaccard(members, shingles[other]) >= _PREMISE_LIKENESS:
                yield premises[at], premises[other]
        for _, number in rarest:
            holders[number].append(at)


def _jaccard(first: set[str] | set[int], second: Sequence[object]) -> float:
    shared = len(first.intersection(second))
    return shared / max(len(first) + len(second) - shared, 1)
