"""The two ways a command stops short without a traceback."""

from pydantic import ValidationError


class UserError(Exception):
    """Something the user can mend. The message is one line: the cause, then the remedy."""


class Pending(Exception):  # noqa: N818 - waiting is not an error
    """Replies are awaited from exchange files or a batch. The same command goes on later."""

    def __init__(self, message: str, *, requests: int = 0, files: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.requests = requests
        self.files = files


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
