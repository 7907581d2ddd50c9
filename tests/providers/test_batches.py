import time
from contextlib import suppress
from email.utils import formatdate

import pytest

from belcb.base.errors import Pending, UserError
from belcb.providers import batch_apis
from belcb.providers.dispatch import Dispatch
from belcb.providers.profile import profile_of
from belcb.providers.requests import Request
from belcb.providers.settings import ModelSettings
from support.asking import CLAUDE, GPT, answers, ask, both_services, prompts, texts
from support.services import DROP, LOSE_REPLY, QUOTA, AnthropicServer, Failure, OpenAIServer

EXPIRED = Failure(408)


class Killed(BaseException):
    pass


def batch(broker, model, asked, **settings):
    return ask(broker, model, asked, mode="batch", **settings)


def sizes(server):
    return [len(made["requests"]) for made in server.batches.values()]


def once(script):
    """Answer by `script` the first time that a prompt comes, and in capitals after that."""
    return lambda prompt: script.pop(prompt, prompt.upper())


def kill_once(monkeypatch, owner, name, *, after):
    real = getattr(owner, name)

    def fatal(*args, **kwargs):
        monkeypatch.setattr(owner, name, real)
        if after:
            real(*args, **kwargs)
        raise Killed

    monkeypatch.setattr(owner, name, fatal)


def test_a_batch_costs_half_and_shares_the_journal_with_direct_calls(broker, serve):
    server = serve(OpenAIServer(str.upper))
    server.polls = 3
    first = broker()
    assert texts(batch(first, GPT, prompts(30))) == answers(30)
    assert first.budget.spent == pytest.approx((server.tokens[0] * 1 + server.tokens[1] * 5) / 1e6)
    assert texts(ask(broker(), GPT, prompts(30))) == answers(30)
    assert (sizes(server), server.calls, first.sent) == ([30], 0, 30)


def test_claude_is_tried_directly_before_a_batch(broker, serve):
    server = serve(AnthropicServer(str.upper, models=[]))
    with pytest.raises(UserError, match="no such model"):
        batch(broker(), CLAUDE, prompts(30))
    assert not server.batches
    server.models = None
    assert texts(batch(broker(), CLAUDE, prompts(30))) == answers(30)
    assert texts(batch(broker(), CLAUDE, prompts(35))) == answers(35)
    assert sizes(server) == [29, 5]


@both_services
@pytest.mark.parametrize("later_mode", ["batch", "direct"])
def test_the_command_can_exit_and_collect_later(broker, serve, kind, model, later_mode):
    server = serve(kind(str.upper))
    server.hold_batches = True
    for _ in range(2):
        with pytest.raises(Pending, match="batch_1") as pending:
            batch(broker(wait=False), model, prompts(10))
    assert [pending.value.requests] == sizes(server)
    server.hold_batches = False
    assert texts(ask(broker(wait=False), model, prompts(10), mode=later_mode)) == answers(10)
    assert (len(server.batches), len(server.prompts)) == (1, 10)


@both_services
def test_results_are_joined_by_id_alone(broker, serve, capsys, kind, model):
    server = serve(kind(str.upper))

    def edit(lines):
        server.edit_results = lambda lines: lines
        c, _, a = lines[:3]
        return [c, a, c, {**a, "custom_id": "stranger"}, *lines[3:]]

    server.edit_results = edit
    assert texts(batch(broker(), model, "zabc")) == list("ZABC")
    assert sizes(server)[1:] == [1]
    assert sorted(server.prompts) == list("abbcz")
    assert "lack 1 replies" in capsys.readouterr().err


def test_a_batch_of_rejections_stops_with_the_commonest(broker, serve):
    script = {"a": Failure(400, "Odd."), "b": Failure(400, "Bad."), "c": Failure(400, "Bad.")}
    server = serve(OpenAIServer(once(script)))
    with pytest.raises(UserError, match=r"2 of 3 requests in batch_1.*HTTP 400: Bad"):
        batch(broker(), GPT, "abc")
    assert server.batches["batch_1"]["output_file_id"] is None
    assert texts(batch(broker(), GPT, "abc")) == list("ABC")


