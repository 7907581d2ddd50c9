"""Servers and gateways that misbehave: other models, cut prompts, filters and wrapped faults."""

import random

import pytest

from belcb import evaluate
from belcb.base.errors import UserError
from belcb.base.files import json_lines, read_lines
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import render
from belcb.evaluation.results.record import read_results
from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task
from belcb.providers import dispatch
from support.data import synthetic_dataset
from support.services import Failure, OpenAIServer, Said

DATASET = synthetic_dataset(10)
ROWS = {render(row): row for row in DATASET.test}
FIRST = render(DATASET.test[0])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_RETRY_SECONDS", 0.001)
    with OpenAIServer(right) as server:
        yield server.use(monkeypatch)


@pytest.fixture
def score(workspace):
    return lambda dataset=DATASET, **options: evaluate(
        "openai:mine", dataset, out=workspace.root, **options
    )


def right(prompt):
    return ROWS[prompt.question]["answer"]


def wrong(prompt):
    return "BCA"["ABC".index(right(prompt))]


def test_another_model_at_the_same_address_gets_its_own_answers(server, score, workspace):
    assert score().metrics["accuracy"] == 1
    server.answer = wrong
    assert score().metrics["accuracy"] == 0
    server.answer, server.calls = right, 0
    assert score(rerun=True).run["from_journal"] == 30
    assert sorted(r.metrics["accuracy"] for r in read_results(workspace.results)) == [0, 1]


def test_a_model_that_differs_only_in_its_logprobs_is_another(server, score):
    signatures = set()
    for sureness in (-0.1, -0.3):
        server.answer = lambda p, top=sureness: Said(right(p), logprobs={right(p): top})
        result = score()
        assert max(filter(None, result.predictions[-1].logprobs)) == sureness
        signatures.add(result.run["signature"])
    assert len(signatures) == 2


def test_a_noisy_server_is_still_the_same_model(server, score):
    rng = random.Random(0)
    server.answer = lambda p: Said(right(p), logprobs={right(p): -0.1 - rng.random() / 10})
    assert score().run["signature"] == score(rerun=True).run["signature"]


def test_a_swap_between_two_datasets_is_noticed(server, score):
    server.answer = lambda prompt: "A"
    first = score().spec.key_without_dataset
    assert score(synthetic_dataset(10, seed=1)).spec.key_without_dataset == first
    server.answer = lambda prompt: "B"
    assert score(synthetic_dataset(10, seed=2)).spec.key_without_dataset != first


@pytest.mark.parametrize("shots", [3, 12])
def test_a_server_that_cuts_prompts_gives_no_score_until_it_is_mended(
    server, score, workspace, monkeypatch, shots
):
    server.answer, reply = (lambda prompt: "A"), server.reply
    with monkeypatch.context() as patch:
        patch.setattr(server, "reply", lambda b, s, read, out: reply(b, s, min(read, 260), out))
        with pytest.raises(UserError, match="cuts long prompts to 260 tokens"):
            score(shots=shots)
    assert read_results(workspace.results) == []
    server.answer = lambda prompt: "B"
    assert {p.replies[0] for p in score(shots=shots).predictions} == {"B"}


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens={room} cannot be greater than max_model_len=4096.",
        "This model's maximum context length is 4096 tokens. However, you requested {total} tokens "
        "(300 in the messages, {room} in the completion).",
    ],
)
def test_a_long_reply_is_asked_for_in_the_room_that_fits(server, score, message):
    def answer(prompt):
        if prompt.room > 4096 - 300:
            return Failure(400, message.format(room=prompt.room, total=prompt.room + 300))
        return Said(right(prompt), thinking=3000 if prompt == FIRST else 0)

    server.answer = answer
    assert score().metrics["accuracy"] == 1


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "The response was filtered by the policy.", "content_filter"),
        Failure(403, body={"error": {"code": 403, "message": "Your input was flagged."}}),
        Failure(200, body={"error": {"code": 403, "message": "Your input was flagged."}}),
    ],
)
def test_a_filtered_prompt_is_one_refusal_and_is_not_sent_again(server, score, failure):
    server.answer = lambda prompt: failure if prompt == FIRST else right(prompt)
    for _ in range(2):
        result = score(rerun=True)
        assert (result.metrics["accuracy"], result.run["no_answer"]) == (29 / 30, {"refused": 1})
    assert result.run["from_journal"] == 30


