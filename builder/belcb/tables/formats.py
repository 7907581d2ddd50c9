"""One reader for each format. Each yields a row's number, its place, and its raw values."""

import csv
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import ijson

from belcb.errors import UserError
from belcb.tables.header import Header, fold
from belcb.tables.text import file_encoding

HEADER_WITHIN = 50
MAX_CELL_CHARACTERS = 10_000_000
_NO_SEPARATOR = "\x1f"

_Rows = Iterator[tuple[int, str, dict[str, object]]]


def _grid(place: str, rows: Iterable[Sequence[object]], header: Header, *, ragged: bool) -> _Rows:
    """The rows under the header. Unless `ragged`, a cell past the last heading is a fault."""
    numbered = enumerate(rows, 1)
    headings = next((row for _, row in numbered if header.fits(row)), ())
    places = header.locate(headings)
    folded = [fold(heading) for heading in headings]
    for column, at in places.items():
        if folded.count(folded[at]) > 1:
            raise UserError(f"{place} has two columns for `{column}`. Rename or remove one.")
    for number, row in numbered:
        where = f"{place}, row {number}"
        if not ragged and any(row[len(headings) :]):
            raise UserError(f"{where} has more cells than the header. Put its text in quotes.")
        values = header.pick(places, row)
        # Files joined end to end repeat the header.
        if any(str(values[c]).strip() != str(headings[at]).strip() for c, at in places.items()):
            yield number, where, values


def _opening(stream: TextIO, separator: str) -> list[list[str]]:
    stream.seek(0)
    lines = islice(stream, HEADER_WITHIN)
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _separator(path: Path, stream: TextIO, header: Header) -> str:
    """The separator under which a header appears. A lone column has none."""
    openings = {separator: _opening(stream, separator) for separator in ",;\t|"}
    widths = {
        separator: len(next(filter(header.fits, rows), ())) for separator, rows in openings.items()
    }
    best = max(widths, key=widths.__getitem__)
    if not widths[best]:
        raise header.missing(path, (row for rows in openings.values() for row in rows))
    return best if widths[best] > 1 else _NO_SEPARATOR


def _delimited(path: Path, header: Header) -> _Rows:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    with path.open(encoding=file_encoding(path), newline="") as stream:
        reader = None
        try:
            separator = _separator(path, stream, header)
            stream.seek(0)
            reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
            yield from _grid(str(path), reader, header, ragged=False)
        except csv.Error as error:
            raise UserError(
                f"{path}, line {reader.line_num if reader else 1}: {error}. Close the quotes around"
                " the cell and double those inside it, or save the table as xlsx."
            ) from error


def _workbook(path: Path, header: Header) -> _Rows:
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise UserError(f"{path} is not an xlsx workbook. Save it as one again.") from error
    try:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
        tops = {sheet: list(islice(sheet.values, HEADER_WITHIN)) for sheet in book.worksheets}
        sheets = [sheet for sheet, top in tops.items() if any(map(header.fits, top))]
        if not sheets:
            raise header.missing(path, (row for top in tops.values() for row in top))
        for sheet in sheets:
            place = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            rows = ([unescape(c) if isinstance(c, str) else c for c in row] for row in sheet.values)
            yield from _grid(place, rows, header, ragged=True)
    finally:
        book.close()


def _records(path: Path, unit: str, records: Iterable[tuple[int, Any]], header: Header) -> _Rows:
    """A record may leave out an empty field, as long as some record has every required one."""
    seen: dict[str, None] = {}
    fits = False
    for number, record in records:
        where = f"{path}, {unit} {number}"
        if not isinstance(record, dict):
            raise UserError(f"{where} is not a JSON object. Give one object for each row.")
        if not fits:
            seen |= dict.fromkeys(record)
            fits = header.fits(seen)
        if not fits and number > HEADER_WITHIN:
            break
        yield number, where, header.pick(header.locate(record), list(record.values()))
    if not fits:
        raise header.missing(path, [list(seen)])


def _json_lines(path: Path, header: Header) -> _Rows:
    def parse(number: int, line: str) -> tuple[int, Any]:
        try:
            return number, json.loads(line)
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {number} is not JSON ({error.msg}). Mend it.") from error

    with path.open(encoding=file_encoding(path)) as stream:
        records = (parse(number, line) for number, line in enumerate(stream, 1) if line.strip())
        yield from _records(path, "line", records, header)


def _as_utf8(stream: TextIO) -> SimpleNamespace:
    return SimpleNamespace(read=lambda size: stream.read(size).encode())


def _json(path: Path, header: Header) -> _Rows:
    """The rows are the first objects that have the columns, at whatever depth."""
    encoding = file_encoding(path)
    keys: dict[str, dict[str, None]] = {}
    try:
        with path.open(encoding=encoding) as stream:
            events = ijson.parse(_as_utf8(stream), multiple_values=True)
            for prefix, event, key in islice(events, 10_000):
                if event == "map_key":
                    keys.setdefault(prefix, {})[key] = None
                    if header.fits(keys[prefix]):
                        break
            else:
                raise header.missing(path, map(list, keys.values()))
            stream.seek(0)
            records = ijson.items(_as_utf8(stream), prefix, multiple_values=True, use_float=True)
            yield from _records(path, "record", enumerate(records, 1), header)
    except ijson.JSONError as error:
        cause = str(error).removeprefix("b'").splitlines()[0].split(".")[0]
        raise UserError(f"{path} is not valid JSON ({cause}). Export it again.") from error


def _parquet(path: Path, header: Header) -> _Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
            names = table.schema_arrow.names
            if not header.fits(names):
                raise header.missing(path, [names])
            columns = [names[at] for at in set(header.locate(names).values())]
            batches = table.iter_batches(batch_size=256, columns=columns, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                picked = header.pick(header.locate(record), list(record.values()))
                yield number, f"{path}, row {number}", picked
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not a whole parquet file. Export it again.") from error


READERS: dict[str, Callable[[Path, Header], _Rows]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}
