"""Writing a dataset as a Hub-ready folder: parquet files, provenance and the card's metadata."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features, SplitDict, SplitInfo
from datasets.info import DatasetInfo, DatasetInfosDict
from huggingface_hub import DatasetCardData

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.data.dataset import (
    DEFAULT_CONFIG,
    SPLITS,
    Dataset,
    Row,
    json_with_canary,
    provenance_path,
)
from belcb.data.edition import fingerprints
from belcb.data.folder import read_folder, split_files
from belcb.data.provenance import Provenance
from belcb.publishing.metadata import front_matter, write_licence
from belcb.publishing.store import README

Files = dict[str, list[Path]]  # By split.
_TYPES = {int: pa.int64(), str: pa.string(), list[str]: pa.list_(pa.string())}
SCHEMA = pa.schema([(name, _TYPES[kind]) for name, kind in get_type_hints(Row).items()])


def data_path(split: str, config: str = DEFAULT_CONFIG) -> str:
    folder = "data" if config == DEFAULT_CONFIG else f"data/{config}"
    return f"{folder}/{split}-00000-of-00001.parquet"


def write_repository(
    configs: Mapping[str, Dataset], folder: Path, pages: Mapping[str, str]
) -> None:
    """Write each config's files, the default one first, and the pages, the card among them.

    A dataset whose parts are configs too shares their files, so that each row is stored once.
    """
    files: dict[str, Files] = {}
    for config, dataset in configs.items():
        if dataset.parts and all(part.config_name in configs for part in dataset.parts):
            files |= _write_in_parts(dataset, folder, config)
    for config, dataset in configs.items():
        if config not in files:
            files[config] = _write_config(dataset, folder, config, _schema(dataset))
    paths = {config: _relative_paths(by_split, folder) for config, by_split in files.items()}
    default = next(iter(configs))
    header = front_matter(configs, paths, _info(default, files[default]))
    card = f"{header}\n{pages.get(README, '')}"
    for path, text in {**pages, README: card}.items():
        write_text(folder / path, text)
    write_licence(configs.values(), folder)


def write_dataset(dataset: Dataset, folder: Path, pages: Mapping[str, str] = {}) -> None:
    """Replace `folder` whole or not at all. `pages` are the card and what it links to.

    A user's own files and columns in it stay, and a dataset with other items is kept beside it.
    """
    draft = folder.with_name(f".{folder.name}.new")
    retired = folder.with_name(f".{folder.name}.old")
    if retired.exists() and not folder.exists():  # A run was killed between the two renames.
        retired.rename(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / provenance_path()).exists():
        raise UserError(f"{folder} holds files that belcb did not write. Choose another --out.")
    for leftover in (draft, retired):
        shutil.rmtree(leftover, ignore_errors=True)
    if (folder / provenance_path()).exists():
        shutil.copytree(folder, draft, symlinks=True)
        _remove_old_splits(draft, dataset)
        dataset = _carry_over(folder, dataset)
    write_repository({DEFAULT_CONFIG: dataset}, draft, pages)
    if folder.exists():
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def _remove_old_splits(folder: Path, new: Dataset) -> None:
    """Delete the data files that would be read in place of, or along with, the new dataset's."""
    for split in SPLITS:
        while files := split_files(folder, split, DEFAULT_CONFIG):
            for path in files:
                path.unlink()
            if split in new.splits:  # The new file takes precedence over any that remain.
                break


def _carry_over(folder: Path, new: Dataset) -> Dataset:
    """Return the new dataset with the columns that a user added to the old one, joined by id."""
    try:
        old = read_folder(folder, extra_columns=True)
    except UserError:
        _keep_beside(folder, "damaged", f"{new.name} replaces a dataset that does not load")
        return new
    if fingerprints(old) != fingerprints(new):
        change = f"{new.name} replaces {old.name} ({len(old.test)} test items)"
        _keep_beside(folder, old.fingerprint, change)
    our_columns = {*Row.__annotations__, *(tag.name for tag in old.provenance.tags)}
    added = {
        row["id"]: {column: value for column, value in row.items() if column not in our_columns}
        for row in old.all_rows
    }
    splits: dict[str, Any] = {
        name: [{**added.get(row["id"], {}), **row} for row in rows]
        for name, rows in new.splits.items()
    }
    return replace(new, splits=splits)


