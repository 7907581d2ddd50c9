"""The one way to ask a model: from the journal where it can, and into the journal otherwise."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from belcb.base.journal import Journal
from belcb.base.paths import Workspace
from belcb.providers.batch import read_batches, run_batches
from belcb.providers.budget import Budget, dollars
from belcb.providers.dispatch import Dispatch
from belcb.providers.exchange import exchange
from belcb.providers.profile import profile_of
from belcb.providers.requests import REJECTIONS, REPLIES, Reply, Request, rejection_key, reply_key
from belcb.providers.service import Service
from belcb.providers.settings import ModelSettings

# Rough, for estimates only: Belarusian takes two bytes a letter and a token about two letters;
# an answer uses half of the tokens allowed for it, and thinking an eighth.
_BYTES_PER_TOKEN = 4
_ANSWER_SHARE = 0.5
_THINKING_SHARE = 0.125


@dataclass(frozen=True)
class CostEstimate:
    """The likely size and cost of a stage's unanswered requests."""

    stage: str
    model: str
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    price_is_assumed: bool = False


class WouldSendError(Exception):
    """Ends a dry run at the first requests that the journal cannot answer."""

    def __init__(self, needed: CostEstimate) -> None:
        self.needed = needed


class Broker:
    """Asks models for one command. With `wait=False`, it raises Pending instead of waiting.

    `sent` counts the requests that it handed to a service. Without a cap it has the default one.
    """

    def __init__(
        self, workspace: Workspace, cap: float | None, *, wait: bool = True, dry_run: bool = False
    ) -> None:
        in_memory = dry_run and not workspace.journal.exists()  # A dry run makes no workspace.
        self.journal = Journal(None if in_memory else workspace.journal)
        self.budget = Budget(self.journal, cap)
        self.sent = 0
        self.dry_run = dry_run
        self._workspace = workspace
        self._wait = wait

    def close(self) -> None:
        self.journal.close()

    def ask(
        self,
        settings: ModelSettings,
        requests: Sequence[Request],
        *,
        stage: str,
        strict: bool = False,
    ) -> list[Reply]:
        """The replies, in order. Needs no key when the journal has them all.

        A prompt that the service rejects as too long comes back as "refused" with `error` set;
        with `strict` it raises UserError like any other failure.
        """
        keys = [reply_key(settings, request) for request in requests]
        asked = dict(zip(keys, requests, strict=True))
        known = self._known(settings, asked, strict)
        if missing := {key: request for key, request in asked.items() if key not in known}:
            if self.dry_run:
                raise WouldSendError(self.estimate(settings, requests, stage))
            rejected = self._fetch(settings, missing, stage, strict)
            known |= self._known(settings, missing, strict, with_empty=True)
            known |= {key: _rejection(message) for key, message in rejected.items()}
        return [known[key] for key in keys]

    def stored(self, settings: ModelSettings, request: Request) -> Reply | None:
        """The journal's reply, if `ask` would take it from there."""
        key = reply_key(settings, request)
        return self._known(settings, {key: request}, strict=True).get(key)

    def await_batches(self, settings: ModelSettings, stage: str) -> None:
        """Collect all of the model's open batches."""
        is_open = any(not batch.closed for batch in read_batches(self.journal, settings.model))
        if is_open and not self.dry_run:
            self._fetch(settings, {}, stage, strict=False)

    def forget(self, settings: ModelSettings, requests: Iterable[Request]) -> None:
        """Empty these replies, so that the next run asks for them again. Their cost stays."""
        stored = self.journal.get(REPLIES, (reply_key(settings, request) for request in requests))
        emptied = {key: entry | {"text": "", "status": "ok"} for key, entry in stored.items()}
        self.journal.put(REPLIES, emptied)

    def estimate(
        self, settings: ModelSettings, requests: Sequence[Request], stage: str
    ) -> CostEstimate:
        asked = {reply_key(settings, request): request for request in requests}
        profile = profile_of(settings)
        known = self._known(settings, asked, strict=False)
        missing = [request for key, request in asked.items() if key not in known]
        input_tokens = sum(request.input_bytes(profile) for request in missing) // _BYTES_PER_TOKEN
        answer_limit = sum(request.max_tokens for request in missing)
        thinking_limit = sum(request.output_limit(profile) for request in missing) - answer_limit
        output_tokens = round(answer_limit * _ANSWER_SHARE + thinking_limit * _THINKING_SHARE)
        return CostEstimate(
            stage=stage,
            model=settings.model,
            requests=len(missing),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost_usd=profile.cost(input_tokens, output_tokens, batch=settings.mode == "batch"),
            price_is_assumed=profile.price_is_assumed,
        )

    def _known(
        self,
        settings: ModelSettings,
        asked: Mapping[str, Request],
        strict: bool,
        with_empty: bool = False,
    ) -> dict[str, Reply]:
        """The journal's replies to `asked` and, unless `strict`, its rejections of the rest."""
        stored = ((key, Reply(**entry)) for key, entry in self.journal.get(REPLIES, asked).items())
        known = {key: reply for key, reply in stored if with_empty or not reply.empty}
        if strict:
            return known
        if rejections := self.journal.all(REJECTIONS):
            for key in asked.keys() - known.keys():
                if message := rejections.get(rejection_key(settings, asked[key])):
                    known[key] = _rejection(message)
        return known

    def _fetch(
        self, settings: ModelSettings, missing: dict[str, Request], stage: str, strict: bool
    ) -> dict[str, str]:
        """Get the replies into the journal, and return the rejections."""
        if settings.provider == "exchange":
            exchange(self._workspace.exchange, stage, self.journal, settings, missing)
            return {}
        profile = profile_of(settings)
        with self.journal.lock(profile.lock_name, wait=self._wait or settings.mode != "batch"):
            self.budget.write_off(profile.lock_name)
            lost_before = self.budget.lost
            paid = self._known(settings, missing, strict)  # by the run that had the lock
            missing = {key: request for key, request in missing.items() if key not in paid}
            service = Service(profile)
            dispatch = Dispatch(service, self.journal, self.budget, stage, missing, strict)
            try:
                with service.client, dispatch.progress:
                    run_batches(dispatch, wait=self._wait)
                    dispatch.send_directly(dispatch.open)
            finally:
                self.sent += dispatch.sent
        newly_lost = self.budget.lost - lost_before
        if newly_lost > 0:
            logging.getLogger(__name__).warning(
                "Replies were lost on the way. The %s that they may have cost counts against "
                "max_cost_usd.",
                dollars(newly_lost),
            )
        return dispatch.rejected


def _rejection(message: str) -> Reply:
    return Reply(text="", status="refused", error=message)
