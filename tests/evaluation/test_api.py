import json
import math
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

from belcb.cli import app
from belcb.errors import Pending, UserError
from belcb.evaluation.prompt import render, rows_to_ask
from belcb.evaluation.runner import Options, evaluate
from belcb.files import json_lines
from belcb.items import BELARUSIAN, Label
from belcb.workspace import Workspace
from support.data import synthetic_dataset, write_synthetic
from support.services import QUOTA, AnthropicServer, Failure, OpenAIServer, Said

DATASET = synthetic_dataset(4)
ROWS = {render(row): row for row in DATASET.test}


@pytest.fixture
def score(tmp_path, monkeypatch):
    def score(server, model, **options):
        with server:
            server.use(monkeypatch)
            return evaluate(model, DATASET, Workspace(tmp_path), Options(**options))

    return score


def right(prompt):
    return ROWS[prompt]["answer"]


def sure(prompt):
    return Said("Хм", logprobs={"Хм": -0.5, right(prompt): -2.0})


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("gpt-4o", {"top_logprobs": 20, "max_completion_tokens": 16}),
        (
            "gpt-6-luna",
            {"top_logprobs": 5, "max_completion_tokens": 16, "reasoning_effort": "none"},
        ),
        ("my-llama", {"top_logprobs": 20, "max_tokens": 16}),
    ],
)
def test_the_likeliest_listed_letter_is_the_answer(score, model, sent):
    result = score(OpenAIServer(sure), f"openai:{model}")
    assert (result.method, result.metrics["accuracy"]) == ("top-logprobs", 1)
    assert result.run["request"] == {"model": model, "temperature": 0, "logprobs": True, **sent}
    for row, prediction in zip(DATASET.test, result.predictions, strict=True):
        assert prediction.logprobs == [-2 if n == row["answer_index"] else None for n in range(3)]


def test_spellings_of_a_letter_add_up_and_lookalikes_do_not(score):
    listed = {
        "С": -0.9,
        "A": math.log(0.2),
        "B": math.log(0.15),
        " B": math.log(0.15),
        "C": -9999.0,
    }
    result = score(
        OpenAIServer(lambda prompt: Said("A", logprobs=listed)), "openai:gpt-4o", limit=1
    )
    assert result.predictions[0].logprobs == pytest.approx([math.log(0.2), math.log(0.3), None])


def test_the_text_is_read_where_no_letter_is_listed(score):
    server = OpenAIServer(lambda prompt: Said(f"**{right(prompt)}**", logprobs={"**": 0.0}))
    result = score(server, "openai:gpt-6-luna")
    assert (result.metrics["accuracy"], result.run["read_from_text"]) == (1, 12)


@pytest.mark.parametrize(
    ("kind", "prefix", "model", "fields"),
    [
        (AnthropicServer, {}, "anthropic:claude-sonnet-5-6", {"max_tokens"}),
        (OpenAIServer, {}, "openai:gpt-6-astra", {"max_completion_tokens"}),
        (OpenAIServer, {"prefix": "GEMINI"}, "gemini:gemini-4-carbon", {"max_tokens"}),
        (OpenAIServer, {"prefix": "MISTRAL"}, "mistral:ministral", {"max_tokens", "temperature"}),
    ],
)
def test_e11_a_model_without_logprobs_is_scored_by_its_text(score, kind, prefix, model, fields):
    server = kind(lambda prompt: BELARUSIAN[Label(ROWS[prompt]["label"])], **prefix)
    result = score(server, model)
    assert (result.model, result.method, result.metrics["accuracy"]) == (model, "written-answer", 1)
    assert set(server.bodies[0]) == {"model", "messages", *fields}
    assert (result.predictions[0].logprobs, result.run["warnings"]) == (None, [])


def test_one_result_never_mixes_the_two_methods(score):
    def answer(prompt):
        return Said(right(prompt), logprobs={"A": -0.1} if ROWS[prompt]["index"] else None)

    result = score(OpenAIServer(answer), "openai:my-llama")
    assert (result.method, result.metrics["accuracy"]) == ("written-answer", 1)
    assert "1 of 12 replies came without the logprobs" in result.run["warnings"][0]


def test_no_answer_counts_as_wrong_and_is_reported_by_cause(score):
    odd = [Said("Не ведаю."), Said("A", "refusal"), Said("", "max_tokens")]
    server = AnthropicServer(lambda p: dict(enumerate(odd)).get(ROWS[p]["index"], right(p)))
    result = score(server, "anthropic:claude-sonnet-5-5")
    assert [prediction.label for prediction in result.predictions[:3]] == [None] * 3
    assert result.metrics["accuracy"] == 0.75
    assert result.run["no_answer"] == {"unreadable": 1, "refused": 1, "cut_off": 1}
    assert (server.calls, server.bodies[-1]["max_tokens"]) == (13, 8512)


