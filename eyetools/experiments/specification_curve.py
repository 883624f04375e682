"""The figure of the robustness check: each effect's estimates in order of size, above the choices that gave them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from ..report.document import PAGE_WIDTH
from ..style import BLUE, GREY, RED, drawing, drawn_widths, fill, fonts_for

_PALE = "#AAAAAA"
_POINTS = 8
_TITLE_POINTS = 9
# Heights in inches. The page is a little lower than the tallest figure that the documents take without shrinking it.
_PAGE_HEIGHT = 7.4
_TITLE_LINE = 0.16
_ESTIMATES = 1.25
_CHOICE_LINE = 0.135
_LEGEND = 0.3
# Around a panel, in inches.
_PADDING = 0.3
# What each choice is called if it has a value, and if it has the value `none`.
_WITH_VALUE = {
    "merge_short": "merge < {} ms",
    "drop_short": "drop < {} ms",
    "drop_long": "drop > {} ms",
    "trim_sd": "trim at {} SD",
    "scale": "{} times",
    "random": "random: {}",
}
_WITHOUT_VALUE = {
    "merge_short": "no merging",
    "drop_short": "keep short",
    "drop_long": "keep long",
    "trim_sd": "no trimming",
}


class Curve(NamedTuple):
    """One effect on one outcome, both in words, and its rows of `Robustness.table`."""

    effect: str
    outcome: str
    rows: pd.DataFrame


class _ChoiceLine(NamedTuple):
    """A line under the curve. It marks the estimates for which a choice had this value."""

    choice: str
    value: str

    @property
    def label(self) -> str:
        if self.value == "none":
            return _WITHOUT_VALUE[self.choice]
        return _WITH_VALUE[self.choice].format(self.value)


class _CurvePanel(NamedTuple):
    title: list[str]  # its lines
    unit: str
    rows: pd.DataFrame  # in order of size
    choice_lines: list[_ChoiceLine]

    @property
    def height(self) -> float:
        return len(self.title) * _TITLE_LINE + _ESTIMATES + len(self.choice_lines) * _CHOICE_LINE + _PADDING


def curve_pages(curves: Sequence[Curve], grid: Mapping[str, list[str]]) -> Iterator[Figure]:
    """The curves in two columns, on as many pages as they need at a size that can be read in print."""
    n_columns = min(len(curves), 2)
    title_width = PAGE_WIDTH / n_columns - _PADDING
    panels = [_panel(curve, grid, title_width) for curve in curves]
    row_height = max(panel.height for panel in panels)
    n_rows = max(1, math.floor((_PAGE_HEIGHT - _LEGEND) / row_height))
    per_page = n_rows * n_columns
    for start in range(0, len(panels), per_page):
        yield _page(panels[start : start + per_page], n_columns)


def _panel(curve: Curve, grid: Mapping[str, list[str]], title_width: float) -> _CurvePanel:
    fitted = curve.rows.dropna(subset="size").query("converged").sort_values("size", ignore_index=True)
    title = [*_wrapped(curve.effect, title_width), *_wrapped(curve.outcome, title_width)]
    n_failed = len(curve.rows) - len(fitted)
    if n_failed:
        title += _wrapped(f"({n_failed} of {len(curve.rows)} did not converge)", title_width)
    return _CurvePanel(title, curve.rows["size_unit"].iloc[0], fitted, _choice_lines(curve.rows, grid))


def _choice_lines(rows: pd.DataFrame, grid: Mapping[str, list[str]]) -> list[_ChoiceLine]:
    """Only the choices that change this effect's model get lines. Skipping, for example, has no log and raw times."""
    lines = []
    for choice, values in grid.items():
        used = set(rows[choice])
        if len(used) > 1:
            lines += [_ChoiceLine(choice, value) for value in values if value in used]
    return lines


