"""One reader for each format."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import ijson

from belcb.base.errors import UserError
from belcb.base.files import MAX_DEPTH, MAX_ROW_CHARACTERS, parse, stream_text, too_deep, too_long
from belcb.base.tables.header import Header, TableRow, fold

HEADER_WITHIN = 50
_NO_SEPARATOR = "\x1f"
_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_JSON_PIECE = 1 << 21  # large, since the parser scans an unfinished string again with each piece
_COLUMNS_WITHIN_EVENTS = 10_000
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

_Rows = Iterator[TableRow]


def _grid(place: str, rows: Iterable[Sequence[object]], header: Header, *, ragged: bool) -> _Rows:
    """The rows under the header. Unless `ragged`, a cell past the last heading is an error."""
    numbered = enumerate(rows, 1)
    headings = next((row for _, row in numbered if header.fits(row)), ())
    indices = _column_indices(place, headings, header)
    wanted_indices = set(indices.values())
    for number, cells in numbered:
        where = f"{place}, row {number}"
        if not ragged and any(cells[len(headings) :]):
            raise UserError(f"{where} has more cells than the header. Put its text in quotes.")
        values = {column: cells[index] for column, index in indices.items() if index < len(cells)}
        repeats_header = all(
            str(values.get(column)).strip() == str(headings[index]).strip()
            for column, index in indices.items()
        )
        if repeats_header:  # Files joined end to end do that.
            continue
        row = header.row(number, where, values)
        for index, cell in enumerate(cells):
            if index not in wanted_indices and cell not in (None, ""):
                heading = headings[index] if index < len(headings) else None
                row.others[str(heading or "")] = cell
        yield row


def _column_indices(place: str, headings: Sequence[object], header: Header) -> dict[str, int]:
    """The index of each wanted column among the headings. A repeated heading is refused."""
    indices = {column: headings.index(name) for column, name in header.locate(headings).items()}
    folded = [fold(heading) for heading in headings]
    for column, index in indices.items():
        if folded.count(folded[index]) > 1:
            raise UserError(f"{place} has two columns for `{column}`. Rename or remove one.")
    return indices


def _lines(path: Path) -> Iterator[str]:
    return (line for _, line in stream_text(path))


def _find_header(path: Path, header: Header) -> tuple[str, int]:
    """The separator that gives the widest header, and the number of lines above that header."""
    lines = list(islice(_lines(path), HEADER_WITHIN))
    top_rows = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for mark in ",;\t|"
    }
    headings = {mark: next(filter(header.fits, rows), []) for mark, rows in top_rows.items()}
    best = max(headings, key=lambda mark: len(headings[mark]))
    if not headings[best]:
        raise header.missing(path, chain(*top_rows.values()))
    separator = best if len(headings[best]) > 1 else _NO_SEPARATOR
    return separator, top_rows[best].index(headings[best])


def _is_quoted(lines: Iterator[str]) -> bool:
    """Whether a TSV's quotes wrap its cells, as pandas and spreadsheets write them.

    In XNLI's and others they are part of the text. `lines` start with the header.
    """
    headings = next(lines)
    if '"' in headings:
        return True
    tabs = headings.count("\t")
    votes = 0
    for line in lines:
        if '"' not in line:
            continue
        cells = line.rstrip("\r\n").split("\t")
        has_extra_cells = any(cells[tabs + 1 :])
        # A cell that holds a line break leaves the row's first or last line with few tabs.
        is_part_of_row = line.count('"') % 2 == 1 and len(cells) - 1 <= tabs / 2
        if has_extra_cells or is_part_of_row:
            return True
        votes += sum(_quoting_vote(cell) for cell in cells if '"' in cell)
    return votes >= 0


def _quoting_vote(cell: str) -> int:
    """1 if a TSV writer added this cell's quotes, -1 if they are text, 0 if it may be either."""
    match = _QUOTED.fullmatch(cell)
    inside = match[1] if match else ""
    if '"' in inside:  # Writers quote a cell that holds a quote.
        return 1
    if "," in inside or ";" in inside:  # Excel also quotes one that holds a comma.
        return 0
    return -1


