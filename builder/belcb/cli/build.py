import math
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from belcb.cli.common import AsJson, DryRun, MaxCost, Out, emit
from belcb.paths import DEFAULT_OUT, Workspace

if TYPE_CHECKING:
    from belcb.pipeline import Built
    from belcb.providers.broker import StageEstimate
    from belcb.providers.budget import Budget

app = typer.Typer()


@app.command()
def build(
    spec: Annotated[
        str,
        typer.Argument(
            metavar="EDITION|CONFIG", help="An edition's name or folder, or a TOML file."
        ),
    ],
    out: Out = DEFAULT_OUT,
    max_cost_usd: MaxCost = None,
    dry_run: DryRun = False,
    wait: Annotated[
        bool, typer.Option(help="Wait for batches, or exit now and collect them on the next run.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Build a dataset, or resume a build.

    Exits with 3 while replies are awaited from exchange files or a batch: run it again then.
    """
    from belcb import pipeline

    workspace = Workspace(out)
    if dry_run:
        with pipeline.broker_for(spec, workspace, max_cost_usd, dry_run=True) as broker:
            emit(*estimated(pipeline.estimate(spec, broker), broker.budget), as_json=as_json)
    else:
        built = pipeline.build(spec, workspace, wait=wait, max_cost_usd=max_cost_usd)
        emit(*_summary(built, workspace), as_json=as_json)


def _summary(built: "Built", workspace: Workspace) -> tuple[object, str]:
    dataset, funnel = built.dataset, built.dataset.provenance.funnel
    sources = Counter(row["source"] for row in dataset.test)
    lines = [f"{count:>7}  {step}" for step, count in funnel.steps()]
    lines += [
        "Test items by source: " + ", ".join(f"{name} {n}" for name, n in sorted(sources.items())),
        *dataset.provenance.warnings,
        f"{built.requests} requests sent; ${built.spent_usd:.2f} spent in this workspace.",
        built.audit.verdict,
        f"Wrote {workspace.dataset}. Next: belcb eval MODEL --dataset {workspace.root}",
    ]
    summary = {
        "status": "done",
        "dataset": workspace.dataset,
        "name": dataset.name,
        "fingerprint": dataset.fingerprint,
        "rows": funnel.selected,
        "sources": sources,
        "funnel": funnel.model_dump(),
        "warnings": dataset.provenance.warnings,
        "requests": built.requests,
        "cost_usd": built.spent_usd,
        "audit": built.audit.to_json(),
    }
    return summary, "\n".join(lines)


def estimated(found: "list[StageEstimate]", budget: "Budget") -> tuple[object, str]:
    """What a dry run prints."""
    stages = [{"stage": s.stage, "model": s.model, **asdict(s.estimate)} for s in found]
    total = {
        key: sum(getattr(s.estimate, key) for s in found)
        for key in ("requests", "input_tokens", "output_tokens")
    }
    costs = [s.estimate.cost_usd for s in found]
    cost = None if None in costs else sum(filter(None, costs))
    lines = [
        f"{s['stage']:<9}{s['requests']:>7} requests {s['input_tokens']:>10,} tokens in "
        f"{s['output_tokens']:>10,} out  {_dollars(s['cost_usd']):>9}  {s['model']}".rstrip()
        for s in (*stages, {"stage": "total", "model": "", **total, "cost_usd": cost})
    ]
    lines.append("Nothing was sent. Tokens are estimates; retries and top-ups come on top.")
    for model in dict.fromkeys(s.model for s in found if s.estimate.price_is_assumed):
        lines.append(f"{model} has no listed price, and counts at its vendor's highest.")
    spent = budget.spent + budget.lost  # The estimate covers open batches itself.
    if cost is None and budget.cap < math.inf:
        lines.append("A model has no price, so max_cost_usd cannot be kept.")
    elif cost and cost + spent > budget.cap:
        lead = f"With the ${spent:.2f} already spent, this" if spent else "This"
        lines.append(f"{lead} is above max_cost_usd, so it will stop at ${budget.cap:.2f}.")
    return {"status": "dry-run", "stages": stages, **total, "cost_usd": cost}, "\n".join(lines)


def _dollars(cost: float | None) -> str:
    return "no price" if cost is None else f"${cost:.2f}"
