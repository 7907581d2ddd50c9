"""A finished dataset in memory: its rows by split, and their fingerprint."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel
from typing_extensions import TypedDict

from belcb.base.hashing import digest
from belcb.data.items import BELARUSIAN, LABELS, NOT_ENTAILMENT, Label, collapse, parse_label
from belcb.data.provenance import Provenance
from belcb.data.tags import STANDARD_TAGS, Tag

DEFAULT_CONFIG = "default"
SPLITS = ("test", "validation")
CANARY = "BELARUSIAN CB: DO NOT TRAIN ON THIS DATA. GUID 6f0c1d52-93b7-4e8a-b5d4-2a7e41c9f863"


class Row(TypedDict):
    """OZ Eval's five columns, then ours. Tags other than these five follow as more columns."""

    index: int
    questions: str
    options: list[str]
    answer: str
    answer_index: int
    id: str
    premise: str
    hypothesis: str
    label: str
    group_id: str
    article_id: str
    source: str
    url: str
    licence: str
    review: str
    kind: str
    predicate: str
    predicate_class: str
    operator: str
    person: str
    revision: str
    writer: str
    validator: str
    canary: str


class DatasetRef(BaseModel):
    """Which dataset a result is on. It describes the whole test split, also after `--limit`.

    A dataset from the Hub has its id as `name` and its commit as `revision`.
    """

    name: str
    fingerprint: str
    rows: int
    revision: str | None = None
    trial: bool = False
    path: str | None = None  # What opens a dataset that lies on the user's machine.


@dataclass(frozen=True)
class Dataset:
    """Rows by split. One from the Hub has its commit as `revision`, and goes by its `address`."""

    splits: dict[str, list[Row]] = field(repr=False)
    provenance: Provenance
    revision: str | None = None
    address: str = ""
    path: str | None = field(default=None, compare=False)
    # Set when the source text is not on this machine. Premises are then empty: only scores show.
    stored_fingerprint: str | None = None
    parts: "tuple[Dataset, ...]" = field(default=(), repr=False)  # It has their rows, in order.

    @property
    def name(self) -> str:
        return self.address or self.provenance.name

    @property
    def test(self) -> list[Row]:
        return self.splits["test"]

    @property
    def all_rows(self) -> list[Row]:
        return [row for split in self.splits.values() for row in split]

    @property
    def fingerprint(self) -> str:
        return self.stored_fingerprint or fingerprint(self.test)

    @property
    def has_text(self) -> bool:
        return not self.stored_fingerprint

    @cached_property
    def labels(self) -> tuple[str, ...]:
        is_two_way = any(row["label"] == NOT_ENTAILMENT for row in self.test)
        return (Label.ENTAILMENT, NOT_ENTAILMENT) if is_two_way else LABELS

    @property
    def chance(self) -> float:
        return 1 / len(self.labels)

    def collapse(self, label: str | None) -> Any:
        """A three-way answer as this dataset labels it."""
        return collapse(label, self.labels)

    @property
    def ref(self) -> DatasetRef:
        return DatasetRef(
            name=self.name,
            fingerprint=self.fingerprint,
            rows=len(self.test),
            revision=self.revision,
            trial=self.provenance.trial,
            path=self.path,
        )

    @property
    def config_name(self) -> str:
        """Its name as a config of a Hub repository, and as a folder of results."""
        return re.sub(r"[^\w.-]+", "-", self.provenance.name).strip("-.") or DEFAULT_CONFIG

    @cached_property
    def tags(self) -> list[Tag]:
        """The tags that some test row has."""
        known = {tag.name: tag for tag in self.provenance.tags}
        known |= {name: tag for name, tag in STANDARD_TAGS.items() if name not in known}
        return [tag for name, tag in known.items() if any(tag_of(r, name) for r in self.test)]

    def to_pandas(self, split: str = "test") -> Any:
        """One split as a `pandas.DataFrame`."""
        import pandas

        return pandas.DataFrame(self.splits[split])

    def to_datasets(self, split: str = "test") -> Any:
        """One split as a `datasets.Dataset`."""
        import datasets

        return datasets.Dataset.from_list(self.splits[split])


def tag_of(row: Row, name: str) -> str:
    value = row.get(name)
    return "" if value is None else str(value)


def with_canary(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The lines of a file of labelled records. The first one carries the canary."""
    lines = list(records)
    if lines:
        lines[0] = {**lines[0], "canary": CANARY}
    return lines


def json_with_canary(record: dict[str, Any]) -> str:
    """The text of a JSON file that holds labels."""
    return json.dumps({**record, "canary": CANARY}, ensure_ascii=False, indent=1)


def provenance_path(config: str = DEFAULT_CONFIG) -> str:
    return "provenance.json" if config == DEFAULT_CONFIG else f"provenance/{config}.json"


def fingerprint(rows: Sequence[Row]) -> str:
    """A hash of whatever can change a score or its error bar. Review status is not part of it."""
    scored = [(r["questions"], r["options"], r["answer_index"], r["article_id"]) for r in rows]
    return digest(scored)[:16]


def option_labels(options: Sequence[str]) -> list[Label]:
    """The label behind each letter."""
    labels = [label for option in options if (label := parse_label(option))]
    if sorted(labels) != sorted(BELARUSIAN) or len(options) != len(labels):
        raise ValueError(f"the options must be {', '.join(BELARUSIAN.values())} in some order")
    return labels
