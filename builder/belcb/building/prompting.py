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
_MAX_SLOTS = 50
_ECHO_LIKENESS = 0.8
_MAX_BRACKETS_PER_UNIT = 40
_SLOT = re.compile(r"(\w+?)_(\d+)")


@dataclass(frozen=True)
class Prompt:
    text: str
    size: int
    fields: tuple[str, ...]  # All that the model is shown of a unit.

    @property
    def single(self) -> bool:
        """Whether it asks for one object and not a list."""
        return all(name != "items" and not _slot(name) for name in placeholders(self.text))

    def render(self, units: Sequence[Unit]) -> str:
        units = [self._shown(unit) for unit in units]
        values = {**dict.fromkeys(placeholders(self.text), ""), **units[0]}
        json_lines = []
        for number, unit in enumerate(units, 1):
            values |= {f"{key}_{number}": value for key, value in unit.items()}
            json_lines.append(json.dumps({"index": number, **unit}, ensure_ascii=False))
        values["items"] = "\n".join(json_lines)
        # A short batch leaves out the lines of the slots that it does not fill.
        lines = [line for line in self.text.splitlines() if _first_slot(line) <= len(units)]
        return fill("\n".join(lines), values)

    def _shown(self, unit: Unit) -> Unit:
        if unknown := set(self.fields) - unit.keys():
            raise UserError(
                f"The recipe's step has the field '{min(unknown)}', but its input has only "
                f"{', '.join(unit)}. Fix the step's `fields`."
            )
        return {key: value for key, value in unit.items() if key in self.fields}


def make_prompt(text: str, name: str, fields: Sequence[str], batch_size: int | None) -> Prompt:
    """Check that `text` shows exactly the `fields` of each unit. `name` is for messages."""
    present = placeholders(text)
    slots = max(map(_slot, present), default=0)
    if "items" in present:
        expected = {"items"}
        size = batch_size or DEFAULT_BATCH_SIZE
    elif slots:
        expected = {f"{key}_{n}" for key in fields for n in range(1, min(slots, _MAX_SLOTS) + 1)}
        size = slots
    else:
        expected = set(fields)
        size = 1
    if extra := sorted(present - expected):
        blind = ' A blind reader is shown no label: that is recipe = "original".'
        raise UserError(
            f"{name} holds {braced(extra[0])}, but this stage fills in only "
            f"{braced(*fields)}.{blind if extra[0].startswith('label') else ''}"
        )
    if missing := sorted(expected - present):
        raise UserError(f"{name} lacks {braced(missing[0])}. Add it, or use {braced('items')}.")
    if batch_size and batch_size > size:
        raise UserError(f"{name} has room for {size}, but batch_size is {batch_size}. Lower it.")
    return Prompt(text, batch_size or size, tuple(fields))


def _slot(placeholder: str) -> int:
    """The number in a placeholder such as `paragraph_2`, or 0 if it has none."""
    match = _SLOT.fullmatch(placeholder)
    return int(match[2]) if match else 0


def _first_slot(line: str) -> int:
    return min(map(_slot, placeholders(line)), default=0)


def answers_by_unit(reply: str, units: Sequence[Unit]) -> dict[int, dict[str, Any]]:
    """Answers by position in `units`. A unit whose answer is missing or in doubt is left out.

    An answer is joined by its `index` and its echo of the text, which must not disagree. Its
    place in the list counts only where no answer says otherwise and none is missing.
    """
    answers = _objects(_parse_json(without_thinking(reply), len(units)))
    if len(units) == 1 and len(answers) == 1:
        return {0: answers[0]}
    places = _places(answers, units)
    claims = Counter(places)
    return {
        place: answer
        for place, answer in zip(places, answers, strict=True)
        if place is not None and claims[place] == 1
    }


def _places(answers: Sequence[dict[str, Any]], units: Sequence[Unit]) -> Sequence[int | None]:
    """The position of each answer's unit: by index or by order if credible, or else by echo."""
    echoes = [_echoed_place(answer.get("text"), units) for answer in answers]

    def fits_echoes(places: Sequence[int | None]) -> bool:
        return all(echo in (None, place) for echo, place in zip(echoes, places, strict=True))

    if not any("index" in answer for answer in answers):
        in_order = range(len(answers))
        return in_order if len(answers) == len(units) and fits_echoes(in_order) else echoes
    indexed = [_indexed_place(answer.get("index")) for answer in answers]
    distinct = set(indexed)
    in_range = distinct <= set(range(len(units)))
    # A writer that skips a unit may number the rest from 1 all the same.
    renumbered = len(distinct) < len(units) and distinct == set(range(len(distinct)))
    return indexed if in_range and not renumbered and fits_echoes(indexed) else echoes


def _parse_json(reply: str, unit_count: int) -> object:
    """Parse leniently, and never raise: the reply is in the journal, so every rerun meets it."""
    if reply.count("[") + reply.count("{") > _MAX_BRACKETS_PER_UNIT * (unit_count + 1):
        return None
    try:
        return json_repair.loads(reply)
    except Exception:
        return None


def _objects(value: object) -> list[dict[str, Any]]:
    """The answers in an object, a list, or a wrapper around a list, with keys in lower case."""
    if isinstance(value, list):
        return [answer for part in value for answer in _objects(part)]
    if not isinstance(value, dict):
        return []
    if len(value) == 1:
        [inner] = value.values()
        if isinstance(inner, list):
            return _objects(inner)
    return [{key.strip().lower(): field for key, field in value.items()}]


def _indexed_place(index: object) -> int | None:
    match = re.fullmatch(r"[#№ ]*(\d{1,8})(?:\.0*|\))?", str(index).strip())
    return int(match[1]) - 1 if match else None


def _echoed_place(echo: object, units: Sequence[Unit]) -> int | None:
    """The position of the one unit whose paragraph `echo` repeats, exactly or nearly."""
    if not isinstance(echo, str):
        return None
    texts = [unit.get("paragraph", "") for unit in units]
    if texts.count(echo) == 1:
        return texts.index(echo)
    likeness = [SequenceMatcher(None, echo.split(), text.split()).ratio() for text in texts]
    best = max(likeness)
    return likeness.index(best) if best >= _ECHO_LIKENESS and likeness.count(best) == 1 else None
