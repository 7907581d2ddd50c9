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
from belcb.data.items import BELARUSIAN, LABELS, LETTERS, Group, Item, Label, parse_label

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
    """`question` is the template of the column `questions`.

    `review` gives the status of reviewed items by id.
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
    # A table's empty cell may have become null or NaN, and its id or revision a number.
    given = {n: value for n, value in record.items() if value not in (None, "") and value == value}
    given |= {n: str(v) for n, v in given.items() if type(v) in (int, float) and "index" not in n}
    if missing := [name for name in _REQUIRED if name not in given]:
        raise ValueError(f"no {', '.join(missing)}")
    if (written := str(given["answer_index"]).removesuffix(".0")) not in ("0", "1", "2"):
        raise ValueError(f"answer_index is {given['answer_index']!r}, not 0, 1 or 2")
    position = given["answer_index"] = int(written)
    label, letter = option_labels(given["options"])[position], LETTERS[position]
    stated = given.get("answer", letter), parse_label(str(given.get("label", label)))
    if stated != (letter, label):
        raise ValueError("answer, answer_index and label disagree")
    item_id = str(given.get("id") or Item(given["premise"], given["hypothesis"], label).id)
    # Rows on one premise are not independent, so without ids the premise is the cluster.
    group_id = str(given.get("group_id") or Item(given["premise"], "", label).id)
    known = {"answer": letter, "label": label.value, "id": item_id, "group_id": group_id}
    known["article_id"] = str(given.get("article_id", group_id))
    row = _ROW.validate_python({**_BLANK, **given, **known})
    if not _asks_about_its_texts(row, wording):
        raise ValueError("premise and hypothesis are not the ones that stand in questions")
    return row


def shared_wording(records: Iterable[Any]) -> str:
    """The template behind most of these records' `questions`, if several share one."""
    wordings: Counter[str] = Counter()
    for record in records:
        if isinstance(record, dict):
            text = str(record.get("questions"))
            for name in _TEXTS:
                text = text.replace(str(record.get(name)), braced(name), 1)
            wordings[text] += placeholders(text) >= set(_TEXTS)
    return next((text for text, count in wordings.most_common(1) if count > 1), "")


def _asks_about_its_texts(row: Row, wording: str) -> bool:
    """The fingerprint covers `questions` alone, but some models are given the two texts."""
    premise, hypothesis, asked = map(_flat, (row["premise"], row["hypothesis"], row["questions"]))
    for loose, exact in map(_patterns, (_OWN_WORDING, wording)):
        if loose.fullmatch(asked):
            return bool(exact.fullmatch(f"{premise}\n{hypothesis}\n{asked}"))
    return premise in asked and hypothesis in asked.replace(premise, "\n", 1)


@cache
def _patterns(wording: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For a question in this wording; and for two texts, a line each, and a question on them."""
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

    They come as two runs of three rotations, which put the group's first label at A, B and C.
    """
    dealt = sorted(groups, key=lambda g: (g.labels, g.origin.source, digest("order", g.id)))
    orders = {}
    for turn, group in enumerate(dealt):
        way = LABELS[::-1] if turn // 3 % 2 else LABELS
        start = (way.index(group.labels[0]) - turn) % 3
        orders[group.id] = (*way[start:], *way[:start])
    return orders
