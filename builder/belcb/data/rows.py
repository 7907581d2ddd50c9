"""Rows in OZ Eval's style: made from selected groups, or completed from a file's records."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter

from belcb.base.hashing import digest
from belcb.base.templates import PLACEHOLDER, braced, fill, load_template, placeholders
from belcb.data.dataset import CANARY, Row, option_labels
from belcb.data.items import BELARUSIAN, LABELS, LETTERS, Group, Label, parse_label, text_id

_REQUIRED = ("index", "questions", "options", "answer_index", "premise", "hypothesis")
_BLANK = dict.fromkeys(Row.__annotations__, "") | {"review": "none"}
_ROW = TypeAdapter(Row)
_TEXTS = ("premise", "hypothesis")
_OWN_WORDING = "Тэкст: {{premise}} Гіпотэза: {{hypothesis}} Пытанне:{{question}}"


def make_row(index: int, question: str, columns: Mapping[str, Any]) -> Row:
    """Add what follows from the texts, the label and the options. `question` is a template."""
    right = option_labels(columns["options"]).index(columns["label"])
    derived = {
        "questions": fill(question, columns),
        "answer": LETTERS[right],
        "answer_index": right,
    }
    return cast(Row, {**_BLANK, **columns, **derived, "index": index, "canary": CANARY})


def to_rows(
    groups: Sequence[Group],
    *,
    question: str = "",
    validator: str = "",
    review: Mapping[str, str] | None = None,
    tags: Sequence[str] = (),
) -> list[Row]:
    """Make a row for each item of the groups.

    `question` is the template of the column `questions`. `review` gives the status of reviewed
    items by id.
    """
    question = question or load_template("question")
    orders = _deal_orders(groups)
    rows: list[Row] = []
    for group in groups:
        # By id, so that the place in the group says nothing of the label.
        for item in sorted(group.items, key=lambda item: item.id):
            columns = {
                **dict.fromkeys(tags, ""),
                **item.features,
                **vars(group.origin),
                "options": [BELARUSIAN[label] for label in orders[group.id]],
                "id": item.id,
                "premise": item.premise,
                "hypothesis": item.hypothesis,
                "label": item.label.value,
                "group_id": group.id,
                "review": (review or {}).get(item.id, "none"),
                "writer": group.writer,
                "validator": validator,
            }
            rows.append(make_row(len(rows), question, columns))
    return rows


def complete_row(record: object, wording: str = "") -> Row:
    """Fill in the columns that follow from others, and refuse a row that disagrees with itself.

    `wording` is the template of the dataset's `questions`, if it is known.
    """
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    cells = _filled_cells(record)
    if missing := [name for name in _REQUIRED if name not in cells]:
        raise ValueError(f"no {', '.join(missing)}")
    answer = _answer_columns(cells)
    item_id = str(cells.get("id") or text_id(cells["premise"], cells["hypothesis"]))
    # Rows on one premise are not independent, so without ids the premise is the cluster.
    group_id = str(cells.get("group_id") or text_id(cells["premise"], ""))
    article_id = str(cells.get("article_id", group_id))
    ids = {"id": item_id, "group_id": group_id, "article_id": article_id}
    row = _ROW.validate_python({**_BLANK, **cells, **answer, **ids})
    if not _asks_about_its_texts(row, wording):
        raise ValueError("premise and hypothesis are not the ones that stand in questions")
    return row


def _filled_cells(record: dict[str, Any]) -> dict[str, Any]:
    """Undo a table's conversions: empty cells to null or NaN, and ids or revisions to numbers."""
    cells = {}
    for name, value in record.items():
        is_nan = value != value
        if value in (None, "") or is_nan:
            continue
        should_be_text = type(value) in (int, float) and "index" not in name
        cells[name] = str(value) if should_be_text else value
    return cells


def _answer_columns(cells: Mapping[str, Any]) -> dict[str, Any]:
    """`answer_index`, and the `answer` and `label` that follow from it. Stated ones must agree."""
    written = str(cells["answer_index"]).removesuffix(".0")
    if written not in ("0", "1", "2"):
        raise ValueError(f"answer_index is {cells['answer_index']!r}, not 0, 1 or 2")
    position = int(written)
    label = option_labels(cells["options"])[position]
    letter = LETTERS[position]
    stated_label = parse_label(str(cells.get("label", label)))
    if cells.get("answer", letter) != letter or stated_label != label:
        raise ValueError("answer, answer_index and label disagree")
    return {"answer_index": position, "answer": letter, "label": label.value}


def shared_wording(records: Iterable[Any]) -> str:
    """The template behind most of these records' `questions`, if several share one."""
    wordings: Counter[str] = Counter()
    for record in records:
        if isinstance(record, dict):
            text = str(record.get("questions"))
            for name in _TEXTS:
                text = text.replace(str(record.get(name)), braced(name), 1)
            if placeholders(text) >= set(_TEXTS):
                wordings[text] += 1
    return next((text for text, count in wordings.most_common(1) if count > 1), "")


def _asks_about_its_texts(row: Row, wording: str) -> bool:
    """Whether the row's `questions` holds its premise and hypothesis.

    The fingerprint covers `questions` alone, but some models are given the two texts.
    """
    premise, hypothesis, asked = map(_flat, (row["premise"], row["hypothesis"], row["questions"]))
    for loose, exact in map(_patterns, (_OWN_WORDING, wording)):
        if loose.fullmatch(asked):
            return bool(exact.fullmatch(f"{premise}\n{hypothesis}\n{asked}"))
    return premise in asked and hypothesis in asked.replace(premise, "\n", 1)


@cache
def _patterns(wording: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A loose and an exact pattern for a question template.

    The loose one matches any question in this wording. The exact one matches three lines: a
    premise, a hypothesis, and a question in this wording that holds those two.
    """
    parts = PLACEHOLDER.split(_flat(wording))
    literals = list(map(re.escape, parts[::2]))
    slots = [rf'(?:(?P={n})|[«"“„](?P={n})[»"”“])' if n in _TEXTS else ".*" for n in parts[1::2]]
    exact = "".join(literal + slot for literal, slot in zip(literals, [*slots, ""], strict=True))
    texts = "(?P<premise>.*)\n(?P<hypothesis>.*)\n"
    return re.compile(".*".join(literals)), re.compile(texts + exact)


def _flat(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _deal_orders(groups: Sequence[Group]) -> dict[str, tuple[Label, ...]]:
    """Deal the six orders round each label and source in turn, so that all get them evenly.

    The orders are the three rotations of the labels, then the three of their reverse. Each run of
    three puts a group's first label at A, B and C.
    """
    dealt = sorted(groups, key=lambda g: (g.labels, g.origin.source, digest("order", g.id)))
    orders = {}
    for turn, group in enumerate(dealt):
        cycle = LABELS if turn % 6 < 3 else LABELS[::-1]
        start = (cycle.index(group.labels[0]) - turn) % 3
        orders[group.id] = (*cycle[start:], *cycle[:start])
    return orders
