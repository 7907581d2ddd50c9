"""Minimal-pair accuracy: 50% for whoever ignores the difference, and its published figures."""

import math
import random
import shutil
from pathlib import Path

import pytest

import belcb
from belcb.base.paths import SUBMITTED_RESULTS
from belcb.base.statistics import share
from belcb.data.dataset import option_labels
from belcb.data.items import LABELS
from belcb.evaluation.results.check import metrics_of
from belcb.evaluation.results.record import Prediction, read_result
from support.data import synthetic_dataset
from support.scored import result_of, truth


@pytest.fixture(scope="module")
def words():
    return belcb.load_dataset("words")


def written(dataset, labels):
    return metrics_of(result_of(dataset, "m", labels).predictions, dataset)


def weighed(dataset, logprobs_of):
    """`logprobs_of` gives a row's log-probabilities by label."""
    predictions = []
    for row in dataset.test:
        given = logprobs_of(row)
        logprobs = [given.get(label) for label in option_labels(row["options"])]
        label = max(given, key=given.get)
        predictions.append(
            Prediction(index=row["index"], id=row["id"], label=label, logprobs=logprobs)
        )
    return metrics_of(predictions, dataset)


@pytest.mark.parametrize(("name", "pairs"), [("words", 200), ("frames", 120), ("core", 320)])
def test_a_perfect_reader_gets_all_and_a_constant_half(name, pairs):
    dataset = belcb.load_dataset(name)
    assert written(dataset, truth(dataset))["pair_accuracy"] == 1
    for label in (*LABELS, None):
        assert written(dataset, [label] * len(dataset.test))["pair_accuracy"] == 0.5
    all_but_one = truth(dataset)
    all_but_one[all_but_one.index("entailment")] = "contradiction"
    assert written(dataset, all_but_one)["pair_accuracy"] == pytest.approx(1 - 0.5 / pairs)


def test_a_coin_gets_half_and_its_interval_says_so(words):
    rng = random.Random(1)
    runs = [written(words, rng.choices(LABELS[:2], k=600)) for _ in range(200)]
    assert sum(run["pair_accuracy"] for run in runs) / 200 == pytest.approx(0.5, abs=0.01)
    covered = [r["pair_accuracy_ci95_low"] <= 0.5 <= r["pair_accuracy_ci95_high"] for r in runs]
    assert 0.91 <= sum(covered) / 200 <= 0.99


def test_a_reader_that_ignores_the_key_gets_two_thirds_of_the_items_and_half_the_pairs(words):
    first = {}
    metrics = written(words, [first.setdefault(r["hypothesis"], r["label"]) for r in words.test])
    assert (metrics["accuracy"], metrics["pair_accuracy"]) == pytest.approx((2 / 3, 0.5))


@pytest.mark.parametrize(("sign", "expected"), [(1, 1), (-1, 0), (0, 0.5)])
def test_the_lean_counts_even_where_the_answer_never_changes(words, sign, expected):
    def logprobs(row):
        lean = sign * (row["label"] == "entailment")
        return {"neutral": -0.1, "entailment": lean - 5.0, "contradiction": -3.0}

    assert weighed(words, logprobs)["pair_accuracy"] == expected


def test_a_letter_that_an_api_did_not_list_has_no_probability(words):
    assert weighed(words, lambda row: {row["label"]: math.log(0.9)})["pair_accuracy"] == 1
    assert weighed(words, lambda _: {"neutral": -0.1})["pair_accuracy"] == 0.5


def test_the_error_is_clustered_by_group(words):
    known = {row["group_id"] for row in words.test[:300]}
    labels = [row["label"] if row["group_id"] in known else "neutral" for row in words.test]
    expected = share([1] * 100 + [0.5] * 100, [str(pair // 2) for pair in range(200)])
    assert written(words, labels)["pair_accuracy_stderr"] == pytest.approx(expected.stderr)


def test_any_table_with_pairs_has_it_and_no_other(tmp_path):
    lines = ["premise,hypothesis,label", "Ідзе дождж.,Мокра.,entailment"]
    lines += ["Стаіць суша.,Мокра.,contradiction", "Стаіць суша.,Вецер.,neutral"]
    (path := tmp_path / "own.csv").write_text("\n".join(lines), encoding="utf-8")
    result = belcb.evaluate(lambda p, _: "neutral" if "дождж" in p else "contradiction", path)
    assert result.metrics["pair_accuracy"] == 1
    dataset = synthetic_dataset()
    assert "pair_accuracy" not in written(dataset, truth(dataset))


@pytest.mark.parametrize(
    ("name", "expected"), [("*2mil7*", 0.74), ("*mnli-xnli*", 0.73), ("*xlm-roberta-base*", 0.61)]
)
def test_a_stored_result_that_lacks_it_gets_it_when_it_is_read(
    name, expected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("stored").mkdir()
    result = read_result(Path(shutil.copy(min((SUBMITTED_RESULTS / "words").glob(name)), "stored")))
    result.metrics = {k: v for k, v in result.metrics.items() if not k.startswith("pair")}
    result.format_version = 2
    result.save(Path("stored"), result.path)
    [read] = belcb.read_results("stored")
    assert read.metrics["pair_accuracy"] == pytest.approx(expected)
