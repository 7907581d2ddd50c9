"""A polite HTTP client: it names its operator, waits when told to, and caps size and time."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin, urlsplit

import httpx2

from belcb import __version__
from belcb.corpus.settings import CONTACT_VARIABLE, SourceSettings
from belcb.errors import UserError

AGENT = "belcb"
MAX_PAGE_BYTES = 5_000_000
PAGE_SECONDS = 30.0
ATTEMPTS = 3
BACKOFF_SECONDS = 2.0
_MAX_REDIRECTS = 5
RESUME = "What was fetched is saved: run the same command again later."


class Unavailable(Exception):  # noqa: N818 - a dead page is an expected outcome
    """One page cannot be had. `passing` says that it may come another time."""

    def __init__(self, reason: str, *, passing: bool = False) -> None:
        super().__init__(reason)
        self.passing = passing


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    headers: httpx2.Headers
    body: bytes


def contact_of(source: SourceSettings) -> str:
    contact = (source.contact or os.environ.get(CONTACT_VARIABLE, "")).strip()
    reachable = "@" in contact or "://" in contact
    if contact and not (reachable and contact.isascii() and contact.isprintable()):
        raise UserError(
            f"The contact of source {source.name} must be an e-mail address or a URL, in ASCII."
            f" Mend `contact` or {CONTACT_VARIABLE}."
        )
    return contact


class Web:
    """One request at a time, `source.delay` seconds apart on each host."""

    def __init__(self, source: SourceSettings) -> None:
        contact = contact_of(source)
        parts = [
            f"{AGENT}/{__version__}",
            contact and f"({contact})",
            f"httpx2/{httpx2.__version__}",
        ]
        headers = {"User-Agent": " ".join(filter(None, parts))}
        self._client = httpx2.Client(headers=headers, timeout=PAGE_SECONDS)
        self._source = source
        self._deadline = time.monotonic() + 60 * source.max_minutes
        self._delays: dict[str, float] = {}
        self._last: dict[str, float] = {}

    def close(self) -> None:
        self._client.close()

    def slow_down(self, url: str, seconds: float) -> None:
        self._delays[urlsplit(url).netloc] = seconds

    def get(self, url: str, permit: Callable[[str], None], limit: int | None = None) -> Page:
        """`permit` sees every address first, redirects too, and raises `Unavailable` to bar it."""
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                permit(url)
                page = self._retried(url, limit or MAX_PAGE_BYTES)
                if page.status == 200:
                    return page
                if not (300 <= page.status < 400 and "location" in page.headers):
                    raise Unavailable(f"HTTP {page.status}")
                url = urljoin(url, page.headers["location"])
            except (ValueError, httpx2.InvalidURL) as error:
                raise Unavailable("malformed address") from error
        raise Unavailable("too many redirects")

    def _retried(self, url: str, limit: int) -> Page:
        host = urlsplit(url).netloc
        for attempt in range(ATTEMPTS):
            delay = max(self._source.delay, self._delays.get(host, 0))
            self._wait(self._last.get(host, -delay) + delay - time.monotonic(), host)
            told = None
            try:
                page = self._download(url, limit)
            except httpx2.RequestError as error:
                reason = (
                    "timed out" if isinstance(error, httpx2.TimeoutException) else "no connection"
                )
            else:
                told = retry_after(page.headers.get("retry-after", ""))
                # MediaWiki reports an overloaded database with status 200 and Retry-After.
                lagged = page.headers.get("mediawiki-api-error") == "maxlag"
                if page.status < 500 and page.status not in (408, 429) and not lagged:
                    return page
                reason = "server busy" if lagged else f"HTTP {page.status}"
            finally:
                self._last[host] = time.monotonic()
            if told is not None or attempt < ATTEMPTS - 1:
                self._wait(BACKOFF_SECONDS * 2**attempt if told is None else told, host)
        if reason == "HTTP 429":
            raise UserError(f"{host} keeps asking for fewer requests. Raise `delay`. {RESUME}")
        raise Unavailable(reason, passing=True)

    def _download(self, url: str, limit: int) -> Page:
        started, body = time.monotonic(), bytearray()
        with self._client.stream("GET", url) as response:
            for chunk in response.iter_bytes() if response.status_code == 200 else ():
                body += chunk
                if len(body) > limit:
                    raise Unavailable("too large")
                if time.monotonic() - started > PAGE_SECONDS:
                    raise Unavailable("timed out", passing=True)
        return Page(url, response.status_code, response.headers, bytes(body))

    def _wait(self, seconds: float, host: str) -> None:
        seconds = max(seconds, 0)
        if time.monotonic() + seconds > self._deadline:
            asked = f" {host} asks for a wait of {seconds:.0f} s." if seconds > 60 else ""
            raise UserError(
                f"Source {self._source.name} needs more than its `max_minutes`"
                f" ({self._source.max_minutes:g}).{asked} {RESUME}"
            )
        time.sleep(seconds)


def retry_after(header: str) -> float | None:
    """Seconds to wait, from a number or a date."""
    if header.strip().isdecimal():
        return float(header)
    try:
        until = parsedate_to_datetime(header)
    except ValueError:
        return None
    return max(0.0, (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
