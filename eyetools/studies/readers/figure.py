"""The figure of the scores: each set of predictors in each regime, from one trial and from all."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...report.figures import line_look
from ...style import GREY, drawing
from .report import METRIC_LABELS, PREDICTOR_LABELS, REGIME_LABELS, UNIT_LABELS, Analysed


def scores_plot(scores: pd.DataFrame, analysed: Analysed) -> Figure:
    """The main measure with its intervals. A line marks chance, and a cross the mean over any shuffles."""
    scores = scores[(scores["metric"] == analysed.metric) & scores["predictors"].isin(analysed.predictors)]
    regimes = list(scores["regime"].unique())
    with drawing(8.5, 1.8 + 0.7 * len(regimes)) as figure:
        panels = figure.subplots(1, 2, sharex=True, sharey=True)
        for axes, (unit, title) in zip(panels, UNIT_LABELS.items(), strict=True):
            axes.axvline(analysed.chance, color=GREY, linewidth=0.8)
            _draw(axes, scores[scores["unit"] == unit], regimes, analysed.predictors)
            axes.set_title(title)
            axes.set_xlabel(f"{METRIC_LABELS[analysed.metric]}, with 95% interval over readers")
        panels[0].set_yticks(range(len(regimes)), [REGIME_LABELS[regime] for regime in regimes])
        panels[0].set_ylim(len(regimes) - 0.5, -0.5)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
        simulated = "Simulated fixations. " if analysed.corpus_record.get("simulated") else ""
        figure.suptitle(simulated + analysed.title, size=10, wrap=True)
    return figure


def _draw(axes: Axes, scores: pd.DataFrame, regimes: list[str], predictors: list[str]) -> None:
    offsets = dict(zip(predictors, 0.17 * (np.arange(len(predictors)) - (len(predictors) - 1) / 2), strict=True))
    heights = scores["regime"].map(regimes.index) + scores["predictors"].map(offsets)
    for number, name in enumerate(predictors):
        rows, look = scores[scores["predictors"] == name], line_look(number)
        axes.hlines(heights[rows.index], rows["conf_low"], rows["conf_high"], color=look.colour, linewidth=1)
        axes.scatter(
            rows["estimate"], heights[rows.index], s=20, c=look.colour, marker=look.marker, label=PREDICTOR_LABELS[name]
        )
    if "shuffled" in scores:
        axes.scatter(scores["shuffled"], heights, s=14, c=GREY, marker="x", linewidths=0.8, label="shuffled")
