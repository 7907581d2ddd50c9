import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from belcb.base.errors import Pending, UserError
from belcb.base.paths import Workspace
from belcb.evaluation.roster import load_roster
from belcb.providers.broker import Broker, CostEstimate
from belcb.providers.profile import profile_of
from belcb.providers.requests import Request
from belcb.providers.settings import ModelSettings, is_api_model
from support.asking import CLAUDE, GPT, answers, ask, both_services, prompts, texts
from support.services import LOSE_REPLY, AnthropicServer, Failure, OpenAIServer

DEAR = {"input_price": 0, "output_price": 1000, "thinking_tokens": 0}
FULL_REPLY = "x" * 98  # 50 tokens, all the room that `ask` gives: $0.05 at the price above


@both_services
@pytest.mark.parametrize("mode", ["direct", "batch"])
def test_the_cap_is_used_up_and_never_passed(broker, serve, kind, model, mode):
    server = serve(kind(lambda prompt: FULL_REPLY, delay=0.01))
    for _ in range(2):
        with pytest.raises(UserError, match=r"max_cost_usd = 0\.51 is reached: \$0\.50 is spent"):
            ask(broker(max_cost_usd=0.51), model, prompts(40), mode=mode, **DEAR)
    assert broker().budget.spent == pytest.approx(0.5)
    ask(broker(max_cost_usd=5), model, prompts(40), mode=mode, **DEAR)
    assert len(server.prompts) == 40


@pytest.mark.parametrize("mode", ["direct", "batch"])
def test_a_cap_below_the_worst_case_still_lets_cheap_replies_through(broker, serve, mode):
    serve(OpenAIServer(str.upper))
    replies = ask(broker(max_cost_usd=0.3), GPT, prompts(30), mode=mode, **DEAR)
    assert texts(replies) == answers(30)


def test_an_open_batch_counts_against_the_cap_in_a_later_run(broker, serve):
    serve(OpenAIServer()).hold_batches = True
    claude = serve(AnthropicServer())
    with pytest.raises(Pending):
        ask(broker(wait=False), GPT, prompts(20), mode="batch", **DEAR)
    with pytest.raises(UserError, match=r"\$0\.50 is held for open batches"):
        ask(broker(max_cost_usd=0.51), CLAUDE, ["a"], **DEAR)
    assert claude.calls == 0


def test_a_service_tier_runs_only_with_its_own_prices(broker, serve):
    server = serve(OpenAIServer(lambda prompt: FULL_REPLY))
    tier = {"extra_body": {"service_tier": "priority"}}
    with pytest.raises(UserError, match=r"no known price.*input_price"):
        ask(broker(), "openai:gpt-6-astra", prompts(2), **tier)
    assert server.calls == 0
    priced = broker(max_cost_usd=1)
    ask(priced, "openai:gpt-6-astra", prompts(3), **DEAR, **tier)
    assert (priced.sent, priced.budget.spent) == (3, pytest.approx(0.15))


def test_a_reply_without_usage_is_charged_its_worst_case(broker, serve):
    server = serve(OpenAIServer())
    reply = server.reply
    server.reply = lambda *args: reply(*args) | {"usage": None}
    assert ask(broker(), GPT, ["a"], **DEAR)[0].cost_usd == pytest.approx(0.05)


def test_the_estimate_covers_only_what_is_unanswered(broker, serve):
    server = serve(OpenAIServer())
    requests = [Request(letter * 200, max_tokens=100) for letter in "абвв"]
    settings = ModelSettings(model=GPT)
    broker().ask(settings, requests[:1], stage="test")

    def estimate(**settings):
        return broker().estimate(ModelSettings(**settings), requests, "test")

    assert estimate(model=GPT) == CostEstimate("test", GPT, 2, 200, 1100, pytest.approx(0.0114))
    assert estimate(model=GPT, mode="batch").cost_usd == pytest.approx(0.0057)
    assert estimate(model="openai:gpt-6-astra").price_is_assumed
    assert estimate(model="exchange:me").cost_usd == 0
    assert server.calls == 1


def test_progress_shows_the_cost_on_standard_error(broker, serve, capsys):
    serve(OpenAIServer(lambda prompt: FULL_REPLY))
    ask(broker(), GPT, prompts(4), **DEAR)
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err.splitlines()[-1] for part in (f"test ({GPT})", "4/4", "$0.20 spent"))


