"""Options and output that all commands share."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[
    bool, typer.Option("--json", help="Print one JSON value; progress goes to standard error.")
]
Out = Annotated[Path, typer.Option("--out", help="The workspace folder.", metavar="DIR")]
Datasets = Annotated[
    list[str] | None,
    typer.Option(
        "--dataset",
        help="An edition, a twin such as words:en, a table, a folder, a Hub id, or `all` for the "
        "four benchmarks. Repeatable. Default: BELCB_DATASET, or the trial set starter.",
        metavar="D",
    ),
]
MaxCost = Annotated[
    float | None,
    typer.Option(
        help="The most that the workspace may spend, over all runs. Default: 20. inf lifts it.",
        metavar="USD",
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print requests, tokens and cost; spend nothing.")
]
PromptSpec = Annotated[
    str, typer.Option(help="One of our prompts, or a file of your own.", metavar="oz|plain|en|FILE")
]
MethodName = Annotated[
    str, typer.Option(help="What the model chooses among.", metavar="letters|label-words")
]


def note(message: str) -> None:
    """Progress and warnings: never on standard output."""
    print(message, file=sys.stderr)


def emit(value: object, text: str, *, as_json: bool) -> None:
    """A command's outcome, for a program or a person. In a launch, the first process says it."""
    if os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1":
        print(json.dumps(value, ensure_ascii=False, default=str) if as_json else text)
