"""A model's figures: its coefficients, fitted curves and surfaces, held-out gains and residuals."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import stats

from ..estimates import Estimates
from ..report.coefficients import coefficient_labels
from ..report.figures import put_warning
from ..report.labels import Labels
from ..report.wording import capital
from ..style import BLUE, GREY, ORANGE, RED, drawing, fill
from .documents import verdict
from .frames import frame

_MOST_PAIRS = 10
_MOST_ACROSS = 3
_REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}
_DOTS: dict[str, Any] = {"s": 5, "color": BLUE, "linewidths": 0, "rasterized": True}


def coefficient_plot(estimates: Estimates) -> Figure:
    """Each fixed effect with its 95% interval. The intercept, which would dwarf the rest, is shown only if alone."""
    labels = Labels(estimates.labels)
    fixed = frame(estimates, "fixed")
    names = coefficient_labels(fixed["term"], estimates.coding, labels)
    if len(fixed) > 1:
        fixed = fixed[fixed["term"] != "(Intercept)"]
    places = np.arange(len(fixed))
    is_given = fixed["conf_low"].notna()
    with drawing(6.5, min(1.3 + 0.3 * len(fixed), 60)) as figure:
        axes = figure.subplots()
        axes.axvline(0, **_REFERENCE_LINE)
        axes.hlines(places[is_given], fixed["conf_low"][is_given], fixed["conf_high"][is_given], color=BLUE)
        axes.plot(fixed["estimate"].where(is_given), places, "o", color=BLUE, markersize=4)
        for place in places[~is_given]:
            axes.text(0.01, place, "withheld", color=RED, va="center", transform=axes.get_yaxis_transform())
        axes.set_yticks(places, [fill(labels.given.get(term) or capital(names[term]), 40) for term in fixed["term"]])
        axes.set_ylim(len(fixed) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=6)
        axes.set_xlabel(f"Effect on {_outcome(estimates, labels)} (95% CI)")
        put_warning(figure, verdict(estimates))
    return figure


def _outcome(estimates: Estimates, labels: Labels) -> str:
    scale = "" if estimates.link == "identity" else f", {estimates.link} scale"
    return textwrap.shorten(labels.variable(estimates.outcome), 50) + scale


def curve_plot(estimates: Estimates) -> Figure:
    """The fitted effect of each column in `curves`, with its 95% band, over the binned data.

    It is in the outcome's own units, if the formula's transformation can be undone.
    """
    labels = Labels(estimates.labels)
    curves = frame(estimates, "curves")
    bins = frame(estimates, "curve_bins")
    (middle, low, high), y_label = _fitted_scale(estimates, curves, labels)
    with _panels(curves["column"].nunique(), 2.7, sharey=True) as (figure, panels):
        for axes, (column, of_column) in zip(panels, curves.groupby("column", sort=False), strict=True):
            lines: dict[str, Line2D] = {}
            for level, curve in of_column.fillna({"level": ""}).groupby("level", sort=False):
                color = f"C{len(lines)}"
                axes.fill_between(curve["value"], curve[low], curve[high], color=color, alpha=0.2, linewidth=0)
                (lines[str(level)],) = axes.plot(curve["value"], curve[middle], color=color)
                observed = bins[(bins["column"] == column) & (bins["level"].fillna("") == level)]
                if len(observed):
                    color = color if level else GREY
                    axes.vlines(observed["value"], observed[low], observed[high], color=color, linewidth=0.8)
                    axes.plot(observed["value"], observed[middle], "o", color=color, markersize=3)
            if len(lines) > 1:
                axes.legend(lines.values(), [_level_label(estimates, level, labels) for level in lines])
            axes.set_xlabel(fill(capital(labels.column(str(column))), 30))
        for axes in panels[::_MOST_ACROSS]:
            axes.set_ylabel(fill(y_label, 36))
        put_warning(figure, verdict(estimates))
    return figure


def surface_plot(estimates: Estimates) -> Figure:
    """The fitted effect of each pair of columns in `surfaces`, as colours, where there are data."""
    labels = Labels(estimates.labels)
    surfaces = frame(estimates, "surfaces").fillna({"level": ""})
    (middle, _, _), color_label = _fitted_scale(estimates, surfaces, labels)
    colors = Normalize(surfaces[middle].min(), surfaces[middle].max())
    by_surface = surfaces.groupby(["term", "level"], sort=False)
    with _panels(len(by_surface), 3.2, sharey=False) as (figure, panels):
        for axes, (_, surface) in zip(panels, by_surface, strict=True):
            heights = surface.pivot_table(middle, index="other_value", columns="value")
            mesh = axes.pcolormesh(heights.columns, heights.index, heights, norm=colors, rasterized=True)
            first = surface.iloc[0]
            axes.set_xlabel(fill(capital(labels.column(first["column"])), 30))
            axes.set_ylabel(fill(capital(labels.column(first["other_column"])), 30))
            axes.set_title(_level_label(estimates, first["level"], labels))
        figure.colorbar(mesh, ax=panels, label=fill(color_label, 36))
        put_warning(figure, verdict(estimates))
    return figure


def _fitted_scale(estimates: Estimates, fitted: pd.DataFrame, labels: Labels) -> tuple[list[str], str]:
    """The columns of the estimate and its limits, and their label: in the outcome's own units, if there are such."""
    if fitted["response"].notna().all():
        return ["response", "response_low", "response_high"], labels.measure(estimates.variables[0], fitted["response"])
    if estimates.is_linear and estimates.outcome == estimates.variables[0]:
        return ["estimate", "conf_low", "conf_high"], labels.measure(estimates.outcome, fitted["estimate"])
    return ["estimate", "conf_low", "conf_high"], capital(_outcome(estimates, labels))


