"""A vendor's key goes to its vendor, or to the address in its BASE_URL variable, and no further."""

import pytest

from belcb.base.errors import UserError
from belcb.providers.profile import profile_of
from belcb.providers.settings import ModelSettings
from support.asking import ask, both_services, texts


def headers_seen(server, monkeypatch):
    seen, handle = [], server.handle

    def record(method, path, call):
        seen.append(str(call.headers))
        return handle(method, path, call)

    monkeypatch.setattr(server, "handle", record)
    return seen


@both_services
def test_another_host_gets_no_key_and_no_account(kind, model, broker, serve, stack, monkeypatch):
    vendor, other = serve(kind()), stack.enter_context(kind(key="another-key"))
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "private-account")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "x-workspace: private-account")
    seen = headers_seen(other, monkeypatch)
    with pytest.raises(UserError, match=r"wants a key.*key_variable"):
        ask(broker(), model, ["a"], base_url=other.url)
    monkeypatch.setenv("OTHER_KEY", other.key)
    assert texts(ask(broker(), model, ["a"], base_url=other.url, key_variable="OTHER_KEY")) == ["A"]
    assert len(seen) == 2
    assert not any(secret in "".join(seen) for secret in (vendor.key, "private-account"))


@pytest.mark.parametrize(
    ("url", "gets_key"),
    [
        ("https://api.openai.com/v1", True),
        ("https://gateway.example/other/path", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@elsewhere.example/v1", False),
        ("http://gateway.example/v1", False),
    ],
)
def test_only_the_very_origin_is_trusted(url, gets_key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    key = profile_of(ModelSettings(model="openai:gpt-4o", base_url=url)).key()
    assert key == ("sk-mine" if gets_key else "")