def _wrapped(title: str, inches: float) -> list[str]:
    """The title in the longest lines that fit, as measured in its own fonts."""
    fonts = fonts_for(title)
    # Start from more letters than an inch ever holds, and take fewer until the widest line fits.
    for letters in range(round(16 * inches), 10, -2):
        lines = fill(title, letters).splitlines()
        widest_points = max(drawn_widths(lines, fonts), default=0) * _TITLE_POINTS
        if widest_points / 72 <= inches:
            break
    return lines


def _page(panels: Sequence[_CurvePanel], n_columns: int) -> Figure:
    rows = [panels[start : start + n_columns] for start in range(0, len(panels), n_columns)]
    heights = [max(panel.height for panel in row) for row in rows]
    with drawing(PAGE_WIDTH, sum(heights) + _LEGEND) as figure:
        grid = figure.subfigures(len(rows), n_columns, squeeze=False, height_ratios=heights)
        for row, subfigures in zip(rows, grid, strict=True):
            # Panels side by side get room for the same numbers of lines, so that their curves are level.
            n_title_lines = max(len(panel.title) for panel in row)
            n_choice_lines = max(1, *(len(panel.choice_lines) for panel in row))
            for panel, subfigure in zip(row, subfigures, strict=False):
                blank_lines = "\n" * (n_title_lines - len(panel.title))
                subfigure.suptitle(blank_lines + "\n".join(panel.title), size=_TITLE_POINTS)
                _draw_panel(subfigure, panel, n_choice_lines)
        _draw_legend(figure)
    return figure


def _draw_legend(figure: Figure) -> None:
    handles = [
        Line2D([], [], linestyle="", marker="o", color=BLUE, label="significant, corrected"),
        Line2D([], [], linestyle="", marker="o", color=_PALE, label="not significant"),
        Line2D([], [], linestyle="", marker="o", color=RED, markerfacecolor="none", label="main analysis"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=_POINTS)


def _draw_panel(subfigure: SubFigure, panel: _CurvePanel, n_choice_lines: int) -> None:
    top, bottom = subfigure.subplots(2, 1, sharex=True, height_ratios=[_ESTIMATES, n_choice_lines * _CHOICE_LINE])
    colours = np.where(panel.rows["significant"], BLUE, _PALE)
    _draw_estimates(top, panel, colours)
    bottom.set_ylim(n_choice_lines - 0.5, -0.5)  # the first line is at the top
    if panel.choice_lines:
        _draw_choices(bottom, panel, colours)
    else:
        bottom.set_axis_off()
        middle = (len(panel.rows) - 1) / 2
        bottom.text(middle, 0, "No choice changes this model.", size=_POINTS, ha="center", va="center")


def _draw_estimates(axes: Axes, panel: _CurvePanel, colours: np.ndarray) -> None:
    rows = panel.rows
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.vlines(rows.index, rows["size_low"], rows["size_high"], colors=list(colours), linewidth=0.8, alpha=0.6)
    axes.scatter(rows.index, rows["size"], c=colours, s=10, linewidths=0, zorder=3)
    main_analysis = rows[rows["specification"] == 1]
    axes.scatter(main_analysis.index, main_analysis["size"], s=45, facecolors="none", edgecolors=RED, zorder=4)
    axes.set(xticks=[], xlim=(-1, len(rows)), ylabel=f"Effect ({panel.unit})")
    axes.tick_params(labelsize=_POINTS)
    axes.locator_params(axis="y", nbins=5)


def _draw_choices(axes: Axes, panel: _CurvePanel, colours: np.ndarray) -> None:
    lines = panel.choice_lines
    for y, line in enumerate(lines):
        chosen = np.flatnonzero(panel.rows[line.choice] == line.value)
        axes.scatter(chosen, np.full(len(chosen), y), c=colours[chosen], s=9, marker="s", linewidths=0)
        starts_another_choice = y > 0 and line.choice != lines[y - 1].choice
        if starts_another_choice:
            axes.axhline(y - 0.5, color="#DDDDDD", linewidth=0.5)
    axes.set_yticks(range(len(lines)), [line.label for line in lines], fontsize=_POINTS)
    axes.tick_params(length=0)
    axes.spines[["left", "bottom"]].set_visible(False)
