"""Sending a stage through a Batch API, so that no kill or lost reply pays for anything twice."""

import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from belcb.errors import Pending, UserError
from belcb.items import digest
from belcb.providers.batch_apis import batch_api
from belcb.providers.batch_records import Batch, read_batches
from belcb.providers.batch_results import collect
from belcb.providers.budget import Budget
from belcb.providers.direct import send_directly
from belcb.providers.faults import Fault, ServiceError
from belcb.providers.formats import request_body
from belcb.providers.job import Job
from belcb.providers.journal import Journal
from belcb.providers.requests import REPLIES, rejection_key
from belcb.workspace import Workspace

FIRST_POLL_SECONDS = 0.1
LAST_POLL_SECONDS = 60.0
# How long a batch whose creation went unconfirmed gets to show up in the service's list.
GRACE_SECONDS = 30.0
_FRUITLESS_ROUNDS = 3


def hold_open_batches(journal: Journal, budget: Budget) -> None:
    for batch in read_batches(journal):
        if not batch.closed:
            budget.hold(batch.name, batch.held_usd)


def lock_path(root: Path, model: str) -> Path:
    return root / f".batch-{digest(model)[:8]}.lock"


def run_batches(job: Job, workspace: Workspace, *, wait: bool) -> None:
    """Collect this model's open batches, whatever the mode is now; in batch mode, send the rest."""
    model = job.settings.model
    if job.settings.mode != "batch" and all(b.closed for b in read_batches(job.journal, model)):
        return
    try:
        with FileLock(lock_path(workspace.root, model), timeout=0):
            for key in job.journal.get(REPLIES, job.open):
                del job.open[key]
            _Batches(job, wait).run()
    except Timeout:
        raise UserError(
            f"Another command is sending batches to {model} from {workspace.root}. "
            "Let it finish, or stop it."
        ) from None


