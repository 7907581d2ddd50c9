"""Everything that lighteval 0.13.0 needs fixed, and the lighteval names that the rest uses.

Import lighteval through this module: three of the fixes must come before lighteval's own imports.
Each numbered bug has a test in tests/evaluation/test_workarounds.py that fails once it is gone.
"""

# ruff: noqa: E402

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from belcb.evaluation.adapter.deferring import deferring

# 1. The loggers import GitPython, which refuses to load without a `git` program.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

# 2. An installed litellm 1.109 or later breaks the import of the pipeline.
from lighteval.utils import imports

_is_installed = imports.is_package_available
imports.is_package_available = lambda package: package != "litellm" and _is_installed(package)

# 3. Importing the pipeline turns gradients off, so that nothing could be trained afterwards.
_had_gradients = torch.is_grad_enabled()

import xxhash

# 11. Its modules import the libraries of every built-in metric, which takes most of its start-up.
_FOR_OTHER_METRICS = (
    "inspect_ai",
    "lighteval.metrics.metrics",
    "nltk",
    "sacrebleu",
    "scipy",
    "sklearn",
)

with deferring("lighteval", _FOR_OTHER_METRICS):
    from lighteval.logging import info_loggers
    from lighteval.logging.evaluation_tracker import EvaluationTracker
    from lighteval.metrics.metrics_sample import SampleLevelComputation
    from lighteval.metrics.utils.metric_utils import CorpusLevelMetric
    from lighteval.models.abstract_model import LightevalModel, ModelConfig
    from lighteval.models.model_output import ModelResponse
    from lighteval.pipeline import ParallelismManager, Pipeline, PipelineParameters
    from lighteval.tasks.lighteval_task import LightevalTask, LightevalTaskConfig
    from lighteval.tasks.registry import Registry
    from lighteval.tasks.requests import Doc, SamplingMethod

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.paths import Workspace
from belcb.data.dataset import Dataset, Row, option_labels
from belcb.data.edition import fingerprints
from belcb.data.items import LETTERS, NOT_ENTAILMENT, Label
from belcb.data.load import load_dataset
from belcb.data.names import BENCHMARKS
from belcb.evaluation.prompt import prompt_version, render
from belcb.evaluation.results.record import Result
from belcb.evaluation.task import Task

imports.is_package_available = _is_installed
torch.set_grad_enabled(_had_gradients)

__all__ = [
    "CorpusLevelMetric",
    "Doc",
    "ModelResponse",
    "SampleLevelComputation",
    "SamplingMethod",
    "TaskConfig",
    "TaskRun",
    "expand_task",
    "task_table",
]

# 4. The details logger hashes `str`, which xxhash 4 rejects once all scoring is done.
info_loggers.xxhash = SimpleNamespace(xxh64=lambda text: xxhash.xxh64(text.encode()))


# 5. The general logger looks for a git repository at its own path cut at the first "src".
def _start_log(logger: Any) -> None:
    logger.lighteval_sha = "?"
    logger.start_time = time.perf_counter()


info_loggers.GeneralConfigLogger.__init__ = _start_log


# 6. A task's rows can only come from `datasets.load_dataset`, and nothing checks them.
class TaskConfig(LightevalTaskConfig):
    """A task whose `hf_repo` is an edition, a workspace, a dataset folder or a Hub id."""


def _load_rows(task: Any) -> Any:
    if not isinstance(task.config, TaskConfig):
        return _download(task)
    dataset = load_dataset(task.config.hf_repo)
    # This works around bug 8 under lighteval's own command, whose cache key is the task's config.
    task.config.hf_revision = digest(fingerprints(dataset), prompt_version())
    return {
        name: [_task_row(row, render(row), dataset) for row in rows]
        for name, rows in dataset.splits.items()
    }


def _task_row(row: Row, prompt: str, dataset: Dataset) -> dict[str, Any]:
    """Return the row as a task file's prompt function receives it."""
    return {**row, "prompt": prompt, "labels": dataset.labels}


_download = LightevalTask.download_dataset_worker
LightevalTask.download_dataset_worker = staticmethod(_load_rows)


def expand_task(name: str, table: Mapping[str, Any]) -> list[str]:
    """Expand a task on `all` into one on each benchmark, because a pooled score means nothing."""
    config = table.get(name)
    if isinstance(config, TaskConfig) and config.hf_repo == "all":
        return [f"belarusian_evals:cb_{benchmark}" for benchmark in BENCHMARKS]
    return [name]


def _expand_definition(registry: Any, definition: str) -> list[str]:
    names = _expand(registry, definition)
    return [task for name in names for task in expand_task(name, registry._task_registry)]


