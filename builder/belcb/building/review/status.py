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
    found = decide(reviews)
    test = {item.id for group in select(reviews.pool, found).splits["test"] for item in group.items}
    # Of an empty split there is nothing to summarise, and `assemble` refuses it.
    return replace(found, summary=summarise(reviews, found, test)) if test else found


def status(workspace: Workspace, *, with_answers: bool = False) -> dict[str, Any]:
    """The summary for the last build's split. `applied` says whether it had every answer."""
    with open_reviews(workspace) as reviews:
        dataset, decided = read_folder(workspace.dataset), decide(reviews)
    built = dataset.provenance.applied_review
    found = summarise(reviews, decided, {row["id"] for row in dataset.test})
    found["applied"] = (
        built["imports"] == found["imports"] if built.get("imports") else not reviews.votes
    )
    found["applied"] &= corrected(reviews.pool, reviews.corrections) is reviews.pool
    found["by_reviewer"] = _by_reviewer(reviews, with_names=with_answers)
    return found | {"details": _details(reviews, decided)} if with_answers else found


def require_applied(workspace: Workspace) -> None:
    """Rows that reviewers have since rejected or corrected must not leave the workspace."""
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
    random = {key for key, sheet in reviews.sheets.items() if sheet.drawn_from}
    drawn = {
        (a.item_id, a.reviewer)
        for a in reviews.answers.values()
        if a.sheet_id in random and a.mark.label
    }
    tallies: dict[str, dict[str, list[float]]] = {}
    for item, marks in reviews.votes.items():
        for who, mark in marks.items():
            tally = tallies.setdefault(who, {"random": [], "chosen": [], "others": []})
            if mark.label:
                ours = reviews.items[item].label
                tally["random" if (item, who) in drawn else "chosen"].append(mark.label == ours)
                if others := [m.label for other, m in marks.items() if other != who and m.label]:
                    tally["others"].append(others.count(mark.label) / len(others))
    return [
        {
            "code": reviews.codes[who],
            **({"name": who} if with_names else {}),
            **{k: {"value": fmean(v) if v else None, "n": len(v)} for k, v in tally.items()},
        }
        for who, tally in sorted(tallies.items(), key=lambda entry: reviews.codes[entry[0]])
    ]


def _details(reviews: Reviews, decided: Rulings) -> list[dict[str, Any]]:
    """Every standing answer, with its reviewer and comment: for the maintainer's eyes only.

    An answer that its reviewer has since `replaced` is listed only for the sake of its comment.
    """
    latest = latest_votes(reviews.answers.values())

    def is_replaced(answer: ReviewAnswer) -> bool:
        return answer.is_vote and answer is not latest[answer.reviewer, answer.item_id]

    known = {e.id: e for sheet in reviews.sheets.values() for e in sheet.entries} | reviews.items
    return [
        {
            "id": a.item_id,
            "hypothesis": known[a.item_id].hypothesis,
            "item_label": known[a.item_id].label.value,
            "item_rating": known[a.item_id].rating,
            "status": decided.status.get(a.item_id, "none"),
            "set_aside": a.edited or a.item_id not in reviews.items,
            "replaced": is_replaced(a),
            "reviewer": a.reviewer,
            **asdict(a.mark),
        }
        for a in sorted(reviews.answers.values(), key=lambda answer: answer.item_id)
        if a.mark != Mark() and a.item_id in known and (a.mark.comment or not is_replaced(a))
    ]
