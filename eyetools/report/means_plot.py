"""The figure of observed means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..prepare.lines import fixed_width
from ..style import drawing, fill
from .document import PAGE_WIDTH
from .figures import line_look, put_warning
from .labels import Labels
from .wording import capital

_MOST_REGIONS_SIDE_BY_SIDE = 4
_TICKS_PER_INCH = 5
_LETTERS_PER_INCH = 10


@dataclass(frozen=True)
class _Arrangement:
    """Which columns of the means make the panels, the x axis and the lines.

    Attributes
    ----------
    measures, regions
        There is a panel for each pair. `regions` is empty if the panels are for measures alone.
    x_factor, x_levels
        What lies along each panel. If nothing does, the factor is None and has one level without a name.
    line_factors
        There is a line for each combination of their levels.
    """

    measures: Sequence[str]
    regions: Sequence[str]
    x_factor: str | None
    x_levels: Sequence[str]
    line_factors: Mapping[str, Sequence[str]]

    @property
    def panels(self) -> list[tuple[str, str | None]]:
        regions: Sequence[str | None] = self.regions or [None]
        return list(product(self.measures, regions))

    @property
    def lines(self) -> list[dict[str, str]]:
        """Each line's level of each factor. Without such factors there is one line."""
        return [dict(zip(self.line_factors, levels, strict=True)) for levels in product(*self.line_factors.values())]

    @property
    def n_columns(self) -> int:
        """Each column of panels shows one region, so that only the top row needs titles."""
        if len(self.regions) > 2:
            room = len(self.regions)
        elif len(self.regions) == 2:
            room = 4  # two measures side by side
        elif len(self.x_levels) < 5:
            room = 3
        else:
            room = 2
        return min(room, len(self.panels))

    @property
    def n_rows(self) -> int:
        return math.ceil(len(self.panels) / self.n_columns)

    @property
    def is_tall(self) -> bool:
        """Whether the panels must be lower to fit on a page."""
        return self.n_rows > 3

    @property
    def width(self) -> float:
        """In inches."""
        panel_width = max(2.4, 0.7 * len(self.x_levels))
        return min(PAGE_WIDTH, 1 + self.n_columns * panel_width)

    @property
    def panel_width(self) -> float:
        """In inches, with its share of the margins."""
        return self.width / self.n_columns

    @property
    def height(self) -> float:
        """In inches."""
        panel_height = 1.25 if self.is_tall else 1.9
        return 0.6 + self.n_rows * panel_height


def means_plot(
    means: pd.DataFrame,
    margins: pd.Series,
    factors: Mapping[str, Sequence[str]],
    regions: Sequence[str],
    labels: Labels,
    warning: str = "",
) -> Figure:
    """A panel for each measure and region, with the first factor along it and a line for each cell of the others.

    `means` has the columns of `describe`, and `margins` is half of each bar. Many regions go along the panel instead.
    """
    arrangement = _arrange(list(means["measure"].unique()), factors, regions)
    # The margins take the place of a column of `describe`, since a new name could be that of a factor.
    means = means.assign(std_error=margins)
    # Slanted names would take their room from the panels.
    for_names = 0.5 if _is_slanted(_names_along(arrangement, labels), arrangement) else 0
    with drawing(arrangement.width, arrangement.height + for_names) as figure:
        grid = figure.subplots(arrangement.n_rows, arrangement.n_columns, squeeze=False)
        for index in range(len(arrangement.panels)):
            _draw_panel(grid.flat[index], index, means, arrangement, labels)
        for unused in grid.flat[len(arrangement.panels) :]:
            unused.remove()
        if arrangement.line_factors:
            handles, names = grid[0, 0].get_legend_handles_labels()
            title = capital(", ".join(map(labels.column, arrangement.line_factors)))
            figure.legend(handles, names, title=title, loc="outside lower center", ncols=min(len(arrangement.lines), 4))
        figure.align_ylabels()
        put_warning(figure, warning)
    return figure


