from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from belcb.cli.common import AsJson, emit, note
from belcb.workspace import Workspace

app = typer.Typer(help="Have native speakers review a build, blind.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The workspace of a finished build.")]
Reviewer = Annotated[
    str, typer.Option(metavar="NAME", help="Who answered. A pseudonym will do; it stays private.")
]

_ROWS_SHOWN = 20


@app.command()
def export(
    folder: Folder,
    to: Annotated[
        Path, typer.Option(metavar="FILE", help="An .xlsx, a .csv, or a .json for Label Studio.")
    ],
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="A random N items, stratified by label and source."),
    ] = None,
    disputed: Annotated[
        bool, typer.Option("--disputed", help="The items that the validator objected to.")
    ] = False,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Only items that nobody has answered.")
    ] = False,
    validation: Annotated[
        bool, typer.Option("--validation", help="The validation split instead of the test split.")
    ] = False,
    reviewers: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="Split the items over N files.")
    ] = 1,
    overlap: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Put N items in every file. Default: a fifth."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives another sample and order.")] = 1,
    force: Annotated[bool, typer.Option("--force", help="Overwrite a filled sheet.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a blind review sheet, by default of the whole test split."""
    from belcb.review.exporting import Request, export

    request = Request(sample, disputed, unreviewed, validation, reviewers, overlap, seed, force)
    done = export(Workspace(folder), to, request)
    lines = [f"Wrote {path}: {count} items." for path, count in done.sheets.items()]
    lines += [f"Wrote {path}." for path in done.beside]
    if reviewers > 1:
        lines.append(f"{done.items} items in all, {done.overlap} of them in every file.")
    if sample and sample > done.items:
        lines.append(f"There are only {done.items} such items, so all were taken.")
    if not done.random_sample:
        lines.append("This is no random sample of the test split: it will not count in agreement.")
    lines.append(f"Next: belcb review import {folder} FILE --reviewer NAME")
    emit(asdict(done), "\n".join(lines), as_json=as_json)


@app.command("import")
def import_(
    folder: Folder,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A filled sheet, or Label Studio's JSON export.")
    ],
    reviewer: Reviewer,
    add: Annotated[
        bool, typer.Option("--add", help="Keep this reviewer's earlier answers to blank rows.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Read and report, but record nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Record a reviewer's answers. The next build applies them.

    Exits with 1 if some rows cannot be read; the others are recorded.
    """
    from belcb.errors import UserError
    from belcb.review.importing import import_file

    done = import_file(Workspace(folder), file, reviewer, add=add, dry_run=dry_run)
    others = {
        "rows left blank": done.blank,
        "annotations skipped or empty": done.skipped,
        "answers set aside": len(done.set_aside),
        "unreadable": len(done.unreadable),
    }
    lines = [
        f"Answers: {done.answers} ({done.new} new, {done.changed} changed, "
        f"{done.unchanged} as before).",
        *(f"{words.capitalize()}: {count}." for words, count in others.items() if count),
        *(f"  {row}" for row in _first(done.set_aside) + done.unreadable),
        *done.warnings,
        "Nothing was recorded." if dry_run else _apply_next(folder),
    ]
    emit(asdict(done), "\n".join(lines), as_json=as_json)
    if done.unreadable:
        more = f" (and {len(done.unreadable) - 1} more)" if done.unreadable[1:] else ""
        raise UserError(f"{done.unreadable[0]}{more}. Mend the file and import it again.")


@app.command()
def withdraw(folder: Folder, reviewer: Reviewer, as_json: AsJson = False) -> None:
    """Stop counting a reviewer's answers, such as those imported under a wrong name."""
    from belcb.review.importing import withdraw

    count = withdraw(Workspace(folder), reviewer)
    text = f"Answers withdrawn: {count}.\n{_apply_next(folder)}"
    emit({"withdrawn": count}, text, as_json=as_json)


@app.command()
def status(
    folder: Folder,
    answers: Annotated[
        bool, typer.Option("--answers", help="List objections and comments, with reviewers' names.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Coverage, agreement with the labels, and agreement between reviewers."""
    from belcb.review.summary import status

    found = status(Workspace(folder), with_answers=answers)
    lines = list(found["findings"])
    if answers:
        note("This list names reviewers. Keep it private.")
        lines += _remarks(found["details"])
    if not found["applied"]:
        lines.append(f"The dataset does not reflect these answers yet. {_apply_next(folder)}")
    elif not found["answers"]:
        lines.append(f"Next: belcb review export {folder} --to review.xlsx --sample 100")
    emit(found, "\n".join(lines), as_json=as_json)


def _remarks(details: list[dict[str, Any]]) -> list[str]:
    lines = ["Reviewers: " + ", ".join(sorted({answer["reviewer"] for answer in details}))]
    last = None
    for a in details:
        if a["comment"] or a["label"] != a["item_label"] or a["natural"] is False:
            if a["id"] != last:
                lines.append(f"{a['id']} ({a['item_label']}; {a['status']}) {a['hypothesis']}")
            last = a["id"]
            said = [
                a["label"],
                "unnatural" if a["natural"] is False else "",
                "set aside" if a["set_aside"] else "",
                a["comment"] and repr(a["comment"]),
            ]
            lines.append(f"  {a['reviewer']}: {', '.join(filter(None, said))}")
    return lines


def _first(rows: list[str]) -> list[str]:
    more = len(rows) - _ROWS_SHOWN
    return rows[:_ROWS_SHOWN] + ([f"and {more} more; --json lists all"] if more > 0 else [])


def _apply_next(folder: Path) -> str:
    return f"Next: belcb build EDITION|CONFIG --out {folder}"
