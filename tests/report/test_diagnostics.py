import math
import random

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss

from belcb import load_dataset
from belcb.data.dataset import Dataset, option_labels
from belcb.data.items import LABELS, NOT_ENTAILMENT, ORDERS, Label
from belcb.report import diagnostics, sections
from belcb.report.entries import from_result
from support.data import synthetic_dataset
from support.scored import answers_of, boards, commitment_dataset, result_of, truth


def diagnosis(name, answers, dataset=None):
    return getattr(diagnostics.Diagnosis(answers, dataset or answers[0].dataset), name)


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
    found = diagnosis("breakdowns", entry_of(dataset, labels).answers, dataset)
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
    model, *baselines = tables["Predicate class"].rows
    assert model[1].value == pytest.approx(4 / 6)
    assert baselines == [
        ["Commonest label: entailment", pytest.approx(4 / 6), None],
        ["Commonest label: contradiction", None, 0.5],
    ]
    assert "Source" not in tables, "it has one value"


def test_premise_length_is_cut_in_thirds():
    dataset = synthetic_dataset(6)
    for at, row in enumerate(dataset.test):
        row["premise"] = "я" * (600 - 100 * (at // 3))
    found = diagnosis(
        "breakdowns", entry_of(dataset, [None] * 6 + truth(dataset)[6:]).answers, dataset
    )
    assert [(name, score.value) for name, score in found["premise_length"].items()] == [
        ("100–200 characters", 1),
        ("300–400 characters", 1),
        ("500–600 characters", 0),
    ]


def test_a_favourite_letter_shows():
    dataset = synthetic_dataset(12)
    always_b = [option_labels(row["options"])[1] for row in dataset.test]
    uses = diagnosis("letters", entry_of(dataset, always_b).answers).values()
    assert [(use.chosen.value, use.accuracy.value) for use in uses] == [(0, 0), (1, 1), (0, 0)]
    assert [use.due for use in uses] == pytest.approx([1 / 3] * 3)


def test_six_orders_tell_a_favourite_letter_from_knowledge():
    dataset = synthetic_dataset(4)
    entry = entry_of(dataset, truth(dataset))
    assert diagnosis("orders", entry.answers) is None
    for at, answer in enumerate(entry.answers):
        knows = [Label(answer.row["label"])] * 6
        answer.prediction.orders = knows if at < 6 else [order[2] for order in ORDERS]
    effect = diagnosis("orders", entry.answers)
    assert [use.value for use in effect.chosen.values()] == pytest.approx([1 / 6, 1 / 6, 2 / 3])
    assert effect.stable.value == 0.5
    assert (effect.accuracy.value, effect.worst, effect.best) == pytest.approx([2 / 3] * 3)


def test_calibration_equals_scikit_learn():
    dataset, rng = synthetic_dataset(80), random.Random(0)
    sure = np.array([rng.uniform(0.34, 0.999) for _ in dataset.test])
    entry = entry_of(dataset, answers_of(dataset, 0.5), confidence=list(sure))
    found = diagnosis("calibration", entry.answers)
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
    assert diagnosis("calibration", entry.answers) is None
    entry = entry_of(dataset, [first, None, first])
    entry.answers[0].prediction.logprobs = [math.log(0.03), None, math.log(0.01)]
    entry.answers[1].prediction.logprobs = [None] * 3
    found = diagnosis("calibration", entry.answers)
    assert (found.n, found.confidence) == (1, pytest.approx(0.75))


@pytest.fixture(scope="module")
def words():
    return load_dataset("words")


def test_a_trap_counts_only_where_it_leads_to_a_wrong_label(words):
    [tag] = [tag for tag in words.tags if tag.trap]
    misled = [row[tag.name] or row["label"] for row in words.test]
    wrong = sum(label != row["label"] for label, row in zip(misled, words.test, strict=True))
    assert 0 < wrong < sum(bool(row[tag.name]) for row in words.test)
    fell = entry_of(words, misled).traps[tag]
    assert (fell.value, fell.n) == (1, wrong)
    assert entry_of(words, truth(words)).traps[tag].value == 0


def biased(dataset, letters, labels, skill):
    """Its scores are a bias for each letter and label, noise, and `skill` for the true label."""
    rng, result = random.Random(0), result_of(dataset, "model", truth(dataset))
    for row, prediction in zip(dataset.test, result.predictions, strict=True):
        options = option_labels(row["options"])
        prediction.logprobs = [
            letters[at]
            + labels[LABELS.index(option)]
            + skill * (dataset.collapse(option) == row["label"])
            + rng.uniform(-30.1, -30)
            for at, option in enumerate(options)
        ]
        prediction.label = dataset.collapse(options[np.argmax(prediction.logprobs)])
    return from_result(result, dataset)


@pytest.mark.parametrize("seed", range(5))
def test_removing_the_prior_finds_skill_under_any_bias_and_invents_none(seed):
    dataset, rng = synthetic_dataset(60), random.Random(seed)
    letters, labels = (rng.sample([0, 3, 7], 3) for _ in range(2))
    skilled = biased(dataset, letters, labels, skill=1)
    assert (skilled.accuracy.value < 0.6, skilled.without_prior.value) == (True, 1)
    guesser = biased(dataset, letters, labels, skill=0).without_prior
    assert guesser.value == pytest.approx(1 / 3, abs=0.1)


def test_the_prior_is_estimated_without_the_gold_labels():
    dataset = synthetic_dataset(30)
    entry, shares = biased(dataset, [2, 0, 0], [0, 1, 0], skill=0.05), []
    for label in LABELS:
        rows = [row | {"label": label} for row in dataset.test]
        relabelled = Dataset({"test": rows}, dataset.provenance)
        shares.append(from_result(entry.result, relabelled).without_prior.value)
    assert sum(shares) == pytest.approx(1), "each item got one answer, whatever its label"
    assert entry_of(dataset, truth(dataset)).without_prior is None


def test_two_labels_have_their_own_chance_confusion_and_probabilities():
    dataset = synthetic_dataset(30)
    dataset.splits["test"] = [row for row in dataset.test if row["label"] != "neutral"]
    for row in dataset.test:
        row["label"] = row["label"].replace("contradiction", NOT_ENTAILMENT)
    entry = entry_of(dataset, truth(dataset), confidence=[0.6] * 60)
    assert sections.confusion(entry).rows == [["entailment", 30, 0, 0], [NOT_ENTAILMENT, 0, 30, 0]]
    assert entry.calibration.confidence == pytest.approx((0.6 + 0.8) / 2)
    assert entry.calibration.brier == pytest.approx(0.4**2 + 0.2**2)
    assert entry.letters == {}
    always = biased(dataset, [0, 0, 0], [0, 5, 5], skill=1)
    assert (always.constant, always.without_prior.value) == (NOT_ENTAILMENT, 1)
    [board] = boards(dataset, [entry.result])
    assert sections.references(board) == [("Chance", "random guess", 0.5)]
