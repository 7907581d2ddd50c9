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
    """Predicts the commonest label among the other folds' rows with the same key.

    Where they have no such row, it tries the next of `keys`. A call returns each row's prediction
    and the margin by which it won.
    """

    keys: Sequence[Callable[[Row], Hashable]]

    @classmethod
    def of(cls, probe: Probe) -> "Lookup":
        return cls([probe.sees, *probe.coarser])

    def __call__(self, rows: Sequence[Row], folds: Sequence[int]) -> tuple[list[str], list[float]]:
        labels = labels_of(rows)
        # Each key is paired with its rank, so that a coarse one never matches an equal fine one.
        keys_by_row = [list(enumerate(key(row) for key in self.keys)) for row in rows]
        overall: Counter[tuple[Hashable, str]] = Counter()
        in_fold: Counter[tuple[Hashable, str, int]] = Counter()
        for row_keys, row, fold in zip(keys_by_row, rows, folds, strict=True):
            for key in row_keys:
                overall[key, row["label"]] += 1
                in_fold[key, row["label"], fold] += 1
        predicted, margins = [], []
        for row_keys, fold in zip(keys_by_row, folds, strict=True):
            for key in row_keys:
                votes = [overall[key, label] - in_fold[key, label, fold] for label in labels]
                if any(votes):
                    break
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
    rank_of = {name: rank for rank, name in enumerate(sorted(set(clusters), key=digest))}
    ranks = [rank_of[cluster] for cluster in clusters]
    kept = sorted(range(len(rows)), key=lambda i: (ranks[i], rows[i]["id"]))[:MAX_ROWS]
    return [rows[i] for i in kept], [ranks[i] % FOLDS for i in kept]
