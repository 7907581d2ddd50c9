"""Putting units of work into a prompt, ours or a user's, and joining the answers back to them.

A template takes its units in one of three ways: `{{items}}` for any number, as JSON lines;
numbered slots such as `{{paragraph_1}}`; or `{{paragraph}}` and the like for a single unit.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import json_repair

from belcb.base.errors import UserError
from belcb.base.templates import braced, fill, placeholders
from belcb.providers.bodies import without_thinking
from belcb.recipes.recipe import Unit

DEFAULT_BATCH_SIZE = 5
_ECHO_LIKENESS = 0.8
_BRACKETS_A_UNIT = 40
_SLOT = re.compile(r"(\w+?)_(\d+)")


@dataclass(frozen=True)
class Prompt:
    text: str
    size: int

    @property
    def single(self) -> bool:
        """Whether it asks for one object and not a list."""
        return all(name != "items" and not _slot(name) for name in placeholders(self.text))

    def render(self, units: Sequence[Unit]) -> str:
        numbered = list(enumerate(units, 1))
        values = {f"{key}_{n}": value for n, unit in numbered for key, value in unit.items()}
        listed = (json.dumps({"index": n, **unit}, ensure_ascii=False) for n, unit in numbered)
        # A short batch leaves out the lines of the slots that it does not fill.
        lines = [
            line
            for line in self.text.splitlines()
            if not (slots := set(map(_slot, placeholders(line)))) or min(slots) <= len(units)
        ]
        unfilled = dict.fromkeys(placeholders(self.text), "")
        return fill(
            "\n".join(lines), {**unfilled, **units[0], **values, "items": "\n".join(listed)}
        )


def make_prompt(text: str, name: str, fields: Sequence[str], batch_size: int | None) -> Prompt:
    """Check that `text` shows exactly the `fields` of each unit. `name` is for messages."""
    found = placeholders(text)
    slots = max(map(_slot, found), default=0)
    if "items" in found:
        expected, size = {"items"}, batch_size or DEFAULT_BATCH_SIZE
    elif slots:
        expected = {f"{key}_{n}" for key in fields for n in range(1, min(slots, 50) + 1)}
        size = slots
    else:
        expected, size = set(fields), 1
    if extra := sorted(found - expected):
        blind = ' A blind reader is shown no label: that is recipe = "original".'
        raise UserError(
            f"{name} holds {braced(extra[0])}, but this stage fills in only "
            f"{braced(*fields)}.{blind if extra[0].startswith('label') else ''}"
        )
    if missing := sorted(expected - found):
        raise UserError(f"{name} lacks {braced(missing[0])}. Add it, or use {braced('items')}.")
    if batch_size and batch_size > size:
        raise UserError(f"{name} has room for {size}, but batch_size is {batch_size}. Lower it.")
    return Prompt(text, batch_size or size)


def _slot(placeholder: str) -> int:
    match = _SLOT.fullmatch(placeholder)
    return int(match[2]) if match else 0


def answers_by_unit(reply: str, units: Sequence[Unit]) -> dict[int, dict[str, Any]]:
    """Answers by position in `units`. A unit whose answer is missing or in doubt is left out.

    An answer is joined by its `index` and its echo of the text, which must not disagree. Its
    place in the list counts only where no answer says otherwise and none is missing.
    """
    answers = _objects(_json(without_thinking(reply), len(units)))
    if len(units) == 1 == len(answers):
        return {0: answers[0]}
    places = echoes = [_echoed(answer.get("text"), units) for answer in answers]
    if any("index" in answer for answer in answers):
        places = [_numbered(answer.get("index")) for answer in answers]
        # A writer that skips a unit may number the rest from 1 all the same.
        renumbered = len(set(places)) < len(units) and set(places) == set(range(len(set(places))))
        agreed = all(echo in (None, place) for echo, place in zip(echoes, places, strict=True))
        if renumbered or not agreed or not set(places) <= set(range(len(units))):
            places = echoes
    elif len(answers) == len(units) and all(echo in (None, n) for n, echo in enumerate(echoes)):
        return dict(enumerate(answers))
    claims = Counter(places)
    return {p: a for p, a in zip(places, answers, strict=True) if p is not None and claims[p] == 1}


def _json(reply: str, units: int) -> object:
    """No reply may crash a build: it is in the journal, and every later run would meet it."""
    if reply.count("[") + reply.count("{") > _BRACKETS_A_UNIT * (units + 1):
        return None
    try:
        return json_repair.loads(reply)
    except Exception:
        return None


def _objects(value: object) -> list[dict[str, Any]]:
    """The answers in an object, a list, or a wrapper around a list, with keys in lower case."""
    if isinstance(value, list):
        return [found for part in value for found in _objects(part)]
    if not isinstance(value, dict):
        return []
    if len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
        return _objects(inner)
    return [{key.strip().lower(): field for key, field in value.items()}]


def _numbered(index: object) -> int | None:
    found = re.fullmatch(r"[#№ ]*(\d{1,8})(?:\.0*|\))?", str(index).strip())
    return int(found[1]) - 1 if found else None


def _echoed(echo: object, units: Sequence[Unit]) -> int | None:
    if not isinstance(echo, str):
        return None
    texts = [unit.get("paragraph", "") for unit in units]
    if texts.count(echo) == 1:
        return texts.index(echo)
    likeness = [SequenceMatcher(None, echo.split(), text.split()).ratio() for text in texts]
    best = max(likeness)
    return likeness.index(best) if best >= _ECHO_LIKENESS and likeness.count(best) == 1 else None
