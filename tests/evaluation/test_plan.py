"""The dry run, the disk, the cap, and API models beside local ones."""

import os
import signal
import threading
from pathlib import Path

import pytest
from huggingface_hub import constants, scan_cache_dir, snapshot_download
from transformers import AutoModelForCausalLM

from belcb.evaluation.backends.local import downloads, likelihood
from belcb.evaluation.unfinished import Unfinished
from belcb.providers.profile import profile_of
from belcb.providers.settings import ModelSettings
from support import tiny_models
from support.data import write_synthetic
from support.hub import VISITOR
from support.publishing import belcb, refusal
from support.services import Said

LUNA, GPT, OPUS = "openai:gpt-6-luna", "openai:gpt-4o", "anthropic:claude-opus-5-5"


@pytest.fixture(autouse=True)
def data(hub, gpt, claude, monkeypatch):
    gpt.answer = claude.answer = lambda _: "A"
    monkeypatch.setenv("BELCB_DATASET", str(write_synthetic(Path("data"), 20)))


def bill(server, model):
    return profile_of(ModelSettings(model=model)).cost(*server.tokens)


def cached_weights():
    repos = scan_cache_dir(constants.HF_HUB_CACHE).repos
    files = ((r.repo_id, f) for r in repos for version in r.revisions for f in version.files)
    return {name: file.size_on_disk for name, file in files if file.file_name.endswith("tensors")}


@pytest.fixture
def four_models(hub, tmp_path, monkeypatch):
    """Three to score, and one that the user has already. The disk holds three of them."""
    for name in "abcd":
        hub.add_model(
            f"org/{name}", tiny_models.causal(tmp_path / name, rms_norm_eps=ord(name) / 1e7)
        )
    snapshot_download("org/a")
    disk = 3.2 * cached_weights()["org/a"]
    monkeypatch.setattr(downloads, "free_disk", lambda: disk - sum(cached_weights().values()))
    return [f"org/{name}" for name in "abcd"]


def test_only_weights_that_the_run_downloaded_make_way(four_models):
    assert "will remove weights" in belcb("eval", *four_models, "--dry-run").out
    assert len(belcb("eval", *four_models, "--json").json) == 4
    assert set(cached_weights()) == {"org/a", "org/c", "org/d"}
    for command in (["org/b"], four_models):  # What a finished command downloaded is the user's.
        assert "of disk, and there is room for" in refusal("eval", *command, "--shots", 1)
    assert set(cached_weights()) == {"org/a", "org/c", "org/d"}


def test_an_interrupted_run_still_knows_its_downloads(four_models, monkeypatch):
    def interrupt(scorer, answers):
        if scorer.name == "org/c":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(likelihood.CausalScorer, "inspect", interrupt)
        belcb("eval", *four_models, code=130)
    part = Path(constants.HF_HUB_CACHE, "models--org--c/blobs/0a1b.2c3d.incomplete")
    part.write_bytes(b"the start of a shard")
    assert len(belcb("eval", *four_models, "--json").json) == 4
    assert (set(cached_weights()), part.exists()) == ({"org/a", "org/c", "org/d"}, False)


