"""Across datasets: each edition with its twins, the gaps between them, and the overview."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from belcb.base.formatting import Cell, Phrase, listed, p_value, phrases, sentences
from belcb.base.statistics import Difference, Estimate, holm
from belcb.data.names import BENCHMARKS, CORE, edition_names
from belcb.data.twin import LACINKA
from belcb.report.baselines import FRESH_READER, FRESH_READER_NOTE, best_of
from belcb.report.boards import LANGUAGES, Board
from belcb.report.compare import SharedItems, shared_items
from belcb.report.entries import ALL_ORDERS, Entry, flags_on, tags_of, with_unique_titles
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
        """Whether both runs give a constant answer. Their gap of 0 must not read as no loss."""
        return bool(self.twin.constant and self.original.constant)

    @property
    def difference(self) -> Difference:
        difference = self.items.difference
        return Difference(difference.value, difference.n) if self.constant else difference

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
        same_dataset = [other for other in self.boards if other.dataset is board.dataset]
        entries = [entry for other in same_dataset for entry in other.models]
        entries.sort(key=lambda entry: (len(entry.answers), -len(entry.setup)))
        return {entry.identity: entry for entry in entries}

    @cached_property
    def twin_gaps(self) -> dict[Board, list[TwinGap]]:
        """The pairs of runs that differ only in the dataset, keyed by each twin's first board."""
        first, *others = self.boards
        originals = {} if first.dataset.provenance.original else self.runs(first)
        seen = [first.dataset]
        by_twin = {}
        for board in others:
            if any(board.dataset is dataset for dataset in seen):
                continue
            seen.append(board.dataset)
            if gaps := _paired(self.runs(board), originals):
                by_twin[board] = gaps
        return by_twin


def _paired(twins: dict[Hashable, Entry], originals: dict[Hashable, Entry]) -> list[TwinGap]:
    """The gap of each run that is on both datasets, best on the original first."""
    twin_runs, original_runs = [], []
    for identity, original in originals.items():
        if twin := twins.get(identity):
            # Where only the twin's run is partial, its title says how few items the two share.
            if twin.partial and not original.partial:
                original = replace(original, setup=twin.setup)
            twin_runs.append(twin)
            original_runs.append(original)
    gaps = []
    for twin, original in zip(twin_runs, with_unique_titles(original_runs), strict=True):
        if items := shared_items(twin, original):
            gaps.append(TwinGap(twin, original, items))

    def best_first(gap: TwinGap) -> tuple[float, str]:
        _, on_original = gap.items.accuracies
        return -on_original.value, gap.original.title

    return sorted(gaps, key=best_first)


def group_boards(boards: Sequence[Board]) -> list[BoardGroup]:
    """Group each dataset's boards with its twins', and give every board a unique key.

    Benchmarks come first, and partial runs last.
    """
    by_original = defaultdict(list)
    key_counts: Counter[str] = Counter()
    for board in sorted(boards, key=_board_order):
        key = re.sub(r"\W+", "-", board.dataset.name[-40:].lower()).strip("-") or "dataset"
        if board.partial:
            key += f"-first-{len(board.rows)}"
        key_counts[key] += 1
        if key_counts[key] > 1:
            key += f"--{key_counts[key]}"
        original = board.dataset.provenance.original or board.dataset.fingerprint
        by_original[original].append(replace(board, key=key))
    return [
        BoardGroup(sorted(members, key=lambda board: bool(board.dataset.provenance.original)))
        for members in by_original.values()
    ]


