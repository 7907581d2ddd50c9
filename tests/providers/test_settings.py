import random
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

from belcb import providers
from belcb.base.errors import UserError
from belcb.providers.profile import Profile, profile_of, tags_of
from belcb.providers.requests import Request, reply_key
from belcb.providers.service import read_error
from belcb.providers.settings import ModelSettings
from support.asking import CLAUDE, GPT

LOCAL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "gpt-4o"}, "PROVIDER:NAME"),
        ({"model": "openai:"}, "PROVIDER:NAME"),
        ({"model": GPT, "base_url": "localhost:8000"}, "http"),
        ({"model": GPT, "base_url": "http://localhost:port"}, "http"),
        ({"model": GPT, "concurency": 4}, "concurency"),
        ({"model": GPT, "input_price": 1}, "both"),
        ({"model": GPT, "key_variable": "sk-abc123"}, "not hold the key"),
        ({"model": CLAUDE, "temperature": 0}, "temperature"),
        ({"model": "gemini:any", "mode": "batch"}, "batch"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        ModelSettings(**settings)


def test_a_name_may_hold_colons():
    settings = ModelSettings(model=" OpenAI: qwen2.5:7b ")
    assert (settings.provider, settings.name) == ("openai", "qwen2.5:7b")


def test_models_toml_holds_no_unknown_key():
    table = tomllib.loads(Path(providers.__file__).with_name("models.toml").read_text("utf-8"))
    used = {key for entry in [table["compatible"], *table["models"]] for key in entry}
    assert used <= set(Profile.model_fields) | {"match"}


def test_a_price_never_spreads_to_a_models_relatives():
    assert profile_of(ModelSettings(model="openai:gpt-4o")).input_price == 2.5
    assert profile_of(ModelSettings(model="openai:gpt-4o-mini")).price_is_assumed


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "mistral"])
def test_a_missing_key_is_named(provider):
    with pytest.raises(UserError, match=f"Set {provider.upper()}_API_KEY"):
        profile_of(ModelSettings(model=f"{provider}:any")).key()


def test_only_a_model_of_your_own_server_needs_no_key(monkeypatch):
    assert profile_of(ModelSettings(model="openai:my-llama", base_url=LOCAL)).key() == ""
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    with pytest.raises(UserError, match="needs a key"):
        profile_of(ModelSettings(model=GPT)).key()
    monkeypatch.setenv("OTHER_KEY", "ключ")
    with pytest.raises(UserError, match="OTHER_KEY holds"):
        profile_of(ModelSettings(model=GPT, key_variable="OTHER_KEY")).key()


def test_the_journal_key_follows_only_what_changes_a_reply():
    def key(request=None, **settings):
        return reply_key(ModelSettings(**{"model": GPT, **settings}), request or Request("тэкст"))

    # Stored journals depend on this value.
    assert key() == "ccab0121c7abccb84d505545b5755f40"
    assert key(mode="batch", base_url=LOCAL, concurrency=1, input_price=1, output_price=1) == key()
    assert key(Request("тэкст", lane=2)) == key()
    changed = [
        {"attempt": 1},
        {"scope": "x"},
        {"max_tokens": 9},
        {"schema": {}},
        {"logprobs": True},
    ]
    others = {key(Request("тэкст", **change)) for change in changed}
    others |= {key(), key(model=CLAUDE), key(temperature=1), key(reasoning_effort="low")}
    assert len(others) == 9


def test_any_error_body_gives_one_line_without_the_key():
    rng, key = random.Random(0), "hunter2hunter2"

    def value(depth):
        leaves = [None, 7, "", f"bad\nkey {key}", "Incorrect key: sk-proj-ab****wxyz."]
        names = rng.sample(["error", "message", "detail", "code", "type"], rng.randrange(3))
        nested = [{name: value(depth - 1) for name in names}, [value(depth - 1)]] if depth else []
        return rng.choice(leaves + nested * 4)

    for _ in range(300):
        fault = read_error(400, value(3), key)
        assert fault.message
        assert not any(part in fault.message for part in (key, "wxyz", "\n"))


@pytest.mark.parametrize(
    "pair",
    [
        'chat_template_kwargs={"enable_thinking": false}',
        "chat_template_kwargs.enable_thinking = False",
        'extra_body={"chat_template_kwargs": {"enable_thinking": false}}',
    ],
)
def test_set_passes_on_a_servers_own_field(pair):
    settings = ModelSettings.from_options(GPT, None, [pair, "concurrency=2"])
    assert settings.extra_body == {"chat_template_kwargs": {"enable_thinking": False}}
    assert tags_of(settings) == ["chat_template_kwargs.enable_thinking=false"]


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("concurency=4", "Write concurrency"),
        ("n=5", "belcb sets n itself"),
        ("extra_body.max_tokens=9", "belcb sets max_tokens"),
        ("seed", "KEY=VALUE"),
        ("kwargs={thinking:false}", "not valid JSON"),
    ],
)
def test_a_mistake_in_set_is_refused(pair, message):
    with pytest.raises(UserError, match=message):
        ModelSettings.from_options(GPT, None, [pair])


def test_a_dearer_tier_needs_its_own_price():
    tier = {"model": GPT, "extra_body": {"service_tier": "priority"}}
    with pytest.raises(UserError, match="Set input_price and output_price"):
        profile_of(ModelSettings(**tier))
    assert profile_of(ModelSettings(**tier, input_price=4, output_price=9)).output_price == 9


def test_a_server_is_its_host_port_and_path():
    def tags(url):
        return tuple(tags_of(ModelSettings(model="openai:local", base_url=url)))

    assert tags(LOCAL) == tags("http://me:secret@127.0.0.1:8000/v1/?key=secret")
    others = LOCAL, LOCAL.replace("8000", "8001"), f"{LOCAL}/b", "http://localhost:8000/v1"
    assert len(set(map(tags, others))) == 4
