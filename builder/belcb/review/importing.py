"""`belcb review import`: from a returned file to answers in the journal."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from belcb.construction.candidates import read_candidates
from belcb.corpus.normalise import normalise
from belcb.errors import UserError
from belcb.providers.journal import Journal
from belcb.review import drawing, label_studio, spreadsheet
from belcb.review.form import Returned
from belcb.review.records import Answer, Entry, Import, Mark, Reviews, Sheet
from belcb.workspace import Workspace


@dataclass
class Imported:
    """`answers` are the file's votes that count: `new`, `changed` and `unchanged` together.

    `blank` rows and `skipped` annotations hold no vote. The lists name rows, each with its cause.
    """

    answers: int = 0
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    withdrawn: int = 0
    blank: int = 0
    skipped: int = 0
    set_aside: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_returned(path: Path) -> tuple[list[Returned], int]:
    """A file's rows, and how many Label Studio annotations were skips."""
    if _is_label_studio(path):
        return label_studio.read_export(path)
    return spreadsheet.read_sheet(path), 0


def import_file(
    workspace: Workspace, path: Path, name: str, *, add: bool = False, dry_run: bool = False
) -> Imported:
    """Record what can be read. With `add`, a blank row leaves an earlier answer standing."""
    name = _name(name)
    current = drawing.entries(read_candidates(workspace.candidates))
    rows, skipped = read_returned(path)
    rows = [replace(row, id=row.id.strip().casefold()) for row in rows]
    outcome = Imported(skipped=skipped)
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal)
        earlier = {answer.key: answer for answer in reviews.answers()}
        theirs = [a for a in earlier.values() if _is_under(name, a) and a.mark.is_vote]
        homes = _homes({row.id for row in rows}, reviews.sheets, theirs)
        known = current | {item: reviews.sheets[home].by_id[item] for item, home in homes.items()}
        if rows and not any(row.id in known for row in rows):
            raise UserError(
                f"{path} holds no item of {workspace.root}: it is another project's export, or "
                "its ids were changed. Check the file and the workspace."
            )
        if not skipped and not any(row.filled for row in rows):
            raise UserError(
                f"{path} holds no answers. Import the file that the reviewer filled in."
            )

        changes = []
        for row, mark in _marks(rows, known, outcome):
            reviewer = f"{name}#{row.annotator}" if row.annotator else name
            edited = mark.is_vote and not row.shows(known[row.id])
            answer = Answer(reviewer, homes.get(row.id, ""), row.id, mark, edited)
            before = earlier.get(answer.key, replace(answer, mark=Mark(), edited=False))
            # A task that nobody has opened in Label Studio takes nothing back.
            keep = add or (_is_label_studio(path) and not row.annotator)
            if keep and before.mark.is_vote and not mark.is_vote:
                outcome.blank += not row.annotator
                continue
            _count(outcome, row, answer, before, stale=row.id not in current)
            if answer != before:
                changes.append(answer)

        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        batch = Import(name=name, file_sha256=sha256, answers=changes)
        outcome.warnings = _warnings(batch, reviews, outcome)
        if changes and not dry_run:
            reviews.add_import(batch)
    return outcome


def withdraw(workspace: Workspace, name: str) -> int:
    """Stop counting all that was imported under a name. Returns the number of votes."""
    name = _name(name)
    read_candidates(workspace.candidates)
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal)
        theirs = [a for a in reviews.answers() if _is_under(name, a)]
        if not (standing := [answer for answer in theirs if answer.mark != Mark()]):
            raise UserError(f"No answers stand under '{name}'. See `review status --answers`.")
        blanks = [replace(answer, mark=Mark(), edited=False) for answer in standing]
        reviews.add_import(Import(name=name, answers=blanks))
    return sum(answer.mark.is_vote for answer in standing)


