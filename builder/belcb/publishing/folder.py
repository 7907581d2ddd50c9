"""Writing a dataset as a Hub-ready folder: parquet files, provenance and the card's metadata."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Features, SplitDict, SplitInfo
from datasets.info import DatasetInfo, DatasetInfosDict
from huggingface_hub import DatasetCardData

from belcb.corpus.licences import overall_licence
from belcb.dataset import DEFAULT_CONFIG, SPLITS, Dataset, Row, provenance_path
from belcb.errors import UserError
from belcb.files import write_text
from belcb.loading.folder import read_folder, split_files
from belcb.loading.frozen import fingerprints

_SIZES = {1_000: "n<1K", 10_000: "1K<n<10K", 100_000: "10K<n<100K"}
_TYPES = {int: pa.int64(), str: pa.string(), list[str]: pa.list_(pa.string())}
SCHEMA = pa.schema([(name, _TYPES[kind]) for name, kind in get_type_hints(Row).items()])


def data_path(split: str, config: str = DEFAULT_CONFIG) -> str:
    folder = "data" if config == DEFAULT_CONFIG else f"data/{config}"
    return f"{folder}/{split}-00000-of-00001.parquet"


def write_repository(configs: Mapping[str, Dataset], folder: Path, card: str) -> None:
    """Write each config's files, the default one first, and `card` below their metadata."""
    rows = [row for dataset in configs.values() for row in dataset.all_rows]
    names = ", ".join(dataset.provenance.name for dataset in configs.values())
    listed: list[dict[str, Any]] = [
        {"config_name": c, "data_files": [{"split": s, "path": data_path(s, c)} for s in d.splits]}
        for c, d in configs.items()
    ]
    if listed[0]["config_name"] != DEFAULT_CONFIG:
        listed[0]["default"] = True
    # The Hub takes bare ISO codes as `language`, and those with a script under another key.
    codes = [dataset.provenance.language.partition("-") for dataset in configs.values()]
    scripts = {f"{language}-{script.title()}" for language, _, script in codes if script}
    metadata = DatasetCardData(
        language=sorted({language for language, _, _ in codes}),
        language_bcp47=sorted(scripts) or None,
        license=overall_licence({row["licence"] for row in rows}),
        pretty_name=" ".join(f"Belarusian CB: {names}".split()),
        task_categories=["text-classification"],
        task_ids=["natural-language-inference"],
        annotations_creators=["machine-generated" if any(r["writer"] for r in rows) else "other"],
        size_categories=[next((n for top, n in _SIZES.items() if len(rows) < top), "100K<n<1M")],
        configs=listed,
    )
    infos = {config: _write_config(dataset, folder, config) for config, dataset in configs.items()}
    DatasetInfosDict(infos).to_dataset_card_data(metadata)
    write_text(folder / "README.md", f"---\n{metadata.to_yaml()}\n---\n\n{card}")


def write_dataset(dataset: Dataset, folder: Path, card: str = "") -> None:
    """Replace `folder` whole or not at all. `card` is the README below its metadata.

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
    write_repository({DEFAULT_CONFIG: dataset}, draft, card)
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


def _write_config(dataset: Dataset, folder: Path, config: str) -> DatasetInfo:
    schema, splits, size = pa.schema([*SCHEMA, *_extra_columns(dataset)]), SplitDict(), 0
    for split, rows in dataset.splits.items():
        path, table = folder / data_path(split, config), pa.Table.from_pylist(rows, schema)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path)
        splits.add(SplitInfo(split, table.nbytes, len(table)))
        size += path.stat().st_size
    write_text(folder / provenance_path(config), dataset.provenance.model_dump_json(indent=1))
    sizes = {"download_size": size, "dataset_size": sum(s.num_bytes for s in splits.values())}
    return DatasetInfo(features=Features.from_arrow_schema(schema), splits=splits, **sizes)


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
