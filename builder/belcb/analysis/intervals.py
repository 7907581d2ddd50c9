"""Standard errors, 95% intervals and tests for items that come in clusters.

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


@dataclass(frozen=True)
class Ratio:
    """A value, and how far each cluster pulls it: what its standard error is made from."""

    value: float
    pulls: Floats
    sizes: Floats

    @property
    def clusters(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def stderr(self) -> float | None:
        """The cluster-robust ("sandwich") error, with the usual G / (G - 1) correction."""
        if self.clusters < 2:
            return None
        count = len(self.pulls)
        return round(math.sqrt(count / (count - 1) * float(self.pulls @ self.pulls)), 14)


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
    """The ratio of two sums over clusters, with linearised pulls. 0 / 0 is 0."""
    total = bottom.sum()
    if not total:
        return Ratio(0.0, np.zeros_like(bottom), bottom)
    value = float(top.sum() / total)
    return Ratio(value, (top - value * bottom) / total, bottom)


def jackknife_ratio(top: Floats, bottom: Floats) -> Ratio:
    """The same value, with pulls from leaving each cluster out.

    For a denominator that a few clusters may hold, where linearising understates the error.
    """
    rest = bottom.sum() - bottom
    without = np.divide(top.sum() - top, rest, out=np.zeros_like(rest), where=rest > 0)
    pulls = (without.mean() - without) * (len(rest) - 1) / len(rest)
    return Ratio(ratio(top, bottom).value, pulls, bottom)


def mean_ratio(values: ArrayLike, clusters: Sequence[str]) -> Ratio:
    codes = cluster_codes(clusters)
    sums = np.bincount(codes, weights=np.asarray(values, dtype=float))
    return ratio(sums.astype(float), np.bincount(codes).astype(float))


def bounded(score: Ratio) -> Estimate:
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
    return bounded(mean_ratio(values, clusters))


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


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction for making all these tests at once."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p) for p in adjusted[np.argsort(order)]]


def _critical(clusters: int) -> float:
    return float(stdtrit(clusters - 1, 1 - ALPHA / 2))
