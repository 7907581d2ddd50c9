"""The label set, and the records that pass from stage to stage."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, Final

from belcb.base.hashing import digest


class Label(StrEnum):
    ENTAILMENT = "entailment"
    CONTRADICTION = "contradiction"
    NEUTRAL = "neutral"


LABELS = tuple(Label)
ORDERS = tuple(permutations(LABELS))  # Results store answers in this order.
CHANCE = 1 / len(LABELS)
UNREAD_LIMIT = 0.05  # With a larger share of unusable answers, a score or reading is unsound.
LETTERS = ("A", "B", "C")
BELARUSIAN = {
    Label.ENTAILMENT: "Энтэймент",
    Label.CONTRADICTION: "Супярэчнасць",
    Label.NEUTRAL: "Нейтральна",
}
CLEAN = "clean"
GARBLED = "garbled"
PREMISE_QUALITIES = (CLEAN, "slightly faulty", GARBLED)
# In a dataset with two labels, it stands for both contradiction and neutral.
NOT_ENTAILMENT: Final = "not_entailment"
UNCLEAR = "Незразумела"

_WORD = re.compile(r"\w+(?:['’ʼ]\w+)*")
_BY_WORD = {word.casefold(): label for label in LABELS for word in (label.value, BELARUSIAN[label])}


def bare(word: str) -> str:
    """A one-word answer without its letter case, quotes, emphasis or full stop."""
    return word.strip(" \t\r\n\u00a0.!\"'«»„“”*`_").casefold()


@lru_cache  # A report reads the options of every answer.
def parse_label(word: str) -> Label | None:
    """Read a label in Belarusian or English. Anything else is None, never a guess."""
    return _BY_WORD.get(bare(unicodedata.normalize("NFC", word)))


def collapse(label: str | None, labels: Collection[str]) -> Any:
    """A three-way answer as a dataset with these labels has it."""
    return label if label is None or label in labels else NOT_ENTAILMENT


def words(text: str) -> list[str]:
    """Lower-case words. An initial ў, which only follows from the word before, counts as у."""
    return [re.sub("^ў", "у", word) for word in _WORD.findall(text.lower())]


def text_id(premise: str, hypothesis: str) -> str:
    """An item's id. It follows the text alone, so it hides the label and changes with any rewrite.

    The leading letter keeps spreadsheets from reading it as a number.
    """
    return "i" + digest(premise, hypothesis)[:15]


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
    author: str = ""
    first_line: int = 0  # In a source file that has a sentence a line.

    @property
    def credit(self) -> dict[str, str]:
        """The tags of an item that is found in it."""
        return {"author": self.author, "work": self.title}


Finder = Callable[[str], Iterable[tuple[int, int]]]  # From a text to the offsets of passages.


@dataclass(frozen=True)
class Passage:
    text: str
    origin: Origin
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Item:
    """A premise, a hypothesis and a label. `features` are its tags, which become columns."""

    premise: str
    hypothesis: str
    label: Label
    features: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def id(self) -> str:
        return text_id(self.premise, self.hypothesis)


@dataclass(frozen=True)
class Group:
    """Items written together, which stay or leave together: a triple, or a lone item."""

    items: tuple[Item, ...]
    origin: Origin
    writer: str

    @cached_property
    def id(self) -> str:
        return "g" + digest(sorted(item.id for item in self.items))[:15]

    def tagged(self, **tags: Any) -> "Group":
        """Return the group with these tags on every item. Empty tags are left out."""
        tags = {name: value for name, value in tags.items() if value != ""}
        items = (replace(item, features={**item.features, **tags}) for item in self.items)
        return replace(self, items=tuple(items)) if tags else self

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
    premise: str = ""  # One of PREMISE_QUALITIES, where that was asked.
    rating: int | None = None  # On the scale of certainty, where that was asked.
    seat: int | None = None  # Which of its ratings of the item, if one model gave several.
    ablated: bool | None = None  # True for a guess from a premise under the recipe's ablation.
    model_version: str = ""  # What the service or the reply said that the reader was.
