"""A model's settings in full: models.toml, then the environment, then the user's settings."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import ConfigDict

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.providers.settings import ModelSettings, is_http_url

_BATCH_DISCOUNT = 0.5
_PRICED_FIELDS = {"service_tier", "speed"}
_CHANGE_ANSWERS = (
    "temperature",
    "reasoning_effort",
    "thinking_tokens",
    "max_tokens",
    "top_logprobs",
)
_WORD_FIELDS = ("type", "effort", "reasoning_effort", "reasoning_format", "verbosity")


class Profile(ModelSettings):
    """A model's settings in full. Logprobs and temperature need its `scoring_effort`, if any.

    `own_server` is any host but the vendor's. A `trusted` address is the vendor's, or that in its
    BASE_URL variable, and alone gets the vendor's key: elsewhere `key_variable` starts empty.
    `is_listed_model` says that models.toml lists the model's name, and not only its provider.
    """

    model_config = ConfigDict(extra="ignore")

    base_url: str
    key_variable: str
    input_price: float = 0
    output_price: float = 0
    own_server: bool
    trusted: bool
    is_listed_model: bool
    price_is_assumed: bool = False
    needs_key: bool = True
    greedy_needs_top_p: bool = False
    takes_temperature: bool = False
    scoring_effort: str | None = None

    @property
    def host(self) -> str:
        """The host and port, for messages: a URL's other parts may hold a password."""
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
        return self.own_server and not (self.trusted and self.is_listed_model)

    @property
    def lock_name(self) -> str:
        """The name of the lock under which its requests are sent."""
        return f"asking {self.model}" + (f" (server {self.server})" if self.server else "")

    @property
    def secrets(self) -> list[str]:
        """The parts of a request that must not come back in an error or a reply."""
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
    is_listed_model = len(entries) > 1
    if own_server and settings.provider == "openai" and not is_listed_model:
        entries = [_table()["compatible"]]
    values = {name: value for entry in entries for name, value in entry.items()}
    if not trusted:
        values["key_variable"] = ""
    values |= settings.chosen | {"model": settings.model, "base_url": url}
    profile = Profile(
        **values, own_server=own_server, trusted=trusted, is_listed_model=is_listed_model
    )
    return profile if settings.input_price is not None else _with_price(profile)


def _with_price(profile: Profile) -> Profile:
    """Assume the vendor's highest price for a paid model that has none listed.

    One's own server is free. A public one that takes a key is somebody's paid service.
    """
    is_service = os.environ.get(profile.key_variable) and not _is_private(profile.base_url)
    if profile.own_server and not profile.is_listed_model and not is_service:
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
        tags.append(f"{key}={_shown_or_hashed(key, value)}")
    server = profile_of(settings).server
    return [f"server {server}", *tags] if server else tags


def _shown_or_hashed(key: str, value: Any) -> str:
    shown = json.dumps(value).strip('"')
    is_free_text = isinstance(value, str | list) and key.rpartition(".")[2] not in _WORD_FIELDS
    if is_free_text or len(shown) > 12 or re.search("(?i)key|secret|passw|auth", key):
        return f"#{digest(value)[:8]}"
    return shown


def _leaves(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
