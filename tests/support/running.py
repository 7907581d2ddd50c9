"""One run through the function that all commands use."""

from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task
from belcb.options import Options


def evaluate(model, dataset, workspace, options=None):
    [outcome] = run_all([model], [Task(dataset, options or Options())], workspace)
    return outcome.unwrap()


def through_lighteval(model, dataset, workspace, options):
    """The result, and lighteval's finished pipeline."""
    from belcb.evaluation.adapter.workarounds import TaskRun, task_table

    config = task_table("belarusian_evals")["belarusian_evals:cb_task"]
    run = TaskRun(config, Task(dataset, options), workspace)
    [outcome] = run_all([model], [run.asked], workspace)
    run.report(outcome.unwrap())
    return outcome.result, run
