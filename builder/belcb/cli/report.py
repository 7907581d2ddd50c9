"""From results to a leaderboard or a comparison: `belcb report` and `compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import belcb
from belcb.base.paths import DEFAULT_OUT
from belcb.cli.common import as_json, command, emit, note

app = typer.Typer()


@command(app)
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
        bool, typer.Option("--submitted", help="Add the submitted benchmark results.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Write to OUT/report. Default: the workspace, or `out` for a folder of results.",
            metavar="OUT",
        ),
    ] = None,
) -> None:
    """Write the leaderboard and error analysis, with its tables and plots as files."""
    from belcb.report.formats.as_json import report_json
    from belcb.report.formats.terminal import plain_group, your_tables
    from belcb.report.write import report_on

    written = report_on(folder, out=out, datasets=dataset or (), submitted=submitted)
    for left_out in written.left_out:
        note(str(left_out))
    last = (
        f"Wrote {written.markdown} and {written.html}. Open the page in a browser.\n"
        f"Beside it, tables/ has CSV and LaTeX, and plots/ has SVG and PDF."
    )
    if submitted:
        tables = your_tables(written.boards, written.own_results)
    else:
        tables = [plain_group(group) for group in written.editions]
    text = "\n\n".join([*tables, last])
    emit(report_json(written) if as_json.get() else None, text)


@command(app)
def compare(
    a: Annotated[Path, typer.Argument(help="A result file.", metavar="A")],
    b: Annotated[Path, typer.Argument(help="Another, on the same items or a twin.", metavar="B")],
) -> None:
    """Compare two results item by item: A's accuracy less B's, with its 95% interval."""
    from belcb.report.formats.terminal import comparison

    difference = belcb.compare(a, b)
    emit(asdict(difference), comparison(difference))
