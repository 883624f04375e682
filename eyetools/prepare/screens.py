"""The lines of each screen in pixels, as the model of drift needs them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus

# A text, and the number of one of its layouts.
LayoutKey = tuple[str, int]


class WordBoxes(NamedTuple):
    """An array for each property of a screen's words. `row` is the place of a word's line in `ScreenLines`."""

    word_index: np.ndarray
    row: np.ndarray
    letters: np.ndarray
    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray


@dataclass(frozen=True)
class ScreenLines:
    """One layout of one text.

    Attributes
    ----------
    numbers, heights
        Each line's number, and the y of its middle. Heights are missing where the boxes have no top and bottom.
    starts, ends
        Where each line starts and ends, as x times `direction`. That grows along a line in any script.
    word_width
        The mean width of the words' boxes.
    direction
        1 for a script that runs from left to right, and -1 otherwise.
    """

    words: WordBoxes
    numbers: np.ndarray
    heights: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    word_width: float
    direction: int

    @property
    def n_lines(self) -> int:
        return len(self.numbers)

    @property
    def spacing(self) -> float:
        """The distance between lines. Drift does not shrink with it, so it counts as at least 0.7 word widths."""
        steps = np.abs(np.diff(self.heights))
        usual_step = float(np.median(steps)) if len(steps) else 0.0
        return max(usual_step, 0.7 * self.word_width)


def screens_of(corpus: Corpus) -> dict[LayoutKey, ScreenLines]:
    """Each layout that has boxes and lines."""
    shown = corpus.shown_words()
    shown = shown[np.isfinite(shown["line"]) & (shown["left"] < shown["right"])]
    shown = shown.assign(letters=shown["word"].str.len())
    # One array, since slicing a data frame for each of thousands of texts is slow.
    values = shown[["line", "word_index", "letters", "left", "right", "top", "bottom"]].to_numpy("float64")
    screens = {}
    for key, rows in shown.groupby(["text_id", "layout_index"]).indices.items():
        lines, word_index, letters, left, right, top, bottom = values[rows].T
        row, numbers = pd.factorize(lines)
        screens[key] = _screen(WordBoxes(word_index, row, letters, left, right, top, bottom), numbers)
    return screens


def _screen(words: WordBoxes, numbers: np.ndarray) -> ScreenLines:
    steps_within_lines = np.diff(words.left)[np.diff(words.row) == 0]
    direction = -1 if np.sign(steps_within_lines).sum() < 0 else 1
    edges = direction * np.stack([words.left, words.right])
    middles = (words.top + words.bottom) / 2
    line_masks = [words.row == row for row in range(len(numbers))]
    return ScreenLines(
        words,
        numbers,
        heights=np.array([middles[on_line].mean() for on_line in line_masks]),
        starts=np.array([edges[:, on_line].min() for on_line in line_masks]),
        ends=np.array([edges[:, on_line].max() for on_line in line_masks]),
        word_width=float(np.mean(words.right - words.left)),
        direction=direction,
    )
