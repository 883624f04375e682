"""The figure of the benchmarks' curves."""

from itertools import cycle
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...style import BLUE, GREEN, GREY, ORANGE, RED, drawing, fill
from .curves import HUMAN


class _Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str


_LENGTH, _GAZE, _SKIPS = "Length, letters (12: or more)", "Gaze duration, ms", "Skipped, %"
_ZONE = "Fifth of the word first fixated"
_PANELS = {
    "gaze_length": _Panel("Length and gaze", _LENGTH, _GAZE),
    "gaze_frequency": _Panel("Frequency and gaze", "Frequency, Zipf", _GAZE),
    "gaze_predictability": _Panel("Predictability and gaze", "{predictability}", _GAZE),
    "skip_length": _Panel("Length and skipping", _LENGTH, _SKIPS),
    "skip_frequency": _Panel("Frequency and skipping", "Frequency, Zipf", _SKIPS),
    "skip_predictability": _Panel("Predictability and skipping", "{predictability}", _SKIPS),
    "landing": _Panel("Landing distributions", "Letter (0: the space)", "First fixations, %"),
    "launch_site": _Panel("Landing by launch site", "Launch site, letters before the space", "Letters from the centre"),
    "refixation": _Panel("Refixations by landing position", _ZONE, "Refixated, %"),
    "iovp": _Panel("Inverted optimal viewing position", _ZONE, "First fixation, ms"),
    "spillover": _Panel("Spillover", "Frequency of the word before, Zipf", _GAZE),
    "wrap_up": _Panel("Wrap-up", _LENGTH, _GAZE),
}


def curves_figure(sizes: pd.DataFrame, curves: pd.DataFrame, title: str = "", humans: str = "Humans") -> Figure:
    """A panel for each curve of one corpus. One that has no points says why."""
    colours = {HUMAN: BLUE, **dict(zip(sizes["model"].unique(), cycle([ORANGE, GREEN, RED, GREY])))}
    is_cloze = sizes["unit"].str.contains("cloze").any()
    predictability = "Cloze probability" if is_cloze else "Log probability, bits"
    reasons = sizes.dropna(subset="left_out").groupby("benchmark")["left_out"].first()
    with drawing(10, 11) as figure:
        for axes, (name, panel) in zip(figure.subplots(4, 3).ravel(), _PANELS.items(), strict=True):
            axes.set_title(panel.title, loc="left")
            points = curves[curves["curve"] == name]
            if points.empty:
                reason = reasons.get("launch_site" if name == "landing" else name, "no point has enough cases")
                axes.text(0.5, 0.5, fill(f"Left out: {reason}.", 36), ha="center", va="center", color=GREY)
                axes.axis("off")
            else:
                _draw_curves(axes, points, colours)
                axes.set(xlabel=panel.x_label.format(predictability=predictability), ylabel=panel.y_label)
        labels = [humans if model == HUMAN else f"Simulated by {model}" for model in colours]
        handles = [Line2D([], [], color=colour, marker="o", markersize=4) for colour in colours.values()]
        figure.legend(handles, labels, loc="outside upper center", ncols=min(3, len(labels)), title=title or None)
        figure.supxlabel("Means with 95% intervals over readers and texts. Nothing else is held constant.", size=8)
    return figure


def _draw_curves(axes: Axes, points: pd.DataFrame, colours: dict[str, str]) -> None:
    styles = dict(zip(sorted(points["series"].unique()), ["-", "--"], strict=False))
    for (model, series), rows in points.groupby(["model", "series"], sort=False):
        colour, margin = colours[str(model)], 1.96 * rows["std_error"]
        axes.plot(rows["x"], rows["value"], color=colour, linestyle=styles[series], marker="o", markersize=3)
        axes.fill_between(rows["x"], rows["value"] - margin, rows["value"] + margin, color=colour, alpha=0.15, lw=0)
    if (points["x"] % 1 == 0).all():
        axes.set_xticks(points["x"].unique())
    if "all" not in styles:
        bottom, top = axes.get_ylim()
        axes.set_ylim(bottom, top + 0.2 * (top - bottom))  # room for the legend
        axes.legend(
            [Line2D([], [], color=GREY, linestyle=style) for style in styles.values()],
            styles,
            fontsize=8,
            loc="upper left",
        )
