"""The rank correlation of a model's probabilities with the raters' mean."""

import csv
import json
import math

import numpy as np
import pytest
from scipy.stats import spearmanr

from belcb import build
from belcb.base.formatting import with_interval
from belcb.base.paths import Workspace
from belcb.base.statistics import Correlation, rank_correlation
from belcb.data.dataset import option_labels
from belcb.report.entries import from_result
from support import prose
from support.publishing import belcb
from support.scored import result_of


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


@pytest.fixture
def dataset(tmp_path, workspace, gpt, claude):
    gpt.answer, claude.answer = prose.write, prose.rate
    return build(str(prose.write_config(tmp_path)), workspace.root).dataset


def leaning(dataset, sign):
    """A run whose lean towards entailment follows the rating, or its opposite."""
    labels = ["entailment" if sign * r["rating"] >= 0 else "contradiction" for r in dataset.test]
    result = result_of(dataset, "org/model", labels)
    for row, prediction in zip(dataset.test, result.predictions, strict=True):
        lean = sign * row["rating"] / 10
        chance = {"entailment": 1 / 3 + lean, "contradiction": 1 / 3 - lean, "neutral": 0.1}
        prediction.logprobs = [math.log(chance[label]) for label in option_labels(row["options"])]
    return result


def test_it_is_scipys_value_and_its_interval_covers_on_clustered_data():
    rng, covered = np.random.default_rng(0), 0
    clusters = [str(n // 3) for n in range(120)]
    for _ in range(100):
        shared = np.repeat(rng.normal(size=(40, 2)), 3, axis=0)
        first, second = (shared + rng.normal(size=(120, 2)) / 2).round().T
        found = rank_correlation(first, second, clusters)
        assert found.value == pytest.approx(spearmanr(first, second).statistic)
        covered += found.ci95_low <= 0 <= found.ci95_high
    assert 90 <= covered <= 99


def test_a_constant_has_none_and_one_cluster_no_interval():
    assert rank_correlation([1, 1, 1], [1, 2, 3], ["a", "b", "c"]) is None
    assert rank_correlation([], [], []) is None
    assert rank_correlation([1, 3, 2], [1, 2, 3], ["a"] * 3) == Correlation(0.5, 3)
    assert with_interval(Correlation(-0.214, 9, 0.1, -0.4, 0.001)) == "-0.21 (-0.40 to 0.00)"


def test_it_follows_the_lean_whatever_the_order_of_the_options(dataset):
    for sign in (1, -1):
        assert from_result(leaning(dataset, sign), dataset).rating_correlation.value == sign


def test_a_run_with_few_probabilities_has_none(dataset):
    result = leaning(dataset, 1)
    for prediction in result.predictions[::2]:
        prediction.logprobs = None
    assert from_result(result, dataset).rating_correlation is None


def test_the_report_shows_it_as_a_correlation_and_not_a_percentage(dataset, workspace):
    leaning(dataset, -1).save(workspace.results)
    [board] = belcb("report", workspace.root, "--json").json["boards"]
    assert board["models"][0]["rating_correlation"]["value"] == -1
    [table] = workspace.report.glob("tables/*beyond-accuracy.csv")
    [row] = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert json.loads(row["Correlation with ratings"]) == -1
    assert "-1.00" in (workspace.report / "index.html").read_text("utf-8")
