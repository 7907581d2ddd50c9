"""Choosing the passages of a build: which articles, which of their passages, in what order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.journal import Journal
from belcb.base.progress import progress_bar
from belcb.building.corpus.passages import RULES, cut_passages, found_passages
from belcb.building.corpus.settings import FileSource, Source, SourceSettings
from belcb.building.corpus.sources import FetchedPages, files
from belcb.building.corpus.sources.draw import rank, shuffled
from belcb.data.items import Article, Finder, Passage

READ, USED, KEPT = "articles read", "articles used", "passages kept"
# An article's shorter passages come last: they seldom hold enough for three hypotheses.
_AMPLE_CHARACTERS = 150
_RULES = "passage-rules"


@dataclass
class Sample:
    """The passages taken from articles, none of them twice, and the counts of what was dropped.

    `passages` are by source, in the order to use them: one of each article, then second ones.
    `unfetched` says how many articles a live source still lacks when it may not fetch.
    With `find`, the passages are those that it picks. They are rare, so an article may give all.
    """

    rules: int = RULES
    find: Finder | None = None
    passages: dict[str, list[Passage]] = field(default_factory=dict)
    unfetched: dict[str, int] = field(default_factory=dict)
    totals: Counter[str] = field(default_factory=lambda: Counter({READ: 0, USED: 0, KEPT: 0}))
    drops: Counter[str] = field(default_factory=Counter)
    _texts: set[bytes] = field(default_factory=set)
    _source_of_url: dict[str, str] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        return dict(self.totals) | dict(self.drops.most_common())

    def every_passage(self, path: Path) -> Iterator[Passage]:
        """Yield the passages of a file or folder, in its order. They are counted, but not kept."""
        source = FileSource(name=path.resolve().stem.replace(":", "-") or "files", path=path)
        for article in files.read_articles(source):
            yield from self.take(article, source, seed=None)

    def take(self, article: Article, source: Source, seed: int | None) -> list[Passage]:
        """An article's seeded share of new passages, or with no seed all of them in order."""
        self.totals[READ] += 1
        url = article.origin.url
        if url and self._source_of_url.setdefault(url, source.name) != source.name:
            self.drops["article in another source"] += 1
            return []
        if self.find:
            usable = found_passages(article, source, self.find, self.drops, self.rules)
        else:
            usable = cut_passages(article, source, self.drops, self.rules)
        if seed is not None:
            usable.sort(key=lambda p: (len(p.text) < _AMPLE_CHARACTERS, rank(seed, p.text)))
        kept = [passage for passage in usable if self._is_new(passage.text)]
        is_capped = not self.find or "passages_per_article" in source.model_fields_set
        if seed is not None and is_capped and len(kept) > source.passages_per_article:
            self.drops["over the article's share"] += len(kept) - source.passages_per_article
            del kept[source.passages_per_article :]
        if kept:
            self.totals[USED] += 1
            self.totals[KEPT] += len(kept)
        return kept

    def _is_new(self, text: str) -> bool:
        key = rank(0, re.sub(r"\W+", " ", text.casefold()).strip())
        if key in self._texts:
            self.drops["duplicate"] += 1
            return False
        self._texts.add(key)
        return True


def _rules_of(journal: Journal) -> int:
    """A workspace keeps the rules that it began with: its answers are found by passages' text."""
    if not journal.all(_RULES):
        journal.put(_RULES, {_RULES: RULES})
    return int(journal.all(_RULES)[_RULES])


def sample_passages(
    sources: Sequence[SourceSettings],
    seed: int,
    journal: Journal,
    *,
    fetch: bool = True,
    find: Finder | None = None,
) -> Sample:
    """The same sources, seed and journal give the same sample."""
    sample = Sample(_rules_of(journal), find)
    for source in sources:
        drops_before = sample.drops.copy()
        live = None
        if isinstance(source, FileSource):
            articles = shuffled(partial(files.read_articles, source), seed, source.articles)
        else:
            live = FetchedPages(source, seed, journal)
            articles = live.articles(sample.drops, fetch=fetch)
        shares = _take_shares(sample, articles, source, seed)
        sample.passages[source.name] = [p for turn in zip_longest(*shares) for p in turn if p]
        if live and not fetch:
            lacking = (source.articles or 0) - len(shares)
            sample.unfetched[source.name] = 0 if live.ended else lacking
        elif not shares:
            raise _no_passage_error(source, sample.drops - drops_before, find)
    return sample


def _take_shares(
    sample: Sample, articles: Iterator[Article], source: Source, seed: int
) -> list[list[Passage]]:
    """The passages of each usable article, for as many articles as the source asks for."""
    usable = filter(None, (sample.take(article, source, seed) for article in articles))
    shares = []
    with progress_bar(f"Sampling {source.name}", source.articles) as progress:
        for share in islice(usable, source.articles):  # no article is read beyond these
            shares.append(share)
            progress.update()
    return shares


def _no_passage_error(source: Source, drops: Counter[str], find: Finder | None) -> UserError:
    reasons = ", ".join(f"{reason}: {count}" for reason, count in drops.most_common(4))
    if not reasons:
        reasons = "no sentence of the kind that the recipe seeks" if find else "no text"
    return UserError(
        f"Source {source.name} gave no passage ({reasons}). It needs paragraphs of two or"
        " more sentences in Belarusian, in the official spelling."
    )
