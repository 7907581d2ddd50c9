"""A seeded random order for more articles than fit in memory."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from belcb.data.items import Article

# Most Wikipedia articles are stubs, so a sample needs several draws for each usable article.
DRAWS_PER_ARTICLE = 5
_SMALLEST_DRAW = 1000
_MAX_PASSES = 4


def rank(seed: int, name: str) -> bytes:
    """A place in the seeded order. It depends on nothing else, so a sample survives re-sorting."""
    return hashlib.blake2b(f"{seed}:{name}".encode(errors="replace"), digest_size=8).digest()


def shuffled(
    read: Callable[[], Iterable[Article]], seed: int, wanted: int | None
) -> Iterator[Article]:
    """Articles in seeded order, with the rows of one id joined.

    Each pass over `read()` keeps only the next few thousand, and most samples need one pass.
    """
    size = max(_SMALLEST_DRAW, DRAWS_PER_ARTICLE * wanted) if wanted else None
    for _, rows in groupby(_ranked(read, seed, size), key=lambda row: row.origin.article_id):
        # Two files may both number their rows from 1. No text may get another's URL or licence.
        rows_by_credit: dict[tuple[str, str], list[Article]] = {}
        url = licence = ""
        for row in rows:
            if row.origin.url or not url:  # A row without a URL continues the last that had one.
                url, licence = row.origin.url, row.origin.licence
            rows_by_credit.setdefault((url, licence), []).append(row)
        for parts in rows_by_credit.values():
            distinct_texts = dict.fromkeys(part.text for part in parts)
            yield replace(parts[0], text="\n\n".join(distinct_texts))


def _ranked(
    read: Callable[[], Iterable[Article]], seed: int, size: int | None
) -> Iterator[Article]:
    """Rows by their article's rank, then their place in the input. A pass holds `size` of them."""
    last_key = (b"", 0)
    for _ in range(_MAX_PASSES):
        keyed = (((rank(seed, row.origin.article_id), n), row) for n, row in enumerate(read()))
        later = ((key, row) for key, row in keyed if key > last_key)
        drawn = heapq.nsmallest(size, later) if size else sorted(later)
        yield from (row for _, row in drawn)
        if len(drawn) != size:
            return
        last_key = drawn[-1][0]
        del drawn  # Free these rows before the next pass.
