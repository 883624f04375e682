"""One trial as a figure, drawn as on the HTML page of `inspect`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle

from ..prepare.lines import LOW_CONFIDENCE
from ..style import drawing, drawn_widths, fill, fonts_for
from .layout import layout_caption
from .scene import COLOURS, REACH, TIER, Scene

_LETTER_EMS = 0.62  # a letter's width in the monospace font, with a little room, as a share of the font's size
_RIGHT_TO_LEFT_MARK = "\u200f"
_LEGEND_COLUMNS = 3
_TEXT_LINE_INCHES = 0.19
_TITLE_LETTERS_PER_INCH = 13


def trial_figure(scene: Scene, trial: int, title: str, boundary: float = np.nan, moment: float = np.nan) -> Figure:
    """One trial on its layout. A circle's area is its duration, and a cross is a fixation that cleaning removed.

    `boundary` and `moment` are the marks of a display change, as `Changes` has them.
    """
    words, fixations = _placed(scene, trial)
    drawn = fixations.dropna(subset=["x", "y"])
    letter_width = float(words["letter"].iloc[0])
    xs = np.r_[words["left"], words["right"], drawn["x"]]
    ys = np.r_[words["top"], words["bottom"], drawn["y"], drawn["from_y"].dropna()]
    x0, x1 = xs.min() - 2 * letter_width, xs.max() + 2 * letter_width
    y0, y1 = ys.min() - 2 * letter_width, ys.max() + 2 * letter_width

    # Sizes are in inches from here on. The text takes at most 10 by 12, and a letter at most 0.16.
    inches_per_pixel = min(10 / (x1 - x0), 12 / (y1 - y0), 0.16 / letter_width)
    axes_width = (x1 - x0) * inches_per_pixel
    axes_height = (y1 - y0) * inches_per_pixel
    width = max(axes_width, 6.5)
    caption = layout_caption(words)
    if len(drawn) < len(fixations):
        caption += f" {len(fixations) - len(drawn)} fixation(s) off the text have no position."
    title_letters = int(width * _TITLE_LETTERS_PER_INCH)
    title = "\n".join(fill(text.strip(), title_letters) for text in (title, caption) if text)
    on_page = set(words["region"].dropna())
    regions = {name: colour for name, colour in scene.region_colours().items() if name in on_page}
    change_marks = _change_marks(words, fixations, boundary, moment)
    legend = _legend(regions, drawn) | {meaning: Line2D([], [], **look) for meaning, (_, look) in change_marks.items()}
    above = 0.15 + _TEXT_LINE_INCHES * len(title.splitlines())
    below = 0.15 + _TEXT_LINE_INCHES * np.ceil(len(legend) / _LEGEND_COLUMNS)
    height = above + axes_height + below

    with drawing(width, height) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, below / height, axes_width / width, axes_height / height))
        font_size = letter_width * inches_per_pixel * 72 / _LETTER_EMS
        _draw_words(axes, words, regions, font_size)
        _draw_fixations(axes, drawn, font_size)
        for points, look in change_marks.values():
            axes.plot(*points, **look)
        axes.set(xlim=(x0, x1), ylim=(y1, y0))
        axes.axis("off")
        if legend:
            figure.legend(list(legend.values()), list(legend), loc="lower left", ncols=_LEGEND_COLUMNS, fontsize=8)
        figure.suptitle(title, x=0.01, y=1 - 0.08 / height, ha="left", size=9)
    return figure


def _placed(scene: Scene, trial: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trial's words and fixations, where they are drawn. Each fixation also gets the `kind` that sets its colour.

    Fixations that would overlap are stacked above their line, in tiers.
    """
    page = scene.trials["page"].iloc[trial]
    words = scene.words[scene.words["page"] == page]
    fixations = scene.fixations[scene.fixations["trial"] == trial]
    letter_width = words["letter"].iloc[0]
    middles = scene.lines[page]

    # Each line moves down to make room for the fixations that are stacked above it.
    top_tiers = fixations.groupby("line")["tier"].max().reindex(middles.index).fillna(0)
    room = top_tiers * TIER * letter_width
    line_shifts = room.cumsum()
    shifts = words["line"].map(line_shifts)
    words = words.assign(
        middle=(words["top"] + words["bottom"]) / 2 + shifts,
        top=words["top"] + shifts - words["line"].map(room),
        bottom=words["bottom"] + shifts,
    )

    line_y = fixations["line"].map(middles + line_shifts)
    above_word = line_y - words["lift"].iloc[0] - fixations["tier"] * TIER * letter_width
    was_assigned = fixations["line_confidence"].notna()
    y = fixations["recorded_y"].mask(was_assigned).fillna(above_word)
    removed = fixations["removed_by"] >= 0
    moved = fixations["from_line"].notna() | fixations["from_word"].notna()
    doubtful = fixations["word_index"].isna() | (fixations["line_confidence"] < LOW_CONFIDENCE)
    # A fixation far off the screen is drawn at the edge, so that the text does not shrink to nothing.
    reach = REACH * letter_width
    x_limits = words["left"].min() - reach, words["right"].max() + reach
    y_limits = words["top"].min() - reach, words["bottom"].max() + reach
    return words, fixations.assign(
        number=np.arange(1, len(fixations) + 1),
        kind=np.select([removed, doubtful, moved], ["removed", "doubtful", "moved"], "plain"),
        moved=moved,
        far=~(fixations["x"].between(*x_limits) & y.between(*y_limits)),
        x=fixations["x"].clip(*x_limits),
        y=y.clip(*y_limits),
        from_y=fixations["recorded_y"].where(moved).clip(*y_limits),
    )


