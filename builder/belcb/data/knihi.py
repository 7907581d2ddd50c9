"""The pinned format `knihi`: a work as knihi.com lays it out, with one paragraph on each line.

Offsets into this text are stored, so it must never change. That is why no HTML library reads it.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

_BOOK = re.compile(r"<!-- BOOK_BEGIN -->(.*?)(?:<div class=\"endnote-block\"|<!-- BOOK_END)", re.S)
_CHAPTER = re.compile(r'<a id="chapter(\d+)">')
_VERSE = re.compile(r'<div class="POETRY">.*?</div>', re.S)
_MARKUP = re.compile(r"<sup>.*?</sup>|<[^<>]*>")
# The scans have Latin letters for these one-letter words.
_LATIN_WORD = re.compile(r"\b[IiAaYy]\b")
_TO_CYRILLIC = str.maketrans("IiAaYy", "ІіАаУу")


def chapters(path: Path) -> Iterator[tuple[str, str, str, str]]:
    """Each chapter's key and prose, with the work's title and author."""
    page = path.read_text(encoding="utf-8")
    title = _header(page, "Title")
    author = _header(page, "Authors")
    # Numbers and chapters alternate. What stands before the first chapter is number 0.
    pieces = ["0", *_CHAPTER.split("".join(_BOOK.findall(page)))]
    for number, markup in zip(pieces[::2], pieces[1::2], strict=True):
        lines = _VERSE.sub("", markup).split("\n")
        prose = "\n".join(_plain(line) if line.startswith("<p>") else "" for line in lines)
        yield f"{path.stem}-{number}", prose, title, author


def _header(page: str, field: str) -> str:
    return _plain(page.partition(f"HEADER_FIELD {field}:")[2].partition("-->")[0])


def _plain(markup: str) -> str:
    text = html.unescape(_MARKUP.sub("", markup)).strip()
    return _LATIN_WORD.sub(lambda word: word[0].translate(_TO_CYRILLIC), text)
