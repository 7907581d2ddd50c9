"""The models that the benchmark was designed to compare."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.evaluation.outcome import RunOutcome
from belcb.evaluation.results.parts import join_complete_runs
from belcb.evaluation.results.record import results_by_key
from belcb.evaluation.task import Task

Availability = Literal["available", "gated", "needs-tuning", "retired", "never-existed"]


@dataclass(frozen=True)
class RosterModel:
    """A model of the roster. roster.toml explains the fields."""

    name: str
    tier: int
    status: Availability
    id: str | None = None
    successor: str | None = None
    note: str = ""

    @property
    def runs_as(self) -> str | None:
        """The model to score for this entry: itself, its successor, or none."""
        return self.id if self.status in ("available", "gated") else self.successor


def _read_roster() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("roster.toml").read_text(encoding="utf-8"))


def tier_names() -> dict[int, str]:
    return {int(tier): name for tier, name in _read_roster()["tiers"].items()}


def load_roster(today: date | None = None) -> list[RosterModel]:
    entries = []
    for fields in _read_roster()["models"]:
        ends = fields.pop("ends", None)
        if ends and ends <= (today or date.today()):
            fields["status"] = "retired"
        entries.append(RosterModel(**fields))
    return entries


def models_of(entries: Sequence[RosterModel]) -> list[str]:
    return list(dict.fromkeys(entry.runs_as for entry in entries if entry.runs_as))


def outcome_without_run(entry: RosterModel, task: Task, workspace: Workspace) -> RunOutcome:
    """Return the outcome for an entry that has no model to run.

    It is done if a model that was fine-tuned from it has been scored, and skipped otherwise.
    """
    results = list(results_by_key(workspace.results).values())
    if task.dataset.parts:
        results += list(join_complete_runs(results, task.dataset))
    for result in results:
        same_rows = result.dataset.fingerprint == task.dataset.fingerprint and not result.partial
        if same_rows and entry.id and result.base_model == entry.id and not result.spec.tags:
            return RunOutcome(result.model, task.name, "done", result)
    return RunOutcome("", task.name, "skipped", error=UserError(skip_reason(entry)))


def skip_reason(entry: RosterModel) -> str:
    if entry.status == "needs-tuning":
        return f"It has no inference head. Run `belcb finetune {entry.id}`, then `belcb eval`."
    cause = "It is retired" if entry.status == "retired" else "It never existed"
    return f"{cause}, and has no successor. {entry.note}".strip()