def _draw_words(axes: Axes, words: pd.DataFrame, regions: dict[str, str], font_size: float) -> None:
    letter_width = words["letter"].iloc[0]
    fonts = fonts_for("".join(words["word"]), "DejaVu Sans Mono")
    # In a text that runs from right to left, this invisible mark puts punctuation and digits on the proper side.
    mark = _RIGHT_TO_LEFT_MARK if words["backwards"].iloc[0] else ""
    for word, ems in zip(words.to_dict("records"), drawn_widths(words["word"], fonts), strict=True):
        width = word["right"] - word["left"]
        height = word["bottom"] - word["top"]
        face = regions.get(word["region"], "none")
        axes.add_patch(Rectangle((word["left"], word["top"]), width, height, facecolor=face, edgecolor="#DDD", lw=0.4))
        # A word that is too wide for its box is set smaller.
        full_width = max(ems, 0.1) * letter_width / _LETTER_EMS
        scale = min(1, 0.95 * width / full_width)
        font = {"color": "#444", "size": font_size * scale, "family": fonts}
        centre = word["left"] + width / 2
        baseline = word["middle"] + 0.5 * letter_width
        axes.text(centre, baseline, mark + word["word"], font, ha="center")


def _draw_fixations(axes: Axes, drawn: pd.DataFrame, font_size: float) -> None:
    kept = drawn[drawn["kind"] != "removed"]
    removed = drawn[drawn["kind"] == "removed"]
    axes.plot(kept["x"], kept["y"], color=COLOURS["plain"], linewidth=0.6, alpha=0.5)
    for move in drawn.dropna(subset="from_y").to_dict("records"):
        arrow = FancyArrowPatch(
            (move["x"], move["from_y"]),
            (move["x"], move["y"]),
            arrowstyle="-|>",
            mutation_scale=0.6 * font_size,
            shrinkA=0,
            shrinkB=0.4 * font_size,
            linewidth=0.8,
            color=COLOURS["moved"],
        )
        axes.add_patch(arrow)
    _draw_markers(axes, kept[~kept["far"]], "o", font_size)
    _draw_markers(axes, kept[kept["far"]], "D", font_size)
    axes.scatter(removed["x"], removed["y"], marker="x", color=COLOURS["removed"], s=18, linewidths=1)
    font = {"size": 0.5 * font_size, "color": "#111", "weight": "bold"}
    for fixation in kept.to_dict("records"):
        axes.text(fixation["x"], fixation["y"], str(fixation["number"]), font, ha="center", va="center_baseline")


def _draw_markers(axes: Axes, fixations: pd.DataFrame, marker: str, font_size: float) -> None:
    areas = fixations["cleaned_duration"].fillna(200).clip(upper=1500) / 200 * font_size**2
    faces = [to_rgba(COLOURS[kind], 0.3) for kind in fixations["kind"]]
    rims = [COLOURS[kind] for kind in fixations["kind"].mask(fixations["moved"], "moved")]
    axes.scatter(fixations["x"], fixations["y"], areas, faces, marker=marker, edgecolors=rims, linewidths=0.6)


def _change_marks(
    words: pd.DataFrame, fixations: pd.DataFrame, boundary: float, moment: float
) -> dict[str, tuple[list[list[float]], dict[str, Any]]]:
    """The xs and ys of each mark of a display change, and its look, by its meaning."""
    marks: dict[str, tuple[list[list[float]], dict[str, Any]]] = {}
    colour = COLOURS["change"]
    if np.isfinite(boundary):
        ends = [[boundary, boundary], [words["top"].min(), words["bottom"].max()]]
        marks["the boundary"] = ends, {"color": colour, "linestyle": "--", "linewidth": 1}
    if np.isfinite(moment):
        # In a saccade these are the fixations on either side, and otherwise the one in which the change began.
        around = fixations.iloc[max(int(np.ceil(moment)) - 1, 0) : int(moment) + 1]
        point = [[around["x"].mean()], [around["y"].mean() - 1.5 * words["letter"].iloc[0]]]
        marks["the display began to change"] = point, {"color": colour, "linestyle": "", "marker": "v"}
    return marks


def _legend(regions: dict[str, str], drawn: pd.DataFrame) -> dict[str, Artist]:
    """A sample of each thing in the drawing that needs explaining, by its meaning."""

    def sample(marker: str, colour: str) -> Line2D:
        return Line2D([], [], linestyle="", marker=marker, color=colour, markerfacecolor=to_rgba(colour, 0.3))

    legend: dict[str, Artist] = {name: Patch(color=colour) for name, colour in regions.items()}
    kinds = set(drawn["kind"])
    if drawn["moved"].any():
        legend["moved by assigning lines"] = sample("o", COLOURS["moved"])
    if "doubtful" in kinds:
        legend["off the text, or on a doubtful line"] = sample("o", COLOURS["doubtful"])
    if "removed" in kinds:
        legend["removed by cleaning"] = sample("x", COLOURS["removed"])
    if drawn["far"].any():
        legend["far off, drawn at the edge"] = sample("D", COLOURS["doubtful"])
    return legend
