"""The `[[sources]]` tables of a config: one class for each kind of source."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from belcb.providers.settings import is_http_url

CONTACT_VARIABLE = "BELCB_CONTACT"
WIKIPEDIA_LICENCE = "cc-by-sa-4.0"


class Source(BaseModel, extra="forbid"):
    """The keys of every kind. `articles` counts those with a usable passage; None takes all."""

    name: str = Field(pattern=r"^[^:]+$")
    articles: int | None = Field(default=None, gt=0)
    licence: str = ""
    passages_per_article: int = Field(default=3, gt=0)
    min_characters: int = Field(default=40, ge=0)
    max_characters: int = Field(default=800, gt=0)

    @model_validator(mode="after")
    def _lengths_fit(self) -> Self:
        if self.min_characters > self.max_characters:
            raise ValueError("`min_characters` is above `max_characters`")
        return self


class FileSource(Source):
    kind: Literal["files"] = "files"
    path: Path
    text_column: str = ""
    id_column: str = ""


class LiveSource(Source):
    """A source on the network. The module sources/KIND.py fetches it."""

    kind: str
    articles: int = Field(default=400, gt=0)

    @property
    def identity(self) -> list[object]:
        """The settings that decide which pages are drawn. Saved pages are filed under them."""
        raise NotImplementedError

    @property
    def known_licence(self) -> str:
        return ""

    @model_validator(mode="after")
    def _has_a_licence(self) -> Self:
        self.licence = self.licence or self.known_licence
        if not self.licence:
            raise ValueError(f"a {self.kind} source needs `licence`: the terms of its text")
        return self


class HubSource(LiveSource):
    kind: Literal["hub"]
    dataset: str = Field(min_length=1)
    config: str | None = None
    split: str = "train"
    revision: str | None = None
    scan: int = Field(default=300_000, gt=0)
    text_column: str = ""
    id_column: str = ""

    @property
    def identity(self) -> list[object]:
        rows = [self.dataset, self.config, self.split, self.revision, self.scan]
        return [*rows, self.text_column, self.id_column]

    @property
    def known_licence(self) -> str:
        return WIKIPEDIA_LICENCE if self.dataset == "wikimedia/wikipedia" else ""


def _web_address(address: str) -> str:
    if not is_http_url(address):
        raise ValueError(f"{address!r} must start with http:// or https://")
    return address


WebAddress = Annotated[str, AfterValidator(_web_address)]


class WebSource(LiveSource):
    """A source whose pages are fetched one by one, `delay` seconds apart."""

    contact: str = ""
    delay: float = Field(default=0.5, ge=0)
    max_minutes: float = Field(default=60, gt=0)


class WikipediaSource(WebSource):
    kind: Literal["wikipedia"]
    url: WebAddress = "https://be.wikipedia.org/w/api.php"

    @property
    def identity(self) -> list[object]:
        return [self.url]

    @property
    def known_licence(self) -> str:
        return WIKIPEDIA_LICENCE


class FeedSource(WebSource):
    kind: Literal["feed"]
    urls: list[WebAddress] = Field(min_length=1)
    sites: list[WebAddress] = []

    @property
    def identity(self) -> list[object]:
        return [self.urls, self.sites]


def _files_by_default(table: Any) -> Any:
    return {"kind": "files", **table} if isinstance(table, dict) else table


SourceSettings = Annotated[
    FileSource | HubSource | WikipediaSource | FeedSource,
    Field(discriminator="kind"),
    BeforeValidator(_files_by_default),
]
