"""How a run ended: with a result, or with the error that stopped it."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from belcb.base.errors import Pending, UserError, causes
from belcb.evaluation.results.record import Result


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended. The user can fix a `skipped` run, and a `failed` one crashed.

    A run that is `done` was scored by an earlier command.
    """

    model: str
    dataset: str
    state: Literal["scored", "done", "skipped", "failed"]
    result: Result | None = None
    error: Exception | None = None

    @classmethod
    def of_error(cls, model: str, dataset: str, error: Exception) -> Self:
        _drop_frames(error)
        is_expected = isinstance(error, UserError | Pending)
        return cls(model, dataset, "skipped" if is_expected else "failed", error=error)

    @property
    def reason(self) -> str:
        kind = f"{type(self.error).__name__}: " if self.state == "failed" else ""
        return " ".join(f"{kind}{self.error or ''}".split())

    def unwrap(self) -> Result:
        """Return the result, or raise the error that stopped the run."""
        if self.result is None:
            raise self.error or UserError(self.state)
        return self.result


def raise_if_only_waiting(outcomes: Iterable[RunOutcome]) -> None:
    """Raise one Pending if some runs await replies, and nothing else went wrong."""
    errors = [outcome.error for outcome in outcomes if outcome.error]
    waiting = [error for error in errors if isinstance(error, Pending)]
    if waiting and waiting == errors:
        raise Pending.of_all(waiting)


def _drop_frames(error: Exception) -> None:
    """Remove the error's tracebacks, whose frames would keep a model's weights in memory.

    An unexpected error keeps the text of its traceback, as a note.
    """
    for cause in causes(error):
        if cause.__traceback__ and not isinstance(cause, UserError | Pending):
            cause.add_note("".join(traceback.format_tb(cause.__traceback__)))
        cause.__traceback__ = None
