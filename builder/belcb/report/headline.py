"""The Belarusian CB score: one run for each model on `core`, as a table and as a picture."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from belcb.base.formatting import Cell, Phrase, listed, percent, sentences
from belcb.base.statistics import Estimate
from belcb.data.twin import LACINKA
from belcb.report.baselines import FRESH_READER, FRESH_READER_NOTE, best_of
from belcb.report.boards import LANGUAGES, Board
from belcb.report.entries import Entry, flags_on
from belcb.report.overview import LOSSES, BoardGroup, TwinGap, gaps_on_core, own_tags
from belcb.report.sections import BASELINES, HUMAN, MODEL, NOTES, Plot, Table, flagged

SCORE = Phrase("Belarusian CB score")
BELARUSIAN = Phrase("Belarusian")


@dataclass(frozen=True)
class Standing:
    """A model's plainest run, never its best. `gaps` are keyed by the twin's language."""

    entry: Entry
    gaps: dict[str, TwinGap]

    @property
    def flags(self) -> tuple[str, ...]:
        return flags_on([self.entry, *(gap.twin for gap in self.gaps.values())])


def core_scores(groups: Sequence[BoardGroup]) -> Table | None:
    """The README's table of scores, or None if no model has a full run on core."""
    if not (board := _core_board(groups)):
        return None
    standings = _standings(board, groups)
    languages = [code for code in LOSSES if any(code in standing.gaps for standing in standings)]
    rows: list[list[Cell]] = []
    for standing in standings:
        entry, gaps = standing.entry, standing.gaps
        losses = [gaps[code].loss if code in gaps else None for code in languages]
        rows.append([entry.name, entry.accuracy, *losses, listed((*entry.setup, *standing.flags))])
    note = f"Accuracy in per cent on the {len(board.rows)} items of core, with its 95% interval."
    note += f" Chance is {percent(board.dataset.chance)}."
    shortcut = _best_shortcut_accuracy(board)
    if shortcut is not None:
        note += (
            f" Shortcuts reach {percent(shortcut)}. They are a strong model that cannot see the "
            "word being tested, and a table of cue words for the items on clauses."
        )
        if all(standing.entry.accuracy.value <= shortcut for standing in standings):
            note += " No model here beats them."
    if count := _english_items(standings):
        note += f" The loss against English is how much higher a model scores on {count} of the"
        note += " items in translation."
    if LACINKA in languages:
        note += " The loss in Łacinka is how much lower it scores in the Latin alphabet."
    header = [MODEL, SCORE, *(LOSSES[code] for code in languages), NOTES]
    return Table("scores", "Scores", header, rows, note)


def score_plot(groups: Sequence[BoardGroup]) -> Plot | None:
    """Plot the same runs against the baselines, beside their runs in English and in Łacinka."""
    if not (board := _core_board(groups)):
        return None
    standings = _standings(board, groups)
    series: dict[str, dict[str, Estimate]] = {BELARUSIAN: {}}
    series |= {LANGUAGES[code]: {} for code in LOSSES}
    for standing in standings:
        row = flagged(standing.entry.title, standing.flags)
        series[BELARUSIAN][row] = standing.entry.accuracy
        for code, gap in standing.gaps.items():
            series[LANGUAGES[code]][row] = gap.twin.accuracy
    readers = {FRESH_READER: board.reader, HUMAN: board.human}
    series[BASELINES] = {name: score for name, score in readers.items() if score}
    drawn = {name: points for name, points in series.items() if points}
    shortcut = _best_shortcut_accuracy(board)
    note = _plot_note(board, standings, shortcut)
    return Plot("score", SCORE, drawn, board.dataset.chance, shortcut=shortcut, note=note)


def _plot_note(board: Board, standings: Sequence[Standing], shortcut: float | None) -> str:
    score = Phrase(
        "The score is the percentage of right answers to the {count} items of the core set. "
        "A bar is its 95% interval.",
        count=len(board.rows),
    )
    notes = [score]
    if count := _english_items(standings):
        english = Phrase(
            "English is {count} of the same items, translated. The overview's loss compares only "
            "those, so it can differ from the distance here.",
            count=count,
        )
        notes.append(english)
    if any(LACINKA in standing.gaps for standing in standings):
        notes.append(Phrase("Łacinka is the same items in Belarusian's Latin alphabet."))
    if shortcut:
        shortcuts = Phrase(
            "Shortcuts show what can be scored without the word or the construction that an item "
            "tests."
        )
        notes.append(shortcuts)
    if board.reader:
        notes.append(FRESH_READER_NOTE)
    return sentences(*notes)


def _core_board(groups: Sequence[BoardGroup]) -> Board | None:
    boards = (group.boards[0] for group in groups)
    return next((board for board in boards if board.is_core and board.models), None)


def _standings(board: Board, groups: Sequence[BoardGroup]) -> list[Standing]:
    """Each model's standing, best first. Two models of one name are tagged with their versions."""
    gaps = gaps_on_core(groups)
    by_model: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in board.models:
        by_model[entry.name, _version(entry)].append(entry)

    def distance(entry: Entry) -> tuple[object, ...]:
        """How far a run is from a plain one. Among equals, one with more gaps is nearer."""
        return len(own_tags(entry)), -len(gaps.get(entry.identity, ())), entry.title

    plainest = [min(runs, key=distance) for runs in by_model.values()]
    name_counts = Counter(entry.name for entry in plainest)
    standings = []
    for entry in board.models:
        if entry not in plainest:
            continue
        tags = own_tags(entry)
        version = _version(entry)
        if version and name_counts[entry.name] > 1:
            tags = (version, *tags)
        standings.append(Standing(replace(entry, setup=tags), gaps.get(entry.identity, {})))
    return standings


def _version(entry: Entry) -> str:
    """The short revision and signature, which tell two models of one name apart."""
    if not entry.result:
        return ""
    model = entry.result.spec.model
    return "/".join(mark[:8] for mark in (model.revision, model.signature) if mark)


def _best_shortcut_accuracy(board: Board) -> float | None:
    best = best_of(board.shortcuts, board.dataset)
    return best.hits(board.dataset) / len(board.rows) if best else None


def _english_items(standings: Sequence[Standing]) -> int:
    return next((standing.gaps["en"].loss.n for standing in standings if "en" in standing.gaps), 0)
