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
    near_limit = int(_NEAR_SHARE * len(rows))
    leaked = _leaks(dataset, folded)
    return [
        _count("duplicates", "Duplicate items", repeated, 0),
        _count("near_duplicates", "Near-duplicates across groups", near, near_limit),
        _count("leakage", "Items whose article or premise is in two splits", leaked, 0),
    ]


def _texts(rows: Sequence[Row]) -> set[str]:
    return {row["premise"] for row in rows} | {row["hypothesis"] for row in rows}


def _count(key: str, title: str, rows: Sequence[Row], limit: int) -> Check:
    blame = dict.fromkeys((row["id"] for row in rows), DEFECT_WEIGHT)
    return Check(
        key,
        title,
        str(len(rows)),
        gate=f"≤ {limit}" if limit else "0",
        passed=len(rows) <= limit,
        value=len(rows),
        limit=limit,
        details={"ids": list(blame)[:100]},
        blame=blame,
    )


def _leaks(dataset: Dataset, folded: dict[str, str]) -> list[Row]:
    def keys(row: Row) -> set[str]:
        return {row["article_id"], folded[row["premise"]]} - {""}

    splits = dataset.splits.values()
    splits_with: Counter[str] = Counter()
    for rows in splits:
        splits_with.update({key for row in rows for key in keys(row)})
    leaked = {key for key, count in splits_with.items() if count > 1}
    return [row for rows in splits for row in rows if keys(row) & leaked]


def _near_duplicates(rows: Sequence[Row], pairs: Sequence[tuple[str, str]]) -> list[Row]:
    """Rows of two groups with one hypothesis, or with like premises and like hypotheses."""
    groups_of: dict[str, set[str]] = defaultdict(set)
    on_premise: dict[str, list[int]] = defaultdict(list)
    for index, (premise, hypothesis) in enumerate(pairs):
        groups_of[hypothesis].add(rows[index]["group_id"])
        on_premise[premise].append(index)
    hypotheses = [hypothesis for _, hypothesis in pairs]
    near = {index for index, text in enumerate(hypotheses) if len(groups_of[text]) > 1}
    members = [indices[:_COMPARED] for indices in on_premise.values()]
    for first, second in _like_premises(list(on_premise)):
        for one, other in product(members[first], members[second]):
            is_one_group = rows[one]["group_id"] == rows[other]["group_id"]
            if not is_one_group and _like_hypotheses(hypotheses[one], hypotheses[other]):
                near |= {one, other}
    return [rows[index] for index in sorted(near)]


def _like_hypotheses(first: str, second: str) -> bool:
    first_words, second_words = set(first.split()), set(second.split())
    return len(first_words & second_words) >= _HYPOTHESIS_LIKENESS * len(first_words | second_words)


def _like_premises(premises: Sequence[str]) -> set[tuple[int, int]]:
    """The pairs of positions whose premises are alike, including each premise with itself."""
    shingler = CountVectorizer(analyzer=lambda text: pairwise(["", *text.split(" ")]), binary=True)
    shingles = shingler.fit_transform(premises)
    # Pairs are looked for by rare word pairs alone, which keeps the product sparse.
    rare = shingles[:, shingles.getnnz(axis=0) <= _COMPARED]
    first, second = sparse.triu(rare @ rare.T, k=1).nonzero()
    shared = shingles[first].multiply(shingles[second]).getnnz(axis=1)
    sizes = shingles.getnnz(axis=1)
    is_like = shared >= _PREMISE_LIKENESS * (sizes[first] + sizes[second] - shared)
    with_itself = {(n, n) for n in range(len(premises))}
    return set(zip(first[is_like], second[is_like], strict=True)) | with_itself
