"""`belcb review import`: from returned files and texts to answers in the journal."""

import hashlib
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from belcb.base.belarusian.spelling import normalise
from belcb.base.errors import UserError
from belcb.base.files import MAX_FILE_BYTES
from belcb.base.hashing import digest
from belcb.base.paths import Workspace
from belcb.base.tables import SUFFIXES
from belcb.building.review import label_studio, page, spreadsheet
from belcb.building.review.form import ReturnedRow
from belcb.building.review.outcome import Imported, Offer
from belcb.building.review.records import (
    AnswerKey,
    Import,
    Mark,
    ReviewAnswer,
    Reviews,
    Sheet,
    SheetItem,
    open_reviews,
)
from belcb.recipes import RECIPES, Recipe

STANDARD_INPUT = Path("-")


def read_returned(path: Path) -> tuple[list[ReturnedRow], int]:
    """A file's rows, and how many Label Studio annotations were skips."""
    if path.suffix.lower() == ".json" and path.is_file():
        return label_studio.read_export(path)
    return spreadsheet.read_sheet(path), 0


def import_files(
    workspace: Workspace,
    paths: Sequence[Path],
    name: str | None = None,
    *,
    add: bool = True,
    dry_run: bool = False,
) -> Imported:
    """Record the readable answers from review pages, and from one sheet, which needs a `name`.

    With `add`, a sheet's blank row leaves an earlier answer standing.
    """
    name = "" if name is None else _name(name)
    outcome = Imported()
    sheets = [path for path in paths if name and path.suffix.lower() in SUFFIXES]
    if len(sheets) > 1:
        raise UserError("One name is one person. Import each sheet alone, with its --reviewer.")
    with open_reviews(workspace) as reviews:
        offers = [_from_sheet(path, name, reviews, outcome, add=add) for path in sheets]
        if texts := [path for path in paths if path not in sheets]:
            offers += _from_pages(texts, "" if sheets else name, reviews, outcome)
        if sheets and any(reviews.names.get(code) != name for code in outcome.codes):
            outcome.warnings.append(
                f"Only the sheet is under '{name}', and the page's answers keep their codes. If "
                "they are the same person's, import them alone with that --reviewer."
            )
        outcome.tally(offers, reviews)
        for offer in offers:
            if (offer.batch.answers or offer.batch.code) and not dry_run:
                reviews.add(offer.batch)
    return outcome


def withdraw(workspace: Workspace, name: str) -> int:
    """Stop counting all answers of a name or a code. Returns the number of votes."""
    name = _name(name)
    with open_reviews(workspace) as reviews:
        named = {a.reviewer for (recorded, _, _), a in reviews.answers.items() if recorded == name}
        named |= {reviewer for reviewer, code in reviews.codes.items() if code == name}
        standing = {
            key: answer.mark
            for key, answer in reviews.answers.items()
            if (answer.reviewer in named or _is_under(name, answer)) and answer.mark != Mark()
        }
        if not standing:
            raise UserError(f"No answers stand under '{name}'. See `belcb review status`.")
        reviews.add(Import(name=name, answers=[ReviewAnswer(*key, Mark()) for key in standing]))
    return sum(mark.is_vote for mark in standing.values())


def _from_pages(
    paths: Sequence[Path], name: str, reviews: Reviews, outcome: Imported
) -> list[Offer]:
    """One offer for each person whose answers from a review page are in the files."""
    pages = {sheet.page: sheet for sheet in reviews.sheets.values()}
    by_code = _hand_ins_by_code(paths, pages, outcome)
    if name and len(by_code) > 1:
        outcome.warnings.append("These answers are from several people, who keep their codes.")
        name = ""

    offers = []
    for code, texts in by_code.items():
        if code in reviews.withdrawn and not name:
            outcome.warnings.append(
                f"{code} was withdrawn, and stays out. To undo that, import their answers alone "
                f"with --reviewer {reviews.names.get(code, code)}."
            )
            continue
        offered = [
            (f"{where}, item {place + 1}", answer)
            for where, text in texts
            for place, answer in text.answers(pages[text.page])
        ]
        changes = _newer_answers([answer for _, answer in offered], reviews)
        outcome.withdrawn += sum(
            key in reviews.answers and reviews.answers[key].is_vote and not answer.is_vote
            for key, answer in changes.items()
        )
        outcome.codes.append(code)
        hand_ins = [text for _, text in texts]
        outcome.warnings += _missing_parts(code, hand_ins)
        is_renamed = name and name != reviews.names.get(code, code)
        batch = Import(
            name=name or code,
            file_sha256=digest([hand_in.model_dump() for hand_in in hand_ins]),
            code=code if is_renamed else "",
            answers=list(changes.values()),
        )
        offers.append(Offer(batch, offered))
    return offers


