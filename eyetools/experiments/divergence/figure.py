"""The figure of the survival curves, with the divergence points below them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...report.document import PAGE_WIDTH
from ...report.figures import put_warning
from ...style import BLUE, RED, drawing, fill
from .comparison import CONFIDENCE_INTERVAL, INDIVIDUAL
from .procedures import DivergencePoint, SurvivalCurves

MOST_PANELS = 12
_PALE = "#888888"
_POINTS = 8
# The axis ends where no more than this share of either condition's times is left, so that a lapse does not squash it.
_TAIL = 0.02
# Each procedure's marker, its height below the curves in percent, and its name.
_MARKS = {
    INDIVIDUAL: ("o", -7, "individual-participant point"),
    CONFIDENCE_INTERVAL: ("D", -16, "confidence-interval point"),
}


class SurvivalPanel(NamedTuple):
    """One pair of conditions, under the names that the report gives them."""

    title: str
    factor: str  # empty if there is no other
    slower: str
    faster: str
    curves: SurvivalCurves
    points: Mapping[str, DivergencePoint]
    diverges: bool


def survival_figure(panels: Sequence[SurvivalPanel], warning: str = "") -> Figure:
    """A panel for each pair. Those of one measure and region have the same axis of time."""
    n_columns = 2 if len(panels) == 4 else min(len(panels), 3)
    n_rows = math.ceil(len(panels) / n_columns)
    width = 4.5 if n_columns == 1 else PAGE_WIDTH
    height = min(7.4, 0.5 + n_rows * (2.8 if len(panels) == 1 else 2.2))
    letters = round(13 * width / n_columns)
    with drawing(width, height) as figure:
        grid = figure.subplots(n_rows, n_columns, squeeze=False, sharey=True)
        for axes, panel in zip(grid.flat, panels, strict=False):
            end = max(_end_of_axis(other) for other in panels if other.title == panel.title)
            _draw_curves(axes, panel, end, letters)
            _draw_points(axes, panel)
        for axes in grid[:, 0]:
            axes.set_ylabel("Survival (%)", fontsize=_POINTS)
        for unused in grid.flat[len(panels) :]:
            unused.remove()
        handles = [
            Line2D([], [], color="black", marker=marker, markersize=4, linewidth=1, label=name)
            for method, (marker, _, name) in _MARKS.items()
            if any(not math.isnan(panel.points[method].point) for panel in panels)
        ]
        if handles:
            figure.legend(handles=handles, loc="outside lower center", ncols=2, fontsize=_POINTS)
        put_warning(figure, warning)
    return figure


def _end_of_axis(panel: SurvivalPanel) -> float:
    curves = panel.curves
    tail = curves.time[np.argmax(np.maximum(curves.faster, curves.slower) <= _TAIL)]
    return 1.05 * float(np.nanmax([1, tail, *(found.point for found in panel.points.values())]))


def _draw_curves(axes: Axes, panel: SurvivalPanel, end: float, letters: int) -> None:
    curves = panel.curves
    for survival, name, colour, dashes in (
        (curves.slower, panel.slower, RED, "-"),
        (curves.faster, panel.faster, BLUE, "--"),
    ):
        label = fill(name, letters // 2)
        axes.step(curves.time, 100 * survival, where="post", color=colour, linestyle=dashes, linewidth=1, label=label)
    axes.set(xlim=(0, end), ylim=(-22, 103), yticks=[0, 25, 50, 75, 100])
    axes.set_xlabel("Time (ms)", fontsize=_POINTS)
    axes.spines["left"].set_bounds(0, 100)
    axes.tick_params(labelsize=_POINTS)
    axes.locator_params(axis="x", nbins=5)
    axes.set_title(fill(panel.title, letters), fontsize=9)
    # Given by hand, since matplotlib would hide a name that starts with an underscore.
    lines = axes.get_lines()
    names = [str(line.get_label()) for line in lines]
    legend = axes.legend(
        lines, names, loc="upper right", fontsize=_POINTS - 1, handlelength=1.4, borderaxespad=0, borderpad=0
    )
    legend.set_title(fill(panel.factor, letters // 2))
    legend.get_title().set_fontsize(_POINTS - 1)


def _draw_points(axes: Axes, panel: SurvivalPanel) -> None:
    colour = "black" if panel.diverges else _PALE
    for method, found in panel.points.items():
        if math.isnan(found.point):
            continue
        marker, height, _ = _MARKS[method]
        axes.plot([found.conf_low, found.conf_high], [height, height], color=colour, linewidth=1)
        face = colour if panel.diverges else "white"
        axes.plot(found.point, height, marker=marker, markersize=4, color=colour, markerfacecolor=face)
        if panel.diverges:
            top = 100 * panel.curves.slower[np.searchsorted(panel.curves.time, found.point, side="right") - 1]
            axes.plot([found.point] * 2, [height, top], color=colour, linewidth=0.6, linestyle=":")
