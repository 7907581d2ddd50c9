"""From a model to a result. Every command and the Python API score through `run_all`.

A task (task.py) turns a dataset's rows into questions. A scorer (backends/) answers them. The task
turns the answers into a result, whose metrics come from results/check.py and base/statistics.py.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing

from belcb.base.paths import Workspace
from belcb.evaluation.backends import Model
from belcb.evaluation.model_runs import ModelRuns
from belcb.evaluation.outcome import RunOutcome
from belcb.evaluation.results.stored import StoredResults
from belcb.evaluation.task import Task
from belcb.evaluation.unfinished import Unfinished


def run_all(
    models: Sequence[Model],
    tasks: Sequence[Task],
    workspace: Workspace | None,
    *,
    alone: bool = False,
    whole_models: bool = False,
) -> Iterator[RunOutcome]:
    """Run each model on each task. A failure stops only its own run.

    With `alone`, no other launched process takes part. With `whole_models`, a model is started
    only if the spending cap covers all its tasks.
    """
    stored = StoredResults(workspace)
    unfinished = Unfinished(workspace, models)
    if workspace:
        workspace.results.mkdir(parents=True, exist_ok=True)  # Fail before the scoring.
    all_scored = True
    for model in models:
        with closing(ModelRuns(model, stored, unfinished, alone=alone)) as runs:
            if whole_models:
                runs.check_cap(tasks)
            for task in tasks:
                try:
                    outcome = _run(runs, task)
                except Exception as error:
                    outcome = RunOutcome.of_error(runs.name, task.name, error)
                    all_scored = False
                yield outcome
    if all_scored:
        unfinished.drop_downloads()


def _run(runs: ModelRuns, task: Task) -> RunOutcome:
    """Score one model on one task, part by part: `core` has two parts, and most datasets one."""
    with runs.opened(task):
        earlier = runs.stored_results(task)
        missing = [part for part, result in zip(task.parts, earlier, strict=True) if not result]
        new = runs.score(missing)
        result = runs.join_and_save(task, earlier, new)
    return RunOutcome(runs.name, task.name, "scored" if new else "done", result)
