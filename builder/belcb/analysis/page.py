"""The report as one HTML page that needs no other file and no network."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from belcb.analysis import diagnostics, models, sections, tables, tiers, wording
from belcb.analysis.diagnostics import Answer
from belcb.analysis.entries import CHANCE
from belcb.analysis.gather import LeftOut
from belcb.analysis.leaderboard import Board
from belcb.analysis.metrics import ANSWERS
from belcb.dataset import CANARY, Row
from belcb.items import LABELS

WEB = Path(__file__).parent / "web"
FILTERS = ("source", "kind", "predicate_class", "operator")
_SHOWN = ("id", "group_id", "premise", "hypothesis", "predicate", "person", "review", "licence")


def render_page(boards: Sequence[Board], left_out: Sequence[LeftOut]) -> str:
    environment = Environment(
        loader=FileSystemLoader(WEB),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {"percent": wording.percent, "interval": wording.interval}
    environment.globals |= {
        "CHANCE": CHANCE,
        "LABELS": LABELS,
        "diagnostics": diagnostics,
        "explorer_data": _explorer_data,
        "explorer_filters": _explorer_filters,
        "models": models,
        "sections": sections,
        "tables": tables,
        "tiers": tiers,
        "wording": wording,
    }
    script = "\n".join(_read(name) for name in ("leaderboard.js", "explorer.js"))
    return environment.get_template("page.html").render(
        boards=boards,
        left_out=left_out,
        canary=CANARY,
        style=_read("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def _explorer_filters(board: Board) -> list[tuple[str, str, list[str]]]:
    """The column, title and values of each filter that applies to these rows."""
    found = []
    for column in FILTERS:
        if values := sorted({str(row.get(column)) for row in board.rows if row.get(column)}):
            found.append((column, diagnostics.FACETS[column], values))
    return found


def _explorer_data(board: Board) -> dict[str, Any]:
    """Labels are positions in `labels`, whose last one is no answer."""
    return {
        "labels": [*LABELS, "no answer"],
        "items": [_item(row) for row in board.rows],
        "runs": [
            {
                "title": entry.title,
                "baseline": entry.baseline,
                "answers": [ANSWERS.index(label) for label in entry.labels],
                "confidence": [_confidence(answer) for answer in entry.answers],
            }
            for entry in board.runs
        ],
    }


def _item(row: Row) -> dict[str, Any]:
    item = {column: value for column in (*_SHOWN, *FILTERS) if (value := row.get(column))}
    if re.match(r"https?://", row["url"]):
        item["url"] = row["url"]
    return {**item, "label": LABELS.index(row["label"])}


def _confidence(answer: Answer) -> int | None:
    value = diagnostics.confidence(answer)
    return None if value is None else round(100 * value)
