"""The report's sections, in order. Every format walks these, so none can lack a table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
        return _alone(score_plot(self.editions), overview(self.editions))

    @cached_property
    def boards(self) -> dict[Board, list[Section]]:
        return {
            board: [section for section in _of_board(board, edition) if section.parts]
            for edition in self.editions
            for board in edition.boards
        }

    @cached_property
    def back(self) -> list[Section]:
        return _alone(self.left_out)

    @cached_property
    def files(self) -> list[Part]:
        """Every part once, with a title that stands alone. Runs' tables of one kind are joined."""
        parts: dict[tuple[str, type], Part] = {}
        of_boards = (section for own in self.boards.values() for section in own)
        for section in (*self.front, *of_boards, *self.back):
            for part in section.parts:
                place = part.key, type(part)
                if section.entry and isinstance(part, Table):
                    part = _with_run(part, section.entry, parts.get(place))
                named = f"{part.title}: {section.board.title}" if section.board else part.title
                parts[place] = replace(part, title=named)
        return list(parts.values())


def _alone(*parts: Part | None) -> list[Section]:
    return [Section(part.key, part.title, [part]) for part in parts if part]


def _of_board(board: Board, edition: BoardGroup) -> Iterator[Section]:
    def section(key: str, *parts: Part | None, title: str = "") -> Section:
        keyed = _keyed(board, parts)
        return Section(key, title or (keyed[0].title if keyed else ""), keyed, board)

    is_first = board is edition.boards[0]
    yield section("board", sections.leaderboard(board))
    yield section("plot", sections.accuracy_plot(board))
    yield section("tiers", sections.by_tier(board))
    twins = [(twin, gaps) for twin, gaps in edition.twin_gaps.items() if is_first or twin is board]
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
    return [
        replace(part, key=f"{board.key}_{re.sub(r'[^a-z0-9]+', '-', part.key.lower())}")
        for part in parts
        if part
    ]


def _with_run(table: Table, entry: Entry, earlier: Part | None) -> Table:
    """The earlier runs' rows and then this one's, each under its run's title."""
    rows = [*(earlier.rows if isinstance(earlier, Table) else ())]
    rows += [[entry.title, *row] for row in table.rows]
    return Table(table.key, table.title, [MODEL, *table.header], rows, names=2)
