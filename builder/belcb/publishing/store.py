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
from belcb.data.load import combined_datasets, dataset_of, load_dataset
from belcb.data.names import CORE, is_shipped, shipped_names
from belcb.data.twin import twin_names
from belcb.evaluation.results.parts import split
from belcb.evaluation.results.record import Prediction, Result, read_result
from belcb.publishing.tables import TIERS, Tables, shows, spans
from belcb.publishing.verify import other_items, verified
from belcb.report.privacy import quotes_premise, without_paths

RESULTS = "results"
README = "README.md"
ABOUT = "about"  # A Hub folder's pages, one for each config.
Changes = Mapping[Path, str | None]  # Each file's new text. None deletes it, in a checkout only.
_PREDICTION_FIELDS = set(Prediction.model_fields)


@dataclass(frozen=True)
class Accepted:
    """A verified result in its stored form. `measured_on` is its dataset reference as submitted."""

    result: Result
    dataset: Dataset
    measured_on: DatasetRef

    @property
    def edition(self) -> str:
        return self.dataset.config_name

    @property
    def path(self) -> str:
        """The path that it gets within results/ if it is new. A stored file may have any name."""
        return f"{self.edition}/{self.result.file_name}"


@dataclass(frozen=True)
class ResultStore:
    """Results and their README. With `remote`, it is a downloaded copy, and a write is a commit.

    `find` returns a result's dataset or raises UserError. `configs` are a Hub folder's datasets.
    """

    folder: Path
    find: Callable[[DatasetRef], Dataset]
    configs: Sequence[Dataset] = ()
    remote: hub.Remote | None = None
    _dataset_cache: dict[str, Dataset] = field(default_factory=dict)

    @property
    def readme(self) -> Path:
        return self.folder.absolute().parent / README

    def accept(self, result: Result, where: object) -> Accepted:
        """Verify a result against its dataset. `where` starts the message of any error."""
        key = repr(result.dataset)
        try:
            if key not in self._dataset_cache:
                self._dataset_cache[key] = self.find(result.dataset)
            dataset = self._dataset_cache[key]
            return Accepted(verified(result, dataset), dataset, result.dataset)
        except UserError as error:
            raise UserError(f"{where}: {error}") from error

    def in_parts(self, entry: Accepted, where: object) -> list[Accepted]:
        """Split a result on a dataset of parts, which is stored as one file for each part."""
        shares = [self.accept(share, where) for share in split(entry.result, entry.dataset)]
        return shares or [entry]

    def files(self) -> list[Path]:
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return [p for p in paths if p != self.folder / README and not p.name.startswith(".")]

    def read(self, path: Path) -> Accepted:
        """Read a stored file. It must pass a submission's checks, and lie in the right folder."""
        try:
            accepted = self.accept(read_result(path), path)
        except UserError as error:
            raise UserError(f"{error} To withdraw this result, delete its file.") from error
        remedy = "Move it out of the folder and add it with `belcb submit`."
        content = json.loads(path.read_bytes())
        # Searching every prediction is slow. Their known fields were verified above, so only
        # predictions with other fields are searched.
        content["predictions"] = [
            prediction
            for prediction in content["predictions"]
            if prediction.keys() - _PREDICTION_FIELDS
        ]
        if without_paths(content) != content or quotes_premise(content, accepted.dataset):
            raise UserError(f"{path}: it holds a local path or a premise. {remedy}")
        if path.parent != self.folder / accepted.edition:
            raise UserError(f"{path}: its place is {accepted.path}. {remedy}")
        return accepted

    @cached_property
    def hub_folder(self) -> "ResultStore | None":
        """A checkout's dataset/, which holds a copy of the results on its configs."""
        root = self.readme.parent / HUB_FOLDER
        is_checkout = self.folder.name == RESULTS and not self.configs
        return _store_in(root) if is_checkout and is_hub_folder(root) else None

    @cached_property
    def pages(self) -> dict[Path, str]:
        """The text of each file that may hold tables."""
        about = sorted(self.readme.parent.glob(f"{ABOUT}/*.md")) if self.configs else []
        return {path: _page_text(path) for path in (self.readme, *about) if path.is_file()}

    def tables(self) -> list[str]:
        """List the names of the tables on all pages."""
        return [span.name for path, text in self.pages.items() for span in spans(text, path.name)]

    def shows(self, edition: str) -> bool:
        return any(shows(name, edition, self.configs) for name in self.tables())

    def title(self, table: str) -> str:
        """Return a table's name for messages. The unnamed one goes by the default config's."""
        return self.configs[0].config_name if table == TIERS and self.configs else table

    def redrawn(self, tables: Tables, names: Collection[str]) -> dict[Path, str]:
        """Redraw the named tables and nothing else, and return the pages that change."""
        changes = {}
        for path, old in self.pages.items():
            newline = "\r\n" if "\r\n" in old else "\n"
            text = old
            for name, start, end in reversed(spans(old, path.name)):
                if name in names:
                    table = f"\n{tables.draw(name)}\n".replace("\n", newline)
                    text = text[:start] + table + text[end:]
            if text != old:
                changes[path] = text
        return changes

    def write(self, changes: Changes, message: str, pull_request: bool) -> str | None:
        """Apply the changes, and return their URL if they were sent to the Hub."""
        if self.remote and changes:
            files = {
                Path(self.shown(path)).as_posix(): (text or "").encode()
                for path, text in changes.items()
            }
            _, url = self.remote.send(message, files, pull_request=pull_request)
            return url
        for path, text in changes.items():
            if text is None:
                path.unlink()
            else:
                write_text(path, text)
        return None

    def shown(self, text: object) -> str:
        """Make a leading path relative to the repository, or else to the current folder."""
        root = self.readme.parent if self.remote else Path.cwd()
        return str(text).removeprefix(f"{root}{os.sep}")


