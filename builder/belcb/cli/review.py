"""`belcb review`: sending items to native speakers, and recording their answers."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.base.wording import counted
from belcb.building.options import ExportOptions
from belcb.cli.common import command, emit, note
from belcb.cli.edition import Edition, require_edition

app = typer.Typer(help="Have native speakers review a build, blind.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The workspace of a finished build.")]

_MAX_PHONE_ITEMS = 60  # A longer review page draws a warning.


@command(app)
def export(
    folder: Folder,
    to: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="An .html page for a phone; .xlsx or .csv; .json for Label Studio."
        ),
    ],
    request: ExportOptions,
) -> None:
    """Write a blind review page or sheet, by default of the whole test split."""
    from belcb.building.review.sheets import export

    outcome = export(Workspace(folder), to, request)
    sheets = outcome["sheets"]
    lines = [f"Wrote {path}: {counted(count, 'item')}." for path, count in sheets.items()]
    lines += [f"Wrote {path}." for path in outcome["beside"]]
    if request.reviewers > 1:
        lines.append(
            f"{outcome['items']} items in all, {outcome['overlap']} of them in every file."
        )
    if request.sample and request.sample > outcome["items"]:
        lines.append(f"There are only {outcome['items']} such items, so all were taken.")
    if not outcome["random_sample"]:
        lines.append("This is no random sample of the test split: it will not count in agreement.")
    is_page = to.suffix.lower() == ".html"
    if is_page and max(outcome["sheets"].values()) > _MAX_PHONE_ITEMS:
        lines.append("Few will finish so many items on a phone. Try --sample 30.")
    files = "FILE..." if is_page else "FILE --reviewer NAME"
    emit(outcome, "\n".join([*lines, f"Next: belcb review import {folder} {files}"]))


@command(app, "import")
def import_(
    folder: Folder,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="A page's saved files, any text with pasted answers, or - for standard input. "
            "Or one filled sheet, or Label Studio's JSON export.",
        ),
    ],
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who answered; a sheet needs it. A pseudonym will do."),
    ] = None,
    add: Annotated[
        bool,
        typer.Option("--add/--replace", help="Keep or withdraw earlier answers to blank rows."),
    ] = True,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Read and report, but record nothing.")
    ] = False,
) -> None:
    """Record reviewers' answers. The next build applies them.

    Exits with 1 if some rows or texts cannot be read; the others are recorded.
    """
    from belcb.building.review.importing import import_files

    outcome = import_files(Workspace(folder), files, reviewer, add=add, dry_run=dry_run)
    counts = {
        "rows left blank": outcome.blank,
        "annotations skipped or empty": outcome.skipped,
        "answers replaced by later ones": len(outcome.replaced),
        "answers set aside": len(outcome.set_aside),
        "unreadable": len(outcome.unreadable),
    }
    lines = [
        f"Answers: {outcome.answers} ({outcome.new} new, {outcome.changed} changed, "
        f"{outcome.unchanged} as before).",
    ]
    if outcome.codes:
        lines.append(f"From the page: {', '.join(outcome.codes)}.")
    lines += [f"{name.capitalize()}: {count}." for name, count in counts.items() if count]
    lines += [f"  {row}" for row in outcome.replaced + outcome.set_aside + outcome.unreadable]
    lines += outcome.warnings
    if dry_run:
        lines.append("Nothing was recorded.")
    elif outcome.answers or outcome.withdrawn or not outcome.unreadable:
        lines.append(_apply_next(folder))
    emit(asdict(outcome), "\n".join(lines))
    if outcome.unreadable:
        more = f" (and {len(outcome.unreadable) - 1} more)" if len(outcome.unreadable) > 1 else ""
        raise UserError(f"{outcome.unreadable[0]}{more}. Fix it, or ask for it again.")


@command(app)
def withdraw(
    folder: Folder,
    reviewer: Annotated[
        str, typer.Option(metavar="NAME", help="A name, or a code from `review status`.")
    ],
) -> None:
    """Stop counting a reviewer's answers, such as careless ones or those under a wrong name."""
    from belcb.building.review.importing import withdraw

    count = withdraw(Workspace(folder), reviewer)
    text = f"Answers withdrawn: {count}.\n{_apply_next(folder)}"
    emit({"withdrawn": count}, text)


