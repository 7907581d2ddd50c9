import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from belcb.base.errors import UserError
from belcb.providers.requests import Request
from support.asking import CLAUDE, GPT, answers, ask, both_services, prompts, texts
from support.services import (
    DROP,
    QUOTA,
    RATE_LIMIT,
    SPEND_LIMIT,
    AnthropicServer,
    Failure,
    OpenAIServer,
    Said,
)

SCHEMA = {
    "type": "object",
    "properties": {"label": {"type": "string"}},
    "required": ["label"],
    "additionalProperties": False,
}
SOON = {"retry-after-ms": "1"}


@both_services
def test_replies_come_in_order_and_are_paid_for_once(broker, serve, monkeypatch, kind, model):
    server = serve(kind(str.upper))
    first = broker()
    replies = ask(first, model, prompts(20) + prompts(2))
    assert texts(replies) == answers(20) + answers(2)
    assert server.calls == first.sent == 20
    assert first.budget.spent == pytest.approx((server.tokens[0] * 2 + server.tokens[1] * 10) / 1e6)

    monkeypatch.delenv(f"{server.prefix}_API_KEY")
    again = broker()
    assert ask(again, model, prompts(20) + prompts(2)) == replies
    assert (server.calls, again.sent) == (20, 0)
    assert again.budget.spent == pytest.approx(first.budget.spent)


@pytest.mark.parametrize(("settings", "limit"), [({}, 8), ({"concurrency": 3}, 3)])
def test_concurrency_is_reached_and_never_passed(broker, serve, settings, limit):
    together = threading.Barrier(limit, timeout=20)
    server = serve(OpenAIServer(lambda prompt: str(together.wait())))
    ask(broker(), GPT, prompts(24), **settings)
    assert server.most_in_flight == limit


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (GPT, {"max_completion_tokens", "response_format"}),
        ("openai:gpt-4-turbo", {"max_completion_tokens"}),
        ("openai:my-llama", {"max_tokens", "response_format"}),
        ("gemini:gemini-3.1-pro-preview", {"max_tokens"}),
        ("mistral:ministral-8b-2512", {"max_tokens", "response_format"}),
    ],
)
def test_each_model_gets_only_its_own_fields(broker, serve, model, fields):
    server = serve(OpenAIServer(prefix=model.partition(":")[0].upper()))
    ask(broker(), model, [Request("тэкст", SCHEMA)])
    assert set(server.bodies[0]) == {"model", "messages", *fields}


def test_claude_gets_the_schema_and_room_to_think(broker, serve):
    server = serve(AnthropicServer())
    ask(broker(), CLAUDE, [Request("тэкст", SCHEMA, 30_000)], reasoning_effort="low")
    assert server.bodies[0]["max_tokens"] == 34_000
    assert server.bodies[0]["output_config"] == {
        "effort": "low",
        "format": {"type": "json_schema", "schema": SCHEMA},
    }


@pytest.mark.parametrize(
    ("kind", "model", "finish", "status"),
    [
        (OpenAIServer, GPT, "length", "cut_off"),
        (OpenAIServer, GPT, "model_length", "cut_off"),
        (OpenAIServer, GPT, "content_filter", "refused"),
        (OpenAIServer, GPT, "refusal", "refused"),
        (AnthropicServer, CLAUDE, "max_tokens", "cut_off"),
        (AnthropicServer, CLAUDE, "refusal", "refused"),
        (AnthropicServer, CLAUDE, "schema_enforcement_failed", "cut_off"),
    ],
)
def test_an_unfinished_reply_is_recorded_as_such(broker, serve, kind, model, finish, status):
    server = serve(kind(lambda prompt: Said('[{"a": 1}, {"a', finish)))
    assert [ask(broker(), model, ["тэкст"])[0].status for _ in range(2)] == [status, status]
    server.answer = str.upper
    [retry] = ask(broker(), model, [Request("тэкст", max_tokens=50, attempt=1)])
    assert (retry.text, retry.status) == ("ТЭКСТ", "ok")
    rooms = [body.get("max_tokens") or body["max_completion_tokens"] for body in server.bodies]
    assert rooms == [4050, 8050]