def checkout(folder: Path | None, datasets: Sequence[str], *, only: bool) -> ResultStore:
    """Open a local folder of results.

    It accepts results on `datasets` and, unless `only`, on the edition or Hub id that they name.
    """
    known = [dataset for whole in map(load_dataset, datasets) for dataset in (whole, *whole.parts)]

    def find(ref: DatasetRef) -> Dataset:
        if all(dataset.fingerprint != ref.fingerprint for dataset in known):
            if known and only:
                raise other_items(ref, *known)
            if not is_shipped(ref.name) and not ref.revision:
                raise UserError(
                    f"it was measured on '{ref.name}' (fingerprint {ref.fingerprint}), which is "
                    f"neither an edition ({', '.join(shipped_names())}) nor a Hub id. Name that "
                    "dataset with --dataset, or its Hub repository with --repo."
                )
        return _prefer_shipped(dataset_of(ref, known, download=True))

    if folder is None:
        folder = _results_here()
    elif not only and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give --results a folder of submitted results.")
    return ResultStore(folder, find)


def _prefer_shipped(dataset: Dataset) -> Dataset:
    """Return the shipped edition or twin of the same name, if there is one, or else `dataset`.

    This keeps results on other items out of that edition's table.
    """
    name, _, language = dataset.config_name.lower().partition("-")
    if name in shipped_names() and (dataset.path or dataset.revision):
        twins = core_twins() if name == CORE else twin_names(EditionFolder(EDITIONS / name))
        if not language or language in twins:
            return load_dataset(f"{name}:{language}" if language else name)
    return dataset


def _results_here() -> Path:
    """Find results/ in the checkout around the current folder, whichever one is installed."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / RESULTS).is_dir() and (folder / "community_tasks").is_dir():
            return folder / RESULTS
    return Path(RESULTS)


def repository(spec: str, *, writes: bool) -> ResultStore:
    """Download a Hub repository's store, which accepts results on its own configs.

    `org/name@revision`, such as a pull request, can be read but not written.
    """
    repo, _, revision = spec.partition("@")
    if writes and revision:
        raise UserError(f"Changes go to the main branch. Write --repo {repo}, without the @.")
    hub.check_access(repo, writes=writes)
    remote = hub.look_up(repo, revision or None)
    if not remote:
        raise UserError(hub.not_found(repo))
    if not any(path.startswith("provenance") for path in remote.files):
        raise UserError(f"{repo} was not published by `belcb push`. Check the name.")
    folder = hub.download(repo, remote.commit, [*DATASET_FILES, f"{RESULTS}/*", f"{ABOUT}/*"])
    return replace(_store_in(folder), remote=remote)


def _store_in(root: Path) -> ResultStore:
    return store_of(root, [read_folder(root, config) for config in config_names(root)])


def store_of(root: Path, datasets: Sequence[Dataset]) -> ResultStore:
    """Open the store of a repository whose configs are `datasets`, the default one first."""
    fingerprints = {dataset.fingerprint for dataset in datasets}

    def find(ref: DatasetRef) -> Dataset:
        known = datasets if ref.fingerprint in fingerprints else combined_datasets(datasets)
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
