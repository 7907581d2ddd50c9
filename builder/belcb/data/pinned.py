"""The third-party files that an edition's premises point into."""

import csv
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from belcb.base.belarusian.spelling import stable_spelling
from belcb.base.errors import UserError
from belcb.data import knihi
from belcb.data.items import Article, Origin

CORPUS_VARIABLE = "BELCB_CORPUS"

_LONGEST_ARTICLE = 10**8
_NAMED_FILES = 3
# Cached, since a premise stands in three rows, and again under each twin.
_spelt = lru_cache(1024)(stable_spelling)


class PinnedFile(BaseModel, extra="forbid"):
    name: str
    url: str
    sha256: str


class PinnedSource(BaseModel, extra="forbid"):
    """A source in pinned files. `wikipedia-csv` is one file with `text` and `url`;
    `ntrex` is lines and their article ids; `knihi` is a page for each work.

    These readers are apart from those of a live build on purpose: offsets into their output are
    stored, so it must never change.
    """

    name: str
    format: Literal["wikipedia-csv", "ntrex", "knihi"]
    licence: str
    url: str = ""
    files: list[PinnedFile]

    def origin(self, key: str, url: str = "") -> Origin:
        return Origin(self.name, f"{self.name}:{key}", url or self.url, self.licence)


class Pointer(BaseModel):
    """Offsets into an article, and the hash of the normalised text between them."""

    start: int
    end: int
    sha256: str

    def text(self, articles: Mapping[str, Article], article_id: str, owner: str) -> str:
        article = articles.get(article_id)
        text = _spelt(article.text[self.start : self.end]) if article else ""
        if _sha256(text) != self.sha256:
            raise UserError(
                f"The premise of {owner} is not at its place in {article_id}. "
                "Restore the edition's files."
            )
        return text

    def lines(self, article: Article) -> str:
        """Its line numbers, as `12-14`, if the source file has a sentence a line."""
        if not article.first_line:
            return ""
        first = article.first_line + article.text.count("\n", 0, self.start)
        last = article.first_line + article.text.count("\n", 0, self.end - 1)
        return f"{first}-{last}"

    @classmethod
    def to_lines(cls, article: Article, lines: str) -> Self:
        first, last = (int(number) - article.first_line for number in lines.split("-"))
        parts = article.text.split("\n")
        start = sum(len(part) + 1 for part in parts[:first])
        return cls.to(article, start, start + len("\n".join(parts[first : last + 1])))

    @classmethod
    def to(cls, article: Article, start: int, end: int) -> Self:
        return cls(start=start, end=end, sha256=_sha256(_spelt(article.text[start:end])))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_articles(sources: Sequence[PinnedSource]) -> dict[str, Article]:
    paths = _fetch([file for source in sources for file in source.files])
    articles: dict[str, Article] = {}
    for source in sources:
        source_paths = [paths[file.name] for file in source.files]
        for article in _READERS[source.format](source, source_paths):
            articles.setdefault(article.origin.article_id, article)
    return articles


def is_downloaded(sources: Sequence[PinnedSource]) -> bool:
    """Whether `read_articles` would need no download."""
    import pooch

    folder = Path(os.environ.get(CORPUS_VARIABLE) or pooch.os_cache("belcb")).expanduser()
    return all((folder / file.name).is_file() for source in sources for file in source.files)


def _wikipedia(source: PinnedSource, paths: Sequence[Path]) -> Iterator[Article]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ARTICLE))
    with paths[0].open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            key = row["url"].rpartition("curid=")[2]
            yield Article(row["text"], source.origin(key, row["url"]))


def _ntrex(source: PinnedSource, paths: Sequence[Path]) -> Iterator[Article]:
    lines, ids = (path.read_text(encoding="utf-8-sig").rstrip("\n").split("\n") for path in paths)
    first_line = 1
    for key, run in groupby(zip(ids, lines, strict=True), key=lambda pair: pair[0]):
        sentences = [line for _, line in run]
        yield Article("\n".join(sentences), source.origin(key), first_line=first_line)
        first_line += len(sentences)


def _knihi(source: PinnedSource, paths: Sequence[Path]) -> Iterator[Article]:
    for file, path in zip(source.files, paths, strict=True):
        for key, text, work, author in knihi.chapters(path):
            yield Article(text, source.origin(key, file.url), work, author)


_READERS = {"wikipedia-csv": _wikipedia, "ntrex": _ntrex, "knihi": _knihi}


def _fetch(files: Sequence[PinnedFile]) -> dict[str, Path]:
    if not files:
        return {}
    import pooch

    if folder := os.environ.get(CORPUS_VARIABLE):
        paths = {file.name: Path(folder).expanduser() / file.name for file in files}
        if missing := [file for file in files if not paths[file.name].is_file()]:
            raise UserError(f"{CORPUS_VARIABLE} names {folder}, which must hold {_named(missing)}")
        for file in files:
            path = paths[file.name]
            if pooch.file_hash(str(path)) != file.sha256:
                raise UserError(f"{path} is not the pinned file. Get it again from {file.url}")
        return paths
    cache = pooch.os_cache("belcb")
    try:
        return {f.name: Path(pooch.retrieve(f.url, f.sha256, f.name, cache)) for f in files}
    except (OSError, ValueError) as error:
        cause = "a wrong hash" if type(error) is ValueError else type(error).__name__
        raise UserError(
            f"The download of this edition's source text failed ({cause}). Set {CORPUS_VARIABLE} "
            f"to a folder that holds {_named(files)}"
        ) from error


def _named(files: Sequence[PinnedFile]) -> str:
    first, rest = files[:_NAMED_FILES], files[_NAMED_FILES:]
    names = ", ".join(file.name for file in first)
    urls = " ".join(file.url for file in first)
    text = f"{names}, from {urls}"
    return f"{text} and {len(rest)} more files, which its edition.toml lists." if rest else text
