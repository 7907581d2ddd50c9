"""A roster of all four tiers through the command, with all that goes wrong in one evening."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

from belcb.evaluation.results.record import read_results
from belcb.providers.profile import profile_of
from belcb.providers.settings import ModelSettings
from support import plain_passes, tiny_models
from support.data import on_disk
from support.hub import VISITOR
from support.publishing import named
from support.services import AnthropicServer, OpenAIServer

GPT, CLAUDE, GEMINI = "openai:gpt-4o", "anthropic:claude-opus-5-5", "gemini:gemini-3.1-pro-preview"
ITEMS = 60 + 45
# The command, on this roster. Each local answer is logged, and `kill-at` says after which to die.
SCRIPT = f"""
import os, signal
from pathlib import Path
import torch, transformers
from belcb import cli
from belcb.evaluation import roster
from belcb.evaluation.unfinished import Unfinished

tiers = {{1: {[CLAUDE, GEMINI, GPT]}, 2: ["maker/gated", "maker/huge", "maker/hungry"],
    3: ["maker/encoder", "maker/seq2seq"], 4: ["maker/small"]}}
roster.load_roster = lambda: [
    roster.RosterModel(model, tier, "available", model) for tier in tiers for model in tiers[tier]
]

def with_memory_for(tokens, model_class):
    forward = model_class.forward
    def limited(model, input_ids, **more):
        if input_ids.numel() > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return forward(model, input_ids, **more)
    model_class.forward = limited

with_memory_for(700, transformers.Qwen2ForCausalLM)
with_memory_for(0 if Path("small-card").exists() else 10**6, transformers.MistralForCausalLM)

def logged(unfinished, run, answers, rank, add=Unfinished.add_answers):
    add(unfinished, run, answers, rank)
    with open("answered", "a") as log:
        log.writelines(f"{{run}}-{{key}}\\n" for key in answers)
    answered = len(Path("answered").read_text().split())
    if Path("kill-at").exists() and answered >= int(Path("kill-at").read_text()):
        os.kill(os.getpid(), signal.SIGKILL)

Unfinished.add_answers = logged
cli.main()
"""


@pytest.fixture
def models(hub, tmp_path):
    on_disk(tmp_path, named("first", 20), named("second", 15, seed=1))
    folder = tmp_path / "models"
    hub.add_model("maker/small", tiny_models.causal(folder / "small", num_hidden_layers=1))
    hub.add_model("maker/encoder", tiny_models.classifier(folder / "encoder"))
    hub.add_model("maker/seq2seq", tiny_models.seq2seq(folder / "seq2seq"))
    hub.add_model("maker/gated", tiny_models.causal(folder / "gated"), gated=True)
    for name, kind, layers in (("hungry", "qwen2", 5), ("huge", "mistral", 6)):
        made = tiny_models.causal(folder / name, kind, num_hidden_layers=layers)
        hub.add_model(f"maker/{name}", made)
    return folder


def roster(*more, **variables):
    datasets = "--dataset", "data-0", "--dataset", "data-1"
    command = [sys.executable, "-c", SCRIPT, "roster", "--run", *datasets, *more]
    environment = os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def test_the_same_command_plans_survives_a_kill_and_finishes(models, hub, tmp_path):
    with (
        OpenAIServer() as gpt,
        AnthropicServer() as claude,
        OpenAIServer(prefix="GEMINI") as gemini,
    ):
        at_first = gpt.env | claude.env | gemini.env | {"GEMINI_API_KEY": "", "HF_TOKEN": VISITOR}
        (tmp_path / "small-card").touch()

        plan = json.loads(roster("--dry-run", "--json", **at_first).stdout)
        planned = {model["model"]: model for model in plan["models"]}
        assert (gpt.calls, claude.calls, gemini.calls, hub.weights_sent()) == (0, 0, 0, [])
        assert not (tmp_path / "out").exists()
        stopped = {name: model["access"] for name, model in planned.items() if not model["runs"]}
        assert stopped == {"maker/gated": "gated", GEMINI: "no key"}
        assert all(word in " ".join(plan["to_fix"]) for word in ("HF_TOKEN", "GEMINI_API_KEY"))
        small, size = planned["maker/small"], (models / "small/model.safetensors").stat().st_size
        assert (small["download_bytes"], small["items"]) == (size, ITEMS)
        assert (small["precision"], small["devices"]) == ("float32", "cpu")
        assert small["memory_bytes"] == pytest.approx(size, rel=0.02)

        (tmp_path / "kill-at").write_text(str(int(3.2 * ITEMS)))
        assert roster(**at_first).returncode == -signal.SIGKILL
        assert 3.2 * ITEMS <= len((tmp_path / "answered").read_text().split()) < 3.5 * ITEMS

        (tmp_path / "kill-at").unlink()
        resumed = roster(**at_first)
        assert resumed.returncode == 1
        assert "6 of 18 runs have no score" in resumed.stderr
        for cause in ("GEMINI_API_KEY", "it is gated", "maker/huge: it ran out of memory"):
            assert cause in resumed.stdout.partition("\n\n")[0]

        (tmp_path / "small-card").unlink()
        fixed = roster(**gpt.env, **claude.env, **gemini.env)
        assert fixed.returncode == 0, fixed.stderr

    assert Counter((tmp_path / "answered").read_text().split()).most_common(1)[0][1] == 1
    assert len((tmp_path / "answered").read_text().split()) == 6 * ITEMS
    assert len(hub.weights_sent()) == len(set(hub.weights_sent())) == 6
    sizes = [planned[name]["parameters"] for name in hub.weights_sent()[:5]]
    assert sizes == sorted(sizes)
    for model, server in ((GPT, gpt), (CLAUDE, claude), (GEMINI, gemini)):
        assert len(set(server.prompts)) == ITEMS
        assert len(server.prompts) <= ITEMS + 8  # A kill loses the replies in flight.
        bill = profile_of(ModelSettings(model=model)).cost(*server.tokens)
        assert planned[model]["cost_usd"] == pytest.approx(bill, rel=0.25)

    results = {(r.model, r.dataset.name): r for r in read_results(tmp_path / "out/results")}
    assert len(results) == 18
    hungry = results["maker/hungry", "first"]
    assert 0 < hungry.run["resumed"] < 60
    plain = plain_passes.causal(models / "hungry", named("first", 20).test)
    assert plain_passes.gap(hungry, plain) < 0.002
    assert not list((tmp_path / "out/unfinished").iterdir())

    assert all(fixed.stdout.count(f"\nTier {tier}: ") == 2 for tier in (1, 2, 3, 4))
    assert fixed.stdout.endswith("belcb submit out\n")
    by_tier = (tmp_path / "out/report/tables/first_tiers.csv").read_text(encoding="utf-8-sig")
    assert all(model in by_tier for model in planned)
