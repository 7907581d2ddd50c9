"""A task turns a dataset's rows into questions, and a model's answers into a result."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import cast

from belcb import __version__
from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.templates import fill, load_template
from belcb.data.dataset import Dataset, Row, option_labels
from belcb.data.items import LETTERS, ORDERS, Label
from belcb.data.load import load_dataset
from belcb.evaluation.options import Options, Setup
from belcb.evaluation.prompt import Prompt, load_prompt
from belcb.evaluation.results.check import metrics_of
from belcb.evaluation.results.record import (
    PREDICTIONS,
    TOP_LOGPROBS,
    WRITTEN_ANSWER,
    Prediction,
    Result,
    RunLog,
    RunSpec,
    reads_prompt,
)
from belcb.evaluation.scorer import Answer, Question, Scorer


@dataclass
class Task:
    """A dataset, or its name, with the options under which a model is evaluated on it.

    `custom_prompts` come from a lighteval task file, one for each of `rows`.
    """

    source: str | Dataset
    options: Options
    custom_prompts: Sequence[str] | None = None
    whole: "Task | None" = field(default=None, repr=False)  # The task that this is a part of.

    @property
    def name(self) -> str:
        return self.source if isinstance(self.source, str) else self.source.name

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset(self.source) if isinstance(self.source, str) else self.source

    @cached_property
    def prompt(self) -> Prompt:
        return load_prompt(self.options.prompt, self.options.method)

    @cached_property
    def rows(self) -> list[Row]:
        """The test rows as the model sees them. With `all_orders`, each comes six times."""
        if not self.dataset.has_text:
            raise UserError(
                f"{self.dataset.name} was loaded without its premises. Load it by its name."
            )
        rows = self._test_rows
        if self.options.without_premise:
            rows = [hide_premise(row) for row in rows]
        if self.options.all_orders:
            rows = [reorder(row, order) for row in rows for order in ORDERS]
        return rows

    @cached_property
    def examples(self) -> list[Row]:
        """The worked examples that a few-shot prompt shows."""
        examples = choose_examples(self.dataset, self.options.shots)
        if self.options.without_premise:
            return [hide_premise(row) for row in examples]
        return examples

    @cached_property
    def prompts(self) -> list[str]:
        """Our own prompt for each of `rows`. Each part of a dataset shows its own examples."""
        if self.dataset.parts:
            return [prompt for part in self.parts for prompt in part.prompts]
        return [self.prompt.render(row, self.examples) for row in self.rows]

    @cached_property
    def questions(self) -> list[Question]:
        return [
            Question(
                id=row["id"],
                prompt=prompt,
                labels=tuple(option_labels(row["options"])),
                premise=row["premise"],
                hypothesis=row["hypothesis"],
                group=row["group_id"],
                choices=self.prompt.choices(row),
            )
            for row, prompt in zip(self.rows, self.custom_prompts or self.prompts, strict=True)
        ]

    @cached_property
    def parts(self) -> "list[Task]":
        """The tasks that make up this one. A dataset without parts is its own only part."""
        tasks = []
        start = 0
        for part, options in _parts_within_limit(self.dataset, self.options):
            task = Task(part, options, whole=self)
            if self.custom_prompts:
                task.custom_prompts = self.custom_prompts[start : start + len(task.rows)]
                start += len(task.rows)
            tasks.append(task)
        return tasks or [self]

    def spec(self, scorer: Scorer) -> RunSpec:
        """Return the identity of this task's run by that model. It is known before scoring."""
        is_prompted = reads_prompt(scorer.method)
        prompt = self._recorded_prompt(scorer)
        if self.options.shots and not is_prompted and scorer.method != PREDICTIONS:
            raise UserError(f"{scorer.name} reads no prompt, so it takes no examples. Use 0 shots.")
        # The fingerprint covers only the test split. The first prompt covers the worked examples.
        first_prompt = self.questions[0].prompt if self.options.shots else None
        inputs = digest(scorer.inputs, first_prompt)[:16] if scorer.inputs or first_prompt else None
        setup = dict(self.options) | {"prompt": prompt.name, "method": prompt.method.name}
        return RunSpec(
            fingerprint=self.dataset.fingerprint,
            items=len(self._test_rows),
            model=scorer.spec,
            method=scorer.method,
            setup=Setup.model_validate(setup),
            prompt_version=self._prompt_version if is_prompted else None,
            inputs=inputs,
        )

    def result(self, scorer: Scorer, answers: Sequence[Answer]) -> Result:
        """Build the result from the scorer's answers, one for each of `questions`."""
        spec = self.spec(scorer)
        predictions = self._predictions(answers)
        by_logprobs = scorer.method == WRITTEN_ANSWER and any(p.logprobs for p in predictions)
        log = scorer.run | {
            "unanswered": sum(prediction.label is None for prediction in predictions),
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": _versions(),
        }
        if spec.inputs:
            log["inputs"] = spec.inputs
        if self.options.shots:
            log["examples"] = [example["id"] for example in self.examples]
        result = Result(
            model=spec.model.name,
            dataset=self.dataset.ref,
            method=TOP_LOGPROBS if by_logprobs else scorer.method,
            prompt_version=spec.prompt_version or self._recorded_prompt(scorer).version,
            setup=spec.setup,
            metrics=metrics_of(predictions, self.dataset),
            run=cast(RunLog, log),
            predictions=predictions,
        )
        result.items = self.dataset
        return result

    @property
    def _test_rows(self) -> list[Row]:
        """The test rows within the limit, as the dataset stores them."""
        return self.dataset.test[: self.options.limit]

    @cached_property
    def _prompt_version(self) -> str:
        if self.whole:
            return self.whole._prompt_version
        if self.custom_prompts and list(self.custom_prompts) != self.prompts:
            return f"custom-{digest(self.custom_prompts)[:8]}"
        return self.prompt.version

    def _recorded_prompt(self, scorer: Scorer) -> Prompt:
        """Return the chosen prompt, or the default one for a model that reads no prompt."""
        return self.prompt if reads_prompt(scorer.method) else load_prompt()

    def _predictions(self, answers: Sequence[Answer]) -> list[Prediction]:
        """Return one prediction for each test row, in however many option orders it was asked."""
        answer_to = {}  # The keys of both are a row's index and an order of its options.
        label_of = {}
        for row, answer in zip(self.rows, answers, strict=True):
            order = tuple(option_labels(row["options"]))
            chosen = None if answer.choice is None else order[answer.choice]
            answer_to[row["index"], order] = answer
            label_of[row["index"], order] = self.dataset.collapse(chosen)

        predictions = []
        for row in self._test_rows:
            index = row["index"]
            stored_order = tuple(option_labels(row["options"]))
            answer = answer_to[index, stored_order]
            labels_by_order = None
            if self.options.all_orders:
                labels_by_order = [label_of[index, order] for order in ORDERS]
            predictions.append(
                Prediction(
                    index=index,
                    id=row["id"],
                    label=label_of[index, stored_order],
                    logprobs=list(answer.logprobs) if answer.logprobs else None,
                    orders=labels_by_order,
                    replies=list(answer.replies),
                )
            )
        return predictions


