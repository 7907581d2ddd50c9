"""Each statistic against scikit-learn or statsmodels."""

import random

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from belcb.base.statistics import classification_metrics, holm, paired, scores, share, wilson
from belcb.data.items import LABELS

E, C, N = LABELS


def sample(seed, size=None):
    """Uneven clusters, and for some seeds labels that are never due or never given."""
    rng = random.Random(seed)
    size = size or rng.randint(1, 60)
    due, given = (
        rng.sample(LABELS, rng.randint(1, 3)),
        rng.sample([*LABELS, None], rng.randint(1, 4)),
    )
    gold = rng.choices(due, k=size)
    predicted = [label if rng.random() < 0.3 * (seed % 3) else rng.choice(given) for label in gold]
    return gold, predicted, [f"a{rng.randint(0, size // 3)}" for _ in gold]


def clustered_mean(values, clusters):
    codes = np.unique(clusters, return_inverse=True)[1]
    model = sm.OLS(np.array(values, dtype=float), np.ones(len(values)))
    return model.fit(cov_type="cluster", cov_kwds={"groups": codes}, use_t=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(30))
def test_scores_equal_scikit_learn(seed):
    gold, predicted, clusters = sample(seed)
    truth, said, names = list(map(str, gold)), list(map(str, predicted)), list(map(str, LABELS))
    found, flat = (
        scores(gold, predicted, clusters, LABELS),
        classification_metrics(gold, predicted, clusters, LABELS),
    )
    assert flat["accuracy"] == pytest.approx(sk.accuracy_score(truth, said))
    macro = sk.precision_recall_fscore_support(
        truth, said, labels=sorted(set(truth)), average="macro", zero_division=0
    )
    each = sk.precision_recall_fscore_support(truth, said, labels=names, zero_division=np.nan)
    for at, name in enumerate(("precision", "recall", "f1")):
        assert flat[name] == pytest.approx(macro[at])
        ours = [own[name].value if own[name] else np.nan for own in found.per_label.values()]
        assert ours == pytest.approx(each[at], nan_ok=True)
    assert found.confusion == sk.confusion_matrix(truth, said, labels=[*names, "None"])[:3].tolist()


@pytest.mark.parametrize("seed", range(30))
def test_an_interval_holds_its_score_and_stays_between_0_and_1(seed):
    found = scores(*sample(seed), LABELS)
    per_label = [score for own in found.per_label.values() for score in own.values() if score]
    for score in (found.accuracy, found.precision, found.recall, found.f1, *per_label):
        if score.stderr is None:
            assert (score.ci95_low, score.ci95_high) == (None, None)
        else:
            assert 0 <= score.ci95_low <= score.value <= score.ci95_high <= 1
            assert score.ci95_low < score.ci95_high


@pytest.mark.parametrize("seed", range(10))
def test_accuracy_stderr_equals_statsmodels(seed):
    gold, predicted, clusters = sample(seed, 90)
    right = [a == b for a, b in zip(gold, predicted, strict=True)]
    expected = clustered_mean(right, clusters).bse[0]
    assert classification_metrics(gold, predicted, clusters, LABELS)[
        "accuracy_stderr"
    ] == pytest.approx(expected, abs=1e-12)


def test_macro_stderrs_agree_with_a_bootstrap_over_articles():
    rng = np.random.default_rng(0)
    gold = np.tile([0, 1, 2], (120, 1))
    knows = rng.random(gold.shape) < rng.random((120, 1))
    said = np.where(knows, gold, rng.choice(3, gold.shape, p=[0.6, 0.3, 0.1]))
    draws = [
        sk.precision_recall_fscore_support(gold[at].ravel(), said[at].ravel(), average="macro")[:3]
        for at in rng.integers(120, size=(300, 120))
    ]
    labels = [[LABELS[code] for code in codes.ravel()] for codes in (gold, said)]
    found = classification_metrics(*labels, [str(at // 3) for at in range(360)], LABELS)
    ours = [found[f"{name}_stderr"] for name in ("precision", "recall", "f1")]
    assert ours == pytest.approx(np.std(draws, axis=0), rel=0.12)


def test_a_label_given_once_makes_macro_precision_uncertain():
    gold, articles = list(LABELS) * 50, [str(at // 3) for at in range(150)]
    found = classification_metrics(gold, [E, C, E] + [E] * 147, articles, LABELS)
    assert found["precision_stderr"] == pytest.approx(1 / 3, abs=0.01)


def test_a_constant_answer():
    found = classification_metrics(LABELS * 2, [E] * 6, list("aaabbb"), LABELS)
    assert (found["accuracy"], found["f1"]) == pytest.approx((1 / 3, 1 / 6))
    assert found["accuracy_stderr"] == 0


def test_one_article_has_no_stderr():
    found = classification_metrics(LABELS, [E, C, None], ["a"] * 3, LABELS)
    assert [value for name, value in found.items() if name.endswith("_stderr")] == [None] * 4
    assert found["accuracy"] == pytest.approx(2 / 3)


def test_repeating_the_items_of_an_article_adds_no_certainty():
    gold, predicted, clusters = sample(1, 60)
    once = classification_metrics(gold, predicted, clusters, LABELS)
    assert classification_metrics(gold * 5, predicted * 5, clusters * 5, LABELS) == pytest.approx(
        once
    )


@pytest.mark.parametrize("lists", [([], [], []), ([E], [E, E], ["a"])])
def test_empty_or_uneven_lists_are_refused(lists):
    with pytest.raises(ValueError, match="for each item"):
        classification_metrics(*lists, LABELS)


@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 40), (1, 3), (95, 100), (285, 300), (40, 40)])
def test_wilson_equals_statsmodels(k, n):
    assert wilson(k, n) == pytest.approx(proportion_confint(k, n, method="wilson"))


def test_with_independent_items_the_interval_is_wilsons():
    found = share([1] * 600 + [0] * 150, list(map(str, range(750))))
    assert (found.ci95_low, found.ci95_high) == pytest.approx(wilson(600, 750), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_paired_difference_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.random(200) < 0.7, rng.random(200) < 0.6
    clusters = [str(code) for code in rng.integers(40, size=200)]
    fit, found = clustered_mean(first * 1 - second, clusters), paired(first, second, clusters)
    ours = (found.value, found.stderr, found.p_value, found.ci95_low, found.ci95_high)
    assert ours == pytest.approx((fit.params[0], fit.bse[0], fit.pvalues[0], *fit.conf_int()[0]))


def test_equal_answers_show_no_gap():
    found = paired([1, 0, 1, 1], [1, 0, 1, 1], list("aabb"))
    assert (found.value, found.p_value) == (0, 1)


def test_holm_equals_statsmodels():
    p_values = [*np.random.default_rng(0).random(12) ** 4, 0.01, 0.01, 1.0]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []
