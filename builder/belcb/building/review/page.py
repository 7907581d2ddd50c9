"""The review page: one blind HTML file out, and the texts that it hands in."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, model_validator

from belcb.base.hashing import digest
from belcb.base.templates import html_templates
from belcb.building.review import form
from belcb.building.review.records import UNCLEAR_VOTE, Mark, ReviewAnswer, Sheet, SheetItem
from belcb.data.items import LABELS
from belcb.data.scale import SCALE
from belcb.recipes import Recipe

# Characters. Messengers allow 4,096, and any one comment fits a text.
MAX_TEXT = 3_900
MAX_COMMENT = 500

_WEB = Path(__file__).parent / "web"
_SCRIPTS = ("device.js", "hand-in.js", "page.js")
_FORMAT_VERSION = 2
_CHECKSUM_DIGITS = 8  # A hand-in is JSON in hexadecimal, followed by its CRC-32.
# What the buttons stand for, by their numbers.
_LABELS: Sequence[str | int] = ("", *LABELS, UNCLEAR_VOTE)
_RATINGS: Sequence[str | int] = ("", *reversed(SCALE), UNCLEAR_VOTE)
# Only Latin letters and digits carry meaning, so wrapping, quoting and encoding change nothing.
_GAP = r"[\W_]*"
_MARKER = re.compile(
    f"{_GAP.join('BELCB')}{_GAP}(?:(?P<begin>{_GAP.join('BEGIN')})|{_GAP.join('END')})".encode(),
    re.IGNORECASE,
)


class HandIn(BaseModel):
    """One person's answers to one page from place `first` on, as web/hand-in.js writes them.

    A digit of `marks`, in base 36, is the button's number or 0. If the item was called unnatural,
    it is raised by one more than the number of buttons. `revision` is the time of the page's last
    change, in milliseconds since 1970, and `ages` say how long before it each answer was given.
    Format 1 has no times: its `revision` counts the changes.
    """

    format_version: int = Field(ge=1, le=_FORMAT_VERSION)
    page: str = Field(pattern=r"^[0-9a-f]{12}$")
    rated: bool = False
    reviewer: str = Field(pattern=r"^[0-9a-f]{8}$")
    revision: int = Field(ge=1)
    part: int = Field(ge=1)
    parts: int = Field(ge=1)
    first: int = Field(ge=0)
    marks: str = Field(pattern=r"^[0-9a-h]+$")
    ages: list[NonNegativeInt | None] = []
    comments: dict[int, Annotated[str, Field(max_length=MAX_COMMENT)]]

    @model_validator(mode="after")
    def _has_an_age_for_each_mark(self) -> Self:
        if self.format_version > 1 and len(self.ages) != len(self.marks):
            raise ValueError("ages and marks differ in number")
        return self

    def answers(self, sheet: Sheet) -> Iterator[tuple[int, ReviewAnswer]]:
        """Each answer with its place on the page."""
        choices = _RATINGS if self.rated else _LABELS
        for place, (digit, age) in enumerate(zip_longest(self.marks, self.ages), self.first):
            unnatural, button = divmod(int(digit, 36), len(choices))
            comment = self.comments.get(place, "")
            mark = Mark.of(choices[button], False if unnatural else None, comment)
            key = self.reviewer, sheet.key, sheet.entries[place].id
            time = 0 if age is None else self.revision - age
            yield place, ReviewAnswer(*key, mark, revision=self.revision, time=time)


def page_id(entries: Sequence[SheetItem], *, is_random: bool) -> str:
    """A hash of the texts alone. If it took in the labels, a search could recover them."""
    return digest([entry.id for entry in entries], is_random)[:12]


def to_html(sheet: Sheet, recipe: Recipe) -> bytes:
    style = (_WEB / "page.css").read_text("utf-8")
    script = "\n".join((_WEB / name).read_text("utf-8") for name in _SCRIPTS)
    task = form.task(recipe)
    items = [{"premise": e.premise, "hypothesis": e.hypothesis} for e in sheet.entries]
    data = {
        "page": sheet.page,
        "format": _FORMAT_VERSION,
        "task": digest(task.practice)[:8],
        "rated": bool(recipe.raters),
        "buttons": len(task.labels),
        "maxText": MAX_TEXT,
        "practice": task.practice,
        "items": items,
    }
    template = html_templates(_WEB).get_template("page.html")
    return template.render(
        style=style,
        script=script,
        task=task,
        is_scale=bool(recipe.raters),
        question=form.question(recipe),
        max_comment=MAX_COMMENT,
        data=data,
    ).encode()


def is_page(path: Path) -> bool:
    return b'id="hand-in"' in path.read_bytes()


def read_hand_ins(data: bytes, name: str) -> Iterator[tuple[str, HandIn | str]]:
    """Yield each hand-in in any text: where it is, and its answers or why it cannot be read."""
    markers = list(_MARKER.finditer(data))
    line, offset = 1, 0
    for before, marker, after in zip([None, *markers], markers, [*markers[1:], None], strict=False):
        line += data.count(b"\n", offset, marker.start())
        offset = marker.start()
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
    payload, checksum = digits[:-_CHECKSUM_DIGITS], digits[-_CHECKSUM_DIGITS:]
    record = bytes.fromhex(payload) if len(digits) % 2 == 0 else b""
    if not record or zlib.crc32(record) != int(checksum, 16):
        return "the text is damaged: a part of it was lost or changed"
    try:
        return HandIn.model_validate_json(record)
    except ValidationError:
        return "the text was not written by this version's page"