def _delimited(path: Path, header: Header) -> _Rows:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    separator, lines_above = _find_header(path, header)
    quoted = separator != "\t" or _is_quoted(islice(_lines(path), lines_above, None))
    reader = csv.reader(
        _lines(path),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    try:
        yield from _grid(str(path), reader, header, ragged=False)
    except csv.Error as error:
        raise UserError(
            f"{path}, line {reader.line_num}: {error}. Close the quotes around the cell and double"
            " those inside it, or save the table as xlsx."
        ) from error


def _workbook(path: Path, header: Header) -> _Rows:
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise UserError(f"{path} is not an xlsx workbook. Save it as one again.") from error
    with closing(book):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
        top_rows = {sheet: list(islice(sheet.values, HEADER_WITHIN)) for sheet in book.worksheets}
        sheets = [sheet for sheet, top in top_rows.items() if any(map(header.fits, top))]
        if not sheets:
            raise header.missing(path, chain(*top_rows.values()))
        for sheet in sheets:
            place = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            rows = ([unescape(c) if isinstance(c, str) else c for c in row] for row in sheet.values)
            for row in _grid(place, rows, header, ragged=True):
                yield replace(row, within=[[sheet.title]])


def from_records(place: object, unit: str, records: Iterable[Any], header: Header) -> _Rows:
    """Turn dicts into rows. A record may omit a field, as long as each required one occurs."""
    seen: dict[str, None] = {}
    fits = False
    for number, record in enumerate(records, 1):
        where = f"{place}, {unit} {number}"
        if record is None:  # an empty line
            continue
        if not isinstance(record, dict):
            raise UserError(f"{where} is not a JSON object. Give one object for each row.")
        if not fits:
            seen |= dict.fromkeys(record)
            fits = header.fits(seen)
            if not fits and number > HEADER_WITHIN:
                break
        keys = header.locate(record)
        row = header.row(number, where, {column: record[key] for column, key in keys.items()})
        for key, value in record.items():
            if key not in keys.values() and value not in (None, ""):
                row.others[key] = value
        yield row
    if not fits:
        raise header.missing(place, [list(seen)])


def json_records(path: Path) -> Iterator[Any]:
    """The value on each line of a user's JSON Lines file: None for an empty line."""
    for number, line in stream_text(path):
        # Files joined end to end keep their byte-order marks.
        text = line.removeprefix("\ufeff").strip()
        if text in ("[", "{"):
            raise UserError(f"{path}, line {number} is not JSON Lines. Put one object on a line.")
        yield parse(text, f"{path}, line {number}") if text else None


def _json_lines(path: Path, header: Header) -> _Rows:
    return from_records(path, "line", json_records(path), header)


def _json_events(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield ijson's events for a file. An object that is too long or too deep is refused."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    depth = 0
    length = 0  # Characters read since an object last ended.
    number = 1
    try:
        for number, piece in stream_text(path, _JSON_PIECE):
            parser.send(piece.encode())
            length += len(piece)
            for event, value in events:
                depth += _DEPTH_CHANGE.get(event, 0)
                if event == "end_map":
                    length = 0
                if depth > MAX_DEPTH:
                    raise too_deep(f"{path}, line {number}")
                yield event, value
            events.clear()
            if length > MAX_ROW_CHARACTERS:
                raise too_long(f"{path}, line {number}")
        parser.close()
    except ijson.JSONError as error:
        cause = str(error).removeprefix("b'").splitlines()[0].split(".")[0]
        raise UserError(f"{path}, line {number} is not valid JSON ({cause}). Fix it.") from error
    finally:
        with suppress(ijson.JSONError):  # a reader that stops early leaves the text unfinished
            parser.close()


def _json(path: Path, header: Header) -> _Rows:
    """The rows are the objects that have the columns, at the depth of the first that has them."""
    depth = _row_depth(path, header)
    within: list[list[str]] = []
    for row in from_records(path, "record", _objects(path, header, depth, within), header):
        yield replace(row, within=list(within))


def _row_depth(path: Path, header: Header) -> int:
    keys: dict[str, dict[str, None]] = {}
    depth = 0
    for prefix, event, key in islice(ijson.parse(_json_events(path)), _COLUMNS_WITHIN_EVENTS):
        depth += _DEPTH_CHANGE.get(event, 0)
        if event == "map_key":
            keys.setdefault(prefix, {})[key] = None
            if header.fits(keys[prefix]):
                return depth
    raise header.missing(path, map(list, keys.values()))


def _objects(path: Path, header: Header, depth: int, within: list[list[str]]) -> Iterator[Any]:
    """Yield the rows at a depth, and keep in `within` the key and strings of each level above."""
    events = _json_events(path)
    key = ""
    row_list = None  # The level of the array that holds the rows. Its scalars are yielded too.
    for event, value in events:
        if event == "start_map" and len(within) == depth - 1:
            builder = ijson.ObjectBuilder()
            builder.event(event, value)
            while builder.containers:
                builder.event(*next(events))
            if header.required.keys() & header.locate(builder.value):
                row_list = within[-1] if within and not key else None
                yield builder.value
        elif event.startswith("start_"):
            within.append([key])
            key = ""
        elif event.startswith("end_"):
            within.pop()
        elif event == "map_key":
            key = value
        elif within and within[-1] is row_list:
            yield value
        elif event == "string" and within:
            within[-1].append(value)


def _parquet(path: Path, header: Header) -> _Rows:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
            names = table.schema_arrow.names
            if not header.fits(names):
                raise header.missing(path, [names])
            batches = table.iter_batches(batch_size=256, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            if table.metadata.num_rows:
                yield from from_records(path, "row", records, header)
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
