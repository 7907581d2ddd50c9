"""The one reader of users' tables: CSV, TSV, xlsx, JSON, JSON Lines and parquet, row by row."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from belcb.errors import UserError
from belcb.tables.formats import READERS
from belcb.tables.header import Columns, Header, cell_text
from belcb.tables.text import decode

__all__ = ["SUFFIXES", "Columns", "TableRow", "decode", "read_table"]

SUFFIXES = tuple(READERS)


@dataclass(frozen=True)
class TableRow:
    """`cells` has every column that was asked for, as trimmed text; a missing one is empty."""

    number: int
    where: str  # for messages: "news.csv, row 7"
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


def read_table(path: Path, required: Columns, optional: Columns = ()) -> Iterator[TableRow]:
    """Yield the rows that hold anything in the columns asked for.

    Headings match in any letter case, and a title may stand above them. Rows are numbered as a
    spreadsheet or an editor shows them. Every sheet of a workbook that has the columns is read.
    """
    reader = READERS.get(path.suffix.lower())
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    if reader is None:
        raise UserError(f"{path} is not a table. Save it as one of {', '.join(SUFFIXES)}.")
    try:
        for number, where, values in reader(path, Header(required, optional)):
            cells = {column: cell_text(value, where, column) for column, value in values.items()}
            if any(cells.values()):
                yield TableRow(number, where, cells)
    except UnicodeError as error:
        raise UserError(f"{path} mixes encodings or is cut short. Save it as UTF-8.") from error
