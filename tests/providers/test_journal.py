import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from belcb.base.errors import UserError
from belcb.base.journal import Journal
from belcb.providers.requests import REPLIES
from support.asking import GPT, answers, ask, prompts, texts
from support.services import Failure, OpenAIServer


def test_a_full_disk_is_named_and_the_same_command_resumes(broker, serve):
    server, full = serve(OpenAIServer(str.upper)), broker()
    full.journal._db.execute("PRAGMA max_page_count = 5")
    with pytest.raises(UserError, match="No space left"):
        ask(full, GPT, prompts(100), concurrency=2)
    assert texts(ask(broker(), GPT, prompts(100))) == answers(100)
    assert server.calls <= 102


def test_a_sound_journal_on_a_full_disk_is_not_called_damaged(tmp_path):
    resource = pytest.importorskip("resource")
    with Journal(path := tmp_path / "journal.sqlite") as journal:
        journal.put("kind", {"key": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(UserError, match="No space left"):
            Journal(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with Journal(path) as journal:
        assert journal.all("kind") == {"key": 1}


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    (tmp_path / "journal.sqlite").write_text("Гэта не база дадзеных. " * 9)
    with pytest.raises(UserError, match="is not a journal"):
        Journal(tmp_path / "journal.sqlite")


def test_a_new_journal_can_be_opened_by_several_at_once(tmp_path):
    def write(number):
        with Journal(tmp_path / "journal.sqlite") as journal:
            journal.put("kind", {str(number): number})
            return len(journal.all("kind"))

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(write, range(8))) == 8


def test_no_reply_leaves_a_journal_that_later_runs_crash_on(broker, serve):
    odd = [{"token": "\ud83d", "logprob": math.nan}, {"token": "A", "logprob": -math.inf}]
    choice = {"message": {"content": "A\0"}, "logprobs": {"content": [{"top_logprobs": odd}]}}
    body = {"choices": [choice], "model": "\udc00", "usage": {"prompt_tokens": 10**400}}
    serve(OpenAIServer(str.upper, faults={1: Failure(200, body=body)}))
    ask(broker(), GPT, "a")
    later = broker(max_cost_usd=1)
    assert texts(ask(later, GPT, "ab")) == ["A\0", "B"]
    assert (len(later.journal.all(REPLIES)), later.sent) == (2, 1)
