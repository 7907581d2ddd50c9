"""What a model is shown: a prompt file's template, filled in with a row and any examples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from belcb.base.errors import UserError
from belcb.base.files import read_text, read_toml
from belcb.base.hashing import digest
from belcb.base.paths import PROMPTS
from belcb.base.templates import braced, fill, load_template, placeholders
from belcb.data.dataset import option_labels
from belcb.data.items import LABELS, Label
from belcb.evaluation.methods import METHODS, Method
from belcb.evaluation.options import DEFAULT_METHOD, DEFAULT_PROMPT

_OPTIONS = ("option_a", "option_b", "option_c")
_KNOWN = ("question", "premise", "hypothesis", "task", *_OPTIONS)
_ITEM_STARTS = re.compile(r"^.*\{\{\s*(?:question|premise|hypothesis)\s*\}\}", re.MULTILINE)
_TASK = "\nПытанне: "


class PromptFile(BaseModel, extra="forbid"):
    """A prompt as data: a template for each method, and the words that go into it.

    Without `labels`, the options are the row's own. `tasks` translates the datasets' questions.
    """

    templates: dict[str, str]
    labels: dict[Label, str] = {}
    tasks: dict[str, str] = {}
    hidden_premise: str = "(схаваны)"


@dataclass(frozen=True)
class Prompt:
    """A prompt file under one method."""

    name: str
    method: Method
    file: PromptFile

    @property
    def text(self) -> str:
        return self.file.templates[self.method.name].strip()

    @property
    def version(self) -> str:
        """Follows all that the model is shown. Results of two versions never share a ranking."""
        words = self.file.model_dump(exclude={"templates"}, exclude_defaults=True)
        return digest(self.text, load_template("question-without-premise"), *words.values())[:8]

    def choices(self, row: Mapping[str, Any]) -> tuple[str, ...]:
        return self.method.choices(self._options(row))

    def render(self, row: Mapping[str, Any], examples: Sequence[Mapping[str, Any]] = ()) -> str:
        """Write out the instruction, then any worked examples, then the row's own item."""
        first_item_line = _ITEM_STARTS.search(self.text)
        start = first_item_line.start() if first_item_line else 0
        instruction, item = self.text[:start], self.text[start:]
        item_lists_options = not placeholders(item).isdisjoint(_OPTIONS)
        solved = []
        for example in examples:
            if not item_lists_options:  # They stand once, in the row's order.
                example = {**example, "options": row["options"]}
            right = option_labels(example["options"]).index(example["label"])
            answer = self.choices(example)[right]
            solved.append(f"{fill(item, self._values(example))} {answer}\n\n")
        values = self._values(row)
        return fill(instruction, values) + "".join(solved) + fill(item, values)

    def _options(self, row: Mapping[str, Any]) -> list[str]:
        words = self.file.labels
        return (
            [words[label] for label in option_labels(row["options"])] if words else row["options"]
        )

    def _values(self, row: Mapping[str, Any]) -> dict[str, str]:
        asked = row["questions"] if _TASK in row["questions"] else load_template("question")
        task = asked.rpartition(_TASK)[2]
        return {
            "question": row["questions"],
            "premise": row.get("premise") or self.file.hidden_premise,
            "hypothesis": row.get("hypothesis", ""),
            "task": self.file.tasks.get(task, task),
            **dict(zip(_OPTIONS, self._options(row), strict=True)),
        }


def prompt_names() -> list[str]:
    return sorted(path.stem for path in PROMPTS.glob("*.toml"))


def load_prompt(spec: str = DEFAULT_PROMPT, method: str = DEFAULT_METHOD) -> Prompt:
    """One of ours by name, or a user's file: TOML like ours, or a bare template."""
    path, name = Path(spec).expanduser(), spec
    if method not in METHODS:
        raise UserError(f"No method '{method}'. Choose from: {', '.join(METHODS)}.")
    if spec in prompt_names():
        file = read_toml(PROMPTS / f"{spec}.toml", PromptFile)
    elif not path.is_file():
        raise UserError(f"No prompt '{spec}'. Give a file, or one of: {', '.join(prompt_names())}.")
    elif (name := path.name).lower().endswith(".toml"):
        file = read_toml(path, PromptFile, str(PROMPTS / "en.toml"))
    else:
        text = "\n".join(read_text(path).splitlines())
        file = PromptFile(templates={method: text})
    if method not in file.templates or (file.labels and set(file.labels) != set(LABELS)):
        raise UserError(f"{spec} needs a template `{method}`, and words for all labels or none.")
    for short, long in permutations(file.labels.values(), 2):
        if method != DEFAULT_METHOD and long.startswith(short):
            raise UserError(
                f"In {spec}, '{long}' begins with '{short}', so it could never be the likelier. "
                "Choose label words that begin differently."
            )
    prompt = Prompt(name, METHODS[method], file)
    _check(placeholders(prompt.text), spec, needs_options=method == DEFAULT_METHOD)
    return prompt


def render(row: Mapping[str, Any]) -> str:
    """Write out the default prompt for a row."""
    return _default().render(row)


def prompt_version() -> str:
    return _default().version


@cache
def _default() -> Prompt:
    return load_prompt()


def _check(found: set[str], spec: str, *, needs_options: bool) -> None:
    if unknown := sorted(found - set(_KNOWN)):
        raise UserError(f"{spec} holds {braced(*unknown)}. The placeholders are {braced(*_KNOWN)}.")
    needed = [*(() if "question" in found else _KNOWN[1:3]), *(_OPTIONS if needs_options else ())]
    if missing := [name for name in needed if name not in found]:
        raise UserError(f"{spec} lacks {braced(*missing)}. Add that, with its double braces.")
