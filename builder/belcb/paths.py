"""Where things lie: the files of the package, of a workspace and of an edition."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

DEFAULT_OUT = Path("out")


@dataclass(frozen=True)
class Workspace:
    """The folder that `--out` names."""

    root: Path

    @property
    def journal(self) -> Path:
        return self.root / "journal.sqlite"

    @property
    def exchange(self) -> Path:
        return self.root / "exchange"

    @property
    def last_build(self) -> "EditionFolder":
        """Every group that the last build considered, with its verdicts, as an edition."""
        return EditionFolder(self.root / "last-build")

    @property
    def dataset(self) -> Path:
        return self.root / "dataset"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def report(self) -> Path:
        return self.root / "report"


_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = (_PACKAGE / "prompts").is_dir()

PROMPTS = _PACKAGE / "prompts" if _IN_WHEEL else _PACKAGE.parents[1] / "prompts"
SUBMITTED_RESULTS = _PACKAGE / "submitted" if _IN_WHEEL else _PACKAGE.parents[1] / "results"
HUB_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
EDITIONS = _PACKAGE / "editions"
BENCHMARKS = ("words", "frames", "open", "commitment")


def expand_all(specs: Iterable[str]) -> list[str]:
    """Each dataset once, with `all` standing for the benchmarks."""
    return list(dict.fromkeys(s for d in specs for s in (BENCHMARKS if d == "all" else [d])))


def short_path(name: str) -> str:
    """One spelling for a file or folder: from the current folder, where it lies within that."""
    if not (path := Path(name).expanduser().absolute()).exists():
        return name
    return str(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path)


def edition_names() -> list[str]:
    return sorted(path.parent.name for path in EDITIONS.glob("*/edition.toml"))


@dataclass(frozen=True)
class EditionFolder:
    """An edition's candidates and verdicts, and the selection that was frozen from them."""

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
    def ratings(self) -> Path:
        return self.root / "ratings.jsonl"

    @property
    def review(self) -> Path:
        return self.root / "review.json"

    @property
    def readings(self) -> Path:
        return self.root / "readings"

    @property
    def selection(self) -> Path:
        return self.root / "selection.json"

    @property
    def rows(self) -> Path:
        return self.root / "selection.jsonl"

    def twin(self, language: str) -> "EditionFolder":
        """A twin's folder has the same files, with translations for candidates."""
        return EditionFolder(self.root / "twins" / language)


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
