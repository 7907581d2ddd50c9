"""A candidate: a written group with all that was found out about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pydantic import TypeAdapter

from belcb.errors import UserError
from belcb.files import write_text
from belcb.items import Group, Verdict


class Fate(StrEnum):
    """What a candidate came to, unless a check in code stopped it first."""

    TEST = "test"
    VALIDATION = "validation"
    RESERVE = "reserve"
    VALIDATION_RESERVE = "validation reserve"
    REWRITTEN = "rewritten"
    NO_VERDICT = "no usable verdict"
    DISPUTED = "validator disagreed"
    UNNATURAL = "validator found it unnatural"
    GUESSED = "guessed without the premise"
    REJECTED = "rejected by reviewers"


@dataclass
class Candidate:
    """`fault` is why it cannot be used, and `fate` where it ended: a `Fate` or that fault."""

    group: Group
    fault: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)
    guesses: list[Verdict] = field(default_factory=list)
    fate: str = ""

    def objection(self, readers: int) -> str | None:
        """Why validation fails: every item needs its label, and no complaint, from all readers."""
        if self.fault:
            return self.fault
        if self._right(self.verdicts) < len(self.verdicts):
            return Fate.DISPUTED
        if not all(verdict.natural for verdict in self.verdicts):
            return Fate.UNNATURAL
        for item in self.group.items:
            if len({v.reader for v in self.verdicts if v.item_id == item.id}) < readers:
                return Fate.NO_VERDICT
        return None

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


_CANDIDATE = TypeAdapter(Candidate)


def write_candidates(candidates: Iterable[Candidate], path: Path) -> None:
    write_text(path, "".join(_CANDIDATE.dump_json(c).decode() + "\n" for c in candidates))


def read_candidates(path: Path) -> list[Candidate]:
    if not path.exists():
        raise UserError(f"{path.parent} holds no finished build. Run `belcb build` there first.")
    return [_CANDIDATE.validate_json(line) for line in path.read_bytes().splitlines()]
