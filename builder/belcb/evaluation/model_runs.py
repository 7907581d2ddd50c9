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
        self.model = model
        self.stored = stored
        # A model in memory belongs to one process, and may change between any two runs.
        self.in_memory = not isinstance(model, str)
        self.unfinished = Unfinished(None) if self.in_memory else unfinished
        self.processes = Processes(alone=alone or self.in_memory)
        self.scorer: Any = None
        self._cap_error: Exception | None = None

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    def unanswered(self, task: Task, *, dry_run: bool) -> list[Question]:
        """Return the questions of the task's parts that have no result yet."""
        self._open(task)
        results = self._find_results(task, dry_run=dry_run)
        questions = []
        for part, result in zip(task.parts, results, strict=True):
            if not result:
                questions += part.questions
        return questions

    def check_cap(self, tasks: Sequence[Task]) -> None:
        """If the spending cap does not cover all the unanswered questions, make `score` raise."""
        questions = []
        for task in tasks:
            with suppress(Exception):  # The run itself raises the same error, and reports it.
                questions += self.unanswered(task, dry_run=False)
        try:
            if questions:
                self.scorer.refuse_unaffordable(list(dict.fromkeys(questions)))
        except Exception as error:
            self._cap_error = error

    def close(self) -> None:
        if self.scorer:
            self.scorer.cleanup()
            self.scorer = None

    @contextmanager
    def opened(self, task: Task) -> Iterator[None]:
        """Open the model for one task. Afterwards, reset the scorer's log for the next task."""
        specs = self.processes.on_each(lambda: self._open(task))
        # The process with the least memory sets the precision of all.
        lowest = min(specs, key=lambda spec: (not spec.quantized, spec.dtype == "float32"))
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
        """Return, for each part of the task, the result that the workspace holds, or None."""
        return list(self.processes.on_main(lambda: self._find_results(task)))

    def score(self, parts: Sequence[Task]) -> list[Result]:
        """Score each part as a run of its own. If one fails or waits, save the finished ones."""
        if parts and self._cap_error:
            raise self._cap_error
        initial_log = deepcopy(self.scorer.run)
        results = []
        waiting = []
        try:
            for part in parts:
                self.scorer.run = deepcopy(initial_log)
                self.scorer.run_key = _answers_key(part, self.scorer)
                try:
                    answers = self.scorer.answer(part.questions)
                    result = self.processes.on_main(partial(part.result, self.scorer, answers))
                    results.append(result)
                except Pending as pending:
                    if self.processes.count > 1:  # The other processes have left this run.
                        raise
                    waiting.append(pending)
            if waiting:
                raise Pending.of_all(waiting)
        except BaseException:
            if self.processes.is_main:
                for result in results:
                    self.stored.save(result)
            raise
        return results

    def join_and_save(self, task: Task, earlier: list[Result | None], new: list[Result]) -> Result:
        """Make the task's result from those of its parts. `new` fills the gaps in `earlier`."""
        result: Result = self.processes.on_main(lambda: self._join_and_save(task, earlier, new))
        result.items = task.dataset
        if self.processes.is_main:
            for part in task.parts:
                self.unfinished.drop_answers(_answers_key(part, self.scorer))
        return result

    def _open(self, task: Task) -> ModelSpec:
        """Set the scorer up for the task, and return the model as this process would run it."""
        _ = task.questions  # A mistake in the dataset or the options shows before the model loads.
        self.scorer = self.scorer or load_scorer(
            self.model, task.options, self.stored.workspace, self.processes
        )
        self.scorer.options, self.scorer.dataset = task.options, task.dataset
        self.scorer.unfinished = self.unfinished
        return self.scorer.spec

    def _find_results(self, task: Task, *, dry_run: bool = False) -> list[Result | None]:
        """Return, for each part of the task, a stored result that can be reused, or None."""
        self.scorer.identify(task.questions, dry_run=dry_run)
        if task.options.rerun or self.in_memory:
            return [None for _ in task.parts]
        return [self._find_result(part) for part in task.parts]

    def _find_result(self, task: Task) -> Result | None:
        spec = task.spec(self.scorer)
        result = self.stored.find(spec)
        if result is None or result.spec != spec:
            return None
        had_outage = result.run.get("no_answer", {}).get("empty")
        return None if had_outage or find_damage(result, task.dataset) else result

    def _join_and_save(self, task: Task, earlier: list[Result | None], new: list[Result]) -> Result:
        remaining = iter(new)
        results = [result or next(remaining) for result in earlier]
        result = join(results, task.dataset) if task.dataset.parts else results[0]
        on_disk = self.stored.files.get(result.spec.key)
        # `on_disk` may be `result` itself, so compare the datasets before updating it.
        same_dataset = on_disk is not None and on_disk.dataset == task.dataset.ref
        if result is earlier[0]:  # It was stored, perhaps elsewhere or by an older release.
            result.dataset = task.dataset.ref
            result.format_version = FORMAT_VERSION
            result.metrics = metrics_of(result.predictions, task.dataset)
            result.items = task.dataset
        if on_disk and same_dataset and not new and on_disk.predictions == result.predictions:
            result.path = on_disk.path
            return result
        return self.stored.save(result)


def _answers_key(task: Task, scorer: Scorer) -> str:
    """Return the key under which a run's unfinished answers are kept.

    It includes our version, because another release may ask a model differently.
    """
    return digest(task.spec(scorer).key, __version__)[:16]
