"""Writing a dataset as a Hub-ready folder: parquet files, provenance and the card's metadata."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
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
    wholes = {c: d for c, d in configs.items() if d.parts and _names(d.parts) <= configs.keys()}
    files: dict[str, Files] = {}
    for config, whole in wholes.items():
        files |= _write_in_parts(whole, folder, config)
    for config, dataset in configs.items():
        if config not in files:
            files[config] = _write_config(dataset, folder, config, _schema(dataset))
    paths = {
        config: {s: [p.relative_to(folder).as_posix() for p in own] for s, own in splits.items()}
        for config, splits in files.items()
    }
    default = next(iter(configs))
    header = front_matter(configs, paths, _info(default, files[default]))
    for path, text in {**pages, README: f"{header}\n{pages.get(README, '')}"}.items():
        write_text(folder / path, text)
    write_licence(configs.values(), folder)


def write_dataset(dataset: Dataset, folder: Path, pages: Mapping[str, str] = {}) -> None:
    """Replace `folder` whole or not at all. `pages` are the card and what it links to.

    A user's own files and columns in it stay, and a dataset with other items is kept beside it.
    """
    draft, retired = (folder.with_name(f".{folder.name}.{end}") for end in ("new", "old"))
    if retired.exists() and not folder.exists():  # A kill between the two renames.
        retired.rename(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / provenance_path()).exists():
        raise UserError(f"{folder} holds files that belcb did not write. Choose another --out.")
    for leftover in (draft, retired):
        shutil.rmtree(leftover, ignore_errors=True)
    if (folder / provenance_path()).exists():
        shutil.copytree(folder, draft, symlinks=True)
        for split in SPLITS:
            while files := split_files(draft, split, DEFAULT_CONFIG):
                for path in files:
                    path.unlink()
                if split in dataset.splits:  # Its new file hides any of the user's.
                    break
        dataset = _carry_over(folder, dataset)
    write_repository({DEFAULT_CONFIG: dataset}, draft, pages)
    if folder.exists():
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def _carry_over(folder: Path, new: Dataset) -> Dataset:
    """The new dataset with the columns that a user added to the old one, joined by id."""
    try:
        old = read_folder(folder, extra_columns=True)
    except UserError:
        _keep_beside(folder, "damaged", f"{new.name} replaces a dataset that does not load")
        return new
    if fingerprints(old) != fingerprints(new):
        change = f"{new.name} replaces {old.name} ({len(old.test)} test items)"
        _keep_beside(folder, old.fingerprint, change)
    ours = {*Row.__annotations__, *(tag.name for tag in old.provenance.tags)}
    added = {row["id"]: {k: v for k, v in row.items() if k not in ours} for row in old.all_rows}
    splits: dict[str, Any] = {
        name: [{**added.get(row["id"], {}), **row} for row in rows]
        for name, rows in new.splits.items()
    }
    return replace(new, splits=splits)


def _keep_beside(folder: Path, mark: str, change: str) -> None:
    kept = folder.with_name(f"{folder.name}-{mark}")
    while kept.exists():  # An earlier copy may hold columns that this one lacks.
        kept = kept.with_name(f"{kept.name}+")
    shutil.copytree(folder, kept, ignore_dangling_symlinks=True)
    logging.getLogger(__name__).warning(
        f"{change} in {folder}, and the items differ. The old one is kept: "
        f"use it with --dataset {kept}, or move that folder back."
    )


def _names(datasets: Iterable[Dataset]) -> set[str]:
    return {dataset.config_name for dataset in datasets}


def _write_in_parts(whole: Dataset, folder: Path, config: str) -> dict[str, Files]:
    """Each part's files hold its rows as the whole has them, with the whole's columns and index."""
    files, starts, schema = {}, Counter[str](), _schema(whole)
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
    shared = {s: [path for own in files.values() for path in own.get(s, ())] for s in whole.splits}
    return {**files, config: shared}


def _write_config(dataset: Dataset, folder: Path, config: str, schema: pa.Schema) -> Files:
    files = {split: [folder / data_path(split, config)] for split in dataset.splits}
    for split, [path] in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(dataset.splits[split], schema), path)
    _write_provenance(dataset.provenance, folder / provenance_path(config))
    return files


def _write_provenance(provenance: Provenance, path: Path) -> None:
    """It holds the fresh readers' labels, and so the canary."""
    write_text(path, json_with_canary(provenance.model_dump(mode="json")))


def _info(config: str, files: Files) -> dict[str, Any]:
    """The Hub's `dataset_info`, from the files as they were written."""
    tables = {s: pa.concat_tables(map(pq.read_table, paths)) for s, paths in files.items()}
    splits = SplitDict({s: SplitInfo(s, table.nbytes, len(table)) for s, table in tables.items()})
    info = DatasetInfo(
        features=Features.from_arrow_schema(tables["test"].schema),
        splits=splits,
        download_size=sum(path.stat().st_size for paths in files.values() for path in paths),
        dataset_size=sum(table.nbytes for table in tables.values()),
    )
    holder = DatasetCardData()
    DatasetInfosDict({config: info}).to_dataset_card_data(holder)
    return dict(holder["dataset_info"])


def _schema(dataset: Dataset) -> pa.Schema:
    return pa.schema([*SCHEMA, *_extra_columns(dataset)])


def _extra_columns(dataset: Dataset) -> list[pa.Field]:
    """Columns that a maintainer added. Every split gets them, as `datasets` demands."""
    splits: list[list[Any]] = list(dataset.splits.values())
    names = dict.fromkeys(name for rows in splits for row in rows for name in row)
    fields = []
    for name in (name for name in names if name not in Row.__annotations__):
        try:
            kind = pa.array([row.get(name) for rows in splits for row in rows]).type
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise UserError(f"The column '{name}' mixes types. Give it one.") from error
        fields.append(pa.field(name, kind))
    return fields