def overview(groups: Sequence[BoardGroup], *, brief: bool = False) -> Table | None:
    """A row for each model and way of asking, and a column for each edition with a full run.

    A `brief` one has no intervals for accuracy, and beside core only the runs that have its score.
    """
    shown = _groups_with_columns(groups)
    columns = [group.boards[0] for group in shown]
    runs = _full_runs(shown)
    if not runs:
        return None
    lead = max(columns, key=lambda board: (board.is_core, len(board.models)))
    lead_scores = {
        identity: by_board[lead].accuracy.value
        for identity, by_board in runs.items()
        if lead in by_board
    }
    titles = _titles(runs)
    gaps = gaps_on_core(groups)
    identities = list(lead_scores if brief and lead.is_core else runs)
    identities.sort(key=lambda identity: (-lead_scores.get(identity, -1), titles[identity]))

    rows = _baseline_rows(FRESH_READER, [board.reader for board in columns])
    rows += _baseline_rows(HUMAN, [board.human for board in columns])
    for identity in identities:
        cells = _run_cells(runs[identity], gaps.get(identity, {}), columns)
        rows.append([titles[identity], *cells])
    for name, scores in _shortcut_scores(columns).items():
        rows += _baseline_rows(name, scores)
    rows += _baseline_rows(CHANCE, [board.dataset.chance for board in columns])
    if brief:  # A loss is a `Difference`, and keeps its interval.
        rows = [[cell.value if type(cell) is Estimate else cell for cell in row] for row in rows]

    languages = {code for by_language in gaps.values() for code in by_language}
    note = _overview_note(lead, columns, languages)
    header = [MODEL, *(board.title for board in columns), *LOSSES.values(), NOTES]
    return Table("overview", Phrase("Overview"), header, rows, note).trimmed()


def _groups_with_columns(groups: Sequence[BoardGroup]) -> list[BoardGroup]:
    """The groups that have a full run.

    Beside core, a shipped edition that is not in `all` has only its own section.
    """
    full = [group for group in groups if not group.boards[0].partial]
    if not any(group.boards[0].is_core for group in full):
        return full
    excluded = set(edition_names()) - set(BENCHMARKS)
    return [group for group in full if group.boards[0].dataset.name not in excluded]


def _full_runs(groups: Sequence[BoardGroup]) -> dict[Hashable, dict[Board, Entry]]:
    """The full runs of each model and way of asking, keyed by their group's first board."""
    runs: dict[Hashable, dict[Board, Entry]] = defaultdict(dict)
    for group in groups:
        board = group.boards[0]
        for identity, entry in group.runs(board).items():
            if not entry.partial:
                runs[identity][board] = entry
    return runs


def _titles(runs: dict[Hashable, dict[Board, Entry]]) -> dict[Hashable, str]:
    first_runs = [next(iter(by_board.values())) for by_board in runs.values()]
    plain = [replace(entry, setup=own_tags(entry)) for entry in first_runs]
    return {
        identity: entry.title
        for identity, entry in zip(runs, with_unique_titles(plain), strict=True)
    }


def _run_cells(
    runs: dict[Board, Entry], gaps: dict[str, TwinGap], columns: Sequence[Board]
) -> list[Cell]:
    """One model's accuracy in each column, its losses and its flags."""
    scores = [runs[board].accuracy if board in runs else None for board in columns]
    losses = [gaps[code].loss if code in gaps else None for code in LOSSES]
    flags = flags_on([*runs.values(), *(gap.twin for gap in gaps.values())])
    return [*scores, *losses, listed(flags)]


def _overview_note(lead: Board, columns: Sequence[Board], languages: set[str]) -> str:
    notes = [Phrase("Accuracy in per cent, sorted by {name}.", name=lead.dataset.name)]
    if lead.is_core:
        notes.append(Phrase("Accuracy on core is the Belarusian CB score."))
    notes += [text for code, text in _LOSS_NOTES.items() if code in languages]
    notes.append(Phrase("The rows below the models are what a score must beat."))
    if any(board.reader for board in columns):
        notes.append(FRESH_READER_NOTE)
    return sentences(*notes)


