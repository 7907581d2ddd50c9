"""Every table of the report as CSV and LaTeX, and every plot as SVG and PDF."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from belcb.base.files import write_text
from belcb.base.formatting import Cell, not_a_formula, one_line
from belcb.base.statistics import Estimate
from belcb.report.formats.latex import as_latex
from belcb.report.formats.plots import save_plot
from belcb.report.layout import Layout
from belcb.report.sections import PLOTS, TABLES, Plot, Table


def export(layout: Layout, folder: Path) -> list[Path]:
    """Write every table and plot under `folder`, and return the files' paths."""
    written = []
    for part in layout.files:
        if isinstance(part, Plot):
            paths = [folder / PLOTS / f"{part.key}.{suffix}" for suffix in ("svg", "pdf")]
            save_plot(part, paths)
            written += paths
        else:
            for suffix, text in (("csv", as_csv(part)), ("tex", as_latex(part))):
                path = folder / TABLES / f"{part.key}.{suffix}"
                write_text(path, text)
                written.append(path)
    _remove_stale(folder, written)
    return written


def _remove_stale(folder: Path, written: Sequence[Path]) -> None:
    """Remove the files that an earlier report wrote and this one lacks, and list this one's."""
    listing = folder / ".exported"
    earlier = listing.read_text(encoding="utf-8").split() if listing.exists() else []
    for path in {*folder.glob(f"{TABLES}/*"), *folder.glob(f"{PLOTS}/*")}.difference(written):
        if path.name in earlier:
            path.unlink()
    write_text(listing, "\n".join(path.name for path in written))


def as_csv(table: Table) -> str:
    """Shares are from 0 to 1, and an interval is two more columns. Excel needs the BOM."""
    columns: list[Sequence[Cell]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        values = [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
        columns.append([name, *values])
        if any(isinstance(cell, Estimate) for cell in cells):
            for end in ("ci95_low", "ci95_high"):
                columns.append([f"{name} {end}", *(getattr(cell, end, None) for cell in cells)])
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in zip(*columns, strict=True))
    return "\ufeff" + text.getvalue()


def _csv_cell(cell: Cell) -> object:
    if isinstance(cell, str):
        return not_a_formula(one_line(cell))
    return f"{cell:.6g}" if isinstance(cell, float) else cell
