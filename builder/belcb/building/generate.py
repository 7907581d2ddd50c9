"""A live build: write, check and validate in rounds until there is enough."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from belcb.base.errors import UserError
from belcb.building.assembly import drops, require_enough
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import Config
from belcb.building.corpus.sampling import sample_passages
from belcb.building.judging import deal_lanes, judge_in_turn, validator_stages
from belcb.building.selection import select
from belcb.building.stage import Stage
from belcb.data.items import LABELS, Group, Label, Origin
from belcb.data.licences import PRIVATE, licence_problem
from belcb.providers.broker import Broker
from belcb.providers.profile import profile_of
from belcb.recipes import RECIPES
from belcb.recipes.recipe import Job, Unit

# A round of this many jobs that brings the goal no nearer means a fault, not bad luck.
_HOPELESS_ROUND = 20
# Top-up is sized by the yield so far, but a poor start must not order a huge round.
_LOWEST_YIELD = 0.25


def generate_candidates(config: Config, broker: Broker) -> CandidatePool:
    """Sample the sources, then have items written and validated until there are enough."""
    is_new_build = not broker.budget.spent
    if is_new_build:  # Check every key before anyone is paid.
        for stage in config.stages:
            profile_of(stage).key()
    return LiveBuild(config, broker).run()


class LiveBuild:
    """A build in rounds. They follow from the config and earlier answers, so a rerun repeats."""

    def __init__(self, config: Config, broker: Broker) -> None:
        self.config, self.recipe = config, RECIPES[config.recipe]
        self.generator = Stage(self.recipe.generate, config.generator, broker)
        self.validators = validator_stages(self.recipe, config.validators, broker)
        self.guesser = Stage(self.recipe.guess, config.guesser, broker) if config.guesser else None
        self.sampling: dict[str, int] = {}
        self.unfetched: Mapping[str, int] = {}
        if self.recipe.plan:
            planned = self.recipe.plan(config.seed)
            self.jobs = {planned[0].origin.source: planned}
        else:
            fetch, find = not broker.dry_run, self.recipe.find
            sample = sample_passages(
                config.sources, config.seed, broker.journal, fetch=fetch, find=find
            )
            self.jobs = {
                name: [Job({"paragraph": p.text}, p.origin, p.tags) for p in passages]
                for name, passages in sample.passages.items()
            }
            self.sampling, self.unfetched = sample.counts, sample.unfetched
        self.round: list[Job] = []
        self._candidates: list[Candidate] = []
        self._tried: Counter[str] = Counter()
        self._hypotheses: set[str] = set()
        self._refused: Counter[str] = Counter()
        self._unguessed = self._passed_over = 0

    def run(self) -> CandidatePool:
        self._check_supply()
        while jobs := self._next_round():
            self.round, before = jobs, self._missing()
            lanes = [[job.unit for job in jobs]]
            self._check_licences(lanes)
            self.generator.ask(lanes)
            self._judge(self._add(jobs))
            if len(jobs) * self.recipe.usable >= _HOPELESS_ROUND and self._missing() == before:
                cut = "" if self._refused else "; if replies are cut off, raise thinking_tokens"
                raise UserError(
                    f"{len(jobs)} more attempts added nothing that the dataset lacks "
                    f"({drops(self.pool)}). Check the prompts, the recipe and the models{cut}."
                )
        require_enough(self.pool, "The sources ran out", "Add articles")
        return self.pool

    @property
    def pool(self) -> CandidatePool:
        unanswered = self._tried.total() - len(self._candidates) - self._passed_over
        return CandidatePool(
            self.config.as_edition,
            self._candidates,
            self.sampling,
            unanswered,
            refused=dict(self._refused),
            unguessed=self._unguessed,
            passed_over=self._passed_over,
        )

    def _check_supply(self) -> None:
        """Refuse a goal that even a perfect yield could not reach."""
        needed = self._goal * len(LABELS) // self.recipe.size
        found = sum(map(len, self.jobs.values()))
        if found < needed:
            remedy = "Add articles or lower per_label" if self.config.sources else "Lower per_label"
            raise UserError(
                f"The sources give {found} usable passages, {needed - found} short of the "
                f"{needed} that this build needs at the least. {remedy}."
            )
        articles = {job.origin.article_id for job in chain(*self.jobs.values())}
        if self.config.validation_per_label and len(articles) == 1:
            raise UserError(
                "The sources give one article, and a validation split needs others. "
                "Make each chapter an article, or set validation_per_label = 0."
            )
        if (likely := int(found * self._chance)) < self._goal:
            message = "The sources' %d passages are likely to give about %d of each label, not %d."
            logging.getLogger(__name__).warning(message, found, likely, self._goal)

    def _check_licences(self, lanes: list[list[Unit]]) -> None:
        origins = (job.origin for job in chain(*self.jobs.values()))
        licences = ((o.source, o.licence) for o in origins if o.licence != PRIVATE)
        fault = licence_problem(licences, "passages")
        if fault and self.generator.first_round(lanes)[1]:  # What is paid for still builds.
            message = (
                f"Nothing is sent until the dataset could be published: {fault} "
                f'To build it for your own use, set the source\'s licence = "{PRIVATE}".'
            )
            if not self.generator.broker.dry_run:
                raise UserError(message)
            logging.getLogger(__name__).warning("%s", message)

    def _next_round(self) -> list[Job]:
        """From each source, enough for the label that it lacks most, with a margin."""
        supply, missing = self._supply(), self._missing()
        jobs, chance = [], self._chance
        for source, queue in self.jobs.items():
            tried = self._tried[source]
            wanted = 0.0
            for label in LABELS:
                rate = (
                    max(supply[source, label] / tried, _LOWEST_YIELD * chance) if tried else chance
                )
                wanted = max(wanted, missing[source, label] / rate)
            jobs += queue[tried : tried + math.ceil(wanted * self.config.oversample)]
        return jobs

    def _add(self, jobs: Sequence[Job]) -> list[Candidate]:
        """Record what the generator wrote, and return what passes the checks in code."""
        self._tried.update(job.origin.source for job in jobs)
        groups, writer = [], self.config.generator.model
        answers = self.generator.versioned([job.unit for job in jobs])
        for job, (answer, version) in zip(jobs, answers, strict=True):
            if not answer:
                self._count_refusal(self.generator, job.origin, [job.unit])
            elif items := self.recipe.items(job.unit, answer):
                group = Group(tuple(items), job.origin, writer)
                groups.append(group.tagged(**job.tags, writer_version=version))
            else:
                self._passed_over += 1
        written = [
            Candidate(
                g, self.recipe.drop_reason(g, self._hypotheses), is_rated=bool(self.recipe.raters)
            )
            for g in groups
        ]
        self._candidates += written
        return [candidate for candidate in written if not candidate.drop_reason]

    def _judge(self, written: list[Candidate]) -> None:
        judge_in_turn(written, self.validators, self.guesser)
        for c in written:
            for stage in filter(None, (*self.validators, self.guesser)):
                if stage.refusals:
                    units = chain(*deal_lanes(stage.step, [c.group]))
                    self._count_refusal(stage, c.group.origin, units)
            if self.guesser and not c.objection(len(self.validators)):
                self._unguessed += len(c.group.items) - len(c.guesses)

    def _count_refusal(self, stage: Stage[Any], origin: Origin, units: Iterable[Unit]) -> None:
        if reason := next(filter(None, map(stage.refusal, units)), None):
            self._refused[f"{origin.source} ({stage.step.name}: {reason})"] += 1

    @property
    def _chance(self) -> float:
        """How many items of each label a job is expected to give."""
        return self.recipe.usable * self.recipe.size / len(LABELS)

    @property
    def _goal(self) -> int:
        return self.config.per_label + self.config.validation_per_label

    def _supply(self) -> Counter[tuple[str, Label]]:
        usable = (Status.TEST, Status.VALIDATION, Status.RESERVE)
        groups = (c.group for c, status in select(self.pool).status.items() if status in usable)
        return Counter((group.origin.source, label) for group in groups for label in group.labels)

    def _missing(self) -> Counter[tuple[str, Label]]:
        """Items lacking from equal shares. What a spent source cannot give falls to the others."""
        supply = self._supply()
        missing: Counter[tuple[str, Label]] = Counter()
        for label in LABELS:
            most = {
                source: supply[source, label] + len(queue) - self._tried[source]
                for source, queue in self.jobs.items()
            }
            left = self._goal
            for done, source in enumerate(sorted(most, key=most.__getitem__)):
                share = min(most[source], math.ceil(left / (len(most) - done)))
                missing[source, label] = max(0, share - supply[source, label])
                left -= share
        return missing
