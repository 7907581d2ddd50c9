"""`belcb push`: publish datasets and their card on the Hugging Face Hub."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, emit, note

app = typer.Typer()


@app.command()
def push(
    datasets: Annotated[
        list[str],
        typer.Argument(
            metavar="DIR...",
            help="Workspaces, dataset folders, editions or Hub ids. The first is the default.",
        ),
    ],
    repo: Annotated[str, typer.Argument(metavar="REPO", help="The Hub dataset, as org/name.")],
    tag: Annotated[str | None, Option(help="Tag the commit, such as v1.0.")] = None,
    private: Annotated[bool, Option("--private", help="Create the repository private.")] = False,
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
    from belcb.publishing.push import Target, push
    from belcb.publishing.release import read_editions
    from belcb.resources import SUBMITTED_RESULTS

    target = Target(repo, tag, private, pull_request, tuple(remove or ()), message, dry_run)
    target.check()
    if results and not results.is_dir():
        raise UserError(f"{results} is not a folder. Give --results a folder of result files.")
    editions = read_editions(datasets, ignore_audit=ignore_audit)
    if both := sorted(editions.keys() & target.remove):
        raise UserError(f"{both[0]} is both to be published and to be removed. Choose one.")
    done = push(editions, target, results or SUBMITTED_RESULTS, note)

    configs, lines = {}, []
    for config, edition in editions.items():
        dataset, audit = edition.dataset, edition.audit
        rows = {split: len(rows) for split, rows in dataset.splits.items()}
        configs[config] = {"rows": rows, "fingerprint": dataset.fingerprint, "audit": audit.passed}
        counts = " and ".join(f"{count} {split}" for split, count in rows.items())
        lines.append(f"{config}: {counts} rows, fingerprint {dataset.fingerprint}. {audit.verdict}")
    lines += [f"{size:>11,}  {path}" for path, size in done.files.items()]
    lines += [f"{'removed':>11}  {path}" for path in done.removed]
    if not (sent := done.sent):
        status, last = "dry-run", "These files load with `datasets`. Nothing was sent."
    elif not sent.changed:
        status, last = "unchanged", f"{sent.url} is up to date."
    elif pull_request:
        status, last = "pull-request", f"Opened {sent.url}"
    else:
        status, last = "published", f"Published {sent.url} as commit {sent.commit[:8]}."
    if sent and not pull_request:
        last += f" Tagged {tag}." if tag else ""
        last += f" Next: belcb eval MODEL --dataset {repo}"
    value = {
        "status": status,
        "repo": repo,
        "commit": sent and sent.commit,
        "url": sent and sent.url,
        "tag": tag,
        "configs": configs,
        "files": done.files,
        "removed": done.removed,
        "card": done.card,
    }
    emit(value, "\n".join([*lines, last]), as_json=as_json)
