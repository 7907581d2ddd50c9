"""Scoring the roster's models one after another, going on past those that cannot run."""

import gc
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from belcb.analysis.leaderboard import read_results
from belcb.analysis.models import base_model
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import prompt_version, rows_to_ask
from belcb.evaluation.roster import Entry
from belcb.evaluation.runner import evaluate
from belcb.results import Result
from belcb.workspace import Workspace


@dataclass(frozen=True)
class Outcome:
    """`done` was scored earlier. `skipped` has a cause that the user can mend; `failed` crashed."""

    name: str
    model: str | None
    state: Literal["scored", "done", "skipped", "failed"]
    accuracy: float | None = None
    reason: str = ""


def run_roster(
    entries: Sequence[Entry], dataset: Dataset, workspace: Workspace, options: Options
) -> Iterator[Outcome]:
    rows_to_ask(dataset, options)  # A mistake in the options is no reason to skip every model.
    earlier = [r for r in read_results(workspace.results) if _same_run(r, dataset, options)]
    for entry in entries:
        if result := next((r for r in earlier if _stands_for(r, entry)), None):
            yield Outcome(entry.name, result.model, "done", result.metrics["accuracy"])
        elif entry.runs_as is None:
            yield Outcome(entry.name, None, "skipped", reason=_why_not(entry))
        else:
            yield _score(entry.name, entry.runs_as, dataset, workspace, options)
            gc.collect()


def _same_run(result: Result, dataset: Dataset, options: Options) -> bool:
    return (
        result.dataset.fingerprint == dataset.fingerprint
        and result.prompt_version == prompt_version()
        and result.setup == options.setup
        and options.dtype in ("auto", result.run.get("dtype", options.dtype))
        and options.load_in_4bit == result.run.get("quantized", options.load_in_4bit)
        and len(result.predictions) == len(dataset.test[: options.limit])
    )


def _stands_for(result: Result, entry: Entry) -> bool:
    if entry.status == "needs-tuning" and base_model(result) == entry.id:
        return True
    return result.model in (entry.id, entry.runs_as)


def _why_not(entry: Entry) -> str:
    if entry.status == "needs-tuning":
        return f"It has no inference head. Run `belcb finetune {entry.id}`, then `belcb eval`."
    cause = "It is retired" if entry.status == "retired" else "It never existed"
    return f"{cause}, and has no successor. {entry.note}".strip()


def _score(
    name: str, model: str, dataset: Dataset, workspace: Workspace, options: Options
) -> Outcome:
    try:
        result = evaluate(model, dataset, workspace, options)
    except UserError as error:
        return Outcome(name, model, "skipped", reason=str(error))
    except Exception as error:
        traceback.print_exc()
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        return Outcome(name, model, "failed", reason=reason)
    return Outcome(name, model, "scored", result.metrics["accuracy"])
