"""The tables and plots of one leaderboard. layout.py puts them in order.

All fixed wording is a `Phrase`, and figures stay numbers until they are written.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from belcb.base.formatting import Cell, Phrase, listed, p_value, percent, phrases, sentences
from belcb.base.statistics import MEASURES, Estimate
from belcb.report.baselines import FRESH_READER
from belcb.report.boards import Board
from belcb.report.entries import Entry, flags_on
from belcb.report.model_info import tier_title

Rows = list[Sequence[Cell]]
HARDEST = 10
TABLES, PLOTS = "tables", "plots"  # The folders of the exported files.
MODEL = Phrase("Model")
METHOD = Phrase("Method")
RANK = Phrase("Rank")
ACCURACY = Phrase("Accuracy")
NOTES = Phrase("Notes")
CHANCE = Phrase("Chance")
HUMAN = Phrase("Native speakers")
BASELINES = Phrase("Baselines")
SHORTCUTS = Phrase("Shortcuts")
PAIRS = Phrase("Minimal-pair accuracy")
RATINGS = Phrase("Correlation with ratings")
PRIOR_REMOVED = Phrase("Answer prior removed")
MEASURED: dict[str, Callable[[Entry], Cell]] = {
    ACCURACY: lambda entry: entry.accuracy,
    Phrase("F1"): lambda entry: entry.shown(entry.scores.f1),
    Phrase("Precision"): lambda entry: entry.shown(entry.scores.precision),
    Phrase("Recall"): lambda entry: entry.shown(entry.scores.recall),
}
SCORES: dict[str, Callable[[Entry], Cell]] = {
    **MEASURED,
    Phrase("Groups right"): lambda entry: entry.shown(entry.groups_right),
    Phrase("No answer"): lambda entry: entry.no_answer.value,
}


@dataclass(frozen=True)
class Table:
    """Rows under a header. `key` names its files, and the first `names` cells of a row name it.

    A table of scores has the run behind each row in `entries`. In a `grouped` one, the first column
    is a heading that neighbouring rows share.
    """

    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    names: int = 1
    entries: Sequence[Entry | None] = ()
    grouped: bool = False

    def is_text(self, column: int) -> bool:
        return all(isinstance(row[column], str) for row in self.rows)

    def trimmed(self) -> "Table":
        """The table without the columns that are empty in every row."""
        columns = zip(*self.rows, strict=True)
        kept = [any(cell not in (None, "") for cell in column) for column in columns]
        rows = [list(compress(row, kept)) for row in self.rows]
        return replace(self, header=list(compress(self.header, kept)), rows=rows)


@dataclass(frozen=True)
class Plot:
    """Series of accuracies. They lie along training steps in a `curve`, and else in named rows.

    `chance` and the best `shortcut` are drawn as lines.
    """

    key: str
    title: str
    series: Mapping[str, Mapping[Any, Estimate]]
    chance: float
    curve: bool = False
    shortcut: float | None = None
    note: str = ""

    @property
    def places(self) -> list[Any]:
        return list(dict.fromkeys(place for points in self.series.values() for place in points))

    def at(self, place: str) -> dict[str, Estimate]:
        """Each series' point in one row of the plot."""
        return {name: points[place] for name, points in self.series.items() if place in points}


def scores_of(board: Board) -> dict[str, Callable[[Entry], Cell]]:
    """A leaderboard's columns, without those that are empty for every run."""
    return {
        title: score_of
        for title, score_of in SCORES.items()
        if any(score_of(run) is not None for run in board.runs)
    }


def leaderboard(board: Board) -> Table:
    rows: Rows = []
    entries: list[Entry | None] = []
    for entry in (*board.models, *board.baselines):
        scores = [score_of(entry) for score_of in SCORES.values()]
        flags = listed(flags_on([entry]))
        rows.append([entry.title, entry.method, board.rank(entry), *scores, flags])
        entries.append(entry)
    other_scores = [None] * (len(SCORES) - 1)
    for name, method, accuracy in references(board):
        rows.append([name, method, None, accuracy, *other_scores, ""])
        entries.append(None)
    header = [MODEL, METHOD, RANK, *SCORES, NOTES]
    title = Phrase("Leaderboard")
    table = Table("leaderboard", title, header, rows, board.caption, names=2, entries=entries)
    return table.trimmed()


def by_tier(board: Board) -> Table | None:
    """Accuracy, F1, precision and recall of the models, best first within each tier."""
    if board.partial or not board.models:
        return None
    entries = sorted(board.models, key=lambda entry: entry.tier or math.inf)
    rows: Rows = []
    for entry in entries:
        scores = [score_of(entry) for score_of in MEASURED.values()]
        rows.append([tier_title(entry.tier), flagged(entry.title, flags_on([entry])), *scores])
    header = [Phrase("Tier"), MODEL, *MEASURED]
    title = Phrase("Scores by tier")
    return Table(
        "tiers", title, header, rows, board.caption, names=2, entries=entries, grouped=True
    )


