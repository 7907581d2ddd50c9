"""The results tables of a README or a card, each between two comments.

`<!-- results:NAME:start -->` opens an edition's table. The unnamed `<!-- results:start -->` opens
that of a card's first edition, and its name here is the empty string.
"""

import re
from collections.abc import Mapping

from belcb.errors import UserError

_MARKER = re.compile(r"^<!-- results:(?:([\w.-]+):)?(start|end) -->", re.MULTILINE)


def table_names(text: str) -> list[str]:
    return [name for name, _, _ in _spans(text)]


def with_tables(text: str, tables: Mapping[str, str]) -> str:
    """Replace these tables, and leave every other character as it is."""
    newline = "\r\n" if "\r\n" in text else "\n"
    for name, start, end in reversed(_spans(text)):
        if name in tables:
            text = text[:start] + f"\n{tables[name]}\n".replace("\n", newline) + text[end:]
    return text


def _spans(text: str) -> list[tuple[str, int, int]]:
    spans, markers = [], _MARKER.finditer(text)
    for first in markers:
        second = next(markers, None)
        if first[2] != "start" or not second or second.groups() != (first[1], "end"):
            line = text.count("\n", 0, first.start()) + 1
            raise UserError(
                f"README.md, line {line}: `{first[0]}` has no partner. Put a start marker above "
                "each results table and an end marker below it."
            )
        spans.append((first[1] or "", first.end(), second.start()))
    return spans