def _keep_beside(folder: Path, suffix: str, change: str) -> None:
    kept = folder.with_name(f"{folder.name}-{suffix}")
    while kept.exists():  # An earlier copy may hold columns that this one lacks.
        kept = kept.with_name(f"{kept.name}+")
    shutil.copytree(folder, kept, ignore_dangling_symlinks=True)
    logging.getLogger(__name__).warning(
        f"{change} in {folder}, and the items differ. The old one is kept: "
        f"use it with --dataset {kept}, or move that folder back."
    )


def _relative_paths(files: Files, folder: Path) -> dict[str, list[str]]:
    return {
        split: [path.relative_to(folder).as_posix() for path in paths]
        for split, paths in files.items()
    }


def _write_in_parts(whole: Dataset, folder: Path, config: str) -> dict[str, Files]:
    """Write each part's slice of the whole, so that it has the whole's columns and index."""
    schema = _schema(whole)
    files: dict[str, Files] = {}
    starts: Counter[str] = Counter()  # Where the next part begins in each split.
    for part in whole.parts:
        splits = {
            split: whole.splits[split][starts[split] : starts[split] + len(rows)]
            for split, rows in part.splits.items()
        }
        starts.update({split: len(rows) for split, rows in splits.items()})
        stored = Dataset(splits, part.provenance.model_copy(update={"part_of": config}))
        files[part.config_name] = _write_config(stored, folder, part.config_name, schema)
    provenance = whole.provenance.model_copy(update={"parts": list(files)})
    _write_provenance(provenance, folder / provenance_path(config))
    shared = {
        split: [path for part_files in files.values() for path in part_files.get(split, ())]
        for split in whole.splits
    }
    return {**files, config: shared}


def _write_config(dataset: Dataset, folder: Path, config: str, schema: pa.Schema) -> Files:
    files = {split: [folder / data_path(split, config)] for split in dataset.splits}
    for split, [path] in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(dataset.splits[split], schema), path)
    _write_provenance(dataset.provenance, folder / provenance_path(config))
    return files


def _write_provenance(provenance: Provenance, path: Path) -> None:
    """Write the provenance with the canary, because it holds the fresh readers' labels."""
    write_text(path, json_with_canary(provenance.model_dump(mode="json")))


def _info(config: str, files: Files) -> dict[str, Any]:
    """Compute the Hub's `dataset_info` from the files as they were written."""
    tables = {split: pa.concat_tables(map(pq.read_table, paths)) for split, paths in files.items()}
    splits = SplitDict(
        {split: SplitInfo(split, table.nbytes, len(table)) for split, table in tables.items()}
    )
    info = DatasetInfo(
        features=Features.from_arrow_schema(tables["test"].schema),
        splits=splits,
        download_size=sum(path.stat().st_size for paths in files.values() for path in paths),
        dataset_size=sum(table.nbytes for table in tables.values()),
    )
    card_data = DatasetCardData()
    DatasetInfosDict({config: info}).to_dataset_card_data(card_data)
    return dict(card_data["dataset_info"])


def _schema(dataset: Dataset) -> pa.Schema:
    return pa.schema([*SCHEMA, *_extra_columns(dataset)])


def _extra_columns(dataset: Dataset) -> list[pa.Field]:
    """Return the columns that a maintainer added. Every split gets them, as `datasets` demands."""
    rows: list[Any] = [row for split in dataset.splits.values() for row in split]
    names = dict.fromkeys(name for row in rows for name in row if name not in Row.__annotations__)
    fields = []
    for name in names:
        try:
            kind = pa.array([row.get(name) for row in rows]).type
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise UserError(f"The column '{name}' mixes types. Give it one.") from error
        fields.append(pa.field(name, kind))
    return fields
