"""Running models on datasets: open each model once, skip what is done, score and save the rest."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from belcb import __version__
from belcb.errors import Pending, UserError, causes
from belcb.evaluation.check import fault_of, metrics_of
from belcb.evaluation.parts import join
from belcb.evaluation.processes import Processes
from belcb.evaluation.scorer import Question, Scorer
from belcb.evaluation.stored import StoredResults
from belcb.evaluation.task import Task
from belcb.evaluation.unfinished import Unfinished
from belcb.items import digest
from belcb.options import Options
from belcb.paths import DEFAULT_OUT, Workspace, short_path
from belcb.providers.settings import is_api_model
from belcb.results import FORMAT_VERSION, PREDICTIONS, ModelSpec, Result

# A name, a loaded model with its tokenizer, or a function from premise and hypothesis to a label.
Model = str | tuple[Any, Any] | Callable[[str, str], object]


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended. `done` was scored earlier, `skipped` can be mended, `failed` crashed."""

    model: str
    dataset: str
    state: Literal["scored", "done", "skipped", "failed"]
    result: Result | None = None
    error: Exception | None = None

    @property
    def reason(self) -> str:
        kind = f"{type(self.error).__name__}: " if self.state == "failed" else ""
        return " ".join(f"{kind}{self.error or ''}".split())

    def unwrap(self) -> Result:
        """The result, for a caller that goes no further without it."""
        if self.result is None:
            raise self.error or UserError(self.state)
        return self.result


def run_all(
    models: Sequence[Model],
    tasks: Sequence[Task],
    workspace: Workspace | None,
    *,
    alone: bool = False,
    whole_models: bool = False,
) -> Iterator[RunOutcome]:
    """Each model on each task, in that order. A failure stops only its own run.

    With `alone`, no other launched process takes part. With `whole_models`, a model is started
    only if the cap leaves room for all its tasks.
    """
    if workspace:
        workspace.results.mkdir(parents=True, exist_ok=True)  # Fail before the scoring.
    stored, unfinished = StoredResults(workspace), Unfinished(workspace, models)
    is_finished = True
    for model in models:
        with closing(ModelRuns(model, stored, unfinished, alone=alone)) as runs:
            if whole_models:
                runs.check_cap(tasks)
            for outcome in map(runs.attempt, tasks):
                is_finished &= outcome.result is not None
                yield outcome
    if is_finished:
        unfinished.drop_downloads()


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

    def attempt(self, task: Task) -> RunOutcome:
        name = self.model if isinstance(self.model, str) else type(self.model).__name__
        try:
            state, result = self._run(task)
        except Exception as error:
            _drop_frames(error)
            can_be_mended = isinstance(error, UserError | Pending)
            return RunOutcome(
                name, task.name, "skipped" if can_be_mended else "failed", error=error
            )
        result.items = task.dataset
        return RunOutcome(name, task.name, state, result)

    def unanswered(self, task: Task, *, dry_run: bool) -> list[Question]:
        """The questions of the task's parts that have no result yet."""
        self._open(task)
        parts = zip(task.parts, self._done(task, dry_run=dry_run), strict=True)
        return [question for part, result in parts if not result for question in part.questions]

    def check_cap(self, tasks: Sequence[Task]) -> None:
        """If not all that is left can be paid for, `attempt` scores none of it."""
        questions = []
        for task in tasks:
            with suppress(Exception):  # `attempt` meets it again, and reports it.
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

    def _run(self, task: Task) -> tuple[Literal["scored", "done"], Result]:
        opened = self.processes.on_each(lambda: self._open(task))
        scorer = self.scorer
        lowest = max(opened, key=lambda spec: (bool(spec.quantized), spec.dtype != "float32"))
        if lowest.dtype:  # The process with the least room sets the precision of all.
            scorer.run.update(dtype=lowest.dtype, quantized=lowest.quantized)
        if len(set(self.processes.on_each(lambda: task.spec(scorer).key))) > 1:
            raise UserError(f"The processes hold different copies of {scorer.name}. Copy it again.")
        as_opened = deepcopy(scorer.run)
        try:
            done = self.processes.on_main(lambda: self._done(task))
            new = self._score([p for p, result in zip(task.parts, done, strict=True) if not result])
            result = self.processes.on_main(lambda: self._finish(task, done, new))
            for part in task.parts if self.processes.is_main else ():
                self.unfinished.drop_answers(_answers_key(part, scorer))
            return "scored" if new else "done", result
        finally:
            scorer.run = as_opened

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
        return None if had_outage or fault_of(result, task.dataset) else result

    def _score(self, parts: Sequence[Task]) -> list[Result]:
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


def _drop_frames(error: Exception) -> None:
    """They would keep the weights in memory. An unforeseen error keeps their text, as a note."""
    for cause in causes(error):
        if cause.__traceback__ and not isinstance(cause, UserError | Pending):
            cause.add_note("".join(traceback.format_tb(cause.__traceback__)))
        cause.__traceback__ = None


def _answers_key(task: Task, scorer: Scorer) -> str:
    """Another release may ask a model differently, so it takes over no unfinished answers."""
    return digest(task.spec(scorer).key, __version__)[:16]


def load_scorer(
    model: Model, options: Options, workspace: Workspace | None, processes: Processes
) -> Scorer:
    """A backend is imported only when it is needed, so that only a local model loads torch."""
    if isinstance(model, str) and is_api_model(model):
        from belcb.evaluation.backends.api import ApiScorer

        # Paid replies are journalled even where the result is not wanted as a file.
        return ApiScorer(model, options, processes, workspace or Workspace(DEFAULT_OUT))
    if options.base_url or options.api_settings:
        name = model if isinstance(model, str) else "NAME"
        raise UserError(f"--base-url and --set are for API models. Write it as openai:{name}.")
    if isinstance(model, str) and model.startswith(f"{PREDICTIONS}:"):
        from belcb.evaluation.backends.predictions import PredictionsScorer

        return PredictionsScorer(model, options, processes)
    if isinstance(model, str) or (isinstance(model, tuple | list) and len(model) == 2):
        return local_scorer(model, options, processes)
    if not callable(model) or hasattr(model, "parameters"):
        raise UserError("A model is a name, a pair (model, tokenizer), or a function of two texts.")
    from belcb.evaluation.backends.predictions import FunctionScorer

    return FunctionScorer(model, options, processes)


def local_scorer(model: Any, options: Options, processes: Processes) -> Scorer:
    from belcb.evaluation.backends.checkpoints import Checkpoint
    from belcb.evaluation.backends.head import HeadScorer
    from belcb.evaluation.backends.likelihood import CausalScorer, Seq2SeqScorer

    if isinstance(model, str):
        checkpoint = Checkpoint.open(model, trust_remote_code=options.trust_remote_code)
        name = short_path(model)
    else:
        checkpoint = Checkpoint.borrow(*model)
        name = checkpoint.source
    scorers: dict[str, Any] = {"head": HeadScorer, "seq2seq": Seq2SeqScorer, "causal": CausalScorer}
    return scorers[checkpoint.family](name, options, processes, checkpoint)
