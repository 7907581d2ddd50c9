"""Sending one stage's unanswered requests, and keeping the books on what comes back."""

import random
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from uuid import uuid4

from belcb.base.journal import Journal
from belcb.base.progress import progress_bar
from belcb.providers.budget import Budget, dollars
from belcb.providers.errors import ServiceError
from belcb.providers.requests import (
    CACHE_WRITE_RATE,
    REJECTIONS,
    REPLIES,
    Reply,
    Request,
    rejection_key,
)
from belcb.providers.service import Service

FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 8.0


class Dispatch:
    """Sends the requests of one stage. The caller holds their model's lock.

    `open` holds those that lack a reply, by key, and `rejected` the service's reasons.
    """

    def __init__(
        self,
        service: Service,
        journal: Journal,
        budget: Budget,
        stage: str,
        requests: Mapping[str, Request],
        strict: bool,
    ) -> None:
        self.service = service
        self.profile = service.profile
        self.journal = journal
        self.budget = budget
        self.stage = stage
        self.strict = strict
        self.open = dict(requests)
        self.sent = 0
        self.rejected: dict[str, str] = {}
        self.progress = progress_bar(f"{stage} ({self.profile.model})", len(requests))
        self._budget_lock = threading.Lock()
        self._stopped = threading.Event()
        self._first_error: BaseException | None = None

    def record(self, replies: Mapping[str, Reply], charge: str = "", batch: bool = False) -> None:
        """Price the replies, and write them to the journal in place of their charge."""
        entries = {key: self._entry(key, reply, batch) for key, reply in replies.items()}
        with self.journal.transaction():
            # An empty reply that is asked again was paid for too.
            earlier = {uuid4().hex: old for old in self.journal.get(REPLIES, entries).values()}
            self.journal.put(REPLIES, earlier | entries)
            self.budget.release(charge)
        for key in entries:
            self.open.pop(key, None)
        self.show()

    def reject(self, key: str, rejection_key: str, message: str) -> None:
        """Give up on a request, and journal the rejection so that it is not sent again.

        Scoring does try again in the next run: the server may have a longer context by then.
        """
        request = self.open.pop(key, None)
        self.rejected[key] = message
        if not (request and request.logprobs):
            self.journal.put(REJECTIONS, {rejection_key: message})

    def show(self, state: str = "") -> None:
        basis = " at the vendor's highest price" if self.profile.price_is_assumed else ""
        self.progress.set_postfix_str(f"{dollars(self.budget.spent)} spent{basis}{state}", False)
        self.progress.update(self.progress.total - len(self.open) - self.progress.n)

    def note(self, message: str) -> None:
        self.progress.write(message, sys.stderr)

    def _entry(self, key: str, reply: Reply, batch: bool) -> dict[str, object]:
        """Price a reply for the journal. One that reports no usage gets the highest cost."""
        billed = reply.input_tokens + reply.cache_write_tokens * (CACHE_WRITE_RATE - 1)
        cost = self.profile.cost(billed, reply.output_tokens, batch)
        if not reply.input_tokens and reply.status != "refused" and key in self.open:
            cost = self.open[key].worst_cost(self.profile, batch=batch)
        return vars(reply) | {"cost_usd": cost, "asked": self.profile.model}

    def send_directly(self, keys: Iterable[str]) -> None:
        """Send these requests from a pool of threads.

        A worker journals its reply before it takes the next request, so a kill loses only those
        in flight. After an error or Ctrl-C nothing new goes out, and what is in flight is awaited.
        """
        keys = list(keys)
        queue = iter(keys)
        working: list[threading.Event] = []  # Not Thread.join: Ctrl-C makes it forget the thread.
        try:
            for _ in range(min(self.profile.concurrency, len(keys))):
                done = threading.Event()
                # Daemons, so that a second Ctrl-C ends the process at once.
                threading.Thread(target=self._work, args=[queue, done], daemon=True).start()
                working.append(done)
            wait_for(working)
        except KeyboardInterrupt as interrupt:
            self._stop(interrupt)
            self.note("Saving the replies in flight. Ctrl-C again drops them.")
            wait_for(working)
        if self._first_error:
            raise self._first_error

    def _stop(self, error: BaseException) -> None:
        self._first_error = self._first_error or error
        self._stopped.set()

    def _work(self, queue: Iterator[str], done: threading.Event) -> None:
        try:
            for key in queue:
                self._send(key, self.open[key])
        except Exception as error:
            self._stop(error)
        finally:
            done.set()

    def _send(self, key: str, request: Request) -> None:
        """Send one request. Retries are made here and not by the SDK, as each may be billed."""
        worst_usd = request.worst_cost(self.profile)
        for retry in range(self.profile.retries + 1):
            charge = self._hold(worst_usd, is_first_try=retry == 0 and not request.ceiling)
            try:
                return self.record({key: self.service.send(request)}, charge)
            except ServiceError as failure:
                error = failure.reply
                if charge and error.may_be_billed:
                    self.budget.lose(charge, worst_usd)
                else:
                    self.budget.release(charge)
                if ceiling := error.max_tokens_that_fit(request.output_limit(self.profile)):
                    return self._send(key, replace(request, ceiling=ceiling))
                if error.is_too_long and not self.strict:
                    self.note(f"{self.profile.model} rejected one prompt: {error.message}")
                    return self.reject(key, rejection_key(self.profile, request), error.message)
                if not error.is_retryable or error.status == 200 or retry == self.profile.retries:
                    raise
            backoff = min(FIRST_RETRY_SECONDS * 2**retry, _LAST_RETRY_SECONDS)
            self._stopped.wait(error.retry_after or backoff * random.uniform(0.75, 1))

    def _hold(self, usd: float, *, is_first_try: bool) -> str:
        """Wait, one worker at a time, until `usd` fits under the cap. Return the charge's name."""
        with self._budget_lock:
            while not self._stopped.is_set():
                charge: str | None = ""  # A free request needs no charge.
                if usd:
                    charge = self.budget.hold(self.profile.lock_name, usd, len(self.open))
                if charge is not None:
                    if is_first_try:
                        self.sent += 1
                    return charge
                self._stopped.wait(0.01)
        raise InterruptedError


def wait_for(workers: Iterable[threading.Event]) -> None:
    for done in workers:
        while not done.wait(0.2):  # Without a timeout, Windows would not see Ctrl-C.
            pass
