"""How a dataset was made: its models, what became of its candidates, and fresh readings."""

from typing import Any

from pydantic import BaseModel

from belcb.data.items import Label
from belcb.data.tags import Tag

FORMAT_VERSION = 3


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
        """The non-zero counts in the order of the build, each with its description."""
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
        return [(description, count) for description, count in steps if count]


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
