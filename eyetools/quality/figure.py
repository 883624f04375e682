"""One trial as a figure, drawn as the page draws it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch, Rectangle

from ..style import drawing, drawn_widths, fill, fonts_for
from .checks import LOW_CONFIDENCE
from .layout import layout_caption
from .scene import COLOURS, REACH, TIER, Scene

_MEANINGS = {"moved": "moved by assigning lines", "doubtful": "off the text, or on a doubtful line"}
_LETTER = 0.62  # the width of a letter of the monospace font with a little room, over its size
_RIGHT_TO_LEFT_MARK = "\u200f"
_KEY_COLUMNS, _TEXT_LINE_INCHES, _TITLE_LETTERS_AN_INCH = 3, 0.19, 13


def trial_figure(scene: Scene, trial: int, title: str) -> Figure:
    """One trial on its layout. A circle's area is its duration, and a cross is a fixation that cleaning removed."""
    words, path = _placed(scene, trial)
    drawn, letter = path.dropna(subset=["x", "y"]), float(words["letter"].iloc[0])
    xs = np.r_[words["left"], words["right"], drawn["x"]]
    ys = np.r_[words["top"], words["bottom"], drawn["y"], drawn["from_y"].dropna()]
    x0, x1, y0, y1 = xs.min() - 2 * letter, xs.max() + 2 * letter, ys.min() - 2 * letter, ys.max() + 2 * letter
    inches = min(10 / (x1 - x0), 12 / (y1 - y0), 0.16 / letter)  # for each pixel
    width = max((x1 - x0) * inches, 6.5)
    caption = layout_caption(words)
    if len(drawn) < len(path):
        caption += f" {len(path) - len(drawn)} fixation(s) off the text have no position."
    title = "\n".join(fill(text.strip(), int(width * _TITLE_LETTERS_AN_INCH)) for text in (title, caption) if text)
    present = set(words["region"].dropna())
    regions = {name: colour for name, colour in scene.region_colours().items() if name in present}
    key = _key(regions, drawn)
    above = 0.15 + _TEXT_LINE_INCHES * len(title.splitlines())
    below = 0.15 + _TEXT_LINE_INCHES * np.ceil(len(key) / _KEY_COLUMNS)
    height = above + (y1 - y0) * inches + below
    with drawing(width, height) as figure:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, below / height, (x1 - x0) * inches / width, (y1 - y0) * inches / height))
        points = letter * inches * 72 / _LETTER
        _draw_words(axes, words, regions, points)
        _draw_fixations(axes, drawn, points)
        axes.set(xlim=(x0, x1), ylim=(y1, y0))
        axes.axis("off")
        if key:
            figure.legend(list(key.values()), list(key), loc="lower left", ncols=_KEY_COLUMNS, fontsize=8)
        figure.suptitle(title, x=0.01, y=1 - 0.08 / height, ha="left", size=9)
    return figure


