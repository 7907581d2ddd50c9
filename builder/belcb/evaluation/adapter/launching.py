"""Running a launch's tasks, and writing lighteval's files beside our result."""

import logging
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.data.load import load_dataset
from belcb.evaluation.adapter.workarounds import TaskConfig, TaskRun, expand_task, task_table
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.record import Result
from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task


def run_tasks(
    model: str,
    options: Options,
    tasks: list[tuple[str, int]],
    task_file: str,
    workspace: Workspace,
    save_details: bool,
) -> list[Result]:
    """Each task's result, from a model that is loaded once. Only the main process gets any."""
    pipelines = []
    for config in _find_tasks(tasks, task_file):
        with_shots = options.model_copy(update={"shots": config.num_fewshots})
        pipelines.append(TaskRun(config, Task(load_dataset(config.hf_repo), with_shots), workspace))
    outcomes, results = run_all([model], [run.asked for run in pipelines], workspace), []
    for outcome, run in zip(outcomes, pipelines, strict=True):
        result = outcome.unwrap()
        if Processes().is_main:
            run.report(result)
            _save_lighteval_files(run, result.model, save_details)
            results.append(result)
    return results


def _find_tasks(tasks: list[tuple[str, int]], task_file: str) -> list[Any]:
    if not Path(task_file).is_file() and not (task_file.isidentifier() and find_spec(task_file)):
        raise UserError(
            f"No task file {task_file}. Leave --custom-tasks out to use the packaged one."
        )
    table = task_table(task_file)
    tasks = list(dict.fromkeys((one, n) for name, n in tasks for one in expand_task(name, table)))
    for name, _ in tasks:
        if name not in table:
            raise UserError(f"No task '{name}'. Choose from: {', '.join(table)}.")
        if not isinstance(table[name], TaskConfig):
            raise UserError(
                f"'{name}' is not a task of this benchmark. Make it with `task` from "
                "belarusian_evals, or run it with lighteval's own command."
            )
    return [replace(table[name], num_fewshots=shots) for name, shots in tasks]


def _save_lighteval_files(run: TaskRun, model: str, save_details: bool) -> None:
    parts = (re.sub(r"[^\w.-]+", "-", part).strip(".-") for part in model.split("/")[-2:])
    details = run.save_scores("/".join(filter(None, parts)) or "model")
    if save_details:
        try:
            run.save_details(details)
        except (OSError, ValueError, TypeError) as error:
            logging.getLogger(__name__).warning(
                "The scores are saved, but the details are not (%s).", error
            )
