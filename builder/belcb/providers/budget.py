"""What has been spent, and what may still be, under `max_cost_usd`."""

from collections import defaultdict

from belcb.errors import UserError
from belcb.providers.journal import Journal
from belcb.providers.profiles import Profile
from belcb.providers.requests import REPLIES


class Budget:
    """A request goes out only once its highest possible cost is held. Not thread-safe."""

    def __init__(self, journal: Journal, cap: float | None) -> None:
        self.cap = cap
        self.spent = 0.0
        self._held: dict[str, float] = {}
        self._unpriced: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        wanted = ("asked", "cost_usd", "input_tokens", "output_tokens")
        for model, cost, input_tokens, output_tokens in journal.fields(REPLIES, wanted):
            if cost is None:
                self._unpriced[model][0] += input_tokens
                self._unpriced[model][1] += output_tokens
            else:
                self.spent += cost

    def admit(self, profile: Profile) -> None:
        """Refuse a cap that cannot be kept, and count replies from before the price was known."""
        if profile.priced:
            input_tokens, output_tokens = self._unpriced.pop(profile.model, (0, 0))
            self.spent += profile.cost(input_tokens, output_tokens) or 0.0
        elif self.cap is not None:
            raise UserError(
                f"{profile.model} has no known price, so max_cost_usd cannot be kept. Set its "
                "input_price and output_price (dollars for a million tokens), or remove the cap."
            )

    @property
    def room(self) -> float:
        if self.cap is None:
            return float("inf")
        return self.cap - self.spent - sum(self._held.values())

    def hold(self, name: str, amount: float) -> None:
        self._held[name] = amount

    def settle(self, name: str, cost: float | None) -> None:
        self._held.pop(name, None)
        self.spent += cost or 0.0

    def exhausted(self, next_cost: float, requests: int) -> UserError:
        held = sum(self._held.values())
        return UserError(
            f"max_cost_usd = {self.cap:g} is reached: {dollars(self.spent)} is spent, "
            + (f"{dollars(held)} is held for open batches, " if held else "")
            + f"and the next of {requests:,} open requests may cost {dollars(next_cost)}. "
            "Raise the cap and run again; the replies so far are kept."
        )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"