def _placed(scene: Scene, trial: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The words with room for the trial's tiers, and its fixations with the place and the `kind` they are drawn in."""
    page = scene.trials["page"].iloc[trial]
    words, path = scene.words[scene.words["page"] == page], scene.fixations[scene.fixations["trial"] == trial]
    letter, middles = words["letter"].iloc[0], scene.lines[page]
    room = path.groupby("line")["tier"].max().reindex(middles.index).fillna(0) * TIER * letter
    shifts = words["line"].map(room.cumsum())
    words = words.assign(
        middle=(words["top"] + words["bottom"]) / 2 + shifts,
        top=words["top"] + shifts - words["line"].map(room),
        bottom=words["bottom"] + shifts,
    )
    on_line = path["line"].map(middles + room.cumsum()) - words["lift"].iloc[0] - path["tier"] * TIER * letter
    y = path["recorded_y"].mask(path["line_confidence"].notna()).fillna(on_line)
    moved = path["from_line"].notna() | path["from_word"].notna()
    doubtful = path["word_index"].isna() | (path["line_confidence"] < LOW_CONFIDENCE)
    # A fixation far off the screen is drawn at the edge, so that the text does not shrink to nothing.
    across = words["left"].min() - REACH * letter, words["right"].max() + REACH * letter
    down = words["top"].min() - REACH * letter, words["bottom"].max() + REACH * letter
    return words, path.assign(
        number=np.arange(1, len(path) + 1),
        kind=np.select([path["removed_by"] >= 0, doubtful, moved], ["removed", "doubtful", "moved"], "plain"),
        moved=moved,
        far=~(path["x"].between(*across) & y.between(*down)),
        x=path["x"].clip(*across),
        y=y.clip(*down),
        from_y=path["recorded_y"].where(moved).clip(*down),
    )


def _draw_words(axes: Axes, words: pd.DataFrame, regions: dict[str, str], points: float) -> None:
    letter = words["letter"].iloc[0]
    fonts = fonts_for("".join(words["word"]), "DejaVu Sans Mono")
    # The mark puts punctuation and digits where a page that runs from right to left has them.
    mark = _RIGHT_TO_LEFT_MARK if words["backwards"].iloc[0] else ""
    for word, ems in zip(words.to_dict("records"), drawn_widths(words["word"], fonts), strict=True):
        width, height = word["right"] - word["left"], word["bottom"] - word["top"]
        face = regions.get(word["region"], "none")
        axes.add_patch(Rectangle((word["left"], word["top"]), width, height, facecolor=face, edgecolor="#DDD", lw=0.4))
        inked = max(ems, 0.1) * letter / _LETTER
        font = {"color": "#444", "size": points * min(1, 0.95 * width / inked), "family": fonts}
        axes.text(word["left"] + width / 2, word["middle"] + 0.5 * letter, mark + word["word"], font, ha="center")


def _draw_fixations(axes: Axes, drawn: pd.DataFrame, points: float) -> None:
    kept, removed = drawn[drawn["kind"] != "removed"], drawn[drawn["kind"] == "removed"]
    axes.plot(kept["x"], kept["y"], color=COLOURS["plain"], linewidth=0.6, alpha=0.5)
    for move in drawn.dropna(subset="from_y").to_dict("records"):
        ends = (move["x"], move["from_y"]), (move["x"], move["y"])
        arrow: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 0.6 * points, "shrinkA": 0, "linewidth": 0.8}
        axes.add_patch(FancyArrowPatch(*ends, shrinkB=0.4 * points, color=COLOURS["moved"], **arrow))
    for marker, rows in (("o", kept[~kept["far"]]), ("D", kept[kept["far"]])):
        area = rows["cleaned_duration"].fillna(200).clip(upper=1500) / 200 * points**2
        faces = [to_rgba(COLOURS[kind], 0.3) for kind in rows["kind"]]
        rims = [COLOURS[kind] for kind in rows["kind"].mask(rows["moved"], "moved")]
        axes.scatter(rows["x"], rows["y"], area, faces, marker=marker, edgecolors=rims, linewidths=0.6)
    axes.scatter(removed["x"], removed["y"], marker="x", color=COLOURS["removed"], s=18, linewidths=1)
    label = {"size": 0.5 * points, "color": "#111", "weight": "bold"}
    for point in kept.to_dict("records"):
        axes.text(point["x"], point["y"], str(point["number"]), label, ha="center", va="center_baseline")


def _key(regions: dict[str, str], drawn: pd.DataFrame) -> dict[str, Artist]:
    """A sample of each thing in the drawing that needs explaining, by its meaning."""

    def sample(marker: str, colour: str) -> Line2D:
        return Line2D([], [], linestyle="", marker=marker, color=colour, markerfacecolor=to_rgba(colour, 0.3))

    key: dict[str, Artist] = {name: Patch(color=colour) for name, colour in regions.items()}
    kinds = set(drawn["kind"])
    if drawn["moved"].any():
        kinds.add("moved")
    key |= {meaning: sample("o", COLOURS[kind]) for kind, meaning in _MEANINGS.items() if kind in kinds}
    if "removed" in kinds:
        key["removed by cleaning"] = sample("x", COLOURS["removed"])
    if drawn["far"].any():
        key["far off, drawn at the edge"] = sample("D", COLOURS["doubtful"])
    return key
