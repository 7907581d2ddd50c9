"""What the journal keeps of a review: the sheets that went out and the answers that came back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from uuid import uuid4

from pydantic import BaseModel

from belcb.errors import UserError
from belcb.items import Label, digest
from belcb.providers.journal import Journal

FORMAT_VERSION = 1
UNCLEAR = "unclear"

_SHEETS, _IMPORTS = "review-sheet", "review-import"


@dataclass(frozen=True)
class Entry:
    """An item as it stood when it was exported. Reviewers see the id and the two texts."""

    id: str
    premise: str
    hypothesis: str
    label: Label
    group_id: str
    article_id: str
    source: str


@dataclass(frozen=True)
class Mark:
    """What a reviewer wrote on one item. `label` is a label, UNCLEAR, or empty."""

    label: str = ""
    natural: bool | None = None
    comment: str = ""

    @property
    def is_vote(self) -> bool:
        return bool(self.label) or self.natural is False

    def supports(self, label: Label) -> bool:
        return self.label == label and self.natural is not False


@dataclass(frozen=True)
class Answer:
    """`edited` means that the returned text was not the item's. `sheet_id` may be unknown."""

    reviewer: str
    sheet_id: str
    item_id: str
    mark: Mark
    edited: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.reviewer, self.sheet_id, self.item_id


class Sheet(BaseModel):
    """`drawn_from` holds the test split's ids if the sheet is a random sample of it."""

    format_version: int = FORMAT_VERSION
    entries: list[Entry]
    drawn_from: list[str] = []

    @cached_property
    def by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.entries}

    @cached_property
    def key(self) -> str:
        """The same draw is one sheet, in whatever order or format it is exported."""
        return digest(sorted((e.id, e.label) for e in self.entries), bool(self.drawn_from))[:16]


class Import(BaseModel):
    """The answers that one import added, changed or withdrew. It is never rewritten."""

    format_version: int = FORMAT_VERSION
    name: str
    file_sha256: str = ""
    answers: list[Answer]


Record = TypeVar("Record", Sheet, Import)


class Reviews:
    """The review's part of a journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.sheets = self._load(_SHEETS, Sheet)
        self.imports = list(self._load(_IMPORTS, Import).values())

    def answers(self) -> list[Answer]:
        """Each reviewer's last word on each row of each sheet, oldest first."""
        return _latest(answer for batch in self.imports for answer in batch.answers)

    def add_sheets(self, sheets: Sequence[Sheet]) -> None:
        new = {sheet.key: sheet for sheet in sheets if sheet.key not in self.sheets}
        self._journal.put(_SHEETS, {key: s.model_dump(mode="json") for key, s in new.items()})
        self.sheets |= new

    def add_import(self, batch: Import) -> None:
        self._journal.put(_IMPORTS, {uuid4().hex: batch.model_dump(mode="json")})
        self.imports.append(batch)

    def _load(self, kind: str, model: type[Record]) -> dict[str, Record]:
        stored = self._journal.all(kind)
        if any(value["format_version"] > FORMAT_VERSION for value in stored.values()):
            raise UserError("The journal holds reviews in a newer format. Upgrade belcb.")
        return {key: model.model_validate(value) for key, value in stored.items()}


def votes_by_item(answers: Iterable[Answer]) -> dict[str, dict[str, Mark]]:
    """One vote for each item and reviewer: the latest, on whichever sheet."""
    votes: dict[str, dict[str, Mark]] = {}
    for answer in answers:
        if answer.mark.is_vote and not answer.edited:
            votes.setdefault(answer.item_id, {})[answer.reviewer] = answer.mark
    return votes


def _latest(answers: Iterable[Answer]) -> list[Answer]:
    latest: dict[tuple[str, str, str], Answer] = {}
    for answer in answers:
        latest.pop(answer.key, None)
        latest[answer.key] = answer
    return list(latest.values())
