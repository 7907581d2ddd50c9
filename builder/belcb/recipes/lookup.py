"""Folds that keep a group or article whole, and the simplest model to score on them: a lookup."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from belcb.base.hashing import digest
from belcb.data.dataset import Row
from belcb.data.items import LABELS, NOT_ENTAILMENT
from belcb.recipes.recipe import Probe, Recipe

FOLDS = 5
MAX_ROWS = 6000  # whole articles, up to this many rows: enough for ±1.2 points


@dataclass(frozen=True)
class Lookup:
    """The commonest label among the other folds' rows with the same key, and how sure it is.

    Where they have no such row, it tries the next of `keys`.
    """

    keys: Sequence[Callable[[Row], Hashable]]

    @classmethod
    def of(cls, probe: Probe) -> "Lookup":
        return cls([probe.sees, *probe.coarser])

    def __call__(self, rows: Sequence[Row], folds: Sequence[int]) -> tuple[list[str], list[float]]:
        labels = labels_of(rows)
        # Each key has its rank, so that a coarse one never meets an equal fine one.
        keys = [list(enumerate(key(row) for key in self.keys)) for row in rows]
        seen = [
            (key, row["label"], fold)
            for own, row, fold in zip(keys, rows, folds, strict=True)
            for key in own
        ]
        everywhere, by_fold = Counter((key, label) for key, label, _ in seen), Counter(seen)
        predicted, margins = [], []
        for own, fold in zip(keys, folds, strict=True):
            counts = [
                [everywhere[k, label] - by_fold[k, label, fold] for label in labels] for k in own
            ]
            votes = next(filter(any, counts), counts[0])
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