def _hand_ins_by_code(
    paths: Sequence[Path], pages: Mapping[str, Sheet], outcome: Imported
) -> dict[str, list[tuple[str, page.HandIn]]]:
    """Each person's hand-ins, with where they are. What cannot be read goes to `outcome`."""
    by_code: dict[str, list[tuple[str, page.HandIn]]] = {}
    for path in paths:
        for where, text in _texts(path):
            if isinstance(text, str):
                outcome.unreadable.append(f"{where}: {text}")
                continue
            sheet = pages.get(text.page)
            if sheet is None or text.first + len(text.marks) > len(sheet.entries):
                outcome.unreadable.append(f"{where}: it answers a page that was not exported here")
            else:
                by_code.setdefault(text.reviewer, []).append((where, text))
    return by_code


def _newer_answers(
    answers: Sequence[ReviewAnswer], reviews: Reviews
) -> dict[AnswerKey, ReviewAnswer]:
    """Each row's answer with the highest revision, unless the journal has one as recent."""
    newer: dict[AnswerKey, ReviewAnswer] = {}
    for answer in answers:
        before = newer.get(answer.key) or reviews.answers.get(answer.key) or _blank(answer)
        # Handing an answer in again must not make it newer than a sheet that came between.
        is_resent = answer.time and (answer.time, answer.mark) == (before.time, before.mark)
        if answer.revision > before.revision and not is_resent:
            newer[answer.key] = answer
    return newer


