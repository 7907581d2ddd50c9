"""One split of a table that keeps several: in a column, in sheets, or under JSON keys."""

import logging
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from belcb.errors import UserError
from belcb.tables import TableRow

# A name may have a qualifier, as in test_matched.
_SPLIT = re.compile(
    r"(?:(?P<test>test(?:ing)?|т[эе]ст)|(?P<train>train(?:ing)?|навуч[а-я]+|обуч[а-я]+)"
    r"|(?P<validation>val|valid(?:ation)?|dev(?:elopment)?|eval(?:uation)?|trial))"
    r"(?: ?(?:set|data|split)|[_.-]\w+)?",
    re.IGNORECASE,
)


def one_split(rows: list[TableRow], path: Path, wanted: str, *, is_chosen: bool) -> list[TableRow]:
    """Pooled splits would give a score on training rows. A table with none is taken whole."""
    splits = _splits(rows)
    if len(set(splits)) <= 1 and not is_chosen:
        return rows
    wanted = _split_of(wanted) or wanted
    kept = [row for row, split in zip(rows, splits, strict=True) if split == wanted]
    if not kept:
        names = ", ".join(sorted(set(filter(None, splits)))) or "none"
        raise UserError(
            f"{path} has no {wanted} split (it has: {names}). Write '{path}:split=NAME'."
        )
    logging.getLogger(__name__).warning(
        "Using the %s split of %s: %s of its %s rows.", wanted, path, len(kept), len(rows)
    )
    return kept


def _splits(rows: Sequence[TableRow]) -> list[str | None]:
    """Each row's split, by what holds it, or else by a column that has only names of splits."""
    by_place = [next(filter(None, map(_split_of, chain(*row.within))), None) for row in rows]
    if len(set(by_place)) > 1:
        return by_place
    for heading in dict.fromkeys(heading for row in rows for heading in row.others):
        if all(_split_of(row.others[heading]) for row in rows if heading in row.others):
            return [_split_of(row.others.get(heading)) for row in rows]
    return by_place


def _split_of(name: object) -> str | None:
    match = _SPLIT.fullmatch(str(name).strip())
    return match.lastgroup if match else None
