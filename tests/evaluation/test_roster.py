import json
from collections import Counter
from datetime import date
from typing import get_args

import pytest
from huggingface_hub.errors import GatedRepoError
from transformers import AutoConfig
from typer.testing import CliRunner

from belcb.cli import app
from belcb.evaluation import roster
from belcb.evaluation.backends.local import checkpoints
from belcb.evaluation.roster import Availability, RosterModel, load_roster
from support import tiny_models
from support.data import write_synthetic
from support.publishing import belcb, refusal
from support.services import OpenAIServer


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(entries, *options, groups=2, code=0):
        monkeypatch.setattr(roster, "load_roster", lambda: entries)
        data = write_synthetic(tmp_path / f"data-{groups}", groups)
        paths = "--dataset", data, "--out", tmp_path / "out"
        return belcb("roster", "--run", "--json", *paths, *options, code=code).json

    return run


def test_the_roster_holds_the_23_models():
    entries = load_roster()
    assert Counter(entry.tier for entry in entries) == {1: 5, 2: 7, 3: 7, 4: 4}
    assert all(entry.status in get_args(Availability) for entry in entries)
    assert all((entry.id is None) == (entry.status == "never-existed") for entry in entries)
    assert [e.name for e in entries if not e.runs_as] == ["mDeBERTa-v3-large", "XLM-R-base"]


def test_a_successor_takes_over_on_the_shutdown_day():
    assert load_roster(date(2027, 1, 13))[0].runs_as == "openai:gpt-4o-2024-11-20"
    assert load_roster(date(2027, 1, 14))[0].runs_as == "openai:gpt-6-luna"


def test_a_run_goes_on_past_what_cannot_run_and_skips_what_is_done(run, tmp_path, monkeypatch):
    small, large = tmp_path / "small", tmp_path / "large"
    tiny_models.causal(small)
    tiny_models.causal(large)
    config = json.loads((large / "config.json").read_text())
    (large / "config.json").write_text(json.dumps({**config, "intermediate_size": 10**11}))

    def gated(name, real=AutoConfig.from_pretrained, **settings):
        if name == "maker/gated":
            raise OSError("No access.") from GatedRepoError.__new__(GatedRepoError)
        return real(name, **settings)

    monkeypatch.setattr(checkpoints.AutoConfig, "from_pretrained", gated)
    entries = [
        RosterModel("Keyless", 1, "available", "anthropic:claude-sonnet-5-6"),
        RosterModel("Gated", 2, "gated", "maker/gated"),
        RosterModel("Large", 2, "available", str(large)),
        RosterModel("Raw", 3, "needs-tuning", "maker/raw"),
        RosterModel("Imagined", 3, "never-existed"),
        RosterModel("Old", 1, "retired", "openai:gpt-4", "openai:gpt-6-luna"),
        RosterModel("Small", 4, "available", str(small)),
    ]
    with OpenAIServer() as server:
        server.use(monkeypatch)
        first, second = run(entries, code=1), run(entries, code=1)
    assert [row["state"] for row in first] == ["skipped"] * 5 + ["scored"] * 2
    causes = ["ANTHROPIC_API_KEY", "is gated", "too large", "belcb finetune", "never existed"]
    for cause, row in zip(causes, first, strict=False):
        assert cause in row["reason"]
    assert first[5]["model"] == "openai:gpt-6-luna"
    assert first[5]["accuracy"] == pytest.approx(1 / 3)
    assert second[5:] == [row | {"state": "done"} for row in first[5:]]


def test_an_entry_with_nothing_to_run_is_no_failure(run, llama):
    entries = [RosterModel("Imagined", 3, "never-existed"), RosterModel("S", 4, "available", llama)]
    assert [row["state"] for row in run(entries)] == ["skipped", "scored"]


def test_without_keys_nothing_is_scored_and_the_command_fails(tmp_path):
    assert "5 of 5 runs have no score" in refusal("roster", "--run", "--tier", 1, "--out", tmp_path)


def test_only_the_same_run_counts_as_done(run, gpt, tmp_path):
    entries, gpt.answer = [RosterModel("Served", 1, "available", "openai:gpt-4o")], lambda _: "A"
    runs = [run(entries, *options) for options in (["--limit", 3], [], ["--shots", 1])]
    runs += [run(entries, groups=3), run(entries, "--limit", 99)]
    assert [row["state"] for [row] in runs] == ["scored"] * 4 + ["done"]
    assert "99 shots" in refusal("roster", "--run", "--shots", 99, "--out", tmp_path)


def test_a_result_at_another_precision_is_not_done(run, llama):
    entries = [RosterModel("Small", 4, "available", llama)]
    runs = [run(entries, *o) for o in (["--dtype", "bfloat16"], ["--dtype", "float32"], [])]
    assert [row["state"] for [row] in runs] == ["scored", "scored", "done"]


def test_an_api_option_leaves_the_local_models_alone(run, llama, gpt):
    gpt.answer = lambda _: "A"
    entries = [RosterModel(m, 1, "available", m) for m in ("openai:gpt-4o", llama)]
    assert [row["state"] for row in run(entries, "--set", "seed=7")] == ["scored", "scored"]
    assert {body["seed"] for body in gpt.bodies} == {7}


def test_the_command_lists_a_tier():
    listed = json.loads(CliRunner().invoke(app, ["roster", "--tier", "4", "--json"]).stdout)
    assert [entry["name"] for entry in listed][:2] == ["Phi-3-mini", "TinyLlama-1.1B"]
    assert "Qwen2.5-1.5B-Instruct (successor)" in CliRunner().invoke(app, ["roster"]).stdout


def test_a_crash_ends_one_model_and_sets_the_exit_status(tmp_path, monkeypatch):
    entries = [
        RosterModel(name, tier, "available", name) for name, tier in (("a", 2), ("b", 2), ("c", 4))
    ]
    monkeypatch.setattr(roster, "load_roster", lambda: entries)
    monkeypatch.setattr("belcb.evaluation.model_runs.load_scorer", lambda *_: 1 / 0)
    paths = ["--dataset", str(write_synthetic(tmp_path / "data", 2)), "--out", str(tmp_path)]
    done = CliRunner().invoke(app, ["roster", "--run", "--tier", "2", "--json", *paths])
    outcomes = [(outcome["name"], outcome["state"]) for outcome in json.loads(done.stdout)]
    assert (outcomes, done.exit_code) == ([("a", "failed"), ("b", "failed")], 1)


@pytest.mark.parametrize(
    ("asked", "scored"),
    [(["words", "frames"], ["words", "frames"]), (["all"], ["words", "frames", "commitment"])],
)
def test_every_dataset_that_is_named_is_run(asked, scored, llama, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "load_roster", lambda: [RosterModel("S", 4, "available", llama)])
    monkeypatch.setattr("belcb.data.names.BENCHMARKS", ("words", "frames", "commitment"))
    options = [f"--dataset={name}" for name in asked]
    rows = belcb("roster", "--run", *options, "--limit", 2, "--out", tmp_path, "--json").json
    assert [(row["dataset"], row["state"]) for row in rows] == [(name, "scored") for name in scored]
    assert len(list(tmp_path.glob("results/*.json"))) == len(scored)
