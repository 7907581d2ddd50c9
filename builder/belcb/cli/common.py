"""What all commands share: options from records, --json, and output."""

import json
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from belcb.base.options import Record

Out = Annotated[Path, typer.Option("--out", help="The workspace folder.", metavar="DIR")]
as_json = ContextVar("as_json", default=False)
_JSON = typer.Option(False, "--json", help="Print one JSON value; progress goes to standard error.")


def command(app: typer.Typer, name: str | None = None) -> Callable[[Any], None]:
    """Register a command with --json. A parameter that is a `Record` becomes an option a field."""

    def register(function: Any) -> None:
        parameters, records = [], {}
        for parameter in signature(function).parameters.values():
            if isinstance(record := parameter.annotation, type) and issubclass(record, Record):
                records[parameter.name] = record
                parameters += [_option(name, field) for name, field in record.model_fields.items()]
            else:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
        parameters.append(Parameter("json", Parameter.KEYWORD_ONLY, default=_JSON, annotation=bool))

        @wraps(function, assigned=("__name__", "__doc__"))
        def run(**given: Any) -> None:
            as_json.set(given.pop("json"))
            for key, record in records.items():
                given[key] = record.checked(
                    **{name: given.pop(name) for name in record.model_fields}
                )
            function(**given)

        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        app.command(name)(run)

    return register


def _option(name: str, field: Any) -> Parameter:
    switch = f"--{name.replace('_', '-')}" if field.default is False else ""  # It has no --no-.
    flags = filter(None, [field.json_schema_extra["flag"] or switch])
    option = typer.Option(field.default, *flags, help=field.description)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=field.annotation)


def note(message: str) -> None:
    """Progress and warnings: never on standard output."""
    print(message, file=sys.stderr)


def emit(value: object, text: str) -> None:
    """A command's outcome, for a program or a person. In a launch, the first process says it."""
    if os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1":
        print(json.dumps(value, ensure_ascii=False, default=str) if as_json.get() else text)
