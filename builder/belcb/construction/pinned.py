"""The third-party files that an edition's premises point into."""

import csv
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from belcb.errors import UserError
from belcb.items import Article, Origin

CORPUS_VARIABLE = "BELCB_CORPUS"

_LONGEST_ARTICLE = 10**8


class PinnedFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    url: str
    sha256: str


class PinnedSource(BaseModel):
    """`wikipedia-csv` is one file with `text` and `url`; `ntrex` is lines and their article ids.

    These readers are apart from those of a live build on purpose: offsets into their output are
    stored, so it must never change.
    """

    model_config = ConfigDict(extra="forbid")

    name: str
    format: Literal["wikipedia-csv", "ntrex"]
    licence: str
    url: str = ""
    files: list[PinnedFile]


def read_articles(sources: Sequence[PinnedSource]) -> dict[str, Article]:
    paths = _fetch([file for source in sources for file in source.files])
    articles: dict[str, Article] = {}
    for source in sources:
        read = _wikipedia if source.format == "wikipedia-csv" else _ntrex
        for key, text, url in read(*(paths[file.name] for file in source.files)):
            origin = Origin(source.name, f"{source.name}:{key}", url or source.url, source.licence)
            articles.setdefault(origin.article_id, Article(text, origin))
    return articles


def _wikipedia(*paths: Path) -> list[tuple[str, str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ARTICLE))
    with paths[0].open(encoding="utf-8-sig", newline="") as file:
        return [
            (r["url"].rpartition("curid=")[2], r["text"], r["url"]) for r in csv.DictReader(file)
        ]


def _ntrex(*paths: Path) -> list[tuple[str, str, str]]:
    lines, ids = (path.read_text(encoding="utf-8-sig").rstrip("\n").split("\n") for path in paths)
    runs = groupby(zip(ids, lines, strict=True), key=lambda pair: pair[0])
    return [(key, "\n".join(line for _, line in run), "") for key, run in runs]


def _fetch(files: Sequence[PinnedFile]) -> dict[str, Path]:
    if not files:
        return {}
    import pooch

    names = ", ".join(file.name for file in files)
    if folder := os.environ.get(CORPUS_VARIABLE):
        paths = {file.name: Path(folder).expanduser() / file.name for file in files}
        for file in files:
            path = paths[file.name]
            if not path.is_file():
                raise UserError(f"{CORPUS_VARIABLE} names {folder}, which must hold {names}.")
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
            f"to a folder that holds {names}, from {' '.join(file.url for file in files)}"
        ) from error
