"""Which model to ask and how: a `[generator]`, `[validator]` or `[guesser]` table."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

DEFAULT_WRITER = "openai:gpt-6-sol"
DEFAULT_VALIDATOR = "anthropic:claude-sonnet-5-5"

PROVIDERS = ("openai", "anthropic", "gemini", "mistral", "exchange")
_WITH_BATCH_API = ("openai", "anthropic")


class ModelSettings(BaseModel):
    """A setting left as None takes the model's value from models.toml.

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
    thinking_tokens: int | None = Field(default=None, ge=0)
    structured_output: bool | None = None
    top_logprobs: int | None = Field(default=None, ge=0, le=20)
    token_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    retries: int | None = Field(default=None, ge=0, le=100)
    timeout_seconds: float | None = Field(default=None, gt=0)
    batch_requests: int | None = Field(default=None, ge=1)

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]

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
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise ValueError("must name an environment variable in capitals, not hold the key")
        return name

    @model_validator(mode="after")
    def _fits_provider(self) -> Self:
        if self.mode == "batch" and self.provider not in _WITH_BATCH_API:
            raise ValueError('mode = "batch" works with openai: and anthropic: models only')
        if self.provider == "anthropic" and (self.temperature is not None or self.top_logprobs):
            raise ValueError("anthropic: models take neither temperature nor top_logprobs")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, or neither")
        return self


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
