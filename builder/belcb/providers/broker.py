"""The one way to ask a model: from the journal where it can, and into the journal otherwise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from belcb.providers import batches
from belcb.providers.budget import Budget
from belcb.providers.direct import send_directly
from belcb.providers.exchange import exchange, folder_name
from belcb.providers.job import Job
from belcb.providers.journal import Journal
from belcb.providers.profiles import profile_of
from belcb.providers.requests import REJECTIONS, REPLIES, Reply, Request, rejection_key, reply_key
from belcb.providers.service import Service
from belcb.providers.settings import ModelSettings
from belcb.workspace import Workspace

# Rough, for estimates only: Belarusian takes two bytes a letter and a token about two letters;
# an answer fills half of its room, and thinking an eighth of its own.
_BYTES_PER_TOKEN = 4
_ANSWER_SHARE = 0.5
_THINKING_SHARE = 0.125


@dataclass(frozen=True)
class Estimate:
    """For the requests not yet answered. `cost_usd` is None for a model with no price."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0


class Broker:
    """With `wait=False`, an unfinished batch raises Pending instead of being waited for.

    `sent` counts the requests that this broker handed to a service. `chores` are done, in order
    and once, while direct requests are queued; one that finds no such time is never done.
    """

    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        *,
        max_cost_usd: float | None = None,
        wait: bool = True,
    ) -> None:
        self.sent = 0
        self.chores: list[Callable[[], object]] = []
        self._workspace = workspace
        self._journal = journal
        self._wait = wait
        self._budget = Budget(journal, max_cost_usd)
        batches.hold_open_batches(journal, self._budget)

    @property
    def spent_usd(self) -> float:
        """The cost of every priced reply in the journal, earlier runs included."""
        return self._budget.spent

    def preflight(self, settings: ModelSettings) -> None:
        """Refuse a missing key, or a cap without a price. Nothing goes to the network."""
        if settings.provider != "exchange":
            profile = profile_of(settings)
            self._budget.admit(profile)
            profile.key()

    def ask(
        self,
        settings: ModelSettings,
        requests: Sequence[Request],
        *,
        stage: str,
        strict: bool = False,
    ) -> list[Reply]:
        """The replies, in order. Needs no key when the journal has them all.

        A prompt that the service rejects on its own (too long, or against its policy) comes back
        as "refused" with `error` set; with `strict` it raises UserError like any other fault.
        """
        keys = [reply_key(settings, request) for request in requests]
        asked = dict(zip(keys, requests, strict=True))
        known = self._known(settings, asked, strict)
        missing = {key: request for key, request in asked.items() if key not in known}
        if missing:
            self._fetch(settings, missing, stage, strict)
            known |= self._known(settings, missing, strict)
        return [known[key] for key in keys]

    def estimate(self, settings: ModelSettings, requests: Sequence[Request]) -> Estimate:
        asked = {reply_key(settings, request): request for request in requests}
        known = self._known(settings, asked, strict=False)
        missing = [request for key, request in asked.items() if key not in known]
        answers = sum(request.max_tokens for request in missing)
        if settings.provider == "exchange" or not missing:
            size = sum(len(request.prompt.encode()) for request in missing)
            return Estimate(len(missing), size // _BYTES_PER_TOKEN, round(answers * _ANSWER_SHARE))
        profile = profile_of(settings)
        input_tokens = sum(map(profile.input_bytes, missing)) // _BYTES_PER_TOKEN
        thinking = sum(map(profile.output_limit, missing)) - answers
        output_tokens = round(answers * _ANSWER_SHARE + thinking * _THINKING_SHARE)
        cost = profile.cost(input_tokens, output_tokens, batch=settings.mode == "batch")
        return Estimate(len(missing), input_tokens, output_tokens, cost)

    def _known(
        self, settings: ModelSettings, asked: Mapping[str, Request], strict: bool
    ) -> dict[str, Reply]:
        known = {key: Reply.from_entry(e) for key, e in self._journal.get(REPLIES, asked).items()}
        if not strict and (rejections := self._journal.all(REJECTIONS)):
            for key in asked.keys() - known.keys():
                if error := rejections.get(rejection_key(settings, asked[key])):
                    known[key] = Reply("", "refused", error=error)
        return known

    def _fetch(
        self, settings: ModelSettings, missing: dict[str, Request], stage: str, strict: bool
    ) -> None:
        if settings.provider == "exchange":
            folder = self._workspace.exchange / folder_name(stage, settings.name)
            exchange(folder, self._journal, settings, missing)
            return
        self.preflight(settings)
        with Service(profile_of(settings)) as service:
            job = Job(settings, service, self._journal, self._budget, stage, missing, strict)
            try:
                with job.progress:
                    batches.run_batches(job, self._workspace, wait=self._wait)
                    send_directly(job, list(job.open), self.chores)
            finally:
                self.sent += job.sent
