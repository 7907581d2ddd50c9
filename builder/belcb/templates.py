"""Prompt templates with `{{name}}` placeholders."""

import re
from collections.abc import Mapping
from functools import cache

from belcb.resources import PROMPTS

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@cache
def template(name: str) -> str:
    """The text of `prompts/NAME.txt`."""
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").strip()


def placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


def fill(text: str, values: Mapping[str, str]) -> str:
    """Substitute in one pass, so that a value which holds `{{label}}` stays text."""
    return _PLACEHOLDER.sub(lambda match: values[match[1]], text)
