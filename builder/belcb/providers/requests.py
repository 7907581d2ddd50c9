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
    """One prompt, and how it is to be answered."""

    prompt: str
    schema: dict[str, Any] | None = None  # Of a JSON object. It is sent if the model takes one.
    max_tokens: int = 1024  # For the visible answer. `output_limit` adds tokens for thinking.
    attempt: int = 0  # Makes a retry a new journal entry.
    lane: int = 0  # Only chooses the exchange file.
    logprobs: bool = False  # For scoring: greedy and with logprobs, as far as the model allows.
    scope: str = ""  # This and `server` give equal prompts separate journal entries.
    server: str = ""
    earlier: tuple[str, ...] = ()  # The turns before the prompt: the user's, then the model's.
    ceiling: int | None = None  # Lowers the output limit to what a server takes.

    def effort(self, profile: Profile) -> str | None:
        return profile.reasoning_effort or (profile.scoring_effort if self.logprobs else None)

    def output_limit(self, profile: Profile) -> int:
        """The token limit of the answer plus that of thinking, which doubles on a retry."""
        thinking = 0 if self.effort(profile) == "none" else profile.thinking_tokens
        thinking *= 2 ** min(self.attempt, _MAX_DOUBLINGS)
        return self.ceiling or profile.max_tokens or self.max_tokens + thinking

    def input_bytes(self, profile: Profile) -> int:
        texts = [*self.earlier, self.prompt]
        if profile.structured_output and self.schema:
            texts.append(json.dumps(self.schema))
        if profile.extra_body:
            texts.append(json.dumps(profile.extra_body))
        return len("".join(texts).encode())

    def worst_cost(self, profile: Profile, *, batch: bool = False) -> float:
        """The highest possible cost: a token for each byte, all billed as written to a cache."""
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
    """The sampling options that go into a key."""
    always = request.logprobs, settings.temperature, settings.reasoning_effort
    # These count only if one is set, so that stored replies keep their keys.
    optional = request.server, request.earlier, settings.max_tokens, settings.extra_body
    return (*always, json.dumps(optional, sort_keys=True)) if any(optional) else always


def lanes_of(members: Sequence[tuple[str, str]]) -> list[int]:
    """Give each (name, group) a lane that no other member of its group has.

    Lanes are dealt in the order of the names' hashes, so that a lane does not reveal a label.
    """
    hashes = [digest("lane", name) for name, _ in members]
    lanes = [0] * len(members)
    next_lane: Counter[str] = Counter()
    for index in sorted(range(len(members)), key=lambda index: hashes[index]):
        _, group = members[index]
        lanes[index] = next_lane[group]
        next_lane[group] += 1
    return lanes
