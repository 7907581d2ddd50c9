"""A finished dataset in memory: its rows, and what is known of how they were made."""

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

FORMAT_VERSION = 3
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


class Tag(BaseModel, frozen=True):
    """A column that describes an item, and is empty where it does not apply.

    The audit counts its values. If `sliced`, the report has a table and a filter for it.
    """

    name: str
    title: str
    description: str = ""
    sliced: bool = True
    trap: bool = False  # Its value is the label that a shortcut leads to.
    review_if_empty: bool = False  # A row without it needs a native speaker.
    review_first: tuple[str, ...] = ()  # A row with one of these values needs one most.


# Every dataset has these columns.
STANDARD_TAGS = {
    tag.name: tag
    for tag in (
        Tag(name="kind", title="Kind of reasoning", description="As the writer tagged it."),
        Tag(name="predicate", title="Predicate", description="The embedding verb.", sliced=False),
        Tag(name="predicate_class", title="Predicate class", description="Factive or the like."),
        Tag(name="operator", title="Operator", description="What the predicate stands under."),
        Tag(name="person", title="Person", description="That of the predicate's subject."),
    )
}
KNOWN_TAGS = STANDARD_TAGS | {
    tag.name: tag
    for tag in (
        Tag(
            name="premise_quality",
            title="Premise quality",
            description="Clean, slightly faulty or garbled, as a model rated the Belarusian.",
        ),
        Tag(name="lines", title="Lines", description="Of the file at `url`.", sliced=False),
        Tag(
            name="ratings",
            title="Ratings",
            description="How certain the speaker is of the hypothesis, from -3 to +3, by rater.",
            sliced=False,
        ),
        Tag(name="rating", title="Mean rating", description="It gives the label.", sliced=False),
        Tag(
            name="writer_version",
            title="Writer's version",
            description="As the service or the writer itself gave it.",
            sliced=False,
        ),
        Tag(name="edition", title="Edition", description="The part that the row comes from."),
        Tag(name="language", title="Language", description="That of the two texts."),
        Tag(name="original_id", title="Original", description="The item's id there.", sliced=False),
    )
}


class Reading(BaseModel):
    """A fresh model's answers on final rows, by row id. It played no part in choosing them."""

    reader: str
    with_premise: bool
    labels: dict[str, Label | None]
    unnatural: list[str] = []
    ablated: bool = False  # Whether the premises were under the recipe's ablation.
    model_versions: list[str] = []  # What the service or the replies said that the reader was.


class Funnel(BaseModel):
    """What became of the items. `written` is the sum of `dropped`, `reserve` and `selected`.

    `sampling` counts passages, and `unanswered` the requests for a group that gave none.
    `refused` counts groups by source, stage and the service's reason.
    """

    sampling: dict[str, int] = {}
    unanswered: int = 0
    passed_over: int = 0
    refused: dict[str, int] = {}
    unguessed: int = 0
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
            ("passages that the writer passed over", self.passed_over),
            *((f"groups refused in {where}", count) for where, count in self.refused.items()),
            ("items written", self.written),
            ("items that the guesser's filter could not check", self.unguessed),
            *((f"dropped: {reason}", count) for reason, count in self.dropped.items()),
            ("in reserve", self.reserve),
            *((f"in the {split} split", count) for split, count in self.selected.items()),
        ]
        return [(words, count) for words, count in steps if count]


class Provenance(BaseModel):
    """How a dataset was made. It lies beside the rows as `provenance.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    recipe: str = ""
    question: str = ""  # The template of the column `questions`.
    tags: list[Tag] = []
    trial: bool = False
    language: str = "be"
    original: str = ""  # For a twin, the fingerprint of the dataset that it renders.
    translator: str = ""
    description: str = ""
    authors: list[str] = []
    attribution: list[str] = []
    limits: list[str] = []
    warnings: list[str] = []
    writers: list[str] = []
    validators: list[str] = []
    funnel: Funnel = Funnel()
    readings: list[Reading] = []
    review: dict[str, Any] = {}
    # In a Hub folder, a dataset of parts has no files of its own. These name the configs.
    parts: list[str] = []
    part_of: str = ""

    @property
    def applied_review(self) -> dict[str, Any]:
        """The review that chose these rows. One that was published with an edition did not."""
        return {} if self.review.get("rows_unchanged") else self.review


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
    # Set where the premises' source text is not at hand: they are empty, and only scores can show.
    stored_fingerprint: str | None = None
    parts: "tuple[Dataset, ...]" = field(default=(), repr=False)  # Its rows are theirs, in turn.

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
        has_two = any(row["label"] == NOT_ENTAILMENT for row in self.test)
        return (Label.ENTAILMENT, NOT_ENTAILMENT) if has_two else LABELS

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
    return "" if (value := row.get(name)) is None else str(value)


def with_canary(records: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The lines of a file of labelled records. The first one carries the canary."""
    lines = list(records)
    return [{**first, "canary": CANARY} for first in lines[:1]] + lines[1:]


def json_with_canary(record: dict[str, Any]) -> str:
    """The text of a JSON file that holds labels."""
    return json.dumps({**record, "canary": CANARY}, ensure_ascii=False, indent=1)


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