def gaps_on_core(groups: Sequence[BoardGroup]) -> dict[Hashable, dict[str, TwinGap]]:
    """The gaps by model and way of asking, then by language. Only core's, so that rows compare."""
    twin_gaps = (group.twin_gaps for group in groups if group.boards[0].is_core)
    core_gaps = [gap for by_twin in twin_gaps for gaps in by_twin.values() for gap in gaps]
    by_run: dict[Hashable, dict[str, TwinGap]] = {}
    for gap in core_gaps:
        is_informative = not (gap.constant or gap.twin.partial or gap.original.partial)
        if is_informative and gap.language in LOSSES:
            by_run.setdefault(gap.original.identity, {})[gap.language] = gap
    return by_run


def _shortcut_scores(columns: Sequence[Board]) -> dict[str, list[Cell]]:
    """For each shortcut that is the best on some edition, its accuracy on each."""
    scores: dict[str, list[Cell]] = {}
    for board in columns:
        if best := best_of(board.shortcuts, board.dataset):
            scores[best.name] = [None] * len(columns)
    for column, board in enumerate(columns):
        weakest_first = sorted(board.shortcuts, key=lambda s: s.hits(board.dataset))
        for shortcut in weakest_first:
            if shortcut.name in scores and (entry := shortcut.on(board.rows, board.dataset)):
                scores[shortcut.name][column] = entry.accuracy
    return scores


def _baseline_rows(name: str, scores: Sequence[Cell]) -> list[list[Cell]]:
    """The row of a baseline, unless it has no score at all."""
    return [[name, *scores, *(None for _ in LOSSES), ""]] if any(scores) else []


def twin_section(twin: Board, gaps: Sequence[TwinGap]) -> list[Table | Plot]:
    """Each model's accuracy on a twin and on its original, and its loss: a plot and a table."""
    code = twin.dataset.provenance.language
    original = Phrase("Cyrillic" if code == LACINKA else "Belarusian")
    other = LANGUAGES.get(code, code)
    series: dict[str, dict[str, Estimate]] = {original: {}, other: {}}
    rows: list[list[Cell]] = []
    adjusted = holm([gap.difference.p_value for gap in gaps])
    for gap, p_holm in zip(gaps, adjusted, strict=True):
        on_twin, on_original = gap.items.accuracies
        on_twin = gap.twin.shown(on_twin)
        on_original = gap.original.shown(on_original)
        plot_row = flagged(gap.original.title, gap.flags)
        series[original][plot_row] = on_original
        series[other][plot_row] = on_twin
        loss = gap.loss
        tests = [loss, p_value(loss.p_value), p_value(p_holm), loss.n]
        clean = gap.items.clean
        on_clean = [gap.as_loss(clean.difference), len(clean.pairs)] if clean else [None, None]
        rows.append(
            [gap.original.title, on_original, on_twin, *tests, *on_clean, listed(gap.flags)]
        )
    measures = phrases("Loss", "p", "p (Holm)", "Items", "Loss on clean premises", "Clean items")
    title = Phrase(
        "{original} and {other}: the same items of {name}",
        original=original,
        other=other,
        name=gaps[0].original.dataset.name,
    )
    commoner, rarer = (original, other) if code == LACINKA else (other, original)
    note = Phrase(
        "Each row pairs two runs that differ in nothing but the text, on the items that they "
        "share. The loss is accuracy in {commoner} less accuracy in {rarer}.",
        commoner=commoner,
        rarer=rarer,
    )
    table = Table("gap", title, [MODEL, original, other, *measures, NOTES], rows, note)
    return [Plot("gap", title, series, twin.dataset.chance), table.trimmed()]


def own_tags(entry: Entry) -> tuple[str, ...]:
    """The tags that hold for a run on any board."""
    tags = tags_of(entry.result) if entry.result else []
    return tuple(tag for tag in tags if tag != ALL_ORDERS)


def _board_order(board: Board) -> tuple[object, ...]:
    name = board.dataset.name.partition(":")[0]
    benchmarks = (CORE, *BENCHMARKS)
    order = benchmarks.index(name) if name in benchmarks else len(benchmarks)
    return board.partial, order, name, board.dataset.name, -len(board.rows)
