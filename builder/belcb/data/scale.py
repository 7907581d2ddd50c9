"""CommitmentBank's scale of certainty, and the label that a set of ratings comes to."""

import re
from collections.abc import Sequence
from statistics import fmean

from belcb.data.items import Label

# From certain that the clause is false, through not certain either way, to certain that it is true.
SCALE = range(-3, 4)
COMMITTED = 2  # A mean this far from zero is an entailment or a contradiction.
UNCOMMITTED = 1  # A mean this near to zero is neutral.

# A spreadsheet may put ' or = before it, and a person may copy its meaning after it.
_RATING = re.compile(r"['=]?(?P<sign>[-+−‐‑–—]?) ?(?P<digit>[0-3])(?:[.,]0+|\.| — \D+)?")


def signed(rating: int) -> str:
    return f"{rating:+d}" if rating else "0"


def parse_rating(text: str) -> int | None:
    """A whole number on the scale, with any kind of minus. Anything else is None."""
    match = _RATING.fullmatch(text.strip())
    if not match:
        return None
    magnitude = int(match["digit"])
    return magnitude if match["sign"] in ("", "+") else -magnitude


def label_of(ratings: Sequence[int]) -> Label | None:
    """The label of the mean rating. None without ratings, or for a mean between two labels."""
    if not ratings:
        return None
    mean = fmean(ratings)
    if abs(mean) <= UNCOMMITTED:
        return Label.NEUTRAL
    if abs(mean) < COMMITTED:
        return None
    return Label.ENTAILMENT if mean > 0 else Label.CONTRADICTION
