"""Live sources behind the journal: what was fetched once is the sample from then on."""

from collections import Counter
from collections.abc import Iterator
from importlib import import_module

from belcb.corpus.settings import SourceSettings
from belcb.corpus.sources.files import article_from
from belcb.items import Article, digest
from belcb.providers.journal import Journal

# A fetched page: `id`, then `text`, `url`, `title` and `revision`, or a `fault`. A fault marked
# `passing` is tried again if the source fetches more. The module of each kind of source has
# `fetch(source, seed, saved: Mapping[str, Record]) -> Iterator[Record]`, which yields new ones.
Record = dict[str, str]

MAX_DRAWS_PER_ARTICLE = 20
_FEWEST_DRAWS = 200
_ENDED = "source-ended"
_IDENTITY = {
    "wikipedia": ("url",),
    "hub": ("dataset", "config", "split", "revision", "scan", "text_column", "id_column"),
    "feed": ("urls", "sites"),
}


class LiveSource:
    def __init__(self, source: SourceSettings, seed: int, journal: Journal) -> None:
        self._source, self._seed, self._journal = source, seed, journal
        identity = [getattr(source, key) for key in _IDENTITY[source.kind]]
        self._kind = f"pages:{source.kind}:{digest(seed, identity)[:16]}"
        self._end_key = f"{self._kind}:{source.articles}"

    @property
    def ended(self) -> bool:
        """Whether the source ran out. It is asked again only for another number of articles."""
        return bool(self._journal.get(_ENDED, [self._end_key]))

    def articles(self, drops: Counter[str], *, fetch: bool) -> Iterator[Article]:
        """The saved articles, then new ones for as long as the caller reads on."""
        for record in self._records(fetch):
            if "fault" in record:
                drops[record["fault"]] += 1
            else:
                yield article_from(self._source, record)

    def _records(self, fetch: bool) -> Iterator[Record]:
        saved: dict[str, Record] = self._journal.all(self._kind)
        yield from saved.values()
        if not fetch or self.ended:
            return
        module = import_module(f"belcb.corpus.sources.{self._source.kind}")
        draws = max(_FEWEST_DRAWS, MAX_DRAWS_PER_ARTICLE * (self._source.articles or 0))
        for record in module.fetch(self._source, self._seed, saved):
            self._journal.put(self._kind, {record["id"]: record})
            saved[record["id"]] = record
            yield record
            if len(saved) >= draws:
                break
        if any(record.get("text") for record in saved.values()):
            self._journal.put(_ENDED, {self._end_key: True})
