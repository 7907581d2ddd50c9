"""Opening a dataset, whatever names it: an edition, a workspace, a folder or a Hub id."""

import re
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
import yaml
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

_HUB_ID = re.compile(
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<config>[\w.-]+))?(?:@(?P<revision>.+))?"
)
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_REQUIRED = ("index", "questions", "options", "answer_index", "premise", "hypothesis")
_ROW = TypeAdapter(Row)


def load_dataset(spec: str, *, extra_columns: bool = False) -> Dataset:
    """An edition's name wins over a folder of that name: write `./open` for the folder.

    With `extra_columns`, rows keep the columns that `Row` does not have.
    """
    if edition := find_edition(spec):
        from belcb.construction.editions import edition_dataset

        return edition_dataset(edition)
    path = Path(spec).expanduser()
    if path.is_dir():
        inner = Workspace(path).dataset
        return read_folder(inner if inner.is_dir() else path, extra_columns=extra_columns)
    if not path.exists() and (hub := _HUB_ID.fullmatch(spec)):
        return _read_hub(hub["repo"], hub["config"], hub["revision"], extra_columns)
    raise UserError(
        f"No dataset '{spec}'. Give an edition ({', '.join(edition_names())}), a workspace, "
        "a dataset folder or a Hub id such as org/name."
    )


def is_hub_id(spec: str) -> bool:
    return bool(_HUB_ID.fullmatch(spec))


def read_folder(folder: Path, config: str | None = None, *, extra_columns: bool = False) -> Dataset:
    """Read and check every row. A folder made by hand needs only the columns that are scored."""
    if config is None:
        plain = _files(folder, "test", DEFAULT_CONFIG)
        config = DEFAULT_CONFIG if plain else config_names(folder)[0]
    found = {split: _read_split(_files(folder, split, config), extra_columns) for split in SPLITS}
    if not found["test"]:
        raise UserError(
            f"{folder} holds no test rows (data/test-*.parquet or test.jsonl). "
            "Finish `belcb build` first, or name another folder."
        )
    splits = {split: rows for split, rows in found.items() if rows}
    return Dataset(splits, _read_provenance(folder / provenance_path(config), folder))


def config_names(folder: Path) -> list[str]:
    """The configs that the folder's card lists, the default one first."""
    card = folder / "README.md"
    text = card.read_text(encoding="utf-8-sig", errors="replace") if card.is_file() else ""
    try:
        metadata = yaml.safe_load(found[1]) if (found := _FRONT_MATTER.match(text)) else None
        configs = sorted((metadata or {}).get("configs") or (), key=lambda c: not _is_default(c))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UserError(f"The metadata at the top of {card} is damaged. Mend it.") from error
    return [str(config["config_name"]) for config in configs] or [DEFAULT_CONFIG]


def _is_default(config: dict[str, Any]) -> bool:
    return config["config_name"] == DEFAULT_CONFIG or bool(config.get("default"))


def _read_hub(repo: str, config: str | None, revision: str | None, extra_columns: bool) -> Dataset:
    from belcb.publishing import hub

    try:
        with hub.explained(repo):
            folder = hub.download(repo, revision, hub.DATASET_FILES)
    except UserError as error:
        raise UserError(f"'{repo}' is no folder here. {error}") from error
    names, address = config_names(folder), f"{repo}:{config}" if config else repo
    if config and config not in names:
        raise UserError(f"{repo} has no config '{config}'. Choose from: {', '.join(names)}.")
    config = config or names[0]
    if not _files(folder, "test", config):
        raise UserError(f"{address} has no test rows of this benchmark. Check the name.")
    dataset = read_folder(folder, config, extra_columns=extra_columns)
    if not (folder / provenance_path(config)).exists():
        dataset.provenance.name = repo.partition("/")[2] if config == DEFAULT_CONFIG else config
    return Dataset(dataset.splits, dataset.provenance, revision=folder.name, address=address)


def _files(folder: Path, split: str, config: str) -> list[Path]:
    places = [folder / "data", folder] if config == DEFAULT_CONFIG else [folder / "data" / config]
    for place in places:
        for pattern in (f"{split}-[0-9]*.parquet", f"{split}.parquet", f"{split}.jsonl"):
            if files := sorted(place.glob(pattern)):
                return files
    return []


def _read_split(files: list[Path], extra_columns: bool) -> list[Row]:
    rows: dict[int, Row] = {}
    for path in files:
        try:
            read = pq.read_table if path.suffix == ".parquet" else pyarrow.json.read_json
            records = read(path).to_pylist()
        except pa.ArrowInvalid as error:
            raise UserError(f"{path} cannot be read ({error}). Mend or rebuild it.") from error
        for number, record in enumerate(records, 1):
            try:
                row = cast(Row, record | _complete(record)) if extra_columns else _complete(record)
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
    positions = [str(number) for number in range(len(LETTERS))]
    if (written := str(given["answer_index"]).removesuffix(".0")) not in positions:
        raise ValueError(f"answer_index is {given['answer_index']!r}, not 0, 1 or 2")
    position = given["answer_index"] = int(written)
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
