"""A run's identity, and its result file with every prediction."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, with_config
from typing_extensions import TypedDict

from belcb.base.errors import UserError
from belcb.base.files import read_json, write_text
from belcb.base.hashing import digest
from belcb.base.paths import Workspace
from belcb.data.dataset import Dataset, DatasetRef, json_with_canary
from belcb.data.folder import read_folder
from belcb.data.items import UNREAD_LIMIT, Label
from belcb.data.load import dataset_of
from belcb.evaluation.options import DEFAULT_METHOD, DEFAULT_PROMPT, Setup

FORMAT_VERSION = 3
# A result's `method`: how its backend got the answers.
HEAD = "inference-head"
CAUSAL = "letter-likelihood"
PREDICTIONS = "predictions"
FUNCTION = "function"
TOP_LOGPROBS = "top-logprobs"
WRITTEN_ANSWER = "written-answer"


def reads_prompt(method: str) -> bool:
    """Whether we showed the model a prompt and its letters, and not just the two texts."""
    return method not in (HEAD, PREDICTIONS, FUNCTION)


@dataclass(frozen=True)
class ModelSpec:
    """A model as it ran. Each field but the name has the same key in a result's `run`.

    `revision` is its Hub commit, and `signature` identifies whatever no commit covers. `classes`
    are the labels of a head's outputs. `settings` are short tags for anything else that changes
    its answers.
    """

    name: str
    revision: str | None = None
    signature: str | None = None
    dtype: str | None = None
    quantized: bool | None = None
    chat_template: bool | None = None
    classes: list[str] | None = None
    trained_on: str | None = None
    training_run: str | None = None
    training_step: int | None = None
    settings: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, run: Mapping[str, Any]) -> Self:
        logged = {field.name: run[field.name] for field in fields(cls) if field.name in run}
        logged.update(name=name, settings=tuple(map(str, run.get("settings") or ())))
        return cls(**logged)

    @property
    def conditions(self) -> list[str]:
        """Tags for what differs from float32, its own chat template and default settings."""
        tags = []
        if self.dtype not in (None, "float32"):
            tags.append(str(self.dtype))
        if self.quantized:
            tags.append("quantised")
        if self.chat_template is False:
            tags.append("plain text")
        return [*tags, *self.settings]


@dataclass(frozen=True)
class RunSpec:
    """A run's identity. It alone decides the run's file, row and pairs, and whether it is done.

    `method` is `WRITTEN_ANSWER` for both API methods, since only the replies show which applies.
    `prompt_version` is None for a model that reads no prompt. `inputs` is a hash of anything else
    that the score depends on: when that changes, the run is repeated and replaces its result.
    """

    fingerprint: str
    items: int
    model: ModelSpec
    method: str
    setup: Setup
    prompt_version: str | None
    inputs: str | None = None

    @property
    def key_without_dataset(self) -> str:
        """A key that matches one model and setup across datasets.

        It leaves out `all_orders`, because a run in all orders contains the plain run.
        """
        setup = self.setup.model_dump(exclude={"all_orders"})
        return digest(asdict(self.model), self.method, setup, self.prompt_version)

    @property
    def key(self) -> str:
        """Two results with the same key are results of the same run."""
        return digest(self.key_without_dataset, self.setup.all_orders, self.fingerprint, self.items)

    @property
    def tags(self) -> list[str]:
        """Tags for what sets this run apart from a plain run of its model."""
        setup = self.setup
        tags = list(self.model.conditions)
        if setup.shots:
            tags.append(f"{setup.shots}-shot")
        if setup.without_premise:
            tags.append("premise-blind")
        if setup.all_orders:
            tags.append("all-orders")
        if setup.prompt != DEFAULT_PROMPT:
            tags.append(f"prompt {setup.prompt}")
        if setup.method != DEFAULT_METHOD:
            tags.append(setup.method)
        return tags


@with_config(extra="allow")
class RunLog(TypedDict, total=False):
    """What a backend records about a run. Keys that no code reads, such as `seconds`, are kept too.

    `ModelSpec` takes the model's identity from the keys that have its fields' names.
    """

    date: str
    warnings: list[str]
    inputs: str  # See `RunSpec`.
    parts: dict[str, dict[str, Any]]  # Each part's own log, where it differs. See parts.py.

    # Local models
    revision: str | None
    parameters: int | None
    training: dict[str, Any]  # What `belcb finetune` stored with the model.

    # API models
    request: dict[str, Any]  # The fields sent with every prompt.
    own_server: bool
    served_by: list[str]  # The model names in the replies.
    no_answer: dict[str, int]  # How many items have no answer, by cause.
    read_from_text: int | None  # Answers that came without usable logprobs.
    replies: int | None
    from_journal: int | None
    follow_ups: int | None


class Prediction(BaseModel):
    """A model's answer on one row. `label` is None for no answer, which counts as wrong.

    `logprobs` is in the row's option order, with None for a letter that an API did not list.
    With `all_orders`, `orders` holds the label chosen under each of `ORDERS`, while `label` and
    `logprobs` stay those of the row's own order. `replies` holds the end of an API model's reply,
    then of any follow-up reply. They may quote a premise, so `belcb submit` drops them.
    """

    index: int
    id: str
    label: Label | Literal["not_entailment"] | None
    logprobs: list[float | None] | None = None
    orders: list[Label | Literal["not_entailment"] | None] | None = None
    replies: list[str] = []


class Result(BaseModel):
    """One model's answers on one dataset, with their metrics."""

    format_version: int = FORMAT_VERSION
    model: str
    dataset: DatasetRef
    method: str
    prompt_version: str
    setup: Setup = Setup()
    metrics: dict[str, float | None]
    run: RunLog = {}
    predictions: list[Prediction]

    @property
    def spec(self) -> RunSpec:
        return RunSpec(
            fingerprint=self.dataset.fingerprint,
            items=len(self.predictions),
            model=ModelSpec.of(self.model, self.run),
            method=WRITTEN_ANSWER if self.method == TOP_LOGPROBS else self.method,
            setup=self.setup,
            prompt_version=self.prompt_version if reads_prompt(self.method) else None,
            inputs=self.run.get("inputs"),
        )

    @property
    def partial(self) -> bool:
        return len(self.predictions) < self.dataset.rows

    @property
    def many_unanswered(self) -> bool:
        """Whether so many items have no answer that the score understates the model."""
        unread = sum(prediction.label is None for prediction in self.predictions)
        return unread > UNREAD_LIMIT * len(self.predictions)

    @property
    def file_name(self) -> str:
        """A name that is valid on every system, and differs between runs that must both be kept."""
        spec = self.spec
        tags = [*spec.tags, f"first-{spec.items}"] if self.partial else spec.tags
        parts = [self.dataset.name[-30:], self.model[-60:], *(tag[:20] for tag in tags[:6])]
        words = (re.sub(r"[^A-Za-z0-9.]+", "-", part).strip("-.") for part in parts)
        return "_".join([*filter(None, words), spec.key[:8]]) + ".json"

    @property
    def base_model(self) -> str | None:
        """The model that `belcb finetune` started from, if it made this one."""
        return self.run.get("training", {}).get("base_model") or None

    @cached_property
    def path(self) -> Path | None:
        """The file that it was read from or saved to."""
        return None

    @cached_property
    def items(self) -> Dataset:
        """The dataset that it was measured on: its workspace's, or the one that it names."""
        folder = Workspace(self.path.resolve().parents[1]).dataset if self.path else None
        try:
            in_workspace = [read_folder(folder)] if folder and folder.is_dir() else []
            return dataset_of(self.dataset, in_workspace)
        except UserError as error:
            raise UserError(f"The result of {self.model}: {error}") from error

    def to_pandas(self) -> Any:
        """Return one row per item: id, gold and predicted label, correctness, texts and tags."""
        import pandas

        rows = {row["index"]: row for row in self.items.test}
        columns = ["premise", "hypothesis", "group_id", "article_id", "source"]
        columns += [tag.name for tag in self.items.tags]
        records = []
        for prediction in self.predictions:
            row = rows[prediction.index]
            record = {
                "id": prediction.id,
                "gold": row["label"],
                "predicted": str(prediction.label) if prediction.label else None,
                "correct": prediction.label == row["label"],
            }
            records.append(record | {name: row.get(name) for name in columns})
        return pandas.DataFrame(records)

    def text(self) -> str:
        """Return the file's content, with one prediction per line so that diffs read well."""
        header = json_with_canary(self.model_dump(mode="json", exclude={"predictions"}))
        unclosed = header.removesuffix("\n}")
        lines = ",\n".join(
            f"  {p.model_dump_json(exclude_defaults=True)}" for p in self.predictions
        )
        return f'{unclosed},\n "predictions": [\n{lines}\n ]\n}}\n'

    def save(self, folder: Path, replaced: Path | None = None) -> Path:
        """Write the result over the file `replaced`, or else under its own name in `folder`."""
        self.path = replaced or folder / self.file_name
        write_text(self.path, self.text())
        return self.path


def is_lighteval_summary(path: Path) -> bool:
    """Whether this is the summary, without predictions, that lighteval leaves among the results."""
    with path.open("rb") as file:
        return b'"config_general"' in file.read(200)


def read_result(path: Path) -> Result:
    result = read_json(path, Result, "Use one written by `belcb eval`.", "not a result file")
    result.path = path
    return result


def results_folder(folder: Path) -> Path:
    """Return the results folder if `folder` is a workspace, and otherwise `folder` itself."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a workspace or a folder of results.")
    workspace = Workspace.find(folder)
    return workspace.results if workspace else folder


def result_files(folder: Path) -> list[Path]:
    """List every result file in a folder and its subfolders. A missing folder has none."""
    return [
        path
        for path in sorted(folder.rglob("*.[jJ][sS][oO][nN]"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not is_lighteval_summary(path)
    ]


def read_results(folder: Path) -> list[Result]:
    return list(map(read_result, result_files(folder)))


def results_by_key(folder: Path) -> dict[str, Result]:
    """Read a folder's results, by run key. A damaged file is skipped, and the report names it."""
    results = []
    for path in result_files(folder):
        with suppress(UserError):
            results.append(read_result(path))
    return {result.spec.key: result for result in results}
