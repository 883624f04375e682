"""The boxes of a page's words: those of the screen where the source has them, and otherwise a sketch."""

import numpy as np
import pandas as pd

from ..corpus import EDGES, Text
from ..prepare.lines import fixed_width, is_right_to_left

_LETTER = 12.0  # pixels, where the source gives none
# In letter widths: a sketch's line, the distance between its lines, and how far above its word a fixation is drawn.
_LINE_WIDTH, _LINE_HEIGHT, _LIFT = 80, 4.8, 1.8


def laid_out(page: pd.DataFrame, heights: pd.Series | None) -> pd.DataFrame:
    """One page's words with every box and line filled in. `heights` is the median y of the fixations on each line.

    These columns have one value for the page:

    - `letter`, the width of a letter, and `lift`, how far above its line a fixation is drawn if not at its own y;
    - `spaced` and `backwards`: whether the script has spaces, and whether it runs from right to left;
    - `has_x` and `has_y`: whether the positions are the screen's, so that a fixation's own x and y fit them;
    - `has_heights`: whether the source gave the boxes' top and bottom. If not, `has_y` rests on `heights`.
    """
    left, right, top, bottom, lines = (page[name].to_numpy() for name in (*EDGES, "line"))
    spaced, backwards = Text(tuple(page["word"])).spaced, is_right_to_left(page["word"])
    widths = np.array([max(fixed_width(word), 1) for word in page["word"]]) + int(spaced)
    has_x = bool(np.isfinite(left + right).all())
    has_heights = has_x and bool(np.isfinite(top + bottom).all())
    if np.isnan(lines).any():
        lines = _lines_of_boxes(left, backwards) if has_x else _wrapped(widths)
    if not has_x:
        ends = pd.Series(widths).groupby(lines).cumsum().to_numpy() * _LETTER
        starts = ends - widths * _LETTER
        left, right = (-ends, -starts) if backwards else (starts, ends)
    letter = max(float(np.median((right - left) / widths)), 1e-6)
    has_y = has_heights
    if not has_heights:
        spacing = _LINE_HEIGHT * letter
        middles = (lines - lines.min()) * spacing
        if has_x and heights is not None:
            found = heights.reindex(np.unique(lines))
            has_y = bool(found.notna().all() and (np.diff(found) > letter).all())
            if has_y:
                middles, spacing = found[lines].to_numpy(), np.diff(found).min(initial=spacing)
        top, bottom = middles - spacing / 2, middles + spacing / 2
    line_middles = pd.Series((top + bottom) / 2).groupby(lines).median()
    # On close lines, a fixation must stay nearer to its own line than to the one above.
    lift = min(_LIFT * letter, 0.38 * np.abs(np.diff(line_middles)).min(initial=np.inf))
    boxes = dict(zip(EDGES, (left, right, top, bottom), strict=True))
    script = {"spaced": spaced, "backwards": backwards}
    known = {"has_x": has_x, "has_y": has_y, "has_heights": has_heights}
    return page.assign(**boxes, line=lines.astype("float64"), letter=letter, lift=lift, **script, **known)


def _lines_of_boxes(left: np.ndarray, backwards: bool) -> np.ndarray:
    steps = np.diff(left, prepend=left[0])
    return np.cumsum(steps > 0 if backwards else steps < 0) + 1


def _wrapped(widths: np.ndarray) -> np.ndarray:
    lines, line, used = [], 1, 0
    for width in widths:
        if used > 0 and used + width > _LINE_WIDTH:
            line, used = line + 1, 0
        used += width
        lines.append(line)
    return np.array(lines)


def layout_caption(page: pd.DataFrame) -> str:
    """How far a drawing of this page can be taken for the screen."""
    if not page["has_x"].iloc[0]:
        return "The source has no boxes, so the layout is a sketch."
    if not page["has_y"].iloc[0]:
        return "The source has no y for these lines, so each fixation is drawn above its word."
    if not page["has_heights"].iloc[0]:
        return "The boxes have no top and bottom, so each line is drawn where its readers looked."
    return ""
