"""The review page: one blind HTML file out, and the texts that it hands in."""

import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from belcb.items import LABELS, digest
from belcb.recipes import Recipe
from belcb.review import form
from belcb.review.records import UNCLEAR_VOTE, Mark, Sheet, SheetItem
from belcb.scale import SCALE
from belcb.templates import html_templates

# Characters. Messengers allow 4,096, and any one comment fits a text.
MAX_TEXT, MAX_COMMENT = 3_900, 500

_WEB = Path(__file__).parent / "web"
# What the buttons stand for in each format of a text: 1 has labels, and 2 has ratings.
_CHOICES: dict[int, Sequence[str | int]] = {
    1: ("", *LABELS, UNCLEAR_VOTE),
    2: ("", *reversed(SCALE), UNCLEAR_VOTE),
}
# Only Latin letters and digits carry meaning, so wrapping, quoting and encoding change nothing.
_GAP = r"[\W_]*"
_MARKER = re.compile(
    f"{_GAP.join('BELCB')}{_GAP}(?:(?P<begin>{_GAP.join('BEGIN')})|{_GAP.join('END')})".encode(),
    re.IGNORECASE,
)


class HandIn(BaseModel):
    """One text from a page: the answers from place `first` on, as web/page.js writes them.

    A digit of `marks`, in base 36, is the button's number or 0. If the item was called unnatural,
    it is raised by one more than the number of buttons.
    """

    format_version: int = Field(ge=1, le=2)
    page: str = Field(pattern=r"^[0-9a-f]{12}$")
    reviewer: str = Field(pattern=r"^[0-9a-f]{8}$")
    revision: int = Field(ge=1)
    part: int = Field(ge=1)
    parts: int = Field(ge=1)
    first: int = Field(ge=0)
    marks: str = Field(pattern=r"^[0-9a-h]+$")
    comments: dict[int, Annotated[str, Field(max_length=MAX_COMMENT)]]

    def by_place(self) -> Iterator[tuple[int, Mark]]:
        choices = _CHOICES[self.format_version]
        for place, digit in enumerate(self.marks, self.first):
            unnatural, button = divmod(int(digit, 36), len(choices))
            comment = self.comments.get(place, "")
            yield place, Mark.of(choices[button], False if unnatural else None, comment)


def page_id(entries: Sequence[SheetItem], *, is_random: bool) -> str:
    """It follows from the texts alone: from a hash of labels, a search would recover them."""
    return digest([entry.id for entry in entries], is_random)[:12]


def to_html(sheet: Sheet, recipe: Recipe) -> bytes:
    style, script = ((_WEB / name).read_text("utf-8") for name in ("page.css", "page.js"))
    task = form.task(recipe)
    items = [{"premise": e.premise, "hypothesis": e.hypothesis} for e in sheet.entries]
    page = (
        html_templates(_WEB)
        .get_template("page.html")
        .render(
            style=style,
            script=script,
            task=task,
            is_scale=bool(recipe.raters),
            question=form.question(recipe),
            max_comment=MAX_COMMENT,
            data={
                "page": sheet.page,
                "format": 2 if recipe.raters else 1,
                "maxText": MAX_TEXT,
                "practice": task.practice,
                "items": items,
            },
        )
    )
    return page.encode()


def is_page(path: Path) -> bool:
    return b'id="hand-in"' in path.read_bytes()


def read_hand_ins(data: bytes, name: str) -> Iterator[tuple[str, HandIn | str]]:
    """Every text among whatever surrounds it: where it is, and its answers or its fault."""
    markers = list(_MARKER.finditer(data))
    line, counted = 1, 0
    for before, marker, after in zip([None, *markers], markers, [*markers[1:], None], strict=False):
        line, counted = line + data.count(b"\n", counted, marker.start()), marker.start()
        where = f"{name}, line {line}"
        if not marker["begin"]:
            if not before or not before["begin"]:
                yield where, "the text is cut: its beginning is missing"
        elif not after or after["begin"]:
            yield where, "the text is cut: its end is missing"
        else:
            yield where, _decoded(data[marker.end() : after.start()])


def _decoded(body: bytes) -> HandIn | str:
    digits = re.sub(rb"[^0-9A-Fa-f]+", b"", body).decode()
    if len(digits) > MAX_TEXT:
        return f"the text is damaged: it has more than {MAX_TEXT:,} characters"
    record = bytes.fromhex(digits[:-8]) if len(digits) % 2 == 0 else b""
    if not record or zlib.crc32(record) != int(digits[-8:], 16):
        return "the text is damaged: a part of it was lost or changed"
    try:
        return HandIn.model_validate_json(record)
    except ValidationError:
        return "the text was not written by this version's page"
