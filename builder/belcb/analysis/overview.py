"""Across datasets: each edition with its twins, the gaps between them, and the overview."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from belcb.analysis.baselines import FRESH_READER, best_of
from belcb.analysis.compare import SharedItems, shared_items
from belcb.analysis.entries import ALL_ORDERS, Entry, flags_on, tags_of, told_apart
from belcb.analysis.leaderboard import Board
from belcb.analysis.sections import CHANCE, HUMAN, MODEL, NOTES, Plot, Table, flagged
from belcb.formatting import Cell, Phrase, listed, p_value, percent, phrases, sentences
from belcb.loading.twins import LACINKA
from belcb.paths import BENCHMARKS, CORE, edition_names
from belcb.statistics import Difference, Estimate, holm

LANGUAGES = {"en": Phrase("English"), "ru": Phrase("Russian"), LACINKA: Phrase("Łacinka")}
_GAP = Phrase("Gap to English")
_GAP_NOTE = Phrase(
    "The gap is accuracy on core in English less accuracy on the same items in Belarusian."
)


@dataclass(frozen=True)
class TwinGap:
    """One model, asked in one way, on a twin and on its original. The twin is first in `items`."""

    twin: Entry
    original: Entry
    items: SharedItems

    @property
    def constant(self) -> bool:
        """Two constant answers differ by nothing, which must not read as no loss."""
        return bool(self.twin.constant and self.original.constant)

    @property
    def difference(self) -> Difference:
        found = self.items.difference
        return Difference(found.value, found.n) if self.constant else found

    @property
    def flags(self) -> tuple[str, ...]:
        return flags_on([self.original, self.twin])


@dataclass(frozen=True, eq=False)
class Edition:
    """The boards of a dataset and of its twins. The first is the dataset's own, if it has one."""

    boards: list[Board]

    @property
    def title(self) -> str:
        return self.boards[0].title

    def runs(self, board: Board) -> dict[Hashable, Entry]:
        """The longest run of each model and way of asking, on any board of that board's dataset."""
        entries = [e for own in self.boards if own.dataset is board.dataset for e in own.models]
        entries.sort(key=lambda entry: (len(entry.answers), -len(entry.setup)))
        return {entry.identity: entry for entry in entries}

    @cached_property
    def twin_gaps(self) -> dict[Board, list[TwinGap]]:
        """Under each twin's first board, the runs that differ in nothing but the dataset."""
        first, found = self.boards[0], {}
        originals = {} if first.dataset.provenance.original else self.runs(first)
        for at, board in enumerate(self.boards):
            if at and all(board.dataset is not other.dataset for other in self.boards[:at]):
                found[board] = _paired(self.runs(board), originals)
        return {board: gaps for board, gaps in found.items() if gaps}


def _paired(twins: dict[Hashable, Entry], originals: dict[Hashable, Entry]) -> list[TwinGap]:
    pairs = [(twins[key], entry) for key, entry in originals.items() if key in twins]
    # Where only the twin's run is partial, its title says how few items the two share.
    named = [replace(b, setup=a.setup) if a.partial and not b.partial else b for a, b in pairs]
    gaps = [
        TwinGap(twin, original, items)
        for (twin, _), original in zip(pairs, told_apart(named), strict=True)
        if (items := shared_items(twin, original))
    ]
    return sorted(gaps, key=lambda gap: (-gap.items.accuracies[1].value, gap.original.title))


def editions(boards: Sequence[Board]) -> list[Edition]:
    """Benchmarks first, and partial runs last. Each board gets a key of its own."""
    found, keys = defaultdict(list), Counter[str]()
    for board in sorted(boards, key=_place):
        key = re.sub(r"\W+", "-", board.dataset.name[-40:].lower()).strip("-") or "dataset"
        key += f"-first-{len(board.rows)}" if board.partial else ""
        keys[key] += 1
        keyed = replace(board, key=key if keys[key] == 1 else f"{key}--{keys[key]}")
        found[board.dataset.provenance.original or board.dataset.fingerprint].append(keyed)
    return [
        Edition(sorted(own, key=lambda board: bool(board.dataset.provenance.original)))
        for own in found.values()
    ]


