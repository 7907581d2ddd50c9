"""Reading a dataset folder: a workspace's, one made by hand, or a Hub repository's."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from belcb.base.errors import UserError, explain
from belcb.base.files import read_json, too_deep
from belcb.base.paths import HUB_REPO
from belcb.base.tables.formats import json_records
from belcb.data.core import combine
from belcb.data.dataset import DEFAULT_CONFIG, SPLITS, Dataset, Row, provenance_path
from belcb.data.provenance import Provenance
from belcb.data.rows import complete_row, shared_wording

HUB_ID = re.compile(rf"(?P<repo>{HUB_REPO.pattern})(?::(?P<config>[\w.-]+))?(?:@(?P<revision>.+))?")
# Only our splits, so that naming some other, huge dataset by mistake downloads little.
DATASET_FILES = [
    "README.md",
    "provenance*",
    *(f"{place}{split}[-.]*" for place in ("", "data/", "data/*/") for split in SPLITS),
]

logger = logging.getLogger(__name__)


class _CardConfig(BaseModel, coerce_numbers_to_str=True):
    config_name: str
    default: bool | None = None


_CONFIGS = TypeAdapter(list[_CardConfig])


def read_folder(folder: Path, config: str | None = None, *, extra_columns: bool = False) -> Dataset:
    """Read and check every row. A folder made by hand needs only the columns that are scored."""
    if config is None:
        config = DEFAULT_CONFIG if split_files(folder, "test") else config_names(folder)[0]
    elif config not in (names := config_names(folder)):
        raise UserError(f"{folder} has no config '{config}'. Choose from: {', '.join(names)}.")
    provenance = Provenance(name=folder.resolve().name)
    path = folder / provenance_path(config)
    if path.exists():
        provenance = read_json(path, Provenance, "Build it again.")
    if provenance.parts:
        parts = [_read_part(folder, part, extra_columns) for part in provenance.parts]
        return combine(provenance, parts)
    return _read_rows(folder, config, provenance, extra_columns)


def _read_part(folder: Path, config: str, extra_columns: bool) -> Dataset:
    path = folder / provenance_path(config)
    if not path.exists():
        raise UserError(f"{path} is missing. Restore it.")
    part = _read_rows(folder, config, read_json(path, Provenance, "Restore it."), extra_columns)
    return replace(part, path=f"{folder.absolute()}:{config}")


def _read_rows(folder: Path, config: str, provenance: Provenance, extra_columns: bool) -> Dataset:
    splits = {
        split: _read_split(split_files(folder, split, config), provenance, extra_columns)
        for split in SPLITS
    }
    if not splits["test"]:
        raise UserError(
            f"{folder} holds no test rows (data/test-*.parquet or test.jsonl). "
            "Finish `belcb build` first, or name another folder."
        )
    if provenance.part_of:  # A part's files have the whole dataset's indices, so renumber.
        provenance.part_of = ""
        for rows in splits.values():
            for index, row in enumerate(rows):
                row["index"] = index
    return Dataset({split: rows for split, rows in splits.items() if rows}, provenance)


def config_names(folder: Path) -> list[str]:
    """The configs that the folder's card lists, the default one first."""
    from huggingface_hub import DatasetCard

    card = folder / "README.md"
    text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    if not text.lstrip().startswith("---"):
        return [DEFAULT_CONFIG]
    where = f"The metadata at the top of {card}"
    try:
        configs = _CONFIGS.validate_python(DatasetCard(text).data.get("configs") or [])
    except RecursionError:
        raise too_deep(where) from None
    except (TypeError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"{where} is damaged. Fix it.") from error
    configs.sort(key=lambda config: config.config_name != DEFAULT_CONFIG and not config.default)
    return [config.config_name for config in configs] or [DEFAULT_CONFIG]


def read_hub(repo: str, config: str | None, revision: str | None, extra_columns: bool) -> Dataset:
    from belcb.base import hub

    try:
        folder = hub.download(repo, revision, DATASET_FILES)
    except UserError as error:
        raise UserError(f"'{repo}' is no folder here. {error}") from error
    names = config_names(folder)
    address = f"{repo}:{config}" if config else repo
    if config and config not in names:
        raise UserError(f"{repo} has no config '{config}'. Choose from: {', '.join(names)}.")
    config = config or names[0]
    has_provenance = (folder / provenance_path(config)).exists()
    if not has_provenance and not split_files(folder, "test", config):
        raise UserError(f"{address} has no test rows of this benchmark. Check the name.")
    dataset = read_folder(folder, config, extra_columns=extra_columns)
    if not has_provenance:
        dataset.provenance.name = repo.partition("/")[2] if config == DEFAULT_CONFIG else config
    parts = tuple(
        replace(part, revision=folder.name, address=f"{repo}:{part.config_name}", path=None)
        for part in dataset.parts
    )
    return replace(dataset, revision=folder.name, address=address, parts=parts)


def split_files(folder: Path, split: str, config: str = DEFAULT_CONFIG) -> list[Path]:
    places = [folder / "data", folder] if config == DEFAULT_CONFIG else [folder / "data" / config]
    for place in places:
        for pattern in (f"{split}-[0-9]*.parquet", f"{split}.parquet", f"{split}.jsonl"):
            if files := sorted(place.glob(pattern)):
                return files
    return []


def _read_split(files: list[Path], provenance: Provenance, extra_columns: bool) -> list[Row]:
    records = [
        (f"{path}, row {number}", record)
        for path in files
        for number, record in enumerate(_records(path), 1)
        if record
    ]
    wording = provenance.question or shared_wording(record for _, record in records)
    rows: list[Row] = []
    first_seen: dict[object, str] = {}  # Where each index, id and pair of texts first stood.
    for where, record in records:
        try:
            row = complete_row(record, wording)
            for key in (f"index {row['index']}", f"id {row['id']}"):
                first = first_seen.setdefault(key, where)
                if first != where:
                    raise ValueError(f"{key} is used twice: it repeats {first}")
        except (TypeError, ValueError) as error:
            cause = explain(error) if isinstance(error, ValidationError) else error
            raise UserError(f"{where}: {cause}. Fix or remove the row.") from error
        first = first_seen.setdefault((row["premise"], row["hypothesis"]), where)
        if first != where:
            logger.warning("%s has the same texts as %s, so they count twice.", where, first)
        cells = {tag.name: record.get(tag.name) for tag in provenance.tags}
        tags = {name: "" if cell is None else cell for name, cell in cells.items()}
        extra = record if extra_columns else tags
        rows.append(cast(Row, row | extra | row))  # The row's columns come first, and win.
    return rows


def _records(path: Path) -> Iterable[Any]:
    if path.suffix == ".jsonl":
        return json_records(path)
    import pyarrow.parquet

    try:
        return list(pyarrow.parquet.read_table(path).to_pylist())
    except pyarrow.ArrowInvalid as error:
        raise UserError(f"{path} cannot be read ({error}). Fix or rebuild it.") from error