class _Batches:
    def __init__(self, job: Job, wait: bool) -> None:
        self._job = job
        self._wait = wait
        self._api = batch_api(job.service)
        self._batches = read_batches(job.journal, job.settings.model)
        self._last_fault = Fault(0, "the results lack these requests")

    def run(self) -> None:
        job = self._job
        self._await_open()
        fruitless = 0
        while job.open and job.settings.mode == "batch":
            before = len(job.open)
            self._try_one_directly()
            for keys, lines, worst in self._parts():
                self._submit(keys, lines, worst)
            self._await_open()
            fruitless = fruitless + 1 if len(job.open) == before else 0
            if fruitless == _FRUITLESS_ROUNDS:
                lead = f"{job.settings.model}, {len(job.open):,} requests sent {fruitless} times"
                raise ServiceError(job.profile, self._last_fault, lead=lead)

    def _try_one_directly(self) -> None:
        """Where bad settings would show only after the batch ends, a day later."""
        job = self._job
        if self._api.checks_requests_late and all(b.stage != job.stage for b in self._batches):
            send_directly(job, [next(iter(job.open))])

    def _parts(self) -> Iterator[tuple[list[str], list[bytes], float]]:
        """The open requests in batches within the service's limits, as far as the cap allows."""
        job, api = self._job, self._api
        most = min(api.max_requests, job.profile.batch_requests)
        room = job.budget.room
        keys: list[str] = []
        lines: list[bytes] = []
        size, worst = 0, 0.0
        for key, request in job.open.items():
            cost = job.profile.worst_cost(request, batch=True)
            if cost and cost > room:
                if not keys:
                    raise job.budget.exhausted(cost, len(job.open))
                break
            line = api.line(key, request_body(job.profile, request))
            if keys and (len(keys) == most or size + len(line) >= api.max_bytes):
                yield keys, lines, worst
                keys, lines, size, worst = [], [], 0, 0.0
            keys.append(key)
            lines.append(line)
            size, worst, room = size + len(line) + 1, worst + cost, room - cost
        if keys:
            yield keys, lines, worst

    def _submit(self, keys: list[str], lines: list[bytes], worst: float) -> None:
        """The journal learns of a batch before the service does."""
        job = self._job
        with job.service.faults():
            receipt = self._api.prepare(lines)
        name = digest(job.settings.model, len(self._batches), keys)[:16]
        batch = Batch(name, job.settings.model, job.stage, receipt, held_usd=worst)
        batch.begin(job.journal, {k: rejection_key(job.settings, job.open[k]) for k in keys})
        self._batches.append(batch)
        job.budget.hold(name, worst)
        try:
            with job.service.faults():
                batch.ids = [self._api.create(lines, receipt)]
        except ServiceError as error:
            self._last_fault = error.fault
            if 300 <= error.fault.status < 500 and not error.fault.is_passing:
                self._close(batch)
                raise
        else:
            batch.save(job.journal)
            job.progress.note(f"Submitted {batch.ids[0]} with {len(keys):,} requests.")
        job.sent += len(keys)

    def _await_open(self) -> None:
        """Wait for the batches that hold open requests. Others are collected if they have ended."""
        job = self._job
        running = [batch for batch in self._batches if not batch.closed]
        needed = {b.name for b in running if not job.open.keys().isdisjoint(b.keys(job.journal))}
        pause = FIRST_POLL_SECONDS
        while True:
            done = sum(self._poll(batch) for batch in running)
            running = [b for b in running if not b.closed and b.name in needed]
            if not running:
                return
            job.show(f"{done:,} more done in running batches")
            if not self._wait:
                ids = ", ".join(id_ for batch in running for id_ in batch.ids) or "unconfirmed"
                raise Pending(
                    f"{len(job.open):,} requests wait for {job.settings.model}'s Batch API "
                    f"({ids}), which may take 24 hours. Run the same command to collect them.",
                    requests=len(job.open),
                )
            time.sleep(pause)
            pause = min(pause * 1.5, LAST_POLL_SECONDS)

    def _poll(self, batch: Batch) -> int:
        """Collect the batch if it has ended; otherwise return how many requests it has done."""
        job = self._job
        try:
            with job.service.faults():
                if not batch.ids and not self._recover(batch):
                    return 0
                states = [self._api.state(id_) for id_ in batch.ids]
                if not all(state.ended for state in states):
                    return sum(state.done for state in states)
                earlier = sum(b.answered for b in self._batches if b.stage == batch.stage)
                fault, error = collect(job, self._api, batch, states, earlier)
        except ServiceError as failure:
            if failure.fault.status != 404:
                raise
            self._lost(batch, failure.fault)
            return 0
        self._last_fault = fault or self._last_fault
        self._close(batch)
        if error:
            raise error
        return 0

    def _recover(self, batch: Batch) -> bool:
        """Look for a batch whose creation was never confirmed. Give it up if it stays absent."""
        taken = {id_ for other in read_batches(self._job.journal) for id_ in other.certain_ids}
        batch.ids = [id_ for id_ in self._api.find(batch.receipt) if id_ not in taken]
        batch.recovered = True
        batch.missed_at = batch.missed_at or time.time()
        batch.save(self._job.journal)
        if not batch.ids and time.time() - batch.missed_at >= GRACE_SECONDS:
            self._close(batch)
        return bool(batch.ids)

    def _lost(self, batch: Batch, fault: Fault) -> None:
        """A 404 means another account's key, until the batch is old enough to have been deleted."""
        if not batch.past_retention:
            raise UserError(
                f"{self._job.profile.host} does not know the batch {', '.join(batch.ids)} "
                f"({fault.message}). Use the key and base URL that submitted it."
            )
        self._job.progress.note(f"The results of {', '.join(batch.ids)} are no longer kept.")
        self._close(batch)

    def _close(self, batch: Batch) -> None:
        batch.closed = True
        batch.save(self._job.journal)
        self._job.budget.settle(batch.name, None)
