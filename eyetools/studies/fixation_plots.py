"""The figures of the next-fixation study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..report.wording import capital
from ..style import BLUE, GREEN, GREY, ORANGE, drawing
from .fixation_effects import CHECKS, PROBES, STRICTER
from .fixation_outcomes import ENTROPY, LOGIT, OUTCOMES, PREDICTABILITY, PREDICTORS

_COLOURS = {PREDICTABILITY: BLUE, LOGIT: GREEN, ENTROPY: ORANGE}
_MARKERS = {
    "within_lines": "s",
    "without_short": "^",
    "without_extremes": "x",
    "given_saccade": "D",
    "without_regressions": ">",
}


def with_strictest_interval(effects: pd.DataFrame, checks: pd.DataFrame) -> pd.DataFrame:
    """The effects with `strict_estimate`, `strict_low` and `strict_high`, from the model with most random terms."""
    names = {"estimate": "strict_estimate", "conf_low": "strict_low", "conf_high": "strict_high"}
    keys = ["outcome", "predictor"]
    models = [effects]
    if not checks.empty:
        models += [checks[checks["check"] == name] for name in STRICTER]
    strictest = pd.concat([rows[[*keys, *names]] for rows in models]).drop_duplicates(keys, keep="last")
    return effects.merge(strictest.rename(columns=names), on=keys, how="left")


def coefficient_plot(effects: pd.DataFrame, checks: pd.DataFrame, simulated: bool) -> Figure:
    """A panel for each outcome: the effect of one SD of each predictor, with its checks and its verdict."""
    by_outcome = with_strictest_interval(effects, checks).groupby("outcome", sort=False)
    with drawing(7, 1.1 + 0.55 * by_outcome.ngroups + 0.36 * len(effects)) as figure:
        panels = figure.subplots(by_outcome.ngroups, squeeze=False).ravel()
        for axes, (_, rows) in zip(panels, by_outcome, strict=True):
            _draw_outcome(axes, rows)
        keys = [
            Line2D([], [], color="black", marker="o", markersize=4, label="the paper’s model, 95% interval"),
            Line2D([], [], color="black", linewidth=6, alpha=0.25, label="the strictest model’s interval"),
        ]
        for name, label in (CHECKS | PROBES).items():
            if effects[name].notna().any():
                keys.append(Line2D([], [], linestyle="", markersize=4, label=label, **_marker(name)))
        figure.legend(handles=keys, loc="outside lower center", ncols=2, fontsize=8)
        title = "The change for one SD of the predictor"
        figure.suptitle(f"Simulated fixations. {title}" if simulated else title, size=10)
    return figure


def _marker(name: str) -> dict[str, Any]:
    """A check's marker is filled, and a probe's is hollow."""
    return {"marker": _MARKERS[name], "color": GREY, "markerfacecolor": "none" if name in PROBES else GREY}


def _draw_outcome(axes: Axes, rows: pd.DataFrame) -> None:
    outcome = OUTCOMES[rows["outcome"].iloc[0]]
    scale = rows["predictor_sd"]
    heights = np.arange(len(rows))
    colours = rows["predictor"].map(_COLOURS).tolist()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(heights, rows["strict_low"] * scale, rows["strict_high"] * scale, colours, linewidth=6, alpha=0.25)
    axes.hlines(heights, rows["conf_low"] * scale, rows["conf_high"] * scale, colours)
    axes.scatter(rows["estimate"] * scale, heights, c=colours, s=20)
    for name in _MARKERS:
        below = heights + (0.5 if name in PROBES else 0.28)
        axes.plot(rows[name] * scale, below, linestyle="", markersize=3.5, **_marker(name))
    axes.set_yticks(heights, rows["predictor"].map(PREDICTORS))
    axes.locator_params(axis="x", nbins=6)
    axes.set_ylim(len(rows) - 0.25, -0.3)
    axes.set_title(f"{capital(outcome.label)}, {outcome.unit}", loc="left")

    verdicts = rows["verdict"] + (" (paper: " + rows["paper_sign"].astype("string") + ")").fillna("")
    right = axes.secondary_yaxis("right")
    right.set_yticks(heights, verdicts)
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


def effect_plot(effects: pd.DataFrame, residuals: pd.DataFrame, unit: str, simulated: bool) -> Figure:
    """The paper's figure 6: each fitted slope with its interval, over the binned partial residuals."""
    n_outcomes, n_predictors = effects["outcome"].nunique(), effects["predictor"].nunique()
    with drawing(2.2 * n_predictors + 1.4, 1.7 * n_outcomes + 0.8) as figure:
        panels = figure.subplots(n_outcomes, n_predictors, squeeze=False, sharex="col", sharey="row")
        for axes, effect in zip(panels.ravel(), effects.to_dict("records"), strict=True):
            outcome, predictor = effect["outcome"], effect["predictor"]
            bins = residuals[(residuals["outcome"] == outcome) & (residuals["predictor"] == predictor)]
            x = np.sort([bins["value"].min(), effect["predictor_mean"], bins["value"].max()])
            centred = x - effect["predictor_mean"]
            low, high = effect["conf_low"] * centred, effect["conf_high"] * centred
            axes.fill_between(x, low, high, color=_COLOURS[predictor], alpha=0.25, linewidth=0)
            axes.plot(x, effect["estimate"] * centred, color=_COLOURS[predictor])
            axes.scatter(bins["value"], bins["residual"], s=10, color=GREY)
            label = capital(PREDICTORS[predictor])
            axes.set_xlabel(label if predictor == LOGIT else f"{label}, {unit}")
            axes.set_ylabel(f"{capital(OUTCOMES[outcome].label)},\n{OUTCOMES[outcome].unit}")
            axes.label_outer()
        title = "Change from the mean: fitted line, 95% interval, and binned partial residuals"
        figure.suptitle(f"Simulated fixations.\n{title}" if simulated else title, size=10)
    return figure
