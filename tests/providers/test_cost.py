import pytest

from belcb.errors import Pending, UserError
from belcb.providers.broker import Estimate
from belcb.providers.requests import Request
from belcb.providers.settings import ModelSettings
from support.asking import CLAUDE, GPT, answers, ask, both_services, prompts, texts
from support.services import AnthropicServer, OpenAIServer

DEAR = {"input_price": 0, "output_price": 1000, "thinking_tokens": 0}
FULL_REPLY = "x" * 98  # 50 tokens, all the room that `ask` gives: $0.05 at the price above


@both_services
@pytest.mark.parametrize("mode", ["direct", "batch"])
def test_the_cap_is_used_up_and_never_passed(broker, serve, kind, model, mode):
    server = serve(kind(lambda prompt: FULL_REPLY, delay=0.01))
    for _ in range(2):
        with pytest.raises(UserError, match=r"max_cost_usd = 0\.51 is reached: \$0\.50 is spent"):
            ask(broker(max_cost_usd=0.51), model, prompts(40), mode=mode, **DEAR)
    assert broker().spent_usd == pytest.approx(0.5)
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


def test_a_model_with_no_price_runs_but_refuses_a_cap(broker, serve):
    server = serve(OpenAIServer(lambda prompt: FULL_REPLY))
    with pytest.raises(UserError, match=r"no known price.*input_price"):
        ask(broker(max_cost_usd=1), "openai:gpt-6-astra", prompts(2))
    assert server.calls == 0
    assert ask(broker(), "openai:gpt-6-astra", prompts(2))[0].cost_usd is None

    priced = broker(max_cost_usd=1)
    ask(priced, "openai:gpt-6-astra", prompts(3), **DEAR)
    assert (priced.sent, priced.spent_usd) == (1, pytest.approx(0.15))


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
    assert broker().estimate(settings, requests) == Estimate(2, 200, 1100, pytest.approx(0.0114))
    in_batch = ModelSettings(model=GPT, mode="batch")
    assert broker().estimate(in_batch, requests).cost_usd == pytest.approx(0.0057)
    assert broker().estimate(ModelSettings(model="openai:gpt-6-astra"), requests).cost_usd is None
    assert broker().estimate(ModelSettings(model="exchange:me"), requests).cost_usd == 0
    assert server.calls == 1


def test_progress_shows_the_cost_on_standard_error(broker, serve, capsys):
    serve(OpenAIServer(lambda prompt: FULL_REPLY))
    ask(broker(), GPT, prompts(4), **DEAR)
    assert capsys.readouterr() == ("", f"test ({GPT}): 4/4, $0.20 spent\n")
