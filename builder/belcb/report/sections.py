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
MODEL, ACCURACY, NOTES = Phrase("Model"), Phrase("Accuracy"), Phrase("Notes")
CHANCE, HUMAN = Phrase("Chance"), Phrase("Native speakers")
BASELINES, SHORTCUTS = Phrase("Baselines"), Phrase("Shortcuts")
METHOD, RANK, PAIRS = Phrase("Method"), Phrase("Rank"), Phrase("Minimal-pair accuracy")
PRIOR_REMOVED, RATINGS = Phrase("Answer prior removed"), Phrase("Correlation with ratings")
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
        """Without the columns that are empty in every row."""
        kept = [any(cell not in (None, "") for cell in own) for own in zip(*self.rows, strict=True)]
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
        """By series."""
        return {name: points[place] for name, points in self.series.items() if place in points}


def scores_of(board: Board) -> dict[str, Callable[[Entry], Cell]]:
    """A leaderboard's columns, without those that are empty for every run."""
    runs = board.runs
    return {title: of for title, of in SCORES.items() if any(of(run) is not None for run in runs)}


def leaderboard(board: Board) -> Table:
    rows: Rows = []
    for entry in (*board.models, *board.baselines):
        scores, flags = [of(entry) for of in SCORES.values()], listed(flags_on([entry]))
        rows.append([entry.title, entry.method, board.rank(entry), *scores, flags])
    blank = [None] * (len(SCORES) - 1)
    rows += [[name, how, None, score, *blank, ""] for name, how, score in references(board)]
    header = [MODEL, METHOD, RANK, *SCORES, NOTES]
    entries = [*board.models, *board.baselines, *(None for _ in references(board))]
    title = Phrase("Leaderboard")
    return Table("leaderboard", title, header, rows, board.caption, 2, entries).trimmed()


def by_tier(board: Board) -> Table | None:
    """Accuracy, F1, precision and recall of the models, best first within each tier."""
    if board.partial or not board.models:
        return None
    entries = sorted(board.models, key=lambda entry: entry.tier or math.inf)
    rows: Rows = [
        [tier_title(e.tier), flagged(e.title, flags_on([e])), *(of(e) for of in MEASURED.values())]
        for e in entries
    ]
    header, title = [Phrase("Tier"), MODEL, *MEASURED], Phrase("Scores by tier")
    return Table("tiers", title, header, rows, board.caption, 2, entries, grouped=True)


def references(board: Board) -> list[tuple[str, str, Cell]]:
    """The baselines that show only an accuracy: each one's name, method and score."""
    listed_here: list[tuple[str, str, Cell]] = []
    if human := board.human:
        listed_here.append((HUMAN, Phrase("review of {n} random items", n=human.n), human))
    if reader := board.reader:
        is_whole = reader.n == len(board.rows)
        how = Phrase(
            "reading of all {n} items" if is_whole else "reading of {n} random items", n=reader.n
        )
        listed_here.append((FRESH_READER, how, reader))
    return [*listed_here, (CHANCE, Phrase("random guess"), board.dataset.chance)]


def accuracy_plot(board: Board) -> Plot | None:
    """A twin's runs are drawn beside the original's instead."""
    if board.dataset.provenance.original:
        return None
    series = {
        kind: {flagged(entry.title, entry.flags): entry.accuracy for entry in entries}
        for kind, entries in zip(
            (Phrase("Models"), BASELINES), (board.models, board.baselines), strict=True
        )
    }
    if board.human:
        series[BASELINES][HUMAN] = board.human
    title = Phrase("Accuracy and its 95% interval")
    return Plot(
        "accuracy", title, {k: own for k, own in series.items() if own}, board.dataset.chance
    )


def learning_curves(board: Board) -> list[Table | Plot]:
    rows: Rows = [
        [run, step, score] for run, own in board.curves.items() for step, score in own.items()
    ]
    title, header = Phrase("Learning curve"), [*phrases("Training run", "Step"), ACCURACY]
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
    found = [further_scores(entry) for entry in entries]
    rows = [
        [e.title, e.accuracy, *own.values()]
        for e, own in zip(entries, found, strict=True)
        if any(own.values())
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
    note = sentences(*(text for name, text in notes.items() if any(own[name] for own in found)))
    table = Table(
        "beyond-accuracy", Phrase("Beyond accuracy"), [MODEL, ACCURACY, *found[0]], rows, note
    )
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
    return Table("pairs", Phrase("Paired differences"), header, rows, note, 2) if rows else None


def breakdowns(board: Board) -> Iterator[Table]:
    """A table for each facet with several values, and baselines where its labels are uneven."""
    for facet, parts in board.slices.items():
        header = [Phrase("{value} (n = {n})", value=v, n=len(part)) for v, part in parts.items()]
        rows: Rows = [
            [e.title, *map(e.shown, e.breakdowns[facet.name].values())] for e in board.runs
        ]
        commonest = board.majorities.get(facet.name, {}).values()
        for label in dict.fromkeys(label for label, _ in commonest):
            shares = (share if own == label else None for own, share in commonest)
            rows.append([Phrase("Commonest label: {label}", label=Phrase(label)), *shares])
        uneven = Phrase("Labels are uneven here: a model that always gives one can beat chance.")
        note = uneven if commonest else Phrase("")
        if len(parts) > 1:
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
        [r["premise"], r["hypothesis"], Phrase(r["label"]), n] for r, n in missed[:HARDEST]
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
    return Table("most-missed", title, header, rows, note, 3) if rows else None


def not_run(board: Board) -> Table | None:
    rows = [[model.name, model.tier, model.note] for model in board.not_run]
    title, header = Phrase("Roster models not yet run"), [MODEL, Phrase("Tier"), NOTES]
    return Table("not-run", title, header, rows, names=3) if rows else None


def _per_label(entry: Entry) -> Table:
    found = entry.scores
    rows: Rows = [[Phrase(x), *own.values()] for x, own in found.per_label.items()]
    rows.append([Phrase("macro average"), *(getattr(found, name) for name in MEASURES)])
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
    shares = {Phrase("Chose {letter}", letter=x): share for x, share in effect.chosen.items()}
    names = phrases("Same label in all six", "Mean accuracy", "Worst order", "Best order")
    values: list[Cell] = [effect.stable, effect.accuracy, effect.worst, effect.best]
    rows: Rows = [*shares.items(), *zip(names, values, strict=True)]
    note = Phrase("A model that ignores the order chooses each letter a third of the time.")
    title = Phrase("Under all six option orders")
    return Table("orders", title, phrases("Measure", "Share"), rows, note)


def _calibration(entry: Entry) -> Table | None:
    if (found := entry.calibration) is None:
        return None
    rows: Rows = [
        [Phrase("{low:.0%} to {high:.0%}", low=b.low, high=b.high), b.n, b.confidence, b.accuracy]
        for b in found.bins
    ]
    note = Phrase(
        "Over {n} answers with probabilities, the model is {sure}% sure on average and right in "
        "{right}%. Expected calibration error {ece} points, Brier score {brier:.3f}.",
        n=found.n,
        sure=percent(found.confidence),
        right=percent(found.accuracy),
        ece=percent(found.ece),
        brier=found.brier,
    )
    header = [*phrases("Confidence", "Items", "Mean confidence"), ACCURACY]
    return Table("calibration", Phrase("Calibration"), header, rows, note)


def flagged(title: str, flags: tuple[str, ...]) -> str:
    return Phrase("{title}: {flags}", title=title, flags=flags) if flags else title
