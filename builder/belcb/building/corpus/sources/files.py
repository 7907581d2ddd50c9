"""Articles from the user's own files: a table, a text file, or a folder of either."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from belcb.base import tables
from belcb.base.errors import UserError
from belcb.base.files import MAX_ROW_CHARACTERS, read_text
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
    source: FileSource | HubSource, read: Callable[..., Iterable[tables.TableRow]]
) -> Iterator[Article]:
    """`read` takes the required and the optional columns, and gives the rows."""
    text, own_id = source.text_column or "text", source.id_column or "id"
    required = {text: () if source.text_column else _TEXT} | (
        {own_id: ()} if source.id_column else {}
    )
    for row in read(required, _OTHER_COLUMNS | ({} if source.id_column else {"id": _ID})):
        yield article_from(source, {**row.cells, "text": row[text], "id": row[own_id]})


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


def _read_table(path: Path, *columns: tables.Columns) -> Iterator[tables.TableRow]:
    if _WIKIEXTRACTOR.fullmatch(path.name):
        return READERS[".jsonl"](path, Header(*columns))
    return tables.read_table(path, *columns)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if (
            file.suffix.lower() in (".txt", *tables.SUFFIXES) or _WIKIEXTRACTOR.fullmatch(file.name)
        )
        and file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    )
    if not found:
        raise UserError(f"{path} holds no .txt files or tables. Put one article in each .txt file.")
    return found
