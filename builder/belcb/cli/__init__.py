"""The `belcb` command. Each command parses its arguments and calls the library.

Command modules import the library inside their functions, which keeps `belcb --help` quick.
"""

import io
import logging
import sys
from typing import Annotated

import typer

from belcb import __version__
from belcb.base.errors import Pending, UserError
from belcb.cli import build, edition, evaluate, publish, report, review, roster
from belcb.cli.common import emit, note
from belcb.cli.process import tune_process

EXIT_ERROR = 1
EXIT_PENDING = 3

app = typer.Typer(
    help="Belarusian CB: how well does a model understand what a Belarusian text commits to?",
    epilog="Start with `belcb run`: it needs no keys.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in (evaluate, roster, report, build, publish):
    app.add_typer(_module.app)
app.add_typer(review.app, name="review")
app.add_typer(edition.app, name="edition")


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"belcb {__version__}")
        raise typer.Exit


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"Warning: {record.getMessage()}")


logging.getLogger("belcb").addHandler(_Warnings(logging.WARNING))


def main(command: typer.Typer = app, name: str = "belcb") -> None:
    tune_process()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        command(prog_name=name)
    except Pending as pending:
        waiting = {"status": "pending", "requests": pending.requests, "files": pending.files}
        emit({**waiting, "message": str(pending)}, str(pending))
        sys.exit(EXIT_PENDING)
    except (UserError, OSError) as error:
        note(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(EXIT_ERROR)
