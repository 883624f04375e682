"""The figure of the robustness check: each effect's estimates in order of size, above the choices that gave them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from ..style import BLUE, GREY, RED, drawing, drawn_widths, fill, fonts_for

_PALE = "#AAAAAA"
_POINTS, _TITLE_POINTS = 8, 9
# In inches. The page is what the documents give a figure without shrinking it.
_PAGE_WIDTH, _PAGE_HEIGHT = 6.5, 7.4
_TITLE_LINE, _ESTIMATES, _CHOICE_LINE, _PADDING, _KEY = 0.16, 1.25, 0.135, 0.3, 0.3
_CHOICES = {
    "merge_short": ("no merging", "merge < {} ms"),
    "drop_short": ("keep short", "drop < {} ms"),
    "drop_long": ("keep long", "drop > {} ms"),
    "trim_sd": ("no trimming", "trim at {} SD"),
    "scale": ("", "{} times"),
    "random": ("", "random: {}"),
}


class Curve(NamedTuple):
    """One effect on one outcome, both in words, and its rows of `Robustness.table`."""

    effect: str
    outcome: str
    rows: pd.DataFrame


class _Panel(NamedTuple):
    title: str
    unit: str
    rows: pd.DataFrame  # in order of size
    choices: list[tuple[str, str]]  # a choice and one of its values for each line under the curve

    @property
    def height(self) -> float:
        return len(self.title.splitlines()) * _TITLE_LINE + _ESTIMATES + len(self.choices) * _CHOICE_LINE + _PADDING


def curve_pages(curves: Sequence[Curve], grid: Mapping[str, list[str]]) -> Iterator[Figure]:
    """The curves two abreast, on as many pages as they need at a size that can be read in print."""
    across = min(len(curves), 2)
    panels = [_panel(curve, grid, _PAGE_WIDTH / across - _PADDING) for curve in curves]
    row_height = max(panel.height for panel in panels)
    per_page = across * max(1, math.floor((_PAGE_HEIGHT - _KEY) / row_height))
    for start in range(0, len(panels), per_page):
        yield _page(panels[start : start + per_page], across)


def _panel(curve: Curve, grid: Mapping[str, list[str]], inches: float) -> _Panel:
    """Only the choices that change this effect's model get lines: skipping, for one, has no log and raw times."""
    fitted = curve.rows.dropna(subset="size").query("converged").sort_values("size", ignore_index=True)
    choices = []
    for name, values in grid.items():
        taken = set(curve.rows[name])
        if len(taken) > 1:
            choices += [(name, value) for value in values if value in taken]
    title = f"{_wrapped(curve.effect, inches)}\n{_wrapped(curve.outcome, inches)}"
    if len(fitted) < len(curve.rows):
        title += "\n" + _wrapped(f"({len(curve.rows) - len(fitted)} of {len(curve.rows)} did not converge)", inches)
    return _Panel(title, curve.rows["size_unit"].iloc[0], fitted, choices)


def _wrapped(title: str, inches: float) -> str:
    """The title in the longest lines that fit, as measured in its own fonts."""
    fonts = fonts_for(title)
    for letters in range(round(16 * inches), 10, -2):
        wrapped = fill(title, letters)
        if max(drawn_widths(wrapped.splitlines(), fonts), default=0) * _TITLE_POINTS / 72 <= inches:
            break
    return wrapped


def _page(panels: Sequence[_Panel], across: int) -> Figure:
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    heights = [max(panel.height for panel in row) for row in rows]
    with drawing(_PAGE_WIDTH, sum(heights) + _KEY) as figure:
        parts = figure.subfigures(len(rows), across, squeeze=False, height_ratios=heights)
        for row, row_parts in zip(rows, parts, strict=True):
            # Panels side by side keep room for as many lines, so that their curves are level.
            n_titles = max(len(panel.title.splitlines()) for panel in row)
            n_choices = max(1, *(len(panel.choices) for panel in row))
            for panel, part in zip(row, row_parts, strict=False):
                blank_lines = ["" for _ in range(n_titles - len(panel.title.splitlines()))]
                part.suptitle("\n".join([*blank_lines, panel.title]), size=_TITLE_POINTS)
                _draw_panel(part, panel, n_choices)
        key = [
            Line2D([], [], linestyle="", marker="o", color=BLUE, label="significant, corrected"),
            Line2D([], [], linestyle="", marker="o", color=_PALE, label="not significant"),
            Line2D([], [], linestyle="", marker="o", color=RED, markerfacecolor="none", label="main analysis"),
        ]
        figure.legend(handles=key, loc="outside lower center", ncols=3, fontsize=_POINTS)
    return figure


def _draw_panel(part: SubFigure, panel: _Panel, n_choices: int) -> None:
    top, bottom = part.subplots(2, 1, sharex=True, height_ratios=[_ESTIMATES, n_choices * _CHOICE_LINE])
    rows = panel.rows
    colours = np.where(rows["significant"], BLUE, _PALE)
    top.axhline(0, color=GREY, linewidth=0.6)
    top.vlines(rows.index, rows["size_low"], rows["size_high"], colors=colours, linewidth=0.8, alpha=0.6)
    top.scatter(rows.index, rows["size"], c=colours, s=10, linewidths=0, zorder=3)
    main = rows[rows["specification"] == 1]
    top.scatter(main.index, main["size"], s=45, facecolors="none", edgecolors=RED, zorder=4)
    top.set(xticks=[], xlim=(-1, len(rows)), ylabel=f"Effect ({panel.unit})")
    top.tick_params(labelsize=_POINTS)
    top.locator_params(axis="y", nbins=5)
    bottom.set_ylim(n_choices - 0.5, -0.5)
    if panel.choices:
        _draw_choices(bottom, panel, colours)
    else:
        bottom.set_axis_off()
        bottom.text((len(rows) - 1) / 2, 0, "No choice changes this model.", size=_POINTS, ha="center", va="center")


def _draw_choices(axes: Axes, panel: _Panel, colours: np.ndarray) -> None:
    for line, (name, value) in enumerate(panel.choices):
        chosen = np.flatnonzero(panel.rows[name] == value)
        axes.scatter(chosen, np.full(len(chosen), line), c=colours[chosen], s=9, marker="s", linewidths=0)
        if line > 0 and name != panel.choices[line - 1][0]:
            axes.axhline(line - 0.5, color="#DDDDDD", linewidth=0.5)
    axes.set_yticks(range(len(panel.choices)), [_in_words(*choice) for choice in panel.choices], fontsize=_POINTS)
    axes.tick_params(length=0)
    axes.spines[["left", "bottom"]].set_visible(False)


def _in_words(name: str, value: str) -> str:
    without, with_value = _CHOICES[name]
    return without if value == "none" else with_value.format(value)
