"""The models that the benchmark was designed to compare. The data is in roster.toml."""

import tomllib
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

Status = Literal["available", "gated", "needs-tuning", "retired", "never-existed"]


@dataclass(frozen=True)
class Entry:
    """roster.toml explains the fields."""

    name: str
    tier: int
    status: Status
    id: str | None = None
    successor: str | None = None
    note: str = ""

    @property
    def runs_as(self) -> str | None:
        """The model to score for this entry: itself, its successor, or none."""
        return self.id if self.status in ("available", "gated") else self.successor


def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("roster.toml").read_text(encoding="utf-8"))


def tier_names() -> dict[int, str]:
    return {int(tier): name for tier, name in _data()["tiers"].items()}


def load_roster(today: date | None = None) -> list[Entry]:
    entries = []
    for fields in _data()["models"]:
        ends = fields.pop("ends", None)
        if ends and ends <= (today or date.today()):
            fields["status"] = "retired"
        entries.append(Entry(**fields))
    return entries
