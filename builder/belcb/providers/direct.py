"""Sending requests one by one, `concurrency` at a time."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from belcb.providers.faults import ServiceError
from belcb.providers.job import Job
from belcb.providers.requests import Request, rejection_key


def send_directly(
    job: Job, keys: Sequence[str], chores: list[Callable[[], object]] | None = None
) -> None:
    """While it waits, the calling thread takes chores off the list and does them."""
    if keys:
        _Pool(job, keys).run(chores or [])


class _Pool:
    """A worker journals its reply before it takes the next request, so a kill loses only those
    in flight. After a fault or Ctrl-C nothing new goes out, and what is in flight is awaited.
    """

    def __init__(self, job: Job, keys: Sequence[str]) -> None:
        self._job = job
        self._queue = deque(keys)
        self._changed = threading.Condition()
        self._in_flight = 0
        self._fault: BaseException | None = None

    def run(self, chores: list[Callable[[], object]]) -> None:
        self._job.service.connect()
        self._job.show()
        try:
            for _ in range(min(self._job.profile.concurrency, len(self._queue))):
                # Daemons, so that a second Ctrl-C ends the process at once.
                threading.Thread(target=self._work, daemon=True).start()
            self._do(chores)
            self._wait_for_workers()
        except KeyboardInterrupt as interrupt:
            self._stop(interrupt)
            self._job.progress.note("Saving the replies in flight. Ctrl-C again drops them.")
            self._wait_for_workers()
        if self._fault:
            raise self._fault

    def _do(self, chores: list[Callable[[], object]]) -> None:
        try:
            while chores and self._queue and not self._fault:
                chores.pop(0)()
        except Exception as fault:
            self._stop(fault)

    def _wait_for_workers(self) -> None:
        with self._changed:
            while self._in_flight or (self._queue and not self._fault):
                self._changed.wait(0.2)

    def _stop(self, fault: BaseException) -> None:
        with self._changed:
            self._fault = self._fault or fault
            self._job.service.stop_retrying()
            self._changed.notify_all()

    def _work(self) -> None:
        while taken := self._take():
            key, request = taken
            try:
                self._send(key, request)
            except Exception as fault:
                self._stop(fault)
            with self._changed:
                self._job.budget.settle(key, None)
                self._in_flight -= 1
                self._changed.notify_all()

    def _take(self) -> tuple[str, Request] | None:
        job = self._job
        with self._changed:
            while self._queue and not self._fault:
                request = job.open[self._queue[0]]
                worst = job.profile.worst_cost(request)
                if not worst or worst <= job.budget.room:
                    key = self._queue.popleft()
                    job.budget.hold(key, worst)
                    job.sent += 1
                    self._in_flight += 1
                    return key, request
                if self._in_flight:
                    self._changed.wait()
                else:
                    self._stop(job.budget.exhausted(worst, len(job.open)))
        return None

    def _send(self, key: str, request: Request) -> None:
        job = self._job
        try:
            reply = job.service.send(request)
        except ServiceError as error:
            if job.strict or not error.fault.is_about_the_prompt:
                raise
            with self._changed:
                job.reject(key, rejection_key(job.settings, request), error.fault.message)
            job.progress.note(f"{job.profile.model} rejected one prompt: {error.fault.message}")
        else:
            with self._changed:
                job.record({key: reply})
