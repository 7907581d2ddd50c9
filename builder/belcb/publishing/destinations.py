"""Where results are kept, a checkout or a Hub dataset, and which datasets each of them takes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.files import write_text
from belcb.loading import config_names, is_hub_id, load_dataset, read_folder
from belcb.publishing import hub
from belcb.publishing.ledger import RESULTS, Ledger
from belcb.publishing.metadata import config_name
from belcb.publishing.verification import other_items
from belcb.resources import SUBMITTED_RESULTS, edition_names
from belcb.results import DatasetRef


@dataclass(frozen=True)
class Destination:
    """With `remote`, the ledger is a downloaded copy, and a write is a commit on the Hub."""

    ledger: Ledger
    remote: hub.Remote | None = None
    pull_request: bool = True

    def write(self, changes: Mapping[Path, str], message: str) -> str | None:
        """Returns the address of what was sent to the Hub, if anything was."""
        if self.remote and changes:
            files = {Path(self.shown(p)).as_posix(): text.encode() for p, text in changes.items()}
            repo, parent = self.remote.repo, self.remote.commit
            return hub.commit(repo, parent, message, files, pull_request=self.pull_request).url
        for path, text in changes.items():
            write_text(path, text)
        return None

    def shown(self, text: Path | str) -> str:
        """Paths as the user knows them: within the repository, or from the current folder."""
        root = self.ledger.readme.parent if self.remote else Path.cwd()
        return str(text).removeprefix(f"{root}{os.sep}")


def checkout(
    folder: Path | None, datasets: Sequence[str] = (), *, only: bool = False
) -> Destination:
    """Takes results on `datasets` and, unless `only`, on the edition or Hub id that they name."""
    loaded: dict[str, Dataset | UserError] = {}

    def load(spec: str) -> Dataset:
        if spec not in loaded:
            try:
                loaded[spec] = load_dataset(spec)
            except UserError as error:
                loaded[spec] = error
        if isinstance(found := loaded[spec], UserError):
            raise found
        return found

    given = [load(spec) for spec in datasets]

    def find(ref: DatasetRef) -> Dataset:
        dataset = _among(given, ref)
        if dataset is None and given and only:
            raise other_items(ref, *given)
        dataset = dataset or load(_address(ref))
        # Other items under an edition's name must not get into that edition's table.
        name = config_name(dataset).lower()
        return load(name) if name in edition_names() else dataset

    if folder is None:
        # An installed package ships its results under another name, and is never written to.
        folder = SUBMITTED_RESULTS if SUBMITTED_RESULTS.name == RESULTS else Path(RESULTS)
    elif not only and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give --results a folder of submitted results.")
    return Destination(Ledger(folder, find))


def repository(spec: str, *, writes: bool, pull_request: bool = True) -> Destination:
    """Takes results on its own configs. `org/name@revision` can be read, such as a pull request."""
    repo, _, revision = spec.partition("@")
    hub.check_name(repo)
    if writes and revision:
        raise UserError(f"Changes go to the main branch. Write --repo {repo}, without the @.")
    if writes:
        hub.require_token()
    if not (remote := hub.look_up(repo, revision or None)):
        raise UserError(hub.not_found(repo))
    if not any(path.startswith("provenance") for path in remote.files):
        raise UserError(f"{repo} was not published by `belcb push`. Check the name.")
    folder = remote.download([*hub.DATASET_FILES, f"{RESULTS}/*"])
    datasets = [read_folder(folder, config) for config in config_names(folder)]
    return Destination(ledger_of(folder, datasets), remote, pull_request)


def ledger_of(root: Path, datasets: Sequence[Dataset]) -> Ledger:
    """The ledger of a dataset repository whose configs are `datasets`, the default one first."""

    def find(ref: DatasetRef) -> Dataset:
        if dataset := _among(datasets, ref):
            return dataset
        raise other_items(ref, *datasets)

    return Ledger(root / RESULTS, find, config_name(datasets[0]))


def _among(datasets: Sequence[Dataset], ref: DatasetRef) -> Dataset | None:
    return next((d for d in datasets if d.fingerprint == ref.fingerprint), None)


def _address(ref: DatasetRef) -> str:
    if ref.name in edition_names():
        return ref.name
    if ref.revision and is_hub_id(ref.name):
        return f"{ref.name}@{ref.revision}"
    raise UserError(
        f"it was measured on '{ref.name}' (fingerprint {ref.fingerprint}), which is neither an "
        f"edition ({', '.join(edition_names())}) nor a Hub id. Name that dataset with --dataset, "
        "or its Hub repository with --repo."
    )
