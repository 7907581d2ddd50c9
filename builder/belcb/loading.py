"""Opening a dataset, whatever names it: an edition, a workspace, a folder or a Hub id."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from belcb.dataset import (
    DEFAULT_CONFIG,
    FORMAT_VERSION,
    SPLITS,
    Dataset,
    Provenance,
    Row,
    option_labels,
    provenance_path,
)
from belcb.errors import UserError, explain
from belcb.items import LETTERS, Item, parse_label
from belcb.resources import edition_names, find_edition
from belcb.workspace import Workspace

DATASET_VARIABLE = "BELCB_DATASET"
DEFAULT_DATASET = "starter"

_HUB_ID = re.compile(
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<config>[\w.-]+))?(?:@(?P<revision>.+))?"
)
_REQUIRED = ("index", "questions", "options", "answer_index", "premise", "hypothesis")
_ROW = TypeAdapter(Row)


def load_dataset(spec: str) -> Dataset:
    """An edition's name wins over a folder of that name: write `./open` for the folder."""
    if edition := find_edition(spec):
        from belcb.construction.editions import edition_dataset

        return edition_dataset(edition)
    path = Path(spec).expanduser()
    if path.is_dir():
        inner = Workspace(path).dataset
        return read_folder(inner if inner.is_dir() else path)
    if not path.exists() and (hub := _HUB_ID.fullmatch(spec)):
        return _read_hub(hub["repo"], hub["config"], hub["revision"])
    raise UserError(
        f"No dataset '{spec}'. Give an edition ({', '.join(edition_names())}), a workspace, "
        "a dataset folder or a Hub id such as org/name."
    )


def read_folder(folder: Path, config: str = DEFAULT_CONFIG) -> Dataset:
    """Read and check every row. A folder made by hand needs only the columns that are scored."""
    found = {split: _read_split(_files(folder, split, config)) for split in SPLITS}
    if not found["test"]:
        raise UserError(
            f"{folder} holds no test rows (data/test-*.parquet or test.jsonl). "
            "Finish `belcb build` first, or name another folder."
        )
    splits = {split: rows for split, rows in found.items() if rows}
    return Dataset(splits, _read_provenance(folder / provenance_path(config), folder))


def _read_hub(repo: str, config: str | None, revision: str | None) -> Dataset:
    from huggingface_hub import DatasetCard, snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    wanted = ["README.md", "data/*", "provenance*", *(f"{split}.*" for split in SPLITS)]
    try:
        folder = Path(
            snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=wanted)
        )
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        raise UserError(
            f"'{repo}' is no folder here, and the Hub did not give it ({type(error).__name__}). "
            "Check the name and the connection, and set HF_TOKEN for a private dataset."
        ) from error
    card = folder / "README.md"
    configs = (DatasetCard.load(card).data.get("configs") if card.exists() else None) or []
    names = [c["config_name"] for c in sorted(configs, key=lambda c: not c.get("default"))]
    if config is None:
        config = names[0] if names and DEFAULT_CONFIG not in names else DEFAULT_CONFIG
    elif config not in names:
        raise UserError(f"{repo} has no config '{config}'. Choose from: {', '.join(names)}.")
    dataset = read_folder(folder, config)
    if not (folder / provenance_path(config)).exists():
        dataset.provenance.name = repo
    return Dataset(dataset.splits, dataset.provenance, revision=folder.name)


def _files(folder: Path, split: str, config: str) -> list[Path]:
    places = [folder / "data", folder] if config == DEFAULT_CONFIG else [folder / "data" / config]
    for place in places:
        for pattern in (f"{split}-[0-9]*.parquet", f"{split}.parquet", f"{split}.jsonl"):
            if files := sorted(place.glob(pattern)):
                return files
    return []


def _read_split(files: list[Path]) -> list[Row]:
    rows: dict[int, Row] = {}
    for path in files:
        try:
            read = pq.read_table if path.suffix == ".parquet" else pyarrow.json.read_json
            records = read(path).to_pylist()
        except pa.ArrowInvalid as error:
            raise UserError(f"{path} cannot be read ({error}). Build it again.") from error
        for number, record in enumerate(records, 1):
            try:
                row = _complete(record)
                if rows.setdefault(row["index"], row) is not row:
                    raise ValueError(f"index {row['index']} is used twice")
            except (TypeError, ValueError) as error:
                cause = explain(error) if isinstance(error, ValidationError) else error
                raise UserError(f"{path}, row {number}: {cause}. Mend the row.") from error
    return list(rows.values())


def _complete(record: dict[str, Any]) -> Row:
    """Fill in the columns that follow from others, and refuse a row that disagrees with itself."""
    given = {name: value for name, value in record.items() if value not in (None, "")}
    if missing := [name for name in _REQUIRED if name not in given]:
        raise ValueError(f"no {', '.join(missing)}")
    if (position := given["answer_index"]) not in range(len(LETTERS)):
        raise ValueError(f"answer_index is {position!r}, not 0, 1 or 2")
    label, letter = option_labels(given["options"])[position], LETTERS[position]
    if (
        given.get("answer", letter) != letter
        or parse_label(str(given.get("label", label))) != label
    ):
        raise ValueError("answer, answer_index and label disagree")
    item_id = str(given.get("id") or Item(given["premise"], given["hypothesis"], label).id)
    # Rows on one premise are not independent, so without ids the premise is the cluster.
    group_id = str(given.get("group_id") or Item(given["premise"], "", label).id)
    known = {"answer": letter, "label": label.value, "id": item_id, "group_id": group_id}
    known["article_id"] = str(given.get("article_id", group_id))
    blank = dict.fromkeys(Row.__annotations__, "")
    return _ROW.validate_python({**blank, "review": "none", **given, **known})


def _read_provenance(path: Path, folder: Path) -> Provenance:
    if not path.exists():
        return Provenance(name=folder.resolve().name)
    try:
        provenance = Provenance.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(f"{path} is damaged ({explain(error)}). Build it again.") from error
    if provenance.format_version > FORMAT_VERSION:
        raise UserError(f"{path} has dataset format {provenance.format_version}. Upgrade belcb.")
    return provenance
