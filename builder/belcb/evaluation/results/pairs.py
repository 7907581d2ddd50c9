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
_WRITTEN_LEAN: dict[object, float] = {
    Label.ENTAILMENT: 1,
    Label.NEUTRAL: 0,
    Label.CONTRADICTION: -1,
}


def pair_accuracy(answered: Iterable[Answered]) -> Estimate | None:
    """None without pairs. A hypothesis counts once, however many premises it stands under."""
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
    """Its entries in a result's `metrics`."""
    if not (estimate := pair_accuracy(answered)):
        return {}
    return {
        "pair_accuracy": estimate.value,
        "pair_accuracy_stderr": estimate.stderr,
        "pair_accuracy_ci95_low": estimate.ci95_low,
        "pair_accuracy_ci95_high": estimate.ci95_high,
    }


def _share_right(entailed: Sequence[Answered], contradicted: Sequence[Answered]) -> float:
    """By probabilities where both answers have them, and else by labels. No answer is a tie."""
    first, second = _leans(entailed)[:, :, None], _leans(contradicted)[:, None, :]
    by_probability, by_label = (first > second).astype(np.int8) - (first < second)
    has_probabilities = ~np.isnan(first[0]) & ~np.isnan(second[0])
    return float(np.where(has_probabilities, by_probability, by_label).mean() + 1) / 2


def _leans(answered: Sequence[Answered]) -> Floats:
    """The leans by probabilities, and below them those by labels. NaN is an unknown one."""
    written = [_WRITTEN_LEAN.get(prediction.label, math.nan) for _, prediction in answered]
    return np.array([[_log_odds(*one) for one in answered], written])


def _log_odds(row: Mapping[str, Any], prediction: Prediction) -> float:
    """Of entailment against contradiction. A letter that an API did not list has probability 0."""
    given = zip(option_labels(row["options"]), prediction.logprobs or (), strict=False)
    listed = {label: logprob for label, logprob in given if logprob is not None}
    odds = listed.get(Label.ENTAILMENT, -math.inf) - listed.get(Label.CONTRADICTION, -math.inf)
    return round(odds, 6)
