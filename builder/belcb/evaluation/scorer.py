"""The base of every backend: a scorer answers three-way questions."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

from belcb.base.errors import UserError
from belcb.data.dataset import Dataset
from belcb.data.items import LETTERS, NOT_ENTAILMENT, Label
from belcb.evaluation.methods import METHODS
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.record import ModelSpec
from belcb.evaluation.unfinished import Unfinished

LITTLE_PROBABILITY = 0.01


@dataclass(frozen=True)
class Question:
    """One row as it is put to a model.

    `prompt` is the whole text. `labels` holds the label that each of `choices` stands for.
    """

    id: str
    prompt: str
    labels: tuple[Label, ...]
    premise: str
    hypothesis: str
    group: str = ""
    choices: tuple[str, ...] = LETTERS


@dataclass(frozen=True)
class Answer:
    """A model's answer. `choice` is the option's position, or None for no answer.

    `logprobs` is in the order of the options, with None for a letter that the model did not list.
    `replies` holds the end of each reply, if the model answered in writing.
    """

    choice: int | None
    logprobs: Sequence[float | None] | None = None
    replies: Sequence[str] = ()

    @classmethod
    def likeliest(cls, logprobs: Sequence[float | None]) -> Self:
        """Answer with the likeliest option. A tie goes to the earlier letter."""
        rounded = [None if value is None else round(value, 6) for value in logprobs]
        listed = [value for value in rounded if value is not None]
        return cls(rounded.index(max(listed)) if listed else None, rounded)

    @property
    def tied(self) -> bool:
        listed = [value for value in self.logprobs or () if value is not None]
        return len(listed) > 1 and listed.count(max(listed)) > 1


@dataclass
class Needs:
    """What it would take for a model to answer. Each of `problems` stops it, and names a remedy.

    `cost_usd` assumes bare answers, and `high_cost_usd` a model that thinks or explains. Once a
    model has replied, both are estimated from its replies. `cap_needed_usd` adds a margin of error.
    """

    access: str = ""
    parameters: int = 0
    download_bytes: int = 0
    memory_bytes: int = 0
    precision: str = ""
    devices: str = ""
    cost_usd: float = 0.0
    high_cost_usd: float = 0.0
    cap_needed_usd: float = 0.0
    problems: list[str] = field(default_factory=list)


class Scorer(ABC):
    """A way to get answers from a model. A subclass sets `method` and defines `score`.

    The constructor must be quick, and puts the model's identity in `run`: see `ModelSpec`. Slow
    work belongs in `prepare`, which is never called for a run that is already done. All of `run`
    goes into the result.
    """

    method: str
    # Whether several processes share the questions. Otherwise the main one takes them all.
    parallel = False
    inputs: str | None = None  # The scorer's contribution to `RunSpec.inputs`.
    dataset: Dataset  # The dataset that the current questions come from.
    unfinished = Unfinished(None)
    run_key = ""  # The key under which `unfinished` keeps the current run's answers.

    def __init__(self, model: str, options: Options, processes: Processes) -> None:
        self.name = model
        self.options = options
        self.processes = processes
        self.run: dict[str, Any] = {"warnings": []}

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec.of(self.options.name or self.name, self.run)

    @abstractmethod
    def score(self, questions: Sequence[Question]) -> list[Answer]:
        """Return one answer for each question, in order. A failure must raise an error."""

    def identify(self, questions: Sequence[Question], *, dry_run: bool = False) -> None:
        """Complete the identity in `run`, for a model that can only be identified by asking it."""

    def needs(self, questions: Sequence[Question]) -> Needs:
        """Estimate what answering would take, without sending a prompt or downloading weights."""
        return Needs()

    def refuse_unaffordable(self, questions: Sequence[Question]) -> None:
        """Raise if the workspace's spending cap would be reached before the last answer."""

    def check_resources(self) -> None:
        """Find memory and disk for the model, or refuse it, before any process loads it."""

    def prepare(self, questions: Sequence[Question]) -> None:
        """Load the model, and look at all the questions before any is scored."""

    def inspect(self, answers: Sequence[Answer]) -> None:
        """Look at all the answers, from every process."""

    def cleanup(self) -> None:
        """Free what the model holds."""

    def warn(self, message: str) -> None:
        self.run["warnings"].append(message)
        if self.processes.is_main:
            logging.getLogger(__name__).warning(message)

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        """Score the questions, on every process, and check the answers."""
        self.processes.on_each(self.check_resources)
        self.processes.on_each(lambda: self.prepare(questions))
        started = time.perf_counter()
        share = self._share_of(questions)
        answers_by_process = self.processes.on_each(lambda: self.score(share) if share else [])
        answers = list(chain.from_iterable(answers_by_process))
        self.processes.on_main(lambda: self._check(questions, answers))
        self.run["seconds"] = round(time.perf_counter() - started, 2)
        return answers

    def by_label(self, question: Question, label: str, where: str) -> Answer:
        """Return the answer of a model that names a label instead of choosing an option."""
        if label == NOT_ENTAILMENT and label not in self.dataset.labels:
            raise UserError(f"{where}: {self.dataset.name} has three labels. Say which is meant.")
        return Answer(question.labels.index(Label.NEUTRAL if label == NOT_ENTAILMENT else label))

    def check_letters(self, answers: Sequence[Answer], remedy: str) -> None:
        """Warn if the choices get so little probability that their ranking is only noise."""
        logprobs = chain.from_iterable(answer.logprobs or () for answer in answers)
        mass = sum(math.exp(value) for value in logprobs if value is not None) / len(answers)
        self.run["letter_probability"] = round(mass, 6)
        if mass < LITTLE_PROBABILITY:
            self.warn(
                f"The three {METHODS[self.options.method].noun} hold only {mass:.2%} of the "
                f"model's probability, so the score says little. {remedy}"
            )

    def _share_of(self, questions: Sequence[Question]) -> Sequence[Question]:
        """Return the questions that this process scores."""
        workers = self.processes.count if self.parallel else 1
        size = math.ceil(len(questions) / workers)
        start = self.processes.rank * size
        return questions[start : start + size]

    def _check(self, questions: Sequence[Question], answers: Sequence[Answer]) -> None:
        for question, answer in zip(questions, answers, strict=True):
            if any(v is not None and not math.isfinite(v) for v in answer.logprobs or ()):
                raise UserError(
                    f"{self.name} gave NaN or infinite scores on item {question.id}. "
                    "Try --dtype float32 or bfloat16, and check the model's weights."
                )
        ties = sum(answer.tied for answer in answers)
        self.run["ties"] = ties
        if ties:
            self.warn(
                f"{ties} of {len(answers)} answers were ties and went to the earlier letter. "
                "Low precision is the usual cause."
            )
        self.inspect(answers)
