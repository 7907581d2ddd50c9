"""What is asked of a model, what comes back, and the journal key that joins the two."""

from dataclasses import dataclass
from typing import Any, Literal

from belcb.items import digest
from belcb.providers.settings import ModelSettings

REPLIES = "reply"
REJECTIONS = "rejection"

Status = Literal["ok", "cut_off", "refused"]


@dataclass(frozen=True)
class Request:
    """One prompt.

    `max_tokens` is room for the visible answer; the provider adds room for thinking.
    `schema` is a JSON schema whose root is an object; it is sent where the model takes one.
    `attempt` makes a retry a new journal entry, and `scope` sets apart equal prompts.
    `lane` only chooses the exchange file.
    `logprobs` marks a request for scoring: greedy and with logprobs, as far as the model allows.
    """

    prompt: str
    schema: dict[str, Any] | None = None
    max_tokens: int = 1024
    attempt: int = 0
    lane: int = 0
    logprobs: bool = False
    scope: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """Only a reply with the status "ok" is a whole answer.

    `top_logprobs` lists the candidates for the first token. `model` is the name that the service
    gave back. `error` is set where the service rejected this one prompt: asking again is no use.
    """

    text: str
    status: Status = "ok"
    top_logprobs: list[tuple[str, float]] | None = None
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    error: str = ""

    def to_entry(self, asked: str) -> dict[str, Any]:
        """The journal's form. A lone surrogate, which JSON allows and UTF-8 does not, becomes ?."""
        entry = {name: getattr(self, name) for name in self.__slots__}
        entry["text"] = _encodable(self.text)
        if self.top_logprobs is not None:
            entry["top_logprobs"] = [(_encodable(t), p) for t, p in self.top_logprobs]
        return {**entry, "asked": asked}

    @classmethod
    def from_entry(cls, entry: dict[str, Any]) -> "Reply":
        fields = {name: entry[name] for name in cls.__slots__ if name in entry}
        if fields.get("top_logprobs") is not None:
            fields["top_logprobs"] = [tuple(pair) for pair in fields["top_logprobs"]]
        return cls(**fields)


def _encodable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()


def reply_key(settings: ModelSettings, request: Request) -> str:
    """32 hex digits, which also serve as a batch's `custom_id`.

    Prices, mode, address and the defaults in models.toml stay out of the key, so that changing
    them never makes a paid reply unreachable. An exchange reader sees only the prompt.
    """
    asked = (settings.model, request.prompt, request.scope, request.attempt)
    if settings.provider == "exchange":
        return digest(*asked)[:32]
    return digest(*asked, request.schema, request.max_tokens, *_sampling(settings, request))[:32]


def rejection_key(settings: ModelSettings, request: Request) -> str:
    """The same for every attempt at a prompt, so that a rejected one is not sent again."""
    return digest(settings.model, request.prompt, request.schema, *_sampling(settings, request))[
        :32
    ]


def _sampling(settings: ModelSettings, request: Request) -> tuple[object, ...]:
    return request.logprobs, settings.temperature, settings.reasoning_effort
