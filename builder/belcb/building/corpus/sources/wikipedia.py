"""Random articles from a MediaWiki API, one a request: it gives whole texts no other way."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from belcb.base.errors import UserError
from belcb.building.corpus.settings import CONTACT_VARIABLE, WikipediaSource
from belcb.building.corpus.sources import Record
from belcb.building.corpus.sources.web import RESUME, Unavailable, Web

_QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "maxlag": 5,
    "generator": "random",
    "grnnamespace": 0,
    "grnlimit": 1,
    "prop": "extracts|info|pageprops",
    "explaintext": 1,
    "exsectionformat": "wiki",
    "inprop": "url",
    "ppprop": "disambiguation",
}
# So many draws in a row without a new page mean that the wiki has no more.
_FRUITLESS_DRAWS = 100
_FAILED_DRAWS = 3


def fetch(source: WikipediaSource, seed: int, saved: Mapping[str, Record]) -> Iterator[Record]:
    """Yield new random pages. The API takes no seed, so only the journal keeps the sample."""
    web = Web(source)
    if not web.contact:
        raise UserError(
            "Wikimedia asks whoever runs a tool for a contact. Put your own e-mail address or URL"
            f" in {CONTACT_VARIABLE}, or in `contact` of source {source.name}."
        )
    fruitless = 0
    with web.client:
        while fruitless < _FRUITLESS_DRAWS:
            fruitless += 1
            for page in _draw(web, source.url):
                if "pageid" in page and str(page["pageid"]) not in saved:
                    fruitless = 0
                    yield _record(page, source.url)


def _draw(web: Web, api: str) -> list[dict[str, Any]]:
    def permit(url: str) -> None:
        if urlsplit(url).hostname != urlsplit(api).hostname:
            raise Unavailable("it redirects to another site")

    for _ in range(_FAILED_DRAWS):
        try:
            reply = json.loads(web.get(f"{api}?{urlencode(_QUERY)}", permit).body)
            if "error" not in reply:
                return list(reply["query"]["pages"])
            cause = reply["error"]["info"]
        except Unavailable as error:
            cause = str(error)
        except (ValueError, KeyError, TypeError, RecursionError):
            cause = "not a MediaWiki API reply"
    raise UserError(f"{api} gave no article ({cause}). Check `url` and the connection. {RESUME}")


def _record(page: Mapping[str, Any], api: str) -> Record:
    page_id = str(page["pageid"])
    if "disambiguation" in page.get("pageprops", {}):
        return {"id": page_id, "fault": "disambiguation page"}
    if not page.get("extract"):
        return {"id": page_id, "fault": "page without text"}
    return {
        "id": page_id,
        "text": page["extract"],
        "title": page.get("title", ""),
        "url": page.get("fullurl") or urljoin(api, f"index.php?curid={page_id}"),
        "revision": str(page.get("lastrevid", "")),
    }
