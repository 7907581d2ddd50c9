"""Opening a dataset, whatever names it: an edition, a twin, a table, a folder or a Hub id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from belcb.dataset import Dataset, DatasetRef
from belcb.errors import UserError
from belcb.loading.folder import HUB_ID, config_names, read_folder, read_hub
from belcb.loading.frozen import read_frozen
from belcb.loading.table import TableSpec, read_table_dataset
from belcb.loading.twins import read_twin
from belcb.paths import Workspace, edition_names, find_edition, find_twin
from belcb.tables import SUFFIXES

__all__ = ["config_names", "dataset_of", "load_dataset", "read_folder"]


def load_dataset(spec: str, *, extra_columns: bool = False, download: bool = True) -> Dataset:
    """An edition's name wins over a folder of that name: write `./open` for the folder.

    With `extra_columns`, rows also keep the columns that are neither `Row`'s nor tags. Without
    `download`, an edition whose source text is not on this machine comes without premises.
    """
    is_shipped = spec.partition(":")[0] in edition_names()
    table = TableSpec.of(spec)
    path = table.path
    if edition := find_edition(spec):
        found = read_frozen(edition, download=download)
    elif twin := find_twin(spec):
        found = read_twin(*twin, download=download)
    elif path.is_dir():
        inner = Workspace(path).dataset
        found = read_folder(inner if inner.is_dir() else path, extra_columns=extra_columns)
    elif path.is_file() or path.suffix.lower() in SUFFIXES:
        found = read_table_dataset(table)
    elif hub := HUB_ID.fullmatch(spec):
        return read_hub(hub["repo"], hub["config"], hub["revision"], extra_columns)
    else:
        raise UserError(
            f"No dataset '{spec}'. Give an edition ({', '.join(edition_names())}), a table, a "
            "workspace, a dataset folder or a Hub id such as org/name."
        )
    return replace(found, path=None if is_shipped else str(Path(spec).expanduser().absolute()))


def dataset_of(
    ref: DatasetRef, known: Sequence[Dataset] = (), *, download: bool = False
) -> Dataset:
    """The very dataset that a result was measured on: among `known`, or else by its name."""
    if found := next((d for d in known if d.fingerprint == ref.fingerprint), None):
        return found
    remedy = "Name the dataset it was measured on with --dataset, or run the model again."
    pinned = f"{ref.name}@{ref.revision}" if ref.revision and "/" in ref.name else ref.name
    others, cause = [dataset for dataset in known if dataset.name == ref.name], ""
    for spec in filter(None, (ref.path, pinned)):
        try:
            others.insert(0, load_dataset(spec, download=download))
        except (UserError, OSError) as error:
            cause = cause or str(error).rstrip(".")
        if others and others[0].fingerprint == ref.fingerprint:
            return others[0]
    if not others:
        raise UserError(f"its dataset did not load ({cause}). {remedy}")
    raise UserError(
        f"it was measured on other items (fingerprint {ref.fingerprint}; "
        f"{ref.name} now has {others[0].fingerprint}). {remedy}"
    )
