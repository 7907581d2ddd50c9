"""Minimal-pair accuracy: whether a model's answer moves the right way when the premise changes.

A pair is one hypothesis under two premises, as an entailment and as a contradiction. It is right
if the model leans further towards entailment under the first, and a tie counts half. So every
reader that ignores the difference gets 50%, whatever its favourite answer.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from belcb.base.statistics import Estimate, Floats, share
from belcb.data.dataset import option_labels
from belcb.data.items import Label
from belcb.evaluation.results.record import Prediction

Answered = tuple[Mapping[str, Any], Prediction]
_LEAN_OF_LABEL: dict[object, float] = {
    Label.ENTAILMENT: 1,
    Label.NEUTRAL: 0,
    Label.CONTRADICTION: -1,
}


def pair_accuracy(answered: Iterable[Answered]) -> Estimate | None:
    """Return the minimal-pair accuracy, or None if the rows hold no pair.

    A hypothesis counts once, however many premises it appears with.
    """
    by_hypothesis: dict[str, dict[str, list[Answered]]] = defaultdict(lambda: defaultdict(list))
    for row, prediction in answered:
        by_hypothesis[row["hypothesis"]][row["label"]].append((row, prediction))
    outcomes, clusters = [], []
    for by_label in by_hypothesis.values():
        entailed, contradicted = by_label[Label.ENTAILMENT], by_label[Label.CONTRADICTION]
        if entailed and contradicted:
            outcomes.append(_share_right(entailed, contradicted))
            clusters.append(min(row["article_id"] for row, _ in entailed + contradicted))
    return share(outcomes, clusters) if outcomes else None


def pair_metrics(answered: Iterable[Answered]) -> dict[str, float | None]:
    """Return the entries for pair accuracy in a result's `metrics`."""
    estimate = pair_accuracy(answered)
    if not estimate:
        return {}
    return {
        "pair_accuracy": estimate.value,
        "pair_accuracy_stderr": estimate.stderr,
        "pair_accuracy_ci95_low": estimate.ci95_low,
        "pair_accuracy_ci95_high": estimate.ci95_high,
    }


def logprobs_by_label(prediction: Prediction, labels: Sequence[Label]) -> dict[Label, float]:
    """Return the logprobs that a prediction lists. `labels` are its row's, in option order."""
    options = zip(labels, prediction.logprobs or (), strict=False)
    return {label: logprob for label, logprob in options if logprob is not None}


def _share_right(entailed: Sequence[Answered], contradicted: Sequence[Answered]) -> float:
    """Return the share of one hypothesis's pairs that are right.

    A pair is judged by log-odds if both its answers have them, and otherwise by their labels.
    A missing answer makes it a tie.
    """
    first_odds, first_labels = _leans(entailed)
    second_odds, second_labels = _leans(contradicted)
    by_odds = _compare_all(first_odds, second_odds)
    by_label = _compare_all(first_labels, second_labels)
    both_have_odds = np.logical_and.outer(~np.isnan(first_odds), ~np.isnan(second_odds))
    mean_sign = np.where(both_have_odds, by_odds, by_label).mean()
    return float(mean_sign + 1) / 2


def _compare_all(first: Floats, second: Floats) -> Any:
    """Return a matrix with 1 where `first[i] > second[j]`, -1 where it is less, and otherwise 0."""
    return np.greater.outer(first, second).astype(np.int8) - np.less.outer(first, second)


def _leans(answered: Sequence[Answered]) -> tuple[Floats, Floats]:
    """Return each answer's lean towards entailment, by log-odds and by label. NaN is unknown."""
    by_odds = [_log_odds(row, prediction) for row, prediction in answered]
    by_label = [_LEAN_OF_LABEL.get(prediction.label, math.nan) for _, prediction in answered]
    return np.array(by_odds), np.array(by_label)


def _log_odds(row: Mapping[str, Any], prediction: Prediction) -> float:
    """Return the log-odds of entailment against contradiction, or NaN if neither has a logprob.

    A letter that an API did not list has probability 0.
    """
    logprobs = logprobs_by_label(prediction, option_labels(row["options"]))
    entailment = logprobs.get(Label.ENTAILMENT, -math.inf)
    contradiction = logprobs.get(Label.CONTRADICTION, -math.inf)
    return round(entailment - contradiction, 6)
