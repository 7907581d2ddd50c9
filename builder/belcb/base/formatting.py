"""Numbers and names as they are written in a table, and text made safe for Markdown."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import Self

from belcb.base.statistics import Correlation, Difference, Estimate

NONE = "–"
_MARKUP = re.compile(r"[`*_\[\]|~$@{}]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
# Some renderers take even an escaped backslash at the end of a cell to escape the bar after it.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "&#92;"})


class Phrase(str):
    """Fixed English wording. It keeps its template and values, so that a page can translate it.

    A plain string beside it is a user's or a model's text. A tuple of values becomes a list.
    """

    template: str
    values: dict[str, object]

    def __new__(cls, template: str, **values: object) -> Self:
        shown = {key: ", ".join(v) if isinstance(v, tuple) else v for key, v in values.items()}
        phrase = super().__new__(cls, template.format(**shown) if values else template)
        phrase.template, phrase.values = str(template), values
        return phrase


def phrases(*templates: str) -> list[str]:
    return [Phrase(template) for template in templates]


def listed(parts: tuple[str, ...]) -> str:
    return Phrase("{parts}", parts=parts)


def sentences(*texts: str) -> str:
    """Join phrases with spaces, so that a page can still translate each of them."""
    values = {f"sentence{number}": text for number, text in enumerate(texts)}
    return Phrase(" ".join(f"{{{name}}}" for name in values), **values)


class PValue(float):
    """A p-value in a table, where any other float is a share."""


Cell = str | int | float | Estimate | None


def p_value(value: float | None) -> Cell:
    return None if value is None else PValue(value)


def percent(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return NONE
    return format(100 * value, "+z.1f" if signed else "z.1f")


def interval(cell: Cell) -> str:
    """A cell's 95% interval as text, or an empty string if it has none."""
    if not isinstance(cell, Estimate) or cell.ci95_low is None:
        return ""
    low, high = (_in_units_of(cell, end) for end in (cell.ci95_low, cell.ci95_high))
    return Phrase("{low} to {high}", low=low, high=high)


def _in_units_of(cell: Estimate, value: float | None) -> str:
    if isinstance(cell, Correlation):
        return f"{value:z.2f}"
    return percent(value, signed=isinstance(cell, Difference))


def figure(cell: Cell) -> str:
    """A cell without its interval. Shares are percentages."""
    if isinstance(cell, Estimate):
        return _in_units_of(cell, cell.value)
    if isinstance(cell, PValue):
        return "< 0.001" if cell < 0.001 else f"{cell:.3f}"
    if cell is None or isinstance(cell, float):
        return percent(cell)
    return cell if isinstance(cell, str) else str(cell)


def with_interval(cell: Cell) -> str:
    span = interval(cell)
    return Phrase("{score} ({span})", score=figure(cell), span=span) if span else figure(cell)


def one_line(text: str) -> str:
    """Remove line breaks and control characters, which terminals, TeX and XML all act on."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def not_a_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return "'" + text if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


def size(parameters: int | None) -> str:
    if parameters is None:
        return ""
    unit, scale = ("B", 1e9) if parameters >= 999.5e6 else ("M", 1e6)
    rounded = float(f"{parameters / scale:.3g}")
    return f"{rounded:g}{unit}"


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else f"{count / 1e6:.1f} MB"


def aligned(rows: Sequence[Sequence[str]], numbers: Container[int] = ()) -> str:
    """A table for the terminal. The columns whose indices are in `numbers` are right-aligned."""
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f">{width}" if index in numbers else f"<{width}" for index, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)


def escape(text: str) -> str:
    """One line of Markdown that shows as the text itself, after any other text on its line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()).translate(_ENTITIES))


def markdown_table(
    header: Sequence[str], rules: Sequence[str], rows: Iterable[Sequence[str]]
) -> str:
    """Join cells that are already Markdown into a table."""
    return "\n".join(f"|{'|'.join(cells)}|" for cells in (header, rules, *rows))
