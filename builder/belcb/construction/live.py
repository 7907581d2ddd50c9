"""A live build: write, check and validate in rounds, until every label has enough."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from belcb.config import Config
from belcb.construction.assembly import Material, drops
from belcb.construction.candidates import Candidate, Fate
from belcb.construction.judging import GUESS, judge
from belcb.construction.recipes import RECIPES, Job, commitment_jobs, passage_jobs
from belcb.construction.selection import Rules, select
from belcb.construction.stage import Stage
from belcb.corpus.sampling import sample_passages
from belcb.errors import UserError
from belcb.items import LABELS, Group, Label
from belcb.providers.broker import Broker
from belcb.providers.journal import Journal

# A round of this many jobs that brings the goal no nearer means a fault, not bad luck.
_HOPELESS_ROUND = 20
# Top-up is sized by the yield so far, but a poor start must not order a huge round.
_LOWEST_YIELD = 0.25


class LiveBuild:
    """Rounds depend only on the config and on earlier answers, so a rerun repeats them exactly."""

    def __init__(
        self, config: Config, broker: Broker, journal: Journal, *, fetch: bool = True
    ) -> None:
        self.config, self.recipe = config, RECIPES[config.recipe]
        self.rules = Rules(
            config, len(config.validators), not config.guesser or config.guesser.drop
        )
        self.generator = Stage(self.recipe.generate, config.generator, broker, journal)
        self.validators = [
            Stage(self.recipe.validate, v, broker, journal) for v in config.validators
        ]
        self.guesser = config.guesser and Stage(GUESS, config.guesser, broker, journal)
        self.sampling: dict[str, int] = {}
        self.unfetched: Mapping[str, int] = {}
        if config.sources:
            sample = sample_passages(config.sources, config.seed, journal, fetch=fetch)
            self.jobs = {name: passage_jobs(found) for name, found in sample.passages.items()}
            self.sampling, self.unfetched = sample.counts, sample.unfetched
        else:
            self.jobs = {"discourse": commitment_jobs(config.seed)}
        self.round: list[Job] = []
        self._candidates: list[Candidate] = []
        self._tried: Counter[str] = Counter()
        self._hypotheses: set[str] = set()

    def run(self) -> Material:
        self._check_supply()
        while jobs := self._next_round():
            self.round, before = jobs, self._missing()
            written = self._add(jobs, self.generator.ask([[job.unit for job in jobs]])[0])
            self._judge(written)
            if len(jobs) >= _HOPELESS_ROUND and self._missing() == before:
                raise UserError(
                    f"{len(jobs)} more attempts added nothing that the dataset lacks "
                    f"({drops(self.material)}). Check the prompts, the recipe and the models; "
                    "if replies are cut off, raise thinking_tokens."
                )
        return self.material

    @property
    def material(self) -> Material:
        unanswered = self._tried.total() - len(self._candidates)
        return Material(self.rules, self._candidates, self.sampling, unanswered)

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

    def _next_round(self) -> list[Job]:
        """From each source, enough for the label that it lacks most, with a margin."""
        supply, missing = self._supply(), self._missing()
        chance = self.recipe.size / len(LABELS)
        jobs = []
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

    def _add(self, jobs: Sequence[Job], answers: Sequence[Any]) -> list[Candidate]:
        """Record what the generator wrote, and return what passes the checks in code."""
        self._tried.update(job.origin.source for job in jobs)
        groups = [
            Group(
                tuple(self.recipe.items(job.unit, answer)), job.origin, self.config.generator.model
            )
            for job, answer in zip(jobs, answers, strict=True)
            if answer
        ]
        written = [Candidate(group, self.recipe.fault(group, self._hypotheses)) for group in groups]
        self._candidates += written
        return [candidate for candidate in written if not candidate.fault]

    def _judge(self, standing: list[Candidate]) -> None:
        """Each reader gets only the groups that the readers before it have passed."""
        for readers, stage in enumerate(self.validators, 1):
            verdicts = judge(stage, [c.group for c in standing])
            for c in standing:
                c.verdicts += [verdicts[item.id] for item in c.group.items if item.id in verdicts]
            standing = [c for c in standing if not c.objection(readers)]
        if self.guesser:
            guesses = judge(self.guesser, [c.group for c in standing])
            for c in standing:
                c.guesses += [guesses[item.id] for item in c.group.items if item.id in guesses]

    @property
    def _goal(self) -> int:
        return self.config.per_label + self.config.validation_per_label

    def _supply(self) -> Counter[tuple[str, Label]]:
        select(self._candidates, self.rules)
        usable = (Fate.TEST, Fate.VALIDATION, Fate.RESERVE)
        groups = (c.group for c in self._candidates if c.fate in usable)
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
