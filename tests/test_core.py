"""`core` is `words` and `frames` together, and no item of it is scored twice."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

import belcb as package
from belcb import load_dataset
from belcb.base.hashing import digest
from belcb.evaluation import model_runs
from belcb.evaluation.prompt import render
from belcb.evaluation.results.record import WRITTEN_ANSWER
from belcb.evaluation.scorer import Answer, Scorer
from support.publishing import belcb, refusal
from support.services import Said


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """The prompts that the model `fake` gets. Its answers follow from the prompt and `salt`."""
    monkeypatch.chdir(tmp_path)

    class Fake(Scorer):
        method = WRITTEN_ANSWER

        def score(self, questions):
            prompts.update(question.prompt for question in questions)
            self.run.update(cost_usd=len(questions) / 100)
            return [Answer(int(digest(q.prompt, prompts.salt), 16) % 3) for q in questions]

    class Prompts(Counter):
        salt = 0

    def load(model, options, workspace, processes):
        if model == "fake":
            return Fake(model, options, processes)
        return real(model, options, workspace, processes)

    prompts, real = Prompts(), model_runs.load_scorer
    monkeypatch.setattr(model_runs, "load_scorer", load)
    return prompts


def evaluate(dataset, out="out", **options):
    return package.evaluate("fake", dataset, out=out, **options)


def labels(*results):
    return [prediction.label for result in results for prediction in result.predictions]


def boards(*more):
    report = belcb("report", "--json", *more).json
    assert report["left_out"] == []
    return {board["dataset"]["name"]: board["models"] for board in report["boards"]}


@pytest.mark.parametrize("twin", ["", ":en", ":be-latn"])
def test_it_is_the_rows_of_its_parts_with_their_edition(twin):
    core, words, frames = (load_dataset(name + twin) for name in ("core", "words", "frames"))
    for split, rows in core.splits.items():
        parts = [("words", row) for row in words.splits[split]]
        parts += [("frames", row) for row in frames.splits[split]]
        for index, (row, (edition, own)) in enumerate(zip(rows, parts, strict=True)):
            assert row.items() >= {**own, "index": index, "edition": edition}.items()
            assert row.keys() == rows[0].keys()
    assert len({row["id"] for row in core.all_rows}) == len(core.all_rows)
    assert core.provenance.original == (twin and load_dataset("core").fingerprint)


def test_it_has_only_the_twins_of_both_parts_and_is_not_built():
    assert "Choose from: be-latn, en" in refusal("eval", "fake", "--dataset", "core:ru")
    assert "Build words or frames" in refusal("build", "core")
    assert "frames: Lookup of cue words" in belcb("audit", "core").out


def test_it_is_the_default_everywhere(monkeypatch):
    from belarusian_evals import TASKS_TABLE

    done = belcb("eval", "fake")
    assert "fake on core (960 items" in done.out
    assert "Belarusian CB score: " in done.out
    assert package.evaluate("fake").dataset == package.load_dataset().ref
    assert [task.hf_repo for task in TASKS_TABLE[:2]] == ["core", "core"]
    assert "Belarusian CB score" not in belcb("eval", "fake", "--limit", 12).out
    monkeypatch.setenv("BELCB_DATASET", "starter")
    assert "fake on starter" in belcb("eval", "fake").out
    assert package.evaluate("fake").dataset.name == "starter"


@pytest.mark.parametrize("options", [{}, {"shots": 2}, {"prompt": "en"}])
@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_each_item_is_scored_once_and_gets_the_same_answer(asked, options, seed):
    names = ["core", "words", "frames"]
    order = names[seed:] + names[:seed] + random.Random(seed).choices(names, k=2)
    results = {name: evaluate(name, **options) for name in order}
    assert (len(asked), set(asked.values())) == (960, {1})
    assert labels(results["core"]) == labels(results["words"], results["frames"])
    assert results["core"].run["cost_usd"] == pytest.approx(9.6)
    for name, result in results.items():
        fresh = evaluate(name, out=None, **options)
        assert (result.predictions, result.metrics) == (fresh.predictions, fresh.metrics)
        assert result.path.is_file()
    assert len(package.read_results("out")) == 3


def test_a_limit_reaches_into_the_second_part(asked):
    assert len(evaluate("core", limit=606, all_orders=True).predictions) == 606
    evaluate("words", all_orders=True)
    evaluate("frames", limit=6, all_orders=True)
    assert asked.total() == 606 * 6


@pytest.mark.parametrize("again", ["core", "frames"])
def test_a_rerun_reaches_every_file_that_holds_its_items(asked, again):
    before = labels(evaluate("core"), evaluate("frames"))
    asked.salt = 1
    evaluate(again, rerun=True)
    stored = {result.dataset.name: result for result in package.read_results("out")}
    assert labels(stored["core"])[600:] == labels(stored["frames"]) != before[960:]


def test_an_edited_result_on_core_counts_for_no_part(asked):
    path = evaluate("core").path
    edited = json.loads(path.read_bytes())
    edited["predictions"][0]["label"] = None
    path.write_text(json.dumps(edited))
    assert "edited" in refusal("submit", path, "--results", "results")
    evaluate("words")
    assert asked.total() == 960 + 600


def test_the_report_counts_a_run_on_core_for_its_parts_and_the_other_way_round():
    whole = evaluate("core", out="whole")
    belcb("eval", "fake", "--dataset", "words", "--out", "parts")
    assert list(boards("parts")) == ["words"]
    done = belcb("eval", "fake", "--dataset", "words", "--dataset", "frames", "--out", "parts")
    assert f"Belarusian CB score: {100 * whole.metrics['accuracy']:.1f}" in done.out
    assert boards("whole") == boards("parts")
    assert list(boards("whole")) == ["core", "words", "frames"]


def test_a_file_of_answers_or_a_function_on_core_counts_for_the_parts():
    rows = load_dataset("core").test
    Path("p.csv").write_text(
        "\n".join(["id,prediction", *(f"{r['id']},{r['label']}" for r in rows)])
    )
    belcb("eval", "predictions:p.csv")
    package.evaluate(lambda premise, _: "neutral" if "?" in premise else "entailment", out="out")
    assert [len(models) for models in boards().values()] == [2, 2, 2]


def test_a_paid_model_is_asked_each_item_once(gpt):
    gpt.answer = lambda *_: "A"
    for name in ("frames", "core", "words"):
        belcb("eval", "openai:gpt-4o", "--dataset", name, "--set", "concurrency=32")
    assert len(gpt.prompts) == 960


def test_exchange_files_ask_for_both_parts_at_once():
    assert "960" in belcb("eval", "exchange:reader", code=3).out
    assert sum(len(p.read_text().splitlines()) for p in Path("out").rglob("requests-*")) == 960


@pytest.mark.parametrize("reply", [Said("", finish="content_filter"), ""])
def test_an_outage_in_one_part_gives_no_score_and_keeps_the_other_part(gpt, reply):
    struck = {render(row) for row in load_dataset("frames").test[: 360 if reply else 45]}
    gpt.answer = lambda prompt: reply if prompt in struck else "A"
    command = "eval", "openai:gpt-4o", "--set", "concurrency=32"
    belcb(*command, code=1)
    assert [result.dataset.name for result in package.read_results("out")] == ["words"]
    gpt.answer, calls = (lambda _: "A"), gpt.calls
    run = belcb(*command, "--json").json["run"]
    assert (gpt.calls - calls, run["replies"], run["unanswered"]) == (len(struck), 960, 0)


def test_a_total_never_stands_beside_parts_that_give_another(asked):
    evaluate("core")
    asked.salt = 1
    newer = evaluate("words", out=None)
    newer.run["date"] = "2100"
    newer.save(Path("out/results"))
    report = belcb("report", "--json").json
    core, words, frames = (b["models"][0]["accuracy"]["value"] for b in report["boards"])
    assert (words, len(report["left_out"])) == (newer.metrics["accuracy"], 1)
    assert core == pytest.approx((600 * words + 360 * frames) / 960)


def test_a_part_in_all_orders_joins_a_plain_one():
    evaluate("words", all_orders=True)
    evaluate("frames")
    [model] = boards()["core"]
    assert model["accuracy"]["value"] == evaluate("core", out=None).metrics["accuracy"]
