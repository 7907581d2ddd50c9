"""News articles that the operator's feeds or sitemaps list, fetched as robots.txt allows."""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urldefrag, urljoin, urlsplit
from xml.etree import ElementTree

import feedparser
import trafilatura
from protego import Protego

from belcb.base.errors import UserError
from belcb.building.corpus.settings import FeedSource
from belcb.building.corpus.sources import Record
from belcb.building.corpus.sources.draw import rank
from belcb.building.corpus.sources.web import AGENT, RESUME, Unavailable, Web

MAX_SITEMAPS = 50
MAX_LISTING_BYTES = 52_428_800  # the sitemap protocol's own limit
MAX_LINKS = 200_000
# So many temporary failures in a row mean that the site or the network is down.
_OUTAGE = 10


class _Sites(Web):
    """The configured sites, each behind its robots.txt (RFC 9309)."""

    def __init__(self, source: FeedSource) -> None:
        super().__init__(source)
        self._allowed = {_site(url) for url in (*source.urls, *source.sites)}
        self._robots: dict[str, Protego] = {}

    def resolve(self, base: str, links: list[str]) -> set[str]:
        """The addresses of those links that are well formed and stay on the sites."""
        urls = set()
        for link in links:
            with suppress(ValueError, Unavailable):
                url = urldefrag(urljoin(base, link)).url
                self._require_on_site(url)
                urls.add(url)
        return urls

    def _require_on_site(self, url: str) -> None:
        if urlsplit(url).scheme not in ("http", "https") or _site(url) not in self._allowed:
            raise Unavailable("off the configured sites")

    def permit(self, url: str) -> None:
        self._require_on_site(url)
        address = urljoin(url, "/robots.txt")
        if address not in self._robots:
            self._robots[address] = Protego.parse(self._read_robots(address))
            self.delays[urlsplit(url).netloc] = self._robots[address].crawl_delay(AGENT) or 0
        if not self._robots[address].can_fetch(url, AGENT):
            raise Unavailable("barred by robots.txt")

    def _read_robots(self, address: str) -> str:
        """A missing file allows everything. One that cannot be read allows nothing."""
        try:
            return self.get(address, self._require_on_site).body.decode("utf-8-sig", "replace")
        except Unavailable as error:
            if str(error).startswith("HTTP 4") and not error.retryable:
                return ""
            raise Unavailable(f"robots.txt: {error}", retryable=True) from error


def _site(url: str) -> tuple[str, int | None]:
    parts = urlsplit(url)
    port = None if parts.port in (80, 443) else parts.port
    return (parts.hostname or "").removeprefix("www."), port


def fetch(source: FeedSource, seed: int, saved: Mapping[str, Record]) -> Iterator[Record]:
    sites = _Sites(source)
    with sites.client:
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
            page = sites.get(url, sites.permit, MAX_LISTING_BYTES)
        except Unavailable as error:
            if url != start:
                continue
            remedy = "Fix it in `urls`, or try later."
            raise UserError(f"{url} cannot be read ({error}). {remedy}") from error
        pages, sitemaps = _listing(page.body)
        links |= sites.resolve(page.url, pages)
        below = sites.resolve(page.url, sitemaps) - set(queue)
        queue += sorted(below, key=lambda url: rank(seed, url))[: MAX_SITEMAPS - len(queue)]
        if len(links) >= MAX_LINKS:
            break
    if not links:
        raise UserError(
            f"{start} lists no page on the configured sites. It must be RSS, Atom or a sitemap;"
            " if its articles are on another site, name that in `sites`."
        )
    return links


def _listing(body: bytes) -> tuple[list[str], list[str]]:
    """The pages and the sitemaps that a sitemap or a feed lists."""
    with suppress(zlib.error):  # not gzipped
        body = zlib.decompressobj(wbits=31).decompress(body, MAX_LISTING_BYTES)
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(body.lstrip())
        pages = _locations(root, "url")
        sitemaps = _locations(root, "sitemap")
        if pages or sitemaps:
            return pages, sitemaps
    # A stream, since feedparser would take bare bytes for a file name.
    entries = feedparser.parse(io.BytesIO(body)).entries
    return [entry.link.strip() for entry in entries if entry.get("link")], []


def _locations(root: ElementTree.Element, tag: str) -> list[str]:
    return [loc.text.strip() for loc in root.iterfind(f"{{*}}{tag}/{{*}}loc") if loc.text]


def _record(sites: _Sites, url: str) -> Record:
    try:
        page = sites.get(url, sites.permit)
    except Unavailable as error:
        passing = {"passing": "yes"} if error.retryable else {}
        return {"id": url, "fault": f"page: {error}", **passing}
    text = None
    if "html" in page.headers.get("content-type", "html").lower():
        text = trafilatura.extract(
            page.body, include_comments=False, include_tables=False, favor_precision=True
        )
    if not text:
        return {"id": url, "fault": "page without text"}
    fetched = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"id": url, "text": text, "url": page.url, "revision": fetched}
