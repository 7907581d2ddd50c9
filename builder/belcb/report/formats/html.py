"""The report as one HTML page, in English and Belarusian, that needs no other file or network."""

import base64
import gzip
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from belcb.base import formatting
from belcb.base.formatting import Phrase
from belcb.base.hashing import digest
from belcb.base.statistics import Correlation, Difference, Estimate
from belcb.base.templates import html_templates
from belcb.data.dataset import CANARY, Dataset, Row, tag_of
from belcb.data.tags import Tag
from belcb.data.twin import LACINKA
from belcb.report import boards as board_words
from belcb.report import model_info, sections
from belcb.report.boards import Board
from belcb.report.entries import Entry
from belcb.report.layout import Layout
from belcb.report.sections import Table

WEB = Path(__file__).parents[1] / "web"
SCRIPTS = ("view.js", "explorer.js", "leaderboard.js", "page.js")
BELARUSIAN = tomllib.loads((WEB / "be.toml").read_text(encoding="utf-8"))
_ITEM_COLUMNS = ("id", "group_id", "premise", "hypothesis", "licence", "lines")
_NOT_FACTS = ("lines", "original_id", "writer_version")
# The URL parameters that the page itself uses, which a facet's name must not collide with.
_RESERVED = {"model", "show", "label", "text", "item", "lang"}
_RESERVED |= {"sort", "by-tier", "pairs", "open", "groups"}


def render_page(layout: Layout) -> str:
    pages = html_templates(WEB)
    pages.filters |= {
        "percent": formatting.percent,
        "span": _span,
        "t": _bilingual,
        "be": belarusian,
        "slug": _slug,
    }
    pages.globals |= {
        "_": lambda template, **values: _bilingual(Phrase(template, **values)),
        "Phrase": Phrase,
        "description": description,
        "explorer_data": _explorer_data,
        "filters": _filters,
        "run_id": _run_id,
        "slice_tables": _slice_tables,
        "models": model_info,
        "sections": sections,
        "tables": board_words,
        "wording": formatting,
    }
    boards = [board for group in layout.editions for board in group.boards]
    full = [board for board in boards if not (board.partial or board.dataset.provenance.trial)]
    full_results = [entry.result for board in full for entry in board.models if entry.result]
    originals = [group.boards[0] for group in layout.editions]
    return pages.get_template("page.html").render(
        editions=layout.editions,
        boards=boards,
        originals=originals,
        first=max(
            originals, key=lambda b: (b.is_core, not b.partial, b.dataset.has_text, len(b.models))
        ),
        planned=model_info.not_run(full_results),
        layout=layout,
        example=BELARUSIAN["example"],
        phrases=_packed(BELARUSIAN["phrases"]),
        canary=CANARY,
        style=(WEB / "page.css").read_text(encoding="utf-8"),
        script="\n".join((WEB / name).read_text(encoding="utf-8") for name in SCRIPTS),
    )


def belarusian(text: Any) -> Any:
    """A phrase in Belarusian. Other text, and the phrases of a user's recipe, stay as they are."""
    if isinstance(text, tuple):
        return tuple(map(belarusian, text))
    if not isinstance(text, Phrase):
        return text
    values = {name: belarusian(value) for name, value in text.values.items()}
    return Phrase(BELARUSIAN["phrases"].get(text.template, text.template), **values)


def description(dataset: Dataset) -> list[str]:
    """The dataset's description, one phrase for each sentence. The first says what it tests."""
    provenance = dataset.provenance
    if not provenance.original:
        sentences = re.split(r"(?<=[.?]) (?=[A-Z])", provenance.description)
        return [Phrase(sentence) for sentence in sentences if sentence]
    name = provenance.name.rpartition(":")[0]
    if provenance.language == LACINKA:
        return [Phrase("The items of {name}, transliterated into Łacinka.", name=name)]
    return [Phrase("The items of {name}, model-translated and judged blind again.", name=name)]


