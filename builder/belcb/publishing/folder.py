"""Writing a dataset as a Hub-ready folder."""

import shutil
from pathlib import Path
from typing import Any, get_type_hints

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
    write_text(draft / "README.md", front_matter(describe({DEFAULT_CONFIG: dataset}, draft)) + card)
    if folder.exists():
        folder.rename(retired)
    draft.rename(folder)
    shutil.rmtree(retired, ignore_errors=True)


def write_data(dataset: Dataset, folder: Path, config: str = DEFAULT_CONFIG) -> None:
    """Write one config's parquet files and its provenance."""
    schema = pa.schema([*SCHEMA, *_extra_columns(dataset)])
    for split, rows in dataset.splits.items():
        path = folder / data_path(split, config)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, schema), path)
    write_text(folder / provenance_path(config), dataset.provenance.model_dump_json(indent=1))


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
        if pa.types.is_nested(kind.value_type if pa.types.is_list(kind) else kind):
            raise UserError(f"The column '{name}' is nested. Use plain values or lists of them.")
        fields.append(pa.field(name, kind))
    return fields
