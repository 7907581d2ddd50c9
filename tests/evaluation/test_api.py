import base64
import json
import math
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

import belcb
from belcb import evaluate
from belcb.base.errors import Pending, UserError
from belcb.base.files import json_lines
from belcb.cli import app
from belcb.data.dataset import option_labels
from belcb.data.items import BELARUSIAN, Label
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import render
from belcb.evaluation.task import Task
from belcb.publishing.verify import verified
from belcb.report.formats.terminal import summary
from support.data import synthetic_dataset, write_synthetic
from support.scored import boards
from support.services import QUOTA, AnthropicServer, Failure, OpenAIServer, Said
from support.styles import styled

DATASET = synthetic_dataset(4)
ROWS = {render(row): row for row in DATASET.test}


@pytest.fixture
def score(tmp_path, monkeypatch):
    def score(server, model, **options):
        with server:
            server.use(monkeypatch)
            return evaluate(model, DATASET, out=tmp_path, **options)

    return score


def right(prompt):
    return ROWS[prompt.question]["answer"]


def sure(prompt):
    return Said(right(prompt), logprobs={"Хм": -2.5, right(prompt): -2.0})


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
        "С": -1.7,
        "A": math.log(0.2),
        "B": math.log(0.15),
        "ĠB": math.log(0.15),
        "C": -9999.0,
    }
    result = score(
        OpenAIServer(lambda prompt: Said("A", logprobs=listed)), "openai:gpt-4o", limit=1
    )
    assert result.predictions[0].logprobs == pytest.approx([math.log(0.2), math.log(0.3), None])


@pytest.mark.parametrize(
    ("text", "first"),
    [("**{}**", "**"), ("{}", "Okay"), ("<think>Okay.</think>{}", "<think>"), ("Адказ: {}", "А")],
)
def test_the_text_is_read_where_the_first_token_is_no_letter(score, text, first):
    server = OpenAIServer(lambda p: Said(text.format(right(p)), logprobs={first: -0.1, "A": -3}))
    result = score(server, "openai:gpt-6-luna")
    assert (result.metrics["accuracy"], result.run["read_from_text"]) == (1, 12)


@pytest.mark.parametrize(
    ("kind", "prefix", "model", "fields"),
    [
        (AnthropicServer, {}, "anthropic:claude-sonnet-5-6", {"max_tokens"}),
        (OpenAIServer, {}, "openai:gpt-6-astra", {"max_completion_tokens"}),
        (OpenAIServer, {"prefix": "GEMINI"}, "gemini:gemini-4-carbon", {"max_tokens"}),
        (
            OpenAIServer,
            {"prefix": "MISTRAL"},
            "mistral:ministral",
            {"max_tokens", "temperature", "top_p"},
        ),
    ],
)
def test_a_model_without_logprobs_is_scored_by_its_text(score, kind, prefix, model, fields):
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
    server = AnthropicServer(
        lambda p: dict(enumerate(odd)).get(ROWS[p.question]["index"], right(p))
    )
    result = score(server, "anthropic:claude-sonnet-5-5")
    assert [prediction.label for prediction in result.predictions[:3]] == [None] * 3
    assert result.metrics["accuracy"] == 0.75
    assert result.run["no_answer"] == {"unreadable": 1, "refused": 1, "cut_off": 1}
    assert "1 unreadable, 1 refused, 1 cut off" in result.run["warnings"][0]
    assert (server.calls, result.run["follow_ups"]) == (12 + 3 + 1, 1)
    assert result.many_unanswered
    assert "Over 5% of the answers are unread" in summary(result)
    assert "Over 5% of the answers are unread" in summary(result)


@pytest.mark.parametrize(
    "fault",
    [
        Failure(422, body={"detail": [{"loc": ["body", "seed"], "msg": "Not permitted"}]}),
        Failure(400, body=[{"error": {"code": 400, "message": "Not permitted"}}]),
    ],
)
def test_an_http_error_is_shown_and_never_scored(score, tmp_path, fault):
    with pytest.raises(UserError, match=f"HTTP {fault.status}: .*Not permitted"):
        score(OpenAIServer(lambda prompt: fault), "openai:my-llama", limit=1)
    assert not list((tmp_path / "results").iterdir())
    assert score(OpenAIServer(sure), "openai:my-llama", limit=1).metrics["accuracy"] == 1


@pytest.fixture
def served(tmp_path, monkeypatch):
    """One server that stays up, and a way to score its model."""
    with OpenAIServer(sure) as server:
        server.use(monkeypatch)
        server.score = lambda model="openai:local", dataset=DATASET, **options: evaluate(
            model, dataset, out=tmp_path, **options
        )
        yield server


