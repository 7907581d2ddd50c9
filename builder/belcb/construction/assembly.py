"""From judged candidates to a dataset. Live builds and editions both end here."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from belcb.config import Config
from belcb.construction.candidates import Candidate, Fate
from belcb.construction.recipes import RECIPES
from belcb.construction.selection import Rules, Rulings, select, shortfall
from belcb.dataset import Dataset, Funnel, Provenance, Reading
from belcb.errors import UserError
from belcb.publishing.rows import to_rows

_RESERVES = (Fate.RESERVE, Fate.VALIDATION_RESERVE)


@dataclass(frozen=True)
class Material:
    """All that a dataset is made from. `sampling` and `unanswered` go into its funnel."""

    rules: Rules
    candidates: list[Candidate]
    sampling: dict[str, int] = field(default_factory=dict)
    unanswered: int = 0
    readings: list[Reading] = field(default_factory=list)


def assemble(material: Material, rulings: Rulings | None = None) -> Dataset:
    """Only reviews may leave a split short of its planned size; the card then says so."""
    rules, candidates, plan = material.rules, material.candidates, material.rules.plan
    splits = select(candidates, rules)
    if lacking := shortfall(splits, rules):
        cause, remedy = "The edition is short", "Run `belcb edition judge`, add groups"
        if isinstance(plan, Config):
            cause, remedy = "The sources ran out", "Add articles"
        raise UserError(
            f"{cause}: {_lacks(lacking)} ({drops(material)}). No dataset was written. "
            f"{remedy}, or lower per_label; what was paid for is kept."
        )
    warnings = []
    if rulings:
        splits = select(candidates, rules, rulings)
        if not splits["test"]:
            raise UserError(
                "Reviewers rejected every test group, so no dataset was written. Check "
                "`belcb review status --answers`, then withdraw a wrong import or add items."
            )
        if lacking := shortfall(splits, rules):
            warnings.append(f"Review removed more than the reserve held: {_lacks(lacking)}.")

    validators = sorted({verdict.reader for c in candidates for verdict in c.verdicts})
    rows = {
        split: to_rows(
            groups,
            question=RECIPES[plan.recipe].question,
            validator=", ".join(validators),
            review=rulings.status if rulings else None,
        )
        for split, groups in splits.items()
        if groups
    }
    provenance = Provenance(
        name=plan.name,
        recipe=plan.recipe,
        description=plan.description,
        attribution=plan.attribution,
        limits=plan.limits,
        warnings=warnings,
        writers=sorted({c.group.writer for c in candidates}),
        validators=validators,
        funnel=funnel(material),
        readings=material.readings,
        review=dict(rulings.summary) if rulings else {},
    )
    return Dataset(rows, provenance)


def funnel(material: Material) -> Funnel:
    """Count items by the fates that the last selection gave."""
    fates = _count(c.fate for c in material.candidates for _ in c.group.items)
    kept = (Fate.TEST, Fate.VALIDATION, *_RESERVES)
    lost = (c.group for c in material.candidates if c.fate not in kept)
    return Funnel(
        sampling=material.sampling,
        unanswered=material.unanswered,
        written=sum(fates.values()),
        dropped={fate: count for fate, count in fates.items() if fate not in kept},
        dropped_by_label=_count(label for group in lost for label in group.labels),
        reserve=sum(fates.get(fate, 0) for fate in _RESERVES),
        selected={fate.value: fates[fate] for fate in kept[:2] if fate in fates},
    )


def drops(material: Material) -> str:
    """The funnel in a few words, for a message."""
    counts = funnel(material)
    parts = [f"{counts.written} items written"]
    parts += [f"{count} {reason}" for reason, count in counts.dropped.items()]
    if counts.unanswered:
        parts.append(f"{counts.unanswered} requests with no usable reply")
    return ", ".join(parts)


def _count(values: Iterable[str]) -> dict[str, int]:
    return dict(Counter(map(str, values)).most_common())


def _lacks(lacking: dict[str, int]) -> str:
    return " and ".join(
        f"the {split} split lacks {n} of each label" for split, n in lacking.items()
    )