@both_services
def test_only_the_expired_request_is_sent_again(broker, serve, kind, model):
    server = serve(kind(once({"c": Failure(400, "Bad."), "d": EXPIRED})))
    replies = batch(broker(), model, "abcd")
    assert texts(replies) == ["A", "B", "", "D"]
    assert (replies[2].status, replies[2].error) == ("refused", "Bad.")
    assert batch(broker(), model, "abcd") == replies
    assert batch(broker(), model, [Request("c", attempt=1)]) == [replies[2]]
    assert sizes(server)[1:] == [1]
    assert sorted(server.prompts) == list("abd")


def test_a_quota_spent_inside_a_batch_drops_no_item(broker, serve):
    server = serve(OpenAIServer(once({"c": QUOTA})))
    with pytest.raises(UserError, match="quota"):
        batch(broker(), GPT, "abc")
    assert texts(batch(broker(), GPT, "abc")) == list("ABC")
    assert sizes(server) == [3, 1]


def test_requests_that_always_expire_are_given_up(broker, serve):
    server = serve(OpenAIServer(lambda prompt: EXPIRED))
    with pytest.raises(UserError, match=r"sent 3 times.*window expired"):
        batch(broker(), GPT, "ab")
    assert sizes(server) == [2, 2, 2]


def test_a_failed_batch_stops_unless_the_queue_was_full(broker, serve):
    server = serve(OpenAIServer(str.upper))
    server.batch_errors = [
        {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."},
        {"code": "model_not_found", "message": "The Batch API lacks this model."},
    ]
    with pytest.raises(UserError, match="lacks this model"):
        batch(broker(), GPT, "ab")
    assert sizes(server) == [2, 1]


@pytest.mark.parametrize("wait", [True, False])
def test_a_batch_too_large_for_the_queue_is_split_and_sent_in_turn(broker, serve, wait):
    server = serve(OpenAIServer(str.upper))
    server.queue_size, server.polls = 6, 1
    for _ in range(9):
        with suppress(Pending):
            replies = batch(broker(wait=wait), GPT, prompts(20))
    assert (texts(replies), sizes(server)) == (answers(20), [20, 10, 5, 5, 5, 5])


def test_a_queue_that_stays_full_is_named(broker, serve):
    serve(OpenAIServer()).queue_size = 0
    with pytest.raises(UserError, match="other batches end"):
        batch(broker(), GPT, "ab")


@pytest.mark.parametrize(
    ("kind", "model", "route"),
    [(OpenAIServer, GPT, route) for route in ("upload", "create_batch", "get_batch", "download")]
    + [(AnthropicServer, CLAUDE, route) for route in ("list_batches", "get_batch", "results")],
)
def test_a_web_page_in_place_of_a_batchs_json_is_one_line(broker, serve, kind, model, route):
    server = serve(kind(str.upper))
    setattr(server, route, lambda *_: b"<html>Log in</html>")
    with pytest.raises(UserError, match="no usable reply"):
        batch(broker(), model, "abc")
    delattr(server, route)
    assert texts(batch(broker(), model, "abc")) == list("ABC")
    assert len(server.prompts) == 3


@both_services
@pytest.mark.parametrize("route", ["create_batch", "get_batch"])
def test_an_hours_wait_for_a_batch_stops_and_resumes(broker, serve, kind, model, route):
    server = serve(kind(str.upper))
    later = formatdate(time.time() + 3600, usegmt=True)
    setattr(server, route, lambda *_: Failure(429, headers={"Retry-After": later}))
    with pytest.raises(UserError, match="60 more minutes"):
        batch(broker(), model, "abc")
    delattr(server, route)
    assert texts(batch(broker(), model, "abc")) == list("ABC")


@both_services
def test_any_text_travels_under_a_short_ascii_id(broker, serve, kind, model):
    server = serve(kind(str.upper))
    asked = ["першы", "wiki:Францыск_Скарына:3", "x" * 70, "радок\u2028і\nяшчэ\x85адзін"]
    assert texts(batch(broker(), model, asked)) == [text.upper() for text in asked]
    [made] = server.batches.values()
    assert {len(request["custom_id"]) for request in made["requests"]} == {32}


@both_services
@pytest.mark.parametrize("fault", [LOSE_REPLY, DROP, Failure(503)])
def test_a_lost_reply_never_makes_a_second_batch(broker, serve, kind, model, fault):
    server = serve(kind(str.upper))
    batch(broker(), model, "abcd")
    server.create_faults = [fault]
    assert texts(batch(broker(), model, "efg")) == list("EFG")
    assert sizes(server)[1:] == [3]


@both_services
@pytest.mark.parametrize("created", [True, False])
def test_a_kill_around_creation_never_makes_a_second_batch(
    broker, serve, monkeypatch, kind, model, created
):
    server = serve(kind(str.upper))
    api = batch_apis.OpenAIBatches if model == GPT else batch_apis.AnthropicBatches
    kill_once(monkeypatch, api, "create", after=created)
    with pytest.raises(Killed):
        batch(broker(), model, prompts(10))
    assert texts(batch(broker(), model, prompts(10))) == answers(10)
    assert (len(server.batches), len(server.prompts)) == (1, 10)


def test_a_strangers_batch_of_the_same_size_gives_no_replies(broker, serve, monkeypatch):
    server = serve(AnthropicServer(str.upper))
    kill_once(monkeypatch, batch_apis.AnthropicBatches, "create", after=False)
    with pytest.raises(Killed):
        batch(broker(), CLAUDE, "abc")
    requests = [{"custom_id": name, "params": server.bodies[0]} for name in "xy"]
    made = server.new_batch({"requests": requests})
    server.batches[made["id"]] = made | {"polls": 0, "ended": False}
    assert texts(batch(broker(), CLAUDE, "abc")) == list("ABC")


def test_a_kill_while_collecting_counts_no_cost_twice(broker, serve, monkeypatch):
    server = serve(OpenAIServer(str.upper))
    monkeypatch.setattr("belcb.providers.batch._REPLIES_PER_WRITE", 4)
    kill_once(monkeypatch, Dispatch, "record", after=True)
    with pytest.raises(Killed):
        batch(broker(), GPT, prompts(10))
    again = broker()
    assert texts(batch(again, GPT, prompts(10))) == answers(10)
    assert again.budget.spent == pytest.approx((server.tokens[0] * 1 + server.tokens[1] * 5) / 1e6)
    assert sizes(server) == [10]


def test_a_refused_creation_stops_with_the_cause(broker, serve):
    server = serve(OpenAIServer(str.upper))
    server.create_faults = [QUOTA]
    with pytest.raises(UserError, match="quota"):
        batch(broker(), GPT, "ab")
    assert texts(batch(broker(wait=False), GPT, "ab")) == list("AB")


def test_batches_are_split_at_the_limits(broker, serve, monkeypatch):
    server = serve(OpenAIServer(str.upper))
    batch(broker(), GPT, prompts(10), batch_requests=4)
    assert sizes(server) == [4, 4, 2]
    monkeypatch.setattr(batch_apis.OpenAIBatches, "max_bytes", 1000)
    assert texts(batch(broker(), GPT, prompts(30))) == answers(30)
    uploads = [len(server.files[made["input_file_id"]]) for made in server.batches.values()]
    assert 700 < max(uploads[3:]) <= 1000


def test_a_batch_unknown_to_the_key_is_not_sent_again_while_it_may_exist(
    broker, serve, monkeypatch
):
    serve(OpenAIServer()).hold_batches = True
    with pytest.raises(Pending):
        batch(broker(wait=False), GPT, "ab")
    other_account = serve(OpenAIServer(str.upper))
    with pytest.raises(UserError, match="key and base URL that submitted it"):
        batch(broker(), GPT, "ab")
    assert not other_account.batches
    monkeypatch.setattr("belcb.providers.batch._RETENTION_SECONDS", 0)
    assert texts(batch(broker(), GPT, "ab")) == list("AB")


def test_two_commands_do_not_submit_side_by_side(broker, serve):
    server = serve(OpenAIServer())
    batch(broker(), GPT, "a")

    held = broker().journal.lock(profile_of(ModelSettings(model=GPT)).lock_name)
    with held, pytest.raises(Pending, match="Another command"):
        batch(broker(wait=False), GPT, "b")
    assert sizes(server) == [1]
