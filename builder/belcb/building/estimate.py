"""The dry run of a build: the requests that its next round would send, and their cost."""

from itertools import cycle, islice

from belcb.building.config import Config
from belcb.building.generate import LiveBuild
from belcb.building.judging import deal_lanes
from belcb.data.items import LABELS, Group, Item, Origin
from belcb.providers.broker import Broker, CostEstimate, WouldSendError
from belcb.recipes.recipe import Job

# Text that does not exist yet is priced at the open edition's usual lengths, in characters.
_PASSAGE_LENGTH = 320
_HYPOTHESIS_LENGTH = 75


def estimate_round(config: Config, broker: Broker) -> list[CostEstimate]:
    """Price the rest of the first unfinished round. Retries and top-up rounds would come on top."""
    build = LiveBuild(config, broker)
    for source in config.sources:
        count = build.unfetched.get(source.name, 0) * source.passages_per_article
        for number in range(count):
            text = _filler(f"{source.name} {number}", _PASSAGE_LENGTH)
            origin = Origin(source.name, text, licence=source.licence)
            build.jobs.setdefault(source.name, []).append(Job({"paragraph": text}, origin))
    try:
        build.run()
    except WouldSendError as stop:
        return _rest_of_round(build, broker, stop.needed)
    return []


def _rest_of_round(build: LiveBuild, broker: Broker, first: CostEstimate) -> list[CostEstimate]:
    """The `first` stage that would send, then each later one, priced on stand-in items."""
    groups = [_stand_in(job, n, build.recipe.size) for n, job in enumerate(build.round)]
    estimates: list[CostEstimate] = []
    for stage in (build.generator, *build.readers):
        if estimates:
            batches = stage.first_round(deal_lanes(stage.step, groups)).batches
            requests = [batch.request for batch in batches]
            estimates.append(broker.estimate(stage.settings, requests, stage.step.name))
        elif stage.step.name == first.stage and stage.settings.model == first.model:
            estimates.append(first)
    return estimates


def _stand_in(job: Job, number: int, size: int) -> Group:
    premise = job.unit.get("paragraph") or _filler(str(number), _PASSAGE_LENGTH)
    items = (
        Item(premise, _filler(f"{number} {n}", _HYPOTHESIS_LENGTH), label)
        for n, label in enumerate(islice(cycle(LABELS), size))
    )
    return Group(tuple(items), job.origin, "")


def _filler(start: str, length: int) -> str:
    return (start + " тэкст" * length)[:length]
