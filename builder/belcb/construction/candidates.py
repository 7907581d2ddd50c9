"""A candidate: a written group with all that was found out about it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from belcb.config import EditionPlan
from belcb.dataset import Reading
from belcb.items import GARBLED, PREMISE_QUALITIES, Group, Verdict


class Status(StrEnum):
    """What a candidate came to, unless a check in code stopped it first."""

    TEST = "test"
    VALIDATION = "validation"
    RESERVE = "reserve"
    VALIDATION_RESERVE = "validation reserve"
    REWRITTEN = "rewritten"
    NO_VERDICT = "no usable verdict"
    GARBLED = "validator found the premise garbled"
    DISPUTED = "validator disagreed"
    UNNATURAL = "validator found it unnatural"
    GUESSED = "guessed without the premise"
    REJECTED = "rejected by reviewers"


RESERVES = (Status.RESERVE, Status.VALIDATION_RESERVE)


@dataclass(eq=False)
class Candidate:
    """A group with its verdicts and guesses. `drop_reason` is the check in code that it fails."""

    group: Group
    drop_reason: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    guesses: list[Verdict] = field(default_factory=list)
    original: "Candidate | None" = None  # What it was before a correction in review.

    def objection(self, readers: int) -> str | None:
        """Why validation fails: every item needs its label, and no complaint, from all readers."""
        if self.drop_reason:
            return self.drop_reason
        if self.premise_quality == GARBLED:
            return Status.GARBLED
        if self._right(self.verdicts) < len(self.verdicts):
            return Status.DISPUTED
        if not all(verdict.natural for verdict in self.verdicts):
            return Status.UNNATURAL
        for item in self.group.items:
            if len({v.reader for v in self.verdicts if v.item_id == item.id}) < readers:
                return Status.NO_VERDICT
        return None

    @property
    def premise_quality(self) -> str:
        """The worst that a validator said of the premise, if any was asked."""
        said = {verdict.premise for verdict in self.verdicts}
        return next((quality for quality in PREMISE_QUALITIES[::-1] if quality in said), "")

    @property
    def guessability(self) -> float:
        """The share of the premise-blind guesses that were right."""
        return self._right(self.guesses) / len(self.guesses) if self.guesses else 0.0

    @property
    def guessed(self) -> bool:
        return self.guessability > 0.5

    def _right(self, answers: list[Verdict]) -> int:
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

    @property
    def unreviewed(self) -> "CandidatePool":
        plan = self.plan.model_copy(update={"rejected": [], "confirmed": []})
        return replace(self, plan=plan, candidates=[c.original or c for c in self.candidates])
