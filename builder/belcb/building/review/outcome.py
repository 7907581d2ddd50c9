"""The outcome of an import: which of its answers count, and why the others do not."""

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
    """What one sheet, or one person's hand-ins, bring to an import.

    `batch` holds the changes to record. `answers` are all that were read, with where each is.
    """

    batch: Import
    answers: Sequence[tuple[str, ReviewAnswer]]


@dataclass
class Imported:
    """The report of an import.

    `answers` is the number that count, one for each person and item: the sum of `new`, `changed`
    and `unchanged`. `blank` rows and `skipped` annotations hold no vote. `codes` are those of the
    pages' reviewers. The other lists name rows and texts, each with its cause. An answer is
    `replaced` if the same person gave another one later.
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
        imports = [*reviews.imports, *(offer.batch for offer in offers)]
        names = names_of(imports)
        recorded = last_answers(imports)
        before = latest_votes(reviews.answers.values())
        after = latest_votes(recorded.values())

        seen, unordered = set(), set()
        for where, answer in (entry for offer in offers for entry in offer.answers):
            key = names.get(answer.reviewer, answer.reviewer), answer.item_id
            if not answer.mark.is_vote or (key, answer.mark, answer.edited) in seen:
                continue
            seen.add((key, answer.mark, answer.edited))
            # A code that this import gives a name has its own earlier vote under the old one.
            old_key = reviews.names.get(answer.reviewer, answer.reviewer), answer.item_id
            earlier = before.get(key) or before.get(old_key)
            standing = after.get(key)
            if answer.edited:
                self.set_aside.append(f"{where}: the text in the file is not the item's")
            elif answer.item_id not in reviews.items:
                self.set_aside.append(f"{where}: the item has changed or gone since the export")
            elif standing and standing.mark == answer.mark:
                self._count(answer, earlier)
            elif _rivals(answer, recorded[answer.key]):
                self.set_aside.append(
                    f"{where}: another text with this code, as recent as this one, has another "
                    "answer. Two people may have shared the page"
                )
            else:
                self.replaced.append(f"{where}: another answer of this person's counts")
            # On one page or sheet the order of answers is known, so only votes elsewhere matter.
            if earlier is not reviews.answers.get(answer.key) and _unordered(answer, earlier):
                unordered.add(key)
            if standing is not recorded.get(answer.key) and _unordered(answer, standing):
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
    """Whether two hand-ins of the same revision of a page give different answers."""
    return answer.revision == recorded.revision > 0 and answer.mark != recorded.mark


def _unordered(first: ReviewAnswer, second: ReviewAnswer | None) -> bool:
    """Whether two answers differ, and nothing says which was given first."""
    if second is None:
        return False
    return first.mark != second.mark and not (first.time and second.time)
