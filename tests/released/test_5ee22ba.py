"""What users stored with, and wrote against, the release 5ee22ba. These tests stay for good.

The folder beside this file is that release's own output, on synthetic text: never regenerate it.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
import typer

from support import writers
from support.publishing import belcb
from support.services import AnthropicServer, OpenAIServer

PINNED = Path(__file__).with_name("5ee22ba")
INTERFACE = json.loads((PINNED / "interface.json").read_text())
FINGERPRINT = "442ccd7d78bf1bc1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PINNED, tmp_path / "stored"))


@pytest.fixture
def services(monkeypatch):
    with OpenAIServer(writers.write) as gpt, AnthropicServer(writers.read) as claude:
        yield gpt.use(monkeypatch), claude.use(monkeypatch)


def rows(spec):
    from belcb.data.load import load_dataset

    return load_dataset(spec).splits


def fields(value, prefix=""):
    if isinstance(value, list):
        return {field for part in value for field in fields(part, prefix)}
    if not isinstance(value, dict):
        return set()
    inner = (fields(part, f"{prefix}{key}.") for key, part in value.items())
    return {f"{prefix}{key}" for key in value}.union(*inner)


@pytest.mark.parametrize(("command", "flags"), INTERFACE["flags"].items())
def test_a_command_keeps_its_flags(command, flags):
    program, *verbs = command.split()
    found = typer.main.get_command(
        import_module("belcb.cli" if program == "belcb" else "belcb.launch").app
    )
    for verb in verbs:
        found = found.commands[verb]
    known = {flag for option in found.params for flag in (*option.opts, *option.secondary_opts)}
    assert set(flags.split()) <= known


@pytest.mark.parametrize("command", INTERFACE["json"])
def test_json_output_keeps_its_fields(stored, command):
    argument = "build.toml" if command == "build" else "out"
    found = fields(belcb(*command.split(), argument, "--json").json)
    assert set(INTERFACE["json"][command].split()) <= found


def test_a_workspace_opens_whole(stored):
    assert {split: len(found) for split, found in rows("out").items()} == {
        "test": 18,
        "validation": 6,
    }
    status = belcb("review", "status", "out", "--json").json
    assert (status["answers"], status["groups_rejected"], status["applied"]) == (9, 1, True)
    assert (status["agreement"]["n"], status["agreement"]["value"]) == (9, 1)
    report = belcb("report", "out", "--json").json
    scores = [model["accuracy"]["value"] for b in report["boards"] for model in b["models"]]
    assert (scores, report["left_out"]) == ([14 / 18, 14 / 18], [])


def test_a_review_goes_on(stored):
    again = belcb("review", "import", "out", "returned.csv", "--reviewer", "Script", "--json").json
    assert (again["unchanged"], again["new"]) == (9, 0)
    assert belcb("review", "export", "out", "--to", "all.csv", "--json").json["items"] == 18


def test_a_build_gives_the_same_rows_with_no_request(stored, services):
    before = rows("out")
    built = belcb("build", "build.toml", "--json").json
    assert (built["fingerprint"], built["requests"]) == (FINGERPRINT, 0)
    assert [service.calls for service in services] == [0, 0]
    assert built["cost_usd"] > 0
    for split, after in rows("out").items():
        assert [row | old for row, old in zip(after, before[split], strict=True)] == after


@pytest.mark.parametrize("model", ["openai:gpt-4o", "anthropic:claude-sonnet-5-5"])
def test_paid_evaluation_replies_are_not_bought_again(stored, services, model):
    result = belcb("eval", model, "--dataset", "out", "--json").json
    assert (result["metrics"]["accuracy"], result["prompt_version"]) == (14 / 18, "1b1af816")
    assert [service.calls for service in services] == [0, 0]
    [board] = belcb("report", "out", "--json").json["boards"]
    assert len(board["models"]) == 2


def test_only_the_first_run_adopts_the_replies_and_says_so_once(stored, services, caplog):
    gpt, _ = services
    gpt.answer, command = lambda prompt: "A", ("eval", "openai:gpt-4o", "--dataset", "out")
    for name, calls in (("first", 0), ("first", 0), ("second", 18)):
        belcb(*command, "--name", name)
        assert gpt.calls == calls
    assert caplog.text.count("This run adopts") == 1


def test_a_journal_that_holds_a_poisonous_reply_still_builds(stored, services):
    with closing(sqlite3.connect("out/journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM entries WHERE kind = 'answer'")
        key, entry = journal.execute(
            "SELECT key, value FROM entries WHERE kind = 'reply'"
        ).fetchone()
        poison = json.loads(entry) | {"text": "[" * 400, "top_logprobs": [["A", float("nan")]]}
        journal.execute(
            "UPDATE entries SET value = ? WHERE kind = 'reply' AND key = ?",
            (json.dumps(poison), key),
        )
    built = belcb("build", "build.toml", "--json").json
    assert (built["fingerprint"], built["requests"]) == (FINGERPRINT, 5)


def test_an_edition_folder_loads_builds_and_can_be_saved_again(stored):
    from belcb.data.load import load_dataset

    belcb("edition", "save", "out", "again")
    assert load_dataset("edition").fingerprint == "6afa322f8f38185e"
    assert load_dataset("again").fingerprint == FINGERPRINT
    assert belcb("build", "edition", "--json").json["fingerprint"] == FINGERPRINT


def test_submitted_results_are_still_sound(stored):
    arguments = "--check", "--results", "submitted/results", "--dataset", "out", "--json"
    assert belcb("submit", *arguments).json["results"] == 2
