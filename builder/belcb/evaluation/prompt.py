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
_PLACEHOLDERS = ("question", "premise", "hypothesis", "task", *_OPTIONS)
# A template's instruction ends, and its item begins, at the first line that matches this.
_ITEM_LINE = re.compile(r"^.*\{\{\s*(?:question|premise|hypothesis)\s*\}\}", re.MULTILINE)
_TASK_PREFIX = "\nПытанне: "  # In a row's `questions`, the text after this fills `{{task}}`.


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
    """A prompt file, with the method that selects one of its templates."""

    name: str
    method: Method
    file: PromptFile

    @property
    def text(self) -> str:
        return self.file.templates[self.method.name].strip()

    @property
    def version(self) -> str:
        """A hash of all that the model is shown. Two versions never share a ranking."""
        words = self.file.model_dump(exclude={"templates"}, exclude_defaults=True)
        return digest(self.text, load_template("question-without-premise"), *words.values())[:8]

    def choices(self, row: Mapping[str, Any]) -> tuple[str, ...]:
        return self.method.choices(self._options(row))

    def render(self, row: Mapping[str, Any], examples: Sequence[Mapping[str, Any]] = ()) -> str:
        """Write out the instruction, then any worked examples, then the row's own item."""
        first_item_line = _ITEM_LINE.search(self.text)
        start = first_item_line.start() if first_item_line else 0
        instruction, item = self.text[:start], self.text[start:]
        item_lists_options = not placeholders(item).isdisjoint(_OPTIONS)
        solved = []
        for example in examples:
            if not item_lists_options:  # The instruction lists them once, in the row's order.
                example = {**example, "options": row["options"]}
            answer_index = option_labels(example["options"]).index(example["label"])
            answer = self.choices(example)[answer_index]
            solved.append(f"{fill(item, self._values(example))} {answer}\n\n")
        values = self._values(row)
        return fill(instruction, values) + "".join(solved) + fill(item, values)

    def _options(self, row: Mapping[str, Any]) -> list[str]:
        if not self.file.labels:
            return list(row["options"])
        return [self.file.labels[label] for label in option_labels(row["options"])]

    def _values(self, row: Mapping[str, Any]) -> dict[str, str]:
        """Return the text for each placeholder."""
        has_task = _TASK_PREFIX in row["questions"]
        question = row["questions"] if has_task else load_template("question")
        _, _, task = question.rpartition(_TASK_PREFIX)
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
    """Load one of our prompts by name, or a user's file: TOML like ours, or a bare template."""
    path = Path(spec).expanduser()
    if method not in METHODS:
        raise UserError(f"No method '{method}'. Choose from: {', '.join(METHODS)}.")
    if spec in prompt_names():
        name, file = spec, read_toml(PROMPTS / f"{spec}.toml", PromptFile)
    elif path.is_file():
        name, file = path.name, _read_user_file(path, method)
    else:
        raise UserError(f"No prompt '{spec}'. Give a file, or one of: {', '.join(prompt_names())}.")
    _check_file(file, spec, method)
    prompt = Prompt(name, METHODS[method], file)
    _check_placeholders(placeholders(prompt.text), spec, needs_options=method == DEFAULT_METHOD)
    return prompt


def render(row: Mapping[str, Any]) -> str:
    """Write out the default prompt for a row."""
    return _default().render(row)


def prompt_version() -> str:
    return _default().version


@cache
def _default() -> Prompt:
    return load_prompt()


def _read_user_file(path: Path, method: str) -> PromptFile:
    if path.name.lower().endswith(".toml"):
        return read_toml(path, PromptFile, str(PROMPTS / "en.toml"))
    template = "\n".join(read_text(path).splitlines())
    return PromptFile(templates={method: template})


def _check_file(file: PromptFile, spec: str, method: str) -> None:
    if method not in file.templates or (file.labels and set(file.labels) != set(LABELS)):
        raise UserError(f"{spec} needs a template `{method}`, and words for all labels or none.")
    for short, long in permutations(file.labels.values(), 2):
        if method != DEFAULT_METHOD and long.startswith(short):
            raise UserError(
                f"In {spec}, '{long}' begins with '{short}', so it could never be the likelier. "
                "Choose label words that begin differently."
            )


def _check_placeholders(used: set[str], spec: str, *, needs_options: bool) -> None:
    if unknown := sorted(used - set(_PLACEHOLDERS)):
        raise UserError(
            f"{spec} holds {braced(*unknown)}. The placeholders are {braced(*_PLACEHOLDERS)}."
        )
    needed = [] if "question" in used else ["premise", "hypothesis"]
    if needs_options:
        needed += _OPTIONS
    if missing := [name for name in needed if name not in used]:
        raise UserError(f"{spec} lacks {braced(*missing)}. Add that, with its double braces.")
