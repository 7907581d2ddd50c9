"""The calls of OpenAI's and Anthropic's Batch APIs, behind one interface.

Creation is never retried by the SDK: neither service has an idempotency key, so a retry after a
lost reply would start a second paid batch.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from belcb.providers.bodies import Body
from belcb.providers.errors import ErrorReply
from belcb.providers.requests import Reply
from belcb.providers.service import Service

# More tokens than the account may have waiting for one model.
QUEUE_FULL = "token_limit_exceeded"

BatchOutcome = tuple[str, Reply | ErrorReply]


@dataclass(frozen=True)
class State:
    """A batch's progress, as the service reports it."""

    ended: bool
    done: int = 0
    sources: tuple[str, ...] = ()  # The ids under which `outcomes` reads its results.
    error: ErrorReply | None = None  # Set if the batch failed as a whole.


class BatchApi(ABC):
    """A service's Batch API. `prepare` gives a receipt, by which `find` recognises the batch."""

    max_requests: int
    max_bytes: int
    checks_requests_late = False

    def __init__(self, service: Service) -> None:
        self._service = service
        self._client = service.client
        self._once = service.once

    @abstractmethod
    def line(self, key: str, body: Body) -> bytes: ...

    @abstractmethod
    def prepare(self, lines: Sequence[bytes]) -> dict[str, Any]:
        """Do what is free and safe to repeat, and return the receipt."""

    @abstractmethod
    def create(self, lines: Sequence[bytes], receipt: dict[str, Any]) -> str: ...

    @abstractmethod
    def find(self, receipt: dict[str, Any]) -> list[str]:
        """The ids of the batches that `create` may have made, when its reply was lost."""

    @abstractmethod
    def state(self, batch_id: str) -> State: ...

    @abstractmethod
    def outcomes(self, source: str) -> Iterator[BatchOutcome]: ...


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _records(response: Any) -> Iterator[Body]:
    """JSON lines, split as bytes: httpx's own splitter also breaks at a U+2028 inside a string."""
    rest = b""
    for chunk in response.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (json.loads(line) for line in lines if line.strip())
    if rest.strip():
        yield json.loads(rest)


class OpenAIBatches(BatchApi):
    max_requests = 50_000
    max_bytes = 195_000_000
    _ENDPOINT = "/v1/chat/completions"
    _ENDED = ("completed", "failed", "expired", "cancelled")

    def line(self, key: str, body: Body) -> bytes:
        return _encode({"custom_id": key, "method": "POST", "url": self._ENDPOINT, "body": body})

    def prepare(self, lines: Sequence[bytes]) -> dict[str, Any]:
        content = b"\n".join([*lines, b""])
        file = self._client.files.create(file=("belcb.jsonl", content), purpose="batch")
        return {"file": file.id, "since": file.created_at}

    def create(self, lines: Sequence[bytes], receipt: dict[str, Any]) -> str:
        batch = self._once.batches.create(
            input_file_id=receipt["file"], endpoint=self._ENDPOINT, completion_window="24h"
        )
        return str(batch.id)

    def find(self, receipt: dict[str, Any]) -> list[str]:
        for batch in self._client.batches.list(limit=100):
            if batch.input_file_id == receipt["file"]:
                return [batch.id]
            if batch.created_at < receipt["since"] - 3600:
                break
        return []

    def state(self, batch_id: str) -> State:
        batch = self._client.batches.retrieve(batch_id)
        counts = batch.request_counts
        error = None
        if batch.status == "failed":
            listed = batch.errors.data if batch.errors else None
            body = listed[0].to_dict() if listed else {"message": "the batch failed"}
            status = 429 if body.get("code") == QUEUE_FULL else 400
            error = self._service.read_error(status, body)
        return State(
            ended=batch.status in self._ENDED,
            done=counts.completed + counts.failed if counts else 0,
            sources=tuple(filter(None, (batch.output_file_id, batch.error_file_id))),
            error=error,
        )

    def outcomes(self, source: str) -> Iterator[BatchOutcome]:
        with self._client.files.with_streaming_response.content(source) as response:
            for record in _records(response):
                if result := record.get("response"):
                    outcome = self._service.read(result["status_code"], result.get("body"))
                else:
                    outcome = self._service.read_error(0, record.get("error"))
                yield str(record.get("custom_id")), outcome


class AnthropicBatches(BatchApi):
    max_requests = 100_000
    max_bytes = 250_000_000
    checks_requests_late = True
    _ROUTE = "/v1/messages/batches"

    def line(self, key: str, body: Body) -> bytes:
        return _encode({"custom_id": key, "params": body})

    def prepare(self, lines: Sequence[bytes]) -> dict[str, Any]:
        """A batch carries no label, so note its size and the newest batch before it."""
        newest = self._client.messages.batches.list(limit=1).data
        return {
            "requests": len(lines),
            "after": newest[0].id if newest else None,
            "since": newest[0].created_at.timestamp() if newest else 0,
        }

    def create(self, lines: Sequence[bytes], receipt: dict[str, Any]) -> str:
        content = b'{"requests":[' + b",".join(lines) + b"]}"
        return str(self._once.post(self._ROUTE, content=content, cast_to=object)["id"])

    def find(self, receipt: dict[str, Any]) -> list[str]:
        """Every later batch of the same size. A stranger's is told apart by its results' ids."""
        ids = []
        for batch in self._client.messages.batches.list(limit=100):
            if batch.id == receipt["after"] or batch.created_at.timestamp() < receipt["since"]:
                break
            if sum(batch.request_counts.to_dict().values()) == receipt["requests"]:
                ids.append(batch.id)
        return ids

    def state(self, batch_id: str) -> State:
        batch = self._client.messages.batches.retrieve(batch_id)
        counts = batch.request_counts
        return State(
            ended=batch.processing_status == "ended",
            done=counts.succeeded + counts.errored,
            sources=(batch_id,) if batch.results_url else (),
        )

    def outcomes(self, source: str) -> Iterator[BatchOutcome]:
        for entry in self._client.messages.batches.results(source):
            result = entry.result.to_dict(warnings=False)
            if result["type"] == "succeeded":
                yield entry.custom_id, self._service.read(200, result["message"])
            elif result["type"] == "errored":
                yield entry.custom_id, self._service.read(0, result)
            else:
                yield entry.custom_id, ErrorReply(0, f"the request is {result['type']}")
