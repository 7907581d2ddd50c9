"""Loopback stand-ins for the model services, for use with the real SDKs.

    with OpenAIServer(answer, delay=0.2) as gpt, AnthropicServer(answer) as claude:
        gpt.use(monkeypatch)      # or pass gpt.env to a subprocess, or gpt.url as base_url

`answer(prompt)` returns a string, a `Said` or a `Failure`, for direct calls and batches alike.
`faults={3: QUOTA}` scripts the third direct call. `Loopback` lists what a server records.
"""

from support.anthropic_server import AnthropicServer
from support.loopback import DROP, LOSE_REPLY, Failure, Said
from support.openai_server import OpenAIServer

__all__ = [
    "DROP",
    "LOSE_REPLY",
    "QUOTA",
    "RATE_LIMIT",
    "SPEND_LIMIT",
    "AnthropicServer",
    "Failure",
    "OpenAIServer",
    "Said",
]

QUOTA = Failure(429, "You exceeded your current quota.", "insufficient_quota")
RATE_LIMIT = Failure(429, "Rate limit reached.", "rate_limit_exceeded", {"Retry-After": "1"})
SPEND_LIMIT = Failure(
    429,
    body={
        "type": "error",
        "error": {
            "type": "rate_limit_error",
            "message": "The spend limit is reached.",
            "details": {"error_code": "enforced_spend_limit_reached"},
        },
    },
)
