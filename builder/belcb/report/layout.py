"""The report's sections, in order. Every format walks these, so none can lack a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from belcb.base.formatting import Phrase
from belcb.report import sections
from belcb.report.boards import Board
from belcb.report.entries import Entry
from belcb.report.headline import score_plot
from belcb.report.overview import BoardGroup, overview, twin_section
from belcb.report.sections import MODEL, Plot, Table

Part = Table | Plot
RUN = "run"


@dataclass(frozen=True)
class Section:
    """Tables and plots under one heading. A part's key is its file's name.

    `key` is its place in the page's address. A run's own section has that run as `entry`.
    """

    key: str
    title: str
    parts: Sequence[Part]
    board: Board | None = None
    entry: Entry | None = None


@dataclass(frozen=True)
class Layout:
    """`front` sections come before the boards' own, and `back` sections after them."""

    editions: Sequence[BoardGroup]
    left_out: Table | None = None

    @cached_property
    def front(self) -> list[Section]:
        return _section_each(score_plot(self.editions), overview(self.editions))

    @cached_property
    def boards(self) -> dict[Board, list[Section]]:
        return {
            board: [section for section in _board_sections(board, group) if section.parts]
            for group in self.editions
            for board in group.boards
        }

    @cached_property
    def back(self) -> list[Section]:
        return _section_each(self.left_out)

    @cached_property
    def files(self) -> list[Part]:
        """Every part once, with a title that stands alone. Runs' tables of one kind are joined."""
        parts: dict[tuple[str, type], Part] = {}
        for section in chain(self.front, *self.boards.values(), self.back):
            for part in section.parts:
                key = part.key, type(part)
                if section.entry and isinstance(part, Table):
                    part = _with_run(part, section.entry, parts.get(key))
                title = f"{part.title}: {section.board.title}" if section.board else part.title
                parts[key] = replace(part, title=title)
        return list(parts.values())


def _section_each(*parts: Part | None) -> list[Section]:
    return [Section(part.key, part.title, [part]) for part in parts if part]


def _board_sections(board: Board, group: BoardGroup) -> Iterator[Section]:
    def section(key: str, *parts: Part | None, title: str = "") -> Section:
        keyed = _keyed(board, parts)
        if keyed and not title:
            title = keyed[0].title
        return Section(key, title, keyed, board)

    is_first = board is group.boards[0]
    yield section("board", sections.leaderboard(board))
    yield section("plot", sections.accuracy_plot(board))
    yield section("tiers", sections.by_tier(board))
    twins = [(twin, gaps) for twin, gaps in group.twin_gaps.items() if is_first or twin is board]
    for number, (twin, gaps) in enumerate(twins, 1):
        parts = _keyed(twin, twin_section(twin, gaps))
        yield Section(f"twin{number}", parts[0].title, parts)
    yield section("curve", *sections.learning_curves(board))
    yield section("beyond", sections.beyond_accuracy(board))
    yield section("gaps", sections.gaps(board))
    yield section("slices", *sections.breakdowns(board), title=Phrase("Accuracy by slice"))
    for entry in board.runs:
        tables = sections.confusion(entry), *sections.diagnosis(entry)
        yield replace(section(RUN, *tables, title=f"Errors of {entry.title}"), entry=entry)
    yield section("most-missed", sections.hardest(board))
    yield section("not-run", sections.not_run(board) if is_first else None)


def _keyed(board: Board, parts: Sequence[Part | None]) -> list[Part]:
    """The parts that exist, each with the board's key before its own."""
    return [
        replace(part, key=f"{board.key}_{re.sub(r'[^a-z0-9]+', '-', part.key.lower())}")
        for part in parts
        if part
    ]


def _with_run(table: Table, entry: Entry, earlier: Part | None) -> Table:
    """The earlier runs' rows and then this one's, each under its run's title."""
    rows = list(earlier.rows) if isinstance(earlier, Table) else []
    rows += [[entry.title, *row] for row in table.rows]
    return Table(table.key, table.title, [MODEL, *table.header], rows, names=2)
