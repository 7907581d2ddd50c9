"""`belcb roster`: the models that the benchmark was designed to compare, and scoring them all."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from belcb.base.errors import UserError
from belcb.base.paths import DEFAULT_OUT, Workspace
from belcb.cli.common import Out, command, emit, note
from belcb.cli.evaluate import Datasets, run_models, tasks_of
from belcb.cli.plan import DryRun, emit_plan
from belcb.evaluation.options import Options

if TYPE_CHECKING:
    from belcb.evaluation.outcome import RunOutcome
    from belcb.evaluation.roster import RosterModel
    from belcb.evaluation.task import Task

app = typer.Typer()


@command(app)
def roster(
    options: Options,
    run: Annotated[
        bool, Option("--run", help="Score the models that have no result in --out yet.")
    ] = False,
    tier: Annotated[
        list[int] | None, Option(help="Only this tier. Repeatable.", min=1, max=4, metavar="N")
    ] = None,
    datasets: Datasets = None,
    out: Out = DEFAULT_OUT,
    dry_run: DryRun = False,
) -> None:
    """List the benchmark's 23 models, or score them."""
    from belcb.evaluation.roster import load_roster, models_of, skip_reason

    entries = [entry for entry in load_roster() if not tier or entry.tier in tier]
    if not (run or dry_run):
        listed = [{**asdict(entry), "runs_as": entry.runs_as} for entry in entries]
        emit(listed, _listing(entries))
        note("Next: belcb roster --run --dry-run")
        return
    tasks = tasks_of(datasets, options, len(entries))
    for task in tasks:
        _ = task.questions  # Fail on a mistake in the options now, not once for each model.
    if dry_run:
        notes = [
            f"{entry.name} is left out. {skip_reason(entry)}"
            for entry in entries
            if not entry.runs_as
        ]
        emit_plan(models_of(entries), tasks, Workspace(out), notes)
    else:
        _run(entries, tasks, Workspace(out))


def _run(entries: "list[RosterModel]", tasks: "list[Task]", workspace: Workspace) -> None:
    from belcb.evaluation.outcome import raise_if_only_waiting
    from belcb.evaluation.processes import Processes
    from belcb.evaluation.roster import models_of, outcome_without_run

    by_model = run_models(models_of(entries), tasks, workspace)
    if not Processes().is_main:
        return
    rows = []
    for entry in entries:
        if entry.runs_as:
            outcomes = by_model[entry.runs_as]
        else:
            outcomes = [outcome_without_run(entry, task, workspace) for task in tasks]
        rows += [_row(entry, outcome) for outcome in outcomes]
    reasons = dict.fromkeys(f"{row['name']}: {row['reason']}" for row in rows if row["reason"])
    blocks = ["\n".join(["Not scored:", *reasons])] if reasons else []
    attempts = [outcome for outcomes in by_model.values() for outcome in outcomes]
    if any(outcome.result for outcome in attempts):
        blocks += _report(attempts, workspace)
    raise_if_only_waiting(attempts)
    errors = [outcome.error for outcome in attempts if outcome.error]
    emit(rows, "\n\n".join(blocks))
    if errors:
        raise UserError(
            f"{len(errors)} of {len(attempts)} runs have no score. Once their causes are fixed, "
            "the same command scores only those."
        )


def _row(entry: "RosterModel", outcome: "RunOutcome") -> dict[str, Any]:
    return {
        "name": entry.name,
        "model": outcome.model or None,
        "dataset": outcome.dataset,
        "state": outcome.state,
        "accuracy": outcome.result.metrics["accuracy"] if outcome.result else None,
        "reason": outcome.reason,
    }


def _report(outcomes: "list[RunOutcome]", workspace: Workspace) -> list[str]:
    """Write the report. Returns the tables by tier that hold these runs, and what to do next."""
    from belcb.report.formats.terminal import plain_tiers
    from belcb.report.write import report_on

    results = [outcome.result for outcome in outcomes if outcome.result]
    report = report_on(workspace.root)
    keys = {result.spec.key for result in results}
    tables = [
        plain_tiers(board)
        for board in report.boards
        if any(entry.result and entry.result.spec.key in keys for entry in board.models)
    ]
    submit = (
        f"To put these scores on the leaderboard: belcb submit {shlex.quote(str(workspace.root))}"
    )
    if any(result.partial for result in results):
        submit = "These are partial runs. Leave --limit out for scores that can be submitted."
    return [*tables, f"The report is {report.html}.\n{submit}"]


def _listing(entries: "list[RosterModel]") -> str:
    from belcb.evaluation.roster import tier_names

    lines = []
    for tier, title in tier_names().items():
        members = [entry for entry in entries if entry.tier == tier]
        if members:
            lines.append(f"Tier {tier}: {title}")
        for entry in members:
            target = entry.runs_as or entry.id or ""
            stand_in = " (successor)" if target != (entry.id or "") else ""
            lines.append(f"  {entry.name:<26}{entry.status:<15}{target}{stand_in}".rstrip())
    return "\n".join(lines)
