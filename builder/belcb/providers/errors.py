"""A service's errors: what kind each is, what fixes it, and its words without any key in them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from belcb.base.errors import UserError
from belcb.providers.profile import Profile

_LONGEST_RETRY_AFTER = 120
_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_exceeded|PerDay"
    r"|billing_hard_limit|credit balance is too low|API usage limits"
)
_FILTERED = re.compile(
    r"(?i)invalid_prompt|content.?(?:filter|policy)|ResponsibleAIPolicy|data_inspection_failed"
    r"|(?<!account )(?<!account has )(?:was|been) flagged|flagged_input|PROHIBITED_CONTENT"
)
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|max_model_len|prompt is too long"
    r"|maximum number of tokens|max\w*_tokens\W+(?:is too large|\d+ >|must be)"
)
_TOKEN_LIMIT = re.compile(r"(?:max_model_len\D*|context length is |at most |> |<= )(\d+)")
_PROMPT_TOKENS = re.compile(r"(\d+) (?:input tokens \(|`inputs`|in the messages|\+ \d)")
# The HTTP status of each kind of error, for one that comes without its own.
_STATUSES = {
    r"invalid_request|context_length|content_filter\b": 400,
    "authentication|invalid_api_key": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "too_large": 413,
    "rate_limit|insufficient_quota": 429,
    "overloaded": 529,
}
# What a rejection may mention, and the setting that fixes it.
_REMEDIES = {
    "anthropic-workspace-id": 'Set ANTHROPIC_CUSTOM_HEADERS="anthropic-workspace-id: YOUR_ID"',
    "token_limit_exceeded": "Let the account's other batches end, or set mode=direct",
    "logprobs": "Set top_logprobs to what the server allows, or to 0 for the written answer",
    "json_schema|response_format|output_config.format": "Set structured_output=false",
    "max(_completion)?_tokens": "Check token_field, max_tokens and thinking_tokens",
    "reasoning_effort": "Set reasoning_effort to a value that the model takes",
    "temperature": "Set temperature to a value that the model takes",
}
_KEY_LIKE = re.compile(r"\b(?:sk-|AIza)[\w*.-]{4,}|\S*\*{4,}\S*")
_MESSAGE_LENGTH = 400


@dataclass(frozen=True)
class ErrorReply:
    """A service's error. `status` is the HTTP status, or 0 where no reply came.

    `spent` marks money or daily quota, and `reached` is false where no connection was made.
    `is_refusal` is true where a content filter blocked this one prompt.
    """

    status: int
    message: str
    code: str = ""
    spent: bool = False
    reached: bool = True
    is_refusal: bool = False
    retry_after: float = 0.0

    @property
    def is_retryable(self) -> bool:
        transient = self.status in (0, 200, 408, 409, 429) or self.status >= 500
        return transient and not self.spent and self.retry_after <= _LONGEST_RETRY_AFTER

    @property
    def may_be_billed(self) -> bool:
        """A gateway may fail after the model has done the work."""
        turned_away = self.status == 529 or (300 <= self.status < 500 and self.status != 408)
        return self.reached and not turned_away

    @property
    def is_bad_request(self) -> bool:
        return not self.spent and self.status in (400, 413, 422)

    @property
    def is_too_long(self) -> bool:
        return self.is_bad_request and bool(_TOO_LONG.search(f"{self.code} {self.message}"))

    def max_tokens_that_fit(self, asked: int) -> int:
        """A smaller `max_tokens` to try, if the server objects to the one `asked`. Otherwise 0."""
        if not (self.is_too_long and re.search(rf"\b{asked}\b", self.message)):
            return 0
        if limit := _TOKEN_LIMIT.search(self.message):
            tokens_left = int(limit[1])
            if prompt_tokens := _PROMPT_TOKENS.search(self.message):
                tokens_left -= int(prompt_tokens[1])
            if tokens_left < asked:
                return max(tokens_left, 0)
        return asked * 7 // 8  # The message gives no usable limit, so try a little less.


class ServiceError(UserError):
    def __init__(self, profile: Profile, error: ErrorReply, *, lead: str = "") -> None:
        cause, remedy = _cause_and_remedy(profile, error)
        status = f"HTTP {error.status}: " if error.status else ""
        super().__init__(
            f"{lead or profile.model}: {cause} ({status}{error.message.rstrip('.')}). {remedy}; "
            "the replies so far are kept."
        )
        self.reply = error


def _cause_and_remedy(profile: Profile, error: ErrorReply) -> tuple[str, str]:
    if error.spent or error.status == 402:
        return "the quota or credit is spent", "Add credit or raise the limit, then run again"
    if error.status == 401 or "API key not valid" in error.message:
        if not profile.key_variable:
            return f"{profile.host} wants a key", "Set key_variable to the variable that holds it"
        return "the key was refused", f"Set {profile.key_variable} to a valid key"
    if error.status == 403:
        return "access is denied", "Check what the key may use, and from which region"
    if error.status == 404 or "model_not_found" in error.code:
        return f"{profile.host} has no such model or route", "Check the name and the base URL"
    if error.retry_after > _LONGEST_RETRY_AFTER:
        cause = "the rate limit lasts" if error.status == 429 else f"{profile.host} is away for"
        return f"{cause} {error.retry_after / 60:.0f} more minutes", "Run again then"
    if error.is_too_long:
        return "one prompt is too long", "Use fewer shots, or give the server a longer context"
    for mention, remedy in _REMEDIES.items():
        if error.status >= 400 and re.search(mention, f"{error.code} {error.message}"):
            return "the request was rejected", remedy
    if error.status == 429:
        return "the rate limit did not lift", "Lower concurrency, or run again later"
    if error.is_retryable:
        return f"{profile.host} gave no usable reply", "Check the base URL, or run again later"
    return "the request was rejected", "Check the model's settings"


def read_error(status: int, body: Any, *secrets: str) -> ErrorReply:
    """Parse the body of an error response, and keep `secrets` out of its message."""
    body_text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    error, is_marked_as_error = _unwrap(body)
    message, code = _message_and_code(error)
    if is_marked_as_error or code:
        status = _true_status(status, code)
    return ErrorReply(
        status=status,
        message=_printable(message, secrets) or "no message",
        code=code,
        spent=bool(_SPENT.search(body_text)),
        is_refusal=status in (400, 403, 422, 451) and bool(_FILTERED.search(body_text)),
    )


def _unwrap(body: Any) -> tuple[Any, bool]:
    """Return the innermost error of a body, and whether the body calls itself an error.

    OpenAI and Anthropic send an object, and Gemini a list of one.
    """
    error = body[0] if isinstance(body, list) and body else body
    with suppress(LookupError, TypeError):  # OpenRouter may put it in the unfinished choice.
        choice = error["choices"][0]
        if choice["finish_reason"] == "error":
            error = choice
    is_marked = isinstance(error, dict) and ("error" in error or "error" in error.values())
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    return error, is_marked


def _message_and_code(error: Any) -> tuple[str, str]:
    message = error
    code = ""
    if isinstance(error, dict):
        message = error.get("message") or error.get("detail") or error  # FastAPI sends `detail`.
        names = ("code", "status", "type", "param")
        code = " ".join(str(error[name]) for name in names if error.get(name))
    if not isinstance(message, str):
        message = json.dumps(message, ensure_ascii=False) if message else ""
    return message, code


def _printable(message: str, secrets: Sequence[str]) -> str:
    """Make a message one short line of valid UTF-8, with nothing in it that may be a key."""
    message = without_secrets(message, secrets, shortest=4)[: 2 * _MESSAGE_LENGTH]
    message = " ".join(_KEY_LIKE.sub("[key]", message).split())
    return message[:_MESSAGE_LENGTH].encode("utf-8", "replace").decode()


def _true_status(status: int, code: str) -> int:
    """Find the real status, which a gateway may wrap in a 200 or in a status of its own."""
    if inner := re.search(r"\b[45]\d\d\b", code):
        return int(inner[0])
    if 400 <= status < 500:
        return status
    if status >= 500:  # Some servers give every error this type.
        code = code.replace("invalid_request", "")
    for kind, usual_status in _STATUSES.items():
        if re.search(kind, code):
            return usual_status
    return 502 if status == 200 else status


def without_secrets(text: str, secrets: Sequence[str], shortest: int) -> str:
    for secret in secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "[key]")
    return text
