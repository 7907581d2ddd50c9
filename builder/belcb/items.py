"""The label set, and the records that pass from stage to stage."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property


class Label(StrEnum):
    ENTAILMENT = "entailment"
    CONTRADICTION = "contradiction"
    NEUTRAL = "neutral"


LABELS = tuple(Label)
LETTERS = ("A", "B", "C")
BELARUSIAN = {
    Label.ENTAILMENT: "Энтэймент",
    Label.CONTRADICTION: "Супярэчнасць",
    Label.NEUTRAL: "Нейтральна",
}
UNCLEAR = "Незразумела"

_BY_WORD = {word.casefold(): label for label in LABELS for word in (label.value, BELARUSIAN[label])}


def bare(word: str) -> str:
    """A one-word answer without its letter case, quotes, emphasis or full stop."""
    return word.strip(" \t\r\n\u00a0.!\"'«»„“”*`_").casefold()


def parse_label(word: str) -> Label | None:
    """Read a label in Belarusian or English. Anything else is None, never a guess."""
    return _BY_WORD.get(bare(unicodedata.normalize("NFC", word)))


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values: the source of every id, key and seeded order."""
    return hashlib.sha256(json.dumps(parts, ensure_ascii=False).encode()).hexdigest()


@dataclass(frozen=True)
class Origin:
    """Where a text comes from. `article_id` is unique across sources."""

    source: str
    article_id: str
    url: str = ""
    licence: str = ""
    revision: str = ""


@dataclass(frozen=True)
class Article:
    text: str
    origin: Origin
    title: str = ""


@dataclass(frozen=True)
class Passage:
    text: str
    origin: Origin


@dataclass(frozen=True)
class Item:
    """`features` holds `kind` of reasoning, or `predicate`, `operator` and the like."""

    premise: str
    hypothesis: str
    label: Label
    features: Mapping[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def id(self) -> str:
        """Follows the text alone, so it hides the label and changes with any rewrite.

        The leading letter keeps spreadsheets from reading it as a number.
        """
        return "i" + digest(self.premise, self.hypothesis)[:15]


@dataclass(frozen=True)
class Group:
    """Items written together, which stay or leave together: a triple, or a lone item."""

    items: tuple[Item, ...]
    origin: Origin
    writer: str

    @cached_property
    def id(self) -> str:
        return "g" + digest(sorted(item.id for item in self.items))[:15]

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        return tuple(sorted(item.label for item in self.items))


@dataclass(frozen=True)
class Verdict:
    """One model's reading of one item. `label` is None where it found no clear label."""

    item_id: str
    reader: str
    label: Label | None
    natural: bool = True
    reason: str = ""
