"""Finding columns by their headings, and reading their cells as text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import MAX_ROW_CHARACTERS, too_long

MAX_COLUMNS = 20_000
# Column names, or for each name the headings that can stand for it, the preferred one first.
Columns = Sequence[str] | Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class TableRow:
    """A row with every column that was asked for, as trimmed text. A missing one is empty."""

    number: int
    where: str  # for messages: "news.csv, row 7"
    cells: dict[str, str]
    others: dict[str, object] = field(default_factory=dict)  # The other filled cells, by heading.
    # What encloses the row: its sheet's name, or the key and strings of each JSON level above it.
    within: list[list[str]] = field(default_factory=list)

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


class Header:
    """Finds the wanted columns among a table's headings."""

    def __init__(self, required: Columns, optional: Columns = (), *, remedy: str = "") -> None:
        self.remedy = remedy or "Add or rename it."
        self.required = _spellings(required)
        self.wanted = self.required | _spellings(optional)

    def locate(self, headings: Iterable[object]) -> dict[str, Any]:
        """Map each wanted column that is present to its heading, as the table writes it."""
        headings = list(headings)
        if len(headings) > MAX_COLUMNS:
            raise UserError(f"A table is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
        written = {fold(heading): heading for heading in reversed(headings)}  # The first wins.
        located = {}
        for column, spellings in self.wanted.items():
            for spelling in spellings:
                if spelling in written:
                    located[column] = written[spelling]
                    break
        return located

    def fits(self, headings: Iterable[object]) -> bool:
        return self.required.keys() <= self.locate(headings).keys()

    def row(self, number: int, where: str, values: Mapping[str, object]) -> TableRow:
        return TableRow(number, where, {c: _text(values.get(c), where, c) for c in self.wanted})

    def missing(self, where: object, rows: Iterable[Sequence[object]]) -> UserError:
        """The error for missing columns. It quotes the row that looks most like a header."""
        filled = ([str(cell)[:30] for cell in row if cell] for row in rows)
        best = max(filled, key=lambda row: (len(self.locate(row)), len(row) > 1), default=[])
        absent = ", ".join(f"`{c}`" for c in self.required if c not in self.locate(best))
        present = ", ".join(best[:12]) or "nothing"
        return UserError(f"{where} has no column {absent} (found: {present}). {self.remedy}")


def fold(heading: object) -> str:
    """A heading's letters and digits in lower case, for comparing."""
    text = "" if heading is None else str(heading)
    return "".join(filter(str.isalnum, text)).casefold()


def _spellings(columns: Columns) -> dict[str, list[str]]:
    headings = columns if isinstance(columns, Mapping) else dict.fromkeys(columns, ())
    return {name: list(map(fold, others or [name])) for name, others in headings.items()}


def _text(value: object, where: str, column: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{where}: `{column}` holds a {type(value).__name__}. Give one text a row.")
    if isinstance(value, str) and len(value) > MAX_ROW_CHARACTERS:
        raise too_long(where)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip()
