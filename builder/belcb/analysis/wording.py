"""Numbers and names as they are written in a table, and text made safe for Markdown."""

import re
from collections.abc import Iterable, Sequence

from belcb.analysis.intervals import Estimate

NONE = "–"
_MARKUP = re.compile(r"[`*_\[\]|~$@{}]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
# Some renderers take even an escaped backslash at the end of a cell to escape the bar after it.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "&#92;"})


def percent(value: float | None) -> str:
    return NONE if value is None else f"{100 * value:.1f}"


def interval(estimate: Estimate | None) -> str:
    """Empty where there is none."""
    if estimate is None or estimate.ci95_low is None:
        return ""
    return f"{percent(estimate.ci95_low)} to {percent(estimate.ci95_high)}"


def size(parameters: int | None) -> str:
    if parameters is None:
        return ""
    unit, scale = ("B", 1e9) if parameters >= 999.5e6 else ("M", 1e6)
    return f"{float(f'{parameters / scale:.3g}'):g}{unit}"


def escape(text: str) -> str:
    """One line of Markdown that shows as the text itself, after any other text on its line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()).translate(_ENTITIES))


def markdown_table(
    header: Sequence[str], rules: Sequence[str], rows: Iterable[Sequence[str]]
) -> str:
    """Cells are Markdown already."""
    return "\n".join(f"|{'|'.join(cells)}|" for cells in (header, rules, *rows))
