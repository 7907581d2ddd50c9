"""The headings and instructions that reviewers see, and the parsing of what they write."""

import re
from dataclasses import dataclass
from typing import Any

from belcb.base.belarusian.spelling import normalise
from belcb.base.templates import fill, load_template
from belcb.building.review.records import UNCLEAR_VOTE, Mark, SheetItem
from belcb.data import items
from belcb.data.scale import SCALE, label_of, parse_rating, signed
from belcb.recipes import Recipe

HEADINGS = {
    "id": "id",
    "premise": "Тэкст",
    "hypothesis": "Гіпотэза",
    "label": "Метка",
    "natural": "Натуральна",
    "comment": "Каментар",
}
NATURAL_CHOICES = ("Так", "Не")

_UNCLEAR = (UNCLEAR_VOTE, items.UNCLEAR.casefold())
_NATURAL = {
    **dict.fromkeys(("так", "да", "yes", "true", "1", "+", "натуральна", "natural"), True),
    **dict.fromkeys(("не", "нет", "no", "false", "0", "ненатуральна", "unnatural"), False),
    "": None,
}
_CP1251 = re.escape(bytes(range(32, 256)).decode("cp1251", errors="ignore"))
_OUTSIDE_CP1251 = re.compile(f"([^{_CP1251}]+)")


def choices(recipe: Recipe) -> tuple[str, ...]:
    """What a reviewer may answer: a label, or where the items were rated, a rating."""
    if recipe.raters:
        return *map(signed, reversed(SCALE)), items.UNCLEAR
    return *items.BELARUSIAN.values(), items.UNCLEAR


@dataclass(frozen=True)
class ReturnedRow:
    """One row or annotation, still as text. `annotator` tells apart the people in one file.

    `problem` says why the row's answer cannot be read. `unread` are the headings of unknown
    columns that the row fills.
    """

    where: str
    id: str
    premise: str = ""
    hypothesis: str = ""
    label: str = ""
    natural: str = ""
    comment: str = ""
    annotator: str = ""
    problem: str = ""
    unread: tuple[str, ...] = ()

    @property
    def filled(self) -> bool:
        return bool(self.label or self.natural or self.comment or self.problem)

    def mark(self, recipe: Recipe) -> Mark:
        """Parse the cells. Nothing is guessed: a word outside the choices raises ValueError."""
        if self.problem:
            raise ValueError(self.problem)
        word = items.bare(normalise(self.label))
        natural = items.bare(normalise(self.natural))
        choice: str | int | None
        if word in _UNCLEAR:
            choice = UNCLEAR_VOTE
        elif recipe.raters:
            choice = parse_rating(self.label)
        else:
            choice = items.parse_label(word)
        if self.label and choice is None:
            raise ValueError(f"{self.label[:40]!r} is not one of {', '.join(choices(recipe))}")
        if natural not in _NATURAL:
            raise ValueError(f"{self.natural[:40]!r} under {HEADINGS['natural']} is not Так or Не")
        return Mark.of("" if choice is None else choice, _NATURAL[natural], self.comment)

    def shows(self, entry: SheetItem) -> bool:
        """Whether the row still has the item's text. A text that was left out is no change."""
        pairs = ((self.premise, entry.premise), (self.hypothesis, entry.hypothesis))
        return all(back in ("", sent) or _same_text(back, sent) for back, sent in pairs)


@dataclass(frozen=True)
class Task:
    """A recipe's `review_task` taken apart for the page. prompts/review-*.txt show its form."""

    paragraphs: list[str]
    labels: dict[str, str]
    practice: list[dict[str, Any]]


def task(recipe: Recipe) -> Task:
    paragraphs, practice = [], []
    labels = dict.fromkeys(choices(recipe), "")
    example: dict[str, Any] = {}
    for line in recipe.review_task.splitlines():
        heading, _, value = line.partition(": ")
        word, _, meaning = line.partition(" — ")
        if heading == HEADINGS["premise"]:
            example["premise"] = value
        elif heading == HEADINGS["hypothesis"]:
            example["hypothesis"] = value
        elif heading == HEADINGS["label"]:
            label, _, explanation = value.partition(". ")
            right = [choice for choice in labels if _meaning(choice) == _meaning(label)]
            practice.append(example | {"label": label, "right": right, "explanation": explanation})
        elif word in labels:
            labels[word] = meaning.removesuffix(".")
        elif line and not line.startswith("# "):
            paragraphs.append(line)
    return Task(paragraphs, labels, practice)


def _meaning(choice: str) -> str | None:
    """A rating's label, so that ratings with one label count alike. Other choices stay as is."""
    rating = parse_rating(choice)
    return choice if rating is None else label_of([rating])


def instructions(recipe: Recipe) -> str:
    text = f"{recipe.review_task}\n\n# Пытанне да кожнага задання\n{question(recipe)}"
    return fill(load_template("review-instructions"), {"task": text})


def question(recipe: Recipe) -> str:
    text = recipe.review_question or recipe.question
    return text.splitlines()[-1].removeprefix("Пытанне: ")


def _same_text(returned: str, sent: str) -> bool:
    # Saving in Windows-1251 turns a letter such as é into ? or e.
    pattern = ""
    for part in _OUTSIDE_CP1251.split(_essence(sent)):
        if _OUTSIDE_CP1251.match(part):
            pattern += f".{{0,{2 * len(part)}}}"
        else:
            pattern += re.escape(part)
    return re.fullmatch(pattern, _essence(returned)) is not None


def _essence(text: str) -> str:
    """The text without spaces, or the apostrophe that keeps a cell from being a formula."""
    return "".join(normalise(text).split()).lstrip("'")
