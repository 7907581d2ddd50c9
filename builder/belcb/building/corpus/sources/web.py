"""A polite HTTP client: it names its operator, waits when told to, and caps size and time."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import httpx2
import tenacity

from belcb import __version__
from belcb.base.errors import UserError, retry_after
from belcb.building.corpus.settings import CONTACT_VARIABLE, WebSource

AGENT = "belcb"
MAX_PAGE_BYTES = 5_000_000
PAGE_SECONDS = 30.0
ATTEMPTS = 3
BACKOFF_SECONDS = 2.0
_MAX_REDIRECTS = 5
RESUME = "What was fetched is saved: run the same command again later."


class Unavailable(Exception):  # noqa: N818 - a dead page is an expected outcome
    """One page cannot be had. `retryable` says that it may come another time."""

    def __init__(self, reason: str, *, retryable: bool = False) -> None:
        super().__init__(reason)
        self.retryable = retryable


class _Busy(Unavailable):
    """A failure of the server or the network, which is worth another attempt at once."""


class Page(NamedTuple):
    url: str
    status: int
    headers: httpx2.Headers
    body: bytes


class Web:
    """One request at a time, `source.delay` seconds apart on each host."""

    def __init__(self, source: WebSource) -> None:
        self.contact = contact = (source.contact or os.environ.get(CONTACT_VARIABLE, "")).strip()
        reachable = "@" in contact or "://" in contact
        if contact and not (reachable and contact.isascii() and contact.isprintable()):
            raise UserError(
                f"The contact of source {source.name} must be an e-mail address or a URL, in ASCII."
                f" Fix `contact` or {CONTACT_VARIABLE}."
            )
        comment = f"({contact}) " if contact else ""
        agent = f"{AGENT}/{__version__} {comment}httpx2/{httpx2.__version__}"
        self.client = httpx2.Client(headers={"User-Agent": agent}, timeout=PAGE_SECONDS)
        self.delays: dict[str, float] = {}  # what each host's robots.txt asks for
        self._source = source
        self._deadline = time.monotonic() + 60 * source.max_minutes
        self._free_at: dict[str, float] = {}

    def get(self, url: str, permit: Callable[[str], None], limit: int | None = None) -> Page:
        """`permit` sees every address first, redirects too, and raises `Unavailable` to bar it."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Busy),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(BACKOFF_SECONDS),
            reraise=True,
        )
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                permit(url)
                page = retrying(self._download, url, limit or MAX_PAGE_BYTES)
                if page.status == 200:
                    return page
                url = urljoin(url, page.headers["location"])
            except (ValueError, httpx2.InvalidURL) as error:
                raise Unavailable("malformed address") from error
            except _Busy as error:
                if str(error) == "HTTP 429":
                    cause = f"{urlsplit(url).netloc} keeps asking for fewer requests"
                    raise UserError(f"{cause}. Raise `delay`. {RESUME}") from error
                raise
        raise Unavailable("too many redirects")

    def _download(self, url: str, limit: int) -> Page:
        host = urlsplit(url).netloc
        self._wait_for(host)
        started = time.monotonic()
        asked_wait = 0.0
        try:
            with self.client.stream("GET", url) as response:
                status, headers = response.status_code, response.headers
                body = _read_body(response, limit, started) if status == 200 else b""
            # MediaWiki reports an overloaded database with status 200 and Retry-After.
            lagged = headers.get("mediawiki-api-error") == "maxlag"
            if lagged or status >= 500 or status in (408, 429):
                asked_wait = retry_after(headers.get("retry-after", "")) or 0
                raise _Busy("server busy" if lagged else f"HTTP {status}", retryable=True)
        except httpx2.RequestError as error:
            slow = isinstance(error, httpx2.TimeoutException)
            raise _Busy("timed out" if slow else "no connection", retryable=True) from error
        finally:
            self._free_at[host] = time.monotonic() + asked_wait
        if status != 200 and not response.has_redirect_location:
            raise Unavailable(f"HTTP {status}")
        return Page(url, status, headers, body)

    def _wait_for(self, host: str) -> None:
        delay = max(self._source.delay, self.delays.get(host, 0))
        seconds = max(self._free_at.get(host, -delay) + delay - time.monotonic(), 0)
        if time.monotonic() + seconds > self._deadline:
            asked = f" {host} asks for a wait of {seconds:.0f} s." if seconds > 60 else ""
            raise UserError(
                f"Source {self._source.name} needs more than its `max_minutes`"
                f" ({self._source.max_minutes:g}).{asked} {RESUME}"
            )
        time.sleep(seconds)


def _read_body(response: httpx2.Response, limit: int, started: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limit:
            raise Unavailable("too large")
        if time.monotonic() - started > PAGE_SECONDS:
            raise Unavailable("timed out", retryable=True)
    return bytes(body)