@pytest.mark.parametrize(
    ("kind", "model", "fault"), [(OpenAIServer, GPT, QUOTA), (AnthropicServer, CLAUDE, SPEND_LIMIT)]
)
def test_a_spent_quota_stops_at_once_and_resumes(broker, serve, kind, model, fault):
    server = serve(kind(str.upper, faults={3: fault}))
    with pytest.raises(UserError, match="quota or credit is spent"):
        ask(broker(), model, prompts(800), concurrency=1)
    assert server.calls == 3
    assert texts(ask(broker(), model, prompts(10))) == answers(10)
    assert sorted(server.prompts) == prompts(10)


def test_replies_in_flight_at_a_fault_are_kept(broker, serve):
    server = serve(OpenAIServer(str.upper, delay=0.2, faults={5: QUOTA}))
    with pytest.raises(UserError):
        ask(broker(), GPT, prompts(800))
    assert server.calls < 100
    server.delay = 0
    ask(broker(), GPT, prompts(100))
    assert len(server.prompts) == 100


@both_services
def test_a_rate_limit_is_waited_out(broker, serve, kind, model):
    server = serve(kind(str.upper, faults={3: RATE_LIMIT}))
    started = time.monotonic()
    assert texts(ask(broker(), model, prompts(5))) == answers(5)
    assert time.monotonic() - started >= 1
    assert server.calls == 6


@both_services
@pytest.mark.parametrize(
    "wait", ["3600", "3600.5", formatdate(time.time() + 9999, usegmt=True)], ids=range(3)
)
def test_an_hours_wait_is_not_slept_through(broker, serve, kind, model, wait):
    serve(kind(faults={1: Failure(429, headers={"Retry-After": wait})}))
    with pytest.raises(UserError, match="rate limit"):
        ask(broker(), model, ["тэкст"])


@both_services
def test_passing_faults_are_retried_a_few_times(broker, serve, kind, model):
    server = serve(kind(str.upper, faults={1: DROP, 2: Failure(529, headers=SOON)}))
    assert texts(ask(broker(), model, ["a"])) == ["A"]
    server.answer = lambda prompt: Failure(500, "Broken.", headers=SOON)
    with pytest.raises(UserError, match="HTTP 500: Broken"):
        ask(broker(), model, ["b"], retries=2)
    assert server.calls == 3 + 3


@pytest.mark.parametrize(("quota", "calls"), [("RequestsPerDay", 1), ("RequestsPerMinute", 2)])
def test_geminis_daily_quota_is_told_from_its_minute_limit(broker, serve, quota, calls):
    error = {"code": 429, "message": "Quota.", "details": [{"violations": [{"quotaId": quota}]}]}
    fault = Failure(429, headers=SOON, body=[{"error": error}])
    server = serve(OpenAIServer(prefix="GEMINI", faults={1: fault, 2: fault}))
    with pytest.raises(UserError, match="is spent" if calls == 1 else "rate limit"):
        ask(broker(), "gemini:any", ["тэкст"], retries=1)
    assert server.calls == calls


@both_services
def test_an_unknown_model_stops_with_the_cause(broker, serve, kind, model):
    server = serve(kind(models=["another"]))
    with pytest.raises(UserError, match=r"no such model.*does not exist"):
        ask(broker(), model, prompts(100))
    assert server.calls <= 8


@both_services
def test_a_key_reaches_no_message_or_file(broker, serve, monkeypatch, tmp_path, capfd, kind, model):
    secret = "Zq81secretWithNoUsualPrefix"
    server = serve(kind(lambda prompt: f"Your key is {secret}"))
    monkeypatch.setenv(f"{server.prefix}_API_KEY", f"{secret}\n")
    with pytest.raises(UserError, match=f"key was refused.*{server.prefix}_API_KEY") as caught:
        ask(broker(), model, prompts(3))
    server.key = secret
    ask(broker(), model, prompts(3))
    assert secret not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
    assert not any(secret.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("body", [b"<html>Log in</html>", {"choices": []}, [1]])
def test_a_200_that_holds_no_reply_is_a_failure(broker, serve, body):
    serve(OpenAIServer(str.upper, faults={1: Failure(200, body=body)}))
    with pytest.raises(UserError, match="no usable reply"):
        ask(broker(), GPT, ["a"])
    assert texts(ask(broker(), GPT, ["a"])) == ["A"]


def bad_request(message, **fields):
    return Failure(400, body={"error": {"code": 400, "message": message, **fields}})


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (Failure(400, "Invalid value for 'top_logprobs': must be 5 or less."), "Set top_logprobs"),
        (bad_request("Must be 5 or less.", param="top_logprobs"), "Set top_logprobs"),
        (bad_request("Requested sample logprobs of 20, greater than max allowed"), "top_logprobs"),
        (Failure(422, body={"detail": [{"loc": ["response_format"]}]}), "structured_output=false"),
        (Failure(500, "json_schema is not supported"), "structured_output=false"),
        (Failure(400, "Unsupported parameter: 'max_tokens'."), "token_field"),
        (Failure(400, "anthropic-workspace-id is required"), "ANTHROPIC_CUSTOM_HEADERS"),
    ],
)
def test_a_rejected_setting_is_named(broker, serve, failure, remedy):
    serve(OpenAIServer(lambda prompt: failure))
    with pytest.raises(UserError, match=rf"\)\. .*{remedy}"):
        ask(broker(), GPT, ["a"], retries=0)


