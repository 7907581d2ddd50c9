"""The report as Markdown. Its tables of scores are in OZ Eval's style, as on the card."""

from collections.abc import Iterator, Sequence

from belcb.base.formatting import NONE, Cell, escape, interval, markdown_table, size, with_interval
from belcb.base.statistics import Estimate
from belcb.data.dataset import CANARY
from belcb.report import model_info
from belcb.report.boards import DAGGER, INVOLVEMENT, TRIAL, Board
from belcb.report.entries import Entry
from belcb.report.layout import Layout, Section
from belcb.report.sections import ACCURACY, METHOD, PLOTS, SCORES, Table


def render_markdown(layout: Layout) -> str:
    blocks = ["# Belarusian CB results", f"<!-- {CANARY} -->"]
    blocks.append("Brackets hold 95% intervals, clustered by article.")
    blocks += (block for section in layout.front for block in _section(section, "##"))
    for group in layout.editions:
        first, *others = group.boards
        blocks.append(f"## Results on {escape(group.title)}")
        blocks += (f"Limit: {escape(limit)}" for limit in first.dataset.provenance.limits)
        blocks += _board(first, layout.boards[first], "###")
        for board in others:
            # The gap to a twin, which belongs to no one board, stands under the first.
            sections = [section for section in layout.boards[board] if section.board]
            blocks += [f"### {escape(board.title)}", *_board(board, sections, "####")]
    blocks += (block for section in layout.back for block in _section(section, "##"))
    return "\n\n".join(blocks) + "\n"


def markdown_of(table: Table) -> str:
    """A table with its note."""
    if table.entries:
        return _in_oz_style(table)
    rules = ["---" if table.is_text(i) else "---:" for i in range(len(table.header))]
    rows = [[escape(with_interval(cell)) for cell in row] for row in table.rows]
    text = markdown_table([escape(name) for name in table.header], rules, rows)
    return f"{text}\n\n{escape(table.note)}" if table.note else text


def _board(board: Board, sections: Sequence[Section], level: str) -> Iterator[str]:
    for section in sections:
        yield from _section(section, level)
        if section.key == "most-missed":  # It quotes premises.
            yield from (f"Text: {escape(line)}" for line in board.dataset.provenance.attribution)


def _section(section: Section, level: str) -> Iterator[str]:
    yield f"{level} {escape(section.title)}"
    if entry := section.entry:
        if entry.marks:
            yield f"Part in the data: {escape(', '.join(entry.marks))}."
        yield from (f"Warning: {escape(warning)}" for warning in entry.warnings)
    for part in section.parts:
        if part.title != section.title:
            yield f"{level}# {escape(part.title)}"
        if isinstance(part, Table):
            yield markdown_of(part)
        else:
            yield f"![{escape(part.title)}]({PLOTS}/{part.key}.svg)"
            if note := escape(part.note):
                yield note


def _in_oz_style(table: Table) -> str:
    """Model, size, accuracy and its standard error as shares, and then the table's other scores."""
    others = [name for name in table.header if name in SCORES and name != ACCURACY]
    header = ["Model", "Size", ACCURACY, " ", "Stderr", *others]
    rules = ["---", "---:", "---:", "--", "---:", *("---:" for _ in others)]
    if METHOD in table.header:
        header.append(METHOD)
        rules.append("---")
    rows = []
    heading: Cell = None
    for row, entry in zip(table.rows, table.entries, strict=True):
        if table.grouped and row[0] != heading:
            heading = row[0]
            rows.append([f"**{escape(str(heading))}**", *[" "] * (len(header) - 1)])
        cells = dict(zip(table.header, row, strict=True))
        name = _name(entry) if entry else f"_{escape(str(row[0]))}_"
        scores = [*_with_error(cells[ACCURACY]), *(_share(cells[other]) for other in others)]
        method = [_method(cells, entry)] if METHOD in cells else []
        rows.append([name, _size(entry), *scores, *method])
    return "\n\n".join([markdown_table(header, rules, rows), *_notes(table)])


def _notes(table: Table) -> Iterator[str]:
    entries = [entry for entry in table.entries if entry]
    note = (
        f"{escape(table.note)} Standard errors are clustered by article. F1, precision and recall "
        "are macro averages."
    )
    if None in table.entries:
        note += " Rows in italics are baselines."
    yield note
    if any(entry.marks for entry in entries):
        yield f"{DAGGER} {INVOLVEMENT}"
    if entries[0].dataset.provenance.trial:
        yield escape(TRIAL)


def _share(cell: Cell) -> str:
    value = cell.value if isinstance(cell, Estimate) else cell
    return NONE if value is None else f"{value:.4f}"


def _with_error(cell: Cell) -> list[str]:
    error = cell.stderr if isinstance(cell, Estimate) else None
    return [_share(cell), " " if error is None else "±", _share(error)]


def _method(cells: dict[str, Cell], entry: Entry | None) -> str:
    """The method in plain words. A score from a sample, such as people's, adds its interval."""
    span = "" if entry else interval(cells[ACCURACY])
    method = model_info.plain_method(str(cells[METHOD]))
    return escape(method) + (f", 95% interval {span}%" if span else "")


def _size(entry: Entry | None) -> str:
    if not entry or not entry.result:
        return NONE
    return size(model_info.parameters(entry.result)) or "_???_"


def _name(entry: Entry) -> str:
    url = model_info.hub_url(entry.result) if entry.result else None
    if url:
        organisation = entry.name.partition("/")[0]
        short_title = entry.title.removeprefix(f"{organisation}/")
        text = f"[{escape(short_title)}]({url})"
    else:
        text = escape(entry.title)
    if entry.baseline:
        text = f"_{text}_"
    if entry.flags:
        text += f" ({', '.join(entry.flags)})"
    return f"{text} {DAGGER}" if entry.marks else text
