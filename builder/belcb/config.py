"""The TOML config of a live build. A key that is not known is refused before anything is paid."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from belcb.corpus.settings import SourceSettings
from belcb.errors import UserError, explain
from belcb.providers.settings import DEFAULT_VALIDATOR, DEFAULT_WRITER, ModelSettings
from belcb.tables import decode

Model = TypeVar("Model", bound=BaseModel)
RecipeName = Literal["triples", "original", "commitment"]


class StageSettings(ModelSettings):
    """Without `batch_size`, a prompt takes as many units as it has slots, or five."""

    batch_size: int | None = Field(default=None, ge=1, le=50)
    prompt: Path | None = None


class WriterSettings(StageSettings):
    model: str = DEFAULT_WRITER


class ValidatorSettings(StageSettings):
    model: str = DEFAULT_VALIDATOR


class GuesserSettings(StageSettings):
    """With `drop = false`, a group that was guessed is kept and chosen last."""

    model: str = DEFAULT_WRITER
    drop: bool = True


class Plan(BaseModel):
    """What a dataset is to hold. Live builds and editions share these keys."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(default="", pattern=r"^[\w. -]*$")
    description: str = ""
    attribution: list[str] = []
    limits: list[str] = []
    seed: int = 1
    recipe: RecipeName = "triples"
    per_label: int = Field(default=250, ge=1, le=100_000)
    validation_per_label: int = Field(default=0, ge=0, le=100_000)


class Config(Plan):
    oversample: float = Field(default=1.25, ge=1, le=10)
    max_cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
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

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.recipe == "commitment" and (self.sources or self.guesser):
            raise ValueError("the commitment recipe takes neither [[sources]] nor a [guesser]")
        if self.recipe != "commitment" and not self.sources:
            raise ValueError("there is no [[sources]] table")
        if twice := [n for n, count in Counter(s.name for s in self.sources).items() if count > 1]:
            raise ValueError(f"two sources are named '{twice[0]}'")
        if self.second_validator and self.second_validator.model == self.validator.model:
            raise ValueError("second_validator must be another model than validator")
        return self


def load_config(path: Path) -> Config:
    """Read a config. Its paths are relative to the file, and its name defaults to the file's."""
    config = read_toml(path, Config)
    folder = path.resolve().parent

    def located(settings: Model, key: str) -> Model:
        value = getattr(settings, key)
        return settings.model_copy(update={key: value and folder / Path(value).expanduser()})

    config.name = config.name or path.stem
    config.sources = [located(source, "path") for source in config.sources]
    for name in ("generator", "validator", "second_validator", "guesser"):
        if stage := getattr(config, name):
            setattr(config, name, located(stage, "prompt"))
    return config


def read_toml(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(tomllib.loads(decode(path.read_bytes(), str(path))))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Mend that line.") from error
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}. See docs/building.md for the keys.") from error
