"""One reader for each format."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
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

_Rows = Iterator[TableRow]


def _grid(place: str, rows: Iterable[Sequence[object]], header: Header, *, ragged: bool) -> _Rows:
    """The rows under the header. Unless `ragged`, a cell past the last heading is a fault."""
    numbered = enumerate(rows, 1)
    headings = next((row for _, row in numbered if header.fits(row)), ())
    places = {column: headings.index(name) for column, name in header.locate(headings).items()}
    folded, taken = [fold(heading) for heading in headings], set(places.values())
    for column, at in places.items():
        if folded.count(folded[at]) > 1:
            raise UserError(f"{place} has two columns for `{column}`. Rename or remove one.")
    for number, row in numbered:
        where = f"{place}, row {number}"
        if not ragged and any(row[len(headings) :]):
            raise UserError(f"{where} has more cells than the header. Put its text in quotes.")
        values = {column: row[at] for column, at in places.items() if at < len(row)}
        # Files joined end to end repeat the header.
        if any(str(values.get(c)).strip() != str(headings[at]).strip() for c, at in places.items()):
            found = header.row(number, where, values)
            cells = enumerate(zip_longest(headings[: len(row)], row))
            rest = (cell for at, cell in cells if at not in taken)
            found.others.update((str(h or ""), v) for h, v in rest if v not in (None, ""))
            yield found


def _lines(path: Path) -> Iterator[str]:
    return (line for _, line in stream_text(path))


def _find_header(path: Path, header: Header) -> tuple[str, int]:
    """The separator under which a header appears, and the lines above it. One column has none."""
    lines = list(islice(_lines(path), HEADER_WITHIN))
    tops = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for mark in ",;\t|"
    }
    found = {mark: next(filter(header.fits, rows), []) for mark, rows in tops.items()}
    best = max(found, key=lambda mark: len(found[mark]))
    if not found[best]:
        raise header.missing(path, chain(*tops.values()))
    return best if found[best][1:] else _NO_SEPARATOR, tops[best].index(found[best])


def _is_quoted(lines: Iterator[str]) -> bool:
    """Whether a TSV's quotes wrap its cells, as pandas and spreadsheets write them.

    In XNLI's and others they are part of the text. `lines` start with the header.
    """
    headings = next(lines)
    if '"' in headings:
        return True
    tabs, votes = headings.count("\t"), 0
    for line in filter(lambda line: '"' in line, lines):
        cells = line.rstrip("\r\n").split("\t")
        # A cell that holds a line break leaves the row's first or last line with few tabs.
        if any(cells[tabs + 1 :]) or (line.count('"') % 2 and len(cells) - 1 <= tabs / 2):
            return True
        for cell in filter(lambda cell: '"' in cell, cells):
            # Writers quote a cell that holds a quote, and Excel one that holds a comma too.
            inside = found[1] if (found := _QUOTED.fullmatch(cell)) else ""
            votes += 1 if '"' in inside else 0 if "," in inside or ";" in inside else -1
    return votes >= 0


def _delimited(path: Path, header: Header) -> _Rows:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    separator, above = _find_header(path, header)
    quoted = separator != "\t" or _is_quoted(islice(_lines(path), above, None))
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
        tops = {sheet: list(islice(sheet.values, HEADER_WITHIN)) for sheet in book.worksheets}
        sheets = [sheet for sheet, top in tops.items() if any(map(header.fits, top))]
        if not sheets:
            raise header.missing(path, chain(*tops.values()))
        for sheet in sheets:
            place = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            rows = ([unescape(c) if isinstance(c, str) else c for c in row] for row in sheet.values)
            for row in _grid(place, rows, header, ragged=True):
                yield replace(row, within=[[sheet.title]])


def from_records(place: object, unit: str, records: Iterable[Any], header: Header) -> _Rows:
    """A record may leave out an empty field, as long as some record has every required one."""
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
        unread = (key for key in record if key not in keys.values())
        row.others.update((key, record[key]) for key in unread if record[key] not in (None, ""))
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
    """What ijson finds in a file, until an object passes the limit on length or depth."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True, use_float=True)
    depth, length, number = 0, 0, 1
    try:
        for number, piece in stream_text(path, _JSON_PIECE):
            parser.send(piece.encode())
            length += len(piece)
            for event, value in events:
                depth += event.startswith("start_") - event.startswith("end_")
                length = 0 if event == "end_map" else length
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
    keys: dict[str, dict[str, None]] = {}
    depth = 0
    for prefix, event, key in islice(ijson.parse(_json_events(path)), 10_000):
        depth += event.startswith("start_") - event.startswith("end_")
        if event == "map_key":
            keys.setdefault(prefix, {})[key] = None
            if header.fits(keys[prefix]):
                break
    else:
        raise header.missing(path, map(list, keys.values()))
    within: list[list[str]] = []
    for row in from_records(path, "record", _objects(path, header, depth, within), header):
        yield replace(row, within=list(within))


def _objects(path: Path, header: Header, depth: int, within: list[list[str]]) -> Iterator[Any]:
    """The rows at a depth. `within` is kept at the key and the texts of each level above."""
    events, key, row_list = _json_events(path), "", None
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
            if not header.fits(names := table.schema_arrow.names):
                raise header.missing(path, [names])
            batches = table.iter_batches(batch_size=256, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from from_records(path, "row", records, header) if table.metadata.num_rows else ()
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