@pytest.mark.parametrize(
    "error",
    [
        {"code": 429, "message": "Slow down."},
        {"code": 502, "message": "The provider failed."},
        {"type": "overloaded_error", "message": "Overloaded."},
    ],
)
def test_a_passing_fault_inside_a_200_is_retried(server, score, error):
    server.faults = {3: Failure(200, body={"error": error})}
    assert score().metrics["accuracy"] == 1


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize(
    ("code", "cause"), [(401, "key was refused"), (402, "credit is spent"), (404, "no such model")]
)
def test_a_lasting_fault_under_another_status_gets_its_own_remedy(
    server, score, status, code, cause
):
    server.answer = lambda _: Failure(status, body={"error": {"code": code, "message": "No."}})
    with pytest.raises(UserError, match=cause):
        score(api_settings=["concurrency=1"])
    assert server.calls == 1


def test_an_address_with_a_query_keeps_it(server, score, monkeypatch):
    queries, handle = [], server.handle
    monkeypatch.setattr(
        server, "handle", lambda m, p, c: queries.append(c.query) or handle(m, p, c)
    )
    assert score(base_url=f"{server.url}?api-version=2027").metrics["accuracy"] == 1
    assert queries == [{"api-version": "2027"}] * 30


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: {right}\n\nThese do not fit:\n{wrong}",
        "Адказ: {right}\n\nАдкінуты варыянт: {wrong}",
        "Адказ: {right} (альтэрнатыўны адказ: {wrong})",
        "The answer is {right}. The least likely option is {wrong}.",
    ],
)
def test_an_option_that_is_named_after_the_answer_gets_the_follow_up(server, score, reply):
    server.answer = lambda p: (
        right(p) if p.follows_up else reply.format(right=right(p), wrong=wrong(p))
    )
    result = score()
    assert (result.metrics["accuracy"], result.run["follow_ups"]) == (1, 30)


def test_a_model_that_words_the_same_answers_anew_is_the_same(server, score):
    rng = random.Random(0)
    server.answer = lambda p: right(p) + ("" if p.follows_up else f", since {rng.random()}.")
    assert score().run["signature"] == score(rerun=True).run["signature"]


def test_noise_in_bare_letters_hides_no_swap_on_a_free_server(server, score):
    rng, signatures = random.Random(0), set()
    for skill in (0.93, 0.8):
        server.answer = lambda p, skill=skill: right(p) if rng.random() < skill else wrong(p)
        signatures.add(score().run["signature"])
    assert len(signatures) == 2


@pytest.mark.parametrize(
    "failure",
    [
        Failure(503, "The content filter service is temporarily unavailable."),
        Failure(500, "It failed.", "content_filter_error"),
        Failure(403, "Your account has been flagged for review."),
    ],
)
def test_a_filters_outage_or_a_flagged_account_is_no_refusal(server, score, failure):
    server.answer = lambda prompt: failure if prompt == FIRST else right(prompt)
    with pytest.raises(UserError, match="the replies so far are kept"):
        score()
    server.answer = right
    assert score().metrics["accuracy"] == 1


def test_an_outage_during_the_follow_ups_gives_no_score(server, score):
    server.answer = lambda prompt: "" if prompt.follows_up else "Let me see."
    with pytest.raises(UserError, match=r"30 of the 30 replies .* are empty"):
        score()


def test_exchange_files_hold_every_datasets_requests_at_once(workspace):
    tasks = [Task(synthetic_dataset(2, seed), Options()) for seed in range(3)]
    assert {outcome.state for outcome in run_all(["exchange:me"], tasks, workspace)} == {"skipped"}
    folder = workspace.exchange / "eval-me"
    asked = [line for path in folder.iterdir() for line in read_lines(path, dict)]
    (folder / "replies.jsonl").write_text(json_lines({"id": a["id"], "reply": "A"} for a in asked))
    assert len(asked) == 18
    assert {outcome.state for outcome in run_all(["exchange:me"], tasks, workspace)} == {"scored"}
    assert [path.name for path in folder.iterdir()] == ["replies.jsonl"]
