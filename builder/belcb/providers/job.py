"""One stage's unanswered requests, and the books that direct calls and batches both keep."""

from collections.abc import Mapping
from dataclasses import replace

from belcb.providers.budget import Budget, dollars
from belcb.providers.journal import Journal
from belcb.providers.progress import Progress
from belcb.providers.requests import REJECTIONS, REPLIES, Reply, Request
from belcb.providers.service import Service
from belcb.providers.settings import ModelSettings


class Job:
    """`open` holds the requests that still lack a reply, by journal key. Not thread-safe."""

    def __init__(
        self,
        settings: ModelSettings,
        service: Service,
        journal: Journal,
        budget: Budget,
        stage: str,
        requests: Mapping[str, Request],
        strict: bool,
    ) -> None:
        self.settings = settings
        self.service = service
        self.profile = service.profile
        self.journal = journal
        self.budget = budget
        self.stage = stage
        self.strict = strict
        self.open = dict(requests)
        self.sent = 0
        self.progress = Progress(f"{stage} ({settings.model})", len(requests))
        self._total = len(requests)

    def record(self, replies: Mapping[str, Reply], *, batch: bool = False) -> None:
        """Price the replies, write them to the journal, and release what was held for them."""
        priced = {key: self._priced(key, reply, batch) for key, reply in replies.items()}
        self.journal.put(REPLIES, {k: r.to_entry(self.settings.model) for k, r in priced.items()})
        for key, reply in priced.items():
            self.budget.settle(key, reply.cost_usd)
            self.open.pop(key, None)
        self.show()

    def reject(self, key: str, rejection_key: str, message: str) -> None:
        self.journal.put(REJECTIONS, {rejection_key: message})
        self.open.pop(key, None)

    def show(self, state: str = "") -> None:
        cost = f"{dollars(self.budget.spent)} spent" if self.profile.priced else "no known price"
        self.progress.show(self._total - len(self.open), f"{cost}, {state}" if state else cost)

    def _priced(self, key: str, reply: Reply, batch: bool) -> Reply:
        """A server that reports no usage is taken to have charged the most that it could."""
        if reply.input_tokens or key not in self.open:
            cost = self.profile.cost(reply.input_tokens, reply.output_tokens, batch=batch)
        else:
            request = self.open[key]
            limits = self.profile.input_limit(request), self.profile.output_limit(request)
            cost = self.profile.cost(*limits, batch=batch)
        return replace(reply, cost_usd=cost)
