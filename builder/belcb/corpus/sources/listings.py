"""The links in an RSS or Atom feed or a sitemap."""

import io
import zlib
from typing import NamedTuple
from xml.etree import ElementTree

import feedparser

MAX_LISTING_BYTES = 52_428_800  # the sitemap protocol's own limit


class Listing(NamedTuple):
    pages: list[str]
    sitemaps: list[str]


def read_listing(body: bytes) -> Listing:
    """Empty where `body` is neither a feed nor a sitemap."""
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_LISTING_BYTES)
        except zlib.error:
            return Listing([], [])
    sitemap = _sitemap(body)
    if sitemap.pages or sitemap.sitemaps:
        return sitemap
    # A stream, since feedparser would take bare bytes for a file name.
    entries = feedparser.parse(io.BytesIO(body)).entries
    return Listing([entry.link.strip() for entry in entries if entry.get("link")], [])


def _sitemap(body: bytes) -> Listing:
    try:
        root = ElementTree.fromstring(body.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        return Listing([], [])
    pages, sitemaps = (
        [loc.text.strip() for loc in root.iterfind(f"{{*}}{tag}/{{*}}loc") if loc.text]
        for tag in ("url", "sitemap")
    )
    return Listing(pages, sitemaps)
