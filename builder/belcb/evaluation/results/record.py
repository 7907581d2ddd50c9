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
HEAD, CAUSAL = "inference-head", "letter-likelihood"
PREDICTIONS, FUNCTION = "predictions", "function"
TOP_LOGPROBS, WRITTEN_ANSWER = "top-logprobs", "written-answer"


def reads_prompt(method: str) -> bool:
    """Whether we showed the model a prompt and its letters, and not just the two texts."""
    return method not in (HEAD, PREDICTIONS, FUNCTION)


@dataclass(frozen=True)
class ModelSpec:
    """A model as it ran. Each field but the name has the same key in a result's `run`.

    `revision` is its Hub commit, and `signature` stands for whatever of it no commit covers.
    `classes` are the labels of a head's outputs. `settings` are short words for all else that
    changes its answers.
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
        logged = {known.name: run[known.name] for known in fields(cls) if known.name in run}
        logged.update(name=name, settings=tuple(map(str, run.get("settings") or ())))
        return cls(**logged)

    @property
    def conditions(self) -> list[str]:
        """How it ran, where that was not in float32, under its chat template and as it comes."""
        tags = {
            str(self.dtype): self.dtype not in (None, "float32"),
            "quantised": self.quantized,
            "plain text": self.chat_template is False,
        }
        return [*(tag for tag, applies in tags.items() if applies), *self.settings]


@dataclass(frozen=True)
class RunSpec:
    """A run's identity. It alone decides the result's file, its row, its pairs and "done".

    `method` counts an API's two as one, since only the replies decide between them.
    `prompt_version` is None for a model that reads no prompt. `inputs` is a hash of anything else
    that the score follows from: when that changes, the run is made again and replaces its result.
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
        """Matches one model and setup across datasets. A run in all orders holds the plain one."""
        setup = self.setup.model_dump(exclude={"all_orders"})
        return digest(asdict(self.model), self.method, setup, self.prompt_version)

    @property
    def key(self) -> str:
        """Two results with one key are of one run."""
        return digest(self.key_without_dataset, self.setup.all_orders, self.fingerprint, self.items)

    @property
    def tags(self) -> list[str]:
        """What sets it apart from a plain run of its model."""
        setup = self.setup
        shown = {
            f"{setup.shots}-shot": setup.shots,
            "premise-blind": setup.without_premise,
            "all-orders": setup.all_orders,
            f"prompt {setup.prompt}": setup.prompt != DEFAULT_PROMPT,
            setup.method: setup.method != DEFAULT_METHOD,
        }
        return [*self.model.conditions, *(tag for tag, applies in shown.items() if applies)]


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
    parameters: int
    training: dict[str, Any]  # What `belcb finetune` stored with the model.

    # API models
    request: dict[str, Any]  # The fields sent with every prompt.
    own_server: bool
    served_by: list[str]  # The model names in the replies.
    no_answer: dict[str, int]  # How many items have none, by cause.
    read_from_text: int | None  # Answers that came without usable logprobs.
    replies: int | None
    from_journal: int | None
    follow_ups: int | None


class Prediction(BaseModel):
    """A model's answer on one row. `label` is None for no answer, which counts as wrong.

    `logprobs` follows the row's option order; None in it is a letter that an API did not list.
    With `all_orders`, `orders` holds the label chosen under each of `ORDERS`, while
    `label` and `logprobs` stay those of the row's own order. `replies` are the ends of what an
    API model wrote: its reply, then any follow-up's. They may quote a premise: submit drops them.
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
    def many_unread(self) -> bool:
        """Whether so many items have no answer that the score understates the model."""
        unread = sum(prediction.label is None for prediction in self.predictions)
        return unread > UNREAD_LIMIT * len(self.predictions)

    @property
    def file_name(self) -> str:
        """Valid on every system, and different for runs that must not replace each other."""
        spec = self.spec
        tags = [*spec.tags, f"first-{spec.items}"] if self.partial else spec.tags
        parts = [self.dataset.name[-30:], self.model[-60:], *(tag[:20] for tag in tags[:6])]
        words = (re.sub(r"[^A-Za-z0-9.]+", "-", part).strip("-.") for part in parts)
        return "_".join([*filter(None, words), spec.key[:8]]) + ".json"

    @property
    def base_model(self) -> str | None:
        """What `belcb finetune` started from."""
        return self.run.get("training", {}).get("base_model") or None

    @cached_property
    def path(self) -> Path | None:
        """The file that it was read from or saved to."""
        return None

    @cached_property
    def items(self) -> Dataset:
        """The dataset that it was measured on: its workspace's, or the one that it names."""
        beside = self.path and Workspace(self.path.resolve().parents[1]).dataset
        try:
            return dataset_of(
                self.dataset, [read_folder(beside)] if beside and beside.is_dir() else []
            )
        except UserError as error:
            raise UserError(f"The result of {self.model}: {error}") from error

    def to_pandas(self) -> Any:
        """A row an item: id, gold and predicted label, whether they agree, texts and tags."""
        import pandas

        rows = {row["index"]: row for row in self.items.test}
        more = ["premise", "hypothesis", "group_id", "article_id", "source"]
        more += [tag.name for tag in self.items.tags]
        return pandas.DataFrame(
            {"id": p.id, "gold": row["label"], "predicted": p.label and str(p.label)}
            | {"correct": p.label == row["label"], **{name: row.get(name) for name in more}}
            for p in self.predictions
            for row in [rows[p.index]]
        )

    def text(self) -> str:
        """The file's content, with one prediction a line, so that it reads well in a diff."""
        head = json_with_canary(self.model_dump(mode="json", exclude={"predictions"}))
        lines = ",\n".join(
            f"  {p.model_dump_json(exclude_defaults=True)}" for p in self.predictions
        )
        return f'{head[:-2]},\n "predictions": [\n{lines}\n ]\n}}\n'

    def save(self, folder: Path, replaced: Path | None = None) -> Path:
        self.path = path = replaced or folder / self.file_name
        write_text(path, self.text())
        return path


def is_lightevals(path: Path) -> bool:
    """A launch leaves lighteval's own summary among the results. It has no predictions."""
    with path.open("rb") as file:
        return b'"config_general"' in file.read(200)


def read_result(path: Path) -> Result:
    result = read_json(path, Result, "Use one written by `belcb eval`.", "not a result file")
    result.path = path
    return result


def results_folder(folder: Path) -> Path:
    """A workspace's results, or else the folder itself."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a workspace or a folder of results.")
    workspace = Workspace.find(folder)
    return workspace.results if workspace else folder


def result_files(folder: Path) -> list[Path]:
    """Every result file in a folder and its subfolders. A missing folder has none."""
    return [
        path
        for path in sorted(folder.rglob("*.[jJ][sS][oO][nN]"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not is_lightevals(path)
    ]


def read_results(folder: Path) -> list[Result]:
    return list(map(read_result, result_files(folder)))


def results_by_key(folder: Path) -> dict[str, Result]:
    """By their runs' keys. A damaged file is passed over: the report names it."""
    results = []
    for path in result_files(folder):
        with suppress(UserError):
            results.append(read_result(path))
    return {result.spec.key: result for result in results}
