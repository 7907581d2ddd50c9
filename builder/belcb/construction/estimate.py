"""What a build would still send and cost, found without a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from belcb.config import Config
from belcb.construction.judging import deal_lanes, shown
from belcb.construction.live import LiveBuild
from belcb.construction.recipes import Job
from belcb.items import LABELS, Group, Item, Origin
from belcb.providers.broker import Broker, Estimate
from belcb.providers.journal import Journal
from belcb.providers.requests import Reply, Request
from belcb.providers.settings import ModelSettings
from belcb.workspace import Workspace

# Text that does not exist yet is priced at the open edition's usual lengths, in characters.
_PASSAGE_LENGTH, _HYPOTHESIS_LENGTH = 320, 75


@dataclass(frozen=True)
class StageEstimate:
    stage: str
    model: str
    estimate: Estimate


class _WouldSendError(Exception):
    def __init__(self, settings: ModelSettings, found: StageEstimate) -> None:
        self.settings, self.found = settings, found


class _DryBroker(Broker):
    """Replays the journal, and stops at the first request that it does not hold."""

    def ask(
        self,
        settings: ModelSettings,
        requests: Sequence[Request],
        *,
        stage: str,
        strict: bool = False,
    ) -> list[Reply]:
        if (needed := self.estimate(settings, requests)).requests:
            raise _WouldSendError(settings, StageEstimate(stage, settings.model, needed))
        return super().ask(settings, requests, stage=stage, strict=strict)


def estimate(config: Config, workspace: Workspace) -> list[StageEstimate]:
    """The rest of the first unfinished round. Retries and top-up rounds would come on top."""
    with Journal(workspace.journal if workspace.journal.exists() else None) as journal:
        broker = _DryBroker(workspace, journal)
        build = LiveBuild(config, broker, journal, fetch=False)
        for source in config.sources:
            count = build.unfetched.get(source.name, 0) * source.passages_per_article
            texts = (_filler(f"{source.name} {n}", _PASSAGE_LENGTH) for n in range(count))
            unseen = [Job({"paragraph": text}, Origin(source.name, text)) for text in texts]
            build.jobs.setdefault(source.name, []).extend(unseen)
        try:
            build.run()
        except _WouldSendError as stop:
            return [stop.found, *_later_stages(build, stop.settings, broker)]
    return []


def _later_stages(build: LiveBuild, after: ModelSettings, broker: Broker) -> list[StageEstimate]:
    stages = [stage for stage in (build.generator, *build.validators, build.guesser) if stage]
    first = next(n for n, stage in enumerate(stages) if stage.settings is after) + 1
    lanes = deal_lanes([_stand_in(job, n, build.recipe.size) for n, job in enumerate(build.round)])
    return [
        StageEstimate(
            stage.step.name,
            stage.settings.model,
            broker.estimate(stage.settings, stage.first_requests(shown(stage.step, lanes))),
        )
        for stage in stages[first:]
    ]


def _stand_in(job: Job, number: int, size: int) -> Group:
    premise = job.unit.get("paragraph") or _filler(str(number), _PASSAGE_LENGTH)
    items = (
        Item(premise, _filler(f"{number} {label}", _HYPOTHESIS_LENGTH), label)
        for label in LABELS[:size]
    )
    return Group(tuple(items), job.origin, "")


def _filler(start: str, length: int) -> str:
    return (start + " тэкст" * length)[:length]