def references(board: Board) -> list[tuple[str, str, Cell]]:
    """The baselines that show only an accuracy: each one's name, method and score."""
    rows: list[tuple[str, str, Cell]] = []
    if human := board.human:
        rows.append((HUMAN, Phrase("review of {n} random items", n=human.n), human))
    if reader := board.reader:
        if reader.n == len(board.rows):
            method = Phrase("reading of all {n} items", n=reader.n)
        else:
            method = Phrase("reading of {n} random items", n=reader.n)
        rows.append((FRESH_READER, method, reader))
    return [*rows, (CHANCE, Phrase("random guess"), board.dataset.chance)]


def accuracy_plot(board: Board) -> Plot | None:
    """Plot the models and baselines. A twin gets none: its runs are drawn beside the original's."""
    if board.dataset.provenance.original:
        return None
    kinds: dict[str, list[Entry]] = {Phrase("Models"): board.models, BASELINES: board.baselines}
    series = {
        kind: {flagged(entry.title, entry.flags): entry.accuracy for entry in entries}
        for kind, entries in kinds.items()
    }
    if board.human:
        series[BASELINES][HUMAN] = board.human
    drawn = {kind: points for kind, points in series.items() if points}
    return Plot("accuracy", Phrase("Accuracy and its 95% interval"), drawn, board.dataset.chance)


def learning_curves(board: Board) -> list[Table | Plot]:
    rows: Rows = [
        [run, step, score] for run, curve in board.curves.items() for step, score in curve.items()
    ]
    title = Phrase("Learning curve")
    header = [*phrases("Training run", "Step"), ACCURACY]
    plot = Plot("learning-curve", title, board.curves, board.dataset.chance, curve=True)
    return [plot, Table(plot.key, title, header, rows)] if rows else []


def further_scores(entry: Entry) -> dict[str, Estimate | None]:
    """Minimal pairs, ratings, the traps that tags name, and accuracy without the answer prior."""
    return {
        PAIRS: entry.pair_accuracy,
        RATINGS: entry.rating_correlation,
        **{Phrase(tag.title): entry.shown(score) for tag, score in entry.traps.items()},
        PRIOR_REMOVED: entry.without_prior,
    }


def beyond_accuracy(board: Board) -> Table | None:
    entries = [*board.models, *board.baselines]
    all_scores = [further_scores(entry) for entry in entries]
    rows = [
        [entry.title, entry.accuracy, *scores.values()]
        for entry, scores in zip(entries, all_scores, strict=True)
        if any(scores.values())
    ]
    pairs = Phrase(
        "A minimal pair is one hypothesis under two premises. It is right if the model leans "
        "further towards entailment where that is the label. Ignoring the difference scores 50%."
    )
    prior = Phrase(
        "With the prior removed, each letter's and label's mean log-probability is taken away "
        "before the answer is chosen. It uses no gold labels. It is only a diagnostic."
    )
    ratings = Phrase(
        "The correlation is Spearman's, from -1 to 1, between the raters' mean and the model's "
        "probability of entailment less that of contradiction."
    )
    notes = {PAIRS: pairs, RATINGS: ratings, PRIOR_REMOVED: prior}
    shown = [name for name in notes if any(scores[name] for scores in all_scores)]
    note = sentences(*(notes[name] for name in shown))
    header = [MODEL, ACCURACY, *all_scores[0]]
    table = Table("beyond-accuracy", Phrase("Beyond accuracy"), header, rows, note)
    return table.trimmed() if rows else None


def gaps(board: Board) -> Table | None:
    rows: Rows = []
    for gap in board.gaps:
        tests = (
            p_value(gap.difference.p_value),
            p_value(gap.p_holm),
            Phrase("yes" if gap.significant else "no"),
        )
        rows.append([gap.ahead.title, gap.behind.title, gap.difference, *tests])
    header = [MODEL, *phrases("Against", "Gap in accuracy", "p", "p (Holm)", "Real gap")]
    note = Phrase(
        "Each pair is compared on the same items. A gap is real when p is under 0.05 after Holm's "
        "correction for all the pairs; the interval is that of the pair alone."
    )
    title = Phrase("Paired differences")
    return Table("pairs", title, header, rows, note, names=2) if rows else None


