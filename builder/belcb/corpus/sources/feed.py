"""News articles that the operator's feeds or sitemaps list, fetched as robots.txt allows."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from urllib.parse import urldefrag, urljoin, urlsplit

import trafilatura
from protego import Protego

from belcb.corpus.settings import SourceSettings
from belcb.corpus.sources.draw import rank
from belcb.corpus.sources.listings import MAX_LISTING_BYTES, read_listing
from belcb.corpus.sources.live import Record
from belcb.corpus.sources.web import AGENT, RESUME, Page, Unavailable, Web
from belcb.errors import UserError

MAX_SITEMAPS = 50
MAX_LINKS = 200_000
# So many passing faults in a row mean that the site or the network is down.
_OUTAGE = 10


class _Sites:
    """The configured sites, each behind its robots.txt (RFC 9309)."""

    def __init__(self, source: SourceSettings, web: Web) -> None:
        self._web = web
        self._own = {_site(url) for url in (*source.urls, *source.sites)}
        self._robots: dict[str, Protego] = {}

    def get(self, url: str, limit: int | None = None) -> Page:
        return self._web.get(url, self._permit, limit)

    def holds(self, url: str) -> bool:
        return urlsplit(url).scheme in ("http", "https") and _site(url) in self._own

    def _on_site(self, url: str) -> None:
        if not self.holds(url):
            raise Unavailable("off the configured sites")

    def _permit(self, url: str) -> None:
        self._on_site(url)
        address = urljoin(url, "/robots.txt")
        if address not in self._robots:
            self._robots[address] = Protego.parse(self._read_robots(address))
            self._web.slow_down(url, self._robots[address].crawl_delay(AGENT) or 0)
        if not self._robots[address].can_fetch(url, AGENT):
            raise Unavailable("barred by robots.txt")

    def _read_robots(self, address: str) -> str:
        """A missing file allows everything. One that cannot be read allows nothing."""
        try:
            return self._web.get(address, self._on_site).body.decode("utf-8-sig", "replace")
        except Unavailable as error:
            if str(error).startswith("HTTP 4") and not error.passing:
                return ""
            raise Unavailable(f"robots.txt: {error}", passing=True) from error


def _site(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    port = None if parts.port in (80, 443) else parts.port
    return (parts.hostname or "").removeprefix("www."), port


def fetch(source: SourceSettings, seed: int, saved: Mapping[str, Record]) -> Iterator[Record]:
    with closing(Web(source)) as web:
        sites = _Sites(source, web)
        links = set().union(*(_links(sites, url, seed) for url in source.urls))
        failures: list[Record] = []  # held back, so that an outage marks no page as dead
        for url in sorted(links, key=lambda url: rank(seed, url)):
            if url in saved and "passing" not in saved[url]:
                continue
            record = _record(sites, url)
            if "passing" not in record:
                yield from (*failures, record)
                failures.clear()
            elif len(failures) + 1 < _OUTAGE:
                failures.append(record)
            else:
                raise UserError(f"{_OUTAGE} pages in a row failed, the last {url}. {RESUME}")
        yield from failures


def _links(sites: _Sites, start: str, seed: int) -> set[str]:
    """The pages that a feed lists, or a sitemap and those under it."""
    links: set[str] = set()
    queue = [start]
    for url in queue:
        try:
            page = sites.get(url, MAX_LISTING_BYTES)
        except Unavailable as error:
            if url != start:
                continue
            raise UserError(
                f"{url} cannot be read ({error}). Mend it in `urls`, or try later."
            ) from error
        listing = read_listing(page.body)
        links |= _resolved(sites, page.url, listing.pages)
        below = _resolved(sites, page.url, listing.sitemaps) - set(queue)
        queue += sorted(below, key=lambda url: rank(seed, url))[: MAX_SITEMAPS - len(queue)]
        if len(links) >= MAX_LINKS:
            break
    if not links:
        raise UserError(
            f"{start} lists no page on the configured sites. It must be RSS, Atom or a sitemap;"
            " if its articles are on another site, name that in `sites`."
        )
    return links


def _resolved(sites: _Sites, base: str, links: list[str]) -> set[str]:
    found = set()
    for link in links:
        with suppress(ValueError):  # a malformed address
            if sites.holds(url := urldefrag(urljoin(base, link)).url):
                found.add(url)
    return found


def _record(sites: _Sites, url: str) -> Record:
    try:
        page = sites.get(url)
    except Unavailable as error:
        return {"id": url, "fault": f"page: {error}"} | (
            {"passing": "yes"} if error.passing else {}
        )
    is_html = "html" in page.headers.get("content-type", "html").lower()
    text = is_html and trafilatura.extract(
        page.body, include_comments=False, include_tables=False, favor_precision=True
    )
    if not text:
        return {"id": url, "fault": "page without text"}
    fetched = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"id": url, "text": text, "url": page.url, "revision": fetched}
