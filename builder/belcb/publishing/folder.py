"""Writing a dataset as a Hub-ready folder."""

import shutil
from pathlib import Path
from typing import get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq

from belcb.dataset import DEFAULT_CONFIG, Dataset, Row, provenance_path
from belcb.errors import UserError
from belcb.files import write_text
from belcb.publishing.metadata import data_path, describe, front_matter

_TYPES = {int: pa.int64(), str: pa.string(), list[str]: pa.list_(pa.string())}
SCHEMA = pa.schema([(name, _TYPES[kind]) for name, kind in get_type_hints(Row).items()])


def write_dataset(dataset: Dataset, folder: Path, card: str = "") -> None:
    """Replace `folder` whole or not at all. `card` is the README below its metadata."""
    if folder.exists() and any(folder.iterdir()) and not (folder / provenance_path()).exists():
        raise UserError(f"{folder} holds files that belcb did not write. Choose another --out.")
    draft, retired = (folder.with_name(f".{folder.name}.{end}") for end in ("new", "old"))
    for leftover in (draft, retired):
        shutil.rmtree(leftover, ignore_errors=True)
    write_data(dataset, draft)
    write_text(draft / "README.md", front_matter(describe(dataset, draft)) + card)
    if folder.exists():
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def write_data(dataset: Dataset, folder: Path, config: str = DEFAULT_CONFIG) -> None:
    """Write one config's parquet files and its provenance."""
    for split, rows in dataset.splits.items():
        path = folder / data_path(split, config)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), path)
    write_text(folder / provenance_path(config), dataset.provenance.model_dump_json(indent=1))
