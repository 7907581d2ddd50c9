"""Scores, standard errors, 95% intervals and tests. Nothing here knows of files or models.

Items from one article are not independent, so the article is the unit of sampling
(Miller 2024, "Adding Error Bars to Evals"). Every score here is a ratio of two sums over
articles, or a mean of such ratios.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr, stdtrit

ALPHA = 0.05
MEASURES = ("precision", "recall", "f1")
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """`n` counts the items behind the value. One cluster gives no error and no interval."""

    value: float
    n: int
    stderr: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float | None = None

    def __neg__(self) -> "Difference":
        # `x and -x` leaves None as it is, and keeps 0.0 from becoming -0.0.
        low, high = (end and -end for end in (self.ci95_high, self.ci95_low))
        return Difference(self.value and -self.value, self.n, self.stderr, low, high, self.p_value)


@dataclass(frozen=True)
class Correlation(Estimate):
    """From -1 to 1, and not a share."""


@dataclass(frozen=True)
class Ratio:
    """A value, and how far each cluster pulls it: what its standard error is made from."""

    value: float
    influence: Floats
    sizes: Floats

    @property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def stderr(self) -> float | None:
        """The cluster-robust ("sandwich") error, with the usual G / (G - 1) correction."""
        if self.clusters < 2:
            return None
        count = len(self.influence)
        return round(math.sqrt(count / (count - 1) * float(self.influence @ self.influence)), 14)


def wilson(k: float, n: float, z: float = float(ndtri(1 - ALPHA / 2))) -> tuple[float, float]:
    """Wilson's 95% interval for k successes in n independent trials."""
    if n <= 0:
        return 0.0, 1.0
    centre = (k + z * z / 2) / (n + z * z)
    half = z * math.sqrt(k * (n - k) / n + z * z / 4) / (n + z * z)
    return (0.0 if k == 0 else centre - half), (1.0 if k == n else centre + half)


def cluster_codes(clusters: Sequence[str]) -> NDArray[np.intp]:
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(name, len(codes)) for name in clusters], dtype=np.intp)


def ratio(top: Floats, bottom: Floats) -> Ratio:
    """The ratio of two sums over clusters, with linearised influence. 0 / 0 is 0."""
    total = bottom.sum()
    if not total:
        return Ratio(0.0, np.zeros_like(bottom), bottom)
    value = float(top.sum() / total)
    return Ratio(value, (top - value * bottom) / total, bottom)


def jackknife_ratio(top: Floats, bottom: Floats) -> Ratio:
    """The same value, with influence from leaving each cluster out.

    For a denominator that a few clusters may hold, where linearising understates the error.
    """
    rest = bottom.sum() - bottom
    without = np.divide(top.sum() - top, rest, out=np.zeros_like(rest), where=rest > 0)
    influence = (without.mean() - without) * (len(rest) - 1) / len(rest)
    return Ratio(ratio(top, bottom).value, influence, bottom)


def mean_ratio(values: ArrayLike, clusters: Sequence[str]) -> Ratio:
    codes = cluster_codes(clusters)
    sums = np.bincount(codes, np.asarray(values, float))
    return ratio(sums.astype(float), np.bincount(codes).astype(float))


def wilson_estimate(score: Ratio) -> Estimate:
    """A score between 0 and 1, with Wilson's interval at its effective sample size.

    The interval never shrinks to a point: its error is at least one item's worth, and a score
    of 0 or 1 counts each cluster as one trial.
    """
    n, stderr = int(score.sizes.sum()), score.stderr
    if stderr is None:
        return Estimate(score.value, n)
    spread = score.value * (1 - score.value)
    trials = spread / max(stderr, 1 / n) ** 2 if spread else score.clusters
    low, high = wilson(score.value * trials, trials, _critical(score.clusters))
    return Estimate(score.value, n, stderr, low, high)


def share(values: ArrayLike, clusters: Sequence[str]) -> Estimate:
    """The mean of values between 0 and 1."""
    return wilson_estimate(mean_ratio(values, clusters))


def rank_correlation(
    first: ArrayLike, second: ArrayLike, clusters: Sequence[str]
) -> Correlation | None:
    """Spearman's rho, or None where one side never varies.

    The error comes from leaving each cluster out, and the interval is drawn on Fisher's z.
    """
    pairs, codes = np.column_stack([first, second]), cluster_codes(clusters)
    if (value := _spearman(pairs)) is None:
        return None
    count = int(codes.max()) + 1
    without = [_spearman(pairs[codes != code]) for code in range(count)]
    if None in without or abs(value) == 1:
        return Correlation(value, len(codes))
    stderr = math.sqrt((count - 1) * np.var(np.array(without, float)))
    half = _critical(count) * stderr / (1 - value**2)
    low, high = (math.tanh(math.atanh(value) + step) for step in (-half, half))
    return Correlation(value, len(codes), stderr, low, high)


