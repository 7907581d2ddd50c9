"""Two runs, compared on the items that both have answered: on one dataset, or on its twin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from belcb.base.errors import UserError
from belcb.base.statistics import Difference, Estimate, paired
from belcb.data.dataset import Row, tag_of
from belcb.data.items import CLEAN, text_id
from belcb.evaluation.results.record import Result
from belcb.report.diagnostics import ScoredItem, accuracy
from belcb.report.entries import Entry, checked, told_apart


@dataclass(frozen=True)
class SharedItems:
    """Each item that two runs share, as the first and as the second answered it."""

    pairs: Sequence[tuple[ScoredItem, ScoredItem]]

    @cached_property
    def accuracies(self) -> tuple[Estimate, Estimate]:
        return accuracy([a for a, _ in self.pairs]), accuracy([b for _, b in self.pairs])

    @cached_property
    def difference(self) -> Difference:
        """The first's accuracy less the second's."""
        first, second = (
            [answer.right for answer in side] for side in zip(*self.pairs, strict=True)
        )
        return paired(first, second, [answer.row["article_id"] for answer, _ in self.pairs])

    @cached_property
    def clean(self) -> "SharedItems | None":
        """Those whose Belarusian premise was rated clean, if any was."""
        kept = [p for p in self.pairs if CLEAN in (tag_of(x.row, "premise_quality") for x in p)]
        return SharedItems(kept) if kept else None


def shared_items(a: Entry, b: Entry) -> SharedItems | None:
    """None if they share no item, or label one differently. Items pair by their texts, and a
    twin's row stands for its original's. A table's own ids say nothing about another table."""
    same = a.dataset.fingerprint == b.dataset.fingerprint

    def place(row: Row) -> int | str:
        if same:
            return row["index"]
        if not row["premise"]:  # An edition without its source text, whose ids follow the texts.
            return tag_of(row, "original_id") or row["id"]
        return tag_of(row, "original_id") or text_id(row["premise"], row["hypothesis"])

    ours, theirs = ({place(x.row): x for x in entry.answers} for entry in (a, b))
    pairs = [(x, theirs[key]) for key, x in ours.items() if key in theirs]
    agree = all(x.row["label"] == y.row["label"] for x, y in pairs)
    return SharedItems(pairs) if pairs and agree else None


@dataclass(frozen=True)
class Comparison:
    """A's accuracy less B's on `n` shared items, with a 95% interval clustered by article.

    Between a dataset and its twin, `clean` is the same on the premises that were rated clean.
    """

    a: str
    b: str
    accuracy_a: float
    accuracy_b: float
    difference: float
    ci95_low: float | None
    ci95_high: float | None
    p: float | None
    n: int
    clean: "Comparison | None" = None
    notes: tuple[str, ...] = ()


def compare_results(first: Result, second: Result) -> Comparison:
    a, b = checked(first, first.items), checked(second, second.items)
    same_run = a.identity == b.identity
    if not same_run:
        a, b = told_apart([a, b])
    names = [f"{entry.title} on {entry.dataset.name}" for entry in (a, b)]
    if not (shared := shared_items(a, b)):
        raise UserError(
            f"{names[0]} and {names[1]} do not share items and labels. "
            "Compare runs on one dataset, or on a dataset and its twin."
        )
    notes = [f"{side}: {', '.join(e.flags)}." for side, e in (("A", a), ("B", b)) if e.flags]
    across = first.dataset.fingerprint != second.dataset.fingerprint
    if across and not same_run:
        notes.append(
            "The runs differ in more than the dataset, so the gap is not the text's alone."
        )

    def compared(items: SharedItems) -> Comparison:
        gap, (of_a, of_b) = items.difference, items.accuracies
        test = gap.value, gap.ci95_low, gap.ci95_high, gap.p_value, gap.n
        return Comparison(names[0], names[1], of_a.value, of_b.value, *test)

    clean = compared(shared.clean) if across and shared.clean else None
    return replace(compared(shared), clean=clean, notes=tuple(notes))
