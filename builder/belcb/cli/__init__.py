"""The `belcb` command. Each module parses one verb's arguments and calls the library.

Command modules import the library inside their functions, which keeps `belcb --help` quick.
"""

import io
import sys

import typer

from belcb.cli import (
    audit,
    build,
    edition,
    evaluate,
    finetune,
    push,
    report,
    review,
    roster,
    run,
    sample,
    submit,
)
from belcb.cli.common import emit, note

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
for _module in (run, evaluate, roster, finetune, report, submit, sample, build, audit):
    app.add_typer(_module.app)
app.add_typer(review.app, name="review")
app.add_typer(push.app)
app.add_typer(edition.app, name="edition")


def main(command: typer.Typer = app, name: str = "belcb") -> None:
    from belcb.errors import Pending, UserError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        command(prog_name=name)
    except Pending as pending:
        waiting = {"status": "pending", "requests": pending.requests, "files": pending.files}
        emit({**waiting, "message": str(pending)}, str(pending), as_json="--json" in sys.argv)
        sys.exit(EXIT_PENDING)
    except (UserError, OSError) as error:
        note(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(EXIT_ERROR)
