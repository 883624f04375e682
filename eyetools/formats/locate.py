"""Finding the box under each fixation from its x and y. A box holds its left and top edges, and not the other two."""

import numpy as np
import pandas as pd

from ..corpus import EDGES
from ..messages import InputError, note, spell
from .table import Table

# Every point is compared with every box of its layout, in chunks of this many pairs to bound the memory.
_PAIRS_AT_ONCE = 2**22


def pixels(fixations: Table) -> tuple[np.ndarray, np.ndarray]:
    """The fixations' x and y, missing where they are unknown."""
    unknown = np.full(len(fixations.frame), np.nan)
    x = fixations.numbers("x").to_numpy() if fixations.has("x") else unknown
    y = fixations.numbers("y").to_numpy() if fixations.has("y") else unknown
    return x, y


def under(boxes: pd.DataFrame, layouts: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int]:
    """The row of the earliest box under each point, or -1, and how many points lie in several.

    Without `top` and `bottom`, or without y, a box is a vertical strip.
    """
    left, right, top, bottom = (boxes[edge].to_numpy() for edge in EDGES)
    has_heights = not (np.isnan(y).all() or np.isnan(top).all())
    rows_of_layout = boxes.groupby("layout").indices
    found = np.full(len(x), -1)
    n_in_several = 0
    for layout, points in pd.Series(layouts).groupby(layouts).indices.items():
        rows = rows_of_layout[layout]
        n_chunks = 1 + len(points) * len(rows) // _PAIRS_AT_ONCE
        for chunk in np.array_split(points, n_chunks):
            inside = (left[rows] <= x[chunk, None]) & (x[chunk, None] < right[rows])
            if has_heights:
                inside &= (top[rows] <= y[chunk, None]) & (y[chunk, None] < bottom[rows])
            found[chunk] = np.where(inside.any(axis=1), rows[inside.argmax(axis=1)], -1)
            n_in_several += int((inside.sum(axis=1) > 1).sum())
    return found, n_in_several


def locate(fixations: Table, words: Table, boxes: pd.DataFrame, layouts: np.ndarray, later: bool) -> np.ndarray:
    """The row of `boxes` under each fixation, or -1. `layouts` says which was on the screen.

    With `later`, a later step assigns the lines, so that boxes need no height and y may be far off.
    """
    if not fixations.has("x") or "word_index" in fixations.chosen:
        fixations.require("word_index")
    words.require("left", "right")
    if later and boxes["top"].isna().all():
        return np.full(len(layouts), -1)
    found, n_in_several = under(boxes, layouts, *pixels(fixations))
    n_off_text = int((found < 0).sum())
    if later and n_off_text == len(found):
        return found
    _check_boxes(fixations, words, boxes)
    if n_off_text == len(found):
        raise InputError(
            f"No fixation of {fixations.label} lies in a box of {words.label}. "
            "Check that both are in pixels, measured from the same corner."
        )
    if n_in_several:
        note(
            f"{words.label}: boxes overlap. {n_in_several:,} fixation(s) lie in several, and went to the earliest word."
        )
    if n_off_text and not later:
        message = f"{fixations.label}: {n_off_text:,} of {len(found):,} fixations lie in no box, and are off the text."
        if n_off_text > 0.05 * len(found):
            message += f" If they drifted above or below it, use {spell('assign_lines', True)}."
        note(message)
    return found


def _check_boxes(fixations: Table, words: Table, boxes: pd.DataFrame) -> None:
    """Stop unless every word has a box. Texts of several lines need heights too."""
    faulty = boxes["start"].isna()
    if boxes["line"].max() > 1:
        fixations.require("y")
        words.require("top", "bottom")
        faulty = faulty | boxes["top"].isna()
    if faulty.any():
        raise InputError(
            f"{words.label}, row {faulty.idxmax() + 1}: the word's box is missing or has no width. "
            "Give left, right, top and bottom in pixels, with right the far edge and not the width."
        )
