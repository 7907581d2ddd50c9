"""The two ways a command stops short without a traceback."""

import time
from collections.abc import Iterator, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from belcb.base.wording import counted

Model = TypeVar("Model", bound=BaseModel)


class UserError(Exception):
    """Something the user can fix. The message is one line: the cause, then the remedy."""


class Pending(Exception):  # noqa: N818 - waiting is not an error
    """Replies are awaited from exchange files or a batch. The same command goes on later."""

    def __init__(self, message: str, *, requests: int = 0, files: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.requests = requests
        self.files = files

    @classmethod
    def of_all(cls, waiting: "Sequence[Pending]") -> "Pending":
        """Merge several into one, with the last one's message and the total of their requests."""
        last = waiting[-1]
        total = sum(pending.requests for pending in waiting)
        message = str(last).replace(counted(last.requests, "request"), counted(total, "request"), 1)
        files = dict.fromkeys(file for pending in waiting for file in pending.files)
        return cls(message, requests=total, files=tuple(files))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, then the one that led to it, and so on."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def retry_after(header: str) -> float | None:
    """The seconds that a busy server asks us to wait, from a number or a date."""
    if header.strip().replace(".", "", 1).isdecimal():
        return float(header)
    if date := parsedate_tz(header):
        return max(0.0, mktime_tz(date) - time.time())
    return None


def validated(model: type[Model], values: Mapping[str, object], remedy: str = "") -> Model:
    """Validate what a user typed. Pydantic's error is not chained, as it may quote an API key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{explain(error)}. {remedy}".strip()) from None


def explain(error: ValidationError) -> str:
    """Put pydantic's findings on one line, each with the key it is about."""
    findings = []
    for detail in error.errors():
        where = ".".join(str(part) for part in detail["loc"])
        message = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "extra_forbidden":
            message = "unknown key"
        findings.append(f"{where}: {message}" if where else message)
    return first_three(findings)


def first_three(problems: Sequence[str]) -> str:
    """Join the first three problems on one line, and count the rest."""
    more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
    return "; ".join(problems[:3]) + more
