"""A result file: one model on one dataset, with every prediction and no premise text."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from belcb.errors import UserError, explain
from belcb.files import write_text
from belcb.items import Label, digest

FORMAT_VERSION = 1


class DatasetRef(BaseModel):
    """`fingerprint` and `rows` describe the whole test split, also after `--limit`.

    A dataset from the Hub has its id as `name` and its commit as `revision`.
    """

    name: str
    fingerprint: str
    rows: int
    revision: str | None = None


class Setup(BaseModel):
    """The choices that change what a model is shown."""

    shots: int = 0
    without_premise: bool = False
    all_orders: bool = False


class Prediction(BaseModel):
    """`label` is None for no answer, which counts as wrong.

    `logprobs` follows the row's option order; None in it is a letter that an API did not list.
    With `all_orders`, `orders` holds the label chosen under each of `permutations(LABELS)`, while
    `label` and `logprobs` stay those of the row's own order.
    """

    index: int
    id: str
    label: Label | None
    logprobs: list[float | None] | None = None
    orders: list[Label | None] | None = None


class Result(BaseModel):
    """`run` records how it was measured: dtype, model revision, ties, warnings, versions, time."""

    format_version: int = FORMAT_VERSION
    model: str
    dataset: DatasetRef
    method: str
    prompt_version: str
    setup: Setup = Setup()
    metrics: dict[str, float | None]
    run: dict[str, Any] = {}
    predictions: list[Prediction]

    @property
    def partial(self) -> bool:
        return len(self.predictions) < self.dataset.rows

    @property
    def conditions(self) -> list[str]:
        """How a local model ran, where that was not in float32 under its chat template."""
        dtype = self.run.get("dtype")
        tags = {
            str(dtype): dtype not in (None, "float32"),
            "quantised": self.run.get("quantized"),
            "plain text": self.run.get("chat_template") is False,
        }
        return [tag for tag, applies in tags.items() if applies]

    @property
    def file_name(self) -> str:
        """Valid on every system, and different for runs that must not replace each other."""
        shown = {
            f"{self.setup.shots}-shot": self.setup.shots,
            "premise-blind": self.setup.without_premise,
            "all-orders": self.setup.all_orders,
            f"first-{len(self.predictions)}": self.partial,
        }
        tags = [*self.conditions, *(tag for tag, applies in shown.items() if applies)]
        trained_on = self.run.get("trained_on")
        identity = digest(
            self.model, self.dataset.fingerprint, self.prompt_version, tags, trained_on
        )
        parts = [self.dataset.name[-30:], self.model[-60:], *(tag[:20] for tag in tags)]
        words = (re.sub(r"[^A-Za-z0-9.]+", "-", part).strip("-.") for part in parts)
        return "_".join([*filter(None, words), identity[:8]]) + ".json"

    def text(self) -> str:
        """The file's content, with one prediction a line, so that it reads well in a diff."""
        head = json.dumps(
            self.model_dump(mode="json", exclude={"predictions"}), ensure_ascii=False, indent=1
        )
        lines = ",\n".join(
            f"  {p.model_dump_json(exclude_defaults=True)}" for p in self.predictions
        )
        return f'{head[:-2]},\n "predictions": [\n{lines}\n ]\n}}\n'

    def save(self, folder: Path) -> Path:
        path = folder / self.file_name
        write_text(path, self.text())
        return path


def is_lightevals(path: Path) -> bool:
    """A launch leaves lighteval's own summary among the results. It has no predictions."""
    with path.open("rb") as file:
        return b'"config_general"' in file.read(200)


def read_result(path: Path) -> Result:
    try:
        result = Result.model_validate_json(path.read_bytes().decode("utf-8-sig", "replace"))
    except ValidationError as error:
        raise UserError(
            f"{path} is not a result file ({explain(error)}). Use one written by `belcb eval`."
        ) from error
    if result.format_version > FORMAT_VERSION:
        raise UserError(f"{path} has result format {result.format_version}. Upgrade belcb.")
    return result