def _arrange(measures: list[str], factors: Mapping[str, Sequence[str]], regions: Sequence[str]) -> _Arrangement:
    if len(regions) > _MOST_REGIONS_SIDE_BY_SIDE or (regions and not factors):
        return _Arrangement(measures, regions=[], x_factor="region", x_levels=regions, line_factors=factors)
    if not factors:
        return _Arrangement(measures, regions=[], x_factor=None, x_levels=[""], line_factors={})
    first, *others = factors
    line_factors = {factor: factors[factor] for factor in others}
    return _Arrangement(measures, regions, x_factor=first, x_levels=factors[first], line_factors=line_factors)


def _draw_panel(axes: Axes, index: int, means: pd.DataFrame, arrangement: _Arrangement, labels: Labels) -> None:
    measure, region = arrangement.panels[index]
    rows = means[means["measure"] == measure]
    if region is None or region == arrangement.regions[0]:
        letters = 17 if arrangement.is_tall else 26
        axes.set_ylabel(fill(labels.measure(measure, rows["mean"]), letters))
    in_top_row = index < arrangement.n_columns
    if in_top_row and len(arrangement.regions) > 1:
        axes.set_title(fill(capital(labels.level("region", region)), min(24, int(9 * arrangement.panel_width))))

    if region is not None:
        rows = rows[rows["region"] == region]
    _draw_lines(axes, rows, arrangement, labels)

    is_lowest = index + arrangement.n_columns >= len(arrangement.panels)
    _label_x_axis(axes, arrangement, labels, shown=is_lowest)
    axes.locator_params(axis="y", nbins=4)


def _draw_lines(axes: Axes, rows: pd.DataFrame, arrangement: _Arrangement, labels: Labels) -> None:
    lines = arrangement.lines
    # The lines are shifted apart, so that their bars do not cover each other.
    spacing = min(0.1, 0.5 / len(lines))
    middle = (len(lines) - 1) / 2
    for index, levels in enumerate(lines):
        points = rows
        for factor, level in levels.items():
            points = points[points[factor] == level]
        if arrangement.x_factor is not None:
            points = points.set_index(arrangement.x_factor).reindex(arrangement.x_levels)
        look = line_look(index)
        axes.errorbar(
            np.arange(len(points)) + (index - middle) * spacing,
            points["mean"],
            yerr=points["std_error"],
            color=look.colour,
            marker=look.marker,
            linestyle=look.dashes,
            markersize=3.5,
            linewidth=1,
            # The space is for a name that starts with an underscore, which matplotlib would leave out of the legend.
            label=" " + _line_name(levels, arrangement, labels),
        )


def _line_name(levels: Mapping[str, str], arrangement: _Arrangement, labels: Labels) -> str:
    if len(levels) == 1:
        ((factor, level),) = levels.items()
        return labels.level(factor, level)
    labels = labels.among(arrangement.line_factors)
    return ", ".join(labels.condition(factor, level) for factor, level in levels.items())


def _names_along(arrangement: _Arrangement, labels: Labels) -> Sequence[str]:
    if arrangement.x_factor is None:
        return arrangement.x_levels
    return [labels.level(arrangement.x_factor, level) for level in arrangement.x_levels]


def _tick_step(names: Sequence[str], arrangement: _Arrangement) -> int:
    return math.ceil(len(names) / (_TICKS_PER_INCH * arrangement.panel_width))


def _is_slanted(names: Sequence[str], arrangement: _Arrangement) -> bool:
    n_ticks = len(names[:: _tick_step(names, arrangement)])
    return max(map(fixed_width, names)) * n_ticks > _LETTERS_PER_INCH * arrangement.panel_width


def _label_x_axis(axes: Axes, arrangement: _Arrangement, labels: Labels, shown: bool) -> None:
    """Name the levels along a panel, thinned or slanted where the names would collide."""
    names = _names_along(arrangement, labels)
    if arrangement.x_factor is not None and shown:
        axes.set_xlabel(capital(labels.column(arrangement.x_factor)))

    step = _tick_step(names, arrangement)
    ticks = range(0, len(names), step)
    if _is_slanted(names, arrangement):
        axes.set_xticks(ticks, names[::step], rotation=35, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(ticks, names[::step])
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.tick_params(labelsize=8, labelbottom=shown)
