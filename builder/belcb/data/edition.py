"""An edition's frozen selection: its rows as data, and the fingerprints that guard them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.files import json_lines, read_json, read_lines, write_text
from belcb.base.paths import EditionFolder
from belcb.data.dataset import Dataset, Row, fingerprint, with_canary
from belcb.data.pinned import PinnedSource, Pointer, is_downloaded, read_articles
from belcb.data.provenance import Provenance, Reading
from belcb.data.rows import make_row

FORMAT_VERSION = 3
_DERIVED = ("index", "questions", "answer", "answer_index", "canary")


class Frozen(BaseModel):
    """selection.json, with a fingerprint for each split. The rows are in selection.jsonl."""

    format_version: int = FORMAT_VERSION
    fingerprints: dict[str, str]
    provenance: Provenance
    sources: Sequence[PinnedSource] = ()


class PublishedReview(BaseModel):
    """review.json: people's figures on the rows with this fingerprint, and each item's status."""

    format_version: int = 1
    fingerprint: str
    summary: dict[str, Any]
    status: dict[str, str]


def read_frozen(folder: EditionFolder, *, download: bool = True) -> Dataset:
    """Read an edition's frozen rows.

    Without `download`, premises whose source text is not on this machine stay empty.
    """
    if not folder.selection.exists():
        return migrate.edition_of_format_1(folder)
    remedy = f"Restore the edition's files, or run `belcb edition freeze {folder.root}`."
    frozen = read_json(folder.selection, Frozen, remedy)
    provenance = frozen.provenance.model_copy(update={"readings": stored_readings(folder)})
    provenance.name = provenance.name or folder.root.resolve().name
    has_text = download or not frozen.sources or is_downloaded(frozen.sources)
    articles = read_articles(frozen.sources) if has_text else {}
    blank = {tag.name: "" for tag in provenance.tags}
    splits: dict[str, list[Row]] = {}
    for number, record in enumerate(read_lines(folder.rows, dict[str, Any]), 1):
        try:
            rows = splits.setdefault(record.pop("split"), [])
            if pointer := record.pop("pointer", None):
                article_id, row_id = record["article_id"], record["id"]
                premise = Pointer(**pointer).text(articles, article_id, row_id) if has_text else ""
                record["premise"] = premise
            rows.append(make_row(len(rows), provenance.question, blank | record))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{folder.rows}, row {number} is damaged. {remedy}") from error
    dataset = checked(Dataset(splits, provenance), frozen.fingerprints, folder, has_text=has_text)
    return with_review(dataset, folder)


def with_review(dataset: Dataset, folder: EditionFolder) -> Dataset:
    """Add the edition's published review, if it is of these rows and they have no other."""
    if folder.review.exists() and not dataset.provenance.review:
        review = read_json(folder.review, PublishedReview, "Restore or remove it.")
        if review.fingerprint == dataset.fingerprint:
            dataset.provenance.review = review.summary
            for row in dataset.all_rows:
                row["review"] = review.status.get(row["id"], row["review"])
    return dataset


def checked(
    dataset: Dataset, stored: Mapping[str, str], folder: EditionFolder, *, has_text: bool
) -> Dataset:
    """Check the rows against the stored fingerprints. Without premises, trust the stored one."""
    if not has_text:
        return replace(dataset, stored_fingerprint=stored["test"])
    if fingerprints(dataset) != stored:
        raise UserError(
            f"The rows in {folder.root} do not match their fingerprint. "
            "Restore the files, or run `belcb edition freeze` on it."
        )
    return dataset


def fingerprints(dataset: Dataset) -> dict[str, str]:
    return {split: fingerprint(rows) for split, rows in dataset.splits.items()}


def write_frozen(
    folder: EditionFolder,
    dataset: Dataset,
    sources: Sequence[PinnedSource],
    pointers: Mapping[str, Pointer],
) -> None:
    """Write the selection. A premise that is in `pointers` is stored as a pointer, not as text."""
    records = []
    for split, rows in dataset.splits.items():
        for row in rows:
            record = {k: value for k, value in row.items() if value != "" and k not in _DERIVED}
            if row["premise"] in pointers:
                record["pointer"] = pointers[str(record.pop("premise"))].model_dump()
            records.append({"split": split, **record})
    provenance = dataset.provenance.model_copy(update={"readings": []})
    if provenance.name == folder.root.resolve().name:
        provenance.name = ""  # The name follows the folder's.
    frozen = Frozen(fingerprints=fingerprints(dataset), provenance=provenance, sources=sources)
    write_text(folder.rows, json_lines(with_canary(records)))
    write_text(folder.selection, frozen.model_dump_json(indent=1) + "\n")


def stored_readings(folder: EditionFolder) -> list[Reading]:
    paths = sorted(folder.readings.glob("*.json"))
    return [read_json(path, Reading, "Restore or remove it.") for path in paths]
