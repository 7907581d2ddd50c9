"""Repeated items, and text that two splits share.

The items of one group are meant to be alike, so only likeness between groups counts.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, product

from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from belcb.building.audit.findings import DEFECT_WEIGHT, Check
from belcb.data.dataset import Dataset, Row
from belcb.data.items import words

_PREMISE_LIKENESS = 0.8  # Jaccard, over pairs of adjacent words
_HYPOTHESIS_LIKENESS = 0.7  # Jaccard, over words
_NEAR_SHARE = 0.01
_COMPARED = 18  # the most rows on one premise, and the most premises that share a rare word pair


def checks(dataset: Dataset) -> list[Check]:
    rows = dataset.all_rows
    folded = {text: " ".join(words(text)) for text in _texts(rows)}
    pairs = [(folded[row["premise"]], folded[row["hypothesis"]]) for row in rows]
    counts = Counter(pairs)
    repeated = [row for row, pair in zip(rows, pairs, strict=True) if counts[pair] > 1]
    near = _near_duplicates(rows, pairs)
    return [
        _count("duplicates", "Duplicate items", repeated, 0),
        _count(
            "near_duplicates", "Near-duplicates across groups", near, int(_NEAR_SHARE * len(rows))
        ),
        _count(
            "leakage", "Items whose article or premise is in two splits", _leaks(dataset, folded), 0
        ),
    ]


def _texts(rows: Sequence[Row]) -> set[str]:
    return {row["premise"] for row in rows} | {row["hypothesis"] for row in rows}


def _count(key: str, title: str, rows: Sequence[Row], limit: int) -> Check:
    blame = dict.fromkeys((row["id"] for row in rows), DEFECT_WEIGHT)
    details, count = {"ids": list(blame)[:100]}, len(rows)
    gate = f"≤ {limit}" if limit else "0"
    return Check(key, title, str(count), gate, count <= limit, count, limit, details, blame)


def _leaks(dataset: Dataset, folded: dict[str, str]) -> list[Row]:
    def marks(row: Row) -> set[str]:
        return {row["article_id"], folded[row["premise"]]} - {""}

    splits = dataset.splits.values()
    shared = Counter(mark for rows in splits for mark in set().union(*map(marks, rows)))
    return [row for rows in splits for row in rows if any(shared[m] > 1 for m in marks(row))]


def _near_duplicates(rows: Sequence[Row], pairs: Sequence[tuple[str, str]]) -> list[Row]:
    """Rows of two groups with one hypothesis, or with like premises and like hypotheses."""
    groups_of: dict[str, set[str]] = defaultdict(set)
    on_premise: dict[str, list[int]] = defaultdict(list)
    for at, (premise, hypothesis) in enumerate(pairs):
        groups_of[hypothesis].add(rows[at]["group_id"])
        on_premise[premise].append(at)
    found = {at for at, (_, hypothesis) in enumerate(pairs) if len(groups_of[hypothesis]) > 1}
    members = [places[:_COMPARED] for places in on_premise.values()]
    for first, second in _like_premises(list(on_premise)):
        for one, other in product(members[first], members[second]):
            own, theirs = set(pairs[one][1].split()), set(pairs[other][1].split())
            alike = len(own & theirs) >= _HYPOTHESIS_LIKENESS * len(own | theirs)
            if alike and rows[one]["group_id"] != rows[other]["group_id"]:
                found |= {one, other}
    return [rows[at] for at in sorted(found)]


def _like_premises(premises: Sequence[str]) -> set[tuple[int, int]]:
    """Each premise with itself, and with those that it is like, by position."""
    shingler = CountVectorizer(analyzer=lambda text: pairwise(["", *text.split(" ")]), binary=True)
    shingles = shingler.fit_transform(premises)
    # Pairs are looked for by rare word pairs alone, which keeps the product sparse.
    rare = shingles[:, shingles.getnnz(axis=0) <= _COMPARED]
    first, second = sparse.triu(rare @ rare.T, k=1).nonzero()
    shared, sizes = shingles[first].multiply(shingles[second]).getnnz(1), shingles.getnnz(1)
    like = shared >= _PREMISE_LIKENESS * (sizes[first] + sizes[second] - shared)
    return {*zip(first[like], second[like], strict=True), *((n, n) for n in range(len(premises)))}
