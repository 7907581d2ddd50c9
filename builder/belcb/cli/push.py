"""`belcb push`: publish datasets and their card on the Hugging Face Hub."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, emit

app = typer.Typer()
_OUTCOMES = {
    "dry-run": "These files load with `datasets`. Nothing was sent.",
    "unchanged": "{url} is up to date.",
    "pull-request": "Opened {url}",
    "published": "Published {url} as commit {commit:.8}.",
}


@app.command()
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
    tag: Annotated[str | None, Option(help="Tag the commit, such as v1.0.")] = None,
    private: Annotated[
        bool | None,
        Option(
            "--private/--public", help="A new repository is private until a push with --public."
        ),
    ] = None,
    pull_request: Annotated[bool, Option("--pr", help="Open a pull request instead.")] = False,
    remove: Annotated[
        list[str] | None, Option(help="A config that may leave the repository.", metavar="CONFIG")
    ] = None,
    ignore_audit: Annotated[
        bool, Option("--ignore-audit", help="Publish although the audit fails.")
    ] = False,
    results: Annotated[
        Path | None,
        Option(help="The results for the card. Default: the submitted ones.", metavar="DIR"),
    ] = None,
    message: Annotated[str | None, Option(help="The commit message.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything, with no token, and send nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Publish data and card in one commit. Each dataset becomes a config of the repository."""
    from belcb.errors import UserError
    from belcb.paths import SUBMITTED_RESULTS
    from belcb.publishing.push import Target, push

    if not datasets:  # A lone argument goes to REPO, whichever of the two it was meant as.
        raise typer.BadParameter("name a dataset and a repository, as in: belcb push out org/name")
    target = Target(repo, tag, private, pull_request, tuple(remove or ()), message, dry_run)
    if results and not results.is_dir():
        raise UserError(f"{results} is not a folder. Give --results a folder of result files.")
    done = push(datasets, target, results or SUBMITTED_RESULTS, ignore_audit=ignore_audit)
    lines = []
    for name, config in done["configs"].items():
        rows = " and ".join(f"{count} {split}" for split, count in config["rows"].items())
        lines += [f"{name}: {rows} rows, fingerprint {config['fingerprint']}. {config['verdict']}"]
    lines += [f"{size:>11,}  {path}" for path, size in done["files"].items()]
    lines += [f"{'removed':>11}  {path}" for path in done["removed"]]
    last = _OUTCOMES[done["status"]].format(**done)
    if done["private"]:
        last += " It is private until you push with --public."
    if not (dry_run or pull_request):
        last += f"{f' Tagged {tag}.' if tag else ''} Next: belcb eval MODEL --dataset {repo}"
    emit(done, "\n".join([*lines, last]), as_json=as_json)
