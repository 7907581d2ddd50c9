"""Accuracy, precision, recall and F1. The task, `belcb eval` and the report all use these.

Macro scores are plain means over all three labels, and 0 / 0 counts as 0. No answer is wrong:
it lowers recall and enters no label's precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from belcb.analysis.intervals import (
    Estimate,
    Floats,
    Ratio,
    bounded,
    cluster_codes,
    jackknife_ratio,
    ratio,
    wilson,
)
from belcb.items import LABELS, Label

__all__ = ["Scores", "headline", "scores", "wilson"]

ANSWERS = (*LABELS, None)
MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Scores:
    """`per_label` holds None for 0 / 0. `confusion` is true labels by `ANSWERS`."""

    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate
    per_label: dict[Label, dict[str, Estimate | None]]
    confusion: list[list[int]]


def headline(
    gold: Sequence[Label], predicted: Sequence[Label | None], clusters: Sequence[str]
) -> dict[str, float | None]:
    """A result's `metrics`. Each `_stderr` is clustered, and None with a single cluster."""
    found = scores(gold, predicted, clusters)
    metrics: dict[str, float | None] = {}
    for name in ("accuracy", *MEASURES):
        estimate: Estimate = getattr(found, name)
        metrics |= {name: estimate.value, f"{name}_stderr": estimate.stderr}
    return metrics


def scores(
    gold: Sequence[Label], predicted: Sequence[Label | None], clusters: Sequence[str]
) -> Scores:
    counts = _counts(gold, predicted, clusters)
    sizes = counts.sum(axis=(1, 2))
    parts = {label: _label_ratios(counts, at) for at, label in enumerate(LABELS)}
    macro = {name: _macro([part[name] for part in parts.values()], sizes) for name in MEASURES}
    return Scores(
        accuracy=bounded(ratio(np.trace(counts, axis1=1, axis2=2), sizes)),
        precision=macro["precision"],
        recall=macro["recall"],
        f1=macro["f1"],
        per_label={
            label: {
                name: bounded(score) if score.clusters else None for name, score in part.items()
            }
            for label, part in parts.items()
        },
        confusion=counts.sum(axis=0).astype(int).tolist(),
    )


def _counts(
    gold: Sequence[Label], predicted: Sequence[Label | None], clusters: Sequence[str]
) -> Floats:
    """One confusion matrix for each cluster."""
    if not len(gold) == len(predicted) == len(clusters) > 0:
        raise ValueError("scoring needs one label, one answer and one cluster for each item")
    codes = cluster_codes(clusters)
    counts = np.zeros((codes.max() + 1, len(LABELS), len(ANSWERS)))
    truths = np.array([LABELS.index(label) for label in gold])
    answers = np.array([ANSWERS.index(answer) for answer in predicted])
    np.add.at(counts, (codes, truths, answers), 1)
    return counts


def _label_ratios(counts: Floats, at: int) -> dict[str, Ratio]:
    right, given, due = counts[:, at, at], counts[:, :, at].sum(axis=1), counts[:, at].sum(axis=1)
    return {
        # A weak model may give a label only once or twice.
        "precision": jackknife_ratio(right, given),
        "recall": ratio(right, due),
        "f1": ratio(2 * right, given + due),
    }


def _macro(parts: Sequence[Ratio], sizes: Floats) -> Estimate:
    value = sum(part.value for part in parts) / len(parts)
    return bounded(Ratio(value, np.mean([part.pulls for part in parts], axis=0), sizes))
