"""Putting units of work into a prompt, ours or a user's.

A template takes its units in one of three ways: `{{items}}` for any number, as JSON lines;
numbered slots such as `{{paragraph_1}}`; or `{{paragraph}}` and the like for a single unit.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from belcb.errors import UserError
from belcb.templates import fill, placeholders

DEFAULT_BATCH_SIZE = 5

Unit = Mapping[str, str]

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
            f"{name} holds {_braced(extra[0])}, but this stage fills in only "
            f"{', '.join(map(_braced, fields))}.{blind if extra[0].startswith('label') else ''}"
        )
    if missing := sorted(expected - found):
        raise UserError(f"{name} lacks {_braced(missing[0])}. Add it, or use {_braced('items')}.")
    if batch_size and batch_size > size:
        raise UserError(f"{name} has room for {size}, but batch_size is {batch_size}. Lower it.")
    return Prompt(text, batch_size or size)


def _slot(placeholder: str) -> int:
    match = _SLOT.fullmatch(placeholder)
    return int(match[2]) if match else 0


def _braced(name: str) -> str:
    return "{{" + name + "}}"
