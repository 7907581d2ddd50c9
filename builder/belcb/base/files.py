"""Files: read as text or into typed records, within limits, and written whole or not at all.

A user's file may be in UTF-8, UTF-16 or Windows-1251: `read_text` and `stream_text` read those.
A file that a program wrote is UTF-8: `read_utf8` reads it. `parse` takes either's text.
"""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import yaml
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from belcb.base.errors import Model, UserError, explain

T = TypeVar("T")

MAX_FILE_BYTES = 100_000_000  # of a file that is read whole, such as a result
MAX_SETTINGS_BYTES = 1_000_000  # of TOML and YAML
MAX_ROW_CHARACTERS = 20_000_000  # of one line, record or cell of a file that is streamed
MAX_DEPTH = 200  # pydantic's own limit for JSON

_CODECS = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16", "cp1251": "cp1251"}
_PROBE_BYTES = 1 << 20
# Any bytes decode as Windows-1251. Real Windows-1251 text has a Cyrillic word, and has neither a
# byte-order mark nor the byte pairs of UTF-8's Cyrillic and punctuation.
_CYRILLIC_WORD = re.compile(
    rb"(?<![A-Za-z])[\xa1\xa2\xa8\xb2\xb3\xb8\xc0-\xff][\xa2\xb3\xb8\xe0-\xff](?![A-Za-z])"
)
_GARBLED = re.compile(rb"^(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)|(?:[\xd0\xd1][\x80-\xbf]){2}|\xe2\x80")
# tomllib takes minutes and gigabytes to nest the parts of a very long dotted key.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{MAX_DEPTH}}}""")
_NOISE = re.compile(r'in "<unicode string>", |line 1 (?=column)| \(char \d+\)')
_PARSERS: dict[str, Callable[[str], Any]] = {
    "JSON": json.JSONDecoder(strict=False).decode,
    "TOML": tomllib.loads,
    "YAML": yaml.safe_load,
}


def write_text(path: Path, text: str) -> None:
    """Write atomically: a killed process leaves the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    draft.write_text(text, encoding="utf-8", newline="\n")
    draft.replace(path)


def append_lines(path: Path, records: Iterable[dict[str, Any]], keys: Sequence[str]) -> int:
    """Add to a JSON Lines file the records whose `keys` it lacks, and return their number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        stored_keys = {tuple(map(old.get, keys)) for old in read_lines(path, dict[str, Any])}
        new = [record for record in records if tuple(map(record.get, keys)) not in stored_keys]
        if new:
            earlier = read_utf8(path).rstrip() if path.exists() else ""
            write_text(path, f"{earlier}\n{json_lines(new)}".lstrip())
    return len(new)


def json_lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def decode(data: bytes, name: str = "The file") -> str:
    """The text of a user's file."""
    return _decoded(data, _encoding(data, name), name)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    return decode(_read_bytes(path, limit), str(path))


def read_utf8(path: Path) -> str:
    return _decoded(_read_bytes(path, MAX_FILE_BYTES), "utf-8-sig", path)


def stream_text(path: Path, size: int = MAX_ROW_CHARACTERS + 1) -> Iterator[tuple[int, str]]:
    """The numbered lines of a user's file of any length. A smaller `size` cuts long ones up."""
    number = 1
    with path.open(encoding=_encoding(_head(path), path), newline="") as stream:
        try:
            for piece in iter(partial(stream.readline, size), ""):
                if len(piece) > MAX_ROW_CHARACTERS:
                    raise too_long(f"{path}, line {number}")
                yield number, piece
                if piece.endswith(("\n", "\r")):
                    number += 1
        except UnicodeDecodeError as error:
            raise _undecodable(path, error, number) from error


def parse(text: str, where: object, syntax: str = "JSON") -> Any:
    """The value of a text in JSON, TOML or YAML."""
    if syntax != "JSON" and len(text) > MAX_SETTINGS_BYTES:
        raise _too_large(where, MAX_SETTINGS_BYTES)
    if syntax == "TOML" and _DEEP_KEY.search(text):
        raise too_deep(where)
    try:
        value = _PARSERS[syntax](text)
    except RecursionError:
        raise too_deep(where) from None
    except (ValueError, yaml.YAMLError) as error:
        cause = _NOISE.sub("", " ".join(str(error).split()))[:200]
        raise UserError(f"{where} is not valid {syntax} ({cause}). Fix it there.") from error
    _check_nesting(value, len(text), where)
    return value