def _parts_within_limit(dataset: Dataset, options: Options) -> Iterator[tuple[Dataset, Options]]:
    """Yield the parts that a run reaches, each with options whose limit is the rows still left."""
    remaining = len(dataset.test[: options.limit])
    for part in dataset.parts:
        if remaining > 0:
            yield part, options.model_copy(update={"limit": remaining})
        remaining -= len(part.test)


def hide_premise(row: Row) -> Row:
    question = fill(load_template("question-without-premise"), {"hypothesis": row["hypothesis"]})
    return {**row, "premise": "", "questions": question}


def reorder(row: Row, order: Sequence[Label]) -> Row:
    """Return the row with its options in that order, and its correct answer moved to match."""
    labels = option_labels(row["options"])
    word_of = dict(zip(labels, row["options"], strict=True))
    answer_index = order.index(labels[row["answer_index"]])
    return {
        **row,
        "options": [word_of[label] for label in order],
        "answer": LETTERS[answer_index],
        "answer_index": answer_index,
    }


def choose_examples(dataset: Dataset, shots: int) -> list[Row]:
    """Choose the validation rows shown with every item, spread over labels, groups and letters."""
    pool = sorted(dataset.splits.get("validation", []), key=lambda row: digest("shot", row["id"]))
    if shots > len(pool):
        raise UserError(
            f"{shots} shots need as many validation rows, and {dataset.name} has {len(pool)}. "
            "Use fewer shots, or a dataset with a validation split, such as core."
        )
    chosen: list[Row] = []

    def repeats(row: Row) -> list[int]:
        return [
            sum(row["label"] == other["label"] for other in chosen),
            sum(row["group_id"] == other["group_id"] for other in chosen),
            sum(row["answer"] == other["answer"] for other in chosen),
        ]

    for _ in range(shots):
        example = min(pool, key=repeats)
        chosen.append(example)
        pool.remove(example)
    return chosen


def _versions() -> dict[str, str]:
    versions = {"belcb": __version__}
    for package in ("lighteval", "transformers", "torch"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
