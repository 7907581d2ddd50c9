"""The folder that `--out` names."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_OUT = Path("out")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def journal(self) -> Path:
        return self.root / "journal.sqlite"

    @property
    def exchange(self) -> Path:
        return self.root / "exchange"

    @property
    def candidates(self) -> Path:
        """Every group that the last build considered, with its verdicts and its fate."""
        return self.root / "candidates.jsonl"

    @property
    def dataset(self) -> Path:
        return self.root / "dataset"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def report(self) -> Path:
        return self.root / "report"
