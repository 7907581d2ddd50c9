"""Every table of the report as CSV and LaTeX, and every plot as SVG and PDF."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from belcb.analysis import sections
from belcb.analysis.leaderboard import Board
from belcb.analysis.overview import Edition, overview, twin_section
from belcb.analysis.plots import save_plot
from belcb.analysis.sections import MODEL, PLOTS, TABLES, Plot, Table, file_key
from belcb.files import write_text
from belcb.formatting import NONE, Cell, figure, interval, not_a_formula, one_line
from belcb.statistics import Estimate

_ROWS_A_PAGE, _LONG_TEXT = 34, 60
_INTERVALS = "Scores are percentages. Brackets hold 95% intervals, clustered by article."
_TEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"{\char34}",
    NONE: "--",
    **{sign: f"\\{sign}" for sign in "{}$&#%_"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # At the start of a row, they would join `\\`.
}
_TEX_HEAD = (
    "% Written by belcb report. It uses booktabs and graphicx if they are loaded. Cyrillic needs\n"
    "% \\usepackage[T2A,T1]{fontenc} under pdfLaTeX, and a font that has it under XeLaTeX.\n"
)
_TEX_FALLBACKS = (
    r"\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}"
    r"\providecommand{\bottomrule}{\hline}\providecommand{\resizebox}[3]{#3}"
    "\n"
    r"\providecommand{\belcbcyr}{\ifdefined\Umathcode\else\fontencoding{T2A}\selectfont\fi}"
)


def export(editions: Sequence[Edition], left_out: Table | None, folder: Path) -> list[Path]:
    """Write them under `folder`, and remove what an earlier report wrote and this one lacks."""
    listing, written = folder / ".exported", []
    for part in filter(None, (*_parts(editions), left_out)):
        if isinstance(part, Plot):
            paths = [folder / PLOTS / f"{part.key}.{suffix}" for suffix in ("svg", "pdf")]
            save_plot(part, paths)
            written += paths
        else:
            for suffix, text in (("csv", as_csv(part)), ("tex", as_latex(part))):
                write_text(path := folder / TABLES / f"{part.key}.{suffix}", text)
                written.append(path)
    earlier = listing.read_text(encoding="utf-8").split() if listing.exists() else []
    for path in {*folder.glob(f"{TABLES}/*"), *folder.glob(f"{PLOTS}/*")}.difference(written):
        if path.name in earlier:
            path.unlink()
    write_text(listing, "\n".join(path.name for path in written))
    return written


def as_csv(table: Table) -> str:
    """Shares are from 0 to 1, and an interval is two more columns. Excel needs the BOM."""
    columns = list(zip(table.header, *table.rows, strict=True))
    cells: list[Sequence[Cell]] = []
    for name, *own in columns:
        cells.append([name, *(cell.value if isinstance(cell, Estimate) else cell for cell in own)])
        if any(isinstance(cell, Estimate) for cell in own):
            for end in ("ci95_low", "ci95_high"):
                cells.append([f"{name} {end}", *(getattr(cell, end, None) for cell in own)])
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in zip(*cells, strict=True))
    return "\ufeff" + text.getvalue()


def as_latex(table: Table) -> str:
    """A float to `\\input`, shrunk to the line if it is wider. A long table is several floats."""
    widths = [max(len(figure(cell)) for cell in own) for own in zip(*table.rows, strict=True)]
    layout = "".join(
        "p{9cm}" if width > _LONG_TEXT else "l" if table.is_text(at) else "r"
        for at, width in enumerate(widths)
    )
    spans = any(interval(cell) for row in table.rows for cell in row)
    note = f"{table.note} {_INTERVALS * spans}"
    lines = []
    for start in range(0, len(table.rows), _ROWS_A_PAGE):
        caption = f"{table.title}, continued." if start else f"{table.title}. {note}"
        label = "" if start else rf"\label{{tab:{re.sub('[^A-Za-z0-9_-]', '-', table.key)}}}"
        lines += [
            r"\begin{table}[htbp]\centering\small",
            _TEX_FALLBACKS,
            rf"\caption[{_tex(table.key)}]{{{_tex(caption)}}}{label}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}\toprule",
            _tex_row(table.header) + r" \midrule",
            *map(_tex_row, table.rows[start : start + _ROWS_A_PAGE]),
            r"\bottomrule\end{tabular}}",
            r"\end{table}",
        ]
    return _TEX_HEAD + "\n".join(lines) + "\n"


def _parts(editions: Sequence[Edition]) -> Iterator[Table | Plot | None]:
    yield overview(editions)
    for edition in editions:
        first = edition.boards[0]
        if waiting := sections.not_run(first):
            yield replace(waiting, key=file_key(first, waiting))
        for twin, gaps in edition.twin_gaps.items():
            yield from (replace(p, key=file_key(twin, p)) for p in twin_section(twin, gaps))
        for board in edition.boards:
            for part in filter(None, _of_board(board)):
                yield replace(part, key=file_key(board, part), title=f"{part.title}: {board.title}")


def _of_board(board: Board) -> Iterator[Table | Plot | None]:
    yield sections.leaderboard(board)
    yield sections.accuracy_plot(board)
    yield from sections.learning_curves(board)
    yield from (sections.beyond_accuracy(board), sections.gaps(board))
    yield from sections.breakdowns(board)
    yield sections.hardest(board)
    # The runs' own tables of one kind share a file.
    kinds: dict[str, Table] = {}
    rows: dict[str, sections.Rows] = defaultdict(list)
    for entry in board.runs:
        for table in (sections.confusion(entry), *sections.diagnosis(entry)):
            kinds[table.key] = table
            rows[table.key] += [[entry.title, *row] for row in table.rows]
    for key, table in kinds.items():
        yield Table(key, table.title, [MODEL, *table.header], rows[key], names=2)


def _csv_cell(cell: Cell) -> object:
    if isinstance(cell, str):
        return not_a_formula(one_line(cell))
    return f"{cell:.6g}" if isinstance(cell, float) else cell


def _tex_row(row: Sequence[Cell]) -> str:
    return " & ".join(map(_tex_cell, row)) + r" \\"


def _tex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _tex(cell)
    span = rf" {{\scriptsize[{interval(cell).replace(' to', ',')}]}}" if interval(cell) else ""
    return re.sub("[-+<]", r"$\g<0>$", figure(cell) + span).replace(NONE, "--")


@lru_cache(4096)
def _tex(text: str) -> str:
    """Each character as itself, with no ligature such as `--` between two of them."""
    letters = one_line(text)
    doubled = {found.start() for found in re.finditer(r"([-',])(?=\1)", letters)}
    escaped = "".join(_TEX.get(x, x) + "{}" * (at in doubled) for at, x in enumerate(letters))
    return rf"{{\belcbcyr {escaped}}}" if re.search("[\u0400-\u04ff]", text) else escaped
