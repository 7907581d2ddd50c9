"""Running a launch's tasks, and writing lighteval's files beside our result."""

import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from belcb.cli.common import note
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.evaluation.options import Options
from belcb.evaluation.runner import run_task
from belcb.evaluation.workarounds import TaskConfig, TaskRun, task_table
from belcb.loading import load_dataset
from belcb.results import Result
from belcb.workspace import Workspace


def run_tasks(
    model: str,
    options: Options,
    tasks: list[tuple[str, int]],
    task_file: str,
    workspace: Workspace,
    save_details: bool,
) -> list[tuple[Result, Dataset]]:
    """Each task's result and dataset. Only the main process gets any."""
    configs = _find_tasks(tasks, task_file)
    datasets = [load_dataset(config.hf_repo) for config in configs]
    done = []
    for config, dataset in zip(configs, datasets, strict=True):
        chosen = options.model_copy(update={"shots": config.num_fewshots})
        result, run = run_task(model, dataset, workspace, chosen, config)
        if run.is_main_process():
            _save_lighteval_files(run, result.model, save_details)
            done.append((result, dataset))
    return done


def _find_tasks(tasks: list[tuple[str, int]], task_file: str) -> list[Any]:
    if not Path(task_file).is_file() and not (task_file.isidentifier() and find_spec(task_file)):
        raise UserError(
            f"No task file {task_file}. Leave --custom-tasks out to use the packaged one."
        )
    table = task_table(task_file)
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
            note(f"Warning: the scores are saved, but the details are not ({error}).")
