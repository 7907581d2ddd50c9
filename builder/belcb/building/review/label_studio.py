"""Label Studio's files: tasks and a labelling config out, its JSON export in."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from belcb.base.errors import UserError, explain
from belcb.base.files import parse, read_text
from belcb.base.hashing import digest
from belcb.base.templates import html_templates
from belcb.building.review import form
from belcb.building.review.records import SheetItem
from belcb.recipes import Recipe

MAX_TASKS = 250_000
MAX_BYTES = 50_000_000


class _Result(BaseModel):
    from_name: str = ""
    choices: list[str] = Field([], validation_alias=AliasPath("value", "choices"))
    text: list[str] | str = Field([], validation_alias=AliasPath("value", "text"))


class _Annotation(BaseModel):
    completed_by: dict[str, Any] | int | str | None = None
    was_cancelled: bool | None = False
    updated_at: str | None = None
    result: list[_Result] | None = None


class _Task(BaseModel):
    id: int | str | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        [], validation_alias=AliasChoices("annotations", "completions")
    )


def to_tasks(entries: Sequence[SheetItem]) -> bytes:
    tasks = [
        {"data": {"id": e.id, "premise": e.premise, "hypothesis": e.hypothesis}} for e in entries
    ]
    data = json.dumps(tasks, ensure_ascii=False, indent=1).encode()
    if len(tasks) > MAX_TASKS or len(data) > MAX_BYTES:
        raise UserError(
            f"Label Studio takes {MAX_TASKS:,} tasks or {MAX_BYTES // 10**6} MB in a file. "
            "Use --sample, or split the items with --reviewers."
        )
    return data


def labelling_config(recipe: Recipe) -> bytes:
    template = html_templates(Path(__file__).with_name("web")).get_template("label-studio.xml")
    text = template.render(form=form, question=form.question(recipe), choices=form.choices(recipe))
    return f"{text}\n".encode()


def read_export(path: Path) -> tuple[list[form.ReturnedRow], int]:
    """Each annotator's latest answer to each task, and how many annotations were skips."""
    returned: list[form.ReturnedRow] = []
    skipped = 0
    for number, task in enumerate(_tasks(path), 1):
        where = f"{path}, task {number if task.id is None else task.id}"
        shown: dict[str, Any] = {
            key: str(task.data.get(key) or "") for key in ("id", "premise", "hypothesis")
        }
        latest: dict[str, form.ReturnedRow] = {}
        for annotation in sorted(task.annotations, key=lambda a: a.updated_at or ""):
            annotator = _annotator(annotation.completed_by)
            row = form.ReturnedRow(where, **shown, **_cells(annotation), annotator=annotator)
            if not row.filled:
                skipped += 1
            if row.filled or annotator not in latest:
                latest[annotator] = row
        returned += latest.values() or [form.ReturnedRow(where, **shown)]
    return returned, skipped


def _tasks(path: Path) -> list[_Task]:
    content = parse(read_text(path), path)
    entries = content if isinstance(content, list) else [content]
    tasks = []
    for number, task in enumerate(entries, 1):
        if not isinstance(task, dict) or "data" not in task:
            raise UserError(
                f"{path} is not Label Studio's full export: entry {number} has no `data`, as in "
                "JSON_MIN. Export the project in the format named JSON."
            )
        try:
            tasks.append(_Task.model_validate(task))
        except ValidationError as error:
            raise UserError(f"{path}, entry {number}: {explain(error)}. Export it again.") from None
    return tasks


def _cells(annotation: _Annotation) -> dict[str, Any]:
    """The fields of `form.ReturnedRow` that an annotation fills."""
    if annotation.was_cancelled:
        return {}
    values = {}
    for result in annotation.result or []:
        texts = [result.text] if isinstance(result.text, str) else result.text
        values[result.from_name] = "; ".join([*result.choices, *texts]).strip()
    names = ("label", "natural", "comment")
    cells = {name: values.pop(name, "") or values.pop(form.HEADINGS[name], "") for name in names}
    unknown = [name[:40] for name, value in values.items() if value]
    if unknown and not cells["label"]:
        cells["problem"] = f"the answer's from_name is {unknown[0]!r}, and must be 'label'"
    return cells


def _annotator(account: dict[str, Any] | int | str | None) -> str:
    """The account's number. Its name and e-mail address are not kept, even in the journal."""
    key = account.get("id", account.get("email")) if isinstance(account, dict) else account
    number = str(key).removesuffix(".0")
    return number if number.isdecimal() else digest(key)[:8]
