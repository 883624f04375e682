"""Areas that lie over other areas, as a critical region does that was drawn over its words. They are no words."""

import numpy as np
import pandas as pd

# Every area of a layout is compared with every other, which is too slow for more.
_MOST_AREAS_COMPARED = 3_000


def laid_over(boxes: pd.DataFrame) -> np.ndarray:
    """Which areas lie over other areas. Only layouts that show some sign of it are searched."""
    layouts = boxes["layout"].to_numpy()
    is_phrase_without_box = (boxes["word"].str.contains(" ") & boxes["start"].isna()).to_numpy()
    suspect = np.isin(layouts, layouts[_out_of_order(boxes) | is_phrase_without_box])
    flags = np.zeros(len(boxes), dtype=bool)
    for _, areas in boxes.reset_index(drop=True)[suspect].groupby("layout"):
        if len(areas) > _MOST_AREAS_COMPARED:
            continue
        if areas["start"].isna().any():
            flags[areas.index] = _laid_over_by_labels(areas["word"])
        else:
            flags[areas.index] = _laid_over_by_boxes(areas)
    return flags


def _out_of_order(boxes: pd.DataFrame) -> np.ndarray:
    """Which areas lie neither after the one before them, nor on a later line."""
    start, end = boxes["start"], boxes["end"]
    centre = (start + end) / 2
    middle = (boxes["top"] + boxes["bottom"]) / 2
    after = (centre >= end.shift()) & (start >= centre.shift())
    below = middle >= boxes["bottom"].shift()
    above = middle < boxes["top"].shift()
    comparable = (boxes["layout"].diff() == 0) & start.notna()
    return (comparable & ~below & (above | ~after)).to_numpy()


def _laid_over_by_boxes(areas: pd.DataFrame) -> np.ndarray:
    covers = _covers_centres(areas)
    n_covered = covers.sum(axis=1)
    # Of two areas in one place, such as a word and the target drawn over it, the later is the one laid over.
    covers_earlier_area = np.tril(covers).any(axis=1)
    is_over = (n_covered > 1) | covers_earlier_area
    covers_a_word = (covers & ~is_over).any(axis=1)
    is_over &= covers_a_word
    # What is left must be a text. Otherwise these are pages of one trial, or lines whose y is unknown.
    if _out_of_order(areas[~is_over]).any():
        return np.zeros(len(areas), dtype=bool)
    return is_over


def _covers_centres(areas: pd.DataFrame) -> np.ndarray:
    """A matrix that says whether the area of each row covers the centre of the area of each column."""
    left, right, top, bottom = (areas[edge].to_numpy() for edge in ("left", "right", "top", "bottom"))
    x, y = (left + right) / 2, (top + bottom) / 2
    covers_x = (left[:, None] < x) & (x < right[:, None])
    misses_y = (y < top[:, None]) | (y > bottom[:, None])  # false where the heights are unknown
    covers = covers_x & ~misses_y
    np.fill_diagonal(covers, False)
    return covers


def _laid_over_by_labels(labels: pd.Series) -> np.ndarray:
    """Without boxes: labels of several words that follow the text's single words, and repeat some of them."""
    is_phrase = labels.str.contains(" ").to_numpy()
    n_words = int((~is_phrase).sum())
    if is_phrase[:n_words].any():
        return np.zeros(len(labels), dtype=bool)
    text = f" {' '.join(labels[~is_phrase])} "
    return is_phrase & np.array([f" {label} " in text for label in labels])
