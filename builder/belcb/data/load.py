"""Opening a dataset, whatever names it: core, an edition, a twin, a table, a folder or a Hub id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.paths import Workspace, is_hub_folder
from belcb.base.tables import SUFFIXES
from belcb.data.core import core_twins, read_core
from belcb.data.dataset import Dataset, DatasetRef
from belcb.data.edition import read_frozen
from belcb.data.folder import HUB_ID, read_folder, read_hub
from belcb.data.names import CORE, CORE_PARTS, find_edition, find_twin, is_shipped, shipped_names
from belcb.data.table import TableSpec, read_table_dataset
from belcb.data.twin import read_twin


def load_dataset(spec: str, *, extra_columns: bool = False, download: bool = True) -> Dataset:
    """Open a dataset. An edition's name wins over a folder's: write `./open` for the folder.

    With `extra_columns`, rows also keep the columns that are neither `Row`'s nor tags. Without
    `download`, an edition whose source text is not on this machine comes without premises.
    """
    table = TableSpec.of(spec)
    path = table.path
    name, _, suffix = spec.rpartition(":")
    if CORE in (spec, name):
        dataset = read_core(suffix.lower() if name else "")
    elif edition := find_edition(spec):
        dataset = read_frozen(edition, download=download)
    elif twin := find_twin(spec):
        dataset = read_twin(*twin, download=download)
    elif path.is_dir():
        inner = Workspace(path).dataset
        dataset = read_folder(inner if inner.is_dir() else path, extra_columns=extra_columns)
    elif name and is_hub_folder(Path(name).expanduser()):
        dataset = read_folder(Path(name).expanduser(), suffix, extra_columns=extra_columns)
    elif path.is_file() or path.suffix.lower() in SUFFIXES:
        dataset = read_table_dataset(table)
    elif hub := HUB_ID.fullmatch(spec):
        return read_hub(hub["repo"], hub["config"], hub["revision"], extra_columns)
    else:
        raise UserError(
            f"No dataset '{spec}'. Give an edition ({', '.join(shipped_names())}), a table, a "
            "workspace, a dataset folder or a Hub id such as org/name."
        )
    local_path = None if is_shipped(spec) else str(Path(spec).expanduser().absolute())
    return replace(dataset, path=local_path)


def combined_datasets(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Those datasets that have parts, plus `core` or its twin if all its parts are among them."""
    names = {dataset.provenance.name for dataset in datasets}
    wholes = {dataset.fingerprint: dataset for dataset in datasets if dataset.parts}
    for language in ("", *core_twins()):
        if all(f"{part}:{language}".removesuffix(":") in names for part in CORE_PARTS):
            core = read_core(language)
            wholes.setdefault(core.fingerprint, core)
    return list(wholes.values())


def dataset_of(
    ref: DatasetRef, known: Sequence[Dataset] = (), *, download: bool = False
) -> Dataset:
    """The very dataset that a result was measured on: among `known`, or else by its name."""
    for dataset in known:
        if dataset.fingerprint == ref.fingerprint:
            return dataset
    remedy = "Name the dataset it was measured on with --dataset, or run the model again."
    pinned = f"{ref.name}@{ref.revision}" if ref.revision and "/" in ref.name else ref.name
    candidate = next((dataset for dataset in known if dataset.name == ref.name), None)
    cause = ""
    for spec in filter(None, (ref.path, pinned)):
        try:
            candidate = load_dataset(spec, download=download)
        except (UserError, OSError) as error:
            cause = cause or str(error).rstrip(".")
            continue
        if candidate.fingerprint == ref.fingerprint:
            return candidate
    if candidate is None:
        raise UserError(f"its dataset did not load ({cause}). {remedy}")
    raise UserError(
        f"it was measured on other items (fingerprint {ref.fingerprint}; "
        f"{ref.name} now has {candidate.fingerprint}). {remedy}"
    )
