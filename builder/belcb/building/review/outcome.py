"""What an import comes to: which of its answers count, and why the others do not."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from belcb.building.review.records import (
    Import,
    ReviewAnswer,
    Reviews,
    last_answers,
    latest_votes,
    names_of,
)


@dataclass(frozen=True)
class Offer:
    """A sheet, or one person's texts: what is to be recorded, and every answer with its place."""

    batch: Import
    answers: Sequence[tuple[str, ReviewAnswer]]


@dataclass
class Imported:
    """`answers` count, once for each person and item: the `new`, `changed` and `unchanged` ones.

    `blank` rows and `skipped` annotations hold no vote. `codes` are those of the pages' reviewers.
    The other lists name rows and texts, each with its cause. An answer is `replaced` if the same
    person gave another one later.
    """

    answers: int = 0
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    withdrawn: int = 0
    blank: int = 0
    skipped: int = 0
    codes: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def tally(self, offers: Sequence[Offer], reviews: Reviews) -> None:
        """Compare each offered vote with the one that counts before the import, and after it."""
        batches = [offer.batch for offer in offers]
        before = latest_votes(reviews.answers.values())
        rows = last_answers([*reviews.imports, *batches])
        after, names = latest_votes(rows.values()), names_of([*reviews.imports, *batches])

        seen, unordered = set(), set()
        for where, answer in (entry for offer in offers for entry in offer.answers):
            key = names.get(answer.reviewer, answer.reviewer), answer.item_id
            if not answer.mark.is_vote or (key, answer.mark, answer.edited) in seen:
                continue
            seen.add((key, answer.mark, answer.edited))
            # A code that this import gives a name has its own earlier vote under the old one.
            old_key = reviews.names.get(answer.reviewer, answer.reviewer), answer.item_id
            earlier, standing = before.get(key) or before.get(old_key), after.get(key)
            if answer.edited:
                self.set_aside.append(f"{where}: the text in the file is not the item's")
            elif answer.item_id not in reviews.items:
                self.set_aside.append(f"{where}: the item has changed or gone since the export")
            elif standing and standing.mark == answer.mark:
                self._count(answer, earlier)
            elif _rivals(answer, rows[answer.key]):
                self.set_aside.append(
                    f"{where}: another text with this code, as recent as this one, has another "
                    "answer. Two people may have shared the page"
                )
            else:
                self.replaced.append(f"{where}: another answer of this person's counts")
            # On one page or sheet, the order of answers is known.
            elsewhere = [earlier] * (earlier is not reviews.answers.get(answer.key))
            elsewhere += [standing] * (standing is not rows.get(answer.key))
            if any(other and _unordered(answer, other) for other in elsewhere):
                unordered.add(key)
        if unordered:
            self.warnings.append(
                "Items that one person answered differently in two places, at unknown times: "
                f"{len(unordered)}. The answer that reached the workspace later counts."
            )

    def _count(self, answer: ReviewAnswer, earlier: ReviewAnswer | None) -> None:
        self.answers += 1
        if earlier is None:
            self.new += 1
        elif answer.mark == earlier.mark:
            self.unchanged += 1
        else:
            self.changed += 1


def _rivals(answer: ReviewAnswer, recorded: ReviewAnswer) -> bool:
    """Whether two texts say different things of one moment on one page."""
    return answer.revision == recorded.revision > 0 and answer.mark != recorded.mark


def _unordered(first: ReviewAnswer, second: ReviewAnswer) -> bool:
    """Whether they differ, and nothing says which was given first."""
    return first.mark != second.mark and not (first.time and second.time)
