"""One model's runs: the steps that runner.py takes, on every launched process together."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from belcb import __version__
from belcb.base.errors import Pending, UserError
from belcb.base.hashing import digest
from belcb.evaluation.backends import Model, load_scorer
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.check import find_damage, metrics_of
from belcb.evaluation.results.parts import join
from belcb.evaluation.results.record import FORMAT_VERSION, ModelSpec, Result
from belcb.evaluation.results.stored import StoredResults
from belcb.evaluation.scorer import Question, Scorer
from belcb.evaluation.task import Task
from belcb.evaluation.unfinished import Unfinished


class ModelRuns:
    """One model's runs. Every process takes the same steps, and the main one decides and writes."""

    def __init__(
        self, model: Model, stored: StoredResults, unfinished: Unfinished, *, alone: bool
    ) -> None:
        self.model, self.stored = model, stored
        # A model in memory is its own process's, and may change between any two runs.
        self.in_memory = not isinstance(model, str)
        self.unfinished = Unfinished(None) if self.in_memory else unfinished
        self.processes = Processes(alone=alone or self.in_memory)
        self.scorer: Any = None
        self._refusal: Exception | None = None

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    def unanswered(self, task: Task, *, dry_run: bool) -> list[Question]:
        """The questions of the task's parts that have no result yet."""
        self._open(task)
        parts = zip(task.parts, self._done(task, dry_run=dry_run), strict=True)
        return [question for part, result in parts if not result for question in part.questions]

    def check_cap(self, tasks: Sequence[Task]) -> None:
        """If the cap does not cover all that is left, make `score` refuse every part of it."""
        questions = []
        for task in tasks:
            with suppress(Exception):  # The run meets it again, and reports it.
                questions += self.unanswered(task, dry_run=False)
        try:
            if questions:
                self.scorer.refuse_unaffordable(list(dict.fromkeys(questions)))
        except Exception as error:
            self._refusal = error

    def close(self) -> None:
        if self.scorer:
            self.scorer.cleanup()
            self.scorer = None

    @contextmanager
    def opened(self, task: Task) -> Iterator[None]:
        """Open the model for one task. Afterwards its log is ready for the next task."""
        specs = self.processes.on_each(lambda: self._open(task))
        # The process with the least memory sets the precision of all.
        lowest = max(specs, key=lambda spec: (bool(spec.quantized), spec.dtype != "float32"))
        if lowest.dtype:
            self.scorer.run.update(dtype=lowest.dtype, quantized=lowest.quantized)
        run_keys = self.processes.on_each(lambda: task.spec(self.scorer).key)
        if len(set(run_keys)) > 1:
            raise UserError(
                f"The processes hold different copies of {self.scorer.name}. Copy it again."
            )
        log_as_opened = deepcopy(self.scorer.run)
        try:
            yield
        finally:
            self.scorer.run = log_as_opened

    def stored_results(self, task: Task) -> list[Result | None]:
        """For each part of the task, the result that the workspace holds already, or None."""
        return list(self.processes.on_main(lambda: self._done(task)))

    def join_and_save(self, task: Task, earlier: list[Result | None], new: list[Result]) -> Result:
        """Make the task's result from those of its parts. `new` fills the gaps in `earlier`."""
        result: Result = self.processes.on_main(lambda: self._finish(task, earlier, new))
        result.items = task.dataset
        if self.processes.is_main:
            for part in task.parts:
                self.unfinished.drop_answers(_answers_key(part, self.scorer))
        return result

    def _open(self, task: Task) -> ModelSpec:
        """Returns the model as this process would run it."""
        _ = task.questions  # A mistake in the dataset or the options shows before the model loads.
        self.scorer = self.scorer or load_scorer(
            self.model, task.options, self.stored.workspace, self.processes
        )
        self.scorer.options, self.scorer.dataset = task.options, task.dataset
        self.scorer.unfinished = self.unfinished
        return self.scorer.spec

    def _done(self, task: Task, *, dry_run: bool = False) -> list[Result | None]:
        """For each part of the task, the stored result that still holds."""
        self.scorer.identify(task.questions, dry_run=dry_run)
        if task.options.rerun or self.in_memory:
            return [None for _ in task.parts]
        return [self._stored(part) for part in task.parts]

    def _stored(self, task: Task) -> Result | None:
        spec = task.spec(self.scorer)
        result = self.stored.find(spec)
        if result is None or result.spec != spec:
            return None
        had_outage = result.run.get("no_answer", {}).get("empty")
        return None if had_outage or find_damage(result, task.dataset) else result

    def score(self, parts: Sequence[Task]) -> list[Result]:
        """Each as a run of its own. If one fails or waits, those that are finished are stored."""
        if parts and self._refusal:
            raise self._refusal
        identified, results, waiting = deepcopy(self.scorer.run), [], []
        try:
            for part in parts:
                self.scorer.run = deepcopy(identified)
                self.scorer.run_key = _answers_key(part, self.scorer)
                try:
                    answers = self.scorer.answer(part.questions)
                    results.append(
                        self.processes.on_main(partial(part.result, self.scorer, answers))
                    )
                except Pending as pending:
                    if self.processes.count > 1:  # The others have left this run.
                        raise
                    waiting.append(pending)
            if waiting:
                raise Pending.of_all(waiting)
        except BaseException:
            for result in results if self.processes.is_main else ():
                self.stored.save(result)
            raise
        return results

    def _finish(self, task: Task, done: list[Result | None], new: list[Result]) -> Result:
        """The task's result, from those of its parts."""
        remaining = iter(new)
        results = [result or next(remaining) for result in done]
        result = join(results, task.dataset) if task.dataset.parts else results[0]
        filed = self.stored.files.get(result.spec.key)
        is_current = filed and filed.dataset == task.dataset.ref
        if result is done[0]:  # As it was stored, perhaps from elsewhere or by an older release.
            result.dataset, result.format_version = task.dataset.ref, FORMAT_VERSION
            result.metrics = metrics_of(result.predictions, task.dataset)
            result.items = task.dataset
        if filed and is_current and not new and filed.predictions == result.predictions:
            result.path = filed.path
            return result
        return self.stored.save(result)


def _answers_key(task: Task, scorer: Scorer) -> str:
    """Another release may ask a model differently, so it takes over no unfinished answers."""
    return digest(task.spec(scorer).key, __version__)[:16]
