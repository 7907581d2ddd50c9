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
    """Each model's outcomes, a task each. Of launched processes, the main one asks the APIs."""
    models = [planned.model for planned in plan.models]
    outcomes: dict[str, list[RunOutcome]] = {model: [] for model in models}
    local = [model for model in models if not is_api_model(model)]
    remote = list(filter(is_api_model, models)) if Processes().is_main else []

    def run(lane: list[str], **how: bool) -> None:
        if lane:
            for outcome in run_all(lane, tasks_for(lane[0], models, tasks), workspace, **how):
                outcomes[outcome.model].append(outcome)
                announce(outcome)

    with _meanwhile(lambda: run(remote, alone=True, whole_models=True)):
        run(local)
    return outcomes


@contextmanager
def _meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Do the work in a thread, and wait for it at the end. Its errors are raised here."""
    done, errors = threading.Event(), list[BaseException]()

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
        # Only the main thread gets Ctrl-C. Passed on, it lets the replies in flight be saved.
        if not done.is_set():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
            )
        wait_for([done])
        raise
    if errors:
        raise errors[0]
