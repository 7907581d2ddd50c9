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
    """Run the tasks, loading the model once. Only the main process returns their results.

    Each of `tasks` is a task's name and its number of shots.
    """
    runs = []
    for config in _find_tasks(tasks, task_file):
        with_shots = options.model_copy(update={"shots": config.num_fewshots})
        task = Task(load_dataset(config.hf_repo), with_shots)
        runs.append(TaskRun(config, task, workspace))
    outcomes = run_all([model], [run.asked for run in runs], workspace)
    results = []
    for outcome, run in zip(outcomes, runs, strict=True):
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
    expanded = [(task, shots) for name, shots in tasks for task in expand_task(name, table)]
    tasks = list(dict.fromkeys(expanded))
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
    folder_name = "/".join(part for part in parts if part) or "model"
    details_path = run.save_scores(folder_name)
    if save_details:
        try:
            run.save_details(details_path)
        except (OSError, ValueError, TypeError) as error:
            logging.getLogger(__name__).warning(
                "The scores are saved, but the details are not (%s).", error
            )
