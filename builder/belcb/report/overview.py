"""Across datasets: each edition with its twins, the gaps between them, and the overview."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from belcb.base.formatting import Cell, Phrase, listed, p_value, phrases, sentences
from belcb.base.statistics import Difference, Estimate, holm
from belcb.data.names import BENCHMARKS, CORE, edition_names
from belcb.data.twin import LACINKA
from belcb.report.baselines import FRESH_READER, best_of
from belcb.report.boards import LANGUAGES, Board
from belcb.report.compare import SharedItems, shared_items
from belcb.report.entries import ALL_ORDERS, Entry, flags_on, tags_of, told_apart
from belcb.report.sections import CHANCE, HUMAN, MODEL, NOTES, Plot, Table, flagged

# The twins of `core` that the overview shows, with their columns' titles.
LOSSES = {"en": Phrase("Loss against English"), LACINKA: Phrase("Loss in Łacinka")}
_LOSS_NOTES = {
    "en": Phrase(
        "The loss against English is how many points higher a model scores on core's items in "
        "English than on the same items in Belarusian."
    ),
    LACINKA: Phrase(
        "The loss in Łacinka is how many points lower it scores on core in the Latin alphabet "
        "than in Cyrillic."
    ),
}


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
    def language(self) -> str:
        return self.twin.dataset.provenance.language

    @property
    def loss(self) -> Difference:
        return self.as_loss(self.difference)

    def as_loss(self, gain: Difference) -> Difference:
        """What the rarer text costs: Belarusian against a translation, Łacinka against Cyrillic."""
        return -gain if self.language == LACINKA else gain

    @property
    def flags(self) -> tuple[str, ...]:
        return flags_on([self.original, self.twin])


@dataclass(frozen=True, eq=False)
class BoardGroup:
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


def editions(boards: Sequence[Board]) -> list[BoardGroup]:
    """Benchmarks first, and partial runs last. Each board gets a key of its own."""
    found, keys = defaultdict(list), Counter[str]()
    for board in sorted(boards, key=_place):
        key = re.sub(r"\W+", "-", board.dataset.name[-40:].lower()).strip("-") or "dataset"
        key += f"-first-{len(board.rows)}" if board.partial else ""
        keys[key] += 1
        keyed = replace(board, key=key if keys[key] == 1 else f"{key}--{keys[key]}")
        found[board.dataset.provenance.original or board.dataset.fingerprint].append(keyed)
    return [
        BoardGroup(sorted(own, key=lambda board: bool(board.dataset.provenance.original)))
        for own in found.values()
    ]


def overview(found: Sequence[BoardGroup], *, brief: bool = False) -> Table | None:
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
    titles, gaps = dict(zip(runs, _titles(firsts), strict=True)), gaps_on_core(found)
    leads = {key: own[lead].accuracy.value for key, own in runs.items() if lead in own}
    rows = _unscored(FRESH_READER, [board.reader for board in columns])
    rows += _unscored(HUMAN, [board.human for board in columns])
    for key in sorted(
        leads if brief and lead.is_core else runs,
        key=lambda key: (-leads.get(key, -1), titles[key]),
    ):
        scores = [runs[key][board].accuracy if board in runs[key] else None for board in columns]
        own_gaps = gaps.get(key, {})
        losses = [own_gaps[code].loss if code in own_gaps else None for code in LOSSES]
        flags = flags_on([*runs[key].values(), *(gap.twin for gap in own_gaps.values())])
        rows.append([titles[key], *scores, *losses, listed(flags)])
    for kind, of_shortcut in _shortcut_scores(columns).items():
        rows += _unscored(kind, of_shortcut)
    rows += _unscored(CHANCE, [board.dataset.chance for board in columns])
    if brief:  # A loss is a `Difference`, and keeps its own.
        rows = [[cell.value if type(cell) is Estimate else cell for cell in row] for row in rows]
    notes = {
        Phrase("Accuracy in per cent, sorted by {name}.", name=lead.dataset.name): True,
        Phrase("Accuracy on core is the Belarusian CB score."): lead.is_core,
        **{text: any(code in own for own in gaps.values()) for code, text in _LOSS_NOTES.items()},
        Phrase("The rows below the models are what a score must beat."): True,
        Phrase(
            "The fresh reader is a model like the items' writer, so it scores near 100% by "
            "construction. It saw a sample."
        ): any(board.reader for board in columns),
    }
    note = sentences(*(text for text, applies in notes.items() if applies))
    header = [MODEL, *(board.title for board in columns), *LOSSES.values(), NOTES]
    return Table("overview", Phrase("Overview"), header, rows, note).trimmed()


def gaps_on_core(found: Sequence[BoardGroup]) -> dict[Hashable, dict[str, TwinGap]]:
    """By model and way of asking, then by language. Only `core`'s, so that rows compare."""
    of_core = (gaps for e in found if e.boards[0].is_core for gaps in e.twin_gaps.values())
    by_run: dict[Hashable, dict[str, TwinGap]] = {}
    for gap in chain(*of_core):
        is_telling = not (gap.constant or gap.twin.partial or gap.original.partial)
        if is_telling and gap.language in LOSSES:
            by_run.setdefault(gap.original.identity, {})[gap.language] = gap
    return by_run


