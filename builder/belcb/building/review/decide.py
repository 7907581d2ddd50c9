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
    """A vote supports an item if it gives its label and does not call it unnatural."""
    lead = sum(1 if mark.label == label and mark.natural is not False else -1 for mark in marks)
    return CONFIRMED if lead > 0 else REJECTED if lead < 0 else CONTESTED


def disputed_items(candidate: Candidate) -> list[Item]:
    """In a group that a validator objected to, the items that validation did not pass."""
    if candidate.objection(readers=0) not in (Status.DISPUTED, Status.UNNATURAL):
        return []

    def passed(item: Item) -> bool:
        verdicts = [v for v in candidate.verdicts if v.item_id == item.id]
        return bool(verdicts) and all(v.label == item.label and v.natural for v in verdicts)

    return [item for item in candidate.group.items if not passed(item)]


def decide(reviews: Reviews) -> Rulings:
    status = {i: item_status(reviews.items[i].label, m.values()) for i, m in reviews.votes.items()}
    rejected, restored, kept = set[str](), set[str](), set[str]()
    for candidate in reviews.pool.candidates:
        found = {status[item.id] for item in candidate.group.items if item.id in status}
        if candidate.drop_reason or not found:
            continue
        if disputed := disputed_items(candidate):
            if REJECTED not in found and all(status.get(i.id) == CONFIRMED for i in disputed):
                restored.add(candidate.group.id)
        else:
            (rejected if REJECTED in found else kept).add(candidate.group.id)
    rulings = Rulings(frozenset(rejected), frozenset(restored), status)
    # Ranking reviewed groups first reshuffles the margin of a split. Do it only if one would
    # lose its place, so that a review with no objection leaves the fingerprint alone.
    outcomes = select(reviews.pool, rulings).status.items()
    if any(outcome in RESERVES and c.group.id in kept for c, outcome in outcomes):
        return replace(rulings, confirmed=rulings.confirmed | kept)
    return rulings
