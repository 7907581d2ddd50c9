"""What the journal keeps about a batch."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

from belcb.providers.journal import Journal

_BATCHES = "batch"
_KEYS = "batch-keys"
_RETENTION_SECONDS = 29 * 24 * 3600


@dataclass
class Batch:
    """`name` is ours; `ids` are the service's, and empty until it has confirmed the batch.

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

    @property
    def certain_ids(self) -> list[str]:
        return [] if self.recovered else self.ids

    @property
    def past_retention(self) -> bool:
        return time.time() - self.begun_at > _RETENTION_SECONDS

    def begin(self, journal: Journal, keys: dict[str, str]) -> None:
        journal.put(_KEYS, {self.name: keys})
        self.save(journal)

    def save(self, journal: Journal) -> None:
        journal.put(_BATCHES, {self.name: asdict(self)})

    def keys(self, journal: Journal) -> dict[str, str]:
        """Each request's `custom_id`, which is its reply key, with its rejection key."""
        return dict(journal.get(_KEYS, [self.name])[self.name])


def read_batches(journal: Journal, model: str | None = None) -> list[Batch]:
    batches = (Batch(**entry) for entry in journal.all(_BATCHES).values())
    return [batch for batch in batches if model in (None, batch.model)]
