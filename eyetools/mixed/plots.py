"""The coefficient plot and the residual plots."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from ..figures import BLUE, GREY, ORANGE, RED, drawing
from .frames import Result, frame
from .layout import verdict


def coefficient_plot(result: Result) -> Figure:
    """Each fixed effect with its 95% interval. The intercept, which would dwarf the rest, is shown only if alone."""
    fixed = frame(result, "fixed")
    if len(fixed) > 1:
        fixed = fixed[fixed["term"] != "(Intercept)"]
    with drawing(6.5, min(1.3 + 0.3 * len(fixed), 60)) as figure:
        axes = figure.subplots()
        places = np.arange(len(fixed))
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        axes.hlines(places, fixed["conf_low"], fixed["conf_high"], color=BLUE)
        axes.plot(fixed["estimate"], places, "o", color=BLUE, markersize=4)
        axes.set_yticks(places, [textwrap.fill(term, 40) for term in fixed["term"]])
        axes.set_ylim(len(fixed) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=6)
        scale = "" if result["link"] == "identity" else f", {result['link']} scale"
        axes.set_xlabel(f"Effect on {textwrap.shorten(result['outcome'], 50)}{scale} (95% CI)")
        _warn(figure, result)
    return figure


def residual_plot(result: Result, residuals: pd.DataFrame) -> Figure:
    """Residuals against fitted values, with their means in bins; and, for a linear model, against normal quantiles."""
    linear = result["engine"] in ("lm", "lmer")
    fitted, residual = residuals["fitted"], residuals["residual"]
    dots = {"s": 5, "color": BLUE, "linewidths": 0, "rasterized": True}
    with drawing(7 if linear else 4.5, 3.3) as figure:
        panels = figure.subplots(1, 1 + linear, squeeze=False)[0]
        panels[0].scatter(fitted, residual, alpha=float(np.clip(30 / len(fitted) ** 0.5, 0.05, 0.7)), **dots)
        panels[0].axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        bins = int(np.clip(len(fitted) // 30, 2, 25))
        trend = residuals.groupby(np.ceil(fitted.rank(pct=True) * bins)).mean()
        panels[0].plot(trend["fitted"], trend["residual"], ".-", color=ORANGE, label="mean in bins")
        panels[0].set(xlabel="Fitted value", ylabel="Residual" if linear else "Pearson residual")
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 0.98), borderpad=0)
        if linear:
            normal = stats.norm.ppf((np.arange(len(residual)) + 0.5) / len(residual))
            panels[1].scatter(normal, np.sort(residual), **dots)
            low, high = np.quantile(residual, [0.25, 0.75])
            slope = (high - low) / (2 * stats.norm.ppf(0.75))
            panels[1].axline((0, (low + high) / 2), slope=slope, color=GREY, linewidth=0.8, linestyle="--")
            panels[1].set(xlabel="Normal quantile", ylabel="Residual")
        _warn(figure, result)
    return figure


def _warn(figure: Figure, result: Result) -> None:
    if text := verdict(result):
        figure.suptitle(text, color=RED, fontsize=9, fontweight="bold")
