"""The summary and the figures of the next-fixation study."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..style import BLUE, GREY, ORANGE, drawing
from .fitting import warnings_of
from .fixation_effects import CHECKS, STRICTER

_OUTCOME_LABELS = {
    "nfd": "log duration (NFD)",
    "nlp": "landing position, letters (NLP)",
    "nscd": "next saccade, words (NSCD)",
}
_PREDICTOR_LABELS = {"eyelm_predictability": "Predictability", "eyelm_logit": "Logit", "eyelm_entropy": "Entropy"}
_CHECK_MARKERS = {"within_lines": "s", "without_short": "^", "without_extremes": "x"}


def summary(effects: pd.DataFrame, covariates: list[str], scored_by: str) -> str:
    """The effects, the stricter models and the checks as text. `scored_by` is a sentence that names the EyeLM."""
    stricter = []
    for name in STRICTER:
        stricter += [name, f"{name}_p_value"]
    lines = [
        scored_by,
        f"Each row is a mixed model, given {', '.join(covariates)}. nfd is on the log scale.",
        "The verdict sets the sign found beside the paper's. It is unclear where the 95% interval holds 0,",
        "in the paper's model or in a stricter one, and fragile where the sign turns in one of the checks.",
        "",
        _as_text(effects, ["estimate", "conf_low", "conf_high", "p_value", "n_obs", "paper_sign", "verdict"]),
        "",
        f"The paper's model takes a word's fixations as independent. Stricter: {'; '.join(STRICTER.values())}.",
        "",
        _as_text(effects, stricter),
        "",
        f"Checks: the estimates {'; '.join(CHECKS.values())}.",
        "",
        _as_text(effects, ["estimate", *CHECKS], missing="-"),
        *warnings_of(effects),
    ]
    return "\n".join(lines)


def _as_text(effects: pd.DataFrame, columns: list[str], missing: str = "NaN") -> str:
    formats: dict[str | int, Callable[[float], str]] = {name: _p_value for name in columns if name.endswith("p_value")}
    table = effects[["outcome", "predictor", *columns]]
    return table.to_string(index=False, formatters=formats, float_format="{:.4f}".format, na_rep=missing)


def _p_value(p: float) -> str:
    return "<1e-15" if p < 1e-15 else f"{p:.2g}"


def _colour(predictor: object) -> str:
    return ORANGE if predictor == "eyelm_entropy" else BLUE


def coefficient_plot(effects: pd.DataFrame, simulated: bool) -> Figure:
    """Each effect in standard deviations, with its interval, its checks and the paper's sign."""
    scale = effects["predictor_sd"] / effects["outcome_sd"]
    heights = np.arange(len(effects))
    colours = [_colour(predictor) for predictor in effects["predictor"]]
    labels = effects["outcome"].str.upper() + " on " + effects["predictor"].map(_PREDICTOR_LABELS).str.lower()
    verdicts = "paper: " + effects["paper_sign"] + "\n" + effects["verdict"]

    with drawing(7, 1.8 + 0.55 * len(effects)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.hlines(heights, effects["conf_low"] * scale, effects["conf_high"] * scale, colors=colours)
        axes.scatter(effects["estimate"] * scale, heights, c=colours, s=20)
        for number, (name, label) in enumerate(CHECKS.items(), 1):
            if effects[name].notna().any():
                below = heights + 0.14 * number
                axes.scatter(effects[name] * scale, below, color=GREY, s=12, marker=_CHECK_MARKERS[name], label=label)
        figure.legend(loc="outside lower center", ncols=2)
        axes.set_yticks(heights, labels)
        axes.locator_params(axis="x", nbins=6)
        axes.set_ylim(len(effects) - 0.35, -0.35)
        axes.set_xlabel("SDs of the outcome for one SD of the predictor, 95% interval")
        axes.set_title("Simulated fixations" if simulated else "")

        right = axes.secondary_yaxis("right")
        right.set_yticks(heights, verdicts)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
    return figure


def effect_plot(effects: pd.DataFrame, residuals: pd.DataFrame, unit: str, simulated: bool) -> Figure:
    """The paper's figure 6: each fitted slope with its interval, over the binned partial residuals."""
    n_outcomes = effects["outcome"].nunique()
    with drawing(3.1 * n_outcomes + 0.4, 5.6) as figure:
        panels = figure.subplots(2, n_outcomes, squeeze=False).T.ravel()
        for axes, effect in zip(panels, effects.to_dict("records"), strict=True):
            outcome, predictor = effect["outcome"], effect["predictor"]
            bins = residuals[(residuals["outcome"] == outcome) & (residuals["predictor"] == predictor)]
            x = np.sort([bins["value"].min(), effect["predictor_mean"], bins["value"].max()])
            centred = x - effect["predictor_mean"]
            low, high = effect["conf_low"] * centred, effect["conf_high"] * centred
            axes.fill_between(x, low, high, color=_colour(predictor), alpha=0.25, linewidth=0)
            axes.plot(x, effect["estimate"] * centred, color=_colour(predictor))
            axes.scatter(bins["value"], bins["residual"], s=10, color=GREY)
            label = _PREDICTOR_LABELS[predictor]
            axes.set_xlabel(label if predictor == "eyelm_logit" else f"{label}, {unit}")
            axes.set_ylabel(_OUTCOME_LABELS[outcome])
        title = "Change from the mean: fitted line, 95% interval, and binned partial residuals"
        figure.suptitle(f"Simulated fixations. {title}" if simulated else title, size=10)
    return figure
