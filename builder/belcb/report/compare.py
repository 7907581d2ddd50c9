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
from belcb.report.entries import Entry, checked, with_unique_titles


@dataclass(frozen=True)
class SharedItems:
    """Each item that two runs share, as the first and as the second answered it."""

    pairs: Sequence[tuple[ScoredItem, ScoredItem]]

    @cached_property
    def accuracies(self) -> tuple[Estimate, Estimate]:
        return accuracy([a for a, _ in self.pairs]), accuracy([b for _, b in self.pairs])

    @cached_property
    def difference(self) -> Difference:
        """The first run's accuracy minus the second's."""
        right_a = [a.right for a, _ in self.pairs]
        right_b = [b.right for _, b in self.pairs]
        return paired(right_a, right_b, [a.row["article_id"] for a, _ in self.pairs])

    @cached_property
    def clean(self) -> "SharedItems | None":
        """The items whose Belarusian premise was rated clean, or None if there are none."""
        kept = [
            pair
            for pair in self.pairs
            if any(tag_of(answer.row, "premise_quality") == CLEAN for answer in pair)
        ]
        return SharedItems(kept) if kept else None


def shared_items(a: Entry, b: Entry) -> SharedItems | None:
    """Pair two runs' answers by item. None if they share no item, or differ on a gold label.

    Across datasets, items are matched by their texts, because one table's ids say nothing about
    another's. A twin's row stands for its original.
    """
    same_dataset = a.dataset.fingerprint == b.dataset.fingerprint

    def item_key(row: Row) -> int | str:
        if same_dataset:
            return row["index"]
        if original_id := tag_of(row, "original_id"):
            return original_id
        if not row["premise"]:  # An edition without its source text, whose ids follow the texts.
            return row["id"]
        return text_id(row["premise"], row["hypothesis"])

    answers_a = {item_key(answer.row): answer for answer in a.answers}
    answers_b = {item_key(answer.row): answer for answer in b.answers}
    pairs = [(answer, answers_b[key]) for key, answer in answers_a.items() if key in answers_b]
    same_labels = all(first.row["label"] == second.row["label"] for first, second in pairs)
    return SharedItems(pairs) if pairs and same_labels else None


@dataclass(frozen=True)
class Comparison:
    """A's accuracy minus B's on `n` shared items, with a 95% interval clustered by article.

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
    a = checked(first, first.items)
    b = checked(second, second.items)
    same_run = a.identity == b.identity
    if not same_run:
        a, b = with_unique_titles([a, b])
    name_a = f"{a.title} on {a.dataset.name}"
    name_b = f"{b.title} on {b.dataset.name}"
    if not (shared := shared_items(a, b)):
        raise UserError(
            f"{name_a} and {name_b} do not share items and labels. "
            "Compare runs on one dataset, or on a dataset and its twin."
        )
    notes = [f"{side}: {', '.join(e.flags)}." for side, e in (("A", a), ("B", b)) if e.flags]
    across_datasets = first.dataset.fingerprint != second.dataset.fingerprint
    if across_datasets and not same_run:
        notes.append(
            "The runs differ in more than the dataset, so the gap is not the text's alone."
        )

    def compared(items: SharedItems) -> Comparison:
        gap = items.difference
        accuracy_a, accuracy_b = items.accuracies
        return Comparison(
            a=name_a,
            b=name_b,
            accuracy_a=accuracy_a.value,
            accuracy_b=accuracy_b.value,
            difference=gap.value,
            ci95_low=gap.ci95_low,
            ci95_high=gap.ci95_high,
            p=gap.p_value,
            n=gap.n,
        )

    clean = compared(shared.clean) if across_datasets and shared.clean else None
    return replace(compared(shared), clean=clean, notes=tuple(notes))
