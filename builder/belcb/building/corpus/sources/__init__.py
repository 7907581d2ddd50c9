"""Where articles come from: one module for each kind of source."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib import import_module
from itertools import chain

from belcb.base.hashing import digest
from belcb.base.journal import Journal
from belcb.building.corpus.settings import LiveSource, Source
from belcb.data.items import Article, Origin
from belcb.data.licences import PRIVATE

# A fetched page: `id`, then `text`, `url`, `title` and `revision`, or a `fault`. A fault marked
# `passing` is tried again if the source fetches more. The module of each kind of source has
# `fetch(source, seed, saved: Mapping[str, Record]) -> Iterator[Record]`, which yields new ones.
Record = dict[str, str]

MAX_DRAWS_PER_ARTICLE = 20
_FEWEST_DRAWS = 200
_ENDED = "source-ended"
_FLOAT_ID = re.compile(r"^(\d+)\.0$")  # as pandas writes a column of ids that has gaps


def article_from(source: Source, cells: Mapping[str, str]) -> Article:
    """An article is known by its id, or else its URL, or else its text."""
    text = cells["text"]
    url = cells.get("url", "")
    key = _FLOAT_ID.sub(r"\1", cells.get("id", "")) or url
    if not key:
        key = hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]
    licence = PRIVATE if source.licence == PRIVATE else cells.get("licence") or source.licence
    origin = Origin(source.name, f"{source.name}:{key}", url, licence, cells.get("revision", ""))
    return Article(text, origin, cells.get("title", ""), cells.get("author", ""))


class FetchedPages:
    """A source behind the journal: what was fetched once is the sample from then on."""

    def __init__(self, source: LiveSource, seed: int, journal: Journal) -> None:
        self._source = source
        self._seed = seed
        self._journal = journal
        self._kind = f"pages:{source.kind}:{digest(seed, source.identity)[:16]}"
        # A source that ran out is asked again only for another number of articles.
        self._end_key = f"{self._kind}:{source.articles}"
        self.ended = bool(journal.get(_ENDED, [self._end_key]))

    def articles(self, drops: Counter[str], *, fetch: bool) -> Iterator[Article]:
        """The saved articles, then new ones for as long as the caller reads on."""
        saved: dict[str, Record] = self._journal.all(self._kind)
        new = self._fetch(saved) if fetch and not self.ended else ()
        for record in chain(saved.values(), new):
            if "fault" in record:
                drops[record["fault"]] += 1
            else:
                yield article_from(self._source, record)

    def _fetch(self, saved: dict[str, Record]) -> Iterator[Record]:
        module = import_module(f"belcb.building.corpus.sources.{self._source.kind}")
        max_draws = max(_FEWEST_DRAWS, MAX_DRAWS_PER_ARTICLE * self._source.articles)
        for record in module.fetch(self._source, self._seed, saved):
            self._journal.put(self._kind, {record["id"]: record})
            saved[record["id"]] = record
            yield record
            if len(saved) >= max_draws:
                break
        if any(record.get("text") for record in saved.values()):
            self._journal.put(_ENDED, {self._end_key: True})
