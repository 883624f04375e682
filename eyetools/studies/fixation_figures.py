"""The figures of the next-fixation study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..figures import BLUE, GREY, ORANGE, drawing

_OUTCOMES = {
    "nfd": "log duration (NFD)",
    "nlp": "landing position, letters (NLP)",
    "nscd": "next saccade, words (NSCD)",
}
_PREDICTORS = {"eyelm_predictability": "Predictability", "eyelm_logit": "Logit", "eyelm_entropy": "Entropy"}


def coefficient_plot(effects: pd.DataFrame, simulated: bool) -> Figure:
    """Each effect in standard deviations, with its interval and the paper's sign."""
    scale = (effects["predictor_sd"] / effects["outcome_sd"]).to_numpy()
    estimate, low, high = (effects[name].to_numpy() * scale for name in ("estimate", "conf_low", "conf_high"))
    with drawing(6.5, 1.3 + 0.4 * len(effects)) as figure:
        axes, rows = figure.subplots(), np.arange(len(effects))
        axes.axvline(0, color=GREY, linewidth=0.8)
        colours = np.where(effects["predictor"] == "eyelm_entropy", ORANGE, BLUE)
        axes.hlines(rows, low, high, colors=list(colours))
        axes.scatter(estimate, rows, c=colours, s=20)
        labels = [f"{row.outcome.upper()} on {_PREDICTORS[row.predictor].lower()}" for row in effects.itertuples()]
        axes.set_yticks(rows, labels)
        axes.locator_params(axis="x", nbins=6)
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="SDs of the outcome for one SD of the predictor, 95% interval")
        beside = axes.secondary_yaxis("right")
        beside.set_yticks(rows, [f"paper: {sign}" for sign in effects["paper_sign"]])
        beside.tick_params(length=0)
        beside.spines["right"].set_visible(False)
        axes.set_title("Simulated fixations" if simulated else "")
    return figure


def effect_plot(effects: pd.DataFrame, curves: pd.DataFrame, record: dict[str, Any]) -> Figure:
    """The paper's figure 6: each fitted slope with its interval, over the binned partial residuals."""
    with drawing(3.1 * effects["outcome"].nunique() + 0.4, 5.6) as figure:
        panels = figure.subplots(2, effects["outcome"].nunique(), squeeze=False).T.ravel()
        for axes, row in zip(panels, effects.itertuples(), strict=True):
            bins = curves[(curves["outcome"] == row.outcome) & (curves["predictor"] == row.predictor)]
            x = np.sort([bins["value"].min(), row.predictor_mean, bins["value"].max()])
            away, colour = x - row.predictor_mean, ORANGE if row.predictor == "eyelm_entropy" else BLUE
            axes.fill_between(x, row.conf_low * away, row.conf_high * away, color=colour, alpha=0.25, linewidth=0)
            axes.plot(x, row.estimate * away, color=colour)
            axes.scatter(bins["value"], bins["residual"], s=10, color=GREY)
            unit = "" if row.predictor == "eyelm_logit" else f", {record['unit']}"
            axes.set(xlabel=_PREDICTORS[row.predictor] + unit, ylabel=_OUTCOMES[row.outcome])
        lead = "Simulated fixations. " if record["corpus"].get("simulated") else ""
        figure.suptitle(f"{lead}Change from the mean: fitted line, 95% interval, and binned partial residuals", size=10)
    return figure