def overview(found: Sequence[Edition], *, brief: bool = False) -> Table | None:
    """A row for each model and way of asking, and a column for each edition with a full run.

    Beside core, a shipped edition that is not in `all` has only its own section.
    A `brief` one has no intervals for accuracy, and beside core only the runs that have its score.
    """
    whole = [edition for edition in found if not edition.boards[0].partial]
    if any(edition.boards[0].is_core for edition in whole):
        aside = set(edition_names()) - set(BENCHMARKS)
        whole = [edition for edition in whole if edition.boards[0].dataset.name not in aside]
    columns = [edition.boards[0] for edition in whole]
    runs: dict[Hashable, dict[Board, Entry]] = defaultdict(dict)
    for edition, board in zip(whole, columns, strict=True):
        for identity, entry in edition.runs(board).items():
            if not entry.partial:
                runs[identity][board] = entry
    if not runs:
        return None
    lead = max(columns, key=lambda board: (board.is_core, len(board.models)))
    firsts = [next(iter(own.values())) for own in runs.values()]
    titles, gaps = dict(zip(runs, _titles(firsts), strict=True)), _english_gaps(found)
    leads = {key: own[lead].accuracy.value for key, own in runs.items() if lead in own}
    rows = _unscored(FRESH_READER, [board.reader for board in columns])
    rows += _unscored(HUMAN, [board.human for board in columns])
    for key in sorted(
        leads if brief and lead.is_core else runs,
        key=lambda key: (-leads.get(key, -1), titles[key]),
    ):
        scores = [runs[key][board].accuracy if board in runs[key] else None for board in columns]
        gap = gaps.get(key)
        flags = listed(flags_on([*runs[key].values(), *([gap.twin] if gap else [])]))
        rows.append([titles[key], *scores, gap.difference if gap else None, flags])
    for kind, of_shortcut in _shortcut_scores(columns).items():
        rows += _unscored(kind, of_shortcut)
    rows += _unscored(CHANCE, [board.dataset.chance for board in columns])
    if brief:  # A gap is a `Difference`, and keeps its own.
        rows = [[cell.value if type(cell) is Estimate else cell for cell in row] for row in rows]
    notes = {
        Phrase("Accuracy in per cent, sorted by {name}.", name=lead.dataset.name): True,
        Phrase("Accuracy on core is the Belarusian CB score."): lead.is_core,
        _GAP_NOTE: gaps,
        Phrase("The rows below the models are what a score must beat."): True,
        Phrase(
            "The fresh reader saw a sample. A model like the items' writer scores near 100% by "
            "construction."
        ): any(board.reader for board in columns),
    }
    note = sentences(*(text for text, applies in notes.items() if applies))
    header = [MODEL, *(board.title for board in columns), _GAP, NOTES]
    return Table("overview", Phrase("Overview"), header, rows, note).trimmed()


def core_scores(found: Sequence[Edition]) -> Table | None:
    """One row for each model with a full score on `core`: its plainest run, never its best."""
    if not (board := next((e.boards[0] for e in found if e.boards[0].is_core), None)):
        return None
    gaps, by_model = _english_gaps(found), defaultdict(list)
    for entry in board.models:
        by_model[entry.name, _version(entry)].append(entry)
    chosen = [min(own, key=lambda entry: _distance(entry, gaps)) for own in by_model.values()]
    names, rows = Counter(entry.name for entry in chosen), list[list[Cell]]()
    for entry in (entry for entry in board.models if entry in chosen):
        gap = gaps.get(entry.identity)
        version = [_version(entry)] * (names[entry.name] > 1)
        flags = flags_on([entry, *([gap.twin] if gap else [])])
        notes = listed((*filter(None, version), *_own_tags(entry), *flags))
        rows.append([entry.name, entry.accuracy, gap.difference if gap else None, notes])
    if not rows:
        return None
    note = f"Accuracy in per cent on the {len(board.rows)} items of core, with its 95% interval."
    note += f" Chance is {percent(board.dataset.chance)}."
    if best := best_of(board.shortcuts, board.dataset):
        share = percent(best.hits(board.dataset) / len(board.rows))
        note += (
            f" Shortcuts reach {share}: a strong model that reads words with the key masked, and "
            "a lookup of cue words on frames."
        )
    if gaps:
        count = next(iter(gaps.values())).difference.n
        note += f" The gap is accuracy in English less that in Belarusian, on {count} of the items."
    return Table("scores", "Scores", [MODEL, "Belarusian CB score", _GAP, NOTES], rows, note)


