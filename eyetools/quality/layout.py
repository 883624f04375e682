"""The boxes of a page's words: those of the screen where the source has them, and otherwise a sketch."""

import numpy as np
import pandas as pd

from ..corpus import Text
from ..prepare.lines import fill_lines, fixed_width, is_right_to_left

_LETTER_PIXELS = 12.0  # where the source gives none
# These three are in letter widths.
_SKETCH_WIDTH = 80
_SKETCH_LINE_SPACING = 4.8
_LIFT = 1.8  # how far above its word a fixation is drawn


def laid_out(page: pd.DataFrame, heights: pd.Series | None) -> pd.DataFrame:
    """One page's words with every box and line filled in. `heights` is the median y of the fixations on each line.

    These columns have one value for the page:

    - `letter`, the width of a letter, and `lift`, how far above its line a fixation is drawn if not at its own y;
    - `spaced` and `backwards`: whether the script has spaces, and whether it runs from right to left;
    - `has_x` and `has_y`: whether the positions are the screen's, so that a fixation's own x and y fit them;
    - `has_heights`: whether the source gave the boxes' top and bottom. If not, `has_y` rests on `heights`.
    """
    left, right, top, bottom, lines = page[["left", "right", "top", "bottom", "line"]].to_numpy().T
    spaced = Text(tuple(page["word"])).spaced
    backwards = is_right_to_left(page["word"])
    space = 1 if spaced else 0
    widths = np.array([max(fixed_width(word), 1) + space for word in page["word"]])
    has_x = bool(np.isfinite(left + right).all())
    has_heights = has_x and bool(np.isfinite(top + bottom).all())

    if np.isnan(lines).any():
        lines = _lines_of_boxes(left, backwards) if has_x else np.array(fill_lines(widths, _SKETCH_WIDTH))
    if not has_x:
        left, right = _sketched_edges(widths, lines, backwards)
    letter = max(float(np.median((right - left) / widths)), 1e-6)

    has_y = has_heights
    if not has_heights:
        spacing = _SKETCH_LINE_SPACING * letter
        middles = (lines - lines.min()) * spacing
        observed = _usable_heights(heights, lines, letter) if has_x else None
        if observed is not None:
            has_y = True
            middles = observed[lines].to_numpy()
            spacing = np.diff(observed).min(initial=spacing)
        top = middles - spacing / 2
        bottom = middles + spacing / 2

    # On close lines, a fixation must stay nearer to its own line than to the one above.
    line_middles = pd.Series((top + bottom) / 2).groupby(lines).median()
    closest_lines = np.abs(np.diff(line_middles)).min(initial=np.inf)
    return page.assign(
        left=left,
        right=right,
        top=top,
        bottom=bottom,
        line=lines.astype("float64"),
        letter=letter,
        lift=min(_LIFT * letter, 0.38 * closest_lines),
        spaced=spaced,
        backwards=backwards,
        has_x=has_x,
        has_y=has_y,
        has_heights=has_heights,
    )


def _lines_of_boxes(left: np.ndarray, backwards: bool) -> np.ndarray:
    steps = np.diff(left, prepend=left[0])
    starts_line = steps > 0 if backwards else steps < 0
    return np.cumsum(starts_line) + 1


def _sketched_edges(widths: np.ndarray, lines: np.ndarray, backwards: bool) -> tuple[np.ndarray, np.ndarray]:
    """The left and right edges of words that follow each other on their lines."""
    ends = pd.Series(widths).groupby(lines).cumsum().to_numpy() * _LETTER_PIXELS
    starts = ends - widths * _LETTER_PIXELS
    if backwards:
        return -ends, -starts
    return starts, ends


def _usable_heights(heights: pd.Series | None, lines: np.ndarray, letter: float) -> pd.Series | None:
    """Where readers looked on each line, if every line was looked at and they lie clearly one below the other."""
    if heights is None:
        return None
    heights = heights.reindex(np.unique(lines))
    if heights.notna().all() and (np.diff(heights) > letter).all():
        return heights
    return None


def layout_caption(page: pd.DataFrame) -> str:
    """How far a drawing of this page can be taken for the screen."""
    if not page["has_x"].iloc[0]:
        return "The source has no boxes, so the layout is a sketch."
    if not page["has_y"].iloc[0]:
        return "The source has no y for these lines, so each fixation is drawn above its word."
    if not page["has_heights"].iloc[0]:
        return "The boxes have no top and bottom, so each line is drawn where its readers looked."
    return ""