_expand = Registry._expand_task_definition
Registry._expand_task_definition = _expand_definition


# 7. The registry imports every built-in task first, and some of those download files.
def task_table(module: str) -> dict[str, Any]:
    """Return the tasks of one task file, given by path or by module name."""
    return dict(Registry._extract_configs(Registry.create_custom_tasks_module(module)))


class _ResultModel(LightevalModel):
    """Answers lighteval's requests from the `result` of a run that asked the same prompts."""

    # lighteval asks for these, and reads them only in methods that are not called here.
    tokenizer = max_length = None
    add_special_tokens = False
    # 8. The sample cache answers a changed prompt with old scores, but the pipeline wants one.
    _cache = SimpleNamespace(_init_registry=lambda registry: None)

    result: Result

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.config = ModelConfig(model_name="")

    def loglikelihood(self, docs: list[Doc]) -> list[ModelResponse]:
        by_index = {prediction.index: prediction for prediction in self.result.predictions}
        responses = []
        for row in self.rows:
            order = option_labels(row["options"])
            prediction = by_index[row["index"]]
            label = Label.NEUTRAL if prediction.label == NOT_ENTAILMENT else prediction.label
            letter = LETTERS[order.index(label)] if label else ""
            responses.append(ModelResponse(text=[letter], logprobs=prediction.logprobs or []))
        return responses

    def greedy_until(self, docs: list[Doc]) -> list[ModelResponse]:
        raise NotImplementedError("Scorers answer multiple-choice tasks only.")

    loglikelihood_rolling = greedy_until


class TaskRun(Pipeline):
    """lighteval's pipeline for one task. `asked` is that task, with the task file's prompts."""

    def __init__(self, config: Any, asked: Task, workspace: Workspace) -> None:
        rows = [
            _task_row(row, prompt, asked.dataset)
            for row, prompt in zip(asked.rows, asked.prompts, strict=True)
        ]
        self.task = LightevalTask(config)
        self.task.dataset = {config.evaluation_splits[0]: rows}
        parameters = PipelineParameters(ParallelismManager.NONE, remove_reasoning_tags=False)
        tracker = EvaluationTracker(str(workspace.root))
        super().__init__(config.full_name, parameters, tracker, model=_ResultModel(asked.rows))
        choices = [(doc.choices, doc.gold_index) for doc in self.docs]
        if choices != [(list(LETTERS), row["answer_index"]) for row in asked.rows]:
            raise UserError(
                "The task must ask every row with the choices A, B, C and the row's answer_index. "
                "To score other words, use method=label-words and a prompt file."
            )
        self.asked = replace(asked, custom_prompts=[doc.query for doc in self.docs])

    def report(self, result: Result) -> None:
        """Have lighteval compute its metrics and details from the run's answers."""
        self.model.result = result
        self.model.config = ModelConfig(model_name=result.model)
        self.evaluation_tracker.general_config_logger.log_model_info(self.model.config)
        self.evaluate()

    def _init_tasks_and_requests(self, tasks: str) -> None:
        # 9. `get_docs` shuffles, which would separate the items that share a premise.
        self.docs = self.task.eval_docs()
        for doc in self.docs:
            doc.task_name = tasks
            doc.sampling_methods = [SamplingMethod.LOGPROBS]
        self.registry = None
        self.tasks_dict = {tasks: self.task}
        self.sampling_docs = defaultdict(list, {SamplingMethod.LOGPROBS: self.docs})
        self.evaluation_tracker.task_config_logger.log(self.tasks_dict)
        self.evaluation_tracker.versions_logger.log(tasks, self.task.version)

    def _init_random_seeds(self) -> None:
        """Nothing here is random, so the caller's generators stay as they are."""

    # 10. `save` builds the details before it writes the scores, so an error there loses both.
    # It puts `|` and `:` in a file name, and follows a `..` in the model's name.
    def save_scores(self, folder_name: str) -> Path:
        """Write lighteval's own results file, and return the path for its details."""
        tracker = self.evaluation_tracker
        timestamp = datetime.now().isoformat().replace(":", "-")
        tracker.general_config_logger.max_samples = self.asked.options.limit
        results = tracker.results
        tracker.general_config_logger.model_name = folder_name
        tracker.save_results(timestamp, results)
        tracker.general_config_logger.model_name = self.model.config.model_name
        task = self.task.full_name.replace(":", "-").replace("|", "-")
        folder = Path(tracker.output_dir, "details", folder_name, timestamp)
        return folder / f"details_{task}_{timestamp}.parquet"

    def save_details(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        details = self.get_details()[self.task.full_name]
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist([asdict(detail) for detail in details]), path)
