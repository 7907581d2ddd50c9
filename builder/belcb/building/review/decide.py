"""The rule that turns votes into rulings on items and groups."""

from collections.abc import Collection
from dataclasses import replace

from belcb.building.candidates import RESERVES, Candidate, Status
from belcb.building.review.records import Mark, Reviews
from belcb.building.selection import Rulings, select
from belcb.data.items import Item, Label

# The `review` column of a reviewed row. A rejected item is in no dataset.
CONFIRMED, CONTESTED, REJECTED = "confirmed", "contested", "rejected"


def item_status(label: Label, marks: Collection[Mark]) -> str:
    """The majority's view. A vote is in favour if it gives `label` and does not say unnatural."""
    in_favour = sum(mark.label == label and mark.natural is not False for mark in marks)
    against = len(marks) - in_favour
    if in_favour == against:
        return CONTESTED
    return CONFIRMED if in_favour > against else REJECTED


def disputed_items(candidate: Candidate) -> list[Item]:
    """In a group that a validator objected to, the items that validation did not pass."""
    if candidate.objection(readers=0) not in (Status.DISPUTED, Status.UNNATURAL):
        return []

    def passed(item: Item) -> bool:
        verdicts = [v for v in candidate.verdicts if v.item_id == item.id]
        return bool(verdicts) and all(v.label == item.label and v.natural for v in verdicts)

    return [item for item in candidate.group.items if not passed(item)]


def decide(reviews: Reviews) -> Rulings:
    """Reject a group that has a rejected item. Restore one whose disputed items are confirmed."""
    status = {
        item_id: item_status(reviews.items[item_id].label, marks.values())
        for item_id, marks in reviews.votes.items()
    }
    rejected, restored, kept = set(), set(), set()
    for candidate in reviews.pool.candidates:
        group = candidate.group
        statuses = {status[item.id] for item in group.items if item.id in status}
        if candidate.drop_reason or not statuses:
            continue
        if disputed := disputed_items(candidate):
            if REJECTED not in statuses and all(status.get(i.id) == CONFIRMED for i in disputed):
                restored.add(group.id)
        elif REJECTED in statuses:
            rejected.add(group.id)
        else:
            kept.add(group.id)
    rulings = Rulings(frozenset(rejected), frozenset(restored), status)
    # Ranking reviewed groups first reshuffles the margin of a split. Do it only if one would
    # lose its place, so that a review with no objection leaves the fingerprint alone.
    outcomes = select(reviews.pool, rulings).status.items()
    if any(outcome in RESERVES and c.group.id in kept for c, outcome in outcomes):
        return replace(rulings, confirmed=rulings.confirmed | kept)
    return rulings
