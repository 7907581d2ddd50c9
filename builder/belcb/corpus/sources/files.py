"""Articles from the user's own files: a table, a text file, or a folder of either."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from belcb import tables
from belcb.corpus.settings import SourceSettings
from belcb.errors import UserError
from belcb.items import Article, Origin

MAX_TEXT_BYTES = 20_000_000

_TEXT = ("text", "тэкст", "текст", "content", "body", "article")
_ID = ("article_id", "id", "doc_id", "document_id")
_OTHER_COLUMNS = {
    "url": ("url", "link", "спасылка"),
    "title": ("title", "загаловак", "назва"),
    "licence": ("licence", "license", "ліцэнзія"),
    "revision": ("revision", "revid"),
}
_FLOAT_ID = re.compile(r"^(\d+)\.0$")  # as pandas writes a column of ids that has gaps


def columns(source: SourceSettings) -> tuple[tables.Columns, tables.Columns]:
    """The required and the optional columns of a table of articles."""
    required: dict[str, tuple[str, ...]]
    required = {source.text_column: ()} if source.text_column else {"text": _TEXT}
    if source.id_column:
        return {**required, source.id_column: ()}, _OTHER_COLUMNS
    return required, {"id": _ID, **_OTHER_COLUMNS}


def article_in_row(source: SourceSettings, cells: Mapping[str, str]) -> Article:
    """`cells` are those that `columns` asks for."""
    named = {"text": cells[source.text_column or "text"], "id": cells[source.id_column or "id"]}
    return article_from(source, {**cells, **named})


def article_from(source: SourceSettings, cells: Mapping[str, str]) -> Article:
    """An article is known by its id, or else its URL, or else its text."""
    text, url = cells["text"], cells.get("url", "")
    own_id = _FLOAT_ID.sub(r"\1", cells.get("id", "")) or url or _text_id(text)
    licence = cells.get("licence") or source.licence
    origin = Origin(source.name, f"{source.name}:{own_id}", url, licence, cells.get("revision", ""))
    return Article(text, origin, cells.get("title", ""))


def read_articles(source: SourceSettings) -> Iterator[Article]:
    assert source.path is not None
    for path in _files(source.path):
        if path.suffix.lower() == ".txt":
            name = path.relative_to(source.path).as_posix() if source.path.is_dir() else path.name
            yield article_from(source, {"text": _read_text(path), "id": name[: -len(".txt")]})
        else:
            for row in tables.read_table(path, *columns(source)):
                yield article_in_row(source, row.cells)


def _text_id(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".txt", *tables.SUFFIXES)
        and file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    )
    if not found:
        raise UserError(f"{path} holds no .txt files or tables. Put one article in each .txt file.")
    return found


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise UserError(
            f"{path} is over {MAX_TEXT_BYTES // 1_000_000} MB, and a .txt file is one article."
            " Split it, or use a table with one article a row."
        )
    return tables.decode(path.read_bytes(), str(path))
