"""The words on a sheet, and the reading of what a reviewer wrote under them."""

import re
from dataclasses import dataclass

from belcb import items
from belcb.corpus.normalise import normalise
from belcb.review.records import UNCLEAR, Entry, Mark
from belcb.templates import fill, template

HEADINGS = {
    "id": "id",
    "premise": "Тэкст",
    "hypothesis": "Гіпотэза",
    "label": "Метка",
    "natural": "Натуральна",
    "comment": "Каментар",
}
LABEL_CHOICES = (*items.BELARUSIAN.values(), items.UNCLEAR)
NATURAL_CHOICES = ("Так", "Не")

_NATURAL = {
    **dict.fromkeys(("так", "да", "yes", "true", "1", "+", "натуральна", "natural"), True),
    **dict.fromkeys(("не", "нет", "no", "false", "0", "ненатуральна", "unnatural"), False),
    "": None,
}
_CP1251 = re.escape(bytes(range(32, 256)).decode("cp1251", errors="ignore"))
_OUTSIDE_CP1251 = re.compile(f"([^{_CP1251}]+)")


@dataclass(frozen=True)
class Returned:
    """One row or annotation, still as text. `annotator` tells apart the people in one file.

    `fault` says why an answer that is there cannot be found.
    """

    where: str
    id: str
    premise: str = ""
    hypothesis: str = ""
    label: str = ""
    natural: str = ""
    comment: str = ""
    annotator: str = ""
    fault: str = ""

    @property
    def filled(self) -> bool:
        return bool(self.label or self.natural or self.comment or self.fault)

    def mark(self) -> Mark:
        """Raises ValueError for a word that is not one of the choices: nothing is guessed."""
        if self.fault:
            raise ValueError(self.fault)
        word, natural = (items.bare(normalise(cell)) for cell in (self.label, self.natural))
        label = UNCLEAR if word in (UNCLEAR, items.UNCLEAR.casefold()) else items.parse_label(word)
        if self.label and not label:
            raise ValueError(f"{self.label[:40]!r} is not one of {', '.join(LABEL_CHOICES)}")
        if natural not in _NATURAL:
            raise ValueError(f"{self.natural[:40]!r} under {HEADINGS['natural']} is not Так or Не")
        return Mark(str(label or ""), _NATURAL[natural], self.comment)

    def shows(self, entry: Entry) -> bool:
        """Whether the row still has the item's text. A text that was left out is no change."""
        pairs = ((self.premise, entry.premise), (self.hypothesis, entry.hypothesis))
        return all(not returned or _same_text(returned, sent) for returned, sent in pairs)


def instructions(recipe: str) -> str:
    task = template("review-commitment" if recipe == "commitment" else "review-inference")
    return fill(template("review-instructions"), {"task": task})


def question(recipe: str) -> str:
    return template("review-question" + ("-commitment" if recipe == "commitment" else ""))


def _same_text(returned: str, sent: str) -> bool:
    if returned == sent:
        return True
    # Saving in Windows-1251 turns a letter such as é into ? or e.
    parts = enumerate(_OUTSIDE_CP1251.split(_essence(sent)))
    pattern = "".join(f".{{0,{2 * len(part)}}}" if n % 2 else re.escape(part) for n, part in parts)
    return re.fullmatch(pattern, _essence(returned)) is not None


def _essence(text: str) -> str:
    """Without spaces, and without the apostrophe that keeps a cell from being a formula."""
    return "".join(normalise(text).split()).lstrip("'")
