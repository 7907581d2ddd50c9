"""Sending a stage through a Batch API, so that no kill or lost reply pays for anything twice."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from belcb.base.errors import Pending, UserError
from belcb.base.hashing import digest
from belcb.base.journal import Journal
from belcb.base.wording import counted
from belcb.providers.batch_apis import QUEUE_FULL, AnthropicBatches, OpenAIBatches, State
from belcb.providers.bodies import request_body
from belcb.providers.budget import BATCHES
from belcb.providers.dispatch import Dispatch
from belcb.providers.errors import ErrorReply, ServiceError
from belcb.providers.requests import REPLIES, Reply, rejection_key

_KEYS = "batch-keys"
_LIMITS = "batch-limit"
_RETENTION_SECONDS = 29 * 24 * 3600
_REPLIES_PER_WRITE = 1000
FIRST_POLL_SECONDS = 0.1
LAST_POLL_SECONDS = 60.0
# How long a batch whose creation went unconfirmed gets to show up in the service's list.
GRACE_SECONDS = 30.0
_FRUITLESS_ROUNDS = 3


@dataclass
class Batch:
    """A batch as the journal stores it.

    `name` is ours; `ids` are the service's, and empty until it has confirmed the batch.
    After a lost reply the batch is `recovered` from the service's list, where several may fit.
    `missed_at` is when it was first looked for there.
    """

    name: str
    model: str
    stage: str
    receipt: dict[str, Any]
    held_usd: float
    ids: list[str] = field(default_factory=list)
    begun_at: float = field(default_factory=time.time)
    recovered: bool = False
    missed_at: float | None = None
    answered: int = 0
    closed: bool = False

    def save(self, journal: Journal) -> None:
        journal.put(BATCHES, {self.name: asdict(self)})

    def keys(self, journal: Journal) -> dict[str, str]:
        """Each request's `custom_id`, which is its reply key, with its rejection key."""
        return dict(journal.get(_KEYS, [self.name])[self.name])


@dataclass
class _Draft:
    """The requests gathered for one batch, before it is submitted."""

    keys: list[str] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    size_bytes: int = 0
    worst_usd: float = 0.0

    def add(self, key: str, line: bytes, worst_usd: float) -> None:
        self.keys.append(key)
        self.lines.append(line)
        self.size_bytes += len(line) + 1  # A separator follows each line.
        self.worst_usd += worst_usd


def read_batches(journal: Journal, model: str | None = None) -> list[Batch]:
    batches = (Batch(**entry) for entry in journal.all(BATCHES).values())
    return [batch for batch in batches if model in (None, batch.model)]


def run_batches(dispatch: Dispatch, *, wait: bool) -> None:
    """Collect this model's open batches, whatever the mode is now; in batch mode, send the rest."""
    earlier = read_batches(dispatch.journal, dispatch.profile.model)
    if dispatch.profile.mode == "batch" or not all(batch.closed for batch in earlier):
        _Batches(dispatch, wait).run()


