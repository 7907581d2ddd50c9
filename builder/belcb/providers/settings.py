"""Which API model to ask and how, as a config or `--set` says it."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator
from pydantic_core import from_json

from belcb.base.errors import UserError, validated

DEFAULT_WRITER = "openai:gpt-6-sol"
DEFAULT_VALIDATOR = "anthropic:claude-sonnet-5-5"

PROVIDERS = ("openai", "anthropic", "gemini", "mistral", "exchange")
_WITH_BATCH_API = ("openai", "anthropic")
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")
# `extra_body` may not set these: they would change a reply's form or its highest possible cost.
_OUR_FIELDS = {"model", "messages", "stream", "n", "best_of", *_LIMIT_FIELDS}


class ModelSettings(BaseModel):
    """A model as a config or `--set` names it. models.toml may give other defaults.

    `max_tokens` limits answer and thinking together. `extra_body` goes into each request as it is.
    Prices are US dollars for a million tokens, before the Batch API's discount.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    model: str
    base_url: str | None = None
    key_variable: str | None = None
    mode: Literal["direct", "batch"] = "direct"
    concurrency: int = Field(default=8, ge=1, le=256)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: str | None = None
    thinking_tokens: int = Field(default=0, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    structured_output: bool = True
    top_logprobs: int = Field(default=0, ge=0, le=20)
    token_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    retries: int = Field(default=5, ge=0, le=100)
    timeout_seconds: float = Field(default=600, gt=0)
    batch_requests: int = Field(default=50_000, ge=1)
    extra_body: dict[str, JsonValue] = {}

    @classmethod
    def from_options(cls, model: str, base_url: str | None, pairs: Sequence[str]) -> Self:
        """Each of `pairs` is KEY=VALUE. A key that is no setting is a field for the server."""
        values: dict[str, Any] = {"base_url": base_url, "extra_body": {}}
        for pair in pairs:
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not (equals and re.fullmatch(r"[\w-]+(\.[\w-]+)*", key)):
                raise UserError("A --set is not of the form KEY=VALUE. Write it as seed=1.")
            if key in _LIMIT_FIELDS:
                key = "max_tokens"
            if key == "extra_body":
                values[key] = _json_value(key, value)
            elif key in cls.model_fields:
                values[key] = value
            elif near := get_close_matches(key, cls.model_fields, n=1, cutoff=0.9):
                raise UserError(f"{key}: unknown key. Write {near[0]}, or extra_body.{key}.")
            else:
                _set_in_extra_body(values, key, value)
        return validated(cls, values | {"model": model}, "Check MODEL, --base-url and --set.")

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]

    @property
    def chosen(self) -> dict[str, Any]:
        """The settings that the user gave."""
        names = set(ModelSettings.model_fields)
        return self.model_dump(include=names, exclude_unset=True, exclude_none=True)

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        provider, _, name = (part.strip() for part in model.partition(":"))
        if provider.lower() not in PROVIDERS or not name:
            raise ValueError(
                f"write {model!r} as PROVIDER:NAME, where PROVIDER is one of {', '.join(PROVIDERS)}"
            )
        return f"{provider.lower()}:{name}"

    @field_validator("base_url")
    @classmethod
    def _is_url(cls, url: str | None) -> str | None:
        if url is not None and not is_http_url(url):
            raise ValueError("must be an http(s) URL, such as http://localhost:8000/v1")
        return url

    @field_validator("key_variable")
    @classmethod
    def _is_variable(cls, name: str | None) -> str | None:
        if name and not (name.isidentifier() and name.isupper()):
            raise ValueError("must name an environment variable in capitals, not hold the key")
        return name

    @field_validator("extra_body")
    @classmethod
    def _can_be_sent(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_OUR_FIELDS & body.keys()):
            raise ValueError(f"belcb sets {taken[0]} itself")
        return body

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        if self.mode == "batch" and self.provider not in _WITH_BATCH_API:
            raise ValueError('mode = "batch" works with openai: and anthropic: models only')
        if self.provider == "anthropic" and (self.temperature is not None or self.top_logprobs):
            raise ValueError("anthropic: models take neither temperature nor top_logprobs")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, or neither")
        return self


def _set_in_extra_body(values: dict[str, Any], key: str, text: str) -> None:
    """Store a value under a dotted key, which may leave out its leading `extra_body.`."""
    *parents, name = key.removeprefix("extra_body.").split(".")
    table = values
    for parent in ("extra_body", *parents):
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise UserError(f"--set gives {parent} twice. Give it once.")
    table[name] = _json_value(key, text)


def _json_value(key: str, text: str) -> Any:
    try:
        return from_json(text.lower() if text.isalpha() else text, allow_inf_nan=False)
    except ValueError:
        if text.startswith(("{", "[")):
            raise UserError(f"--set {key} is not valid JSON. Put it in single quotes.") from None
        return text


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_api_model(model: str) -> bool:
    """True for `PROVIDER:NAME`, false for a Hub id or a folder."""
    provider, colon, _ = model.partition(":")
    return bool(colon) and provider.strip().lower() in PROVIDERS
