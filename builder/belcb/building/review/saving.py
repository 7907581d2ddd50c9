"""Storing a reviewed build as an edition, and a review's figures with its edition."""

from collections.abc import Mapping
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.journal import Journal
from belcb.base.paths import EditionFolder, Workspace
from belcb.building.candidates import Status
from belcb.building.editions.store import freeze, last_build, read_edition, write_edition
from belcb.building.review.decide import REJECTED, decide
from belcb.building.review.records import Reviews, open_reviews
from belcb.building.review.status import require_applied
from belcb.building.review.summary import summarise
from belcb.building.selection import Rulings
from belcb.data.edition import PublishedReview, read_frozen
from belcb.data.folder import read_folder


def save_edition(workspace: Workspace, folder: EditionFolder) -> int:
    """Store a finished build with what reviewers decided, and return its number of candidates."""
    if any(folder.root.glob("*")):
        raise UserError(f"{folder.root} is an edition already, or holds files. Name a new folder.")
    require_applied(workspace)
    with open_reviews(workspace) as reviews:
        decided = decide(reviews)
    plan = reviews.pool.plan
    plan.rejected = sorted(decided.rejected.union(plan.rejected))
    plan.confirmed = sorted(decided.confirmed.union(plan.confirmed))
    kept = [c for c in reviews.pool.candidates if c.drop_reason != Status.REWRITTEN]
    write_edition(folder, plan, dict.fromkeys(kept, ""))
    fingerprint = freeze(folder).fingerprint
    built = read_folder(workspace.dataset)
    if summary := built.provenance.applied_review:
        marks = {row["id"]: row["review"] for row in built.all_rows if row["review"] != "none"}
        _store_review(folder, fingerprint, summary | {"imports": 0}, marks)
    return len(kept)


def _store_review(
    edition: EditionFolder, fingerprint: str, summary: dict[str, Any], marks: Mapping[str, str]
) -> None:
    stored = PublishedReview(fingerprint=fingerprint, summary=summary, status=dict(marks))
    write_text(edition.review, stored.model_dump_json(indent=1) + "\n")


def publish(workspace: Workspace, edition: EditionFolder) -> dict[str, Any]:
    """Store a review's figures with the edition that was sampled. No row or result changes."""
    last_build(workspace)
    dataset = read_frozen(edition)
    labels = {row["id"]: row["label"] for row in dataset.test}
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal, read_edition(edition))
    # A sample that was drawn after reviews had changed the split is no sample of the edition.
    reviews.sheets = {
        key: sheet
        for key, sheet in reviews.sheets.items()
        if sheet.drawn_from == sorted(labels)
        and all(labels[e.id] == e.label for e in sheet.entries)
    }
    decided = decide(reviews)
    summary = summarise(reviews, Rulings(), labels)
    if not summary["agreement"] or summary["agreement"]["ci95_low"] is None:
        raise UserError(
            f"{workspace.root} has too few answers to a random sample of {dataset.name}'s rows. "
            "Import more, from a --sample that was exported while it held the unchanged edition."
        )
    rejected = sum(decided.status.get(item) == REJECTED for item in labels)
    summary["rows_unchanged"] = True
    summary["findings"][-1] = f"No row was changed. Test items that reviewers rejected: {rejected}."
    _store_review(edition, dataset.fingerprint, summary, decided.status)
    return summary