def breakdowns(board: Board) -> Iterator[Table]:
    """A table for each facet with several values, and baselines where its labels are uneven."""
    for facet, parts in board.slices.items():
        if len(parts) <= 1:
            continue
        header = [Phrase("{value} (n = {n})", value=v, n=len(part)) for v, part in parts.items()]
        rows: Rows = [
            [run.title, *map(run.shown, run.breakdowns[facet.name].values())] for run in board.runs
        ]
        commonest = board.majorities.get(facet.name, {}).values()
        for label in dict.fromkeys(label for label, _ in commonest):
            shares = (share if majority == label else None for majority, share in commonest)
            rows.append([Phrase("Commonest label: {label}", label=Phrase(label)), *shares])
        uneven = Phrase("Labels are uneven here: a model that always gives one can beat chance.")
        note = uneven if commonest else Phrase("")
        yield Table(f"by-{facet.name}", Phrase(facet.title), [MODEL, *header], rows, note)


def confusion(entry: Entry) -> Table:
    labels = [Phrase(label) for label in entry.dataset.labels]
    rows: Rows = [
        [label, *counts] for label, counts in zip(labels, entry.scores.confusion, strict=True)
    ]
    header = [Phrase("True label"), *labels, Phrase("no answer")]
    return Table("confusion", Phrase("Confusion matrix"), header, rows)


def diagnosis(entry: Entry) -> list[Table]:
    """All of one run's own tables but the confusion matrix."""
    tables = (_per_label(entry), _letters(entry), _orders(entry), _calibration(entry))
    return [table for table in tables if table]


def hardest(board: Board) -> Table | None:
    missed = board.most_missed if board.dataset.has_text else []
    rows: Rows = [
        [row["premise"], row["hypothesis"], Phrase(row["label"]), missed_by]
        for row, missed_by in missed[:HARDEST]
    ]
    note = Phrase(
        "More than half of the {models} models miss {missed} of the {items} items. The explorer "
        "in index.html lists them all.",
        models=len(board.models),
        missed=len(missed),
        items=len(board.rows),
    )
    header = phrases("Premise", "Hypothesis", "Label", "Missed by")
    title = Phrase("Items that most models miss")
    return Table("most-missed", title, header, rows, note, names=3) if rows else None


def not_run(board: Board) -> Table | None:
    rows = [[model.name, model.tier, model.note] for model in board.not_run]
    title = Phrase("Roster models not yet run")
    header = [MODEL, Phrase("Tier"), NOTES]
    return Table("not-run", title, header, rows, names=3) if rows else None


def _per_label(entry: Entry) -> Table:
    per_label = entry.scores.per_label
    rows: Rows = [[Phrase(label), *scores.values()] for label, scores in per_label.items()]
    rows.append([Phrase("macro average"), *(getattr(entry.scores, name) for name in MEASURES)])
    undefined = any(None in row for row in rows)
    note = Phrase("A dash is 0 out of 0, which the macro average counts as 0." if undefined else "")
    header = phrases("Label", "Precision", "Recall", "F1")
    return Table("labels", Phrase("Scores by label"), header, rows, note)


def _letters(entry: Entry) -> Table | None:
    rows = [[letter, use.chosen, use.due, use.accuracy] for letter, use in entry.letters.items()]
    note = Phrase("A model with no favourite letter chooses each about as often as it is due.")
    if not entry.reads_prompt:
        note = Phrase("We showed this model no letters, so any skew here may be chance.")
    header = phrases("Letter", "Chosen", "Due", "Right when due")
    return Table("letters", Phrase("Letter bias"), header, rows, note) if rows else None


def _orders(entry: Entry) -> Table | None:
    if (effect := entry.orders) is None:
        return None
    rows: Rows = [
        *((Phrase("Chose {letter}", letter=x), share) for x, share in effect.chosen.items()),
        (Phrase("Same label in all six"), effect.stable),
        (Phrase("Mean accuracy"), effect.accuracy),
        (Phrase("Worst order"), effect.worst),
        (Phrase("Best order"), effect.best),
    ]
    note = Phrase("A model that ignores the order chooses each letter a third of the time.")
    title = Phrase("Under all six option orders")
    return Table("orders", title, phrases("Measure", "Share"), rows, note)


def _calibration(entry: Entry) -> Table | None:
    if (calibration := entry.calibration) is None:
        return None
    rows: Rows = [
        [Phrase("{low:.0%} to {high:.0%}", low=b.low, high=b.high), b.n, b.confidence, b.accuracy]
        for b in calibration.bins
    ]
    note = Phrase(
        "Over {n} answers with probabilities, the model is {sure}% sure on average and right in "
        "{right}%. Expected calibration error {ece} points, Brier score {brier:.3f}.",
        n=calibration.n,
        sure=percent(calibration.confidence),
        right=percent(calibration.accuracy),
        ece=percent(calibration.ece),
        brier=calibration.brier,
    )
    header = [*phrases("Confidence", "Items", "Mean confidence"), ACCURACY]
    return Table("calibration", Phrase("Calibration"), header, rows, note)


def flagged(title: str, flags: tuple[str, ...]) -> str:
    return Phrase("{title}: {flags}", title=title, flags=flags) if flags else title
