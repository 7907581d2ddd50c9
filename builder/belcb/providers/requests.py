"""What is asked of a model, what comes back, and the journal key that joins the two."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from belcb.base.hashing import digest
from belcb.providers.profile import Profile
from belcb.providers.settings import ModelSettings

REPLIES = "reply"
REJECTIONS = "rejection"
# The services wrap a prompt in a chat template, and explain a schema in words of their own.
_WRAPPER_TOKENS = 50
_SCHEMA_WRAPPER_TOKENS = 500
_MAX_DOUBLINGS = 2
CACHE_WRITE_RATE = 1.25  # of the input price

ReplyStatus = Literal["ok", "cut_off", "refused"]


@dataclass(frozen=True)
class Request:
    """One prompt.

    `max_tokens` is room for the visible answer; the provider adds room for thinking.
    `schema` is a JSON schema whose root is an object; it is sent where the model takes one.
    `attempt` makes a retry a new journal entry; `scope` and `server` set apart equal prompts.
    `earlier` are the turns before the prompt: the user's, then the model's.
    `lane` only chooses the exchange file, and `ceiling` lowers the room to what a server takes.
    `logprobs` marks a request for scoring: greedy and with logprobs, as far as the model allows.
    """

    prompt: str
    schema: dict[str, Any] | None = None
    max_tokens: int = 1024
    attempt: int = 0
    lane: int = 0
    logprobs: bool = False
    scope: str = ""
    server: str = ""
    earlier: tuple[str, ...] = ()
    ceiling: int | None = None

    def effort(self, profile: Profile) -> str | None:
        return profile.reasoning_effort or (profile.scoring_effort if self.logprobs else None)

    def output_limit(self, profile: Profile) -> int:
        """The answer's room plus thinking's, which doubles on a retry."""
        thinking = 0 if self.effort(profile) == "none" else profile.thinking_tokens
        thinking *= 2 ** min(self.attempt, _MAX_DOUBLINGS)
        return self.ceiling or profile.max_tokens or self.max_tokens + thinking

    def input_bytes(self, profile: Profile) -> int:
        fields = filter(None, (profile.structured_output and self.schema, profile.extra_body))
        return len("".join((*self.earlier, self.prompt, *map(json.dumps, fields))).encode())

    def worst_cost(self, profile: Profile, *, batch: bool = False) -> float:
        """No token is shorter than a byte, and any may be billed as written to a cache."""
        turns = 1 + len(self.earlier)
        wrapper = _SCHEMA_WRAPPER_TOKENS if self.schema else _WRAPPER_TOKENS * turns
        input_tokens = (self.input_bytes(profile) + wrapper) * CACHE_WRITE_RATE
        return profile.cost(input_tokens, self.output_limit(profile), batch)


class Reply(BaseModel, frozen=True):
    """What a model said, in the journal's form. Only the status "ok" marks a whole answer.

    `top_logprobs` lists the candidates for the first token. `model` is the service's name for the
    model `asked`. `error` is set where it rejected this one prompt: asking again is no use.
    `finish` is its word for why the reply ended. `cache_write_tokens` are among `input_tokens`.
    """

    text: str
    status: ReplyStatus = "ok"
    top_logprobs: list[tuple[str, float]] | None = None
    model: str = ""
    input_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    error: str = ""
    asked: str = ""
    finish: str | None = None

    @property
    def refusal(self) -> str:
        """The service's reason, short enough to count by."""
        return (re.sub(r"\d+", "N", self.error) or self.finish or "refusal")[:80]

    @property
    def empty(self) -> bool:
        """What services send in an outage. It stands for one run, and is then asked again."""
        return self.status == "ok" and not self.text.strip()


def reply_key(settings: ModelSettings, request: Request) -> str:
    """32 hex digits, which also serve as a batch's `custom_id`.

    Prices, mode, address and the defaults in models.toml stay out of the key, so that changing
    them never makes a paid reply unreachable. An exchange reader sees only the prompt.
    """
    asked = (settings.model, request.prompt, request.scope, request.attempt)
    if settings.provider == "exchange":
        return digest(*asked, *request.earlier)[:32]
    return digest(*asked, request.schema, request.max_tokens, *_sampling(settings, request))[:32]


def rejection_key(settings: ModelSettings, request: Request) -> str:
    """The same for every attempt at a prompt, so that a rejected one is not sent again."""
    asked = (settings.model, request.prompt, request.schema)
    return digest(*asked, *_sampling(settings, request))[:32]


def _sampling(settings: ModelSettings, request: Request) -> tuple[object, ...]:
    """The later parts count only where they are set, so that stored replies keep their keys."""
    later = request.server, request.earlier, settings.max_tokens, settings.extra_body
    first = request.logprobs, settings.temperature, settings.reasoning_effort
    return (*first, json.dumps(later, sort_keys=True)) if any(later) else first


def lanes_of(members: Sequence[tuple[str, str]]) -> list[int]:
    """A lane for each (name, group): a group's members part ways, in an order that hides labels."""
    lanes, taken = [0] * len(members), Counter[str]()
    for n in sorted(range(len(members)), key=lambda n: digest("lane", members[n][0])):
        lanes[n] = taken[members[n][1]]
        taken[members[n][1]] += 1
    return lanes
