"""A folder of submitted results and the pages that show them, in a checkout or on the Hub."""

import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from belcb.base import hub
from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.paths import EDITIONS, HUB_FOLDER, EditionFolder, is_hub_folder
from belcb.data.core import core_twins
from belcb.data.dataset import Dataset, DatasetRef
from belcb.data.folder import DATASET_FILES, config_names, read_folder
from belcb.data.load import dataset_of, load_dataset, wholes_of
from belcb.data.names import CORE, is_shipped, shipped_names
from belcb.data.twin import twin_names
from belcb.evaluation.results.parts import split
from belcb.evaluation.results.record import Prediction, Result, read_result
from belcb.publishing.tables import Tables, shows, spans
from belcb.publishing.verify import other_items, verified
from belcb.report.privacy import quotes_premise, without_paths

RESULTS = "results"
README = "README.md"
ABOUT = "about"  # A Hub folder's pages, one for each config.
Changes = Mapping[Path, str | None]  # Each file's new text. Only a checkout's may be removed.
_PREDICTION = set(Prediction.model_fields)


@dataclass(frozen=True)
class Accepted:
    """A verified result, in the form in which it is stored. `measured_on` is as it was given."""

    result: Result
    dataset: Dataset
    measured_on: DatasetRef

    @property
    def edition(self) -> str:
        return self.dataset.config_name

    @property
    def path(self) -> str:
        """Its place within results/, when it is new. A stored file may have any name."""
        return f"{self.edition}/{self.result.file_name}"


@dataclass(frozen=True)
class ResultStore:
    """Results and their README. With `remote`, it is a downloaded copy, and a write is a commit.

    `find` gives a result's dataset or refuses. `configs` are a Hub folder's datasets.
    """

    folder: Path
    find: Callable[[DatasetRef], Dataset]
    configs: Sequence[Dataset] = ()
    remote: hub.Remote | None = None
    _found: dict[str, Dataset] = field(default_factory=dict)

    @property
    def readme(self) -> Path:
        return self.folder.absolute().parent / README

    def accept(self, result: Result, where: object) -> Accepted:
        try:
            if (key := repr(result.dataset)) not in self._found:
                self._found[key] = self.find(result.dataset)
            return Accepted(verified(result, self._found[key]), self._found[key], result.dataset)
        except UserError as error:
            raise UserError(f"{where}: {error}") from error

    def in_parts(self, entry: Accepted, where: object) -> list[Accepted]:
        """As it is stored: a result on a dataset of parts has no file of its own."""
        return [self.accept(share, where) for share in split(entry.result, entry.dataset)] or [
            entry
        ]

    def files(self) -> list[Path]:
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return [p for p in paths if p != self.folder / README and not p.name.startswith(".")]

    def read(self, path: Path) -> Accepted:
        """A stored file is held to the rules of a submission, and must lie where one would."""
        try:
            accepted = self.accept(read_result(path), path)
        except UserError as error:
            raise UserError(f"{error} To withdraw this result, delete its file.") from error
        remedy = "Move it out of the folder and add it with `belcb submit`."
        whole = json.loads(path.read_bytes())
        # Searching every prediction is slow, and their own fields were verified above.
        whole["predictions"] = [p for p in whole["predictions"] if p.keys() - _PREDICTION]
        if without_paths(whole) != whole or quotes_premise(whole, accepted.dataset):
            raise UserError(f"{path}: it holds a local path or a premise. {remedy}")
        if path.parent != self.folder / accepted.edition:
            raise UserError(f"{path}: its place is {accepted.path}. {remedy}")
        return accepted

    @cached_property
    def hub_folder(self) -> "ResultStore | None":
        """A checkout's dataset/, which holds a copy of the results on its configs."""
        root = self.readme.parent / HUB_FOLDER
        is_checkouts = self.folder.name == RESULTS and not self.configs
        return _store_in(root) if is_checkouts and is_hub_folder(root) else None

    @cached_property
    def pages(self) -> dict[Path, str]:
        """The text of each file that may hold tables."""
        about = sorted(self.readme.parent.glob(f"{ABOUT}/*.md")) if self.configs else []
        return {path: _page_text(path) for path in (self.readme, *about) if path.is_file()}

    def tables(self) -> list[str]:
        """The name of each table on the pages."""
        return [name for path, text in self.pages.items() for name, *_ in spans(text, path.name)]

    def shows(self, edition: str) -> bool:
        return any(shows(name, edition, self.configs) for name in self.tables())

    def title(self, table: str) -> str:
        return table or (self.configs[0].config_name if self.configs else table)

    def redrawn(self, tables: Tables, names: Collection[str]) -> dict[Path, str]:
        """The pages that change when these tables are drawn afresh. All else stays as it is."""
        changes = {}
        for path, old in self.pages.items():
            text, newline = old, "\r\n" if "\r\n" in old else "\n"
            for name, start, end in reversed(spans(old, path.name)):
                if name in names:
                    table = f"\n{tables.draw(name)}\n".replace("\n", newline)
                    text = text[:start] + table + text[end:]
            if text != old:
                changes[path] = text
        return changes

    def write(self, changes: Changes, message: str, pull_request: bool) -> str | None:
        """Returns the address of what was sent to the Hub, if anything was."""
        if self.remote and changes:
            files = {Path(self.shown(p)).as_posix(): (t or "").encode() for p, t in changes.items()}
            return self.remote.send(message, files, pull_request=pull_request)[1]
        for path, text in changes.items():
            if text is None:
                path.unlink()
            else:
                write_text(path, text)
        return None

    def shown(self, text: object) -> str:
        """Paths as the user knows them: within the repository, or from the current folder."""
        root = self.readme.parent if self.remote else Path.cwd()
        return str(text).removeprefix(f"{root}{os.sep}")