def test_a_run_resumes_without_paying_again(served):
    served.faults = {3: QUOTA}
    with pytest.raises(UserError, match="quota"):
        served.score("openai:gpt-4o", api_settings=["concurrency=1"])
    first, second = (served.score("openai:gpt-4o", rerun=True) for _ in range(2))
    assert len(served.prompts) == 12
    assert "2 of 12 replies came from the journal" in summary(first)
    assert second.run["from_journal"] == 12
    assert first.predictions == second.predictions
    assert first.run["cost_usd"] == second.run["cost_usd"] > 0


def test_each_server_name_and_setting_has_its_own_replies_file_and_row(served, tmp_path):
    with OpenAIServer(lambda prompt: Said("A", logprobs={"A": -0.1})) as other:
        runs = [
            {},
            {"base_url": other.url, "api_settings": ["key_variable=OPENAI_API_KEY"]},
            {"name": "swapped"},
            {"api_settings": ["top_logprobs=0"]},
            {"api_settings": ["seed=1"]},
            {"api_settings": ["temperature=1"]},
        ]
        results = [served.score(**options) for options in runs]
        assert (served.calls, other.calls) == (5 * 12, 12)
        again = [served.score(**options, rerun=True) for options in runs]
    assert [result.run["from_journal"] for result in again] == [12] * 6
    assert [result.path for result in again] == [result.path for result in results]
    [board] = boards(DATASET, belcb.read_results(tmp_path))
    assert len({entry.title for entry in board.models}) == 6


