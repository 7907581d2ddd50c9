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
    matches = (_WHOLE.fullmatch(text) for text in strings(value))
    whole_paths = {match["path"] for match in matches if match}

    def cut(text: str) -> str:
        for path in sorted(whole_paths, key=len, reverse=True):
            text = text.replace(path, last_part(path))
        return _IN_TEXT.sub(lambda match: last_part(match[0]), text)

    return _map_strings(value, cut)


def last_part(path: str) -> str:
    """The last component of a path from any system: Windows' rules read both separators."""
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


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _map_strings(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_map_strings(part, change) for part in value]
    return change(value) if isinstance(value, str) else value
