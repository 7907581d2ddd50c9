"""Handing datasets and results to others: `belcb push`, `submit` and `export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from belcb.base.errors import UserError
from belcb.cli.common import command, emit
from belcb.data.items import LABELS
from belcb.data.names import expand_all
from belcb.evaluation.options import DEFAULT_METHOD, DEFAULT_PROMPT, Options
from belcb.publishing.options import PushOptions, SubmitOptions

if TYPE_CHECKING:
    from belcb.publishing.store import ResultStore

app = typer.Typer()

_OUTCOMES = {
    "dry-run": "These files load with `datasets`. Nothing was sent.",
    "unchanged": "{url} is up to date.",
    "pull-request": "Opened {url}",
    "published": "Published {url} as commit {commit:.8}.",
}


@command(app)
def push(
    *,
    datasets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DIR...",
            help="Workspaces, folders, editions, twins, Hub ids or all. The first is the default.",
        ),
    ] = None,
    repo: Annotated[str, typer.Argument(metavar="REPO", help="The Hub dataset, as org/name.")],
    options: PushOptions,
) -> None:
    """Publish data and card in one commit. Each dataset becomes a config of the repository."""
    from belcb.publishing.push import push

    if not datasets:  # A lone argument goes to REPO, whichever of the two it was meant as.
        raise typer.BadParameter("name a dataset and a repository, as in: belcb push out org/name")
    outcome = push(datasets, repo, options)
    lines = []
    for name, config in outcome["configs"].items():
        rows = " and ".join(f"{count} {split}" for split, count in config["rows"].items())
        fingerprint = config["fingerprint"]
        lines.append(f"{name}: {rows} rows, fingerprint {fingerprint}. {config['verdict']}")
    lines += [f"{size:>11,}  {path}" for path, size in outcome["files"].items()]
    lines += [f"{'removed':>11}  {path}" for path in outcome["removed"]]
    last = _OUTCOMES[outcome["status"]].format(**outcome)
    if outcome["private"]:
        last += " It is private until you push with --public."
    if outcome["status"] in ("published", "unchanged"):
        if options.tag:
            last += f" Tagged {options.tag}."
        last += f" Next: belcb eval MODEL --dataset {repo}"
    emit(outcome, "\n".join([*lines, last]))


@command(app)
def submit(
    options: SubmitOptions,
    results: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RESULT...", help="Result files, workspaces or `accelerate launch` outputs."
        ),
    ] = None,
) -> None:
    """Check results, and add them to results/ or to a Hub dataset."""
    from belcb.publishing import submit as submitting
    from belcb.publishing.store import checkout, repository

    if bool(results) == (options.check or options.refresh):
        raise UserError("Either name results to submit, or pass --check or --refresh alone.")
    if options.repo and (options.folder or options.dataset):
        raise UserError("--repo has its own results and datasets. Drop --results and --dataset.")
    results_by_file = {}
    for path in results or ():
        results_by_file.update(submitting.find_results(path))
    writes = not options.dry_run and (options.refresh or not options.check)
    if options.repo:
        store = repository(options.repo, writes=writes)
    else:
        store = checkout(options.folder, options.dataset, only=bool(results))
    if results:
        outcome = submitting.submit(store, results_by_file, options)
        lines = _submit_lines(outcome, store)
    else:
        outcome = submitting.check(store, refresh=writes, pull_request=options.pull_request)
        lines = _check_lines(outcome, store.shown(store.readme))
    if outcome["url"]:
        lines.append(f"See {outcome['url']}")
    emit(outcome, "\n".join(lines))
    if outcome.get("faults"):
        raise typer.Exit(1)


def _submit_lines(outcome: dict[str, Any], store: "ResultStore") -> list[str]:
    line = "{model} on {edition}: accuracy {metrics[accuracy]:.4f}, verified."
    lines = [line.format(**result) for result in outcome["results"]]
    for edition in sorted({result["edition"] for result in outcome["results"]}):
        if not store.shows(edition):
            lines.append(f"{store.shown(store.readme)} has no table for {edition}.")
    verb = "Would write" if outcome["status"] == "dry-run" else "Wrote"
    lines += [f"{verb} {path}" for path in outcome["changed"]]
    if outcome["status"] == "unchanged" or not outcome["changed"]:
        lines.append("Already submitted: nothing changed.")
    elif not store.remote and not store.tables():
        lines.append("This folder has no leaderboard. To join the benchmark's, submit in a clone.")
    elif outcome["status"] == "submitted" and not outcome["url"]:
        lines.append("Next: commit these files and open a pull request.")
    return lines


def _check_lines(outcome: dict[str, Any], readme: str) -> list[str]:
    tables = ", ".join(outcome["tables"])
    refreshed = ", ".join(outcome["refreshed"])
    state = f"Refreshed: {refreshed}." if refreshed else "All are current."
    last = f"Tables in {readme}: {tables}. {state}" if tables else f"{readme} has no results table."
    return [f"Results verified: {outcome['results']}.", *(outcome["faults"] or [last])]


@command(app)
def export(
    datasets: Annotated[
        list[str], typer.Argument(metavar="DATASET...", help="As for `belcb eval --dataset`.")
    ],
    folder: Annotated[Path, Option("--to", help="The folder to write to.", metavar="DIR")],
    prompt: Annotated[str, Option(help="As for `belcb eval`.")] = DEFAULT_PROMPT,
    method: Annotated[str, Option(help="As for `belcb eval`.")] = DEFAULT_METHOD,
    repo: Annotated[
        str | None,
        Option(
            help="The pushed dataset that the lighteval task reads, as org/name or a folder. "
            "Default: the one that was given, or for core and its parts a checkout's dataset/."
        ),
    ] = None,
) -> None:
    """Write rows with their whole prompt, and tasks for lm-eval, inspect-ai and lighteval."""
    from belcb.data.load import load_dataset
    from belcb.evaluation.harnesses.export import (
        LIGHTEVAL_FILE,
        export,
        export_for_lighteval,
        hub_location,
    )

    options = Options.checked(prompt=prompt, method=method)
    loaded = list(map(load_dataset, expand_all(datasets)))
    exports = export(loaded, folder, options)
    tasks = [entry["task"] for entry in exports]
    scripts = " ".join(f"{task}.py" for task in tasks)
    quoted = shlex.quote(str(folder))
    lines = [
        *(f"{entry['dataset']}: {entry['rows']} rows in {entry['files'][0]}" for entry in exports),
        "\nlm_eval --model hf --model_args pretrained=MODEL,dtype=float32,add_bos_token=False "
        f"--apply_chat_template --include_path {quoted} --tasks {','.join(tasks)}",
        f"(cd {quoted} && inspect eval {scripts} --model hf/MODEL -M dtype=float32)",
    ]
    # One lighteval task file reads from one repository, at one revision.
    sources = {(repo, None) if repo else hub_location(dataset) for dataset in loaded}
    source = sources.pop() if len(sources) == 1 else None
    if (prompt, method) != (DEFAULT_PROMPT, DEFAULT_METHOD):
        lines.append("There is no lighteval task: a pushed dataset holds only the default prompt.")
    elif any(len(dataset.labels) < len(LABELS) for dataset in loaded):
        lines.append("There is no lighteval task: it needs three labels.")
    elif not source:
        lines.append("For a lighteval task, push the data and name its repository with --repo.")
    else:
        address, revision = source
        names = export_for_lighteval(loaded, folder, address, revision)
        for entry in exports:
            entry["files"].append(str(folder / LIGHTEVAL_FILE))
        lines += [
            'lighteval accelerate "model_name=MODEL,dtype=float32,batch_size=1,'
            f'add_special_tokens=False" {",".join(names)} --custom-tasks {quoted}/{LIGHTEVAL_FILE}',
            f"The lighteval task reads the pushed dataset `{address}`. Name another with --repo.",
        ]
    if method != DEFAULT_METHOD:
        lines.append("inspect-ai cannot weigh whole words, so its task reads the written answer.")
    emit(exports if len(exports) > 1 else exports[0], "\n".join(lines))
