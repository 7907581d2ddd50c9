"""Reading a model's reply, and joining each answer in it to the unit that it is about."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import json_repair

from belcb.construction.prompting import Unit

_ECHO_LIKENESS = 0.8


def answers_by_unit(reply: str, units: Sequence[Unit]) -> dict[int, dict[str, Any]]:
    """Answers by position in `units`. A unit whose answer is missing or in doubt is left out.

    An answer is joined by its `index`, else by its echo of the text. Its place in the list
    counts only where no answer says otherwise and none is missing.
    """
    answers = _objects(json_repair.loads(reply))
    if len(units) == 1 == len(answers):
        return {0: answers[0]}
    if any("index" in answer for answer in answers):
        places = [_numbered(answer.get("index")) for answer in answers]
        if any(place is not None and place not in range(len(units)) for place in places):
            return {}
    else:
        places = [_echoed(answer.get("text"), units) for answer in answers]
    in_order = all(place in (None, n) for n, place in enumerate(places))
    if in_order and len(answers) == len(units):
        return dict(enumerate(answers))
    claims = Counter(places)
    return {p: a for p, a in zip(places, answers, strict=True) if p is not None and claims[p] == 1}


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
    text = str(index).strip()
    return int(text) - 1 if text.isdecimal() and len(text) < 9 else None


def _echoed(echo: object, units: Sequence[Unit]) -> int | None:
    if not isinstance(echo, str):
        return None
    texts = [unit.get("paragraph", "") for unit in units]
    if texts.count(echo) == 1:
        return texts.index(echo)
    likeness = [SequenceMatcher(None, echo.split(), text.split()).ratio() for text in texts]
    best = max(likeness)
    return likeness.index(best) if best >= _ECHO_LIKENESS and likeness.count(best) == 1 else None
