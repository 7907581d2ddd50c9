"""`belcb run`: the whole path with no keys."""

import shlex
from typing import Annotated

import typer

import belcb
from belcb.cli.common import AsJson, Out, emit, note
from belcb.paths import DEFAULT_OUT

app = typer.Typer()

EDITION = "starter"
MODELS = ("MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", "HuggingFaceTB/SmolLM2-135M-Instruct")


@app.command()
def run(
    out: Out = DEFAULT_OUT,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Score this model in place of the two small ones. May be repeated."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Score the first N rows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score two small models on the starter edition, and report them with the submitted results.

    It needs no keys, and downloads only the models.
    """
    from belcb.analysis.leaderboard import boards
    from belcb.analysis.report import report_on
    from belcb.analysis.summary_text import plain_table

    dataset, results = belcb.load_dataset(EDITION), []
    for name in model or MODELS:
        note(f"Scoring {name} on {EDITION}")
        results.append(belcb.evaluate(name, dataset, out=out, limit=limit))
    note("Writing the report")
    report = report_on(out, submitted=True)
    for gone in report.left_out:
        note(str(gone))
    summary = {
        "dataset": EDITION,
        "results": [result.model_dump(mode="json", exclude={"predictions"}) for result in results],
        "report": report.html,
    }
    lines = [
        *map(plain_table, boards(dataset, results)),
        f"\nOpen {report.html} in a browser. It also has the submitted benchmark results.",
        f"To add a model to them: belcb eval MODEL --dataset all --out {shlex.quote(str(out))}",
        f"Then: belcb report {shlex.quote(str(out))} --submitted",
    ]
    emit(summary, "\n".join(lines), as_json=as_json)