def _spearman(pairs: Floats) -> float | None:
    from scipy.stats import rankdata

    if not len(pairs) or not np.ptp(pairs, axis=0).all():
        return None
    return round(float(np.corrcoef(rankdata(pairs, axis=0).T)[0, 1]), 12)


def paired(first: ArrayLike, second: ArrayLike, clusters: Sequence[str]) -> Difference:
    """The mean of first minus second on the same items, with a two-sided t test."""
    gap = mean_ratio(np.subtract(first, second, dtype=float), clusters)
    n, stderr = len(clusters), gap.stderr
    if stderr is None:
        return Difference(gap.value, n)
    error = max(stderr, 1 / n)
    half = _critical(gap.clusters) * error
    p_value = 2 * float(stdtr(gap.clusters - 1, -abs(gap.value) / error))
    low, high = max(gap.value - half, -1.0), min(gap.value + half, 1.0)
    return Difference(gap.value, n, stderr, low, high, p_value)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction for making all these tests at once. None is no test's result."""
    known = np.array([1.0 if p is None else p for p in p_values], dtype=float)
    order = np.argsort(known)
    adjusted = np.minimum(np.maximum.accumulate(known[order] * np.arange(len(order), 0, -1)), 1.0)
    placed = adjusted[np.argsort(order)].tolist()
    return [None if p is None else new for p, new in zip(p_values, placed, strict=True)]


def _critical(clusters: int) -> float:
    return float(stdtrit(clusters - 1, 1 - ALPHA / 2))


@dataclass(frozen=True)
class Scores:
    """`per_label` holds None for 0 / 0. `confusion` is true labels by answers, then none."""

    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate
    per_label: dict[str, dict[str, Estimate | None]]
    confusion: list[list[int]]


def classification_metrics(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    clusters: Sequence[str],
    labels: Sequence[str],
) -> dict[str, float | None]:
    """A result's `metrics`. Each `_stderr` is clustered, and None with a single cluster."""
    all_scores = scores(gold, predicted, clusters, labels)
    metrics: dict[str, float | None] = {}
    for name in ("accuracy", *MEASURES):
        estimate: Estimate = getattr(all_scores, name)
        metrics |= {name: estimate.value, f"{name}_stderr": estimate.stderr}
    return metrics


def scores(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    clusters: Sequence[str],
    labels: Sequence[str],
) -> Scores:
    """Macro scores are plain means over the labels that some item has, and 0 / 0 counts as 0.

    A missing answer counts as wrong: it lowers recall and enters no label's precision.
    """
    counts = _counts(gold, predicted, clusters, labels)
    sizes = counts.sum(axis=(1, 2))
    parts = {label: _label_ratios(counts, index) for index, label in enumerate(labels)}
    present = [parts[label] for label in labels if label in gold]
    return Scores(
        accuracy=wilson_estimate(ratio(np.trace(counts, axis1=1, axis2=2), sizes)),
        **{name: _macro([part[name] for part in present], sizes) for name in MEASURES},
        per_label={
            label: {
                name: wilson_estimate(score) if score.clusters else None
                for name, score in part.items()
            }
            for label, part in parts.items()
        },
        confusion=counts.sum(axis=0).astype(int).tolist(),
    )


def _counts(
    gold: Sequence[str],
    predicted: Sequence[str | None],
    clusters: Sequence[str],
    labels: Sequence[str],
) -> Floats:
    """One confusion matrix for each cluster."""
    if not len(gold) == len(predicted) == len(clusters) > 0:
        raise ValueError("scoring needs one label, one answer and one cluster for each item")
    codes = cluster_codes(clusters)
    counts = np.zeros((codes.max() + 1, len(labels), len(labels) + 1))
    truths = np.array([labels.index(label) for label in gold])
    answers = np.array([(*labels, None).index(answer) for answer in predicted])
    np.add.at(counts, (codes, truths, answers), 1)
    return counts


def _label_ratios(counts: Floats, index: int) -> dict[str, Ratio]:
    right = counts[:, index, index]
    predicted = counts[:, :, index].sum(axis=1)
    gold = counts[:, index].sum(axis=1)
    return {
        # A weak model may give a label only once or twice.
        "precision": jackknife_ratio(right, predicted),
        "recall": ratio(right, gold),
        "f1": ratio(2 * right, predicted + gold),
    }


def _macro(parts: Sequence[Ratio], sizes: Floats) -> Estimate:
    value = sum(part.value for part in parts) / len(parts)
    return wilson_estimate(Ratio(value, np.mean([part.influence for part in parts], axis=0), sizes))
