"""An option is declared once, as a field of a `Record`. The command line is made from these."""

from typing import Any, Self

from pydantic import BaseModel, Field

from belcb.base.errors import validated

CAP_HELP = "The most that the workspace may spend, over all runs. Default: 20. inf lifts it."


def option(default: object, description: str, flag: str = "", **bounds: Any) -> Any:
    """A field with its help. `flag` is for one that is not named after the field."""
    return Field(default, description=description, json_schema_extra={"flag": flag}, **bounds)


class Record(BaseModel, frozen=True, extra="forbid"):
    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the record from what a user typed, or raise a `UserError`."""
        return validated(cls, values, "See --help for the options.")
