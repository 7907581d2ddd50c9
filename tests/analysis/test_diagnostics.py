import math
import random

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss

from belcb.analysis import diagnostics, sections
from belcb.analysis.entries import from_result
from belcb.analysis.leaderboard import boards
from belcb.dataset import option_labels
from belcb.evaluation.prompt import ORDERS
from belcb.items import Label
from support.data import synthetic_dataset
from support.scored import answers_of, commitment_dataset, result_of, truth


def entry_of(dataset, labels, **fields):
    return from_result(result_of(dataset, "model", labels, **fields), dataset)


def test_a_group_is_right_only_when_all_its_items_are():
    dataset = synthetic_dataset(4)
    labels = truth(dataset)
    labels[0] = labels[1] = labels[5] = None
    entry = entry_of(dataset, labels)
    assert (entry.groups_right.value, entry.groups_right.n) == (0.5, 4)
    assert entry.no_answer.value == 0.25


def test_groups_that_a_partial_run_cuts_are_not_counted():
    dataset = synthetic_dataset(4)
    assert entry_of(dataset, truth(dataset)[:8]).groups_right.n == 2
    assert entry_of(dataset, truth(dataset)[:2]).groups_right is None


def test_lone_items_are_not_groups():
    dataset = synthetic_dataset(2)
    for row in dataset.test:
        row["group_id"] = row["id"]
    assert entry_of(dataset, truth(dataset)).groups_right is None


@pytest.mark.parametrize(
    ("dataset", "columns"),
    [
        (synthetic_dataset(30), ["source", "kind", "review"]),
        (commitment_dataset(30), ["source", "predicate_class", "operator", "review"]),
    ],
)
def test_breakdowns_follow_the_columns_that_rows_have(dataset, columns):
    labels = answers_of(dataset, 0.5)
    found = diagnostics.breakdowns(entry_of(dataset, labels).answers)
    assert set(found) == {*columns, "premise_length"}
    for column in columns:
        assert set(found[column]) == {row[column] for row in dataset.test}
        for value, score in found[column].items():
            held = [row[column] == value for row in dataset.test]
            expected = accuracy_score(truth(dataset), labels, sample_weight=held)
            assert (score.value, score.n) == (pytest.approx(expected), sum(held))


def test_a_slice_with_uneven_labels_shows_what_a_constant_answer_gets():
    dataset = commitment_dataset(4)
    for row in dataset.test:
        factive = row["label"] == "entailment" or row["index"] < 3
        row["predicate_class"] = "factive" if factive else "non-factive"
    [board] = boards(dataset, [result_of(dataset, "m", [Label.ENTAILMENT] * 12)])
    tables = {table.title: table for table in sections.breakdowns(board)}
    model, baseline = tables["Predicate class"].rows
    assert model[1].value == pytest.approx(4 / 6)
    assert baseline == ["Commonest label", "66.7 entailment", "50.0 contradiction"]
    assert (len(tables["Source"].rows), tables["Source"].note) == (1, "")


def test_premise_length_is_cut_in_thirds():
    dataset = synthetic_dataset(6)
    for at, row in enumerate(dataset.test):
        row["premise"] = "я" * (600 - 100 * (at // 3))
    found = diagnostics.breakdowns(entry_of(dataset, [None] * 6 + truth(dataset)[6:]).answers)
    assert [(name, score.value) for name, score in found["premise_length"].items()] == [
        ("100–200 characters", 1),
        ("300–400 characters", 1),
        ("500–600 characters", 0),
    ]


def test_a_favourite_letter_shows():
    dataset = synthetic_dataset(12)
    always_b = [option_labels(row["options"])[1] for row in dataset.test]
    uses = diagnostics.letter_bias(entry_of(dataset, always_b).answers).values()
    assert [(use.chosen.value, use.accuracy.value) for use in uses] == [(0, 0), (1, 1), (0, 0)]
    assert [use.due for use in uses] == pytest.approx([1 / 3] * 3)


def test_six_orders_tell_a_favourite_letter_from_knowledge():
    dataset = synthetic_dataset(4)
    entry = entry_of(dataset, truth(dataset))
    assert diagnostics.order_effect(entry.answers) is None
    for at, answer in enumerate(entry.answers):
        knows = [Label(answer.row["label"])] * 6
        answer.prediction.orders = knows if at < 6 else [order[2] for order in ORDERS]
    effect = diagnostics.order_effect(entry.answers)
    assert [use.value for use in effect.chosen.values()] == pytest.approx([1 / 6, 1 / 6, 2 / 3])
    assert effect.stable.value == 0.5
    assert (effect.accuracy.value, effect.worst, effect.best) == pytest.approx([2 / 3] * 3)


def test_calibration_equals_scikit_learn():
    dataset, rng = synthetic_dataset(80), random.Random(0)
    sure = np.array([rng.uniform(0.34, 0.999) for _ in dataset.test])
    entry = entry_of(dataset, answers_of(dataset, 0.5), confidence=list(sure))
    found = diagnostics.calibration(entry.answers)
    accuracy, confidence = calibration_curve(entry.right, sure, n_bins=10)
    assert [part.accuracy for part in found.bins] == pytest.approx(accuracy)
    assert [part.confidence for part in found.bins] == pytest.approx(confidence)
    counts = np.histogram(sure, np.linspace(0.3, 1, 8))[0]
    assert found.ece == pytest.approx(np.average(abs(accuracy - confidence), weights=counts))
    chances = np.exp([answer.prediction.logprobs for answer in entry.answers])
    due = [row["answer_index"] for row in dataset.test]
    assert found.brier == pytest.approx(brier_score_loss(due, chances))


def test_probabilities_are_over_the_listed_letters_alone():
    dataset = synthetic_dataset(1)
    first = option_labels(dataset.test[0]["options"])[0]
    entry = entry_of(dataset, [first, None, first])
    assert diagnostics.calibration(entry.answers) is None
    entry.answers[0].prediction.logprobs = [math.log(0.03), None, math.log(0.01)]
    entry.answers[1].prediction.logprobs = [None] * 3
    found = diagnostics.calibration(entry.answers)
    assert (found.n, found.confidence) == (1, pytest.approx(0.75))
