"""A finished dataset in memory: its rows, and what is known of how they were made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from typing_extensions import TypedDict

from belcb.items import BELARUSIAN, Label, digest, parse_label

FORMAT_VERSION = 1
DEFAULT_CONFIG = "default"
SPLITS = ("test", "validation")
CANARY = "BELARUSIAN CB: DO NOT TRAIN ON THIS DATA. GUID 6f0c1d52-93b7-4e8a-b5d4-2a7e41c9f863"


class Row(TypedDict):
    """OZ Eval's five columns, then ours. A column that does not apply to a row is empty."""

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


class Reading(BaseModel):
    """A fresh model's answers on final rows, by row id. It played no part in choosing them."""

    reader: str
    with_premise: bool
    labels: dict[str, Label | None]
    unnatural: list[str] = []


class Funnel(BaseModel):
    """What became of the items: `written` is the sum of `dropped`, `reserve` and `selected`.

    `sampling` counts passages, and `unanswered` the requests for a group that gave none.
    """

    sampling: dict[str, int] = {}
    unanswered: int = 0
    written: int = 0
    dropped: dict[str, int] = {}
    dropped_by_label: dict[str, int] = {}
    reserve: int = 0
    selected: dict[str, int] = {}

    def steps(self) -> list[tuple[str, int]]:
        """The counts in the order of the build, each with its words."""
        steps = [
            *((f"sampling: {name}", count) for name, count in self.sampling.items()),
            ("groups never written: no usable reply", self.unanswered),
            ("items written", self.written),
            *((f"dropped: {reason}", count) for reason, count in self.dropped.items()),
            ("in reserve", self.reserve),
            *((f"in the {split} split", count) for split, count in self.selected.items()),
        ]
        return [(words, count) for words, count in steps if count]


class Provenance(BaseModel):
    """Stored beside the rows as `provenance.json`. The card is drawn from the two."""

    format_version: int = FORMAT_VERSION
    name: str
    recipe: str = ""
    description: str = ""
    attribution: list[str] = []
    limits: list[str] = []
    warnings: list[str] = []
    writers: list[str] = []
    validators: list[str] = []
    funnel: Funnel = Funnel()
    readings: list[Reading] = []
    review: dict[str, Any] = {}


@dataclass(frozen=True)
class Dataset:
    """A dataset that came from the Hub has its commit as `revision`, and goes by its `address`."""

    splits: dict[str, list[Row]]
    provenance: Provenance
    revision: str | None = None
    address: str = ""

    @property
    def name(self) -> str:
        return self.address or self.provenance.name

    @property
    def test(self) -> list[Row]:
        return self.splits["test"]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.test)


def provenance_path(config: str = DEFAULT_CONFIG) -> str:
    return "provenance.json" if config == DEFAULT_CONFIG else f"provenance/{config}.json"


def fingerprint(rows: Sequence[Row]) -> str:
    """Changes with whatever can change a score or its error bar, and not with review status."""
    scored = [(r["questions"], r["options"], r["answer_index"], r["article_id"]) for r in rows]
    return digest(scored)[:16]


def option_labels(options: Sequence[str]) -> list[Label]:
    """The label behind each letter."""
    labels = [label for option in options if (label := parse_label(option))]
    if sorted(labels) != sorted(BELARUSIAN) or len(options) != len(labels):
        raise ValueError(f"the options must be {', '.join(BELARUSIAN.values())} in some order")
    return labels
