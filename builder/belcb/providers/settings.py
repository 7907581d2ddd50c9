"""Which model to ask and how: models.toml, then the environment, then the user's settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator
from pydantic_core import from_json

from belcb.base.errors import UserError, validated
from belcb.base.hashing import digest

DEFAULT_WRITER = "openai:gpt-6-sol"
DEFAULT_VALIDATOR = "anthropic:claude-sonnet-5-5"

PROVIDERS = ("openai", "anthropic", "gemini", "mistral", "exchange")
_WITH_BATCH_API = ("openai", "anthropic")
_BATCH_DISCOUNT = 0.5
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")
# With these in a body, its reply or its highest cost would not be what we take it for.
_OUR_FIELDS = {"model", "messages", "stream", "n", "best_of", *_LIMIT_FIELDS}
_PRICED_FIELDS = {"service_tier", "speed"}
_CHANGE_ANSWERS = (
    "temperature",
    "reasoning_effort",
    "thinking_tokens",
    "max_tokens",
    "top_logprobs",
)
_WORD_FIELDS = ("type", "effort", "reasoning_effort", "reasoning_format", "verbosity")


class ModelSettings(BaseModel):
    """A model as a config or `--set` names it. models.toml may give other defaults.

    `max_tokens` fixes a reply's whole room. `extra_body` goes into each request as it is.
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
        for key, equals, value in (map(str.strip, pair.partition("=")) for pair in pairs):
            if not (equals and re.fullmatch(r"[\w-]+(\.[\w-]+)*", key)):
                raise UserError("A --set is not of the form KEY=VALUE. Write it as seed=1.")
            key = "max_tokens" if key in _LIMIT_FIELDS else key
            if key in cls.model_fields and key != "extra_body":
                values[key] = value
            elif key != "extra_body" and (near := get_close_matches(key, cls.model_fields, 1, 0.9)):
                raise UserError(f"{key}: unknown key. Write {near[0]}, or extra_body.{key}.")
            else:
                path = key.split(".")
                *parents, name = path if path[0] == "extra_body" else ["extra_body", *path]
                inner = values
                for parent in parents:
                    if not isinstance(inner := inner.setdefault(parent, {}), dict):
                        raise UserError(f"--set gives {parent} twice. Give it once.")
                inner[name] = _json_value(key, value)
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


class Profile(ModelSettings):
    """A model's settings in full. Logprobs and temperature need its `scoring_effort`, if any.

    `own_server` is any host but the vendor's. A `trusted` address is the vendor's, or that in its
    BASE_URL variable, and alone gets the vendor's key: elsewhere `key_variable` starts empty.
    """

    model_config = ConfigDict(extra="ignore")

    base_url: str
    key_variable: str
    input_price: float = 0
    output_price: float = 0
    own_server: bool
    trusted: bool
    vendors_name: bool
    price_is_assumed: bool = False
    needs_key: bool = True
    greedy_needs_top_p: bool = False
    takes_temperature: bool = False
    scoring_effort: str | None = None

    @property
    def host(self) -> str:
        """For messages: a URL's other parts may hold a password."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def server(self) -> str:
        """A hash of the host, port and path, which may be private. Empty for the vendor's."""
        _, host, port = _origin(self.base_url)
        path = urlsplit(self.base_url).path.rstrip("/")
        return digest(host, port, path)[:8] if self.own_server else ""

    @property
    def may_be_swapped(self) -> bool:
        """Whether another model may come to answer at this address under this name."""
        return self.own_server and not (self.trusted and self.vendors_name)

    @property
    def lock_name(self) -> str:
        """The name of the lock under which its requests are sent."""
        return f"asking {self.model}" + (f" (server {self.server})" if self.server else "")

    @property
    def secrets(self) -> list[str]:
        """Whatever of a request must not come back in an error or a reply."""
        url = urlsplit(self.base_url)
        texts = [value for _, value in _leaves(self.extra_body) if isinstance(value, str)]
        return [self.key(), url.password or "", *dict(parse_qsl(url.query)).values(), *texts]

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.needs_key and self.key_variable:
            raise UserError(f"{self.model} needs a key. Set {self.key_variable}.")
        if not re.fullmatch(r"[!-~]*", key):
            raise UserError(
                f"{self.key_variable} holds a space or a non-ASCII sign. Set it to the key alone."
            )
        return key

    def cost(self, input_tokens: float, output_tokens: int, batch: bool = False) -> float:
        full = (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6
        return full * _BATCH_DISCOUNT if batch else full


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))


def profile_of(settings: ModelSettings) -> Profile:
    entries = [
        entry
        for entry in _table()["models"]
        if any(fnmatchcase(settings.model, pattern) for pattern in entry["match"])
    ]
    variable = f"{settings.provider.upper()}_BASE_URL"
    vendor_url = entries[0]["base_url"]
    gateway_url = os.environ.get(variable, "").strip()
    url = settings.base_url or gateway_url or vendor_url
    if not is_http_url(gateway_url or url):
        raise UserError(f"{variable} is not an http(s) URL. Write it as http://localhost:8000/v1.")
    own_server = urlsplit(url).hostname != urlsplit(vendor_url).hostname
    trusted = _origin(url) in (_origin(vendor_url), _origin(gateway_url or vendor_url))
    vendors_name = len(entries) > 1
    if own_server and settings.provider == "openai" and not vendors_name:
        entries = [_table()["compatible"]]
    values = {name: value for entry in entries for name, value in entry.items()}
    if not trusted:
        values["key_variable"] = ""
    values |= settings.chosen | {"model": settings.model, "base_url": url}
    profile = Profile(**values, own_server=own_server, trusted=trusted, vendors_name=vendors_name)
    return profile if settings.input_price is not None else _with_price(profile)


def _with_price(profile: Profile) -> Profile:
    """One's own server is free. A public one that takes a key is somebody's paid service."""
    is_service = os.environ.get(profile.key_variable) and not _is_private(profile.base_url)
    if profile.own_server and not profile.vendors_name and not is_service:
        return profile
    if _PRICED_FIELDS & profile.extra_body.keys():
        raise UserError("That service tier has no known price. Set input_price and output_price.")
    if not profile.output_price:
        vendor = f"{profile.provider}:"
        listed = [entry for entry in _table()["models"] if entry["match"][0].startswith(vendor)]
        profile.input_price = max(entry.get("input_price", 0) for entry in listed)
        profile.output_price = max(entry.get("output_price", 0) for entry in listed)
        profile.price_is_assumed = bool(profile.output_price)
    return profile


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]


def _is_private(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))


def tags_of(settings: ModelSettings) -> list[str]:
    """Short words for all that changes a model's answers. Text may be a secret, and is hashed."""
    tags = [f"{key}={value}" for key, value in settings.chosen.items() if key in _CHANGE_ANSWERS]
    for key, value in sorted(_leaves(settings.extra_body)):
        shown = json.dumps(value).strip('"')
        plain = not isinstance(value, str | list) or key.rpartition(".")[2] in _WORD_FIELDS
        hidden = not plain or len(shown) > 12 or re.search("(?i)key|secret|passw|auth", key)
        tags.append(f"{key}=#{digest(value)[:8]}" if hidden else f"{key}={shown}")
    server = profile_of(settings).server
    return [f"server {server}", *tags] if server else tags


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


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
