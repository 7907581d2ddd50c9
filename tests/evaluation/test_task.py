"""The task's prompt, metrics and options, with scripted scorers in place of models."""

import json
import math
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.metrics import precision_recall_fscore_support
from typer.testing import CliRunner

import belarusian_evals
from belcb.base.errors import UserError
from belcb.cli import app
from belcb.data.dataset import option_labels
from belcb.data.items import LABELS, ORDERS, Label
from belcb.evaluation import model_runs
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import load_prompt, prompt_version, render
from belcb.evaluation.results.record import read_result
from belcb.evaluation.scorer import Answer, Scorer
from belcb.evaluation.task import choose_examples
from support.data import synthetic_dataset, write_synthetic
from support.running import through_lighteval


@pytest.fixture
def scripted(monkeypatch):
    """Installs a scorer whose choice is `choose(question)`, and returns the questions it gets."""

    def install(choose):
        asked = []

        class Scripted(Scorer):
            method = "scripted"

            def score(self, questions):
                asked.extend(questions)
                return [Answer(choose(question)) for question in questions]

        monkeypatch.setattr(
            model_runs,
            "load_scorer",
            lambda name, options, _, processes: Scripted(name, options, processes),
        )
        return asked

    return install


def knows(dataset):
    gold = {row["id"]: Label(row["label"]) for row in dataset.test}
    return lambda question: question.labels.index(gold[question.id])


def test_the_task_file_turns_a_row_into_a_doc(dataset):
    task, row = belarusian_evals.TASKS_TABLE[0], dataset.test[4]
    doc = task.prompt_function(row | {"prompt": render(row)}, task.name)
    assert task.name == "belarusian_evals:cb_task"
    assert (doc.choices, doc.gold_index) == (["A", "B", "C"], row["answer_index"])
    a, b, c = row["options"]
    assert doc.query.endswith(
        f"{row['questions']}\n\nВарыянты адказу:\nA. {a}\nB. {b}\nC. {c}\n\nАдказ:"
    )


def test_placeholders_in_an_item_stay_text(dataset):
    text = "{{question}} {{option_a}} {{label}} \\1 </script>"
    row = dataset.test[0] | {"questions": text}
    assert load_prompt().render(row, [row]).count(text) == 2


def test_a_constant_answer_gets_a_third_and_macro_f1_a_sixth(scripted, scored):
    dataset = synthetic_dataset(2)
    options = dataset.test[0]["options"]
    position = {label: n for n, label in enumerate(option_labels(options))}
    rows = [r | {"options": options, "answer_index": position[r["label"]]} for r in dataset.test]
    scripted(lambda question: 0)
    metrics = scored("always-a", replace(dataset, splits={"test": rows})).metrics
    assert (metrics["accuracy"], metrics["f1"]) == pytest.approx((1 / 3, 1 / 6))


