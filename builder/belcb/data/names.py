"""The names of the shipped datasets, and the folders that such names stand for."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from belcb.base.paths import EDITIONS, EditionFolder

BENCHMARKS = ("words", "frames", "natural", "open")
CORE = "core"  # Accuracy on it is the Belarusian CB score.
CORE_PARTS = ("words", "frames")


def default_dataset() -> str:
    return os.environ.get("BELCB_DATASET") or CORE


def expand_all(specs: Iterable[str]) -> list[str]:
    """Each dataset once, with `all` standing for the benchmarks."""
    expanded: list[str] = []
    for spec in specs:
        expanded += BENCHMARKS if spec == "all" else [spec]
    return list(dict.fromkeys(expanded))


def edition_names() -> list[str]:
    return sorted(path.parent.name for path in EDITIONS.glob("*/edition.toml"))


def shipped_names() -> list[str]:
    return [CORE, *edition_names()]


def is_shipped(spec: str) -> bool:
    """Whether it names one of our datasets, or a twin of one."""
    return spec.partition(":")[0] in shipped_names()


def find_edition(spec: str) -> EditionFolder | None:
    """A shipped edition by name, or any folder that holds an edition.toml."""
    path = EDITIONS / spec if spec in edition_names() else Path(spec)
    folder = EditionFolder(path.parent if path.name == "edition.toml" else path)
    return folder if folder.plan.is_file() else None


def find_twin(spec: str) -> tuple[EditionFolder, str] | None:
    """The edition and the language of `NAME:LANGUAGE`."""
    name, _, language = spec.rpartition(":")
    edition = find_edition(name) if name and re.fullmatch(r"[\w-]+", language) else None
    return (edition, language.lower()) if edition else None
