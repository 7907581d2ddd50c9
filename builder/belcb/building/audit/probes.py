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

# It takes the rows and each one's fold, and returns the predicted labels and their margins.
_Classifier = Callable[[Sequence[Row], Any], tuple[Sequence[str], Sequence[float]]]


@dataclass(frozen=True)
class _Gate:
    """A classifier, and the accuracy that it should stay below."""

    key: str
    title: str
    classify: _Classifier
    target: float = SURFACE_TARGET

    def check(self, rows: Sequence[Row], folds: Any) -> Check:
        predicted, margins = self.classify(rows, folds)
        outcomes = zip(rows, predicted, margins, strict=True)
        right = [(row["id"], margin) for row, label, margin in outcomes if label == row["label"]]
        blame = {item_id: margin for item_id, margin in right if margin > 0}
        chance = 1 / len(labels_of(rows))
        return share_check(self.key, self.title, len(right), len(rows), self.target, blame, chance)


@dataclass(frozen=True)
class _Linear:
    """A ridge classifier: it has one solution, so no seed or stopping rule moves a score."""

    features: Callable[[Sequence[Row]], Any]

    def __call__(self, rows: Sequence[Row], folds: Any) -> tuple[Sequence[str], Sequence[float]]:
        matrix = self.features(rows)
        labels = np.array([row["label"] for row in rows])
        model = RidgeClassifier(class_weight="balanced")
        split = PredefinedSplit(folds)
        scores = cross_val_predict(model, matrix, labels, cv=split, method="decision_function")
        if scores.ndim == 1:  # With two labels, there is a score for the second alone.
            scores = np.column_stack([-scores, scores])
        predicted = np.unique(labels)[scores.argmax(axis=1)]
        ranked = np.sort(scores)
        margins = ranked[:, -1] - ranked[:, -2]
        return predicted.tolist(), margins.tolist()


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


def _classifier(probe: Probe) -> _Classifier:
    def grams(rows: Sequence[Row]) -> Any:
        texts = list(map(probe.sees, rows))
        return sparse.hstack([_word_grams(texts), _character_grams(texts)], format="csr")

    return Lookup.of(probe) if probe.lookup else _Linear(grams)


def _overlaps(rows: Sequence[Row]) -> Any:
    return StandardScaler().fit_transform(np.array(list(map(overlap_features, rows)), dtype=float))


def checks(rows: Sequence[Row], recipe: Recipe) -> list[Check]:
    """Score the probes that every dataset gets, and the recipe's own."""
    by_words = _Linear(lambda rows: _word_grams(_hypotheses(rows)))
    by_characters = _Linear(lambda rows: _character_grams(_hypotheses(rows)))
    by_overlap = _Linear(_overlaps)
    gates = [
        _Gate("hypothesis_words", "Hypothesis-only classifier, words", by_words),
        _Gate("hypothesis_characters", "Hypothesis-only classifier, characters", by_characters),
        _Gate("overlap_only", "Overlap-and-length classifier", by_overlap, recipe.targets.overlap),
        _Gate("source_only", "Source lookup", Lookup([lambda row: row["source"]])),
        *(_Gate(p.key, p.title, _classifier(p), p.target) for p in recipe.probes),
    ]
    sample, folds = in_folds(rows, recipe)
    labels_needed = max(2, len(labels_of(rows)))
    for held_out in set(folds):
        training = [row for row, fold in zip(sample, folds, strict=True) if fold != held_out]
        if len({row["label"] for row in training}) < labels_needed:
            return [Check(gate.key, gate.title, "too few articles to measure") for gate in gates]
    results = [gate.check(sample, np.array(folds)) for gate in gates]
    # Groups of one item also get the figure that is quoted for the English CommitmentBank.
    for probe in recipe.probes:
        if probe.lookup and recipe.size == 1:
            title = f"{probe.title}, leaving one out"
            gate = _Gate(f"{probe.key}_one_out", title, Lookup.of(probe), probe.target)
            results.append(gate.check(rows, folds=range(len(rows))))
    return results