def test_anthropics_workspace_is_sent_as_the_message_says(broker, serve, monkeypatch):
    server, seen = serve(AnthropicServer()), []
    direct = server.direct
    server.direct = lambda call: seen.append(call.headers["anthropic-workspace-id"]) or direct(call)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_1")
    ask(broker(), CLAUDE, ["a"])
    assert seen == ["wrkspc_1"]


@pytest.mark.parametrize(
    ("finish", "status"), [("content_filter", "refused"), ("length", "cut_off")]
)
def test_geminis_reply_with_no_message_is_one_reply(broker, serve, finish, status):
    blocked = Failure(200, body={"choices": [{"index": 0, "finish_reason": finish}]})
    server = serve(OpenAIServer(prefix="GEMINI", faults={1: blocked}))
    assert [ask(broker(), "gemini:any", ["a"])[0].status for _ in range(2)] == [status] * 2
    assert server.calls == 1


def test_one_rejected_prompt_costs_only_itself(broker, serve):
    flagged = bad_request("Flagged.", type="exceed_context_size_error")
    server = serve(OpenAIServer(lambda prompt: flagged if prompt == "b" else prompt))
    replies = ask(broker(), GPT, "abc")
    assert [(r.status, r.error) for r in replies] == [
        ("ok", ""),
        ("refused", "Flagged."),
        ("ok", ""),
    ]
    assert ask(broker(), GPT, [Request("b", attempt=1)]) == [replies[1]]
    assert server.calls == 3


def test_half_a_surrogate_pair_does_not_lose_the_reply(broker, serve):
    serve(OpenAIServer(lambda prompt: "так \ud83d"))
    assert texts(ask(broker(), GPT, ["a"])) == ["так ?"]


CHILD = """
import sys
from pathlib import Path
from belcb.providers.broker import Broker
from belcb.providers.requests import Request
from belcb.providers.settings import DEFAULT_WRITER, ModelSettings
from belcb.base.paths import Workspace

workspace = Workspace(Path(sys.argv[1]))
requests = [Request(f"пытанне {n}", max_tokens=50) for n in range(200)]
broker = Broker(workspace, None)
broker.ask(ModelSettings(model=DEFAULT_WRITER), requests, stage="test")
"""


@pytest.mark.parametrize(("how", "most_lost"), [(signal.SIGKILL, 8), (signal.SIGINT, 0)])
def test_a_kill_loses_only_requests_in_flight(broker, serve, tmp_path, how, most_lost):
    def answer(prompt):
        if prompt == "пытанне 40" and child.poll() is None:
            child.send_signal(how)
        return prompt.upper()

    server = serve(OpenAIServer(answer, delay=0.05))
    start = f"import signal; signal.signal(2, signal.default_int_handler)\n{CHILD}"
    child = subprocess.Popen([sys.executable, "-c", start, tmp_path], env=os.environ)
    assert child.wait(120) != 0
    assert server.calls < 200
    server.delay = 0
    assert texts(ask(broker(), GPT, prompts(200))) == answers(200)
    assert server.calls <= 200 + most_lost


@pytest.mark.reference
def test_the_loopback_holds_requests_to_openais_schema(broker, serve, reference):
    server = serve(OpenAIServer())
    ask(broker(), GPT, [Request("a", SCHEMA), Request("b", logprobs=True)])
    ask(broker(), GPT, [Request("c", SCHEMA)], mode="batch")
    with pytest.raises(UserError, match="CreateChatCompletionRequest"):
        ask(broker(), GPT, ["d"], reasoning_effort="enormous")
    with pytest.raises(Failure, match="random_seed"):
        server.check({**server.bodies[0], "random_seed": 1})
    server.violations.clear()
