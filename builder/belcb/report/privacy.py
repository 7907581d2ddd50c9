"""What a report or a submitted result must not give away: local paths, and source text."""

import re
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any

from belcb.data.dataset import Dataset

_ROOT = r"(?:~\w*|\.\.?|[A-Za-z]:)?(?:/|\\+)(?!/)"
# A field that is a path may hold spaces. A served model's name can be a path too.
_WHOLE = re.compile(rf"(?:[a-z]{{2,}}:)?(?P<path>{_ROOT}\S.*)")
# Within other text, a path has a folder: the /q4 of "model (7B /q4)" gives nothing away.
_PART = r"[^\s'\",;)]"
_IN_TEXT = re.compile(rf"(?<![\w/\\.~)<-])(?:{_ROOT}{_PART}+?[/\\]|~\w+[/\\]){_PART}+")
_QUOTE_LENGTH = 60


def without_paths(value: Any) -> Any:
    """JSON data with each local path cut down to its last part."""
    fields = {found["path"] for text in strings(value) if (found := _WHOLE.fullmatch(text))}

    def cut(text: str) -> str:
        for path in sorted(fields, key=len, reverse=True):
            text = text.replace(path, last_part(path))
        return _IN_TEXT.sub(lambda found: last_part(found[0]), text)

    return _map(value, cut)


def last_part(path: str) -> str:
    """Windows' rules read both kinds of separator, whichever system wrote the path."""
    return PureWindowsPath(path).name or "model"


def quotes_premise(value: Any, dataset: Dataset) -> bool:
    text = "\n".join(strings(value))
    premises = {row["premise"] for row in dataset.all_rows}
    return any(premise[:_QUOTE_LENGTH] in text for premise in premises if premise)


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings([*value, *value.values()])
    elif isinstance(value, list):
        for part in value:
            yield from strings(part)


def _map(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_map(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
