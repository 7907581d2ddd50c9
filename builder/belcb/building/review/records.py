"""What the journal keeps of a review: the sheets that went out, the answers and corrections."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, TypeVar
from uuid import uuid4

from pydantic import BaseModel

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.journal import Journal
from belcb.base.paths import Workspace
from belcb.building.candidates import CandidatePool
from belcb.building.editions.store import last_build
from belcb.data.items import Group, Label
from belcb.data.scale import label_of

FORMAT_VERSION = 3
UNCLEAR_VOTE = "unclear"

AnswerKey = tuple[str, str, str]  # The reviewer as recorded, the sheet's id and the item's id.


@dataclass(frozen=True)
class SheetItem:
    """An item as it stood when it was exported. Reviewers see the id and the two texts."""

    id: str
    premise: str
    hypothesis: str
    label: Label
    group_id: str
    article_id: str
    source: str
    rating: float | None = None  # The models' mean, if they rated it.


@dataclass(frozen=True)
class Mark:
    """What a reviewer wrote on one item. `label` is a label, UNCLEAR_VOTE, or empty.

    Where people rate on the scale of certainty, the label follows from their `rating`.
    """

    label: str = ""
    natural: bool | None = None
    comment: str = ""
    rating: int | None = None

    @classmethod
    def of(cls, choice: str | int, natural: bool | None, comment: str) -> "Mark":
        if isinstance(choice, int):
            return cls(str(label_of([choice])), natural, comment, choice)
        return cls(str(choice), natural, comment)

    @property
    def is_vote(self) -> bool:
        return bool(self.label) or self.natural is False


@dataclass(frozen=True)
class ReviewAnswer:
    """A reviewer's mark on a row of a sheet, whose id is empty if the item was never exported.

    `edited` means that the returned text was not the item's. An answer from a page has its
    person's code as `reviewer`, and a `revision` that grows with every change made on that page.
    `time` is when it was given, in milliseconds since 1970, or 0 if that is not known.
    """

    reviewer: str
    sheet_id: str
    item_id: str
    mark: Mark
    edited: bool = False
    revision: int = 0
    time: int = 0

    @property
    def key(self) -> AnswerKey:
        return self.reviewer, self.sheet_id, self.item_id

    @property
    def is_vote(self) -> bool:
        return self.mark.is_vote and not self.edited


class Sheet(BaseModel):
    """The items of one exported file. `drawn_from` is the test split, if they are a random sample.

    Answers from a page name it by `page`, and its items by their places.
    """

    kind: ClassVar[str] = "review-sheet"
    format_version: int = FORMAT_VERSION
    entries: list[SheetItem]
    drawn_from: list[str] = []
    page: str = ""

    @cached_property
    def by_id(self) -> dict[str, SheetItem]:
        return {entry.id: entry for entry in self.entries}

    @cached_property
    def key(self) -> str:
        """The sheet's id. It is the same in whatever order or table format it is exported."""
        draw = digest(sorted((e.id, e.label) for e in self.entries), bool(self.drawn_from))
        return draw[:16] + self.page


class Import(BaseModel):
    """The answers that one import added, changed or withdrew. It is never rewritten.

    A withdrawal has no file. `code` is that of the person on a page who was given the `name`.
    """

    kind: ClassVar[str] = "review-import"
    format_version: int = FORMAT_VERSION
    name: str
    file_sha256: str = ""
    code: str = ""
    answers: list[ReviewAnswer]


class Correction(BaseModel):
    """A new hypothesis for an item, which then has the id `new_id`. `readers` are to judge it."""

    kind: ClassVar[str] = "review-correction"
    format_version: int = FORMAT_VERSION
    item_id: str
    new_id: str
    hypothesis: str
    readers: tuple[str, ...]


Record = TypeVar("Record", Sheet, Import, Correction)


