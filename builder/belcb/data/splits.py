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
    """The rows of the `wanted` split, since pooled splits would give a score on training rows.

    A table without splits is taken whole, unless the user named the split (`is_chosen`).
    """
    names = next(filter(_are_splits, _namings(rows)), [""] * len(rows))
    kinds = {name: _kind_of(name) for name in names}
    has_splits = len(kinds) > 1 or any(kind in ("train", "test") for kind in kinds.values())
    if not has_splits and not is_chosen:
        return rows
    if wanted.casefold() in kinds:
        wanted_names = {wanted.casefold()}
    else:
        wanted_kind = _kind_of(wanted) or wanted
        wanted_names = {name for name, kind in kinds.items() if kind == wanted_kind}
    kept = [row for row, name in zip(rows, names, strict=True) if name in wanted_names]
    if not kept:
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
    """Each way to name every row's split: by a column, a field of a column, or its container."""
    cells_by_row = [_flat(row.others) for row in rows]
    for heading in dict.fromkeys(chain(*cells_by_row)):
        yield [cells.get(heading, "") for cells in cells_by_row]
    yield [_container_name(row) for row in rows]


def _container_name(row: TableRow) -> str:
    """The first sheet name or JSON name around the row that names a split, or else the last."""
    names = [name.casefold() for name in chain(*row.within) if name]
    return next(filter(_kind_of, names), names[-1] if names else "")


def _flat(cells: dict[str, object]) -> dict[str, str]:
    """The cells as lower-case text, with the fields of a cell such as `meta` among them.

    A flag such as `is_test` becomes the name of a split.
    """
    inner = (pair for cell in cells.values() if isinstance(cell, dict) for pair in cell.items())
    texts = {heading: str(cell).strip().casefold() for heading, cell in (*cells.items(), *inner)}
    for heading, text in texts.items():
        if text in ("0", "1", "false", "true") and (kind := _kind_of(heading)):
            opposite = "test" if kind == "train" else "train"
            texts[heading] = kind if text in ("1", "true") else opposite
    return texts


def _are_splits(names: Sequence[str]) -> bool:
    """Whether most of the names are those of splits, or two kinds of split occur among them."""
    kinds = list(filter(None, map(_kind_of, names)))
    return 2 * len(kinds) > len(names) or len(set(kinds)) > 1


def _kind_of(name: str) -> str | None:
    match = _SPLIT.fullmatch(name)
    return match.lastgroup if match else None
