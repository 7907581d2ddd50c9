"""The request and reply bodies of the two APIs. Direct calls and batches share them."""

from typing import Any

from belcb.providers.profiles import Profile
from belcb.providers.requests import Reply, Request, Status

Body = dict[str, Any]

_STATUSES: dict[str, Status] = {
    "length": "cut_off",
    "model_length": "cut_off",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "pause_turn": "cut_off",
    "content_filter": "refused",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


def request_body(profile: Profile, request: Request) -> Body:
    """Only the fields that this model takes: some servers reject any other."""
    body = {
        "model": profile.name,
        "messages": [{"role": "user", "content": request.prompt}],
        profile.token_field: profile.output_limit(request),
    }
    schema = request.schema if profile.structured_output else None
    extras = _messages_fields if profile.provider == "anthropic" else _chat_fields
    return body | extras(profile, request, schema)


def _chat_fields(profile: Profile, request: Request, schema: Body | None) -> Body:
    body: Body = {}
    effort = profile.effort(request)
    if effort:
        body["reasoning_effort"] = effort
    if request.logprobs and profile.scoring_effort in (None, effort):
        if profile.takes_temperature:
            body["temperature"] = 0
        if profile.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": profile.top_logprobs}
    if profile.temperature is not None:
        body["temperature"] = profile.temperature
    if schema:
        described = {"name": "reply", "schema": schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def _messages_fields(profile: Profile, request: Request, schema: Body | None) -> Body:
    config: Body = {}
    if effort := profile.effort(request):
        config["effort"] = effort
    if schema:
        config["format"] = {"type": "json_schema", "schema": schema}
    return {"output_config": config} if config else {}


def read_reply(profile: Profile, body: Any) -> Reply | None:
    """None if the body is no finished reply: an error under status 200, or another API's shape."""
    try:
        return _read_message(body) if profile.provider == "anthropic" else _read_completion(body)
    except (LookupError, TypeError, AttributeError, ValueError):
        return None


def _read_completion(body: Body) -> Reply | None:
    choice = body["choices"][0]
    message = choice["message"]
    reason = str(choice.get("finish_reason")).partition(":")[0]
    if reason == "error":
        return None
    usage = body.get("usage") or {}
    input_tokens = int(usage.get("prompt_tokens") or 0)
    # Gemini bills thinking as output, and counts it in the total alone.
    beyond_input = int(usage.get("total_tokens") or 0) - input_tokens
    return Reply(
        text=_text(message.get("content") or message.get("refusal") or ""),
        status="refused" if message.get("refusal") else _STATUSES.get(reason, "ok"),
        top_logprobs=_first_candidates(choice),
        model=str(body.get("model") or ""),
        input_tokens=input_tokens,
        output_tokens=max(int(usage.get("completion_tokens") or 0), beyond_input),
    )


def _first_candidates(choice: Body) -> list[tuple[str, float]] | None:
    tokens = (choice.get("logprobs") or {}).get("content")
    if not tokens:
        return None
    candidates = tokens[0].get("top_logprobs") or [tokens[0]]
    return [(str(c["token"]), float(c["logprob"])) for c in candidates if c["logprob"] is not None]


def _read_message(body: Body) -> Reply:
    usage = body.get("usage") or {}
    return Reply(
        text=_text(body["content"]),
        status=_STATUSES.get(body["stop_reason"], "ok"),
        model=str(body.get("model") or ""),
        input_tokens=int(usage.get("input_tokens") or 0),
        output_tokens=int(usage.get("output_tokens") or 0),
    )


def _text(content: str | list[Body]) -> str:
    """Anthropic and Mistral send blocks, some of which are thinking."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block["type"] == "text")
