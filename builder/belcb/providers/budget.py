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
    """Tracks spending in the journal, so that it holds across processes and after a kill.

    Before each attempt, its highest possible cost is held as a charge, stored with the name of the
    sender's lock. A reply replaces the charge. If none comes, the charge stays with an empty lock
    name, which marks it as lost.
    """

    def __init__(self, journal: Journal, cap: float | None) -> None:
        self.cap = DEFAULT_CAP_USD if cap is None else cap
        self._journal = journal
        self._costs: dict[str, float] = {}
        self._spent = 0.0
        self._last_place = 0  # `spent` has counted the journal's replies up to here.

    @property
    def spent(self) -> float:
        """The cost of all replies, whichever run got them."""
        for place, key, entry in self._journal.since(REPLIES, self._last_place):
            cost = entry["cost_usd"] or 0.0
            self._spent += cost - self._costs.get(key, 0.0)
            self._last_place = place
            self._costs[key] = cost
        return self._spent

    @property
    def lost(self) -> float:
        """The most that was billed for attempts whose replies never came."""
        return sum(usd for lock_name, usd in self._journal.all(_CHARGES).values() if not lock_name)

    @property
    def remaining_usd(self) -> float:
        """What may still be spent. Read it in a transaction, or another process may take it."""
        charges = sum(usd for _, usd in self._journal.all(_CHARGES).values())
        return self.cap - charges - self._in_batches - self.spent

    def hold(self, lock_name: str, usd: float, open_requests: int) -> str | None:
        """Hold a charge and return its name, or None while replies in flight may yet free `usd`."""
        with self._journal.transaction():
            if usd <= self.remaining_usd:
                charge = uuid4().hex
                self._journal.put(_CHARGES, {charge: [lock_name, usd]})
                return charge
            senders = {owner for owner, _ in self._journal.all(_CHARGES).values() if owner}
        if not senders:
            raise self.exhausted(usd, open_requests)
        for other in senders - {lock_name}:
            with suppress(Pending), self._journal.lock(other, wait=False):
                self.write_off(other)
        return None

    def release(self, charge: str) -> None:
        if charge:
            self._journal.delete(_CHARGES, charge)

    def lose(self, charge: str, usd: float) -> None:
        self._journal.put(_CHARGES, {charge: ["", usd]})

    def write_off(self, lock_name: str) -> None:
        """Mark a lock's charges as lost. The caller has the lock, so a killed run left them."""
        for charge, (owner, usd) in self._journal.all(_CHARGES).items():
            if owner == lock_name:
                self.lose(charge, usd)

    def exhausted(self, next_cost: float, requests: int) -> UserError:
        held = ""
        if lost := self.lost:
            held += f"{dollars(lost)} may be billed for lost replies, "
        if in_batches := self._in_batches:
            held += f"{dollars(in_batches)} is held for open batches, "
        return UserError(
            f"max_cost_usd = {self.cap:g} is reached: {dollars(self.spent)} is spent, {held}"
            f"and the next of {requests:,} open requests may cost {dollars(next_cost)}. "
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
