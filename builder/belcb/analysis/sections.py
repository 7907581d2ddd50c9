"""The tables of the error analysis, laid out once for both the page and the Markdown."""

from dataclasses import dataclass

from belcb.analysis import diagnostics
from belcb.analysis.entries import Entry
from belcb.analysis.intervals import Estimate
from belcb.analysis.leaderboard import Board, Gap
from belcb.analysis.metrics import MEASURES
from belcb.analysis.models import ENCODER
from belcb.analysis.wording import NONE, percent
from belcb.items import LABELS, LETTERS

Cell = str | Estimate | None


@dataclass(frozen=True)
class Table:
    """The first `names` cells of a row say what it is about; figures follow."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    names: int = 1


def gaps(board: Board) -> Table:
    return Table(
        "Paired differences",
        ["Model", "Against", "Gap in accuracy", "p", "Real gap"],
        [
            [g.ahead.title, g.behind.title, g.difference, _p_value(g), "yes" if g.real else "no"]
            for g in board.gaps
        ],
        "Each pair is compared on the same items. A gap is real when p is under 0.05 after Holm's "
        "correction for all the pairs; the interval is that of the pair alone.",
        names=2,
    )


def breakdowns(board: Board) -> list[Table]:
    """One table for each facet, with a row for each run, and a baseline where labels are uneven."""
    found = [diagnostics.breakdowns(entry.answers) for entry in board.runs]
    uneven = diagnostics.majorities(board.runs[0].answers)
    tables = []
    for facet, slices in found[0].items():
        header = ["Model", *(f"{name} (n = {score.n})" for name, score in slices.items())]
        rows: list[list[Cell]] = [
            [entry.title, *own[facet].values()]
            for entry, own in zip(board.runs, found, strict=True)
        ]
        note = ""
        if facet in uneven:
            shares = (f"{percent(share)} {label}" for label, share in uneven[facet].values())
            rows.append(["Commonest label", *shares])
            note = "Labels are uneven here: a model that always gives one can beat a third."
        tables.append(Table(diagnostics.FACETS[facet], header, rows, note))
    return tables


def confusion(entry: Entry) -> Table:
    counts = entry.scores.confusion
    return Table(
        "Confusion matrix",
        ["True label", *LABELS, "no answer"],
        [[label, *map(str, row)] for label, row in zip(LABELS, counts, strict=True)],
    )


def diagnosis(entry: Entry) -> list[Table]:
    """All of one run's own tables but the confusion matrix."""
    tables = (_per_label(entry), _letters(entry), _orders(entry), _calibration(entry))
    return [table for table in tables if table]


def _per_label(entry: Entry) -> Table:
    found = entry.scores
    rows: list[list[Cell]] = [[label, *own.values()] for label, own in found.per_label.items()]
    rows.append(["macro average", *(getattr(found, name) for name in MEASURES)])
    undefined = any(None in row for row in rows)
    note = "A dash is 0 out of 0, which the macro average counts as 0." if undefined else ""
    return Table("Scores by label", ["Label", "Precision", "Recall", "F1"], rows, note)


def _letters(entry: Entry) -> Table:
    uses = diagnostics.letter_bias(entry.answers)
    note = "A model with no favourite letter chooses each about as often as it is due."
    if entry.method == ENCODER:
        note = "An inference head is shown no letters, so any skew here is chance."
    return Table(
        "Letter bias",
        ["Letter", "Chosen", "Due", "Right when due"],
        [[letter, use.chosen, percent(use.due), use.accuracy] for letter, use in uses.items()],
        note,
    )


def _orders(entry: Entry) -> Table | None:
    effect = diagnostics.order_effect(entry.answers)
    if effect is None:
        return None
    rows: list[list[Cell]] = [[f"Chose {letter}", effect.chosen[letter]] for letter in LETTERS]
    rows += [["Same label in all six", effect.stable], ["Mean accuracy", effect.accuracy]]
    rows += [["Worst order", percent(effect.worst)], ["Best order", percent(effect.best)]]
    note = "A model that ignores the order chooses each letter a third of the time."
    return Table("Under all six option orders", ["Measure", "Share"], rows, note)


def _calibration(entry: Entry) -> Table | None:
    found = diagnostics.calibration(entry.answers)
    if found is None:
        return None
    return Table(
        "Calibration",
        ["Confidence", "Items", "Mean confidence", "Accuracy"],
        [
            [f"{b.low:.0%} to {b.high:.0%}", str(b.n), percent(b.confidence), percent(b.accuracy)]
            for b in found.bins
        ],
        f"Over {found.n} answers with probabilities, the model is {percent(found.confidence)}% "
        f"sure on average and right in {percent(found.accuracy)}%. Expected calibration error "
        f"{percent(found.ece)} points, Brier score {found.brier:.3f}.",
    )


def _p_value(gap: Gap) -> str:
    if gap.p_holm is None:
        return NONE
    return "< 0.001" if gap.p_holm < 0.001 else f"{gap.p_holm:.3f}"