def test_no_host_or_secret_reaches_a_file_and_no_reply_a_submission(served, tmp_path):
    served.extra_fields = ("token", "chat_template_kwargs")
    served.answer = lambda prompt: f"{ROWS[prompt]['premise']}\n\n{right(prompt)}"
    url = served.url.replace("//", "//me:swordfish@")
    served.key = base64.b64encode(b"me:swordfish").decode()[1:]  # What follows "Bearer "'s length.
    settings = ["token=hunter2", "chat_template_kwargs.enable_thinking=false"]
    result = served.score(base_url=url, api_settings=settings)
    assert served.bodies[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert served.bodies[0]["token"] == "hunter2"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert not any(word in stored for word in (b"swordfish", b"hunter2", b"127.0.0.1"))
    assert DATASET.test[0]["premise"] in result.predictions[0].replies[0]
    assert DATASET.test[0]["premise"] not in verified(result, DATASET).text()


@pytest.mark.parametrize("prompt", ["oz", "plain", "en"])
def test_an_unread_reply_gets_one_follow_up_in_the_same_conversation(served, prompt):
    task = Task(DATASET, Options(prompt=prompt))
    rows = dict(zip(task.prompts, task.rows, strict=True))
    served.answer = lambda p: (
        rows[p.question]["answer"] if p.follows_up else "<think>Хм.</think>A? B?"
    )
    result = served.score(prompt=prompt, api_settings=["input_price=1", "output_price=1"])
    assert (result.metrics["accuracy"], result.run["follow_ups"], served.calls) == (1, 12, 24)
    assert served.bodies[-1]["messages"][1] == {"role": "assistant", "content": "A? B?"}
    assert result.predictions[0].replies == ["<think>Хм.</think>A? B?", DATASET.test[0]["answer"]]
    assert result.run["cost_usd"] == pytest.approx(sum(served.tokens) / 1e6)
    assert served.score(prompt=prompt, rerun=True).run["from_journal"] == 24


@pytest.mark.parametrize("letters", ["АБВ", "АВС", "AВC"])
def test_a_run_in_cyrillic_letters_scores_one(served, letters):
    served.answer = lambda p: Said(
        x := letters[ROWS[p]["answer_index"]], logprobs={x: -0.1, "A": -3} | {x: -0.1}
    )
    assert (served.score().metrics["accuracy"], served.calls) == (1, 12)


def test_a_lone_cyrillic_ve_among_latin_letters_is_asked_about(served):
    odd = next(prompt for prompt, row in ROWS.items() if row["answer"] == "C")
    served.answer = lambda prompt: "В" if prompt == odd else right(prompt)
    result = served.score()
    assert (result.metrics["accuracy"], result.run["follow_ups"]) == (1, 1)


@pytest.mark.parametrize("seed", range(6))
def test_a_model_that_is_always_right_scores_one_or_is_flagged(served, seed):
    def answer(prompt):
        row, rng = ROWS[prompt.question], random.Random(f"{seed}{prompt.body['messages']}")
        if prompt.follows_up and seed < 3:
            return row["answer"]
        letters = ("ABC", "АБВ", "АВС")[seed % 3]
        text = styled(rng, option_labels(row["options"]), row["answer_index"], letters)
        return Said(text, logprobs={text[0]: -0.1} | {"Okay": -2}, thinking=rng.choice([0, 0, 99]))

    served.answer = answer
    result = served.score()
    assert all(
        p.label in (r["label"], None) for p, r in zip(result.predictions, DATASET.test, strict=True)
    )
    assert result.metrics["accuracy"] == 1 or (seed >= 3 and result.many_unanswered)


@pytest.mark.parametrize(("tokens", "rounds"), [(1400, 3), (12_000, 5)])
def test_a_thinking_model_is_noticed_at_the_first_replies_and_given_room(served, tokens, rounds):
    served.answer = lambda p: Said(right(p), logprobs={"Okay": 0.0, "A": -13}, thinking=tokens)
    result = served.score()
    assert (result.method, result.metrics["accuracy"]) == ("written-answer", 1)
    assert served.calls == 8 * rounds + 4
    assert served.score(limit=10).run["from_journal"] == 8 * rounds + 2


def test_one_token_is_enough_where_it_is_a_letter(served):
    served.answer = lambda p: Said(right(p), "length", {right(p): -0.1})
    result = served.score(api_settings=["max_completion_tokens=1"])
    assert (result.metrics["accuracy"], [p.room for p in served.prompts]) == (1, [1] * 12)


def test_room_to_think_stays_within_the_cap(served):
    served.answer = lambda prompt: Said(right(prompt), thinking=1400)
    with pytest.raises(UserError, match="max_cost_usd"):
        served.score(max_cost_usd=0.1, api_settings=["input_price=0", "output_price=10"])
    assert 5000 < served.tokens[1] <= 10_000


def test_a_model_that_cannot_finish_thinking_gets_no_score_until_it_can(served, tmp_path):
    too_long = Failure(400, "This model's maximum context length is 4096 tokens.")
    served.answer = lambda p: too_long if p.room > context else Said(right(p), thinking=5000)
    context = 4096
    with pytest.raises(UserError, match=r"still thinking.*2,048 tokens"):
        served.score()
    assert not list((tmp_path / "results").iterdir())
    context = 16_384
    assert served.score().metrics["accuracy"] == 1


def test_a_model_that_never_stops_writing_is_not_given_endless_room(served):
    served.answer = lambda p: right(p) if p.follows_up else Said("Тэкст " * 9, "length")
    assert served.score().metrics["accuracy"] == 1
    assert Counter(p.room for p in served.prompts if not p.follows_up) == {
        16: 8,
        512: 12,
        2048: 8,
        8192: 8,
    }


def test_an_outage_gives_no_score_and_its_replies_are_asked_again(served, tmp_path):
    served.answer = lambda prompt: "" if ROWS[prompt]["index"] % 2 else sure(prompt)
    with pytest.raises(UserError, match=r"6 of the 12 replies .* are empty"):
        served.score("openai:gpt-4o")
    assert belcb.read_results(tmp_path) == []
    served.answer = sure
    assert (served.score("openai:gpt-4o").metrics["accuracy"], served.calls) == (1, 18)


def test_a_run_with_one_empty_reply_is_not_done(served):
    dataset = synthetic_dataset(10)
    served.answer = lambda prompt: "" if prompt == render(dataset.test[0]) else "A"
    assert served.score("openai:gpt-4o", dataset).run["no_answer"] == {"empty": 1}
    served.answer = lambda prompt: "A"
    assert (served.score("openai:gpt-4o", dataset).run["no_answer"], served.calls) == ({}, 31)


def test_without_a_folder_paid_replies_outlive_an_error(served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    served.faults = {7: QUOTA}
    with pytest.raises(UserError, match="quota"):
        belcb.evaluate("openai:gpt-4o", DATASET, api_settings=["concurrency=1"])
    result = belcb.evaluate("openai:gpt-4o", DATASET)
    assert (result.metrics["accuracy"], result.run["from_journal"], result.path) == (1, 6, None)
    assert len(served.prompts) == 12


def test_another_model_answering_is_reported(score):
    server = OpenAIServer(right, prefix="GEMINI")
    reply = server.reply
    server.reply = lambda *args: reply(*args) | {"model": "gemini-3.8-flash"}
    result = score(server, "gemini:gemini-2.5-pro")
    assert result.run["served_by"] == ["gemini-3.8-flash"]
    [board] = boards(DATASET, [result])
    assert "answered by gemini-3.8-flash" in board.models[0].title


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
    dataset = synthetic_dataset(30)
    task = Task(dataset, Options(without_premise=blind))
    rows = dict(zip(task.prompts, task.rows, strict=True))
    with pytest.raises(Pending) as pending:
        evaluate("exchange:reader", dataset, out=tmp_path, without_premise=blind)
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
    result = evaluate("exchange:reader", dataset, out=tmp_path, without_premise=blind)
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
            url = f"http://127.0.0.1:{port}/v1"
            options = {"limit": 2, "base_url": url, "api_settings": ["max_tokens=16"]}
            result = evaluate(f"openai:{model}", DATASET, out=tmp_path, **options)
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
