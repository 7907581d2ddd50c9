"""A table as a LaTeX float to `\\input`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from belcb.base.formatting import NONE, Cell, figure, interval, one_line
from belcb.base.statistics import Correlation, Estimate
from belcb.report.sections import Table

_ROWS_A_PAGE = 34
_LONG_TEXT = 60  # characters. A column with a longer cell wraps.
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
_DIGIT, _PADDING, _ERROR_WIDTH = 0.46, 0.35, 2.2  # in em
_SHORT_NAMES = {"Accuracy": "Acc.", "Precision": "P", "Recall": "R"}
_NARROW_NOTE = (
    "Accuracy with its standard error, clustered by article, then macro F1, precision and recall, "
    "in per cent."
)
Rows = Sequence[Sequence[Cell]]


def as_latex(table: Table) -> str:
    """The table as a float that is never wider than the line. A long table is several floats."""
    note = _note(table)
    lines = []
    for start in range(0, len(table.rows), _ROWS_A_PAGE):
        caption = f"{table.title}, continued." if start else f"{table.title}. {note}"
        label = "" if start else rf"\label{{tab:{re.sub('[^A-Za-z0-9_-]', '-', table.key)}}}"
        rows = table.rows[start : start + _ROWS_A_PAGE]
        lines += [
            r"\begin{table}[htbp]\centering\small",
            _TEX_FALLBACKS,
            rf"\caption[{_tex(table.key)}]{{{_tex(caption)}}}{label}",
            *(_narrow(table, rows) if table.grouped else _shrunk(table, rows)),
            r"\end{table}",
        ]
    return _TEX_HEAD + "\n".join(lines) + "\n"


def _note(table: Table) -> str:
    cells = [cell for row in table.rows for cell in row]
    legend = ""
    if table.grouped:
        legend = _NARROW_NOTE
    elif any(interval(cell) for cell in cells):
        legend = _INTERVALS
    note = f"{table.note} {legend}"
    if any(isinstance(cell, Correlation) for cell in cells):
        note = note.replace("Scores are", "The other scores are")
    return note


def _column_type(table: Table, column: int) -> str:
    if any(len(figure(row[column])) > _LONG_TEXT for row in table.rows):
        return "p{9cm}"
    return "l" if table.is_text(column) else "r"


def _shrunk(table: Table, rows: Rows) -> Iterator[str]:
    """A tabular that is scaled down if it is wider than the line."""
    columns = "".join(_column_type(table, column) for column in range(len(table.header)))
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{columns}}}\toprule"
    yield _row(table.header) + r" \midrule"
    yield from map(_row, rows)
    yield r"\bottomrule\end{tabular}}"


def _narrow(table: Table, rows: Rows) -> Iterator[str]:
    """A full-size tabular for one column of a paper: groups are headings, and long names wrap."""
    header = [_SHORT_NAMES.get(name, name) for name in table.header[1:]]
    yield rf"\footnotesize\setlength{{\tabcolsep}}{{{_PADDING}em}}"
    longest = [max(len(figure(row[i])) for row in rows) for i in range(2, len(table.header))]
    scores_width = sum(_DIGIT * length + 2 * _PADDING for length in longest) + _ERROR_WIDTH
    columns = rf"@{{}}p{{\dimexpr\linewidth-{scores_width:.2f}em}}" + "r" * len(longest) + "@{}"
    yield rf"\begin{{tabular}}{{{columns}}}\toprule"
    yield _row(header)
    for heading, members in groupby(rows, key=lambda row: str(row[0])):
        span = rf"\multicolumn{{{len(header)}}}{{@{{}}p{{\linewidth}}@{{}}}}"
        yield rf"\midrule{span}{{\raggedright\itshape {_tex(heading)}}} \tabularnewline"
        for _, name, accuracy, *other_scores in members:
            wrapping = re.sub(r"/|\\_", r"\g<0>\\allowbreak{}", _tex(str(name)))
            cells = [rf"\raggedright\hangindent=1em {wrapping}", _with_error(accuracy)]
            cells += [_cell(figure(score)) for score in other_scores]
            yield " & ".join(cells) + r" \tabularnewline"
    yield r"\bottomrule\end{tabular}"


def _with_error(cell: Cell) -> str:
    error = cell.stderr if isinstance(cell, Estimate) and interval(cell) else None
    return figure(cell) + ("" if error is None else rf"{{\scriptsize$\pm${figure(error)}}}")


def _row(row: Sequence[Cell]) -> str:
    return " & ".join(map(_cell, row)) + r" \\"


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _tex(cell)
    span = rf" {{\scriptsize[{interval(cell).replace(' to', ',')}]}}" if interval(cell) else ""
    return re.sub("[-+<]", r"$\g<0>$", figure(cell) + span).replace(NONE, "--")


@lru_cache(4096)
def _tex(text: str) -> str:
    """Escape the text so that each character prints as itself, with no ligature such as `--`."""
    line = one_line(text)
    doubled = {match.start() for match in re.finditer(r"([-',])(?=\1)", line)}
    escaped = "".join(
        _TEX.get(character, character) + ("{}" if index in doubled else "")
        for index, character in enumerate(line)
    )
    return rf"{{\belcbcyr {escaped}}}" if re.search("[\u0400-\u04ff]", text) else escaped
