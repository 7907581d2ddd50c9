"""Reading an ended batch: joining results to requests by `custom_id`, and judging its failures."""

from collections import Counter
from collections.abc import Iterable, Sequence

from belcb.providers.batch_apis import BatchApi, State
from belcb.providers.batch_records import Batch
from belcb.providers.faults import Fault, ServiceError
from belcb.providers.job import Job
from belcb.providers.requests import REPLIES, Reply

_REPLIES_PER_WRITE = 1000


def collect(
    job: Job, api: BatchApi, batch: Batch, states: Sequence[State], answered_before: int
) -> tuple[Fault | None, ServiceError | None]:
    """Journal the batch's replies. Return its commonest fault, and the error if that is final.

    A request that expired, met a passing fault or is absent stays open. Rejected requests cost
    only their items while they are fewer than the stage's answers; beyond that, the settings are
    the likelier cause, and nothing is recorded so that they go out again once mended.
    """
    keys = batch.keys(job.journal)
    batch.answered, faults = _read(job, api, batch, keys, states)
    if whole := next((state.fault for state in states if state.fault), None):
        faults = dict.fromkeys(keys, whole)
    if not faults:
        return None, None
    final = {key: fault for key, fault in faults.items() if not fault.is_passing}
    fault, count = _commonest(final.values() or faults.values())
    lead = f"{job.settings.model}, {count:,} of {len(keys):,} requests in {', '.join(batch.ids)}"
    if final and (
        job.strict
        or whole
        or len(final) > batch.answered + answered_before
        or not all(fault.is_bad_request for fault in final.values())
    ):
        return fault, ServiceError(job.profile, fault, lead=lead)
    for key, rejection in final.items():
        job.reject(key, keys[key], rejection.message)
    job.progress.note(
        f"{lead} failed: {fault.message.rstrip('.')}. Rejected for good: {len(final):,}. "
        f"To be sent again: {len(faults) - len(final):,}."
    )
    return fault, None


def _read(
    job: Job, api: BatchApi, batch: Batch, keys: dict[str, str], states: Sequence[State]
) -> tuple[int, dict[str, Fault]]:
    answered: set[str] = set()
    faults: dict[str, Fault] = {}
    replies: dict[str, Reply] = {}
    odd: Counter[str] = Counter()
    for source in (source for state in states for source in state.sources):
        for key, outcome in api.outcomes(source):
            if key not in keys or key in answered or key in faults:
                odd["repeated" if key in keys else "unknown"] += 1
            if key not in keys or key in answered:
                continue
            if isinstance(outcome, Fault):
                faults[key] = outcome
                continue
            answered.add(key)
            faults.pop(key, None)
            replies[key] = outcome
            if len(replies) == _REPLIES_PER_WRITE:
                _record(job, replies)
    _record(job, replies)
    if not any(state.fault for state in states):
        odd["missing"] = len(keys) - len(answered) - len(faults)
    if found := ", ".join(f"{count:,} {kind}" for kind, count in odd.items() if count):
        job.progress.note(f"Ids in the results of {', '.join(batch.ids)}: {found}.")
    return len(answered), faults


def _record(job: Job, replies: dict[str, Reply]) -> None:
    """Skip what a collection that was killed halfway has already written and counted."""
    for key in job.journal.get(REPLIES, replies):
        del replies[key]
    job.record(replies, batch=True)
    replies.clear()


def _commonest(faults: Iterable[Fault]) -> tuple[Fault, int]:
    return Counter(faults).most_common(1)[0]
