"""The figure of a moderator: each condition's fitted line along it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..estimates import FittedLine
from ..factorial import TRANSFORMS, MeasureFit
from ..report.document import PAGE_WIDTH, PICTURE_HEIGHT, Picture, italic
from ..report.figures import Look, line_look, put_warning
from ..report.wording import SIMULATED, capital
from ..style import GREY, drawing, fill
from .findings import Findings

_Z_OF_95 = 1.96
_PANEL_WIDTH, _PANEL_HEIGHT, _LEGEND_HEIGHT = 3.2, 2.3, 0.7
# With more conditions than this, bands and dots would hide the lines.
_MOST_WITH_BANDS = 6


def drawn_moderators(found: Findings) -> list[str]:
    """The moderators that some model has lines for."""
    return list(dict.fromkeys(line.moderator for estimates in found.fitted for line in estimates.factorial.lines))


def moderator_picture(found: Findings, moderator: str, name: str, number: str) -> Picture:
    """A panel for each model that has the moderator."""
    lines_by_fit = {}
    for fit in found.fits:
        lines = [line for line in fit.estimates.factorial.lines if line.moderator == moderator] if fit.estimates else []
        if lines:
            lines_by_fit[fit] = lines
    n_panels = len(lines_by_fit)
    n_columns = min(n_panels, 2 if n_panels <= 4 else 3 if n_panels <= 12 else 4)
    n_rows = math.ceil(n_panels / n_columns)
    cells = _cells(found, [line for lines in lines_by_fit.values() for line in lines])
    has_bands = len(cells) <= _MOST_WITH_BANDS

    width = min(PAGE_WIDTH, 0.8 + n_columns * _PANEL_WIDTH)
    height = min(max(PICTURE_HEIGHT, 1.3 * n_rows), _LEGEND_HEIGHT + n_rows * _PANEL_HEIGHT)
    with drawing(width, height) as figure:
        grid = figure.subplots(n_rows, n_columns, squeeze=False)
        legend = {}
        for place, (fit, lines) in enumerate(lines_by_fit.items()):
            axes = grid.flat[place]
            for line in sorted(lines, key=lambda line: cells.index(line.levels)):
                look = cells.index(line.levels)
                legend[look] = _draw_line(axes, found, fit, line, line_look(look), has_bands)
            _label_panel(axes, found, fit, moderator, is_lowest=place + n_columns >= n_panels)
        for unused in grid.flat[n_panels:]:
            unused.remove()
        looks = sorted(legend)
        names = [", ".join(found.labels.condition(*level) for level in cells[look].items()) for look in looks]
        figure.legend([legend[look] for look in looks], names, loc="outside lower center", ncols=min(len(looks), 3))
        put_warning(figure, SIMULATED if found.record.simulated else "")

    over = found.factorial.moderators[moderator].over
    footnote = f"Lines are the models’ estimates in the measure’s own unit{', with 95% bands' if has_bands else ''}."
    if has_bands and over != "observation":
        footnote += f" Dots are each {over}’s mean on the model’s scale, in the same unit."
    footnote += f" The dotted uprights mark the mean and 1 {italic('SD')} either side."
    title = f"Each condition along {found.labels.column(moderator)}"
    return Picture(title, figure, name, footnote, number)


def _cells(found: Findings, lines: Sequence[FittedLine]) -> list[Mapping[str, str]]:
    """The conditions that have a line, in the order of the factors' levels."""
    distinct = {tuple(line.levels.items()): line.levels for line in lines}.values()
    return sorted(distinct, key=lambda cell: [found.factorial.factors[name].index(cell[name]) for name in cell])


def _draw_line(axes: Axes, found: Findings, fit: MeasureFit, line: FittedLine, look: Look, has_band: bool) -> Line2D:
    """One condition, over the values of the moderator that its rows have. Gives its handle for the legend."""
    moderator, transform = found.factorial.moderators[line.moderator], TRANSFORMS[fit.transform]
    rows = found.observations.loc[fit.rows]
    for factor, level in line.levels.items():
        rows = rows[rows[factor] == level]

    values = np.linspace(rows[line.moderator].min(), rows[line.moderator].max(), 50)
    fitted = line.mean + line.slope * values
    if has_band:
        weights = np.column_stack([np.ones(len(values)), values])
        margins = _Z_OF_95 * np.sqrt(((weights @ np.array(line.covariance, dtype=float)) * weights).sum(axis=1))
        low, high = transform.inverse(fitted - margins), transform.inverse(fitted + margins)
        # On the scale of reciprocals, a limit may lie beyond every time.
        axes.fill_between(moderator.at(values), low, high, where=low < high, color=look.colour, alpha=0.15, lw=0)
    if has_band and moderator.over != "observation":
        outcomes = rows[fit.measure]
        # Counts and answers may be 0, so they are averaged as they are. So are times in a model of their mean.
        is_transformed = transform.family == "gaussian"
        on_scale = pd.Series(transform.forward(outcomes.to_numpy()), rows.index) if is_transformed else outcomes
        units = rows[found.factorial.design.groups[moderator.over]]
        means = pd.DataFrame({"x": rows[line.moderator], "y": on_scale}).groupby(units, observed=True).mean()
        heights = transform.inverse(means["y"].to_numpy()) if is_transformed else means["y"]
        axes.scatter(moderator.at(means["x"].to_numpy()), heights, 7, look.colour, marker=look.marker, alpha=0.35, lw=0)
    (handle,) = axes.plot(moderator.at(values), transform.inverse(fitted), color=look.colour, ls=look.dashes)
    return handle


def _label_panel(axes: Axes, found: Findings, fit: MeasureFit, name: str, is_lowest: bool) -> None:
    moderator = found.factorial.moderators[name]
    for n_sds in (-1, 0, 1):
        axes.axvline(moderator.at(n_sds), color=GREY, linewidth=0.5, linestyle=":")
    axes.set_title(fill(capital(found.region_name(fit.region)), 24))
    axes.set_ylabel(fill(found.labels.measure(fit.measure, found.means_of(fit.measure)), 22))
    if is_lowest:
        axes.set_xlabel(fill(capital(found.labels.column(name)), 28))
    axes.locator_params(nbins=4)
