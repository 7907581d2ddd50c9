"""From articles to a dataset: `belcb sample`, `build` and `audit`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import belcb
from belcb.base.errors import UserError
from belcb.base.paths import DEFAULT_OUT, Workspace
from belcb.building.options import Spending
from belcb.cli.common import Out, as_json, command, emit, note
from belcb.data.items import Passage

if TYPE_CHECKING:
    from belcb.building.pipeline import Built
    from belcb.providers.broker import CostEstimate
    from belcb.providers.budget import Budget

app = typer.Typer()


@command(app)
def sample(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="CONFIG|FILE", help="A .toml config, a file of articles, or a folder of .txt."
        ),
    ],
    out: Out = DEFAULT_OUT,
) -> None:
    """Print the passages that a build would use, as JSON lines. For a file: every usable one.

    What live sources fetch is saved in the workspace, so a build there gets the same passages.
    """
    from belcb.base.journal import Journal
    from belcb.building.config import load_config
    from belcb.building.corpus.sampling import Sample, sample_passages
    from belcb.recipes import RECIPES

    if not source.exists():
        raise UserError(f"{source} does not exist. Name a .toml config, a file or a folder.")
    if source.suffix.lower() == ".toml":
        config = load_config(source)
        if not config.sources:
            raise UserError(f"{source} has no [[sources]]: its recipe writes its own premises.")
        has_live_source = any(table.kind != "files" for table in config.sources)
        path = Workspace(out).journal
        with Journal(path if has_live_source or path.exists() else None) as journal:
            sampled = sample_passages(
                config.sources, config.seed, journal, find=RECIPES[config.recipe].find
            )
        passages: Iterator[Passage] = chain(*sampled.passages.values())
    else:
        sampled = Sample()
        passages = sampled.every_passage(source)
    lines = ({"text": passage.text, **asdict(passage.origin)} for passage in passages)
    if as_json.get():
        emit({"passages": list(lines), "counts": sampled.counts}, "")
        return
    for line in lines:
        print(json.dumps(line, ensure_ascii=False))
    note(", ".join(f"{name}: {count}" for name, count in sampled.counts.items()))


@command(app)
def build(
    spec: Annotated[
        str,
        typer.Argument(
            metavar="EDITION|CONFIG", help="An edition's name or folder, or a TOML file."
        ),
    ],
    spending: Spending,
    wait: Annotated[
        bool, typer.Option(help="Wait for batches, or exit now and collect them on the next run.")
    ] = True,
) -> None:
    """Build a dataset, or resume a build.

    Exits with 3 while replies are awaited from exchange files or a batch: run it again then.
    """
    from belcb.building.config import Config
    from belcb.building.estimate import estimate_round
    from belcb.building.spec import broker_for, resolve

    workspace = Workspace(spending.out)
    if not spending.dry_run:
        built = belcb.build(spec, spending.out, wait=wait, max_cost_usd=spending.max_cost_usd)
        emit(*_summary(built, workspace))
        return
    source = resolve(spec)
    with broker_for(source, workspace, spending.max_cost_usd, dry_run=True) as broker:
        stages = estimate_round(source, broker) if isinstance(source, Config) else []
        emit(*dry_run_summary(stages, broker.budget))


def _summary(built: "Built", workspace: Workspace) -> tuple[object, str]:
    dataset = built.dataset
    funnel = dataset.provenance.funnel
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


def dry_run_summary(stages: "list[CostEstimate]", budget: "Budget") -> tuple[object, str]:
    """Return a dry run's JSON value and its text."""
    rows = [asdict(stage) for stage in stages]
    amounts = ("requests", "input_tokens", "output_tokens", "cost_usd")
    total = {amount: sum(row[amount] for row in rows) for amount in amounts}
    lines = [
        f"{row['stage']:<9}{row['requests']:>7} requests {row['input_tokens']:>10,} tokens in "
        f"{row['output_tokens']:>10,} out  ${row['cost_usd']:<8.2f}{row['model']}".rstrip()
        for row in (*rows, {"stage": "total", "model": "", **total})
    ]
    lines.append("Nothing was sent. Tokens are estimates; retries and top-ups come on top.")
    for model in dict.fromkeys(stage.model for stage in stages if stage.price_is_assumed):
        lines.append(f"{model} has no listed price, and counts at its vendor's highest.")
    spent = budget.spent + budget.lost  # The estimate covers open batches itself.
    if total["cost_usd"] and total["cost_usd"] + spent > budget.cap:
        lead = f"With the ${spent:.2f} already spent, this" if spent else "This"
        lines.append(f"{lead} is above max_cost_usd, so it will stop at ${budget.cap:.2f}.")
    return {"status": "dry-run", "stages": rows, **total}, "\n".join(lines)


@command(app)
def audit(
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="EDITION|DIR", help="An edition, a workspace, a dataset folder or a Hub id."
        ),
    ] = str(DEFAULT_OUT),
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the worst items to name.")
    ] = 10,
) -> None:
    """Check balance, duplicates, leakage and shortcuts to the label. Exits 1 if a gate fails."""
    from belcb.building.audit import audit as run_audit
    from belcb.data.load import load_dataset

    report = run_audit(load_dataset(dataset), worst)
    emit(report.to_json(), report.text())
    if not report.passed:
        raise typer.Exit(1)