def _version(entry: Entry) -> str:
    """What tells two models of one name apart."""
    model = entry.result and entry.result.spec.model
    return "/".join(mark[:8] for mark in (model.revision, model.signature) if mark) if model else ""


def _distance(entry: Entry, gaps: Mapping[Hashable, TwinGap]) -> tuple[object, ...]:
    """How far a run is from a plain one. Among equals, one with a gap is nearer."""
    return len(_own_tags(entry)), entry.identity not in gaps, entry.title


def _english_gaps(found: Sequence[Edition]) -> dict[Hashable, TwinGap]:
    """By model and way of asking. Only `core`'s, so that a gap means the same in every row."""
    of_core = (gaps for e in found if e.boards[0].is_core for gaps in e.twin_gaps.values())
    return {gap.original.identity: gap for gap in filter(_to_english, chain(*of_core))}


def _shortcut_scores(columns: Sequence[Board]) -> dict[str, list[Cell]]:
    """For each kind of shortcut that is the best on some edition, its accuracy on each."""
    best = filter(None, (best_of(board.shortcuts, board.dataset) for board in columns))
    scores: dict[str, list[Cell]] = {shortcut.kind: [None] * len(columns) for shortcut in best}
    for column, board in enumerate(columns):
        weakest_first = sorted(board.shortcuts, key=lambda s: s.hits(board.dataset))
        for shortcut in weakest_first:
            if shortcut.kind in scores and (entry := shortcut.on(board.rows, board.dataset)):
                scores[shortcut.kind][column] = entry.accuracy
    return scores


def _unscored(name: str, scores: Sequence[Cell]) -> list[list[Cell]]:
    """The row of a baseline, unless it has no score at all."""
    return [[name, *scores, None, ""]] if any(scores) else []


def twin_section(twin: Board, gaps: Sequence[TwinGap]) -> list[Table | Plot]:
    """What each model gains on a twin, as a dumbbell plot and a table."""
    code, name = twin.dataset.provenance.language, gaps[0].original.dataset.name
    ours = Phrase("Cyrillic" if code == LACINKA else "Belarusian")
    theirs = LANGUAGES.get(code, code)
    series: dict[str, dict[str, Estimate]] = {ours: {}, theirs: {}}
    rows: list[list[Cell]] = []
    for gap, p_holm in zip(gaps, holm([g.difference.p_value for g in gaps]), strict=True):
        title, found, clean = gap.original.title, gap.difference, gap.items.clean
        on_twin, on_original = map(Entry.shown, (gap.twin, gap.original), gap.items.accuracies)
        row = flagged(title, gap.flags)
        series[ours][row], series[theirs][row] = on_original, on_twin
        tests = [found, p_value(found.p_value), p_value(p_holm), found.n]
        on_clean = [clean.difference, len(clean.pairs)] if clean else [None, None]
        rows.append([title, on_original, on_twin, *tests, *on_clean, listed(gap.flags)])
    names = phrases("Gap", "p", "p (Holm)", "Items", "Gap on clean premises", "Clean items")
    title = Phrase("Gap to {language} on {name}", language=theirs, name=name)
    note = Phrase(
        "Each row pairs two runs that differ in nothing but the text, on the items that they "
        "share. The gap is accuracy in {language} less accuracy in {original}.",
        language=theirs,
        original=ours,
    )
    table = Table("gap", title, [MODEL, ours, theirs, *names, NOTES], rows, note)
    return [Plot("gap", title, series, twin.dataset.chance), table.trimmed()]


def _to_english(gap: TwinGap) -> bool:
    telling = not (gap.constant or gap.twin.partial or gap.original.partial)
    return telling and gap.twin.dataset.provenance.language == "en"


def _titles(entries: Sequence[Entry]) -> list[str]:
    """Without the tags that only hold on one board."""
    plain = [replace(entry, setup=_own_tags(entry)) for entry in entries]
    return [entry.title for entry in told_apart(plain)]


def _own_tags(entry: Entry) -> tuple[str, ...]:
    tags = tags_of(entry.result) if entry.result else []
    return tuple(tag for tag in tags if tag != ALL_ORDERS)


def _place(board: Board) -> tuple[object, ...]:
    name = board.dataset.name.partition(":")[0]
    ours = (CORE, *BENCHMARKS)
    order = ours.index(name) if name in ours else len(ours)
    return board.partial, order, name, board.dataset.name, -len(board.rows)
