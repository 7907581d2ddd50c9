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
    """Register a command, with --json. Each field of a `Record` parameter becomes an option."""

    def register(function: Any) -> None:
        parameters = []
        records = {}
        for parameter in signature(function).parameters.values():
            record = parameter.annotation
            if isinstance(record, type) and issubclass(record, Record):
                records[parameter.name] = record
                parameters += [_option(name, field) for name, field in record.model_fields.items()]
            else:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
        parameters.append(Parameter("json", Parameter.KEYWORD_ONLY, default=_JSON, annotation=bool))

        @wraps(function, assigned=("__name__", "__doc__"))
        def run(**arguments: Any) -> None:
            as_json.set(arguments.pop("json"))
            for key, record in records.items():
                values = {name: arguments.pop(name) for name in record.model_fields}
                arguments[key] = record.checked(**values)
            function(**arguments)

        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        app.command(name)(run)

    return register


def _option(name: str, field: Any) -> Parameter:
    flags = []
    if flag := field.json_schema_extra["flag"]:
        flags.append(flag)
    elif field.default is False:  # Naming the flag keeps typer from adding a --no- form.
        flags.append(f"--{name.replace('_', '-')}")
    option = typer.Option(field.default, *flags, help=field.description)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=field.annotation)


def note(message: str) -> None:
    """Print progress or a warning, which never goes to standard output."""
    print(message, file=sys.stderr)


def emit(value: object, text: str) -> None:
    """Print `value` with --json, or else `text`. In a launch, only the first process prints."""
    if os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1":
        print(json.dumps(value, ensure_ascii=False, default=str) if as_json.get() else text)
