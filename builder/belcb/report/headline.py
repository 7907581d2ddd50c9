"""The Belarusian CB score: one run for each model on `core`, as a table and as a picture."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from belcb.base.formatting import Cell, Phrase, listed, percent, sentences
from belcb.base.statistics import Estimate
from belcb.data.twin import LACINKA
from belcb.report.baselines import FRESH_READER, best_of
from belcb.report.boards import LANGUAGES, Board
from belcb.report.entries import Entry, flags_on
from belcb.report.overview import LOSSES, BoardGroup, TwinGap, gaps_on_core, own_tags
from belcb.report.sections import BASELINES, HUMAN, MODEL, NOTES, Plot, Table, flagged

SCORE, BELARUSIAN = Phrase("Belarusian CB score"), Phrase("Belarusian")


@dataclass(frozen=True)
class Standing:
    """A model's plainest run, never its best. `gaps` are by the language of the other run."""

    entry: Entry
    gaps: dict[str, TwinGap]

    @property
    def flags(self) -> tuple[str, ...]:
        return flags_on([self.entry, *(gap.twin for gap in self.gaps.values())])


def core_scores(found: Sequence[BoardGroup]) -> Table | None:
    """The README's table."""
    if not (board := _core(found)):
        return None
    standings = _standings(board, found)
    languages = [code for code in LOSSES if any(code in own.gaps for own in standings)]
    rows: list[list[Cell]] = []
    for own in standings:
        losses = [own.gaps[code].loss if code in own.gaps else None for code in languages]
        notes = listed((*own.entry.setup, *own.flags))
        rows.append([own.entry.name, own.entry.accuracy, *losses, notes])
    note = f"Accuracy in per cent on the {len(board.rows)} items of core, with its 95% interval."
    note += f" Chance is {percent(board.dataset.chance)}."
    if (shortcut := _shortcut(board)) is not None:
        note += (
            f" Shortcuts reach {percent(shortcut)}: a strong model that reads words with the key "
            "masked, and a lookup of cue words on frames."
        )
    if count := _english_items(standings):
        note += f" The loss against English is how much higher a model scores on {count} of the"
        note += " items in translation."
    if LACINKA in languages:
        note += " The loss in Łacinka is how much lower it scores in the Latin alphabet."
    header = [MODEL, SCORE, *(LOSSES[code] for code in languages), NOTES]
    return Table("scores", "Scores", header, rows, note)


def score_plot(found: Sequence[BoardGroup]) -> Plot | None:
    """The same runs against the baselines, beside their runs in English and in Łacinka."""
    if not (board := _core(found)):
        return None
    standings = _standings(board, found)
    series: dict[str, dict[str, Estimate]] = {BELARUSIAN: {}} | {LANGUAGES[c]: {} for c in LOSSES}
    for own in standings:
        row = flagged(own.entry.title, own.flags)
        series[BELARUSIAN][row] = own.entry.accuracy
        for code, gap in own.gaps.items():
            series[LANGUAGES[code]][row] = gap.twin.accuracy
    readers = {FRESH_READER: board.reader, HUMAN: board.human}
    series[BASELINES] = {name: score for name, score in readers.items() if score}
    shortcut, translated = _shortcut(board), _english_items(standings)
    notes = {
        Phrase(
            "The score is the percentage of right answers to the {count} items of the core set. "
            "A bar is its 95% interval.",
            count=len(board.rows),
        ): True,
        Phrase(
            "English is {count} of the same items, translated. The overview's loss compares only "
            "those, so it can differ from the distance here.",
            count=translated,
        ): translated,
        Phrase("Łacinka is the same items in Belarusian's Latin alphabet."): any(
            LACINKA in own.gaps for own in standings
        ),
        Phrase(
            "Shortcuts show what can be scored without the word or the construction that an item "
            "tests."
        ): shortcut,
        Phrase(
            "The fresh reader is a model like the items' writer, so it scores near 100% by "
            "construction. It saw a sample."
        ): board.reader,
    }
    note = sentences(*(text for text, applies in notes.items() if applies))
    drawn = {name: points for name, points in series.items() if points}
    return Plot("score", SCORE, drawn, board.dataset.chance, shortcut=shortcut, note=note)


def _core(found: Sequence[BoardGroup]) -> Board | None:
    return next((e.boards[0] for e in found if e.boards[0].is_core and e.boards[0].models), None)


def _standings(board: Board, found: Sequence[BoardGroup]) -> list[Standing]:
    """Best first. Two models of one name are tagged with their versions."""
    gaps, by_model = gaps_on_core(found), defaultdict[Hashable, list[Entry]](list)
    for entry in board.models:
        by_model[entry.name, _version(entry)].append(entry)

    def distance(entry: Entry) -> tuple[object, ...]:
        """How far a run is from a plain one. Among equals, one with more gaps is nearer."""
        return len(own_tags(entry)), -len(gaps.get(entry.identity, ())), entry.title

    chosen = [min(own, key=distance) for own in by_model.values()]
    names, standings = Counter(entry.name for entry in chosen), []
    for entry in (entry for entry in board.models if entry in chosen):
        version = [_version(entry)] * (names[entry.name] > 1)
        tagged = replace(entry, setup=(*filter(None, version), *own_tags(entry)))
        standings.append(Standing(tagged, gaps.get(entry.identity, {})))
    return standings


def _version(entry: Entry) -> str:
    """What tells two models of one name apart."""
    model = entry.result and entry.result.spec.model
    return "/".join(mark[:8] for mark in (model.revision, model.signature) if mark) if model else ""


def _shortcut(board: Board) -> float | None:
    best = best_of(board.shortcuts, board.dataset)
    return best.hits(board.dataset) / len(board.rows) if best else None


def _english_items(standings: Sequence[Standing]) -> int:
    return next((own.gaps["en"].loss.n for own in standings if "en" in own.gaps), 0)
