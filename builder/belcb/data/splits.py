"""One split of a table that keeps several: in a column, in sheets, or under JSON keys."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.tables import TableRow

# A name may have a qualifier, as in cb_test or test_matched.
_SPLIT = re.compile(
    r"(?:\w+[ _.-])?"
    r"(?:(?P<test>test(?:ing)?|т[эе]ст[а-я]*)|(?P<train>train(?:ing)?|(?:на|о)[вб]уч[а-я]+)"
    r"|(?P<validation>val|valid(?:ation)?|dev(?:elopment)?|eval(?:uation)?|trial))"
    r"(?: ?(?:set|data|split)|[_.-]\w+)?\.?",
    re.IGNORECASE,
)


def one_split(rows: list[TableRow], path: Path, wanted: str, *, is_chosen: bool) -> list[TableRow]:
    """Pooled splits would give a score on training rows. A table with none is taken whole."""
    names = next(filter(_are_splits, _namings(rows)), [""] * len(rows))
    kinds = {name: _kind_of(name) for name in names}
    if len(kinds) <= 1 and not is_chosen and set(kinds.values()).isdisjoint(("train", "test")):
        return rows
    alike = {name for name, kind in kinds.items() if kind == (_kind_of(wanted) or wanted)}
    taken = {wanted.casefold()} & kinds.keys() or alike
    if not (kept := [row for row, name in zip(rows, names, strict=True) if name in taken]):
        listed = ", ".join(sorted(filter(None, kinds))[:10]) or "none"
        raise UserError(
            f"{path} has no {wanted} split (it has: {listed}). Write '{path}:split=NAME'."
        )
    if len(kept) < len(rows):
        logging.getLogger(__name__).warning(
            "Using the %s split of %s: %s of its %s rows.", wanted, path, len(kept), len(rows)
        )
    return kept


def _namings(rows: Sequence[TableRow]) -> Iterator[list[str]]:
    """Each way to give every row a name: by a column, a field of a column, or what holds it."""
    cells = [_flat(row.others) for row in rows]
    for heading in dict.fromkeys(chain(*cells)):
        yield [own.get(heading, "") for own in cells]
    places = ([name.casefold() for name in chain(*row.within) if name] for row in rows)
    yield [next(filter(_kind_of, own), own[-1] if own else "") for own in places]


def _flat(cells: dict[str, object]) -> dict[str, str]:
    """With the fields of a cell such as `meta`, and with a flag such as `is_test` as a name."""
    inner = (pair for cell in cells.values() if isinstance(cell, dict) for pair in cell.items())
    texts = {heading: str(cell).strip().casefold() for heading, cell in (*cells.items(), *inner)}
    for heading, text in texts.items():
        if text in ("0", "1", "false", "true") and (kind := _kind_of(heading)):
            opposite = "test" if kind == "train" else "train"
            texts[heading] = kind if text in ("1", "true") else opposite
    return texts


def _are_splits(names: Sequence[str]) -> bool:
    """Most of them, or names of two kinds."""
    kinds = list(filter(None, map(_kind_of, names)))
    return 2 * len(kinds) > len(names) or len(set(kinds)) > 1


def _kind_of(name: str) -> str | None:
    match = _SPLIT.fullmatch(name)
    return match.lastgroup if match else None
