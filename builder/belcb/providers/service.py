"""One model's service, through the official `openai` or `anthropic` client and its retries."""

import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import httpx2

from belcb.providers.faults import Fault, ServiceError, read_fault, without_key
from belcb.providers.formats import read_reply, request_body
from belcb.providers.profiles import Profile
from belcb.providers.requests import Reply, Request

_LONGEST_RETRY_AFTER = 120
_CONNECT_SECONDS = 10
# A short key is a local server's placeholder, and may well be a word of a reply.
_SHORTEST_REAL_KEY = 16


def load_sdk(provider: str) -> Any:
    """Imported on demand, because each takes a second or two."""
    return importlib.import_module("anthropic" if provider == "anthropic" else "openai")


class Service:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.client: Any = None
        self._anthropic = profile.provider == "anthropic"
        self._key = profile.key()
        self._retrying = True

    def connect(self) -> None:
        if self.client:
            return
        profile = self.profile
        self._sdk = sdk = load_sdk(profile.provider)
        self.client = (sdk.Anthropic if self._anthropic else sdk.OpenAI)(
            api_key=self._key or "none",
            base_url=profile.base_url,
            max_retries=profile.retries,
            timeout=httpx2.Timeout(profile.timeout_seconds, connect=_CONNECT_SECONDS),
            # A redirect would carry Anthropic's key header to whatever host it names.
            http_client=sdk.DefaultHttpxClient(
                event_hooks={"response": [self._veto_retry]}, follow_redirects=False
            ),
        )

    def send(self, request: Request) -> Reply:
        """Posts the body as it is: the SDKs' typed methods cost milliseconds a request."""
        path = "/v1/messages" if self._anthropic else "/chat/completions"
        with self.faults():
            response = self.client.post(
                path, body=request_body(self.profile, request), cast_to=httpx2.Response
            )
        outcome = self.read(response.status_code, _body(response))
        if isinstance(outcome, Fault):
            raise ServiceError(self.profile, outcome)
        return outcome

    def read(self, status: int, body: Any) -> Reply | Fault:
        reply = read_reply(self.profile, body) if status == 200 else None
        if reply is None:
            return self.fault(0 if status == 200 else status, body)
        if len(self._key) >= _SHORTEST_REAL_KEY and self._key in reply.text:
            return replace(reply, text=without_key(reply.text, self._key))
        return reply

    def fault(self, status: int, body: Any) -> Fault:
        return read_fault(status, body, self._key)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the SDK's errors into ours, and cut the chain: theirs may quote the key."""
        try:
            yield
        except self._sdk.APIStatusError as error:
            fault = self.fault(error.status_code, _body(error.response))
            raise ServiceError(self.profile, fault) from None
        except (self._sdk.APIError, httpx2.HTTPError) as error:
            fault = self.fault(0, str(error.__cause__ or "") or str(error))
            raise ServiceError(self.profile, fault) from None

    def stop_retrying(self) -> None:
        self._retrying = False

    def _veto_retry(self, response: httpx2.Response) -> None:
        """The SDKs retry a spent quota like any 429, and Anthropic's sleeps as long as it is told.

        Both obey `x-should-retry`.
        """
        if response.status_code < 400:
            return
        response.read()
        wait = response.headers.get("retry-after", "")
        too_long = wait.isdecimal() and int(wait) > _LONGEST_RETRY_AFTER
        spent = self.fault(response.status_code, _body(response)).spent
        if spent or too_long or not self._retrying:
            response.headers["x-should-retry"] = "false"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.client:
            self.client.close()


def _body(response: httpx2.Response) -> Any:
    try:
        return json.loads(response.content)
    except ValueError:
        return response.text