def test_every_hosted_model_of_the_roster_is_priced():
    hosted = {m for e in load_roster() for m in (e.runs_as, e.successor) if m and is_api_model(m)}
    assert len(hosted) >= 5
    for profile in (profile_of(ModelSettings(model=model)) for model in hosted):
        assert profile.output_price > 0
        assert not profile.price_is_assumed


def test_each_attempt_whose_reply_is_lost_counts_against_the_cap(broker, serve):
    server = serve(
        OpenAIServer(lambda _: FULL_REPLY, faults=dict.fromkeys(range(0, 99, 2), LOSE_REPLY))
    )
    for _ in range(2):
        with pytest.raises(UserError, match=r"\$0\.25 is spent, \$0\.25 may be billed for lost"):
            ask(broker(max_cost_usd=0.51), GPT, prompts(40), **DEAR)
    assert server.tokens[1] == 500


def test_an_attempt_that_was_turned_away_costs_nothing(broker, serve):
    serve(OpenAIServer(faults={1: Failure(429), 2: Failure(529)}))
    assert texts(ask(broker(max_cost_usd=0.06), GPT, ["a"], **DEAR)) == ["A"]


def test_empty_replies_are_asked_again_and_still_counted(broker, serve):
    server = serve(OpenAIServer(lambda prompt: " "))
    assert texts(ask(broker(), GPT, "ab", **DEAR)) == [" ", " "]
    server.answer, again = str.upper, broker()
    assert texts(ask(again, GPT, "ab", **DEAR)) == ["A", "B"]
    assert again.budget.spent == broker().budget.spent == pytest.approx(server.tokens[1] / 1000)


def test_twenty_pairs_of_runs_with_lost_replies_never_bill_past_the_cap(tmp_path, serve):
    """Each run has its own connection to the journal and its own locks, as a process has."""
    rng, server = random.Random(0), serve(OpenAIServer(lambda _: FULL_REPLY, delay=0.002))

    def run(workspace, model, cap):
        with closing(Broker(workspace, cap)) as own, pytest.raises(UserError, match="is reached"):
            ask(own, model, prompts(40), retries=30, **DEAR)

    for pair in range(20):
        workspace, cap = Workspace(tmp_path / str(pair)), rng.uniform(0.3, 1)
        server.calls, server.tokens = 0, [0, 0]
        server.faults = {call: LOSE_REPLY for call in range(99) if rng.random() < 0.3}
        with ThreadPoolExecutor(2) as pool:
            models = GPT, rng.choice([GPT, "openai:gpt-6-luna"])
            list(pool.map(run, [workspace] * 2, models, [cap] * 2))
        assert cap - 0.05 < server.tokens[1] / 1000 <= cap


def test_two_runs_of_one_model_pay_once(broker, serve):
    server = serve(OpenAIServer(str.upper, delay=0.02))
    with ThreadPoolExecutor(2) as pool:
        both = pool.map(lambda run: texts(ask(run, GPT, prompts(20))), [broker(), broker()])
    assert (list(both), server.calls) == ([answers(20)] * 2, 20)


def test_two_models_are_asked_side_by_side(broker, serve):
    together = threading.Barrier(2, timeout=30)
    serve(OpenAIServer(lambda prompt: str(together.wait())))
    with ThreadPoolExecutor(2) as pool:
        both = pool.map(ask, [broker(), broker()], [GPT, "openai:gpt-6-luna"], "ab")
    assert sorted(reply.text for [reply] in both) == ["0", "1"]


KILLED = """
import os, sys
from pathlib import Path
from belcb.base.journal import Journal
from belcb.providers.budget import Budget

journal = Journal(Path(sys.argv[1]))
with journal.lock("asking another model"):
    Budget(journal, None).hold("asking another model", 0.4, 1)
    os._exit(0)
"""


def test_what_a_killed_run_had_in_flight_counts_and_is_not_waited_for(broker, serve, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, Workspace(tmp_path).journal], check=True)
    server = serve(OpenAIServer(lambda _: FULL_REPLY))
    with pytest.raises(UserError, match=r"\$0\.40 may be billed"):
        ask(broker(max_cost_usd=0.51), GPT, prompts(9), **DEAR)
    assert server.calls == 2