def test_metrics_are_over_labels_and_reach_lighteval(scripted, workspace):
    dataset, rng = synthetic_dataset(20), random.Random(0)
    scripted(lambda question: rng.choice([0, 0, 1, 2, None]))
    result, run = through_lighteval("guess", dataset, workspace, Options())
    gold = [row["label"] for row in dataset.test]
    given = [prediction.label or "none" for prediction in result.predictions]
    expected = precision_recall_fscore_support(gold, given, labels=LABELS, average="macro")[:3]
    assert [result.metrics[k] for k in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert result.run["unanswered"] == given.count("none") > 0
    assert dict(run.get_results()["results"]["all"]) == pytest.approx(result.metrics)


@pytest.mark.parametrize(("article", "clusters"), [("id", 60), ("group_id", 15)])
def test_the_error_bar_counts_articles_not_items(article, clusters, scripted, scored):
    """For 20 right of 60 independent items it is 0.061. lighteval's bootstrap says 0.002."""
    dataset = synthetic_dataset(20)
    rows = [
        row | {"article_id": row[article]} for row in dataset.test[: 45 if clusters < 60 else 60]
    ]
    right, ids = knows(dataset), [row["id"] for row in rows[: len(rows) // 3]]
    scripted(lambda question: (right(question) + (question.id not in ids)) % 3)
    metrics = scored("third", replace(dataset, splits={"test": rows})).metrics
    assert metrics["accuracy_stderr"] == pytest.approx(math.sqrt(2 / 9 / (clusters - 1)))


def test_limit_takes_the_first_rows_in_order(scripted, scored, dataset):
    asked = scripted(knows(dataset))
    result = scored("oracle", limit=5)
    assert [question.id for question in asked] == [row["id"] for row in dataset.test[:5]]
    assert (result.partial, result.dataset.rows, result.metrics["accuracy"]) == (True, 12, 1)


def test_six_orders_expose_a_favourite_letter(scripted, scored, dataset):
    asked = scripted(lambda question: 1)
    result = scored("always-b", all_orders=True)
    assert len({question.prompt for question in asked}) == len(asked) == 72
    for row, prediction in zip(dataset.test, result.predictions, strict=True):
        assert prediction.orders == [order[1] for order in ORDERS]
        assert prediction.label == option_labels(row["options"])[1]


def test_each_order_shows_the_options_that_it_is_scored_by(scripted, scored, dataset):
    asked = scripted(knows(dataset))
    assert scored("oracle", all_orders=True).metrics["accuracy"] == 1
    for question in asked:
        shown = re.findall(r"^[ABC]\. (.*)$", question.prompt, re.MULTILINE)
        assert tuple(option_labels(shown)) == question.labels


def test_examples_come_from_the_validation_split(scripted, scored, dataset):
    asked = scripted(knows(dataset))
    result, examples = scored("oracle", shots=3), choose_examples(dataset, 3)
    assert result.run["examples"] == [row["id"] for row in examples]
    assert all(row in dataset.splits["validation"] for row in examples)
    for question, row in zip(asked, dataset.test, strict=True):
        shown = re.findall(r"^Гіпотэза: (.*)$", question.prompt, re.MULTILINE)
        assert shown == [other["hypothesis"] for other in [*examples, row]]
        answers = re.findall(r"^Адказ:(.*)$", question.prompt, re.MULTILINE)
        assert answers == [*(f" {example['answer']}" for example in examples), ""]
    assert (result.setup.shots, result.prompt_version) == (3, prompt_version())


@pytest.mark.parametrize("shots", range(1, 13))
def test_examples_are_spread_over_the_labels(shots, dataset):
    counts = Counter(row["label"] for row in choose_examples(dataset, shots))
    assert max(counts.values()) - min(counts[label] for label in LABELS) <= 1


def test_shots_without_a_validation_split_are_refused(scored, dataset):
    with pytest.raises(UserError, match="has 0"):
        scored("any", replace(dataset, splits={"test": dataset.test}), shots=1)


def test_a_blind_run_shows_no_premise(scripted, scored, dataset):
    asked = scripted(lambda question: 0)
    assert scored("blind", without_premise=True, shots=2).setup.without_premise
    premises = {row["premise"] for rows in dataset.splits.values() for row in rows}
    for question in asked:
        assert question.hypothesis in question.prompt
        assert not any(premise in question.prompt + question.premise for premise in premises)


def test_a_result_names_its_hub_dataset_and_holds_no_premise(scripted, tmp_path, hub):
    folder = write_synthetic(tmp_path / "data", 2)
    paths = [path for path in folder.rglob("*") if path.is_file()]
    scripted(lambda question: 0)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    repo = hub.add("org/cb", files)
    command = ["eval", "any", "--dataset", "org/cb", "--out", str(tmp_path), "--json"]
    printed = json.loads(CliRunner().invoke(app, command).stdout)
    (path,) = (tmp_path / "results").iterdir()
    assert read_result(path).model_dump(mode="json") == printed
    assert (printed["dataset"]["name"], printed["dataset"]["revision"]) == (
        "org/cb",
        repo.refs["main"],
    )
    assert "годзе" not in path.read_text(encoding="utf-8")


def test_the_summary_reports_letter_bias(scripted, tmp_path):
    scripted(lambda question: 1)
    paths = ["--dataset", str(write_synthetic(tmp_path / "data", 2)), "--out", str(tmp_path)]
    printed = CliRunner().invoke(app, ["eval", "always-b", "--all-orders", *paths]).stdout
    assert "accuracy 0.333; letters A 0%, B 100%, C 0%; 0 of 6 items keep their label" in printed


def test_run_scores_and_reports(llama, tmp_path, monkeypatch):
    monkeypatch.setattr("belcb.report.write.SUBMITTED_RESULTS", tmp_path / "none")
    command = ["run", "--model", llama, "--limit", "6", "--out", str(tmp_path), "--json"]
    printed = json.loads(CliRunner().invoke(app, command).stdout)
    assert [(r["model"], r["dataset"]["name"]) for r in printed["results"]] == [(llama, "core")]
    assert Path(llama).name in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