def _shortcut_scores(columns: Sequence[Board]) -> dict[str, list[Cell]]:
    """For each shortcut that is the best on some edition, its accuracy on each."""
    best = filter(None, (best_of(board.shortcuts, board.dataset) for board in columns))
    scores: dict[str, list[Cell]] = {shortcut.name: [None] * len(columns) for shortcut in best}
    for column, board in enumerate(columns):
        weakest_first = sorted(board.shortcuts, key=lambda s: s.hits(board.dataset))
        for shortcut in weakest_first:
            if shortcut.name in scores and (entry := shortcut.on(board.rows, board.dataset)):
                scores[shortcut.name][column] = entry.accuracy
    return scores


def _unscored(name: str, scores: Sequence[Cell]) -> list[list[Cell]]:
    """The row of a baseline, unless it has no score at all."""
    return [[name, *scores, *(None for _ in LOSSES), ""]] if any(scores) else []


def twin_section(twin: Board, gaps: Sequence[TwinGap]) -> list[Table | Plot]:
    """Each model's accuracy on a twin and on its original, and its loss: a plot and a table."""
    code, name = twin.dataset.provenance.language, gaps[0].original.dataset.name
    ours = Phrase("Cyrillic" if code == LACINKA else "Belarusian")
    theirs = LANGUAGES.get(code, code)
    series: dict[str, dict[str, Estimate]] = {ours: {}, theirs: {}}
    rows: list[list[Cell]] = []
    for gap, p_holm in zip(gaps, holm([g.difference.p_value for g in gaps]), strict=True):
        title, found, clean = gap.original.title, gap.loss, gap.items.clean
        on_twin, on_original = map(Entry.shown, (gap.twin, gap.original), gap.items.accuracies)
        row = flagged(title, gap.flags)
        series[ours][row], series[theirs][row] = on_original, on_twin
        tests = [found, p_value(found.p_value), p_value(p_holm), found.n]
        on_clean = [gap.as_loss(clean.difference), len(clean.pairs)] if clean else [None, None]
        rows.append([title, on_original, on_twin, *tests, *on_clean, listed(gap.flags)])
    names = phrases("Loss", "p", "p (Holm)", "Items", "Loss on clean premises", "Clean items")
    title = Phrase(
        "{original} and {other}: the same items of {name}", original=ours, other=theirs, name=name
    )
    commoner, rarer = (ours, theirs) if code == LACINKA else (theirs, ours)
    note = Phrase(
        "Each row pairs two runs that differ in nothing but the text, on the items that they "
        "share. The loss is accuracy in {commoner} less accuracy in {rarer}.",
        commoner=commoner,
        rarer=rarer,
    )
    table = Table("gap", title, [MODEL, ours, theirs, *names, NOTES], rows, note)
    return [Plot("gap", title, series, twin.dataset.chance), table.trimmed()]


def _titles(entries: Sequence[Entry]) -> list[str]:
    plain = [replace(entry, setup=own_tags(entry)) for entry in entries]
    return [entry.title for entry in told_apart(plain)]


def own_tags(entry: Entry) -> tuple[str, ...]:
    """Those that hold for a run on any board."""
    tags = tags_of(entry.result) if entry.result else []
    return tuple(tag for tag in tags if tag != ALL_ORDERS)


def _place(board: Board) -> tuple[object, ...]:
    name = board.dataset.name.partition(":")[0]
    ours = (CORE, *BENCHMARKS)
    order = ours.index(name) if name in ours else len(ours)
    return board.partial, order, name, board.dataset.name, -len(board.rows)
