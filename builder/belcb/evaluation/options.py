"""The choices of one evaluation, shared by `belcb eval` and the launcher."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
)

from belcb.errors import UserError, validated
from belcb.items import LABELS, Label, parse_label
from belcb.results import DEFAULT_METHOD, DEFAULT_PROMPT, Setup


class Options(BaseModel, frozen=True, extra="forbid"):
    """The choices of a run. None leaves one to the backend. `name` renames the model."""

    name: str | None = None
    limit: PositiveInt | None = None
    shots: NonNegativeInt = 0
    without_premise: bool = False
    all_orders: bool = False
    prompt: str = DEFAULT_PROMPT
    method: str = DEFAULT_METHOD
    rerun: bool = False

    # Local models
    tokenizer: str | None = None
    batch_size: PositiveInt | None = None
    batch_tokens: PositiveInt | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device_map: str | None = None
    load_in_4bit: bool = False
    trust_remote_code: bool = False
    chat_template: bool | None = None
    max_length: PositiveInt | None = None
    labels: tuple[Label, ...] | None = None

    # API models
    base_url: str | None = None
    api_settings: tuple[str, ...] = ()
    max_cost_usd: float | None = Field(default=None, ge=0)

    @field_validator("labels", mode="before")
    @classmethod
    def _read_labels(cls, value: Any) -> Any:
        return label_order(value) if isinstance(value, str) else value

    @field_validator("prompt", "tokenizer", mode="before")
    @classmethod
    def _read_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Options from what a user typed."""
        return validated(cls, values, "See --help for the options.")

    @property
    def setup(self) -> Setup:
        return Setup(**self.model_dump(include=set(Setup.model_fields)))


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
