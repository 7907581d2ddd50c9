"""One model's service, through its official client."""

import importlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from belcb.base.errors import retry_after
from belcb.providers.bodies import read_reply, request_body
from belcb.providers.errors import ErrorReply, ServiceError, read_error, without_secrets
from belcb.providers.profile import Profile
from belcb.providers.requests import Reply, Request

_CONNECT_SECONDS = 10
# A short key is a local server's placeholder, and may well be a word of a reply.
_SHORTEST_REAL_KEY = 16


class Service:
    """A connection to a model. `client` retries by itself, and `once` never does."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._secrets = profile.secrets
        self._anthropic = profile.provider == "anthropic"
        # Imported on demand, because each takes a second or two.
        self._sdk = sdk = importlib.import_module("anthropic" if self._anthropic else "openai")
        address, _, query = profile.base_url.partition("?")
        client_class = sdk.Anthropic if self._anthropic else sdk.OpenAI
        self.client = client_class(
            api_key=profile.key() or "none",
            base_url=address,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),
            max_retries=profile.retries,
            timeout=httpx2.Timeout(profile.timeout_seconds, connect=_CONNECT_SECONDS),
            # A redirect would carry Anthropic's key header to whatever host it names.
            http_client=sdk.DefaultHttpxClient(
                event_hooks={
                    "request": [self._drop_account_headers],
                    "response": [self._veto_retry],
                },
                follow_redirects=False,
            ),
        )
        self.once = self.client.with_options(max_retries=0)

    def send(self, request: Request) -> Reply:
        """Post the body as it is: the SDKs' typed methods cost milliseconds a request."""
        path = "/v1/messages" if self._anthropic else "/chat/completions"
        body = request_body(self.profile, request)
        try:
            with self.translated_errors():
                response = self.once.post(path, body=body, cast_to=httpx2.Response)
            outcome = self.read(response.status_code, _body(response))
        except ServiceError as error:
            outcome = _refusal_or(error.reply)
        if isinstance(outcome, ErrorReply):
            raise ServiceError(self.profile, outcome) from None
        return outcome

    def read(self, status: int, body: Any) -> Reply | ErrorReply:
        reply = read_reply(self.profile, body) if status == 200 else None
        if not reply:
            return _refusal_or(self.read_error(status, body))
        text = without_secrets(reply.text, self._secrets, _SHORTEST_REAL_KEY)
        return reply.model_copy(update={"text": text})

    def read_error(self, status: int, body: Any) -> ErrorReply:
        return read_error(status, body, *self._secrets)

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        """Turn the SDK's errors into ours, and cut the chain: theirs may quote the key."""
        try:
            yield
        except self._sdk.APIStatusError as error:
            raise ServiceError(self.profile, self._error_of(error.response)) from None
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            reply = self.read_error(0, str(error.__cause__ or "") or str(error))
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise ServiceError(self.profile, replace(reply, reached=not unsent)) from None
        except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
            # The SDKs do not check what comes with status 200, and it may be a proxy's login page.
            raise ServiceError(self.profile, ErrorReply(200, "not the API's JSON")) from None

    def _error_of(self, response: httpx2.Response) -> ErrorReply:
        error = self.read_error(response.status_code, _body(response))
        wait = retry_after(response.headers.get("retry-after", ""))
        return replace(error, retry_after=wait or 0.0)

    def _drop_account_headers(self, request: httpx2.Request) -> None:
        """Keep the account's headers from other hosts. An SDK adds them to every request."""
        vendor = self._sdk.__name__
        if self.profile.trusted and self.profile.provider == vendor:
            return
        lines = os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").splitlines()
        custom = [line.partition(":")[0].strip() for line in lines]
        for name in ("openai-organization", "openai-project", *custom):
            request.headers.pop(name, None)

    def _veto_retry(self, response: httpx2.Response) -> None:
        """Stop the SDK from retrying in vain, through `x-should-retry`, which both obey.

        They retry a spent quota like any 429, and Anthropic's sleeps as long as it is told.
        """
        if response.status_code >= 400:
            response.read()
            if not self._error_of(response).is_retryable:
                response.headers["x-should-retry"] = "false"


def _refusal_or(error: ErrorReply) -> Reply | ErrorReply:
    """Treat a content filter's block, under whatever status, as the answer to that one prompt."""
    return Reply(text="", status="refused", finish="content_filter") if error.is_refusal else error


def _body(response: httpx2.Response) -> Any:
    try:
        return json.loads(response.content)
    except (ValueError, RecursionError):
        return response.text