def _texts(path: Path) -> list[tuple[str, page.HandIn | str]]:
    """The hand-ins in a file, each with where it is. A string says why one cannot be read."""
    name = "standard input" if path == STANDARD_INPUT else str(path)
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        return [(name, error.strerror or "it cannot be read")]
    if len(data) > MAX_FILE_BYTES:
        return [(name, f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB")]
    if texts := list(page.read_hand_ins(data, name)):
        return texts
    if path.suffix.lower() in SUFFIXES:
        raise UserError(f"{path} does not say who filled it in. Add --reviewer NAME.")
    return [(name, f"it holds no answers from a page, and is no sheet ({', '.join(SUFFIXES)})")]


def _missing_parts(code: str, texts: Sequence[page.HandIn]) -> list[str]:
    """Warn of each page whose latest hand-in has parts that are not among `texts`."""
    latest_by_page = {text.page: text for text in sorted(texts, key=lambda text: text.revision)}
    warnings = []
    for last in latest_by_page.values():
        parts = {t.part for t in texts if (t.page, t.revision) == (last.page, last.revision)}
        if len(parts) < last.parts:
            warnings.append(
                f"{code} handed in {last.parts} texts, and these files hold only number "
                f"{', '.join(map(str, sorted(parts)))}. Import the others too."
            )
    return warnings


def _from_sheet(path: Path, name: str, reviews: Reviews, outcome: Imported, add: bool) -> Offer:
    rows, outcome.skipped = read_returned(path)
    rows = [replace(row, id=row.id.strip().casefold()) for row in rows]
    sheet_ids = _match_sheets({row.id for row in rows}, reviews, name)
    exported = {item: reviews.sheets[sheet_id].by_id[item] for item, sheet_id in sheet_ids.items()}
    known = reviews.items | exported
    if rows and not any(row.id in known for row in rows):
        raise UserError(
            f"{path} holds no item of this workspace: it is another project's export, or its ids "
            "were changed. Check the file and the workspace."
        )
    if not outcome.skipped and not any(row.filled for row in rows):
        raise UserError(f"{path} holds no answers. Import the file that the reviewer filled in.")

    offered, changes = [], []
    for row, mark in _marks(rows, known, RECIPES[reviews.pool.plan.recipe], outcome):
        reviewer = f"{name}#{row.annotator}" if row.annotator else name
        edited = mark.is_vote and not row.shows(known[row.id])
        answer = ReviewAnswer(reviewer, sheet_ids.get(row.id, ""), row.id, mark, edited)
        before = reviews.answers.get(answer.key, _blank(answer))
        if not mark.is_vote and not row.annotator:
            outcome.blank += 1
        if before.mark.is_vote and not mark.is_vote:
            # A task that nobody has opened in Label Studio takes nothing back.
            is_unopened = path.suffix.lower() == ".json" and not row.annotator
            if add or is_unopened:
                continue
            outcome.withdrawn += 1
        offered.append((row.where, answer))
        if answer != before:
            changes.append(answer)

    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    batch = Import(name=name, file_sha256=sha256, answers=changes)
    outcome.warnings += _warnings(batch, reviews, outcome)
    if unread := sorted({heading for row in rows for heading in row.unread}):
        outcome.warnings.append(
            f"Filled columns that were not read: {', '.join(repr(h[:40]) for h in unread[:10])}. "
            "If one holds answers, give it its old heading and import the file again."
        )
    return Offer(batch, offered)


def _blank(answer: ReviewAnswer) -> ReviewAnswer:
    return ReviewAnswer(*answer.key, Mark())


def _is_under(name: str, answer: ReviewAnswer) -> bool:
    """Whether `name` gave the answer, directly or as NAME#ACCOUNT, an account in Label Studio."""
    return name in (answer.reviewer, answer.reviewer.rpartition("#")[0])


def _name(typed: str) -> str:
    """Normalise a name, so that spacing and case do not make two reviewers of one person."""
    if not (name := normalise(typed).casefold()):
        raise UserError("The reviewer's name is empty. Give --reviewer a name or a pseudonym.")
    return name


def _match_sheets(ids: Collection[str], reviews: Reviews, name: str) -> dict[str, str]:
    """The sheet that each row came from: of those that hold it, the one most like the file.

    A few rows may fit several. They correct the sheet on which this reviewer answered them
    before, or else belong to the smallest, and then the newest.
    """
    votes = (a for a in reviews.answers.values() if _is_under(name, a) and a.mark.is_vote)
    answered_before = {vote.sheet_id for vote in votes if vote.item_id in ids}
    shared = {key: sheet.by_id.keys() & ids for key, sheet in reviews.sheets.items()}

    def likeness(key: str) -> tuple[int, bool, bool, int]:
        absent = len(reviews.sheets[key].entries) - len(shared[key])
        return len(shared[key]), not absent, key in answered_before, -absent

    # The best match comes last, and overwrites the others.
    return {item: key for key in sorted(shared, key=likeness) for item in shared[key]}


def _marks(
    rows: Sequence[ReturnedRow], known: Mapping[str, SheetItem], recipe: Recipe, outcome: Imported
) -> list[tuple[ReturnedRow, Mark]]:
    """One mark for each item and annotator. What cannot be read goes to `outcome`."""
    copies: dict[tuple[str, str], list[ReturnedRow]] = {}
    for row in rows:
        if row.id in known:
            copies.setdefault((row.annotator, row.id), []).append(row)
        elif row.label or row.natural or row.problem:
            cause = f"{row.id[:40]!r} is no item's id" if row.id else "the id is missing"
            outcome.unreadable.append(f"{row.where}: {cause}")
    marks = []
    for item_rows in copies.values():
        filled = [row for row in item_rows if row.filled] or item_rows[:1]
        parsed = []
        for row in filled:
            try:
                parsed.append((row, row.mark(recipe)))
            except ValueError as error:
                outcome.unreadable.append(f"{row.where}: {error}")
        if len({(mark.label, mark.rating, mark.natural is False) for _, mark in parsed}) > 1:
            places = " and ".join(row.where for row in filled)
            outcome.unreadable.append(f"{places}: one item has different answers")
        elif len(parsed) == len(filled):
            marks.append(parsed[-1])
    return marks


def _warnings(batch: Import, reviews: Reviews, outcome: Imported) -> list[str]:
    warnings = []
    if outcome.withdrawn:
        warnings.append(
            f"{outcome.withdrawn} earlier answers are blank in this file and no longer count. "
            "To keep them, import the earlier file again."
        )
    if any(b.file_sha256 == batch.file_sha256 and b.name != batch.name for b in reviews.imports):
        warnings.append(
            "The same file was imported under another name, so one person may count twice. "
            "`belcb review withdraw` takes a name's answers back."
        )
    people = {a.reviewer for a in (*reviews.answers.values(), *batch.answers) if a.mark.is_vote}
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