def test_a_model_that_is_mended_later_finds_room_too(four_models, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    hub.repos["org/d"].gated = True
    assert "gated" in refusal("eval", *four_models)
    hub.repos["org/d"].gated = False
    assert len(belcb("eval", *four_models, "--json").json) == 4


def test_the_plan_of_one_model_heeds_the_cap():
    [fix] = belcb("eval", GPT, "--max-cost-usd", 0.01, "--dry-run", "--json").json["to_fix"]
    assert fix.endswith("Pass --max-cost-usd 1.")


def test_a_download_counts_the_shards_that_are_missing(hub, llama, tmp_path):
    AutoModelForCausalLM.from_pretrained(llama).save_pretrained(
        tmp_path / "m", max_shard_size=70000
    )
    tiny_models.byte_tokenizer().save_pretrained(tmp_path / "m")
    (tmp_path / "m/consolidated.safetensors").write_bytes(b"another copy, which is not loaded")
    first, *others = sorted(tmp_path.glob("m/model-*.safetensors"))
    snapshot_download(hub.add_model("org/m", tmp_path / "m"), allow_patterns=first.name)
    [plan] = belcb("eval", "org/m", "--dry-run", "--json").json["models"]
    assert plan["download_bytes"] == sum(path.stat().st_size for path in others) > 0


def test_access_is_checked_on_the_weights_too(hub, llama, monkeypatch):
    snapshot_download(hub.add_model("org/m", llama, gated=True), ignore_patterns="*.safetensors")
    monkeypatch.delenv("HF_TOKEN")
    [plan] = belcb("eval", "org/m", "--dry-run", "--json").json["models"]
    assert (plan["access"], plan["runs"]) == ("gated", False)


def test_the_plan_knows_what_is_done(llama, gpt):
    served = ["openai:mine", "--base-url", gpt.url, "--set", "key_variable=OPENAI_API_KEY"]
    for command in ([llama], [GPT], served):
        assert belcb("eval", *command, "--dry-run", "--json").json["models"][0]["items"] == 60
        belcb("eval", *command)
        calls, text = gpt.calls, belcb("eval", *command, "--dry-run").out
        assert (text.splitlines()[1].split()[-1], gpt.calls) == ("done", calls)
        assert "Models to run: 0 of 1.\n\nThere is nothing to fix." in text


def test_once_a_model_has_replied_its_thinking_is_in_the_cost(claude):
    claude.answer = lambda _: Said("A", thinking=900)
    [before] = belcb("eval", OPUS, "--dry-run", "--json").json["models"]
    belcb("eval", OPUS, "--limit", 9)
    spent, [after] = bill(claude, OPUS), belcb("eval", OPUS, "--dry-run", "--json").json["models"]
    belcb("eval", OPUS)
    assert before["high_cost_usd"] > 10 * before["cost_usd"]
    assert after["cost_usd"] == pytest.approx(bill(claude, OPUS) - spent, rel=0.02)


def test_under_a_cap_a_model_is_finished_or_not_started(gpt, claude):
    command = "eval", OPUS, GPT, LUNA, "--max-cost-usd", 0.12
    plan = belcb(*command, "--dry-run", "--json").json
    assert [(m["model"], m["runs"]) for m in plan["models"]] == [
        (LUNA, True),
        (GPT, True),
        (OPUS, False),
    ]
    done = belcb(*command, "--json", code=1)
    assert [result["model"] for result in done.json] == [GPT, LUNA]
    assert [body["model"] for body in gpt.bodies] == ["gpt-6-luna"] * 60 + ["gpt-4o"] * 60
    assert claude.calls == 0
    assert all("--max-cost-usd 1" in advice for advice in (*plan["to_fix"], done.err))
    assert len(belcb("eval", OPUS, GPT, LUNA, "--max-cost-usd", 1, "--json").json) == 3


def test_api_models_are_asked_while_a_local_one_works(llama, gpt, monkeypatch):
    meeting = threading.Barrier(2, timeout=60)

    def answer(_):
        if gpt.calls == 30:
            meeting.wait()
        return "A"

    gpt.answer = answer
    monkeypatch.setattr(likelihood.CausalScorer, "inspect", lambda *_: meeting.wait())
    assert len(belcb("eval", llama, GPT, "--set", "concurrency=1", "--json").json) == 2


def test_ctrl_c_saves_the_replies_in_flight(gpt, request):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))

    def answer(_):
        if len(gpt.prompts) == 20:
            os.kill(os.getpid(), signal.SIGINT)
        return "A"

    gpt.answer, gpt.delay, command = answer, 0.05, ("eval", GPT, LUNA, "--set", "concurrency=1")
    belcb(*command, code=130)
    assert len(gpt.prompts) < 60
    gpt.delay = 0
    belcb(*command)
    assert len(gpt.prompts) == 120


def test_a_line_cut_short_loses_only_itself(workspace):
    workspace.root.mkdir()
    unfinished = Unfinished(workspace)
    for key in "ab":
        unfinished.add_answers("run", {key: [-1.0]}, rank=0)
    [file] = workspace.unfinished.iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    unfinished.add_answers("run", {"c": [-2.0]}, rank=0)
    unfinished.add_answers("run", {"d": [-3.0]}, rank=1)
    assert unfinished.answers("run") == {"a": [-1.0], "c": [-2.0], "d": [-3.0]}


def test_other_weights_take_over_no_answers(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(likelihood.CausalScorer, "inspect", interrupt)
        belcb("eval", tiny_models.causal(tmp_path / "model"), code=130)
    other = tiny_models.causal(tmp_path / "model", initializer_range=0.1)
    assert belcb("eval", other, "--json").json["run"]["resumed"] == 0
    same = tiny_models.causal(tmp_path / "model")
    assert belcb("eval", same, "--json").json["run"]["resumed"] == 60
    assert belcb("eval", same, "--json", "--rerun").json["run"]["resumed"] == 0
