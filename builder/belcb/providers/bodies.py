"""The request and reply bodies of the two APIs. Direct calls and batches share them."""

import re
from itertools import cycle
from typing import Any

from belcb.providers.profile import Profile
from belcb.providers.requests import Reply, ReplyStatus, Request

Body = dict[str, Any]

_STATUSES: dict[str, ReplyStatus] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "content_filter": "refused",
    "refusal": "refused",
    "schema_enforcement_failed": "cut_off",
}
_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|scratchpad|analysis)"
_THINKING_OPENS = re.compile(
    rf"[<\[◁]\|?(?:(?:begin|start)_(?:of_)?)?{_THOUGHT}(?:_start)?\|?[>\]▷]"
    r"|<\|channel\|?>\s*(?:analysis|thought)|<\|inner_prefix\|>|<unused94>|\A\s*(?:(?-i:analysis(?=[A-ZА-Я]))"
    r"|here (?:is|are) my (?:thought process|reasoning steps)|thinking\.\.\.|#+ *thinking\b)",
    re.IGNORECASE,
)
_THINKING_CLOSES = re.compile(
    rf"[<\[◁]\|?(?:(?:/|end_(?:of_)?){_THOUGHT}|{_THOUGHT}_end)\|?[>\]▷]"
    r"|<\|channel\|>\s*final\s*(?:<\|message\|>)?|<channel\|>|assistantfinal|<\|inner_suffix\|>"
    r"|<unused95>|here is my response:|\[begin final response\]|\.\.\.done thinking\."
    r"|^#+ *final (?:response|answer)",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_PLAUSIBLE_TOKENS = 10**8


def request_body(profile: Profile, request: Request) -> Body:
    """Build a body with only the fields that this model takes: some servers reject any other."""
    turns = zip(cycle(("user", "assistant")), (*request.earlier, request.prompt))
    body = {
        "model": profile.name,
        "messages": [{"role": role, "content": text} for role, text in turns],
        profile.token_field: request.output_limit(profile),
    }
    schema = request.schema if profile.structured_output else None
    api_fields = _messages_fields if profile.provider == "anthropic" else _chat_fields
    return body | api_fields(profile, request, schema) | profile.extra_body


def _chat_fields(profile: Profile, request: Request, schema: Body | None) -> Body:
    body: Body = {}
    effort = request.effort(profile)
    if effort:
        body["reasoning_effort"] = effort
    if request.logprobs and profile.scoring_effort in (None, effort):
        if profile.takes_temperature:
            body["temperature"] = 0
        if profile.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": profile.top_logprobs}
    if profile.temperature is not None:
        body["temperature"] = profile.temperature
    if body.get("temperature") == 0 and profile.greedy_needs_top_p:
        body["top_p"] = 1
    if schema:
        described = {"name": "reply", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def _messages_fields(profile: Profile, request: Request, schema: Body | None) -> Body:
    config: Body = {}
    if effort := request.effort(profile):
        config["effort"] = effort
    if schema:
        config["format"] = {"type": "json_schema", "schema": schema}
    return {"output_config": config} if config else {}


def without_thinking(text: str) -> str:
    """Remove the model's thinking from a reply.

    The opening mark may be in the chat template, and a reply that was cut off has no closing one.
    """
    after_thinking = _THINKING_CLOSES.split(text)[-1]
    return _THINKING_OPENS.split(after_thinking)[0].strip()


def read_reply(profile: Profile, body: Any) -> Reply | None:
    """Parse a finished reply. Return None for an error under status 200 or another API's shape."""
    try:
        return _read_message(body) if profile.provider == "anthropic" else _read_completion(body)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        return None


def _read_completion(body: Body) -> Reply | None:
    choice = body["choices"][0]
    finish = str(choice.get("finish_reason"))
    status = _STATUSES.get(finish.partition(":")[0], "ok")
    if finish == "error":
        return None
    # Gemini sends no message where it blocked the reply, or spent all its tokens on thinking.
    message = choice["message"] if status == "ok" else (choice.get("message") or {})
    if refusal := message.get("refusal"):
        status, finish = "refused", "refusal"
    usage = body.get("usage") or {}
    prompt_details = usage.get("prompt_tokens_details") or {}
    input_tokens = _count(usage, "prompt_tokens")
    # Gemini bills thinking as output, and counts it in the total alone.
    beyond_input = _count(usage, "total_tokens") - input_tokens
    return Reply(
        text=_text(message.get("content") or refusal or ""),
        status=status,
        finish=finish,
        top_logprobs=_first_candidates(choice),
        model=str(body.get("model") or ""),
        input_tokens=input_tokens,
        cache_write_tokens=_count(prompt_details | usage, "cache_write_tokens"),
        output_tokens=max(_count(usage, "completion_tokens"), beyond_input),
    )


def _count(usage: Body, name: str) -> int:
    count = int(usage.get(name) or 0)
    return count if 0 <= count < _MAX_PLAUSIBLE_TOKENS else 0


def _first_candidates(choice: Body) -> list[tuple[str, float]] | None:
    tokens = (choice.get("logprobs") or {}).get("content")
    if not tokens:
        return None
    candidates = tokens[0].get("top_logprobs") or [tokens[0]]
    return [(str(c["token"]), float(c["logprob"])) for c in candidates if c["logprob"] is not None]


def _read_message(body: Body) -> Reply:
    usage = body.get("usage") or {}
    # Anthropic counts cached tokens apart from the others.
    written = _count(usage, "cache_creation_input_tokens")
    cached = written + _count(usage, "cache_read_input_tokens")
    return Reply(
        text=_text(body["content"]),
        status=_STATUSES.get(body["stop_reason"], "ok"),
        finish=str(body["stop_reason"]),
        model=str(body.get("model") or ""),
        input_tokens=_count(usage, "input_tokens") + cached,
        cache_write_tokens=written,
        output_tokens=_count(usage, "output_tokens"),
    )


def _text(content: str | list[Body]) -> str:
    """Anthropic and Mistral send blocks, some of which are thinking."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")
