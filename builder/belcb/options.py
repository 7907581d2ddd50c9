"""The commands' options, each declared once. The command line is made from these records."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator

from belcb.errors import UserError, validated
from belcb.items import LABELS, Label, parse_label
from belcb.paths import DEFAULT_OUT

DEFAULT_PROMPT, DEFAULT_METHOD = "oz", "letters"
_CAP = "The most that the workspace may spend, over all runs. Default: 20. inf lifts it."


def option(default: object, description: str, flag: str = "", **bounds: Any) -> Any:
    """A field with its help. `flag` is for one that is not named after the field."""
    return Field(default, description=description, json_schema_extra={"flag": flag}, **bounds)


class Record(BaseModel, frozen=True, extra="forbid"):
    @classmethod
    def checked(cls, **values: Any) -> Self:
        """From what a user typed."""
        return validated(cls, values, "See --help for the options.")


class Setup(Record, frozen=True, extra="ignore"):
    """The choices that change what a model is shown."""

    shots: int = option(0, "Show this many validation rows as examples.", ge=0)
    without_premise: bool = option(False, "Hide the premise: the premise-blind baseline.")
    all_orders: bool = option(False, "Also ask in the five other option orders.")
    prompt: str = option(DEFAULT_PROMPT, "oz, en, or a file of your own.")
    method: str = option(DEFAULT_METHOD, "What the model chooses among: letters or label-words.")


class Options(Setup, frozen=True, extra="forbid"):
    """The choices of a run, from a command, the launcher or Python. None leaves one open."""

    name: str | None = option(None, "The model's name in the result.")
    limit: int | None = option(None, "Score only this many rows, from the first.", ge=1)
    rerun: bool = option(False, "Also repeat the runs that are done.")

    # Local models
    tokenizer: str | None = option(None, "The model whose tokenizer to use, if this has none.")
    batch_size: int | None = option(None, "The most items in one pass.", ge=1)
    batch_tokens: int | None = option(None, "The most tokens in one pass.", ge=1)
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = option(
        "auto", "auto: float32 if it fits."
    )
    device_map: str | None = option(None, "Spread over GPUs: auto, balanced or sequential.")
    load_in_4bit: bool = option(False, "Quantise the weights. Needs bitsandbytes.")
    trust_remote_code: bool = option(False, "Run the code in the model's repository.")
    chat_template: bool | None = option(None, "By default it is used where the model has one.")
    max_length: int | None = option(None, "The context length, if the config's is wrong.", ge=1)
    labels: str | None = option(None, "A head's classes, as in entailment,neutral,contradiction.")

    # API models
    base_url: str | None = option(None, "An API model's address, such as a vLLM server.")
    api_settings: list[str] = option([], "An API model's setting, as in concurrency=4.", "--set")
    max_cost_usd: float | None = option(None, _CAP, ge=0)

    @field_validator("prompt", "tokenizer", "labels", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """Python callers may give a path, or the labels as a list."""
        if isinstance(value, list | tuple):
            return ",".join(value)
        return str(value) if isinstance(value, Path) else value


class Training(Record, frozen=True):
    limit: int | None = option(None, "Draw this many examples from each set.", ge=1)
    epochs: float = option(2, "Passes over the examples.", gt=0)
    max_steps: int | None = option(None, "Take this many steps instead of --epochs.", ge=1)
    batch_size: int = option(16, "Examples in a step, per device.", ge=1)
    learning_rate: float = option(2e-5, "The peak rate.", ge=0)
    seed: int = option(1, "Seeds the draw, the head and the order.", ge=0)
    labels: str | None = option(None, "What labels 0, 1 and 2 stand for, in that order.")
    trust_remote_code: bool = option(False, "Run the code in the model's repository.")


class Spending(Record, frozen=True):
    out: Path = option(DEFAULT_OUT, "The workspace folder.")
    max_cost_usd: float | None = option(None, _CAP, ge=0)
    dry_run: bool = option(False, "Print requests, tokens and cost; spend nothing.")


class Asking(Spending, frozen=True):
    batch_size: int = option(5, "Items in one prompt.", ge=1, le=50)


class ExportOptions(Record, frozen=True):
    sample: int | None = option(None, "So many random items, by label and source.", ge=1)
    contested: bool = option(False, "What most needs a person. --sample takes the first.")
    disputed: bool = option(False, "The items that the validator objected to.")
    unreviewed: bool = option(False, "Only items that nobody has answered.")
    validation: bool = option(False, "The validation split instead of the test split.")
    reviewers: int = option(1, "Split the items over so many files.", ge=1, le=100)
    overlap: int | None = option(None, "So many items go in every file. Default: a fifth.", ge=0)
    seed: int = option(1, "Another seed gives another sample and order.")
    force: bool = option(False, "Overwrite a filled sheet.")


class PushOptions(Record, frozen=True):
    tag: str | None = option(None, "Tag the commit, such as v1.0.")
    private: bool | None = option(None, "A new repository is private.", "--private/--public")
    pull_request: bool = option(False, "Open a pull request instead.", "--pr")
    remove: list[str] = option([], "A config that may leave the repository.")
    ignore_audit: bool = option(False, "Publish although the audit fails.")
    results: Path | None = option(None, "A folder of results for the card. Default: results/.")
    message: str | None = option(None, "The commit message.")
    dry_run: bool = option(False, "Check everything, with no token, and send nothing.")


class SubmitOptions(Record, frozen=True):
    dataset: list[str] = option([], "The dataset, if it is neither an edition nor on the Hub.")
    name: str | None = option(None, "The model's name in the table.")
    replace: bool = option(False, "Replace a submitted result of the same run.")
    folder: Path | None = option(None, "Use this folder and the README.md beside it.", "--results")
    repo: str | None = option(None, "Open a pull request on this Hub dataset.")
    pull_request: bool = option(True, "With --repo: a pull request, or a commit.", "--pr/--no-pr")
    eval_results: Path | None = option(
        None, "Also write .eval_results/ here, for the model's page."
    )
    check: bool = option(False, "Verify every submitted result and table. Exits 1 on a fault.")
    refresh: bool = option(False, "Verify every submitted result, and redraw the tables.")
    dry_run: bool = option(False, "Verify, and change nothing.")


def label_order(text: str) -> tuple[Label, ...]:
    """Read the labels that classes 0, 1 and 2 stand for."""
    words = text.replace(",", " ").replace("/", " ").split()
    labels = tuple(label for word in words if (label := parse_label(word)))
    if len(words) != len(LABELS) or set(labels) != set(LABELS):
        raise UserError(
            f"'{text}' is not an order of the three labels. "
            "Name each once, as in --labels entailment,neutral,contradiction."
        )
    return labels
