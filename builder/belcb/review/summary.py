"""What a review came to: for the next build, for the card and for `belcb review status`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from belcb.construction.assembly import Material
from belcb.construction.candidates import Candidate, Fate, read_candidates
from belcb.construction.selection import Rulings, select
from belcb.loading import read_folder
from belcb.providers.journal import Journal
from belcb.review.agreement import between_reviewers, sample_agreement
from belcb.review.drawing import entries
from belcb.review.records import FORMAT_VERSION, Mark, Reviews, votes_by_item
from belcb.review.rulings import Decisions, decide
from belcb.review.wording import findings
from belcb.workspace import Workspace


def rulings(material: Material, journal: Journal) -> Rulings | None:
    """What `assemble` needs to apply the journal's reviews. None if no answer counts."""
    candidates, reviews = material.candidates, Reviews(journal)
    decided = decide(candidates, reviews)
    if not decided.status:
        return None
    status = {item: value.value for item, value in decided.status.items()}
    found = Rulings(decided.rejected, decided.restored, status)
    select(candidates, material.rules, found)
    # Ranking reviewed groups first reshuffles the margin of a split. Do it only if one would
    # lose its place, so that a review with no objection leaves the fingerprint alone.
    reserves = (Fate.RESERVE, Fate.VALIDATION_RESERVE)
    if any(c.fate in reserves and c.group.id in decided.kept for c in candidates):
        found = replace(found, confirmed=decided.restored | decided.kept)
        select(candidates, material.rules, found)
    if not entries(candidates, Fate.TEST):
        return found  # nothing to summarise: `assemble` refuses an empty split
    return replace(found, summary=summarise(candidates, reviews, decided))


def summarise(
    candidates: Sequence[Candidate], reviews: Reviews, decided: Decisions
) -> dict[str, Any]:
    """Counts and figures only. This is published, so it holds nothing that a reviewer typed."""
    current, test = entries(candidates), entries(candidates, Fate.TEST)
    answers = reviews.answers()
    votes = {item: marks for item, marks in votes_by_item(answers).items() if item in current}
    cast = {(answer.item_id, answer.reviewer) for answer in answers if answer.mark.is_vote}
    counted = sum(map(len, votes.values()))
    figures = {
        "format_version": FORMAT_VERSION,
        "imports": len(reviews.imports),
        "reviewers": len({reviewer for marks in votes.values() for reviewer in marks}),
        "answers": counted,
        "set_aside": len(cast) - counted,
        "test_items": len(test),
        "reviewed": sum(item in votes for item in test),
        "reviewed_twice": sum(len(votes.get(item, ())) > 1 for item in test),
        "groups_rejected": len(decided.rejected),
        "groups_restored": len(decided.restored),
        "agreement": sample_agreement(reviews, current, test),
        "alpha": between_reviewers(votes.values()),
    }
    return {**figures, "findings": findings(figures)}


def status(workspace: Workspace, *, with_answers: bool = False) -> dict[str, Any]:
    """The summary for the last build's split. `applied` says whether it had every answer."""
    candidates = read_candidates(workspace.candidates)
    built = read_folder(workspace.dataset).provenance.review
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal)
    decided = decide(candidates, reviews)
    found = summarise(candidates, reviews, decided)
    found["applied"] = built["imports"] == found["imports"] if built else not decided.status
    if with_answers:
        found["details"] = _details(candidates, reviews, decided)
    return found


def _details(
    candidates: Sequence[Candidate], reviews: Reviews, decided: Decisions
) -> list[dict[str, Any]]:
    """Every standing answer, with its reviewer and comment: for the maintainer's eyes only."""
    sent = {item: entry for sheet in reviews.sheets.values() for item, entry in sheet.by_id.items()}
    current = entries(candidates)
    known = sent | current
    return [
        {
            "id": a.item_id,
            "hypothesis": known[a.item_id].hypothesis,
            "item_label": known[a.item_id].label.value,
            "status": decided.status.get(a.item_id, "none"),
            "set_aside": a.edited or a.item_id not in current,
            "reviewer": a.reviewer,
            **asdict(a.mark),
        }
        for a in sorted(reviews.answers(), key=lambda answer: answer.item_id)
        if a.mark != Mark() and a.item_id in known
    ]
