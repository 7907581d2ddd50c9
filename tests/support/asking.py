"""Short ways to put requests to a broker."""

import pytest

from belcb.providers.requests import Request
from belcb.providers.settings import DEFAULT_VALIDATOR, DEFAULT_WRITER, ModelSettings
from support.services import AnthropicServer, OpenAIServer

GPT, CLAUDE = DEFAULT_WRITER, DEFAULT_VALIDATOR
both_services = pytest.mark.parametrize(
    ("kind", "model"), [(OpenAIServer, GPT), (AnthropicServer, CLAUDE)], ids=["openai", "anthropic"]
)


def prompts(count):
    return [f"пытанне {number}" for number in range(count)]


def ask(broker, model, texts, **settings):
    requests = [Request(text, max_tokens=50) if isinstance(text, str) else text for text in texts]
    return broker.ask(ModelSettings(model=model, **settings), requests, stage="test")


def texts(replies):
    return [reply.text for reply in replies]


def answers(count):
    """What a server made with `str.upper` says to `prompts(count)`."""
    return [prompt.upper() for prompt in prompts(count)]
