"""The YAML at the top of a card, which tells `datasets` and the Hub what the files hold."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from belcb.dataset import DEFAULT_CONFIG, Dataset

_SIZES = {1_000: "n<1K", 10_000: "1K<n<10K", 100_000: "10K<n<100K"}


def data_path(split: str, config: str = DEFAULT_CONFIG) -> str:
    folder = "data" if config == DEFAULT_CONFIG else f"data/{config}"
    return f"{folder}/{split}-00000-of-00001.parquet"


def describe(dataset: Dataset, folder: Path, config: str = DEFAULT_CONFIG) -> dict[str, Any]:
    """Metadata for one config. Counts and columns come from the files, so they cannot go stale."""
    files = {split: folder / data_path(split, config) for split in dataset.splits}
    tables = {split: pq.read_table(path) for split, path in files.items()}
    licences = {row["licence"] for rows in dataset.splits.values() for row in rows}
    rows = sum(map(len, tables.values()))
    return {
        "language": ["be"],
        "license": (licences.pop() or "unknown") if len(licences) == 1 else "other",
        "pretty_name": f"Belarusian CB: {dataset.name}",
        "task_categories": ["text-classification"],
        "task_ids": ["natural-language-inference"],
        "annotations_creators": ["machine-generated"],
        "size_categories": [next((n for top, n in _SIZES.items() if rows < top), "100K<n<1M")],
        "dataset_info": [
            {
                "config_name": config,
                "features": [_feature(column) for column in tables["test"].schema],
                "splits": [
                    {"name": split, "num_bytes": table.nbytes, "num_examples": len(table)}
                    for split, table in tables.items()
                ],
                "download_size": sum(path.stat().st_size for path in files.values()),
                "dataset_size": sum(table.nbytes for table in tables.values()),
            }
        ],
        "configs": [
            {
                "config_name": config,
                "data_files": [{"split": s, "path": data_path(s, config)} for s in files],
            }
        ],
    }


def front_matter(metadata: dict[str, Any]) -> str:
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n\n"


def _feature(column: pa.Field) -> dict[str, str]:
    if pa.types.is_list(column.type):
        return {"name": column.name, "sequence": str(column.type.value_type)}
    return {"name": column.name, "dtype": str(column.type)}
