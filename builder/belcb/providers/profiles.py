"""A model's settings in full: models.toml, then the environment, then the config."""

import json
import os
import re
import tomllib
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from belcb.errors import UserError
from belcb.providers.requests import Request
from belcb.providers.settings import ModelSettings, is_http_url

BATCH_DISCOUNT = 0.5
# The services wrap a prompt in a chat template, and explain a schema in words of their own.
_WRAPPER_TOKENS = 50
_SCHEMA_WRAPPER_TOKENS = 500
_MAX_DOUBLINGS = 2


@dataclass(frozen=True)
class Profile:
    """`scoring_effort` is the reasoning effort at which alone logprobs and temperature work."""

    model: str
    provider: str
    name: str
    base_url: str
    key_variable: str
    own_server: bool
    needs_key: bool = True
    concurrency: int = 8
    input_price: float | None = None
    output_price: float | None = None
    temperature: float | None = None
    takes_temperature: bool = False
    reasoning_effort: str | None = None
    scoring_effort: str | None = None
    thinking_tokens: int = 0
    structured_output: bool = True
    top_logprobs: int = 0
    token_field: str = "max_tokens"
    retries: int = 5
    timeout_seconds: float = 600
    batch_requests: int = 50_000

    @property
    def host(self) -> str:
        """For messages: a URL's other parts may hold a password."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def priced(self) -> bool:
        return self.input_price is not None

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.needs_key:
            raise UserError(f"{self.model} needs a key. Set {self.key_variable}.")
        if not re.fullmatch(r"[!-~]*", key):
            raise UserError(
                f"{self.key_variable} holds a space or a non-ASCII sign. Set it to the key alone."
            )
        return key

    def effort(self, request: Request) -> str | None:
        return self.reasoning_effort or (self.scoring_effort if request.logprobs else None)

    def output_limit(self, request: Request) -> int:
        """The answer's room plus thinking's, which doubles on a retry."""
        if self.effort(request) == "none":
            return request.max_tokens
        return request.max_tokens + self.thinking_tokens * 2 ** min(request.attempt, _MAX_DOUBLINGS)

    def input_bytes(self, request: Request) -> int:
        schema = request.schema if self.structured_output else None
        return len((request.prompt + (json.dumps(schema) if schema else "")).encode())

    def input_limit(self, request: Request) -> int:
        """No token is shorter than a byte."""
        wrapper = _SCHEMA_WRAPPER_TOKENS if request.schema else _WRAPPER_TOKENS
        return self.input_bytes(request) + wrapper

    def cost(self, input_tokens: int, output_tokens: int, *, batch: bool = False) -> float | None:
        if self.input_price is None or self.output_price is None:
            return None
        full = (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6
        return full * BATCH_DISCOUNT if batch else full

    def worst_cost(self, request: Request, *, batch: bool = False) -> float:
        return self.cost(self.input_limit(request), self.output_limit(request), batch=batch) or 0.0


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
    url = settings.base_url or os.environ.get(variable, "").strip() or vendor_url
    if not is_http_url(url):
        raise UserError(f"{variable} is not an http(s) URL. Write it as http://localhost:8000/v1.")
    own_server = urlsplit(url).hostname != urlsplit(vendor_url).hostname
    if own_server and settings.provider == "openai" and len(entries) == 1:
        entries = [_table()["compatible"]]
    values = {name: value for entry in entries for name, value in entry.items()}
    values |= settings.model_dump(exclude_none=True)
    values |= {"base_url": url, "own_server": own_server}
    values |= {"provider": settings.provider, "name": settings.name}
    return Profile(**{f.name: values[f.name] for f in fields(Profile) if f.name in values})
