from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.building.options import ExportOptions
from belcb.cli.common import command, emit, note
from belcb.cli.edition import Edition, find

app = typer.Typer(help="Have native speakers review a build, blind.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The workspace of a finished build.")]

_LONG_PAGE = 60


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

    done = export(Workspace(folder), to, request)
    lines = [f"Wrote {path}: {count} items." for path, count in done["sheets"].items()]
    lines += [f"Wrote {path}." for path in done["beside"]]
    if request.reviewers > 1:
        lines.append(f"{done['items']} items in all, {done['overlap']} of them in every file.")
    if request.sample and request.sample > done["items"]:
        lines.append(f"There are only {done['items']} such items, so all were taken.")
    if not done["random_sample"]:
        lines.append("This is no random sample of the test split: it will not count in agreement.")
    is_page = to.suffix.lower() == ".html"
    if is_page and max(done["sheets"].values()) > _LONG_PAGE:
        lines.append("Few will finish so many items on a phone. Try --sample 30.")
    files = "FILE..." if is_page else "FILE --reviewer NAME"
    emit(done, "\n".join([*lines, f"Next: belcb review import {folder} {files}"]))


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

    done = import_files(Workspace(folder), files, reviewer, add=add, dry_run=dry_run)
    others = {
        "rows left blank": done.blank,
        "annotations skipped or empty": done.skipped,
        "answers replaced by later ones": len(done.replaced),
        "answers set aside": len(done.set_aside),
        "unreadable": len(done.unreadable),
    }
    lines = [
        f"Answers: {done.answers} ({done.new} new, {done.changed} changed, "
        f"{done.unchanged} as before).",
        *([f"From the page: {', '.join(done.codes)}."] if done.codes else []),
        *(f"{words.capitalize()}: {count}." for words, count in others.items() if count),
        *(f"  {row}" for row in done.replaced + done.set_aside + done.unreadable),
        *done.warnings,
    ]
    if dry_run:
        lines.append("Nothing was recorded.")
    elif done.answers or done.withdrawn or not done.unreadable:
        lines.append(_apply_next(folder))
    emit(asdict(done), "\n".join(lines))
    if done.unreadable:
        more = f" (and {len(done.unreadable) - 1} more)" if done.unreadable[1:] else ""
        raise UserError(f"{done.unreadable[0]}{more}. Fix it, or ask for it again.")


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

    done = fix(Workspace(folder), item, hypothesis, reader or ())
    lines = [f"{old} is now {new}." for old, new in done.ids.items()]
    readers = " and ".join(done.readers)
    lines.append(f"To be judged by a config's validators, or in an edition by {readers}.")
    if done.still_rejected:
        lines.append(
            f"The group stays out, since reviewers rejected {', '.join(done.still_rejected)}. "
            "Correct those, or have more people answer."
        )
    emit(asdict(done), "\n".join([*lines, _apply_next(folder)]))


@command(app)
def publish(folder: Folder, edition: Edition) -> None:
    """Store people's agreement with an edition, as its board's human baseline. No row changes."""
    from belcb.building.review.saving import publish

    found = find(edition)
    summary = publish(Workspace(folder), found)
    lines = [*summary["findings"], f"Wrote {found.review}. Commit it only if people answered."]
    emit(summary, "\n".join(lines))


@command(app)
def status(
    folder: Folder,
    answers: Annotated[
        bool, typer.Option("--answers", help="List objections and comments, with reviewers' names.")
    ] = False,
) -> None:
    """Coverage, agreement with the labels and between reviewers, and each reviewer's agreement."""
    from belcb.building.review.status import status

    found = status(Workspace(folder), with_answers=answers)
    lines = [*found["findings"], *_reviewers(found["by_reviewer"])]
    if answers:
        note("This list names reviewers. Keep it private.")
        lines += _remarks(found["details"])
    if not found["applied"]:
        lines.append(f"The dataset does not reflect these answers yet. {_apply_next(folder)}")
    elif not found["answers"]:
        lines.append(f"Next: belcb review export {folder} --to review.html --sample 30")
    emit(found, "\n".join(lines))


def _reviewers(reviewers: list[dict[str, Any]]) -> list[str]:
    rows = [["Agreement of", "on random items", "on chosen items", "with other people"]]
    for r in reviewers:
        shares = (r[key] for key in ("random", "chosen", "others"))
        cells = [f"{s['value']:.0%} of {s['n']}" if s["n"] else "-" for s in shares]
        name = r.get("name", "")
        rows.append([r["code"], *cells, "" if name == r["code"] else name])
    return ["".join(f"{cell:<19}" for cell in row).rstrip() for row in rows if reviewers]


def _remarks(details: list[dict[str, Any]]) -> list[str]:
    lines = []
    remarks = (
        a for a in details if a["comment"] or a["label"] != a["item_label"] or a["natural"] is False
    )

    def heading(a: dict[str, Any]) -> str:
        ours = _rated(a["item_label"], a["item_rating"])
        return f"{a['id']} ({ours}; {a['status']}) {a['hypothesis']}"

    for item, answers in groupby(remarks, heading):
        lines.append(item)
        for a in answers:
            flags = ["unnatural"] * (a["natural"] is False) + ["set aside"] * a["set_aside"]
            flags += ["since replaced"] * a["replaced"]
            said = [_rated(a["label"], a["rating"]), *flags, a["comment"] and repr(a["comment"])]
            lines.append(f"  {a['reviewer']}: {', '.join(filter(None, said))}")
    return lines


def _rated(label: str, rating: float | None) -> str:
    return label if rating is None else f"{label} {rating:+.2g}"


def _apply_next(folder: Path) -> str:
    return f"Next: belcb build EDITION|CONFIG --out {folder}"
