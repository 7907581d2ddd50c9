"""Choosing the passages of a build: which articles, which of their passages, in what order."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from belcb.corpus.passages import cut_passages
from belcb.corpus.settings import SourceSettings
from belcb.corpus.sources import files
from belcb.corpus.sources.draw import rank, shuffled
from belcb.corpus.sources.live import LiveSource
from belcb.errors import UserError
from belcb.items import Article, Passage
from belcb.providers.journal import Journal

READ, USED, KEPT = "articles read", "articles used", "passages kept"
# An article's shorter passages come last: they seldom hold enough for three hypotheses.
_AMPLE_CHARACTERS = 150


@dataclass(frozen=True)
class Sample:
    """`passages` are by source, in the order to use them: one of each article, then second ones.

    `counts` has the three totals, then the drops by reason. `unfetched` says how many articles a
    live source still lacks when it may not fetch.
    """

    passages: dict[str, list[Passage]]
    counts: dict[str, int]
    unfetched: dict[str, int]


class Sieve:
    """Cuts articles into passages, lets none through twice, and counts what it drops."""

    def __init__(self) -> None:
        self.totals = Counter({READ: 0, USED: 0, KEPT: 0})
        self.drops: Counter[str] = Counter()
        self._texts: set[bytes] = set()
        self._source_of_url: dict[str, str] = {}

    @property
    def counts(self) -> dict[str, int]:
        return dict(self.totals) | dict(self.drops.most_common())

    def take(self, article: Article, source: SourceSettings, seed: int | None) -> list[Passage]:
        """An article's seeded share of new passages, or with no seed all of them in order."""
        self.totals[READ] += 1
        url = article.origin.url
        if url and self._source_of_url.setdefault(url, source.name) != source.name:
            self.drops["article in another source"] += 1
            return []
        usable = cut_passages(article, source, self.drops)
        if seed is not None:
            usable.sort(key=lambda p: (len(p.text) < _AMPLE_CHARACTERS, rank(seed, p.text)))
        kept = [passage for passage in usable if self._is_new(passage.text)]
        if seed is not None and len(kept) > source.passages_per_article:
            self.drops["over the article's share"] += len(kept) - source.passages_per_article
            del kept[source.passages_per_article :]
        self.totals.update({USED: bool(kept), KEPT: len(kept)})
        return kept

    def _is_new(self, text: str) -> bool:
        key = rank(0, re.sub(r"\W+", " ", text.casefold()).strip())
        if key in self._texts:
            self.drops["duplicate"] += 1
            return False
        self._texts.add(key)
        return True


def sample_passages(
    sources: Sequence[SourceSettings], seed: int, journal: Journal, *, fetch: bool = True
) -> Sample:
    """The same sources, seed and journal give the same sample."""
    sieve = Sieve()
    passages, unfetched = {}, {}
    for source in sources:
        dropped_before = sieve.drops.copy()
        live = None if source.kind == "files" else LiveSource(source, seed, journal)
        if live:
            articles = live.articles(sieve.drops, fetch=fetch)
        else:
            articles = shuffled(partial(files.read_articles, source), seed, source.articles)
        shares = _shares(articles, source, seed, sieve)
        passages[source.name] = [p for turn in zip_longest(*shares) for p in turn if p]
        if live and not fetch:
            unfetched[source.name] = 0 if live.ended else (source.articles or 0) - len(shares)
        elif not shares:
            raise _nothing_usable(f"Source {source.name}", sieve.drops - dropped_before)
    return Sample(passages, sieve.counts, unfetched)


def _nothing_usable(what: str, drops: Counter[str]) -> UserError:
    reasons = ", ".join(f"{reason}: {count}" for reason, count in drops.most_common(4))
    return UserError(
        f"{what} gave no passage ({reasons or 'no text'}). It needs paragraphs of two or more"
        " sentences in Belarusian, in the official spelling."
    )


def _shares(
    articles: Iterable[Article], source: SourceSettings, seed: int, sieve: Sieve
) -> list[list[Passage]]:
    """The passages of each usable article. No article is read once there are enough."""
    usable = filter(None, (sieve.take(article, source, seed) for article in articles))
    console = Console(stderr=True)
    return list(
        track(
            islice(usable, source.articles),
            escape(f"Sampling {source.name}"),
            total=source.articles,
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
    )
