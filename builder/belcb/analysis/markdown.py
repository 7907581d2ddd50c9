"""The whole report as Markdown."""

from collections.abc import Iterator, Sequence

from belcb.analysis import sections
from belcb.analysis.entries import Entry
from belcb.analysis.gather import LeftOut
from belcb.analysis.leaderboard import Board
from belcb.analysis.sections import Cell, Table
from belcb.analysis.tables import board_table
from belcb.analysis.tiers import not_run
from belcb.analysis.wording import NONE, escape, interval, markdown_table, percent
from belcb.dataset import CANARY

HARDEST = 10


def render_markdown(boards: Sequence[Board], left_out: Sequence[LeftOut]) -> str:
    blocks = ["# Belarusian CB results", f"<!-- {CANARY} -->"]
    for board in boards:
        blocks += _board(board)
    if left_out:
        rows: list[list[Cell]] = [[gone.model, gone.dataset, gone.reason] for gone in left_out]
        header = ["Model", "Dataset", "Why"]
        blocks += _table(Table("Results left out", header, rows, names=3), "##")
    return "\n\n".join(blocks) + "\n"


def _board(board: Board) -> Iterator[str]:
    yield f"## Results on {escape(board.title)}"
    yield board_table(board)
    yield from (f"Limit: {escape(limit)}" for limit in board.dataset.provenance.limits)
    yield "Below, scores are percentages, with 95% intervals clustered by article in brackets."
    if board.gaps:
        yield from _table(sections.gaps(board), "###")
    yield "### Accuracy by slice"
    for table in sections.breakdowns(board):
        yield from _table(table, "####")
    for entry in board.runs:
        yield from _entry(entry)
    if board.most_missed:
        yield from _table(_hardest(board), "###")
        yield from (f"Text: {escape(line)}" for line in board.dataset.provenance.attribution)
    if waiting := not_run(board):
        rows: list[list[Cell]] = [[model.name, model.tier, model.note] for model in waiting]
        header = ["Model", "Tier", "Note"]
        yield from _table(Table("Roster models not yet run", header, rows, names=3), "###")


def _entry(entry: Entry) -> Iterator[str]:
    yield f"### Errors of {escape(entry.title)}"
    if entry.marks:
        yield f"Part in the data: {escape(', '.join(entry.marks))}."
    yield from (f"Warning: {escape(warning)}" for warning in entry.warnings)
    for table in (sections.confusion(entry), *sections.diagnosis(entry)):
        yield from _table(table, "####")


def _hardest(board: Board) -> Table:
    missed, total = board.most_missed, len(board.models)
    return Table(
        "Items that most models miss",
        ["Premise", "Hypothesis", "Label", "Missed by"],
        [
            [r["premise"], r["hypothesis"], r["label"], f"{n} of {total}"]
            for r, n in missed[:HARDEST]
        ],
        f"More than half of the models miss {len(missed)} of the {len(board.rows)} items. "
        "The explorer in index.html lists them all.",
        names=3,
    )


def _table(table: Table, level: str) -> Iterator[str]:
    yield f"{level} {escape(table.title)}"
    rules = ["---" if at < table.names else "---:" for at in range(len(table.header))]
    rows = [[_cell(cell) for cell in row] for row in table.rows]
    yield markdown_table([escape(name) for name in table.header], rules, rows)
    if table.note:
        yield escape(table.note)


def _cell(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return escape(cell or NONE)
    span = interval(cell)
    return f"{percent(cell.value)} ({span})" if span else percent(cell.value)
