"""Finding columns by their headings, and reading a cell as text."""

import math
from collections.abc import Iterable, Mapping, Sequence

from belcb.errors import UserError

# Column names, or for each name the headings that can stand for it, the preferred one first.
Columns = Sequence[str] | Mapping[str, Sequence[str]]


def cell_text(value: object, where: str, column: str) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{where}: `{column}` holds a {type(value).__name__}. Give one text a row.")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


class Header:
    """Finds the wanted columns among a table's headings."""

    def __init__(self, required: Columns, optional: Columns = ()) -> None:
        self.required = _spellings(required)
        self.wanted = self.required | _spellings(optional)

    def locate(self, headings: Iterable[object]) -> dict[str, int]:
        folded = [fold(heading) for heading in headings]
        found = {}
        for column, spellings in self.wanted.items():
            if places := [folded.index(name) for name in spellings if name in folded]:
                found[column] = places[0]
        return found

    def fits(self, headings: Iterable[object]) -> bool:
        return self.required.keys() <= self.locate(headings).keys()

    def pick(self, places: Mapping[str, int], values: Sequence[object]) -> dict[str, object]:
        present = {column: values[at] for column, at in places.items() if at < len(values)}
        return dict.fromkeys(self.wanted) | present

    def missing(self, where: object, rows: Iterable[Sequence[object]]) -> UserError:
        """The complaint about the row that looks most like a header."""
        filled = ([str(cell)[:30] for cell in row if cell] for row in rows)
        best = max(filled, key=lambda row: (len(self.locate(row)), len(row) > 1), default=[])
        absent = ", ".join(f"`{c}`" for c in self.required if c not in self.locate(best))
        found = ", ".join(best[:12]) or "nothing"
        return UserError(f"{where} has no column {absent} (found: {found}). Add or rename it.")


def fold(heading: object) -> str:
    return "".join(filter(str.isalnum, "" if heading is None else str(heading))).casefold()


def _spellings(columns: Columns) -> dict[str, list[str]]:
    headings = columns if isinstance(columns, Mapping) else dict.fromkeys(columns, ())
    return {name: [*map(fold, others), fold(name)] for name, others in headings.items()}
