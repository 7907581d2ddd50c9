"""What a workspace has spent, and what it may still spend under `max_cost_usd`."""

import math
from contextlib import suppress
from uuid import uuid4

from belcb.base.errors import Pending, UserError
from belcb.base.journal import Journal
from belcb.providers.requests import REPLIES

DEFAULT_CAP_USD = 20.0
COST_MARGIN = 1.25  # A forecast may be off by this factor.
BATCHES = "batch"
_CHARGES = "charge"


class Budget:
    """The books are the journal, so that they hold across processes and after a kill.

    Before each attempt, its highest possible cost is held as a charge under the lock of the work
    that sends it. A reply takes the charge's place. Where none comes, the charge stays, as lost.
    """

    def __init__(self, journal: Journal, cap: float | None) -> None:
        self.cap, self._journal = DEFAULT_CAP_USD if cap is None else cap, journal
        self._costs: dict[str, float] = {}
        self._spent, self._place = 0.0, 0

    @property
    def spent(self) -> float:
        """The cost of all replies, whichever run got them."""
        for place, key, entry in self._journal.since(REPLIES, self._place):
            cost = entry["cost_usd"] or 0.0
            self._spent += cost - self._costs.get(key, 0.0)
            self._place, self._costs[key] = place, cost
        return self._spent

    @property
    def lost(self) -> float:
        """The most that was billed for attempts whose replies never came."""
        return sum(usd for work, usd in self._journal.all(_CHARGES).values() if not work)

    @property
    def remaining_usd(self) -> float:
        """Ask inside a transaction, or another process may take it first."""
        charges = sum(usd for _, usd in self._journal.all(_CHARGES).values())
        return self.cap - charges - self._in_batches - self.spent

    def hold(self, work: str, usd: float, open_requests: int) -> str | None:
        """The charge's name, or None while replies in flight may yet make room for it."""
        with self._journal.transaction():
            if usd <= self.remaining_usd:
                self._journal.put(_CHARGES, {(charge := uuid4().hex): [work, usd]})
                return charge
            sending = {work for work, _ in self._journal.all(_CHARGES).values() if work}
        if not sending:
            raise self.exhausted(usd, open_requests)
        for other in sending - {work}:
            with suppress(Pending), self._journal.lock(other, wait=False):
                self.write_off(other)
        return None

    def release(self, charge: str) -> None:
        if charge:
            self._journal.delete(_CHARGES, charge)

    def lose(self, charge: str, usd: float) -> None:
        self._journal.put(_CHARGES, {charge: ["", usd]})

    def write_off(self, work: str) -> None:
        """Whoever has the lock of `work` knows that its charges are those of a killed run."""
        for charge, (owner, usd) in self._journal.all(_CHARGES).items():
            if owner == work:
                self.lose(charge, usd)

    def exhausted(self, next_cost: float, requests: int) -> UserError:
        parts = {
            "may be billed for lost replies": self.lost,
            "is held for open batches": self._in_batches,
        }
        return UserError(
            f"max_cost_usd = {self.cap:g} is reached: {dollars(self.spent)} is spent, "
            + "".join(f"{dollars(usd)} {words}, " for words, usd in parts.items() if usd)
            + f"and the next of {requests:,} open requests may cost {dollars(next_cost)}. "
            "Raise it with --max-cost-usd and run again; the replies so far are kept."
        )

    def cap_that_leaves(self, usd: float) -> int:
        """The lowest cap in whole dollars under which so much could still be spent."""
        return math.ceil(self.cap - self.remaining_usd + usd)

    @property
    def _in_batches(self) -> float:
        return sum(b["held_usd"] for b in self._journal.all(BATCHES).values() if not b["closed"])


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"