def checkout(folder: Path | None, datasets: Sequence[str], *, only: bool) -> ResultStore:
    """Takes results on `datasets` and, unless `only`, on the edition or Hub id that they name."""
    given = [one for named in map(load_dataset, datasets) for one in (named, *named.parts)]

    def find(ref: DatasetRef) -> Dataset:
        if all(dataset.fingerprint != ref.fingerprint for dataset in given):
            if given and only:
                raise other_items(ref, *given)
            if not is_shipped(ref.name) and not ref.revision:
                raise UserError(
                    f"it was measured on '{ref.name}' (fingerprint {ref.fingerprint}), which is "
                    f"neither an edition ({', '.join(shipped_names())}) nor a Hub id. Name that "
                    "dataset with --dataset, or its Hub repository with --repo."
                )
        dataset = dataset_of(ref, given, download=True)
        # Other items under the name of an edition or a twin must not get into its table.
        name, _, language = dataset.config_name.lower().partition("-")
        if name in shipped_names() and (dataset.path or dataset.revision):
            twins = core_twins() if name == CORE else twin_names(EditionFolder(EDITIONS / name))
            if not language or language in twins:
                return load_dataset(f"{name}:{language}" if language else name)
        return dataset

    if folder is None:
        folder = _results_here()
    elif not only and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give --results a folder of submitted results.")
    return ResultStore(folder, find)


def _results_here() -> Path:
    """The results/ of the checkout that the user stands in, whichever one is installed."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / RESULTS).is_dir() and (folder / "community_tasks").is_dir():
            return folder / RESULTS
    return Path(RESULTS)


def repository(spec: str, *, writes: bool) -> ResultStore:
    """Takes results on its own configs. `org/name@revision` can be read, such as a pull request."""
    repo, _, revision = spec.partition("@")
    if writes and revision:
        raise UserError(f"Changes go to the main branch. Write --repo {repo}, without the @.")
    hub.check_access(repo, writes=writes)
    if not (remote := hub.look_up(repo, revision or None)):
        raise UserError(hub.not_found(repo))
    if not any(path.startswith("provenance") for path in remote.files):
        raise UserError(f"{repo} was not published by `belcb push`. Check the name.")
    folder = hub.download(repo, remote.commit, [*DATASET_FILES, f"{RESULTS}/*", f"{ABOUT}/*"])
    return replace(_store_in(folder), remote=remote)


def _store_in(root: Path) -> ResultStore:
    return store_of(root, [read_folder(root, config) for config in config_names(root)])


def store_of(root: Path, datasets: Sequence[Dataset]) -> ResultStore:
    """The store of a dataset repository whose configs are `datasets`, the default one first."""
    fingerprints = {dataset.fingerprint for dataset in datasets}

    def find(ref: DatasetRef) -> Dataset:
        known = datasets if ref.fingerprint in fingerprints else wholes_of(datasets)
        for dataset in known:
            holds_parts = {part.fingerprint for part in dataset.parts} <= fingerprints
            if dataset.fingerprint == ref.fingerprint and holds_parts:
                return dataset
        raise other_items(ref, *datasets)

    return ResultStore(root / RESULTS, find, datasets)


def _page_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not in UTF-8. Save it as UTF-8.") from error
