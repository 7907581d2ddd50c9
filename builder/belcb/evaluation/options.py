"""The options of scoring and of fine-tuning."""

from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from belcb.base.errors import UserError
from belcb.base.options import CAP_HELP, Record, option
from belcb.data.items import LABELS, Label, parse_label

DEFAULT_PROMPT = "oz"
DEFAULT_METHOD = "letters"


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
    max_cost_usd: float | None = option(None, CAP_HELP, ge=0)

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


def label_order(text: str) -> tuple[Label, ...]:
    """Read the labels that classes 0, 1 and 2 stand for."""
    words = text.replace(",", " ").replace("/", " ").split()
    labels = tuple(label for label in map(parse_label, words) if label)
    if len(words) != len(LABELS) or set(labels) != set(LABELS):
        raise UserError(
            f"'{text}' is not an order of the three labels. "
            "Name each once, as in --labels entailment,neutral,contradiction."
        )
    return labels
