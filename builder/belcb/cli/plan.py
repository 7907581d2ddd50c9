"""`--dry-run`: the plan of an evaluation, as text or JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from belcb.base.paths import Workspace
from belcb.cli.common import emit

if TYPE_CHECKING:
    from belcb.evaluation.plan import ModelPlan, Plan
    from belcb.evaluation.task import Task

DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Show what would run, how and at what cost. Runs nothing."),
]
_HEADER = ("Model", "Items", "Access", "Download", "Memory", "Precision", "Devices", "Cost", "Runs")
_NUMERIC_COLUMNS = [_HEADER.index(name) for name in ("Items", "Download", "Memory", "Cost")]
_TOTALS = ("download_bytes", "cost_usd", "high_cost_usd")
_RANGE_RATIO = 1.25  # A cost is shown as a range only if high / low is above this.


def emit_plan(
    models: Sequence[str], tasks: "Sequence[Task]", workspace: Workspace, notes: Sequence[str] = ()
) -> None:
    from belcb.evaluation.plan import make_plan

    plan = make_plan(models, tasks, workspace)
    listed = [
        {
            "model": entry.model,
            "runs": entry.will_run,
            "datasets": entry.datasets,
            "items": entry.questions,
            **asdict(entry.needs),
        }
        for entry in plan.models
    ]
    value = {
        "models": listed,
        "totals": {"models": len(plan.running), **_sums(plan.running)},
        "totals_once_fixed": _sums(plan.models),
        "free_disk_bytes": plan.free_disk_bytes,
        "notes": list(notes),
        "to_fix": _to_fix(plan),
    }
    emit(value, plan_text(plan, notes))


def plan_text(plan: "Plan", notes: Sequence[str] = ()) -> str:
    from belcb.base.formatting import aligned

    table = aligned([_HEADER, *map(_row, plan.models)], numbers=_NUMERIC_COLUMNS)
    fixes = [f"- {problem}" for problem in _to_fix(plan)]
    ending = ["To fix:", *fixes] if fixes else ["There is nothing to fix."]
    blocks = ([table], notes, list(_totals(plan)), ending)
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _row(plan: "ModelPlan") -> list[str]:
    from belcb.base.formatting import NONE, gigabytes

    needs = plan.needs
    download = "none" if needs.memory_bytes else NONE  # A local model may be on disk already.
    if needs.download_bytes:
        download = gigabytes(needs.download_bytes)
    runs = "no" if needs.problems else "done"
    if plan.will_run:
        runs = "yes"
    return [
        plan.model,
        f"{plan.questions:,}" if plan.questions else NONE,
        needs.access or NONE,
        download,
        gigabytes(needs.memory_bytes) if needs.memory_bytes else NONE,
        needs.precision or NONE,
        needs.devices or NONE,
        _cost(needs.cost_usd, needs.high_cost_usd) if needs.cost_usd else NONE,
        runs,
    ]


def _cost(low: float, high: float) -> str:
    from belcb.providers.budget import dollars

    return f"{dollars(low)} to {dollars(high)}" if high > _RANGE_RATIO * low else dollars(low)


def _totals(plan: "Plan") -> Iterator[str]:
    from belcb.base.formatting import gigabytes
    from belcb.providers.budget import dollars

    download, low, high = _sums(plan.running).values()
    all_download, all_low, all_high = _sums(plan.models).values()
    yield f"Models to run: {len(plan.running)} of {len(plan.models)}."
    if all_download and plan.free_disk_bytes is not None:
        more = ""
        if all_download > download:
            more = f", or {gigabytes(all_download)} once all is fixed"
        free = gigabytes(plan.free_disk_bytes)
        yield f"Download: {gigabytes(download)}{more}. The disk has {free} free."
        if download > plan.free_disk_bytes:
            yield "To make room, the run will remove weights that it has downloaded and scored."
    if all_low:
        more = f", or {_cost(all_low, all_high)} once all is fixed" if all_low > low else ""
        line = f"Cost: {_cost(low, high)}{more}."
        if math.isfinite(plan.remaining_usd):
            line += f" The cap leaves {dollars(plan.remaining_usd)}."
        yield line
    if all_high > _RANGE_RATIO * all_low:
        yield "A range runs from bare answers to a model that thinks or explains first."
    if plan.safe_cap_usd:
        yield (
            "At its upper end the cap would stop a model. "
            f"--max-cost-usd {plan.safe_cap_usd} covers it."
        )


def _sums(plans: "Sequence[ModelPlan]") -> dict[str, float]:
    return {need: sum(getattr(plan.needs, need) for plan in plans) for need in _TOTALS}


def _to_fix(plan: "Plan") -> list[str]:
    problems = [problem for entry in plan.models for problem in entry.needs.problems]
    return list(dict.fromkeys(problems))