@command(app)
def fix(
    folder: Folder,
    item: Annotated[str, typer.Argument(metavar="ID", help="The item's id.")],
    hypothesis: Annotated[str, typer.Option(metavar="TEXT", help="Its new hypothesis.")],
    reader: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL",
            help="Who judges it in an edition; repeat it for each reader that the edition needs. "
            "Default: those last named, or exchange files. A config uses its own validators.",
        ),
    ] = None,
) -> None:
    """Correct a hypothesis. Its group counts again once a build has had it judged afresh."""
    from belcb.building.review.corrections import fix

    outcome = fix(Workspace(folder), item, hypothesis, reader or ())
    lines = [f"{old} is now {new}." for old, new in outcome.ids.items()]
    readers = " and ".join(outcome.readers)
    lines.append(f"To be judged by a config's validators, or in an edition by {readers}.")
    if outcome.still_rejected:
        lines.append(
            f"The group stays out, since reviewers rejected {', '.join(outcome.still_rejected)}. "
            "Correct those, or have more people answer."
        )
    emit(asdict(outcome), "\n".join([*lines, _apply_next(folder)]))


@command(app)
def publish(folder: Folder, edition: Edition) -> None:
    """Store people's agreement with an edition, as its board's human baseline. No row changes."""
    from belcb.building.review.saving import publish

    edition_folder = require_edition(edition)
    summary = publish(Workspace(folder), edition_folder)
    last = f"Wrote {edition_folder.review}. Commit it only if people answered."
    emit(summary, "\n".join([*summary["findings"], last]))


@command(app)
def status(
    folder: Folder,
    answers: Annotated[
        bool, typer.Option("--answers", help="List objections and comments, with reviewers' names.")
    ] = False,
) -> None:
    """Coverage, agreement with the labels and between reviewers, and each reviewer's agreement."""
    from belcb.building.review.status import status

    summary = status(Workspace(folder), with_answers=answers)
    lines = [*summary["findings"], *_agreement_table(summary["by_reviewer"])]
    if answers:
        note("This list names reviewers. Keep it private.")
        lines += _remarks(summary["details"])
    if not summary["applied"]:
        lines.append(f"The dataset does not reflect these answers yet. {_apply_next(folder)}")
    elif not summary["answers"]:
        lines.append(f"Next: belcb review export {folder} --to review.html --sample 30")
    emit(summary, "\n".join(lines))


def _agreement_table(reviewers: list[dict[str, Any]]) -> list[str]:
    if not reviewers:
        return []
    rows = [["Agreement of", "on random items", "on chosen items", "with other people"]]
    for reviewer in reviewers:
        shares = (reviewer[key] for key in ("random", "chosen", "others"))
        cells = [f"{s['value']:.0%} of {s['n']}" if s["n"] else "-" for s in shares]
        name = reviewer.get("name", "")
        rows.append([reviewer["code"], *cells, "" if name == reviewer["code"] else name])
    return ["".join(f"{cell:<19}" for cell in row).rstrip() for row in rows]


def _remarks(details: list[dict[str, Any]]) -> list[str]:
    """List the answers that object or comment, under a heading for each item."""
    lines = []
    for heading, answers in groupby(filter(_is_remark, details), _item_heading):
        lines.append(heading)
        lines += map(_answer_line, answers)
    return lines


def _is_remark(answer: dict[str, Any]) -> bool:
    objects = answer["label"] != answer["item_label"] or answer["natural"] is False
    return objects or bool(answer["comment"])


def _item_heading(answer: dict[str, Any]) -> str:
    item_label = _rated(answer["item_label"], answer["item_rating"])
    return f"{answer['id']} ({item_label}; {answer['status']}) {answer['hypothesis']}"


def _answer_line(answer: dict[str, Any]) -> str:
    parts = []
    if label := _rated(answer["label"], answer["rating"]):
        parts.append(label)
    if answer["natural"] is False:
        parts.append("unnatural")
    if answer["set_aside"]:
        parts.append("set aside")
    if answer["replaced"]:
        parts.append("since replaced")
    if answer["comment"]:
        parts.append(repr(answer["comment"]))
    return f"  {answer['reviewer']}: {', '.join(parts)}"


def _rated(label: str, rating: float | None) -> str:
    return label if rating is None else f"{label} {rating:+.2g}"


def _apply_next(folder: Path) -> str:
    return f"Next: belcb build EDITION|CONFIG --out {folder}"