def _bilingual(text: str) -> Markup:
    """The text as HTML, with its translation in `data-be` for the language switch to swap in."""
    translation = belarusian(text)
    if translation == text:
        return escape(text)
    return Markup('<span data-be="{}">{}</span>').format(translation, text)


def _span(cell: formatting.Cell) -> str:
    """An interval without a word, so that thousands of cells need no translation."""
    span = formatting.interval(cell)
    if not isinstance(span, Phrase):
        return ""
    separator = " … " if isinstance(cell, Correlation | Difference) else "–"
    return f"{span.values['low']}{separator}{span.values['high']}"


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text.lower())


def _run_id(board: Board, entry: Entry) -> str:
    return f"{board.key}/model-{digest(entry.title)[:6]}"


def _filters(board: Board) -> dict[str, Tag]:
    """The facets that have several values, by the names of their URL parameters."""
    varied = (facet for facet, parts in board.slices.items() if len(parts) > 1)
    return {f"tag-{tag.name}" if tag.name in _RESERVED else tag.name: tag for tag in varied}


def _slice_tables(
    board: Board, tables: Sequence[Table]
) -> Iterator[tuple[Tag, Table, dict[tuple[int, int], Any]]]:
    """Each facet with its table, and with the links from the table's cells to the explorer."""
    for (parameter, facet), table in zip(_filters(board).items(), tables, strict=True):
        links = _slice_links(board, facet, parameter) if board.dataset.has_text else {}
        yield facet, table, links


def _slice_links(board: Board, facet: Tag, parameter: str) -> dict[tuple[int, int], Any]:
    """A link for each cell below its run's accuracy. It is `weak` if its whole interval is."""
    links = {}
    for row, entry in enumerate(board.runs):
        overall = entry.accuracy.value
        for column, (value, score) in enumerate(entry.breakdowns[facet.name].items(), 1):
            if score.value < overall:
                query = urlencode({"model": entry.title, "show": "wrong", parameter: value})
                weak = _clearly_below(entry.shown(score), overall)
                links[row, column] = {"href": f"#{board.key}/items?{query}", "weak": weak}
    return links


def _clearly_below(score: Estimate, overall: float) -> bool:
    return score.ci95_high is not None and score.ci95_high < overall


def _explorer_data(board: Board) -> str:
    """The explorer's items and answers, packed. A label is an index into `labels`.

    The last of `labels` stands for no answer.
    """
    labels = [*board.dataset.labels, None]
    facts = [tag for tag in board.dataset.tags if tag.name not in _NOT_FACTS]
    facts += [facet for facet in _filters(board).values() if facet not in facts]
    return _packed(
        {
            "labels": [label or "no answer" for label in labels],
            "items": [_item(r, facts) | {"label": labels.index(r["label"])} for r in board.rows],
            "slices": {name: board.slices[facet] for name, facet in _filters(board).items()},
            "runs": [
                {
                    "title": entry.title,
                    "be": belarusian(entry.title),
                    "baseline": entry.baseline,
                    "answers": [labels.index(label) for label in entry.labels],
                    "sure": [a.confidence and round(100 * a.confidence) for a in entry.answers],
                }
                for entry in board.runs
            ],
        }
    )


def _fact(row: Row, tag: Tag) -> str:
    value = row.get(tag.name)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _item(row: Row, tags: Sequence[Tag]) -> dict[str, Any]:
    item: dict[str, Any] = {column: row.get(column) for column in _ITEM_COLUMNS if row.get(column)}
    item["facts"] = [(tag.title, _fact(row, tag)) for tag in tags if tag_of(row, tag.name)]
    url = row["url"]
    if re.match(r"https?://", url):
        lines = re.fullmatch(r"(\d+)-(\d+)", tag_of(row, "lines"))
        on_github = re.fullmatch(r"https://github\.com/[^?#]+", url)
        if lines and on_github:
            url += lines.expand(r"?plain=1#L\1-L\2")
        item["url"] = url
    return item


def _packed(value: object) -> str:
    """Compressed JSON. Items are most of the page, and this makes them a fifth of their size."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 6, mtime=0)).decode()
