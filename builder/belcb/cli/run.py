"""`belcb run`: the whole path with no keys."""

from typing import Annotated

import typer

from belcb.cli.common import AsJson, Out, emit, note
from belcb.workspace import DEFAULT_OUT, Workspace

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
    """Build the starter edition, score two small models and write the report. Needs no keys."""
    from belcb.analysis.leaderboard import boards
    from belcb.analysis.report import write_report
    from belcb.analysis.tables import plain_table
    from belcb.construction.build import build
    from belcb.evaluation.runner import Options, evaluate

    workspace = Workspace(out)
    built = build(EDITION, workspace)
    dataset = built.dataset
    note(f"Built the {EDITION} edition: {len(dataset.test)} items. {built.audit.verdict}")
    results = []
    for name in model or MODELS:
        note(f"Scoring {name}")
        results.append(evaluate(name, dataset, workspace, Options(limit=limit)))
    page = write_report(workspace, [dataset])
    summary = {
        "dataset": workspace.dataset,
        "results": [result.model_dump(mode="json", exclude={"predictions"}) for result in results],
        "report": page,
    }
    lines = [
        *map(plain_table, boards(dataset, results)),
        f"Open {page}. For the benchmark itself: belcb eval MODEL --dataset open",
    ]
    emit(summary, "\n".join(lines), as_json=as_json)