def _level_label(estimates: Estimates, level: str, labels: Labels) -> str:
    for coding in estimates.coding:
        if level in coding.levels:
            return labels.condition(coding.factor, level)
    return level


@contextmanager
def _panels(n_panels: int, width: float, sharey: bool) -> Iterator[tuple[Figure, list[Axes]]]:
    across = min(n_panels, _MOST_ACROSS)
    down = math.ceil(n_panels / across)
    with drawing(min(6.5, 1.5 + width * across), 0.4 + 2.5 * down) as figure:
        grid = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
        for axes in grid[n_panels:]:
            axes.remove()
        yield figure, grid[:n_panels]


def gain_plot(table: pd.DataFrame) -> Figure:
    """The held-out gains of `compare` with their 95% intervals, and below them the differences between the models."""
    if "model" not in table:
        table = table.assign(model="The model", against="baseline")
    singles = table[table["against"] == "baseline"]
    pairs = table[table["against"] != "baseline"]
    if len(pairs) > _MOST_PAIRS:
        best = singles.loc[singles["held_out_gain"].idxmax(), "model"]
        pairs = pairs[(pairs["model"] == best) | (pairs["against"] == best)]
    heights = [len(rows) + 0.5 for rows in (singles, pairs) if len(rows)]
    with drawing(6.5, 0.6 + 0.7 * len(heights) + 0.28 * (len(singles) + len(pairs))) as figure:
        panels = figure.subplots(len(heights), 1, sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        _draw_gains(panels[0], singles, singles["model"], "Gain over the baseline", BLUE)
        if len(pairs):
            names = pairs["model"] + " − " + pairs["against"]
            _draw_gains(panels[1], pairs, names, "Differences between the models", ORANGE)
        panels[-1].set_xlabel("Held-out log-likelihood, nats a row (± 1.96 SE)")
        panels[-1].locator_params(axis="x", nbins=6)
        if not table["converged"].all():
            put_warning(figure, "Some fits did not converge.")
    return figure


def _draw_gains(axes: Axes, rows: pd.DataFrame, names: pd.Series, title: str, color: str) -> None:
    margins = stats.norm.ppf(0.975) * rows["held_out_std_error"]
    axes.axvline(0, **_REFERENCE_LINE)
    axes.errorbar(rows["held_out_gain"], range(len(rows)), xerr=margins, fmt="o", color=color, markersize=4)
    axes.set_yticks(range(len(rows)), [fill(name, 44) for name in names])
    axes.set(ylim=(len(rows) - 0.4, -0.6), title=title)


def residual_plot(estimates: Estimates, residuals: pd.DataFrame) -> Figure:
    """Residuals against fitted values, with their means in bins; and, for a linear model, against normal quantiles."""
    with drawing(7 if estimates.is_linear else 4.5, 3.3) as figure:
        if estimates.is_linear:
            left, right = figure.subplots(1, 2)
            label = "Pearson residual" if estimates.weights else "Residual"
            _draw_residuals(left, residuals, label)
            _draw_quantiles(right, residuals["residual"], label)
        else:
            _draw_residuals(figure.subplots(), residuals, "Pearson residual")
        put_warning(figure, verdict(estimates))
    return figure


def _draw_residuals(axes: Axes, residuals: pd.DataFrame, y_label: str) -> None:
    fitted = residuals["fitted"]
    # The more dots there are, the fainter each is.
    opacity = float(np.clip(30 / len(fitted) ** 0.5, 0.05, 0.7))
    axes.scatter(fitted, residuals["residual"], alpha=opacity, **_DOTS)
    axes.axhline(0, **_REFERENCE_LINE)
    n_bins = int(np.clip(len(fitted) // 30, 2, 25))
    trend = residuals.groupby(np.ceil(fitted.rank(pct=True) * n_bins)).mean()
    axes.plot(trend["fitted"], trend["residual"], ".-", color=ORANGE, label="mean in bins")
    axes.set(xlabel="Fitted value", ylabel=y_label)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), borderpad=0)


def _draw_quantiles(axes: Axes, residuals: pd.Series, y_label: str) -> None:
    normal = stats.norm.ppf((np.arange(len(residuals)) + 0.5) / len(residuals))
    axes.scatter(normal, np.sort(residuals), **_DOTS)
    # As in R's qqline(), the line goes through the quartiles.
    low, high = np.quantile(residuals, [0.25, 0.75])
    slope = (high - low) / (2 * stats.norm.ppf(0.75))
    axes.axline((0, (low + high) / 2), slope=slope, **_REFERENCE_LINE)
    axes.set(xlabel="Normal quantile", ylabel=y_label)
