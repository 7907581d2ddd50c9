"""Files that lie beside the package in a checkout and inside it in a wheel."""

from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (_PACKAGE / "prompts").is_dir()

PROMPTS = _PACKAGE / "prompts" if _IN_WHEEL else _PACKAGE.parents[1] / "prompts"
SUBMITTED_RESULTS = _PACKAGE / "submitted" if _IN_WHEEL else _PACKAGE.parents[1] / "results"
EDITIONS = _PACKAGE / "editions"


def edition_names() -> list[str]:
    return sorted(path.parent.name for path in EDITIONS.glob("*/edition.toml"))


@dataclass(frozen=True)
class EditionFolder:
    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "edition.toml"

    @property
    def candidates(self) -> Path:
        return self.root / "candidates"

    @property
    def verdicts(self) -> Path:
        return self.root / "verdicts.jsonl"

    @property
    def guesses(self) -> Path:
        return self.root / "guesses.jsonl"

    @property
    def readings(self) -> Path:
        return self.root / "readings"


def find_edition(spec: str) -> EditionFolder | None:
    """A shipped edition by name, or any folder that holds an edition.toml."""
    path = EDITIONS / spec if spec in edition_names() else Path(spec)
    folder = EditionFolder(path.parent if path.name == "edition.toml" else path)
    return folder if folder.plan.is_file() else None
