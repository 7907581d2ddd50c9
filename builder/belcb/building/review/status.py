"""The state of a workspace's review: for the next build, and for `belcb review status`."""

from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from belcb.base.errors import UserError
from belcb.base.journal import Journal
from belcb.base.paths import Workspace
from belcb.building.review.corrections import corrected
from belcb.building.review.decide import decide
from belcb.building.review.records import (
    Correction,
    Import,
    Mark,
    ReviewAnswer,
    Reviews,
    latest_votes,
    open_reviews,
)
from belcb.building.review.summary import summarise
from belcb.building.selection import Rulings, select
from belcb.data.folder import read_folder

BUILD = "build"  # In the journal: what the workspace last built.


def rulings(reviews: Reviews) -> Rulings | None:
    """What `assemble` needs to apply the reviews. None if they change nothing."""
    if not reviews.votes and not any(c.original for c in reviews.pool.candidates):
        return None
    decided = decide(reviews)
    test_groups = select(reviews.pool, decided).splits["test"]
    test = {item.id for group in test_groups for item in group.items}
    if not test:  # An empty split has no summary, and `assemble` refuses it.
        return decided
    return replace(decided, summary=summarise(reviews, decided, test))


def status(workspace: Workspace, *, with_answers: bool = False) -> dict[str, Any]:
    """The summary for the last build's split. `applied` says whether it had every answer."""
    with open_reviews(workspace) as reviews:
        dataset = read_folder(workspace.dataset)
        decided = decide(reviews)
    summary = summarise(reviews, decided, {row["id"] for row in dataset.test})
    if imports_built := dataset.provenance.applied_review.get("imports"):
        has_answers = imports_built == summary["imports"]
    else:
        has_answers = not reviews.votes
    has_corrections = corrected(reviews.pool, reviews.corrections) is reviews.pool
    summary["applied"] = has_answers and has_corrections
    summary["by_reviewer"] = _by_reviewer(reviews, with_names=with_answers)
    if with_answers:
        summary["details"] = _details(reviews, decided)
    return summary


def require_applied(workspace: Workspace) -> None:
    """Refuse a dataset that may hold rows which reviewers have since rejected or corrected."""
    if not workspace.journal.exists():
        return
    with Journal(workspace.journal) as journal:
        is_reviewed = journal.all(Import.kind) or journal.all(Correction.kind)
        spec = journal.all(BUILD).get("spec", "EDITION|CONFIG")
    if is_reviewed and not status(workspace)["applied"]:
        raise UserError(
            f"{workspace.root} has reviews that its dataset does not reflect. Apply them first: "
            f"belcb build {spec} --out {workspace.root}"
        )


def _by_reviewer(reviews: Reviews, *, with_names: bool) -> list[dict[str, Any]]:
    """Each reviewer's agreement: with our labels on random and on chosen items, and with others."""
    random_sheets = {key for key, sheet in reviews.sheets.items() if sheet.drawn_from}
    drawn = {
        (a.item_id, a.reviewer)
        for a in reviews.answers.values()
        if a.sheet_id in random_sheets and a.mark.label
    }
    tallies: dict[str, dict[str, list[float]]] = {}
    for item, marks in reviews.votes.items():
        for reviewer, mark in marks.items():
            tally = tallies.setdefault(reviewer, {"random": [], "chosen": [], "others": []})
            if not mark.label:
                continue
            kind = "random" if (item, reviewer) in drawn else "chosen"
            tally[kind].append(mark.label == reviews.items[item].label)
            if others := [m.label for other, m in marks.items() if other != reviewer and m.label]:
                tally["others"].append(others.count(mark.label) / len(others))
    rows = []
    for reviewer in sorted(tallies, key=lambda reviewer: reviews.codes[reviewer]):
        row: dict[str, Any] = {"code": reviews.codes[reviewer]}
        if with_names:
            row["name"] = reviewer
        for kind, scores in tallies[reviewer].items():
            row[kind] = {"value": fmean(scores) if scores else None, "n": len(scores)}
        rows.append(row)
    return rows


def _details(reviews: Reviews, decided: Rulings) -> list[dict[str, Any]]:
    """Every standing answer, with its reviewer and comment: for the maintainer's eyes only.

    An answer that its reviewer has since `replaced` is listed only for the sake of its comment.
    """
    latest = latest_votes(reviews.answers.values())

    def is_replaced(answer: ReviewAnswer) -> bool:
        return answer.is_vote and answer is not latest[answer.reviewer, answer.item_id]

    known = {e.id: e for sheet in reviews.sheets.values() for e in sheet.entries} | reviews.items
    answers = [a for a in reviews.answers.values() if a.mark != Mark() and a.item_id in known]
    return [
        {
            "id": answer.item_id,
            "hypothesis": known[answer.item_id].hypothesis,
            "item_label": known[answer.item_id].label.value,
            "item_rating": known[answer.item_id].rating,
            "status": decided.status.get(answer.item_id, "none"),
            "set_aside": answer.edited or answer.item_id not in reviews.items,
            "replaced": is_replaced(answer),
            "reviewer": answer.reviewer,
            **asdict(answer.mark),
        }
        for answer in sorted(answers, key=lambda answer: answer.item_id)
        if answer.mark.comment or not is_replaced(answer)
    ]
