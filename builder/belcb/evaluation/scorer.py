"""The base of every scorer: a lighteval model that answers three-way questions."""

import math
import sys
import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import Any, Self

from belcb.dataset import option_labels
from belcb.errors import UserError
from belcb.evaluation.options import Options
from belcb.evaluation.workarounds import Doc, LightevalModel, ModelConfig, ModelResponse
from belcb.items import LETTERS, Label
from belcb.workspace import Workspace


@dataclass(frozen=True)
class Question:
    """`prompt` is the whole text, examples included. `labels` stand behind A, B and C."""

    id: str
    prompt: str
    labels: tuple[Label, ...]
    premise: str
    hypothesis: str
    group: str = ""


@dataclass(frozen=True)
class Answer:
    """`choice` is the option's position, or None for no answer.

    `logprobs` follows the options; None in it is a letter that the model did not list.
    """

    choice: int | None
    logprobs: Sequence[float | None] | None = None

    @classmethod
    def likeliest(cls, logprobs: Sequence[float | None]) -> Self:
        """The likeliest option. A tie goes to the earlier letter."""
        rounded = [None if value is None else round(value, 6) for value in logprobs]
        listed = [value for value in rounded if value is not None]
        return cls(rounded.index(max(listed)) if listed else None, rounded)

    @property
    def tied(self) -> bool:
        listed = [value for value in self.logprobs or () if value is not None]
        return len(listed) > 1 and listed.count(max(listed)) > 1


class Scorer(LightevalModel):
    """A subclass sets `method` and defines `score`.

    Whatever it puts in `run` goes into the result's `run`, and `warn` adds a warning there.
    """

    method: str
    # Whether several processes share the questions. Otherwise the main one takes them all.
    parallel = False
    # lighteval asks for these three, and reads them only in methods that no scorer calls.
    tokenizer: Any = None
    add_special_tokens = False
    max_length: int | None = None

    def __init__(self, model: str, options: Options, workspace: Workspace) -> None:
        self.name, self.options, self.workspace = model, options, workspace
        self.config = ModelConfig(model_name=options.name or model)
        self.processes = processes()
        self.run: dict[str, Any] = {"warnings": []}

    @abstractmethod
    def score(self, questions: Sequence[Question]) -> list[Answer]:
        """One answer for each question, in order. A failure raises and is never an answer."""

    def prepare(self, questions: Sequence[Question]) -> None:
        """Look at all the questions before any is scored."""

    def inspect(self, answers: Sequence[Answer]) -> None:
        """Look at all the answers, from every process."""

    def warn(self, message: str) -> None:
        self.run["warnings"].append(message)
        if self.processes.is_main_process:
            print(f"Warning: {message}", file=sys.stderr)

    def loglikelihood(self, docs: list[Doc]) -> list[ModelResponse]:
        started = time.perf_counter()
        questions = [_question(doc) for doc in docs]
        self.prepare(questions)
        answers = self._score_on_all_processes(questions)
        self._check(questions, answers)
        self.inspect(answers)
        self.run["seconds"] = round(time.perf_counter() - started, 2)
        return [_response(answer) for answer in answers]

    def greedy_until(self, docs: list[Doc]) -> list[ModelResponse]:
        raise NotImplementedError("Scorers answer multiple-choice tasks only.")

    loglikelihood_rolling = greedy_until

    def _score_on_all_processes(self, questions: list[Question]) -> list[Answer]:
        from accelerate.utils import gather_object

        count = self.processes.num_processes if self.parallel else 1
        rank, size = self.processes.process_index, math.ceil(len(questions) / count)
        mine = questions[rank * size : (rank + 1) * size]
        return list(chain.from_iterable(gather_object([self.score(mine) if mine else []])))

    def _check(self, questions: Sequence[Question], answers: Sequence[Answer]) -> None:
        for question, answer in zip(questions, answers, strict=True):
            if any(v is not None and not math.isfinite(v) for v in answer.logprobs or ()):
                raise UserError(
                    f"{self.name} gave NaN or infinite scores on item {question.id}. "
                    "Try --dtype float32 or bfloat16, and check the model's weights."
                )
        self.run["ties"] = ties = sum(answer.tied for answer in answers)
        if ties:
            self.warn(
                f"{ties} of {len(answers)} answers were ties and went to the earlier letter. "
                "Low precision is the usual cause."
            )


def processes() -> Any:
    """The processes that `accelerate launch` started, or this one alone."""
    import torch
    from accelerate import PartialState

    # One process may finish its share long before another.
    return PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(hours=12))


def _question(doc: Doc) -> Question:
    row = doc.specific
    labels = tuple(option_labels(row["options"]))
    group = row.get("group_id") or row["id"]
    return Question(row["id"], doc.query, labels, row["premise"], row["hypothesis"], group)


def _response(answer: Answer) -> ModelResponse:
    letter = "" if answer.choice is None else LETTERS[answer.choice]
    return ModelResponse(text=[letter], logprobs=list(answer.logprobs or ()))
