"""`belcb submit`: add results to the project's tables or a Hub dataset's, or check those."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, emit, note

if TYPE_CHECKING:
    from belcb.publishing.destinations import Destination
    from belcb.publishing.submission import Submission

app = typer.Typer()


@app.command()
def submit(
    results: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RESULT...", help="Result files, workspaces or `accelerate launch` outputs."
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(help="The dataset, if it is neither an edition nor on the Hub.", metavar="D"),
    ] = None,
    name: Annotated[str | None, Option(help="The model's name in the table.")] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace a submitted result of the same run.")
    ] = False,
    folder: Annotated[
        Path | None,
        Option("--results", help="Use DIR and the README.md beside it.", metavar="DIR"),
    ] = None,
    repo: Annotated[
        str | None, Option(help="Open a pull request on this Hub dataset.", metavar="ORG/NAME")
    ] = None,
    pull_request: Annotated[
        bool, Option("--pr/--no-pr", help="With --repo: a pull request, or a direct commit.")
    ] = True,
    eval_results: Annotated[
        Path | None,
        Option(help="Also write DIR/.eval_results/, for the model's repository.", metavar="DIR"),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Verify every submitted result and table. Exits 1 on a fault.")
    ] = False,
    refresh: Annotated[
        bool, Option("--refresh", help="Verify every submitted result, and redraw the tables.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Verify, and change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check results, and add them to results/ or to a Hub dataset."""
    from belcb.errors import UserError
    from belcb.files import write_text
    from belcb.publishing.destinations import checkout, repository
    from belcb.publishing.submission import find_results, prepare

    if bool(results) == (check or refresh):
        raise UserError("Either name results to submit, or pass --check or --refresh alone.")
    if repo and (folder or dataset):
        raise UserError(
            "--repo has its own results and datasets. Leave --results and --dataset out."
        )
    found = find_results(results or (), note)
    writes = not dry_run and (refresh or not check)
    if repo:
        place = repository(repo, writes=writes, pull_request=pull_request)
    else:
        place = checkout(folder, dataset or (), only=bool(results))
    if not results:
        return _check(place, refresh=writes, as_json=as_json)

    submission, entries = prepare(place.ledger, found, name=name, replace=replace), {}
    if eval_results:
        from belcb.publishing.eval_results import eval_result_files

        entries = eval_result_files(submission.results, eval_results, place.remote)
    url = None
    if writes:
        models = ", ".join(sorted({entry.result.model for entry in submission.results}))
        url = place.write(submission.changes, f"Add results of {models}"[:200])
        for path, text in entries.items():
            write_text(path, text)
    emit(*_outcome(submission, place, list(entries), url, dry_run=dry_run), as_json=as_json)


def _outcome(
    submission: "Submission",
    place: "Destination",
    entries: list[Path],
    url: str | None,
    *,
    dry_run: bool,
) -> tuple[object, str]:
    added = [
        {
            "model": entry.result.model,
            "edition": entry.edition,
            "file": place.shown(place.ledger.folder / entry.path),
            "metrics": entry.result.metrics,
        }
        for entry in submission.results
    ]
    changed = [*map(place.shown, submission.changes), *map(str, entries)]
    lines = [
        f"{e.result.model} on {e.edition}: accuracy {e.result.metrics['accuracy']:.4f}, verified."
        for e in submission.results
    ]
    for edition in sorted({e.edition for e in submission.results}):
        if edition not in place.ledger.tables().values():
            lines.append(f"{place.shown(place.ledger.readme)} has no table for {edition}.")
    lines += [f"{'Would write' if dry_run else 'Wrote'} {path}" for path in changed]
    if not submission.changes:
        lines.append("Already submitted: nothing changed.")
    elif not dry_run:
        lines.append(f"See {url}" if url else "Next: commit these files and open a pull request.")
    status = "dry-run" if dry_run else "submitted" if submission.changes else "unchanged"
    return {"status": status, "results": added, "changed": changed, "url": url}, "\n".join(lines)


def _check(place: "Destination", *, refresh: bool, as_json: bool) -> None:
    from belcb.publishing.ledger import inspect

    ledger, url = place.ledger, None
    found, readme = inspect(ledger), place.shown(ledger.readme)
    faults = [place.shown(fault) for fault in found.faults]
    refreshed = found.stale if refresh else []
    if refreshed:
        text = ledger.text_with(found.results, refreshed)
        url = place.write({ledger.readme: text}, "Refresh the results tables")
    else:
        remedy = "Run the same command with --refresh."
        faults += [f"{readme}: the table of {e} is out of date. {remedy}" for e in found.stale]
    lines = [f"Results verified: {len(found.results)}.", *faults]
    if not faults:
        state = f"Refreshed: {', '.join(refreshed)}." if refreshed else "All are current."
        tables = f"Tables in {readme}: {', '.join(found.tables)}. {state}"
        lines += [tables if found.tables else f"{readme} has no results table."]
    value = {
        "passed": not faults,
        "results": len(found.results),
        "faults": faults,
        "tables": found.tables,
        "refreshed": refreshed,
        "url": url,
    }
    emit(value, "\n".join([*lines, f"See {url}"] if url else lines), as_json=as_json)
    if faults:
        raise typer.Exit(1)
