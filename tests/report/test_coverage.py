"""The intervals' coverage, on simulated benchmarks whose articles differ in difficulty."""

import numpy as np
import pytest

from belcb.base.statistics import paired, scores, share, wilson
from belcb.data.items import LABELS

TRIALS = 1000
GUESSES = np.array([0.6, 0.3, 0.1])


def benchmark(rng, articles, skill):
    """One to three triples an article. The model knows a label with mean probability `skill`."""
    article = np.repeat(np.arange(articles), 3 * rng.integers(1, 4, articles))
    ease = rng.beta(2 * skill, 2 * (1 - skill), articles)[article]
    gold = np.arange(len(article)) % 3
    said = np.where(rng.random(len(gold)) < ease, gold, rng.choice(3, len(gold), p=GUESSES))
    return gold, said, article.tolist()


def true_scores(skill):
    recall = skill + (1 - skill) * GUESSES
    precision = recall / (skill + 3 * (1 - skill) * GUESSES)
    return {"precision": precision, "recall": recall, "f1": 2 / (1 / precision + 1 / recall)}


def covers(estimate, value):
    return estimate.ci95_low <= value <= estimate.ci95_high


@pytest.mark.parametrize(("articles", "skill"), [(50, 0.05), (50, 0.5), (50, 0.9), (125, 0.7)])
def test_intervals_cover_the_truth_about_95_times_in_100(articles, skill):
    rng, truth, hits = np.random.default_rng(1), true_scores(skill), []
    for _ in range(TRIALS):
        gold, said, clusters = benchmark(rng, articles, skill)
        found = scores([LABELS[at] for at in gold], [LABELS[at] for at in said], clusters, LABELS)
        hit = [covers(found.accuracy, truth["recall"].mean())]
        for name, values in truth.items():
            hit.append(covers(getattr(found, name), values.mean()))
            own = [found.per_label[label][name] for label in LABELS]
            hit += map(covers, own, values)
        hits.append(hit)
    coverage = np.mean(hits, axis=0)
    assert coverage.min() >= 0.925
    assert coverage.max() <= 0.98


def test_an_interval_that_ignores_articles_covers_too_seldom():
    rng, truth, naive, clustered = np.random.default_rng(2), true_scores(0.5)["recall"].mean(), 0, 0
    for _ in range(TRIALS):
        gold, said, clusters = benchmark(rng, 50, 0.5)
        low, high = wilson((gold == said).sum(), len(gold))
        naive += low <= truth <= high
        clustered += covers(share(gold == said, clusters), truth)
    assert naive / TRIALS < 0.9 < 0.93 < clustered / TRIALS


def test_equal_models_are_told_apart_about_5_times_in_100():
    rng, alarms = np.random.default_rng(3), 0
    for _ in range(TRIALS):
        article = np.repeat(np.arange(50), 3 * rng.integers(1, 4, 50))
        ease = rng.random(50) / 2
        first, second = (
            rng.random(len(article)) < (ease + rng.random(50) / 2)[article] for _ in range(2)
        )
        alarms += paired(first, second, article.tolist()).p_value < 0.05
    assert 0.03 <= alarms / TRIALS <= 0.07
