"""A candidate: a written group with all that was found out about it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import fmean
from typing import Any

from belcb.building.config import EditionPlan
from belcb.data.items import GARBLED, PREMISE_QUALITIES, Group, Verdict
from belcb.data.provenance import Reading
from belcb.data.scale import label_of


class Status(StrEnum):
    """What a candidate came to, unless a check in code stopped it first."""

    TEST = "test"
    VALIDATION = "validation"
    RESERVE = "reserve"
    VALIDATION_RESERVE = "validation reserve"
    REWRITTEN = "rewritten"
    NO_VERDICT = "no usable verdict"
    GARBLED = "validator found the premise garbled"
    NO_LABEL = "ratings came to no label"
    DISPUTED = "validator disagreed"
    UNNATURAL = "validator found it unnatural"
    GUESSED = "guessed without the premise"
    REJECTED = "rejected by reviewers"


RESERVES = (Status.RESERVE, Status.VALIDATION_RESERVE)
WIDEST_RATINGS = 2  # Raters who are further apart than this read an item differently.


@dataclass(eq=False)
class Candidate:
    """A group with its verdicts and guesses. `drop_reason` is the check in code that it fails."""

    group: Group
    drop_reason: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    guesses: list[Verdict] = field(default_factory=list)
    original: "Candidate | None" = None  # What it was before a correction in review.
    is_rated: bool = False  # Whether its verdicts are ratings, which give it its label.

    def __post_init__(self) -> None:
        self.take_label_from_ratings()

    def take_label_from_ratings(self) -> None:
        """Label the item by its mean rating, if it has one. A rated group has only one item."""
        if label := label_of(self.ratings):
            item = replace(self.group.items[0], label=label)
            self.group = replace(self.group, items=(item,))

    @property
    def ratings(self) -> list[int]:
        return [verdict.rating for verdict in self.verdicts if verdict.rating is not None]

    @property
    def rating(self) -> float | None:
        return fmean(self.ratings) if self.ratings else None

    def objection(self, readers: int) -> str | None:
        """Why validation fails: every item needs its label, and no complaint, from all readers."""
        if self.drop_reason:
            return self.drop_reason
        if self.premise_quality == GARBLED:
            return Status.GARBLED
        if self.is_rated:
            if len(self.verdicts) < max(readers, 1):
                return Status.NO_VERDICT
            if len(self.ratings) != len(self.verdicts) or not label_of(self.ratings):
                return Status.NO_LABEL
        if not self._is_agreed:
            return Status.DISPUTED
        if not all(verdict.natural for verdict in self.verdicts):
            return Status.UNNATURAL
        for item in self.group.items:
            read_by = {(v.reader, v.seat) for v in self.verdicts if v.item_id == item.id}
            if len(read_by) < readers:
                return Status.NO_VERDICT
        return None

    @property
    def _is_agreed(self) -> bool:
        if self.is_rated:
            return max(self.ratings) - min(self.ratings) <= WIDEST_RATINGS
        return self._count_correct(self.verdicts) == len(self.verdicts)

    @property
    def tags(self) -> dict[str, Any]:
        """The columns that its readers fill."""
        rated = {"ratings": self.ratings, "rating": self.rating} if self.ratings else {}
        return {"premise_quality": self.premise_quality, **rated}

    @property
    def premise_quality(self) -> str:
        """The worst that a validator said of the premise, if any was asked."""
        judged = {verdict.premise for verdict in self.verdicts}
        return next((quality for quality in reversed(PREMISE_QUALITIES) if quality in judged), "")

    @property
    def guessability(self) -> float:
        """The share of the premise-blind guesses that were right."""
        return self._count_correct(self.guesses) / len(self.guesses) if self.guesses else 0.0

    @property
    def guessed(self) -> bool:
        return self.guessability > 0.5

    def _count_correct(self, answers: list[Verdict]) -> int:
        labels = {item.id: item.label for item in self.group.items}
        return sum(answer.label == labels[answer.item_id] for answer in answers)


@dataclass(frozen=True)
class CandidatePool:
    """All that a dataset is made from. The counts go into its funnel."""

    plan: EditionPlan
    candidates: list[Candidate]
    sampling: dict[str, int] = field(default_factory=dict)
    unanswered: int = 0
    readings: list[Reading] = field(default_factory=list)
    refused: dict[str, int] = field(default_factory=dict)
    unguessed: int = 0
    passed_over: int = 0

    @property
    def unreviewed(self) -> "CandidatePool":
        plan = self.plan.model_copy(update={"rejected": [], "confirmed": []})
        return replace(self, plan=plan, candidates=[c.original or c for c in self.candidates])
