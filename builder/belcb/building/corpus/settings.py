"""One `[[sources]]` table of a config."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, field_validator, model_validator

CONTACT_VARIABLE = "BELCB_CONTACT"
LIVE_ARTICLES = 400
WIKIPEDIA_LICENCE = "cc-by-sa-4.0"

_OWN_KEYS = {
    "files": {"path", "text_column", "id_column"},
    "hub": {"dataset", "config", "split", "revision", "scan", "text_column", "id_column"},
    "wikipedia": {"url", "contact", "delay", "max_minutes"},
    "feed": {"urls", "sites", "contact", "delay", "max_minutes"},
}
_NEEDED_KEY = {"files": "path", "hub": "dataset", "feed": "urls"}


class SourceSettings(BaseModel, extra="forbid"):
    name: str = Field(pattern=r"^[^:]+$")
    kind: Literal["files", "wikipedia", "hub", "feed"] = "files"
    articles: int | None = Field(default=None, gt=0)  # with a usable passage; None: all of a file
    licence: str = ""
    passages_per_article: int = Field(default=3, gt=0)
    min_characters: int = Field(default=40, ge=0)
    max_characters: int = Field(default=800, gt=0)

    path: Path | None = None
    text_column: str = ""
    id_column: str = ""

    dataset: str = ""
    config: str | None = None
    split: str = "train"
    revision: str | None = None
    scan: int = Field(default=300_000, gt=0)

    url: str = "https://be.wikipedia.org/w/api.php"
    urls: list[str] = []
    sites: list[str] = []
    contact: str = ""
    delay: float = Field(default=0.5, ge=0)
    max_minutes: float = Field(default=60, gt=0)

    @field_validator("url", "urls", "sites")
    @classmethod
    def _web_addresses(cls, value: str | list[str]) -> str | list[str]:
        for address in [value] if isinstance(value, str) else value:
            parts = urlsplit(address)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"{address!r} must start with http:// or https://")
        return value

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key in sorted(set().union(*_OWN_KEYS.values()) - _OWN_KEYS[self.kind]):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"`{key}` does not apply to a source of kind {self.kind}")
        if (needed := _NEEDED_KEY.get(self.kind)) and not getattr(self, needed):
            raise ValueError(f"a source of kind {self.kind} needs `{needed}`")
        if self.kind == "wikipedia" or self.dataset == "wikimedia/wikipedia":
            self.licence = self.licence or WIKIPEDIA_LICENCE
        if self.kind != "files" and not self.licence:
            raise ValueError(f"a {self.kind} source needs `licence`: the terms of its text")
        if self.min_characters > self.max_characters:
            raise ValueError("`min_characters` is above `max_characters`")
        if self.articles is None and self.kind != "files":
            self.articles = LIVE_ARTICLES
        return self
