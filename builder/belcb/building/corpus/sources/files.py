"""Articles from the user's own files: a table, a text file, or a folder of either."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from belcb.base import tables
from belcb.base.errors import UserError
from belcb.base.files import MAX_ROW_CHARACTERS, read_text
from belcb.base.tables import Columns
from belcb.base.tables.formats import READERS
from belcb.base.tables.header import Header
from belcb.building.corpus.settings import FileSource, HubSource
from belcb.building.corpus.sources import article_from
from belcb.data.items import Article

_WIKIEXTRACTOR = re.compile(r"wiki_\d+")  # the names of its files, whatever they hold
_DOC_TAG = re.compile(rb"(?:\xef\xbb\xbf)?\s*<doc id=")

_TEXT = ("text", "тэкст", "текст", "content", "body", "article")
_ID = ("article_id", "id", "doc_id", "document_id")
_OTHER_COLUMNS = {
    "url": ("url", "link", "спасылка"),
    "title": ("title", "загаловак", "назва", "work", "твор"),
    "author": ("author", "аўтар", "автор"),
    "licence": ("licence", "license", "ліцэнзія"),
    "revision": ("revision", "revid"),
}


def table_articles(
    source: FileSource | HubSource, read: Callable[[Columns, Columns], Iterable[tables.TableRow]]
) -> Iterator[Article]:
    """An article for each row of `read(required_columns, optional_columns)`."""
    text_column = source.text_column or "text"
    id_column = source.id_column or "id"
    required = {text_column: () if source.text_column else _TEXT}
    optional = dict(_OTHER_COLUMNS)
    if source.id_column:
        required[id_column] = ()
    else:
        optional[id_column] = _ID
    for row in read(required, optional):
        yield article_from(source, {**row.cells, "text": row[text_column], "id": row[id_column]})


def read_articles(source: FileSource) -> Iterator[Article]:
    for path in _files(source.path):
        with path.open("rb") as stream:
            if _DOC_TAG.match(stream.read(100)):
                raise UserError(f"{path} is WikiExtractor's <doc> format. Run it with --json.")
        if path.suffix.lower() != ".txt":
            yield from table_articles(source, partial(_read_table, path))
        elif path.stat().st_size > MAX_ROW_CHARACTERS:
            raise UserError(
                f"{path} is over {MAX_ROW_CHARACTERS // 1_000_000} MB, and a .txt file is one"
                " article. Split it, or use a table with one article a row."
            )
        else:
            name = path.relative_to(source.path).as_posix() if source.path.is_dir() else path.name
            yield article_from(source, {"text": read_text(path), "id": name[: -len(".txt")]})


def _read_table(path: Path, required: Columns, optional: Columns) -> Iterator[tables.TableRow]:
    if _WIKIEXTRACTOR.fullmatch(path.name):
        return READERS[".jsonl"](path, Header(required, optional))
    return tables.read_table(path, required, optional)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if _holds_articles(file, path))
    if not files:
        raise UserError(f"{path} holds no .txt files or tables. Put one article in each .txt file.")
    return files


def _holds_articles(file: Path, folder: Path) -> bool:
    has_known_suffix = file.suffix.lower() in (".txt", *tables.SUFFIXES)
    if not (has_known_suffix or _WIKIEXTRACTOR.fullmatch(file.name)):
        return False
    is_hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    return file.is_file() and not is_hidden