@pytest.mark.parametrize(
    "fault",
    [
        Failure(422, body={"detail": [{"loc": ["body", "seed"], "msg": "Not permitted"}]}),
        Failure(400, body=[{"error": {"code": 400, "message": "Not permitted"}}]),
        Failure(400, "Not permitted", "invalid_prompt"),
    ],
)
def test_b7_an_http_error_is_shown_and_never_scored(score, tmp_path, fault):
    with pytest.raises(UserError, match=f"HTTP {fault.status}: .*Not permitted"):
        score(OpenAIServer(lambda prompt: fault), "openai:my-llama", limit=1)
    assert not list((tmp_path / "results").iterdir())
    assert score(OpenAIServer(sure), "openai:my-llama", limit=1).metrics["accuracy"] == 1


def test_a_run_resumes_without_paying_again(score):
    servers = [OpenAIServer(sure, faults={3: QUOTA}), OpenAIServer(sure), OpenAIServer(sure)]
    with pytest.raises(UserError, match="quota"):
        score(servers[0], "openai:gpt-4o", api_settings=["concurrency=1"])
    first, second = (score(server, "openai:gpt-4o") for server in servers[1:])
    assert [len(server.prompts) for server in servers] == [2, 10, 0]
    assert first.predictions == second.predictions
    assert first.run["cost_usd"] == second.run["cost_usd"] > 0


def test_another_model_answering_is_reported(score):
    server = OpenAIServer(right, prefix="GEMINI")
    reply = server.reply
    server.reply = lambda *args: reply(*args) | {"model": "gemini-3.8-flash"}
    result = score(server, "gemini:gemini-2.5-pro")
    assert result.run["served_by"] == ["gemini-3.8-flash"]
    assert "gemini-3.8-flash answered" in result.run["warnings"][0]


def test_the_command_takes_a_base_url_and_settings(tmp_path):
    with OpenAIServer(key="none") as server:
        data = write_synthetic(tmp_path / "data", 2)
        command = ["eval", "openai:org/name", "--dataset", data, "--out", tmp_path, "--json"]
        command = [*map(str, command), "--base-url", server.url, "--set"]
        done = CliRunner().invoke(app, [*command, "top_logprobs=0"])
        typo = CliRunner().invoke(app, [*command, "top_logprob=0"])
    assert json.loads(done.stdout)["metrics"]["accuracy"] == pytest.approx(1 / 3)
    assert "logprobs" not in server.bodies[0]
    assert "top_logprob: unknown key" in str(typo.exception)


@pytest.mark.parametrize("blind", [False, True])
def test_exchange_files_keep_a_groups_items_apart(tmp_path, blind):
    dataset, options = synthetic_dataset(30), Options(without_premise=blind)
    rows = {render(row): row for row in rows_to_ask(dataset, options)}
    with pytest.raises(Pending) as pending:
        evaluate("exchange:reader", dataset, Workspace(tmp_path), options)
    files = [Path(file) for file in pending.value.files]
    assert len(files) == 3
    for file in files:
        lines = [json.loads(line) for line in file.read_bytes().splitlines()]
        asked = [rows[line["prompt"]] for line in lines]
        assert len({row["group_id"] for row in asked}) == len(asked) == 30
        assert asked != sorted(asked, key=lambda row: row["index"])
        assert max(Counter(row["label"] for row in asked).values()) < 20
        assert not {line["id"] for line in lines} & {row["id"] for row in asked}
        replies = ({"id": x["id"], "reply": rows[x["prompt"]]["answer"]} for x in lines)
        file.with_name(file.name.replace("requests", "replies")).write_text(json_lines(replies))
    result = evaluate("exchange:reader", dataset, Workspace(tmp_path), options)
    assert (result.method, result.metrics["accuracy"]) == ("written-answer", 1)


@pytest.mark.models
def test_a_real_server_that_drops_logprobs(tmp_path):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([program, "serve", model, *address, "--dtype", "float32"]) as server:
        try:
            _wait_for(server, port)
            options = Options(limit=2, base_url=f"http://127.0.0.1:{port}/v1")
            result = evaluate(f"openai:{model}", DATASET, Workspace(tmp_path), options)
        finally:
            server.terminate()
    assert (result.method, len(result.predictions)) == ("written-answer", 2)
    assert "without the logprobs" in result.run["warnings"][0]
    assert result.run["input_tokens"] > 200
    assert result.run["output_tokens"] >= 2


def _wait_for(server, port):
    for _ in range(600):
        assert server.poll() is None, "transformers serve did not start"
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    pytest.fail("transformers serve did not start in five minutes")