class _Batches:
    def __init__(self, dispatch: Dispatch, wait: bool) -> None:
        self._dispatch = dispatch
        self._wait = wait
        self._profile = dispatch.profile
        self._journal = dispatch.journal
        api_class = AnthropicBatches if self._profile.provider == "anthropic" else OpenAIBatches
        self._api = api_class(dispatch.service)
        self._batches = read_batches(self._journal, self._profile.model)
        self._last_error = ErrorReply(0, "the results lack these requests")

    def run(self) -> None:
        dispatch = self._dispatch
        self._await_open()
        fruitless = 0
        while dispatch.open and self._profile.mode == "batch":
            before = len(dispatch.open), self._limit
            self._submit_open()
            self._await_open()
            after = len(dispatch.open), self._limit
            fruitless = fruitless + 1 if after == before else 0
            if fruitless == _FRUITLESS_ROUNDS:
                break
        self._journal.delete(_LIMITS, self._profile.model)
        if fruitless == _FRUITLESS_ROUNDS:
            unanswered = counted(len(dispatch.open), "request")
            lead = f"{self._profile.model}, {unanswered} sent {fruitless} times"
            raise ServiceError(self._profile, self._last_error, lead=lead)

    @property
    def _limit(self) -> int:
        """The batch size after the queue has overflowed, when batches go one at a time. Else 0."""
        return int(self._journal.all(_LIMITS).get(self._profile.model, 0))

    def _submit_open(self) -> None:
        dispatch = self._dispatch
        is_new_stage = all(batch.stage != dispatch.stage for batch in self._batches)
        if is_new_stage and self._api.checks_requests_late:
            # Try one request directly, or bad settings would show only a day later.
            dispatch.send_directly([next(iter(dispatch.open))])
        for draft in self._drafts():
            submitted = self._submit(draft)
            if not submitted or self._limit:
                break

    def _drafts(self) -> Iterator[_Draft]:
        """Split the open requests to fit the service's limits, as far as the cost cap allows."""
        dispatch, api = self._dispatch, self._api
        max_requests = min(self._limit or api.max_requests, self._profile.batch_requests)
        remaining_usd = dispatch.budget.remaining_usd
        draft = _Draft()
        for key, request in dispatch.open.items():
            cost = request.worst_cost(self._profile, batch=True)
            if cost and cost > remaining_usd:
                if not draft.keys:
                    raise dispatch.budget.exhausted(cost, len(dispatch.open))
                break
            line = api.line(key, request_body(self._profile, request))
            full = len(draft.keys) == max_requests or draft.size_bytes + len(line) >= api.max_bytes
            if draft.keys and full:
                yield draft
                draft = _Draft()
            draft.add(key, line, cost)
            remaining_usd -= cost
        if draft.keys:
            yield draft

    def _submit(self, draft: _Draft) -> bool:
        """Journal the batch, then create it. Return False if it no longer fits under the cap."""
        dispatch = self._dispatch
        keys = draft.keys
        with dispatch.service.translated_errors():
            receipt = self._api.prepare(draft.lines)
        name = digest(self._profile.model, len(self._batches), keys)[:16]
        batch = Batch(name, self._profile.model, dispatch.stage, receipt, held_usd=draft.worst_usd)
        rejections = {key: rejection_key(self._profile, dispatch.open[key]) for key in keys}
        with self._journal.transaction():
            if draft.worst_usd and draft.worst_usd > dispatch.budget.remaining_usd:
                return False
            self._journal.put(_KEYS, {name: rejections})
            batch.save(self._journal)
        self._batches.append(batch)
        try:
            with dispatch.service.translated_errors():
                batch.ids = [self._api.create(draft.lines, receipt)]
        except ServiceError as error:
            self._last_error = error.reply
            if not error.reply.is_retryable:
                if not error.reply.may_be_billed:
                    self._close(batch)
                raise
        else:
            batch.save(self._journal)
            dispatch.note(f"Submitted {batch.ids[0]} with {counted(len(keys), 'request')}.")
        dispatch.sent += len(keys)
        return True

    def _await_open(self) -> None:
        """Collect the batches that have ended, and wait for those that hold open requests.

        If no request is open, wait for every batch.
        """
        dispatch = self._dispatch
        running = [batch for batch in self._batches if not batch.closed]
        if dispatch.open:
            needed = {b.name for b in running if dispatch.open.keys() & b.keys(self._journal)}
        else:
            needed = {batch.name for batch in running}
        pause = FIRST_POLL_SECONDS
        while True:
            done = sum(self._poll(batch) for batch in running)
            running = [b for b in running if not b.closed and b.name in needed]
            if not running:
                return
            dispatch.show(f", {done:,} more done in running batches")
            if not self._wait:
                ids = ", ".join(id_ for batch in running for id_ in batch.ids) or "unconfirmed"
                count = len(dispatch.open) or sum(len(b.keys(self._journal)) for b in running)
                raise Pending(
                    f"Waiting on {counted(count, 'request')} to {self._profile.model}'s Batch API "
                    f"({ids}), which may take 24 hours. Run the same command to collect them.",
                    requests=count,
                )
            time.sleep(pause)
            pause = min(pause * 1.5, LAST_POLL_SECONDS)

    def _poll(self, batch: Batch) -> int:
        """Collect the batch if it has ended; otherwise return how many requests it has done."""
        try:
            with self._dispatch.service.translated_errors():
                if not batch.ids and not self._recover(batch):
                    return 0
                states = [self._api.state(id_) for id_ in batch.ids]
                if not all(state.ended for state in states):
                    return sum(state.done for state in states)
                errors = self._collect(batch, states)
        except ServiceError as error:
            if error.reply.status != 404:
                raise
            self._handle_not_found(batch, error.reply)
        else:
            self._settle(batch, errors, batch_failed=any(state.error for state in states))
        return 0

    def _collect(self, batch: Batch, states: Sequence[State]) -> dict[str, ErrorReply]:
        """Journal the batch's replies, and return the errors of its other requests."""
        keys = batch.keys(self._journal)
        outcomes: dict[str, Reply | ErrorReply] = {}
        sources = [source for state in states for source in state.sources]
        for source in sources:
            for key, outcome in self._api.outcomes(source):
                if key in keys and not isinstance(outcomes.get(key), Reply):
                    outcomes[key] = outcome
        replies = {key: reply for key, reply in outcomes.items() if isinstance(reply, Reply)}
        errors = {key: error for key, error in outcomes.items() if isinstance(error, ErrorReply)}
        self._record_new(replies)
        batch.answered = len(replies)
        for state in states:
            if state.error:
                return dict.fromkeys(keys, state.error)
        unreadable = sum(error.status == 200 for error in errors.values())
        if lost := len(keys) - len(outcomes) + unreadable:
            self._dispatch.budget.lose(batch.name, batch.held_usd * lost / len(keys))
            self._dispatch.note(f"The results of {', '.join(batch.ids)} lack {lost:,} replies.")
        return errors

    def _record_new(self, replies: dict[str, Reply]) -> None:
        # A collection that was killed halfway has written and counted some already.
        stored = self._journal.get(REPLIES, replies)
        fresh = [key for key in replies if key not in stored or Reply(**stored[key]).empty]
        for start in range(0, len(fresh), _REPLIES_PER_WRITE):
            part = fresh[start : start + _REPLIES_PER_WRITE]
            self._dispatch.record({key: replies[key] for key in part}, batch=True)

    def _settle(self, batch: Batch, errors: dict[str, ErrorReply], *, batch_failed: bool) -> None:
        """Close the batch. A request that expired, met a transient error or is absent stays open.

        Rejected requests cost only their items while they are fewer than the stage's answers;
        beyond that, the settings are the likelier cause, and they go out again once fixed.
        """
        self._close(batch)
        if not errors:
            return
        keys = batch.keys(self._journal)
        permanent = {key: error for key, error in errors.items() if not error.is_retryable}
        [(self._last_error, count)] = Counter((permanent or errors).values()).most_common(1)
        if QUEUE_FULL in self._last_error.code:
            self._journal.put(_LIMITS, {self._profile.model: (len(keys) + 1) // 2})
        ids = ", ".join(batch.ids)
        lead = f"{self._profile.model}, {count:,} of {len(keys):,} requests in {ids}"
        answered = sum(other.answered for other in self._batches if other.stage == batch.stage)
        only_bad_requests = all(error.is_bad_request for error in permanent.values())
        droppable = only_bad_requests and len(permanent) <= answered
        if permanent and (self._dispatch.strict or batch_failed or not droppable):
            raise ServiceError(self._profile, self._last_error, lead=lead)
        for key, rejection in permanent.items():
            self._dispatch.reject(key, keys[key], rejection.message)
        self._dispatch.note(
            f"{lead} failed: {self._last_error.message.rstrip('.')}. Rejected for good: "
            f"{len(permanent):,}. To be sent again: {len(errors) - len(permanent):,}."
        )

    def _recover(self, batch: Batch) -> bool:
        """Look for a batch whose creation was never confirmed. Give it up if it stays absent."""
        taken = {id_ for b in read_batches(self._journal) if not b.recovered for id_ in b.ids}
        batch.ids = [id_ for id_ in self._api.find(batch.receipt) if id_ not in taken]
        batch.recovered = True
        batch.missed_at = batch.missed_at or time.time()
        batch.save(self._journal)
        if not batch.ids and time.time() - batch.missed_at >= GRACE_SECONDS:
            self._close(batch)
        return bool(batch.ids)

    def _handle_not_found(self, batch: Batch, error: ErrorReply) -> None:
        """A 404 means another account's key, until the batch is old enough to have been deleted."""
        if time.time() - batch.begun_at <= _RETENTION_SECONDS:
            raise UserError(
                f"{self._profile.host} does not know the batch {', '.join(batch.ids)} "
                f"({error.message}). Use the key and base URL that submitted it."
            )
        self._dispatch.note(f"The results of {', '.join(batch.ids)} are no longer kept.")
        self._dispatch.budget.lose(batch.name, batch.held_usd)
        self._close(batch)

    def _close(self, batch: Batch) -> None:
        batch.closed = True
        batch.save(self._journal)
