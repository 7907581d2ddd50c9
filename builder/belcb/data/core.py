"""A dataset that concatenates several others, as `core` does `words` and `frames`."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import cast

from belcb.base.errors import UserError
from belcb.base.paths import EDITIONS, EditionFolder
from belcb.data.dataset import SPLITS, Dataset, Row
from belcb.data.edition import read_frozen
from belcb.data.names import CORE, CORE_PARTS
from belcb.data.provenance import Provenance
from belcb.data.tags import KNOWN_TAGS, Tag
from belcb.data.twin import read_twin, twin_names

CORE_DESCRIPTION = (
    "The core set is words and frames together, and accuracy on it is the Belarusian CB score."
)


def is_core(dataset: Dataset) -> bool:
    """Whether accuracy on it is the Belarusian CB score, wherever it was loaded from."""
    return bool(dataset.parts) and dataset.fingerprint == _core_fingerprint()


@cache
def _core_fingerprint() -> str:
    return read_core().fingerprint


def core_twins() -> list[str]:
    """The twins that every part has."""
    twins_by_part = (twin_names(EditionFolder(EDITIONS / part)) for part in CORE_PARTS)
    return sorted(set.intersection(*twins_by_part))


def read_core(language: str = "") -> Dataset:
    folders = [EditionFolder(EDITIONS / part) for part in CORE_PARTS]
    if not language:
        about = Provenance(name=CORE, description=CORE_DESCRIPTION)
        return combine(about, list(map(read_frozen, folders)))
    if language not in core_twins():
        raise UserError(f"{CORE} has no twin '{language}'. Choose from: {', '.join(core_twins())}.")
    twins = [read_twin(folder, language) for folder in folders]
    about = Provenance(
        name=f"{CORE}:{language}",
        description=f"The items of {' and '.join(twin.name for twin in twins)} together.",
        language=language,
        original=_core_fingerprint(),
        translator=", ".join(_distinct([twin.provenance.translator] for twin in twins)),
    )
    return combine(about, twins)


def combine(about: Provenance, parts: Sequence[Dataset]) -> Dataset:
    """Concatenate the parts. Each row gets every part's columns, and its part as `edition`."""
    tags = _tags(parts)
    splits: dict[str, list[Row]] = {}
    for split in SPLITS:
        for part in parts:
            edition = part.provenance.name.partition(":")[0]
            for row in part.splits.get(split, ()):
                rows = splits.setdefault(split, [])
                blank = {tag.name: "" for tag in tags if tag.name not in row}
                rows.append(cast(Row, {**row, **blank, "index": len(rows), "edition": edition}))
    gathered = {
        name: _distinct(getattr(part.provenance, name) for part in parts)
        for name in ("authors", "attribution", "limits", "warnings", "writers", "validators")
    }
    provenance = about.model_copy(update={**gathered, "tags": tags, "parts": []})
    return Dataset(splits, provenance, parts=tuple(parts))


def _tags(parts: Sequence[Dataset]) -> list[Tag]:
    """A part's tag describes only that part's rows, so the whole is sliced by edition alone."""
    tags = {tag.name: tag for part in parts for tag in part.provenance.tags}
    unsliced = (tag.model_copy(update={"sliced": False}) for tag in tags.values())
    return [KNOWN_TAGS["edition"], *unsliced]


def _distinct(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(filter(None, chain.from_iterable(lists))))
