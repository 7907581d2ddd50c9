"""A folder of submitted results and the README that shows them, in a checkout or on the Hub."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from belcb.analysis.tables import NO_RESULTS, results_table
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.publishing.markers import table_names, with_tables
from belcb.publishing.metadata import config_name
from belcb.publishing.privacy import quotes_premise, without_paths
from belcb.publishing.verification import verified
from belcb.results import DatasetRef, Result, read_result

RESULTS = "results"
README = "README.md"


@dataclass(frozen=True)
class Accepted:
    """A verified result, in the form in which it is stored. `measured_on` is as it was given."""

    result: Result
    dataset: Dataset
    measured_on: DatasetRef

    @property
    def edition(self) -> str:
        return config_name(self.dataset)

    @property
    def path(self) -> str:
        """Within results/. The name follows the fingerprint, so editions never share a file."""
        return f"{self.edition}/{self.result.file_name}"


@dataclass(frozen=True)
class Ledger:
    """`find` gives a result's dataset or refuses. `first` is the edition of an unnamed table."""

    folder: Path
    find: Callable[[DatasetRef], Dataset]
    first: str = ""

    @property
    def readme(self) -> Path:
        return self.folder.absolute().parent / README

    def accept(self, result: Result, where: object) -> Accepted:
        try:
            dataset = self.find(result.dataset)
            return Accepted(verified(result, dataset), dataset, result.dataset)
        except UserError as error:
            raise UserError(f"{where}: {error}") from error

    def files(self, edition: str = "") -> list[Path]:
        paths = sorted(path for path in (self.folder / edition).rglob("*") if path.is_file())
        return [p for p in paths if p != self.folder / README and not p.name.startswith(".")]

    def read(self, path: Path) -> Accepted:
        """A stored file is held to the rules of a submission, and must lie where one would."""
        try:
            accepted = self.accept(read_result(path), path)
        except UserError as error:
            raise UserError(f"{error} To withdraw this result, delete its file.") from error
        remedy = "Move it out of the folder and add it with `belcb submit`."
        whole = json.loads(_utf8(path).removeprefix("\ufeff"))
        if without_paths(whole) != whole or quotes_premise(whole, accepted.dataset):
            raise UserError(f"{path}: it holds a local path or a premise. {remedy}")
        if path != self.folder / accepted.path:
            raise UserError(f"{path}: its place is {accepted.path}. {remedy}")
        return accepted

    def text(self) -> str:
        return _utf8(self.readme) if self.readme.is_file() else ""

    def tables(self) -> dict[str, str]:
        """The edition of each table in the README, by the name in its markers."""
        return {name: name or self.first for name in table_names(self.text())}

    def text_with(self, results: Sequence[Accepted], editions: Iterable[str]) -> str:
        """The README with the tables of these editions drawn afresh."""
        wanted = set(editions)
        drawn = {
            name: _table([entry for entry in results if entry.edition == edition])
            for name, edition in self.tables().items()
            if edition in wanted
        }
        return with_tables(self.text(), drawn)


@dataclass
class Inspection:
    """`stale` names the editions whose table is not that of their results."""

    results: list[Accepted] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)


def inspect(ledger: Ledger) -> Inspection:
    """Verify every file. The tables are compared only if all of them are sound."""
    found = Inspection(tables=list(ledger.tables().values()))
    for path in ledger.files():
        try:
            found.results.append(ledger.read(path))
        except UserError as error:
            found.faults.append(str(error))
    if not found.faults:
        found.stale = [
            e for e in found.tables if ledger.text_with(found.results, [e]) != ledger.text()
        ]
    return found


def _utf8(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not in UTF-8. Save it as UTF-8.") from error


def _table(entries: Sequence[Accepted]) -> str:
    entries = sorted(entries, key=lambda entry: entry.path)
    datasets = {entry.result.dataset.fingerprint: entry.dataset for entry in entries}
    results = [entry.result for entry in entries]
    return "\n\n".join(results_table(d, results) for d in datasets.values()) or NO_RESULTS
