"""`belcb roster`: list the benchmark's 23 models, or score them."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from belcb.cli.common import AsJson, Datasets, MaxCost, Out, emit, note
from belcb.cli.evaluate import announce, tasks_of
from belcb.paths import DEFAULT_OUT, Workspace

if TYPE_CHECKING:
    from belcb.evaluation.roster import RosterModel

app = typer.Typer()


@app.command()
def roster(
    context: typer.Context,
    run: Annotated[
        bool, Option("--run", help="Score the models that have no result in --out yet.")
    ] = False,
    tier: Annotated[
        list[int] | None, Option(help="Only this tier. Repeatable.", min=1, max=4, metavar="N")
    ] = None,
    datasets: Datasets = None,
    out: Out = DEFAULT_OUT,
    limit: Annotated[int | None, Option(help="Score the first N rows.", metavar="N")] = None,
    shots: Annotated[int, Option(help="Show N validation rows as examples.", metavar="N")] = 0,
    dtype: Annotated[str, Option(help="As in belcb eval.")] = "auto",
    device_map: Annotated[str | None, Option(help="As in belcb eval.")] = None,
    load_in_4bit: Annotated[bool, Option("--load-in-4bit", help="As in belcb eval.")] = False,
    max_cost_usd: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """List the benchmark's 23 models, or score them."""
    from belcb.evaluation.roster import load_roster, run_roster

    entries = [entry for entry in load_roster() if not tier or entry.tier in tier]
    if not run:
        listed = [{**asdict(entry), "runs_as": entry.runs_as} for entry in entries]
        emit(listed, _listing(entries), as_json=as_json)
        note("Next: belcb roster --run --tier N")
        return

    tasks, rows = tasks_of(context, datasets), []
    for task in tasks:
        _ = task.questions  # A mistake in the options is no reason to skip every model.
    for entry, outcome in run_roster(entries, tasks, Workspace(out)):
        announce(entry.name, outcome)
        rows.append(
            {
                "name": entry.name,
                "model": outcome.model or None,
                "dataset": outcome.dataset,
                "state": outcome.state,
                "accuracy": outcome.result and outcome.result.metrics["accuracy"],
                "reason": outcome.reason,
            }
        )
    emit(rows, "\n".join(map(_line, rows)), as_json=as_json)
    if any(row["accuracy"] is not None for row in rows):
        note(f"Next: belcb report {out}")
    if any(row["state"] == "failed" for row in rows):
        raise typer.Exit(1)


def _listing(entries: "list[RosterModel]") -> str:
    from belcb.evaluation.roster import tier_names

    lines = []
    for tier, title in tier_names().items():
        if members := [entry for entry in entries if entry.tier == tier]:
            lines.append(f"Tier {tier}: {title}")
        for entry in members:
            target = entry.runs_as or entry.id or ""
            stand_in = " (successor)" if target != (entry.id or "") else ""
            lines.append(f"  {entry.name:<26}{entry.status:<15}{target}{stand_in}".rstrip())
    return "\n".join(lines)


def _line(row: dict[str, Any]) -> str:
    detail = row["reason"] or f"accuracy {row['accuracy']:.3f} by {row['model']}"
    return f"{row['name']:<26}{row['dataset']:<11} {row['state']:<9}{detail}"
