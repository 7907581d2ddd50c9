from pathlib import Path
from typing import Annotated

import typer

from belcb.cli.common import AsJson, emit, note
from belcb.workspace import DEFAULT_OUT

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[
        Path, typer.Argument(help="A workspace, or a folder of result files.", metavar="DIR")
    ] = DEFAULT_OUT,
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            help="Where a result's dataset is: an edition, a folder or a Hub id. Repeatable.",
            metavar="D",
        ),
    ] = None,
    submitted: Annotated[
        bool, typer.Option("--submitted", help="Add the submitted results on the same items.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write to OUT/report. Default: the workspace, or `out` for a folder of results.",
            metavar="OUT",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the leaderboard and error analysis, as HTML and Markdown."""
    from belcb.analysis.report import report_on
    from belcb.analysis.summary import summarise
    from belcb.analysis.tables import plain_table

    written = report_on(folder, out=out, datasets=dataset or (), submitted=submitted)
    for gone in written.left_out:
        note(f"Left out {gone.model} on {gone.dataset}: {gone.reason}")
    value = {
        "html": written.html,
        "markdown": written.markdown,
        "boards": [summarise(board) for board in written.boards] if as_json else [],
        "left_out": [vars(gone) for gone in written.left_out],
    }
    last = f"Wrote {written.markdown} and {written.html}. Open the page in a browser."
    emit(value, "\n\n".join([*map(plain_table, written.boards), last]), as_json=as_json)
