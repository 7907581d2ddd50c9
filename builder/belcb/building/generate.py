"""A live build: write, check and validate in rounds until there is enough."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from belcb.base.errors import UserError
from belcb.building.assembly import describe_funnel, require_enough
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import Config
from belcb.building.corpus.sampling import sample_passages
from belcb.building.judging import deal_lanes, judge_in_turn, validator_stages
from belcb.building.selection import select
from belcb.building.stage import Stage
from belcb.data.items import LABELS, Group, Item, Label, Origin
from belcb.data.licences import PRIVATE, licence_problem
from belcb.providers.broker import Broker
from belcb.providers.profile import profile_of
from belcb.recipes import RECIPES
from belcb.recipes.recipe import Job, Unit

# A round of this many jobs that brings the goal no nearer means a broken setup, not bad luck.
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
    """A build in rounds. The config and earlier answers decide them, so a rerun repeats them."""

    def __init__(self, config: Config, broker: Broker) -> None:
        self.config = config
        self.recipe = RECIPES[config.recipe]
        self.generator = Stage(self.recipe.generate, config.generator, broker)
        self.validators = validator_stages(self.recipe, config.validators, broker)
        self.guesser = Stage(self.recipe.guess, config.guesser, broker) if config.guesser else None
        self.readers = [*self.validators, self.guesser] if self.guesser else self.validators
        self.sampling: dict[str, int] = {}
        self.unfetched: Mapping[str, int] = {}
        if self.recipe.plan:
            planned = self.recipe.plan(config.seed)
            self.jobs = {planned[0].origin.source: planned}
        else:
            fetch = not broker.dry_run
            sample = sample_passages(
                config.sources, config.seed, broker.journal, fetch=fetch, find=self.recipe.find
            )
            self.jobs = {
                name: [Job({"paragraph": p.text}, p.origin, p.tags) for p in passages]
                for name, passages in sample.passages.items()
            }
            self.sampling = sample.counts
            self.unfetched = sample.unfetched
        self.round: list[Job] = []
        self._candidates: list[Candidate] = []
        self._tried: Counter[str] = Counter()
        self._hypotheses: set[str] = set()
        self._refused: Counter[str] = Counter()
        self._unguessed = 0
        self._passed_over = 0

    def run(self) -> CandidatePool:
        self._check_supply()
        while jobs := self._next_round():
            self.round = jobs
            missing_before = self._missing()
            lanes = [[job.unit for job in jobs]]
            self._check_licences(lanes)
            self.generator.ask(lanes)
            self._judge(self._add_candidates(jobs))
            is_large = len(jobs) * self.recipe.usable >= _HOPELESS_ROUND
            if is_large and self._missing() == missing_before:
                hint = "" if self._refused else "; if replies are cut off, raise thinking_tokens"
                raise UserError(
                    f"{len(jobs)} more attempts added nothing that the dataset lacks "
                    f"({describe_funnel(self.pool)}). "
                    f"Check the prompts, the recipe and the models{hint}."
                )
        if 2 * self.pool.unanswered > self._tried.total():
            require_enough(self.pool, "Most of the writer's replies were unusable", "Check them")
        elif self.config.sources:
            require_enough(self.pool, "The sources ran out", "Add articles")
        else:
            require_enough(self.pool, "The recipe's plan ran out", "Extend the plan")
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
        available = sum(map(len, self.jobs.values()))
        if available < needed:
            remedy = "Add articles or lower per_label" if self.config.sources else "Lower per_label"
            raise UserError(
                f"The sources give {available} usable passages, {needed - available} short of the "
                f"{needed} that this build needs at the least. {remedy}."
            )
        articles = {job.origin.article_id for job in chain(*self.jobs.values())}
        if self.config.validation_per_label and len(articles) == 1:
            raise UserError(
                "The sources give one article, and a validation split needs others. "
                "Make each chapter an article, or set validation_per_label = 0."
            )
        likely = int(available * self._expected_yield)
        if likely < self._goal:
            message = "The sources' %d passages are likely to give about %d of each label, not %d."
            logging.getLogger(__name__).warning(message, available, likely, self._goal)

    def _check_licences(self, lanes: list[list[Unit]]) -> None:
        origins = (job.origin for job in chain(*self.jobs.values()))
        licences = ((o.source, o.licence) for o in origins if o.licence != PRIVATE)
        problem = licence_problem(licences, "passages")
        # A round with nothing left to send is already paid for, so it still builds.
        if problem and self.generator.first_round(lanes).batches:
            message = (
                f"Nothing is sent until the dataset could be published: {problem} "
                f'To build it for your own use, set the source\'s licence = "{PRIVATE}".'
            )
            if not self.generator.broker.dry_run:
                raise UserError(message)
            logging.getLogger(__name__).warning("%s", message)

    def _next_round(self) -> list[Job]:
        """From each source, enough for the label that it lacks most, with a margin."""
        supply = self._supply()
        missing = self._missing()
        jobs = []
        for source, queue in self.jobs.items():
            tried = self._tried[source]
            wanted = max(
                missing[source, label] / self._yield(supply[source, label], tried)
                for label in LABELS
            )
            jobs += queue[tried : tried + math.ceil(wanted * self.config.oversample)]
        return jobs

    def _yield(self, usable: int, tried: int) -> float:
        """The items of one label to expect from a job, when `tried` jobs gave `usable` of them."""
        if not tried:
            return self._expected_yield
        return max(usable / tried, _LOWEST_YIELD * self._expected_yield)

    def _add_candidates(self, jobs: Sequence[Job]) -> list[Candidate]:
        """Record what the generator wrote, and return what passes the checks in code."""
        self._tried.update(job.origin.source for job in jobs)
        answers = self.generator.versioned([job.unit for job in jobs])
        groups = []
        for job, (answer, version) in zip(jobs, answers, strict=True):
            if not answer:
                self._count_refusal(self.generator, job.origin, [job.unit])
            elif items := self.recipe.items(job.unit, answer):
                self._check_group_size(items)
                group = Group(tuple(items), job.origin, self.config.generator.model)
                groups.append(group.tagged(**job.tags, writer_version=version))
            else:
                self._passed_over += 1
        written = []
        for group in groups:
            drop_reason = self.recipe.drop_reason(group, self._hypotheses)
            written.append(Candidate(group, drop_reason, is_rated=bool(self.recipe.raters)))
        self._candidates += written
        return [candidate for candidate in written if not candidate.drop_reason]

    def _check_group_size(self, items: Sequence[Item]) -> None:
        if len(items) != self.recipe.size:
            raise UserError(
                f"The recipe {self.config.recipe} made a group of {len(items)} items, but its "
                f"`size` is {self.recipe.size}. Fix the recipe; what was paid for is kept."
            )

    def _judge(self, written: list[Candidate]) -> None:
        judge_in_turn(written, self.validators, self.guesser)
        for candidate in written:
            for stage in self.readers:
                if stage.refusals:
                    units = chain(*deal_lanes(stage.step, [candidate.group]))
                    self._count_refusal(stage, candidate.group.origin, units)
            if self.guesser and not candidate.objection(len(self.validators)):
                self._unguessed += len(candidate.group.items) - len(candidate.guesses)

    def _count_refusal(self, stage: Stage[Any], origin: Origin, units: Iterable[Unit]) -> None:
        """Count the first refusal among a group's units, if there is one."""
        for unit in units:
            if reason := stage.refusal(unit):
                self._refused[f"{origin.source} ({stage.step.name}: {reason})"] += 1
                return

    @property
    def _expected_yield(self) -> float:
        """How many items of each label a job is expected to give."""
        return self.recipe.usable * self.recipe.size / len(LABELS)

    @property
    def _goal(self) -> int:
        return self.config.per_label + self.config.validation_per_label

    def _supply(self) -> Counter[tuple[str, Label]]:
        """The usable items so far, by source and label."""
        usable = (Status.TEST, Status.VALIDATION, Status.RESERVE)
        groups = (c.group for c, status in select(self.pool).status.items() if status in usable)
        return Counter((group.origin.source, label) for group in groups for label in group.labels)

    def _missing(self) -> Counter[tuple[str, Label]]:
        """What each source lacks of an equal share. If one runs out, the others make up for it."""
        supply = self._supply()
        missing: Counter[tuple[str, Label]] = Counter()
        for label in LABELS:
            capacity = {
                source: supply[source, label] + len(queue) - self._tried[source]
                for source, queue in self.jobs.items()
            }
            unassigned = self._goal
            for done, source in enumerate(sorted(capacity, key=capacity.__getitem__)):
                equal_share = math.ceil(unassigned / (len(capacity) - done))
                share = min(capacity[source], equal_share)
                missing[source, label] = max(0, share - supply[source, label])
                unassigned -= share
        return missing