def _is_label_studio(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.is_file()


def _is_under(name: str, answer: Answer) -> bool:
    """A Label Studio account is its own reviewer, NAME#ACCOUNT, under the file's name."""
    return name in (answer.reviewer, answer.reviewer.rpartition("#")[0])


def _name(typed: str) -> str:
    """One person stays one reviewer however the name is spaced or capitalised."""
    if not (name := normalise(typed).casefold()):
        raise UserError("The reviewer's name is empty. Give --reviewer a name or a pseudonym.")
    return name


def _homes(
    ids: Collection[str], sheets: Mapping[str, Sheet], earlier: Sequence[Answer]
) -> dict[str, str]:
    """The sheet that each row came from: of those that hold it, the one most like the file.

    A few rows may fit several. They correct the sheet on which this reviewer answered them
    before, or else belong to the smallest, and then the newest.
    """
    shared = {key: sheet.by_id.keys() & ids for key, sheet in sheets.items()}
    corrected = {answer.sheet_id for answer in earlier if answer.item_id in ids}
    age = {key: n for n, key in enumerate(reversed(list(sheets)))}

    def distance(key: str) -> tuple[int, bool, bool, int, int]:
        absent = len(sheets[key].entries) - len(shared[key])
        return -len(shared[key]), absent > 0, key not in corrected, absent, age[key]

    homes: dict[str, str] = {}
    for key in sorted(sheets, key=distance):
        homes = dict.fromkeys(shared[key], key) | homes
    return homes


def _marks(
    rows: Sequence[Returned], known: Mapping[str, Entry], outcome: Imported
) -> list[tuple[Returned, Mark]]:
    """One mark for each item and annotator. What cannot be read goes to `outcome`."""
    copies: dict[tuple[str, str], list[Returned]] = {}
    for row in rows:
        if row.id in known:
            copies.setdefault((row.annotator, row.id), []).append(row)
        elif row.label or row.natural or row.fault:
            cause = f"{row.id[:40]!r} is no item's id" if row.id else "the id is missing"
            outcome.unreadable.append(f"{row.where}: {cause}")
    marks = []
    for same in copies.values():
        filled = [row for row in same if row.filled] or same[:1]
        read = []
        for row in filled:
            try:
                read.append((row, row.mark()))
            except ValueError as error:
                outcome.unreadable.append(f"{row.where}: {error}")
        if len({(mark.label, mark.natural is False) for _, mark in read}) > 1:
            places = " and ".join(row.where for row in filled)
            outcome.unreadable.append(f"{places}: one item has different answers")
        elif len(read) == len(filled):
            marks.append(read[-1])
    return marks


def _count(outcome: Imported, row: Returned, answer: Answer, before: Answer, stale: bool) -> None:
    if not answer.mark.is_vote:
        outcome.blank += not row.annotator
        outcome.withdrawn += before.mark.is_vote
    elif answer.edited:
        outcome.set_aside.append(f"{row.where}: the text in the file is not the item's")
    elif stale:
        outcome.set_aside.append(f"{row.where}: the item has changed or gone since the export")
    else:
        outcome.answers += 1
        if before.edited or not before.mark.is_vote:
            outcome.new += 1
        elif answer.mark == before.mark:
            outcome.unchanged += 1
        else:
            outcome.changed += 1


def _warnings(batch: Import, reviews: Reviews, outcome: Imported) -> list[str]:
    warnings = []
    if outcome.withdrawn:
        warnings.append(
            f"{outcome.withdrawn} earlier answers are blank in this file and no longer count. "
            "To keep them, import the earlier file again with --add."
        )
    if any(b.file_sha256 == batch.file_sha256 and b.name != batch.name for b in reviews.imports):
        warnings.append(
            "The same file was imported under another name, so one person may count twice. "
            "`belcb review withdraw` takes a name's answers back."
        )
    people = {a.reviewer for a in (*reviews.answers(), *batch.answers) if a.mark.is_vote}
    accounts = sorted(person for person in people if person.rpartition("#")[0] == batch.name)
    if accounts and batch.name in people:
        warnings.append(
            "This name has answers from a spreadsheet and from Label Studio, which count as "
            "different people. If they are one, withdraw the name and import both again, "
            f"the sheet as '{accounts[0]}'."
        )
    if strays := sum(answer.mark.is_vote and not answer.sheet_id for answer in batch.answers):
        warnings.append(
            f"{strays} answers are to items that this workspace never exported. "
            "They count for their items, but not in the agreement figure."
        )
    return warnings
