"""Classifiers that see only part of an item, each scored on items that it was not trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import StandardScaler

from belcb.building.audit.cues import overlap_features
from belcb.building.audit.findings import SURFACE_TARGET, Check, share_check
from belcb.data.dataset import Row
from belcb.data.items import words
from belcb.recipes.lookup import Lookup, in_folds, labels_of
from belcb.recipes.recipe import Probe, Recipe

# From the rows and each one's fold: the predicted labels, and how sure each prediction is.
_Probe = Callable[[Sequence[Row], Any], tuple[Sequence[str], Sequence[float]]]


@dataclass(frozen=True)
class _Linear:
    """A ridge classifier: it has one solution, so no seed or stopping rule moves a score."""

    features: Callable[[Sequence[Row]], Any]

    def __call__(self, rows: Sequence[Row], folds: Any) -> tuple[Sequence[str], Sequence[float]]:
        matrix, labels = self.features(rows), np.array([row["label"] for row in rows])
        model, split = RidgeClassifier(class_weight="balanced"), PredefinedSplit(folds)
        scores = cross_val_predict(model, matrix, labels, cv=split, method="decision_function")
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        ranked = np.sort(scores)
        return np.unique(labels)[scores.argmax(1)].tolist(), (
            ranked[:, -1] - ranked[:, -2]
        ).tolist()


def _word_grams(texts: Sequence[str]) -> Any:
    # The mark of the start keeps the vocabulary from being empty, and tells a first word apart.
    return TfidfVectorizer(
        tokenizer=lambda text: ["^", *words(text)], token_pattern=None, ngram_range=(1, 2)
    ).fit_transform(texts)


def _character_grams(texts: Sequence[str]) -> Any:
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
    return vectoriser.fit_transform([f"^ {text}" for text in texts])


def _hypotheses(rows: Sequence[Row]) -> list[str]:
    return [row["hypothesis"] for row in rows]


def _own_probe(probe: Probe) -> _Probe:
    def grams(rows: Sequence[Row]) -> Any:
        texts = list(map(probe.sees, rows))
        return sparse.hstack([_word_grams(texts), _character_grams(texts)], format="csr")

    return Lookup.of(probe) if probe.lookup else _Linear(grams)


def _overlaps(rows: Sequence[Row]) -> Any:
    return StandardScaler().fit_transform(np.array(list(map(overlap_features, rows)), dtype=float))


def checks(rows: Sequence[Row], recipe: Recipe) -> list[Check]:
    """The probes for every set, and the recipe's own."""
    surface, title = SURFACE_TARGET, "Hypothesis-only classifier"
    by_words = _Linear(lambda rows: _word_grams(_hypotheses(rows)))
    by_characters = _Linear(lambda rows: _character_grams(_hypotheses(rows)))
    by_overlap = _Linear(_overlaps)
    probes: list[tuple[str, str, _Probe, float]] = [
        ("hypothesis_words", f"{title}, words", by_words, surface),
        ("hypothesis_characters", f"{title}, characters", by_characters, surface),
        ("overlap_only", "Overlap-and-length classifier", by_overlap, recipe.targets.overlap),
        ("source_only", "Source lookup", Lookup([lambda row: row["source"]]), surface),
        *((probe.key, probe.title, _own_probe(probe), probe.target) for probe in recipe.probes),
    ]
    sample, folds = in_folds(rows, recipe)
    trained_on = [
        {r["label"] for r, f in zip(sample, folds, strict=True) if f != k} for k in set(folds)
    ]
    if any(len(labels) < max(2, len(labels_of(rows))) for labels in trained_on):
        return [Check(key, title, "too few articles to measure") for key, title, *_ in probes]
    found = [_score(*probe, sample, np.array(folds)) for probe in probes]
    # Lone items also get the figure that is quoted for the English CommitmentBank.
    for own in (probe for probe in recipe.probes if probe.lookup and recipe.size == 1):
        names = f"{own.key}_one_out", f"{own.title}, leaving one out"
        found.append(_score(*names, Lookup.of(own), own.target, rows, range(len(rows))))
    return found


def _score(
    key: str, title: str, probe: _Probe, target: float, rows: Sequence[Row], folds: Any
) -> Check:
    outcomes = zip(rows, *probe(rows, folds), strict=True)
    right = [(row["id"], margin) for row, label, margin in outcomes if label == row["label"]]
    blame = {item_id: margin for item_id, margin in right if margin > 0}
    return share_check(key, title, len(right), len(rows), target, blame, 1 / len(labels_of(rows)))
