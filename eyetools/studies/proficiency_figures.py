"""The figures of the proficiency study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..figures import BLUE, GREY, drawing
from .adjustment import ADJUSTMENTS, MEASURES, PAPER_MEASURES


def trend_plot(readers: pd.DataFrame, scores: list[str], unit: str, lead: str) -> Figure:
    """The paper's figure 7: entropy against each score, a point for each reader."""
    labels = {"mean_entropy": f"Mean entropy, {unit}", "mean_sum_entropy": f"Summed entropy of a trial, {unit}"}
    with drawing(max(4.5, 3.2 * len(scores)), 5.4) as figure:
        panels = figure.subplots(2, len(scores), squeeze=False, sharex="col", sharey="row")
        for row, (measure, label) in zip(panels, labels.items(), strict=True):
            row[0].set_ylabel(label)
            for axes, score in zip(row, scores, strict=True):
                _scatter_with_line(axes, readers[score], readers[measure])
        for axes, score in zip(panels[-1], scores, strict=True):
            axes.set_xlabel(score)
        figure.suptitle(f"{lead}Readers, unadjusted; line with 95% interval", size=10)
    return figure


def pair_plot(readers: pd.DataFrame, scores: list[str], lead: str) -> Figure:
    """The paper's figure 8: every pair of scores and entropies, with their correlation."""
    names = [*scores, *PAPER_MEASURES]
    with drawing(1.6 * len(names), 1.5 * len(names)) as figure:
        panels = figure.subplots(len(names), len(names))
        for (row, column), axes in np.ndenumerate(panels):
            x, y = readers[names[column]], readers[names[row]]
            if column < row:
                _scatter_with_line(axes, x, y, size=4)
            elif column == row:
                axes.hist(x.dropna(), bins=15, color=GREY)
                axes.set_yticks([])
            else:
                axes.text(0.5, 0.5, f"r = {x.corr(y):+.2f}", ha="center", va="center", size=11)
                axes.axis("off")
            axes.tick_params(labelsize=7, labelbottom=row == len(names) - 1, labelleft=column == 0)
            axes.set(xlabel=names[column] if row == len(names) - 1 else "", ylabel="" if column else names[row])
        figure.suptitle(f"{lead}Readers, unadjusted", size=10)
    return figure


def correlation_plot(correlations: pd.DataFrame, lead: str) -> Figure:
    """Each correlation, raw and under each adjustment."""
    scores = list(dict.fromkeys(correlations["score"]))
    with drawing(3 + 3 * len(scores), 4.6) as figure:
        panels = figure.subplots(1, len(scores), squeeze=False, sharex=True, sharey=True)[0]
        for axes, score in zip(panels, scores, strict=True):
            axes.axvline(0, color=GREY, linewidth=0.8)
            for number, adjustment in enumerate(ADJUSTMENTS):
                chosen = (correlations["score"] == score) & (correlations["adjusted_for"] == adjustment)
                rows = correlations[chosen].set_index("measure").loc[list(MEASURES)]
                errors = [rows["r"] - rows["conf_low"], rows["conf_high"] - rows["r"]]
                heights = np.arange(len(MEASURES)) + 0.14 * (number - 2)
                axes.errorbar(rows["r"], heights, xerr=errors, fmt="o", markersize=4, linewidth=1, label=adjustment)
            axes.set_xlabel(f"Correlation with {score}, 95% interval")
        panels[0].set_yticks(range(len(MEASURES)), MEASURES)
        panels[0].invert_yaxis()
        figure.legend(*panels[0].get_legend_handles_labels(), title="Adjusted for", loc="outside right upper")
        figure.suptitle(lead, size=10)
    return figure


def _scatter_with_line(axes: Axes, x: pd.Series, y: pd.Series, size: float = 10) -> None:
    known = x.notna() & y.notna()
    xs, ys = x[known].to_numpy(dtype=np.float64), y[known].to_numpy(dtype=np.float64)
    axes.scatter(xs, ys, s=size, color=GREY, alpha=0.6, linewidths=0)
    if len(xs) > 2 and xs.std() > 0:
        line, grid = stats.linregress(xs, ys), np.linspace(xs.min(), xs.max(), 50)
        fitted = line.intercept + line.slope * grid
        margin = stats.t.ppf(0.975, len(xs) - 2) * line.stderr * np.sqrt(xs.var() + (grid - xs.mean()) ** 2)
        axes.plot(grid, fitted, color=BLUE)
        axes.fill_between(grid, fitted - margin, fitted + margin, color=BLUE, alpha=0.2, linewidth=0)
