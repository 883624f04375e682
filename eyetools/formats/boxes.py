"""From pixels to words and letters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError
from ..notes import note
from ..tables import first_row
from .source import Table

_PAIRS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Boxes:
    """A rectangle for each word. The left and top edges belong to it; the right and bottom ones do not."""

    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray


def read_boxes(words: Table, with_y: bool) -> Boxes:
    """The words' boxes. Without y, a box is a vertical strip, which suits texts of one line."""
    words.require("left", "right", *(("top", "bottom") if with_y else ()))
    left, right = words.numbers("left"), words.numbers("right")
    upper = words.numbers("top") if with_y else np.full(len(left), -np.inf)
    lower = words.numbers("bottom") if with_y else np.full(len(left), np.inf)
    if (wrong := ~(left < right) | np.isnan(upper) | np.isnan(lower)).any():
        raise InputError(
            f"{words.label}, row {first_row(wrong) + 1}: the word's box is missing or has no width. "
            "Give left, right, top and bottom in pixels, with right the far edge and not the width."
        )
    return Boxes(left, right, np.minimum(upper, lower), np.maximum(upper, lower))


def locate(fixations: Table, words: Table, layouts: np.ndarray, rows_of_layout: list[np.ndarray]) -> np.ndarray:
    """The row of the word under each fixation, or -1. `layouts` says which list of rows was on the screen."""
    with_y = fixations.has("y") and (words.has("top") or words.has("bottom"))
    boxes, x = read_boxes(words, with_y), fixations.numbers("x")
    y = fixations.numbers("y") if with_y else np.zeros(len(x))
    found, shared = np.full(len(x), -1), 0
    for layout, group in pd.Series(layouts).groupby(layouts).indices.items():
        rows = rows_of_layout[layout]
        if not with_y and boxes.left[rows].argsort().tolist() not in (
            list(range(len(rows))),
            list(range(len(rows)))[::-1],
        ):
            fixations.require("y")
            words.require("top", "bottom")
        for chunk in np.array_split(group, 1 + len(group) * len(rows) // _PAIRS_AT_ONCE):
            across, down = x[chunk, None], y[chunk, None]
            inside = (boxes.left[rows] <= across) & (across < boxes.right[rows])
            inside &= (boxes.top[rows] <= down) & (down < boxes.bottom[rows])
            found[chunk] = np.where(inside.any(axis=1), rows[inside.argmax(axis=1)], -1)
            shared += int((inside.sum(axis=1) > 1).sum())
    if (found < 0).all():
        raise InputError(
            f"No fixation of {fixations.label} lies in a box of {words.label}. "
            "Check that both are in pixels, measured from the same corner."
        )
    if shared:
        note(
            f"{words.label}: boxes overlap. {shared:,} fixation(s) lie in more than one, and went to the earliest word."
        )
    if off := int((found < 0).sum()):
        note(f"{fixations.label}: {off:,} of {len(found):,} fixations lie in no word's box, and are off the text.")
    return found


def landing(x: np.ndarray, left: np.ndarray, right: np.ndarray, letters: np.ndarray) -> np.ndarray:
    """Letters from each area's left edge, by that area's width per character. Missing where x is not in the area.

    An area may or may not take in a space. It is counted as a character if that makes characters far more even.

    >>> landing(np.array([15.0, 55]), np.array([0, 30]), np.array([30, 100]), np.array([2, 6])).tolist()
    [1.5, 2.5]
    """
    width = np.where((right > left) & (letters > 0), right - left, np.nan)
    usable = ~np.isnan(width)
    if not usable.any():
        return width
    bare, spaced = (_unevenness(width[usable] / (letters[usable] + space)) for space in (0, 1))
    characters = letters + (spaced < 0.6 * bare)
    return np.where((left <= x) & (x <= right), (x - left) * characters / width, np.nan)


def _unevenness(widths: np.ndarray) -> float:
    logs = np.log(widths)
    return float(np.abs(logs - np.median(logs)).mean())


def letter_counts(words: pd.Series) -> np.ndarray:
    """Characters as displayed, an accent counting with its letter."""
    codes, distinct = pd.factorize(words.fillna(""))
    return pd.Series(distinct, dtype="str").str.normalize("NFC").str.strip().str.len().to_numpy(dtype="int64")[codes]


def put_landing(fixations: Table, words: Table, rows: np.ndarray) -> None:
    """Add `landing` where the source has none but has pixels. `rows` are the fixated words' rows, or -1."""
    if fixations.has("landing") or not (fixations.has("x") and words.has("left") and words.has("right")):
        return
    left, right = (np.where(rows >= 0, words.numbers(edge)[rows], np.nan) for edge in ("left", "right"))
    fixations.put("landing", landing(fixations.numbers("x"), left, right, letter_counts(words.frame["word"])[rows]))
