"""The figures: observed means, and a model's coefficients, residuals, fitted curves and held-out gains."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..prepare.lines import fixed_width
from ..style import BLUE, GREEN, GREY, ORANGE, RED, drawing, fill
from .document import capital
from .frames import Result, frame
from .labels import Labels
from .report import verdict

# Marker and dashes change with the colour, so that a figure survives printing in grey.
_LOOKS = [
    {"color": color, "marker": marker, "linestyle": dashes}
    for color, marker, dashes in zip(
        [BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#000000", GREY] * 3,
        cycle("os^Dv<>"),
        cycle(["-", "--", ":", "-."]),
    )
]
_MOST_REGIONS_SIDE_BY_SIDE = 4
_MOST_PAIRS = 10


def means_plot(
    means: pd.DataFrame,
    errors: pd.Series,
    factors: Mapping[str, Sequence[Any]],
    regions: Sequence[Any],
    labels: Labels,
    warning: str = "",
) -> Figure:
    """A panel for each measure and region, with the first factor along it and a line for each cell of the others.

    `means` has the columns of `describe`, and `errors` is half of each bar. Many regions go along the panel instead.
    """
    means, axes_of = means.assign(std_error=errors), dict(factors)
    if len(regions) > _MOST_REGIONS_SIDE_BY_SIDE or (regions and not factors):
        axes_of, regions = {"region": regions, **factors}, []
    (along, places), *others = axes_of.items() or [("", [None])]
    panels = list(product(means["measure"].unique(), regions or [None]))
    across = min(len(panels), len(regions) if len(regions) > 2 else 4 if len(regions) == 2 else 2 + (len(places) < 5))
    down = math.ceil(len(panels) / across)
    lines = list(product(*(levels for _, levels in others)))
    width = min(6.5, 1 + across * max(2.4, 0.7 * len(places)))
    with drawing(width, 0.6 + down * (1.25 if down > 3 else 1.9)) as figure:
        grid = figure.subplots(down, across, squeeze=False)
        for place, (axes, (measure, region)) in enumerate(zip(grid.flat, panels, strict=False)):
            own = means[means["measure"] == measure]
            if len(regions) < 2 or region == regions[0]:
                axes.set_ylabel(fill(labels.measure(measure, own["mean"]), 17 if down > 3 else 26))
            if len(regions) > 1 and place < across:
                axes.set_title(fill(capital(labels.level("region", region)), 24))
            own = own[own["region"] == region] if regions else own
            for line, (cell, look) in enumerate(zip(lines, cycle(_LOOKS))):
                rows = own[(own[[name for name, _ in others]] == cell).all(axis=1)]
                rows = rows.set_index(along).reindex(places) if along else rows
                x = np.arange(len(rows)) + (line - (len(lines) - 1) / 2) * min(0.1, 0.5 / len(lines))
                named = labels.among(dict(others)).condition if others[1:] else labels.level
                name = ", ".join(named(name, level) for (name, _), level in zip(others, cell, strict=True))
                axes.errorbar(x, rows["mean"], rows["std_error"], markersize=3.5, linewidth=1, label=f" {name}", **look)
            names = [labels.level(along, level) if along else "" for level in places]
            _name_places(axes, names, width=width / across, shown=place + across >= len(panels))
            if along and place + across >= len(panels):
                axes.set_xlabel(capital(labels.column(along)))
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        if others:
            title = capital(", ".join(labels.column(name) for name, _ in others))
            entries = grid[0, 0].get_legend_handles_labels()
            figure.legend(*entries, title=title, loc="outside lower center", ncols=min(len(lines), 4))
        figure.align_ylabels()
        _warn(figure, warning)
    return figure


def _name_places(axes: Axes, names: list[str], width: float, shown: bool) -> None:
    """Name the places along a panel `width` inches wide, thinned or slanted where the names would collide."""
    every = math.ceil(len(names) / (5 * width))
    crowded = max(map(fixed_width, names)) * len(names[::every]) > 10 * width
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(0, len(names), every), names[::every], **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)
    axes.tick_params(labelsize=8, labelbottom=shown)
    axes.locator_params(axis="y", nbins=4)


def coefficient_plot(result: Result) -> Figure:
    """Each fixed effect with its 95% interval. The intercept, which would dwarf the rest, is shown only if alone."""
    fixed, labels = frame(result, "fixed"), Labels(result.get("labels") or {})
    names = labels.coefficients(fixed["term"], result["coding"])
    if len(fixed) > 1:
        fixed = fixed[fixed["term"] != "(Intercept)"]
    with drawing(6.5, min(1.3 + 0.3 * len(fixed), 60)) as figure:
        axes = figure.subplots()
        places, trusted = np.arange(len(fixed)), fixed["conf_low"].notna()
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        axes.hlines(places[trusted], fixed["conf_low"][trusted], fixed["conf_high"][trusted], color=BLUE)
        axes.plot(fixed["estimate"].where(trusted), places, "o", color=BLUE, markersize=4)
        for place in places[~trusted]:
            axes.text(0.01, place, "withheld", color=RED, va="center", transform=axes.get_yaxis_transform())
        axes.set_yticks(places, [fill(labels.given.get(one) or capital(names[one]), 40) for one in fixed["term"]])
        axes.set_ylim(len(fixed) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=6)
        axes.set_xlabel(f"Effect on {_outcome(result, labels)} (95% CI)")
        _warn(figure, verdict(result))
    return figure


def curve_plot(result: Result) -> Figure:
    """The fitted effect of each column in `curves` with its 95% band over the binned data.

    It is on the outcome's own scale if that is known.
    """
    curves, labels = pd.DataFrame(result["curves"]), Labels(result.get("labels") or {})
    undone, observed = bool(curves["response"].notna().all()), frame(result, "curve_bins")
    middle, low, high = (
        ("response", "response_low", "response_high") if undone else ("estimate", "conf_low", "conf_high")
    )
    outcome = labels.measure(result["variables"][0], curves[middle]) if undone else capital(_outcome(result, labels))
    n_curves = curves["column"].nunique()
    across = min(n_curves, 3)
    down = math.ceil(n_curves / across)
    with drawing(min(6.5, 1.5 + 2.7 * across), 0.4 + 2.5 * down) as figure:
        grid = figure.subplots(down, across, sharey=True, squeeze=False)
        for axes, (column, rows) in zip(grid.flat, curves.groupby("column", sort=False), strict=False):
            x, *ends = (rows[name].astype(float) for name in ("value", low, high))
            axes.fill_between(x, *ends, color=BLUE, alpha=0.2, linewidth=0)
            axes.plot(x, rows[middle].astype(float), color=BLUE)
            if len(bins := observed[observed["column"] == column]):
                y, bottom, top = (bins[name] for name in (middle, low, high))
                axes.vlines(bins["value"], bottom, top, color=GREY, linewidth=0.8)
                axes.plot(bins["value"], y, "o", color=GREY, markersize=3)
            axes.set_xlabel(fill(capital(labels.column(str(column))), 30))
        for axes in grid[:, 0]:
            axes.set_ylabel(fill(outcome, 36))
        for axes in grid.flat[n_curves:]:
            axes.remove()
        _warn(figure, verdict(result))
    return figure


def gain_plot(table: pd.DataFrame) -> Figure:
    """The held-out gains of `compare` with their 95% intervals, and beside them the differences between the models."""
    table = table if "model" in table else table.assign(model="The model", against="baseline")
    singles, pairs = (table[(table["against"] == "baseline") == kind] for kind in (True, False))
    if len(pairs) > _MOST_PAIRS:  # only those with the best model
        best = singles.loc[singles["held_out_gain"].idxmax(), "model"]
        pairs = pairs[(pairs["model"] == best) | (pairs["against"] == best)]
    parts = [(singles, singles["model"], "Gain over the baseline")]
    parts += [(pairs, pairs["model"] + " − " + pairs["against"], "Differences between the models")] * bool(len(pairs))
    with drawing(6.5, 0.6 + 0.7 * len(parts) + 0.28 * (len(singles) + len(pairs))) as figure:
        heights = [len(rows) + 0.5 for rows, _, _ in parts]
        panels = figure.subplots(len(parts), 1, sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, (rows, names, title), color in zip(panels, parts, (BLUE, ORANGE), strict=False):
            axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
            bars = stats.norm.ppf(0.975) * rows["held_out_std_error"]
            axes.errorbar(rows["held_out_gain"], range(len(rows)), xerr=bars, fmt="o", color=color, markersize=4)
            axes.set_yticks(range(len(rows)), [fill(name, 44) for name in names])
            axes.set(ylim=(len(rows) - 0.4, -0.6), title=title)
        panels[-1].set_xlabel("Held-out log-likelihood, nats a row (± 1.96 SE)")
        panels[-1].locator_params(axis="x", nbins=6)
        _warn(figure, "Some fits did not converge." * (not table["converged"].all()))
    return figure


def _outcome(result: Result, labels: Labels) -> str:
    scale = "" if result["link"] == "identity" else f", {result['link']} scale"
    return textwrap.shorten(labels.variable(result["outcome"]), 50) + scale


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
        _warn(figure, verdict(result))
    return figure


def _warn(figure: Figure, text: str) -> None:
    if text:
        figure.suptitle(text, color=RED, fontsize=9, fontweight="bold")
