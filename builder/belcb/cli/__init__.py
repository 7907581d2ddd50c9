"""The `belcb` command. Each command parses its arguments and calls the library.

Command modules import the library inside their functions, which keeps `belcb --help` quick.
"""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from belcb import __version__
from belcb.base.errors import Pending, UserError
from belcb.cli import build, edition, evaluate, publish, report, review, roster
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


def _set_up_threads() -> None:
    """OpenMP reads these variables when torch is first imported."""
    # By default torch's idle threads spin for milliseconds. Once another program takes a core,
    # that makes scoring several times slower. Much less than this, and they sleep between layers.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    # `accelerate launch` gives even a lone process one thread, unless its user asks for more.
    if os.environ.get("OMP_NUM_THREADS") == "1" and os.environ.get("WORLD_SIZE", "1") == "1":
        import psutil

        with suppress(psutil.Error):
            parent = psutil.Process(os.getppid())
            words = " ".join(parent.cmdline()).replace("-", "_")
            is_launcher = "accelerate" in words and "launch" in words
            was_asked = "num_cpu_threads" in words or "OMP_NUM_THREADS" in parent.environ()
            if is_launcher and not was_asked:
                del os.environ["OMP_NUM_THREADS"]


def main(command: typer.Typer = app, name: str = "belcb") -> None:
    _set_up_threads()
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Weights load with fewer page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch and transformers makes a million lasting objects. Searching them for garbage
    # again and again, and at exit, took a fifth of a short evaluation.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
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
