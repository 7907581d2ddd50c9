"""Where things lie: the files of the package, of a workspace and of an edition."""

import re
from pathlib import Path

DEFAULT_OUT = Path("out")
HUB_FOLDER = "dataset"  # In a checkout: core, its parts and their twins, as a push sends them.


class EditionFolder:
    """An edition's candidates and verdicts, and the selection that was frozen from them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.plan = root / "edition.toml"
        self.candidates = root / "candidates"
        self.verdicts = root / "verdicts.jsonl"
        self.guesses = root / "guesses.jsonl"
        self.ratings = root / "ratings.jsonl"
        self.review = root / "review.json"
        self.readings = root / "readings"
        self.selection = root / "selection.json"
        self.rows = root / "selection.jsonl"

    def twin(self, language: str) -> "EditionFolder":
        """A twin's folder has the same files, with translations for candidates."""
        return EditionFolder(self.root / "twins" / language)


class Workspace:
    """The folder that `--out` names. `last_build` has every group that was considered."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.journal = root / "journal.sqlite"
        self.exchange = root / "exchange"
        self.last_build = EditionFolder(root / "last-build")
        self.dataset = root / "dataset"
        self.results = root / "results"
        self.report = root / "report"
        self.unfinished = root / "unfinished"

    @staticmethod
    def find(folder: Path) -> "Workspace | None":
        """The workspace at `folder`, or the one whose dataset or results folder it is."""
        workspace = Workspace(folder)
        if any(path.exists() for path in (workspace.results, workspace.dataset, workspace.journal)):
            return workspace
        parent = Workspace(folder.resolve().parent)
        is_part = folder.resolve() in (parent.results, parent.dataset)
        # A checkout has these two folders too, but its dataset/ is a Hub folder.
        was_built = parent.dataset.is_dir() and not is_hub_folder(parent.dataset)
        return parent if is_part and was_built else None


_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = (_PACKAGE / "prompts").is_dir()

PROMPTS = _PACKAGE / "prompts" if _IN_WHEEL else _PACKAGE.parents[1] / "prompts"
SUBMITTED_RESULTS = _PACKAGE / "submitted" if _IN_WHEEL else _PACKAGE.parents[1] / "results"
HUB_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
EDITIONS = _PACKAGE / "editions"


def short_path(name: str) -> str:
    """One spelling for an existing path: relative if within the current folder, else absolute."""
    path = Path(name).expanduser().absolute()
    if not path.exists():
        return name
    return str(path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path)


def is_hub_folder(folder: Path) -> bool:
    """Whether it is laid out as `belcb push` sends it, with configs."""
    return (folder / "provenance").is_dir()
