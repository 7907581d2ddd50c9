"""The TOML config of a live build. A key that is not known is refused before anything is paid."""

from collections import Counter
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from belcb.base.files import read_toml
from belcb.building.corpus.settings import FileSource, SourceSettings
from belcb.data.items import LABELS
from belcb.data.pinned import PinnedSource
from belcb.providers.settings import DEFAULT_VALIDATOR, DEFAULT_WRITER, ModelSettings
from belcb.recipes import DEFAULT_RECIPE, RECIPES
from belcb.recipes.recipe import OWN_LICENCE


class StageSettings(ModelSettings):
    """One stage's model. Without `batch_size`, a prompt takes one unit per slot, or five."""

    batch_size: int | None = Field(default=None, ge=1, le=50)
    prompt: Path | None = None


class WriterSettings(StageSettings):
    model: str = DEFAULT_WRITER


class ValidatorSettings(StageSettings):
    model: str = DEFAULT_VALIDATOR


class GuesserSettings(StageSettings):
    """The reader without premises. With `drop = false`, guessed groups are only chosen last."""

    model: str = DEFAULT_WRITER
    drop: bool = True


class Plan(BaseModel, extra="forbid"):
    """What a dataset is to hold. Live builds and editions share these keys."""

    name: str = Field(default="", pattern=r"^[\w. -]*$")
    description: str = ""
    authors: list[str] = []
    attribution: list[str] = []
    limits: list[str] = []
    trial: bool = False  # For trying the tools: its scores are marked as not for publishing.
    seed: int = 1
    recipe: str = DEFAULT_RECIPE
    per_label: int = Field(default=250, ge=1, le=100_000)
    validation_per_label: int = Field(default=0, ge=0, le=100_000)

    @field_validator("recipe")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in RECIPES:
            raise ValueError(f"must be one of {', '.join(RECIPES)}")
        return name

    @model_validator(mode="after")
    def _takes_whole_groups(self) -> Self:
        step = max(RECIPES[self.recipe].size // len(LABELS), 1)  # A group's items of one label.
        if self.per_label % step or self.validation_per_label % step:
            raise ValueError(f"per_label and validation_per_label must be multiples of {step}")
        return self


class EditionPlan(Plan):
    """An edition.toml: the plan, and the rules by which groups are chosen.

    `readers` must all agree on an item. Guessed groups are chosen last, unless dropped.
    Equally good groups are chosen in seeded order, or without `shuffle` in the order stored.
    """

    writer: str
    readers: int = Field(default=1, ge=1)
    drop_guessed: bool = False
    shuffle: bool = True
    licence: str = OWN_LICENCE
    sources: tuple[PinnedSource, ...] = ()
    # The groups that reviewers had rejected or confirmed when a build was saved as this edition.
    rejected: list[str] = []
    confirmed: list[str] = []


class Config(Plan):
    """A live build: the plan, its sources and its models."""

    oversample: float = Field(default=1.25, ge=1, le=10)
    max_cost_usd: float | None = Field(default=None, ge=0)
    sources: list[SourceSettings] = []
    generator: WriterSettings = WriterSettings()
    validator: ValidatorSettings = ValidatorSettings()
    second_validator: StageSettings | None = None
    guesser: GuesserSettings | None = None

    @property
    def validators(self) -> list[StageSettings]:
        return [stage for stage in (self.validator, self.second_validator) if stage]

    @property
    def stages(self) -> list[StageSettings]:
        return [stage for stage in (self.generator, *self.validators, self.guesser) if stage]

    @property
    def as_edition(self) -> EditionPlan:
        return EditionPlan(
            **self.model_dump(include=set(Plan.model_fields)),
            writer=self.generator.model,
            readers=max(len(self.validators), RECIPES[self.recipe].raters),
            drop_guessed=not self.guesser or self.guesser.drop,
        )

    @field_validator("sources", mode="before")
    @classmethod
    def _is_a_list(cls, sources: object) -> object:
        if isinstance(sources, dict):
            raise ValueError("write [[sources]], with double brackets")
        return sources

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        writes_premises = bool(RECIPES[self.recipe].plan)
        if writes_premises and self.sources:
            raise ValueError(
                f"the {self.recipe} recipe writes its premises, and takes no [[sources]]"
            )
        if not writes_premises and not self.sources:
            raise ValueError("there is no [[sources]] table")
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"two sources are named '{name}'")
        if self.second_validator and self.second_validator.model == self.validator.model:
            raise ValueError("second_validator must be another model than validator")
        return self


def load_config(path: Path) -> Config:
    """Read a config. Its paths are relative to the file, and its name defaults to the file's."""
    config = read_toml(path, Config)
    folder = path.resolve().parent
    config.name = config.name or path.stem
    for source in config.sources:
        if isinstance(source, FileSource):
            source.path = folder / source.path.expanduser()
    for stage in config.stages:
        if stage.prompt:
            stage.prompt = folder / stage.prompt.expanduser()
    return config
