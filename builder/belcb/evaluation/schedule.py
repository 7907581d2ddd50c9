"""Running a plan: local models one after another, and meanwhile the API models."""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from belcb.base.paths import Workspace
from belcb.evaluation.outcome import RunOutcome
from belcb.evaluation.plan import Plan, tasks_for
from belcb.evaluation.processes import Processes
from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task
from belcb.providers.dispatch import wait_for
from belcb.providers.settings import is_api_model


def run_plan(
    plan: Plan,
    tasks: Sequence[Task],
    workspace: Workspace,
    announce: Callable[[RunOutcome], object],
) -> dict[str, list[RunOutcome]]:
    """Run the plan, and return each model's outcomes, one for each task.

    When several processes were launched, only the main one calls the APIs.
    """
    models = [planned.model for planned in plan.models]
    outcomes: dict[str, list[RunOutcome]] = {model: [] for model in models}
    local = [model for model in models if not is_api_model(model)]
    remote = [model for model in models if is_api_model(model)] if Processes().is_main else []

    def run(group: list[str], *, is_api: bool) -> None:
        if not group:
            return
        group_tasks = tasks_for(group[0], models, tasks)
        for outcome in run_all(group, group_tasks, workspace, alone=is_api, whole_models=is_api):
            outcomes[outcome.model].append(outcome)
            announce(outcome)

    with _in_background(lambda: run(remote, is_api=True)):
        run(local, is_api=False)
    return outcomes


@contextmanager
def _in_background(work: Callable[[], None]) -> Iterator[None]:
    """Do the work in a thread, and wait for it at the end. Its errors are raised here."""
    done = threading.Event()
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
        finally:
            done.set()

    thread = threading.Thread(target=guarded, daemon=True)  # A second Ctrl-C ends it at once.
    thread.start()
    try:
        yield
        wait_for([done])
    except BaseException:
        # Only the main thread gets Ctrl-C. Pass it on, so that the replies in flight are saved.
        if not done.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
            )
        wait_for([done])
        raise
    if errors:
        raise errors[0]
