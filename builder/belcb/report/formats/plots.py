"""The report's plots as SVG and PDF, drawn by matplotlib."""

import textwrap
import warnings
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from belcb.base.formatting import one_line
from belcb.base.statistics import Estimate
from belcb.report.sections import CHANCE, SHORTCUTS, Plot

# Okabe and Ito's colours, with shapes for print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "oDs^v"
_ACCURACY = "Accuracy (%) and its 95% interval"
# Names stay text: never mathtext, never outlines. The same results give the same bytes.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "belcb",
    "pdf.fonttype": 42,
    # STIX comes with matplotlib, is as wide as Times, and embeds much faster than DejaVu.
    "font.family": ["serif", "DejaVu Sans"],
    "font.serif": ["STIXGeneral", "Times New Roman", "Liberation Serif"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def save_plot(plot: Plot, paths: Sequence[Path]) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        draw = _draw_curves if plot.curve else _draw_rows
        handles = draw(figure, axes, plot)
        names = [*map(_wrapped, plot.series), CHANCE]
        if plot.shortcut is not None:
            names.append(SHORTCUTS)
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.set_title(_wrapped(plot.title), y=1)
        box = figure.get_tightbbox().padded(0.1)  # Once, for both formats.
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, bbox_inches=box, metadata=_UNDATED[path.suffix])


def _draw_rows(figure: Figure, axes: Axes, plot: Plot) -> list[Any]:
    """Draw one row for each name, and return the legend's handles.

    Each series in a row gets a lane of its own, so that no interval is hidden.
    """
    rows = {name: list(plot.at(name)) for name in plot.places}
    names = [_wrapped(name) for name in rows]
    lines = max(name.count("\n") + 1 for name in names)
    lanes = max(map(len, rows.values()))
    row_inches = 0.14 + max(0.16 * lines, 0.12 * lanes)
    figure.set_size_inches(4, max(0.8, len(rows) * row_inches))

    def height(name: str, series: str) -> float:
        from_middle = rows[name].index(series) - (len(rows[name]) - 1) / 2
        return plot.places.index(name) + from_middle / (lanes + 1)

    handles: list[Any] = []
    for (series, points), style in zip(plot.series.items(), _styles(), strict=False):
        values, errors = _percentages(points.values())
        heights = [height(name, series) for name in points]
        handles.append(axes.errorbar(values, heights, xerr=errors, linestyle="", **style))
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel=_ACCURACY, xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
    handles.append(axes.axvline(100 * plot.chance, color="0.4", linestyle=":"))
    if plot.shortcut is not None:
        handles.append(axes.axvline(100 * plot.shortcut, color="0.4", linestyle="--", linewidth=1))
    return handles


def _draw_curves(figure: Figure, axes: Axes, plot: Plot) -> list[Any]:
    figure.set_size_inches(4.5, 2.8)
    handles = []
    for points, style in zip(plot.series.values(), _styles(), strict=False):
        values, errors = _percentages(points.values())
        handles.append(axes.errorbar(list(points), values, yerr=errors, **style))
    axes.set(xlabel="Training step", ylabel=_ACCURACY)
    axes.locator_params("x", integer=True)
    return [*handles, axes.axhline(100 * plot.chance, color="0.4", linestyle=":")]


def _styles() -> Iterable[dict[str, Any]]:
    for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS)):
        yield {
            "color": colour,
            "marker": marker,
            "markersize": 5,
            "elinewidth": 1,
            "clip_on": False,
        }


def _percentages(scores: Iterable[Estimate]) -> tuple[Any, Any]:
    """The values, and how far their intervals reach below and above them."""
    shares = np.array([(score.value, score.ci95_low, score.ci95_high) for score in scores], float)
    value, low, high = 100 * shares.T
    return value, np.abs([value - low, high - value])


def _wrapped(text: str) -> str:
    return textwrap.fill(one_line(text), 60, max_lines=4, placeholder="…", break_on_hyphens=False)
