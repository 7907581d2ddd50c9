"""`--dry-run`: a plan, for a person or a program."""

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
_TOTALS = ("download_bytes", "cost_usd", "high_cost_usd")
_WIDE = 1.25  # Costs that differ by less are one figure.


def emit_plan(
    models: Sequence[str], tasks: "Sequence[Task]", workspace: Workspace, notes: Sequence[str] = ()
) -> None:
    from belcb.evaluation.plan import make_plan

    plan = make_plan(models, tasks, workspace)
    listed = [
        {"model": one.model, "runs": one.will_run, "datasets": one.datasets, "items": one.questions}
        | asdict(one.needs)
        for one in plan.models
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

    table = aligned([_HEADER, *map(_row, plan.models)], numbers=(1, 3, 4, 7))
    fixes = [f"- {problem}" for problem in _to_fix(plan)]
    ending = ["To fix:", *fixes] if fixes else ["There is nothing to fix."]
    return "\n\n".join(
        "\n".join(lines) for lines in ([table], notes, _totals(plan), ending) if lines
    )


def _row(plan: "ModelPlan") -> list[str]:
    from belcb.base.formatting import NONE, gigabytes

    needs = plan.needs
    cells = [
        plan.questions and f"{plan.questions:,}",
        needs.access,
        gigabytes(needs.download_bytes) if needs.download_bytes else needs.memory_bytes and "none",
        needs.memory_bytes and gigabytes(needs.memory_bytes),
        needs.precision,
        needs.devices,
        needs.cost_usd and _cost(needs.cost_usd, needs.high_cost_usd),
    ]
    runs = "yes" if plan.will_run else "no" if needs.problems else "done"
    return [plan.model, *(str(cell or NONE) for cell in cells), runs]


def _cost(low: float, high: float) -> str:
    from belcb.providers.budget import dollars

    return f"{dollars(low)} to {dollars(high)}" if high > _WIDE * low else dollars(low)


def _totals(plan: "Plan") -> Iterator[str]:
    from belcb.base.formatting import gigabytes
    from belcb.providers.budget import dollars

    download, low, high = _sums(plan.running).values()
    all_download, all_low, all_high = _sums(plan.models).values()
    yield f"Models to run: {len(plan.running)} of {len(plan.models)}."
    if all_download and plan.free_disk_bytes is not None:
        more = f", or {gigabytes(all_download)} once all is fixed" * (all_download > download)
        free = gigabytes(plan.free_disk_bytes)
        yield f"Download: {gigabytes(download)}{more}. The disk has {free} free."
        if download > plan.free_disk_bytes:
            yield "To make room, the run will remove weights that it has downloaded and scored."
    if all_low:
        more = f", or {_cost(all_low, all_high)} once all is fixed" * (all_low > low)
        left = f" The cap leaves {dollars(plan.remaining_usd)}." * math.isfinite(plan.remaining_usd)
        yield f"Cost: {_cost(low, high)}{more}.{left}"
    if all_high > _WIDE * all_low:
        yield "A range runs from bare answers to a model that thinks or explains first."
    if plan.safe_cap_usd:
        yield (
            "At its upper end the cap would stop a model. "
            f"--max-cost-usd {plan.safe_cap_usd} covers it."
        )


def _sums(plans: "Sequence[ModelPlan]") -> dict[str, float]:
    return {need: sum(getattr(plan.needs, need) for plan in plans) for need in _TOTALS}


def _to_fix(plan: "Plan") -> list[str]:
    return list(dict.fromkeys(problem for one in plan.models for problem in one.needs.problems))
