"""The one reader of users' tables: CSV, TSV, xlsx, JSON, JSON Lines and parquet, row by row."""

from collections.abc import Iterator
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.tables.formats import READERS
from belcb.base.tables.header import Columns, Header, TableRow

__all__ = ["SUFFIXES", "Columns", "TableRow", "read_table"]

SUFFIXES = tuple(READERS)


def read_table(
    path: Path, required: Columns, optional: Columns = (), *, remedy: str = ""
) -> Iterator[TableRow]:
    """Yield the rows that hold anything in the columns asked for.

    Headings match in any letter case, and a title may stand above them. Rows are numbered as a
    spreadsheet or an editor shows them. Every sheet of a workbook that has the columns is read.
    `remedy` is for a missing column.
    """
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    reader = READERS.get(path.suffix.lower().replace(".txt", ".tsv"))
    if not reader:
        raise UserError(f"{path} is not a table. Save it as one of {', '.join(SUFFIXES)}.")
    rows = reader(path, Header(required, optional, remedy=remedy))
    yield from (row for row in rows if any(row.cells.values()))