def _check_nesting(value: object, max_values: int, where: object) -> None:
    """Refuse a value that is too deep, or too large: YAML's aliases can multiply without end."""
    level = [value]
    remaining = max_values
    for _ in range(MAX_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return
        children = (node.values() if isinstance(node, dict) else node for node in containers)
        level = list(islice(chain.from_iterable(children), remaining + 1))
        remaining -= len(level)
        if remaining < 0:
            raise UserError(f"{where} expands to more values than it has characters. Simplify it.")
    raise too_deep(where)


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    """The records of a JSON Lines file that a program wrote. A missing file has none."""
    if not path.exists():
        return
    adapter = TypeAdapter(kind)
    for number, line in enumerate(read_utf8(path).split("\n"), 1):
        where = f"{path}, line {number}"
        try:
            if line.strip():
                yield adapter.validate_json(line)
        except ValidationError as error:
            raise UserError(f"{where}: {_explain(error, where)}. Fix it.") from error


def read_json(path: Path, model: type[Model], remedy: str, problem: str = "damaged") -> Model:
    """Read one record, and refuse it if its `format_version` is later than the model's own."""
    try:
        record = model.model_validate_json(read_utf8(path))
    except ValidationError as error:
        raise UserError(f"{path} is {problem} ({_explain(error, path)}). {remedy}") from error
    if version_field := model.model_fields.get("format_version"):
        version = vars(record)["format_version"]
        if version > version_field.default:
            raise UserError(f"{path} has {model.__name__.lower()} format {version}. Upgrade belcb.")
    return record


def read_toml(path: Path, model: type[Model], manual: str = "docs/building.md") -> Model:
    try:
        return model.model_validate(parse(read_text(path, MAX_SETTINGS_BYTES), path, "TOML"))
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}. See {manual} for the keys.") from error


def too_long(where: object) -> UserError:
    limit = f"{MAX_ROW_CHARACTERS // 1_000_000} million characters"
    return UserError(f"{where} is over the limit of {limit} for one row. Split or remove it.")


def too_deep(where: object) -> UserError:
    return UserError(f"{where} is nested past the limit of {MAX_DEPTH} levels. Flatten it.")


def _too_large(where: object, limit: int) -> UserError:
    size = f"{limit // 1_000_000} MB"
    return UserError(f"{where} is over the limit of {size}. Check that it is the right file.")


def _explain(error: ValidationError, where: object) -> str:
    cause = explain(error)
    if "recursion limit exceeded" in cause:
        raise too_deep(where) from None
    return cause


def _read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise _too_large(path, limit)
    return path.read_bytes()


def _head(path: Path) -> bytes:
    """The start of a file, to detect its encoding from. It ends at a space, not in a character."""
    with path.open("rb") as raw:
        head = raw.read(_PROBE_BYTES)
    if len(head) < _PROBE_BYTES:
        return head
    end = head.rfind(b" ")
    return head[: end + end % 2]  # UTF-16 needs an even length.


def _encoding(data: bytes, name: object) -> str:
    """The first encoding that fits. A statistical guess can take UTF-8 with emoji for cp1251."""
    from bs4 import UnicodeDammit

    # The spaces are for an empty file, which UnicodeDammit takes for a failure.
    guess = UnicodeDammit(data + b"  ", user_encodings=["utf-8", "cp1251"]).original_encoding
    is_misread = guess == "cp1251" and (_GARBLED.search(data) or not _CYRILLIC_WORD.search(data))
    if guess not in _CODECS or is_misread:
        _decoded(data, "utf-8", name)  # This raises the error that names the line.
    return _CODECS[str(guess)]


def _decoded(data: bytes, encoding: str, name: object) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _undecodable(name, error) from error


def _undecodable(name: object, error: UnicodeDecodeError, first_line: int = 1) -> UserError:
    line = first_line + error.object.count(b"\n", 0, error.start)
    return UserError(
        f"{name} is not in UTF-8, or is cut short: line {line} has the byte"
        f" {error.object[error.start]:#04x}. Fix that line, or save the file as UTF-8."
    )
