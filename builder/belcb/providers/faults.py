"""Reading a service's error, and saying what to do about it without showing a key."""

import json
import re
from dataclasses import dataclass
from typing import Any

from belcb.errors import UserError
from belcb.providers.profiles import Profile

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit|usage_limit_exceeded|PerDay"
    r"|billing_hard_limit|credit balance is too low|API usage limits"
)
_PROMPT_CODES = (
    "invalid_prompt",
    "content_filter",
    "content_policy_violation",
    "context_length_exceeded",
)
_KEY_LIKE = re.compile(r"\b(?:sk-|AIza)[\w*.-]{4,}|\S*\*{4,}\S*")
_SHORTEST_SECRET = 4
_MESSAGE_LENGTH = 400


@dataclass(frozen=True)
class Fault:
    """`status` is the HTTP status, or 0 where no reply came. `spent` marks money or daily quota."""

    status: int
    message: str
    code: str = ""
    spent: bool = False

    @property
    def is_passing(self) -> bool:
        return not self.spent and (self.status in (0, 408, 409, 429) or self.status >= 500)

    @property
    def is_bad_request(self) -> bool:
        return not self.spent and self.status in (400, 413, 422)

    @property
    def is_about_the_prompt(self) -> bool:
        too_long = self.message.startswith("prompt is too long")
        return self.is_bad_request and (self.code in _PROMPT_CODES or too_long)


class ServiceError(UserError):
    def __init__(self, profile: Profile, fault: Fault, *, lead: str = "") -> None:
        cause, remedy = _cause_and_remedy(profile, fault)
        status = f"HTTP {fault.status}: " if fault.status else ""
        super().__init__(
            f"{lead or profile.model}: {cause} ({status}{fault.message.rstrip('.')}). {remedy}; "
            "the replies so far are kept."
        )
        self.fault = fault


def _cause_and_remedy(profile: Profile, fault: Fault) -> tuple[str, str]:
    if fault.spent or fault.status == 402:
        return "the quota or credit is spent", "Add credit or raise the limit, then run again"
    if fault.status == 401 or "API key not valid" in fault.message:
        return "the key was refused", f"Set {profile.key_variable} to a valid key"
    if fault.status == 403:
        return "access is denied", "Check what the key may use, and from which region"
    if fault.status == 404 or fault.code == "model_not_found":
        return f"{profile.host} has no such model or route", "Check the name and the base URL"
    if fault.status == 429:
        return "the rate limit did not lift", "Lower concurrency, or run again later"
    if fault.is_passing:
        return f"{profile.host} gave no usable reply", "Check the base URL, or run again later"
    return "the request was rejected", "Check the model's settings"


def read_fault(status: int, body: Any, key: str) -> Fault:
    """OpenAI and Anthropic send an object, Gemini a list of one, FastAPI servers `detail`."""
    whole = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    error = body[0] if isinstance(body, list) and body else body
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    message, code = error, ""
    if isinstance(error, dict):
        message = error.get("message") or error.get("detail") or error
        code = str(error.get("code") or error.get("type") or "")
    if not isinstance(message, str):
        message = json.dumps(message, ensure_ascii=False) if message else ""
    message = " ".join(_KEY_LIKE.sub("[key]", without_key(message, key)).split())
    message = message[:_MESSAGE_LENGTH].encode("utf-8", "replace").decode()
    return Fault(status, message or "no message", code, spent=bool(_SPENT.search(whole)))


def without_key(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text
