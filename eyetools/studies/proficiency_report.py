"""The summary and the figures of the proficiency study. Each figure's `heading` names the EyeLM that scored."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..style import BLUE, GREY, drawing
from .adjustment import MEASURES, PAPER_MEASURES
from .fitting import warnings_of
from .reader_variables import HeldConstant


def summary(tables: dict[str, pd.DataFrame], scored_by: str, held: HeldConstant) -> str:
    """The correlations and the mixed models as text."""
    models = tables["models"]
    shown = ["score", "outcome", "adjusted_for", "estimate", "conf_low", "conf_high", "p_value", "n_obs"]
    slopes = models.loc[models["term"] == "proficiency", shown]
    lines = [
        f"{scored_by} The raw correlations depend on the model, so name it when you report them.",
        "Correlations over readers, with 95% intervals. `none` is the paper's figure, which it found negative.",
        *_held_sentences(held),
        _correlation_grid(tables["correlations"]).to_string(),
        "",
        "Mixed models of a trial's entropy: the slope of proficiency.",
        slopes.to_string(index=False, float_format="{:.3g}".format),
        *warnings_of(models),
    ]
    return "\n".join(lines)


def _held_sentences(held: HeldConstant) -> list[str]:
    return [f"`held_constant` and `all` are adjusted for {held.described()}."] if held.names else []


def _correlation_grid(correlations: pd.DataFrame) -> pd.DataFrame:
    """A row for each score and measure, and a column for each adjustment."""
    cells = []
    for r, low, high in correlations[["r", "conf_low", "conf_high"]].to_numpy():
        cells.append("" if np.isnan(r) else f"{r:+.2f} [{low:+.2f}, {high:+.2f}]")
    grid = correlations.assign(cell=cells).pivot_table(
        values="cell", index=["score", "measure"], columns="adjusted_for", aggfunc="first", fill_value="", sort=False
    )
    return grid[correlations["adjusted_for"].unique()]


def trend_plot(readers: pd.DataFrame, scores: list[str], unit: str, heading: str) -> Figure:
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
        figure.suptitle(f"{heading}\nReaders, unadjusted; line with 95% interval", size=10, wrap=True)
    return figure


def pair_plot(readers: pd.DataFrame, scores: list[str], heading: str) -> Figure:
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
            at_bottom = row == len(names) - 1
            at_left = column == 0
            axes.tick_params(labelsize=7, labelbottom=at_bottom, labelleft=at_left)
            if at_bottom:
                axes.set_xlabel(names[column])
            if at_left:
                axes.set_ylabel(names[row])
        figure.suptitle(f"{heading}\nReaders, unadjusted", size=10)
    return figure


def correlation_plot(correlations: pd.DataFrame, heading: str, held: HeldConstant) -> Figure:
    """Each correlation, raw and under each adjustment."""
    scores = correlations["score"].unique()
    with drawing(3 + 3 * len(scores), 4.6) as figure:
        panels = figure.subplots(1, len(scores), squeeze=False, sharex=True, sharey=True)[0]
        for axes, score in zip(panels, scores, strict=True):
            _draw_correlations(axes, correlations[correlations["score"] == score])
            axes.set_xlabel(f"Correlation with {score}, 95% interval")
        panels[0].set_yticks(range(len(MEASURES)), MEASURES)
        panels[0].invert_yaxis()
        figure.legend(*panels[0].get_legend_handles_labels(), title="Adjusted for", loc="outside right upper")
        figure.suptitle("\n".join([heading, *_held_sentences(held)]), size=10, wrap=True)
    return figure


def _draw_correlations(axes: Axes, correlations: pd.DataFrame) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    adjustments = correlations["adjusted_for"].unique()
    for number, adjustment in enumerate(adjustments):
        rows = correlations[correlations["adjusted_for"] == adjustment].set_index("measure").loc[list(MEASURES)]
        errors = [rows["r"] - rows["conf_low"], rows["conf_high"] - rows["r"]]
        heights = np.arange(len(MEASURES)) + 0.14 * (number - (len(adjustments) - 1) / 2)
        axes.errorbar(rows["r"], heights, xerr=errors, fmt="o", markersize=4, linewidth=1, label=adjustment)


def _scatter_with_line(axes: Axes, x_values: pd.Series, y_values: pd.Series, size: float = 10) -> None:
    """The points, and their regression line with its 95% interval."""
    known = x_values.notna() & y_values.notna()
    x = x_values[known].to_numpy(dtype=np.float64)
    y = y_values[known].to_numpy(dtype=np.float64)
    axes.scatter(x, y, s=size, color=GREY, alpha=0.6, linewidths=0)
    if len(x) <= 2 or x.std() == 0:
        return
    line = stats.linregress(x, y)
    grid = np.linspace(x.min(), x.max(), 50)
    fitted = line.intercept + line.slope * grid
    margin = stats.t.ppf(0.975, len(x) - 2) * line.stderr * np.sqrt(x.var() + (grid - x.mean()) ** 2)
    axes.plot(grid, fitted, color=BLUE)
    axes.fill_between(grid, fitted - margin, fitted + margin, color=BLUE, alpha=0.2, linewidth=0)
