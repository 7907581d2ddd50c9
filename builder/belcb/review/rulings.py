"""The rule that turns votes into decisions on items and groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from belcb.construction.candidates import Candidate
from belcb.items import Label
from belcb.review.drawing import disputed_items, entries
from belcb.review.records import Mark, Reviews, votes_by_item


class Status(StrEnum):
    """The `review` column of a reviewed row. A rejected item is in no dataset."""

    CONFIRMED = "confirmed"
    CONTESTED = "contested"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Decisions:
    """`status` is by item id. The rest are groups: `kept` were reviewed and never in doubt."""

    status: dict[str, Status]
    rejected: frozenset[str]
    restored: frozenset[str]
    kept: frozenset[str]


def item_status(label: Label, marks: Collection[Mark]) -> Status:
    """A vote supports an item if it gives its label and does not call it unnatural."""
    lead = 2 * sum(mark.supports(label) for mark in marks) - len(marks)
    return Status.CONFIRMED if lead > 0 else Status.REJECTED if lead < 0 else Status.CONTESTED


def decide(candidates: Sequence[Candidate], reviews: Reviews) -> Decisions:
    current = entries(candidates)
    status = {
        item: item_status(current[item].label, marks.values())
        for item, marks in votes_by_item(reviews.answers()).items()
        if item in current
    }
    rejected, restored, kept = set[str](), set[str](), set[str]()
    for candidate in candidates:
        found = {status[item.id] for item in candidate.group.items if item.id in status}
        if candidate.fault or not found:
            continue
        if disputed := disputed_items(candidate):
            confirmed = all(status.get(item.id) == Status.CONFIRMED for item in disputed)
            if confirmed and Status.REJECTED not in found:
                restored.add(candidate.group.id)
        else:
            (rejected if Status.REJECTED in found else kept).add(candidate.group.id)
    return Decisions(status, frozenset(rejected), frozenset(restored), frozenset(kept))
