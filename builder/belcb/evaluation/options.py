"""The choices of one evaluation, shared by `belcb eval` and the launcher."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
)

from belcb.errors import UserError, explain
from belcb.items import LABELS, Label, parse_label
from belcb.results import Setup


class Options(BaseModel, frozen=True, extra="forbid"):
    """None leaves a choice to the scorer. `name` replaces the model's name in the result."""

    name: str | None = None
    limit: PositiveInt | None = None
    shots: NonNegativeInt = 0
    without_premise: bool = False
    all_orders: bool = False

    # Local models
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

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Options from what a user typed."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise UserError(f"{explain(error)}. See --help for the options.") from error

    @property
    def setup(self) -> Setup:
        return Setup(
            shots=self.shots, without_premise=self.without_premise, all_orders=self.all_orders
        )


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
