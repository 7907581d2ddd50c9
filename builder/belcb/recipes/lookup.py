"""Folds that keep a group or article whole, and the simplest model to score on them: a lookup."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from belcb.dataset import Row
from belcb.items import LABELS, NOT_ENTAILMENT, digest
from belcb.recipes.recipe import Recipe

FOLDS = 5
MAX_ROWS = 6000  # whole articles, up to this many rows: enough for ±1.2 points


@dataclass(frozen=True)
class Lookup:
    """The commonest label among the other folds' rows with the same key, and how sure it is."""

    key: Callable[[Row], Hashable]

    def __call__(self, rows: Sequence[Row], folds: Sequence[int]) -> tuple[list[str], list[float]]:
        keys, labels = list(map(self.key, rows)), labels_of(rows)
        gold = [row["label"] for row in rows]
        everywhere = Counter(zip(keys, gold, strict=True))
        by_fold = Counter(zip(keys, gold, folds, strict=True))
        predicted, margins = [], []
        for key, own in zip(keys, folds, strict=True):
            votes = [everywhere[key, label] - by_fold[key, label, own] for label in labels]
            best, second, *_ = sorted([*votes, 0], reverse=True)
            predicted.append(labels[votes.index(best)])
            margins.append((best - second) / (sum(votes) + 1))
        return predicted, margins


def labels_of(rows: Sequence[Row]) -> list[str]:
    present = {row["label"] for row in rows}
    return [str(label) for label in (*LABELS, NOT_ENTAILMENT) if label in present]


def in_folds(rows: Sequence[Row], recipe: Recipe) -> tuple[list[Row], list[int]]:
    """The rows to use and each one's fold. Row order plays no part.

    Invented groups share no article, so there the group stays whole, and elsewhere the article.
    """
    clusters = [row["group_id"] if recipe.plan else row["article_id"] for row in rows]
    order = {name: at for at, name in enumerate(sorted(set(clusters), key=digest))}
    placed = zip(map(order.__getitem__, clusters), rows, strict=True)
    kept = sorted(placed, key=lambda pair: (pair[0], pair[1]["id"]))[:MAX_ROWS]
    return [row for _, row in kept], [at % FOLDS for at, _ in kept]
