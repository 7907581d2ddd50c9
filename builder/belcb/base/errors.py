"""The two ways a command stops short without a traceback."""

import time
from collections.abc import Iterator, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

from pydantic import BaseModel, ValidationError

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
        """One for several. It has the last one's message, with the count of them all."""
        last, total = waiting[-1], sum(pending.requests for pending in waiting)
        message = str(last).replace(f"{last.requests:,} requests", f"{total:,} requests", 1)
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
    return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(header)) else None


def validated(model: type[Model], values: Mapping[str, object], remedy: str = "") -> Model:
    """A record from what a user typed. The chain is cut: pydantic's error may quote a key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise UserError(f"{explain(error)}. {remedy}".strip()) from None


def explain(error: ValidationError) -> str:
    """Put pydantic's findings on one line, each with the key it is about."""
    findings = []
    for found in error.errors():
        where = ".".join(str(part) for part in found["loc"])
        message = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            message = "unknown key"
        findings.append(f"{where}: {message}" if where else message)
    more = f"; and {len(findings) - 3} more" if len(findings) > 3 else ""
    return "; ".join(findings[:3]) + more
