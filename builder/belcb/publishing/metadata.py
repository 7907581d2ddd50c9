"""The YAML at the top of a card, which tells `datasets` and the Hub what the files hold."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from belcb.dataset import DEFAULT_CONFIG, Dataset
from belcb.publishing.licences import overall_licence

_SIZES = {1_000: "n<1K", 10_000: "1K<n<10K", 100_000: "10K<n<100K"}


def config_name(dataset: Dataset) -> str:
    """An edition's name as a config of a Hub repository, and as a folder of results."""
    return re.sub(r"[^\w.-]+", "-", dataset.provenance.name).strip("-.") or DEFAULT_CONFIG


def data_path(split: str, config: str = DEFAULT_CONFIG) -> str:
    folder = "data" if config == DEFAULT_CONFIG else f"data/{config}"
    return f"{folder}/{split}-00000-of-00001.parquet"


def describe(datasets: Mapping[str, Dataset], folder: Path) -> dict[str, Any]:
    """`datasets` are by config, the default first. Counts and columns come from the files."""
    rows = [row for d in datasets.values() for split in d.splits.values() for row in split]
    files = {c: {split: data_path(split, c) for split in d.splits} for c, d in datasets.items()}
    names = ", ".join(dataset.provenance.name for dataset in datasets.values())
    configs: list[dict[str, Any]] = [
        {"config_name": config, "data_files": [{"split": s, "path": p} for s, p in paths.items()]}
        for config, paths in files.items()
    ]
    if configs[0]["config_name"] != DEFAULT_CONFIG:
        configs[0]["default"] = True
    size = next((name for top, name in _SIZES.items() if len(rows) < top), "100K<n<1M")
    return {
        "language": ["be"],
        "license": overall_licence({row["licence"] for row in rows}),
        "pretty_name": " ".join(f"Belarusian CB: {names}".split()),
        "task_categories": ["text-classification"],
        "task_ids": ["natural-language-inference"],
        "annotations_creators": [
            "machine-generated" if any(r["writer"] for r in rows) else "other"
        ],
        "size_categories": [size],
        "dataset_info": [_info(config, paths, folder) for config, paths in files.items()],
        "configs": configs,
    }


def _info(config: str, paths: Mapping[str, str], folder: Path) -> dict[str, Any]:
    tables = {split: pq.read_table(folder / path) for split, path in paths.items()}
    return {
        "config_name": config,
        "features": [_feature(column) for column in tables["test"].schema],
        "splits": [
            {"name": split, "num_bytes": table.nbytes, "num_examples": len(table)}
            for split, table in tables.items()
        ],
        "download_size": sum((folder / path).stat().st_size for path in paths.values()),
        "dataset_size": sum(table.nbytes for table in tables.values()),
    }


def front_matter(metadata: dict[str, Any]) -> str:
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n"


def _feature(column: pa.Field) -> dict[str, str]:
    if pa.types.is_list(column.type):
        return {"name": column.name, "sequence": str(column.type.value_type)}
    return {"name": column.name, "dtype": str(column.type)}
