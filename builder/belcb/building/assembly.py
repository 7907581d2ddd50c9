"""From judged candidates to a dataset. Live builds and editions both end here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from belcb.base.errors import UserError
from belcb.building.candidates import RESERVES, CandidatePool, Status
from belcb.building.selection import Rulings, Selection, select
from belcb.data.dataset import Dataset
from belcb.data.items import Group
from belcb.data.provenance import Funnel, Provenance
from belcb.data.rows import to_rows
from belcb.data.tags import KNOWN_TAGS, Tag
from belcb.recipes import RECIPES
from belcb.recipes.recipe import Recipe

_ENOUGH_GUESSES = 10


def require_enough(pool: CandidatePool, cause: str, remedy: str) -> None:
    if lacking := select(pool).lacking:
        raise UserError(
            f"{cause}: {_lacks(lacking)} ({describe_funnel(pool)}). No dataset was written. "
            f"{remedy}, or lower per_label; what was paid for is kept."
        )


def assemble(pool: CandidatePool, rulings: Rulings | None = None) -> Dataset:
    """Select the splits and make their rows. Only reviews may leave a split short of its plan."""
    require_enough(pool.unreviewed, "The edition is short", "Run `belcb edition judge`, add groups")
    recipe = RECIPES[pool.plan.recipe]
    chosen = select(pool, rulings)
    if not chosen.splits["test"]:
        raise UserError(
            "Reviewers rejected every test group, so no dataset was written. Check "
            "`belcb review status --answers`, then withdraw a wrong import or add items."
        )
    validators = sorted({verdict.reader for c in pool.candidates for verdict in c.verdicts})
    reader_tags = {c.group.id: c.tags for c in pool.candidates}
    splits = {
        split: [group.tagged(**reader_tags[group.id]) for group in groups]
        for split, groups in chosen.splits.items()
    }
    tags = _tags(recipe, splits)
    rows = {
        split: to_rows(
            groups,
            question=recipe.question,
            validator=", ".join(validators),
            review=rulings.status if rulings else None,
            tags=list(tags),
        )
        for split, groups in splits.items()
        if groups
    }
    provenance = Provenance(
        **pool.plan.model_dump(
            include={"name", "recipe", "description", "authors", "attribution", "limits", "trial"}
        ),
        question=recipe.question,
        tags=list(tags.values()),
        warnings=list(_warnings(pool, chosen)),
        writers=sorted({c.group.writer for c in pool.candidates}),
        validators=validators,
        funnel=funnel(pool, chosen),
        readings=pool.readings,
        review=dict(rulings.summary) if rulings else {},
    )
    return Dataset(rows, provenance)


def _tags(recipe: Recipe, splits: Mapping[str, list[Group]]) -> dict[str, Tag]:
    """The recipe's tags, then any others that the items carry, by name."""
    tags = {tag.name: tag for tag in recipe.tags}
    items = (item for groups in splits.values() for group in groups for item in group.items)
    for name in sorted({name for item in items for name in item.features}):
        tags.setdefault(name, KNOWN_TAGS.get(name) or Tag(name=name, title=name))
    return tags


def _warnings(pool: CandidatePool, chosen: Selection) -> Iterator[str]:
    """What the card must say of a short split, or of a guesser that filtered too little."""
    if chosen.lacking:
        yield f"Review removed more than the reserve held: {_lacks(chosen.lacking)}."
    guesses = [guess.label for c in pool.candidates for guess in c.guesses]
    if pool.unguessed:
        yield (
            f"The guesser gave no usable answer on {pool.unguessed} of "
            f"{pool.unguessed + len(guesses)} items, so its filter let them pass unchecked."
        )
    if len(guesses) >= _ENOUGH_GUESSES and len(set(guesses)) == 1:
        yield f"The guesser answered {guesses[0]} on every item, so its filter shows nothing."


def funnel(pool: CandidatePool, chosen: Selection) -> Funnel:
    counts = _count(status for c, status in chosen.status.items() for _ in c.group.items)
    splits = (Status.TEST, Status.VALIDATION)
    kept = (*splits, *RESERVES)
    dropped = [c.group for c, status in chosen.status.items() if status not in kept]
    is_rated = RECIPES[pool.plan.recipe].raters  # A dropped rated item may have no label.
    dropped_labels = [] if is_rated else [label for group in dropped for label in group.labels]
    return Funnel(
        sampling=pool.sampling,
        unanswered=pool.unanswered,
        passed_over=pool.passed_over,
        refused=pool.refused,
        unguessed=pool.unguessed,
        written=sum(counts.values()),
        dropped={status: count for status, count in counts.items() if status not in kept},
        dropped_by_label=_count(dropped_labels),
        reserve=sum(counts.get(status, 0) for status in RESERVES),
        selected={status.value: counts[status] for status in splits if status in counts},
    )


def describe_funnel(pool: CandidatePool) -> str:
    """The funnel in a few words, for a message."""
    steps = funnel(pool, select(pool)).model_copy(update={"sampling": {}}).steps()
    return "; ".join(f"{count} {words}" for words, count in steps)


def _count(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(map(str, values)).most_common())


def _lacks(lacking: dict[str, int]) -> str:
    return " and ".join(
        f"the {split} split lacks {n} of each label" for split, n in lacking.items()
    )
