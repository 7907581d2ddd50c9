"""One run through lighteval's pipeline, as the launcher makes it."""

from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task


def through_lighteval(model, dataset, workspace, options):
    """The result, and lighteval's finished pipeline."""
    from belcb.evaluation.adapter.workarounds import TaskRun, task_table

    config = task_table("belarusian_evals")["belarusian_evals:cb_task"]
    run = TaskRun(config, Task(dataset, options), workspace)
    [outcome] = run_all([model], [run.asked], workspace)
    run.report(outcome.unwrap())
    return outcome.result, run