class Reviews:
    """A journal's reviews as they stood when it was opened, with the pool that was reviewed.

    `answers` are each reviewer's last answer to each row of each sheet, oldest first. The key has
    the reviewer as recorded, and the value the name that they have now. `items` are those that
    passed the checks in code and are not rewritten, and `votes` are on these alone.
    """

    def __init__(self, journal: Journal, pool: CandidatePool) -> None:
        self._journal = journal
        self.pool = pool
        self.sheets = self._load(Sheet)
        imports = self._load(Import)
        self.imports = list(imports.values())
        self._salt = next(iter(imports), "")  # The first import's key, which is random.
        self.corrections = list(self._load(Correction).values())
        self.names = names_of(self.imports)
        self.answers = last_answers(self.imports)
        usable = [c for c in pool.candidates if not c.drop_reason]
        ratings = {c.group.id: c.rating for c in usable}
        self.items = sheet_items((c.group for c in usable), ratings)
        self.votes = votes_by_item(a for a in self.answers.values() if a.item_id in self.items)

    @property
    def withdrawn(self) -> set[str]:
        """The reviewers whose last record is a withdrawal."""
        last = {answer.reviewer: batch for batch in self.imports for answer in batch.answers}
        return {reviewer for reviewer, batch in last.items() if not batch.file_sha256}

    @cached_property
    def codes(self) -> dict[str, str]:
        """A pseudonym for each reviewer: their page's code, or else a salted hash of the name."""
        hashes = {a.reviewer: digest(self._salt, a.reviewer)[:8] for a in self.answers.values()}
        page_codes = {a.reviewer: code for (code, _, _), a in self.answers.items() if a.revision}
        return hashes | page_codes

    def add_sheets(self, sheets: Sequence[Sheet]) -> None:
        new = {s.key: s.model_dump(mode="json") for s in sheets if s.key not in self.sheets}
        self._journal.put(Sheet.kind, new)

    def add(self, record: Import | Correction) -> None:
        self._journal.put(record.kind, {uuid4().hex: record.model_dump(mode="json")})

    def _load(self, model: type[Record]) -> dict[str, Record]:
        stored = self._journal.all(model.kind)
        if any(value["format_version"] > FORMAT_VERSION for value in stored.values()):
            raise UserError("The journal holds reviews in a newer format. Upgrade belcb.")
        return {key: model.model_validate(value) for key, value in stored.items()}


@contextmanager
def open_reviews(workspace: Workspace) -> Iterator[Reviews]:
    pool = last_build(workspace)
    with Journal(workspace.journal) as journal:
        yield Reviews(journal, pool)


def sheet_items(
    groups: Iterable[Group], ratings: Mapping[str, float | None] | None = None
) -> dict[str, SheetItem]:
    """The groups' items by id. `ratings` are by group id."""
    entries = {}
    for group in groups:
        for item in group.items:
            entries[item.id] = SheetItem(
                id=item.id,
                premise=item.premise,
                hypothesis=item.hypothesis,
                label=item.label,
                group_id=group.id,
                article_id=group.origin.article_id,
                source=group.origin.source,
                rating=ratings.get(group.id) if ratings else None,
            )
    return entries


def names_of(imports: Iterable[Import]) -> dict[str, str]:
    """The names that were given to codes."""
    return {batch.code: batch.name for batch in imports if batch.code}


def last_answers(imports: Sequence[Import]) -> dict[AnswerKey, ReviewAnswer]:
    """Each row's last recorded answer, in the order of import, under its reviewer's name."""
    names = names_of(imports)
    answers: dict[AnswerKey, ReviewAnswer] = {}
    for batch in imports:
        for answer in batch.answers:
            name = names.get(answer.reviewer, answer.reviewer)
            answers.pop(answer.key, None)  # A row that is answered again moves to the end.
            answers[answer.key] = replace(answer, reviewer=name)
    return answers


def latest_votes(answers: Iterable[ReviewAnswer]) -> dict[tuple[str, str], ReviewAnswer]:
    """By reviewer and item, the one answer that counts: the latest, on whichever sheet or device.

    Where one of two answers has no time, the one imported later is the later.
    """
    votes = [answer for answer in answers if answer.is_vote]
    last_time = {(v.reviewer, v.item_id): v.time for v in sorted(votes, key=lambda v: v.time)}
    latest = {}
    for vote in votes:
        key = vote.reviewer, vote.item_id
        if not vote.time or vote.time == last_time[key]:
            latest[key] = vote
    return latest


def votes_by_item(answers: Iterable[ReviewAnswer]) -> dict[str, dict[str, Mark]]:
    votes: dict[str, dict[str, Mark]] = {}
    for (reviewer, item), answer in latest_votes(answers).items():
        votes.setdefault(item, {})[reviewer] = answer.mark
    return votes
