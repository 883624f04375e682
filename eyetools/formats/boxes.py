"""The words' boxes on the screen: their lines, the word under a fixation, and how far into it the fixation lies.

`boxes` is a frame with a row for each area, in reading order, as `measured` makes it. A box holds its left and top
edges, and not the other two.
"""

import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, Text, layout_column, shown_rows
from ..messages import InputError, note, spell
from .table import Table

_PAIRS_AT_ONCE = 2**22
_MOST_AREAS_COMPARED = 3_000


def boxes_of(table: Table, layouts: np.ndarray) -> pd.DataFrame:
    """The boxes of a table of words in reading order. Edges that it does not have as numbers are missing."""
    boxes = table.frame[["word_index", "word"]].assign(layout=layouts, **dict.fromkeys(EDGES, np.nan))
    for edge in filter(table.has, EDGES):
        with suppress(InputError):
            boxes[edge] = table.numbers(edge)
    return measured(boxes)


def measured(boxes: pd.DataFrame) -> pd.DataFrame:
    """Add what follows from the columns `layout`, `word_index`, `word` and the four edges.

    `sign` is -1 in a text that runs from right to left. `start` and `end` are the edges times that sign, in the order
    of reading. `line` counts from 1, and is missing where a layout lacks a box.
    """
    layouts = boxes["layout"].to_numpy()
    left, right = (boxes[edge].where(boxes["left"] < boxes["right"]) for edge in ("left", "right"))
    top, bottom = np.minimum(boxes["top"], boxes["bottom"]), np.maximum(boxes["top"], boxes["bottom"])
    follows = np.diff(layouts, prepend=-1) == 0
    step, middle = (left + right).diff().where(follows), (top + bottom) / 2
    lower = (middle > bottom.shift()) | (middle < top.shift())
    by_boxes = np.sign(step.mask(lower)).groupby(layouts).transform("sum")
    by_script = pd.Series(_script_signs(boxes["word"]), boxes.index).groupby(layouts).transform("sum")
    sign = np.where(by_boxes.where(by_boxes != 0, by_script) < 0, -1, 1)
    breaks = follows & lower.where(middle.notna(), step * sign <= 0).astype("bool")
    lines = (breaks.groupby(layouts).cumsum() + 1).mask(left.isna().groupby(layouts).transform("any"))
    start, end = np.minimum(left * sign, right * sign), np.maximum(left * sign, right * sign)
    return boxes.assign(top=top, bottom=bottom, sign=sign, start=start, end=end, line=lines.astype("float64"))


def script_sign(word: str) -> int:
    """-1 for a word that is written from right to left, 1 for one from left to right, and 0 for signs and numbers."""
    kinds = {unicodedata.bidirectional(char) for char in word}
    return -1 if kinds & {"R", "AL"} else int("L" in kinds)


def _script_signs(words: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(words)
    return np.array([script_sign(word) for word in distinct])[codes]


def under(boxes: pd.DataFrame, layouts: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, int]:
    """The row of the earliest box under each point, or -1, and how many points lie in several.

    Without `top` and `bottom`, or without y, a box is a vertical strip.
    """
    left, right, top, bottom = (boxes[edge].to_numpy() for edge in EDGES)
    found, shared, rows_of = np.full(len(x), -1), 0, boxes.groupby("layout").indices
    flat = np.isnan(y).all() or np.isnan(top).all()
    for layout, group in pd.Series(layouts).groupby(layouts).indices.items():
        rows = rows_of[layout]
        for chunk in np.array_split(group, 1 + len(group) * len(rows) // _PAIRS_AT_ONCE):
            inside = (left[rows] <= x[chunk, None]) & (x[chunk, None] < right[rows])
            inside &= flat | ((top[rows] <= y[chunk, None]) & (y[chunk, None] < bottom[rows]))
            found[chunk] = np.where(inside.any(axis=1), rows[inside.argmax(axis=1)], -1)
            shared += int((inside.sum(axis=1) > 1).sum())
    return found, shared


def pixels(fixations: Table) -> tuple[np.ndarray, np.ndarray]:
    """The fixations' x and y, missing where they are unknown."""
    x, y = (
        fixations.numbers(n).to_numpy() if fixations.has(n) else np.full(len(fixations.frame), np.nan) for n in "xy"
    )
    return x, y


def locate(fixations: Table, words: Table, boxes: pd.DataFrame, layouts: np.ndarray, later: bool) -> np.ndarray:
    """The row of `boxes` under each fixation, or -1. `layouts` says which was on the screen.

    With `later`, a later step assigns the lines, so that boxes need no height and y may be far off.
    """
    if not fixations.has("x") or "word_index" in fixations.chosen:
        fixations.require("word_index")
    words.require("left", "right")
    if later and (boxes["top"].isna().all() or (under(boxes, layouts, *pixels(fixations))[0] < 0).all()):
        return np.full(len(layouts), -1)
    if on_lines := boxes["line"].max() > 1:
        fixations.require("y")
        words.require("top", "bottom")
    if (wrong := boxes["start"].isna() | (boxes["top"].isna() & on_lines)).any():
        raise InputError(
            f"{words.label}, row {wrong.idxmax() + 1}: the word's box is missing or has no width. "
            "Give left, right, top and bottom in pixels, with right the far edge and not the width."
        )
    found, shared = under(boxes, layouts, *pixels(fixations))
    if (found < 0).all():
        raise InputError(
            f"No fixation of {fixations.label} lies in a box of {words.label}. "
            "Check that both are in pixels, measured from the same corner."
        )
    if shared:
        note(f"{words.label}: boxes overlap. {shared:,} fixation(s) lie in several, and went to the earliest word.")
    if (off := int((found < 0).sum())) and not later:
        drift = f" If they drifted above or below it, use {spell('assign_lines', True)}." * (off > 0.05 * len(found))
        note(f"{fixations.label}: {off:,} of {len(found):,} fixations lie in no box, and are off the text.{drift}")
    return found


def laid_over(boxes: pd.DataFrame) -> np.ndarray:
    """Which areas lie over other areas, as a critical region does that was drawn over its words."""
    flags, layouts = np.zeros(len(boxes), dtype=bool), boxes["layout"].to_numpy()
    several = boxes["word"].str.contains(" ") & boxes["start"].isna()
    doubtful = np.isin(layouts, layouts[_out_of_order(boxes) | several.to_numpy()])
    for _, areas in boxes.reset_index(drop=True)[doubtful].groupby("layout"):
        if len(areas) <= _MOST_AREAS_COMPARED:
            flags[areas.index] = _over_by_labels(areas["word"]) if areas["start"].isna().any() else _over(areas)
    return flags


def _out_of_order(boxes: pd.DataFrame) -> np.ndarray:
    """Which areas lie neither after the one before them, nor on a later line."""
    start, end = boxes["start"], boxes["end"]
    after = ((start + end) / 2 >= end.shift()) & (start >= (start + end).shift() / 2)
    below = (boxes["top"] + boxes["bottom"]) / 2 >= boxes["bottom"].shift()
    above = (boxes["top"] + boxes["bottom"]) / 2 < boxes["top"].shift()
    return ((boxes["layout"].diff() == 0) & start.notna() & ~below & (above | ~after)).to_numpy()


def _over(areas: pd.DataFrame) -> np.ndarray:
    left, right = areas["left"].to_numpy(), areas["right"].to_numpy()
    x, y = (left + right) / 2, ((areas["top"] + areas["bottom"]) / 2).to_numpy()
    covers = (left[:, None] < x) & (x < right[:, None])
    covers &= ~(areas["top"].to_numpy()[:, None] > y) & ~(y > areas["bottom"].to_numpy()[:, None])
    np.fill_diagonal(covers, False)
    # Of two areas with one place, such as a word and the target drawn over it, the later is the one laid over.
    over = (covers.sum(axis=1) > 1) | (np.tril(covers).any(axis=1) & (covers.sum(axis=1) == 1))
    over &= (covers & ~over).any(axis=1)
    # What is left must be a text. Otherwise these are pages of one trial, or lines whose y is unknown.
    return over & ~_out_of_order(areas[~over]).any()


def _over_by_labels(words: pd.Series) -> np.ndarray:
    """Without boxes: labels of several words that follow the text, and repeat a part of it."""
    several = words.str.contains(" ").to_numpy()
    text = f" {' '.join(words[~several])} "
    last = np.flip(np.logical_and.accumulate(np.flip(several)))
    return last & np.array([f" {word} " in text for word in words]) & (last == several).all()


def letter_counts(words: pd.Series) -> np.ndarray:
    """Characters as displayed. An accent or a vowel sign above or below a letter has no place of its own."""
    codes, distinct = pd.factorize(words.fillna(""))
    counts = [sum(unicodedata.category(char) not in ("Mn", "Cf") for char in word.strip()) for word in distinct]
    return np.array(counts, dtype="int64")[codes]


def landings(
    boxes: pd.DataFrame, rows: np.ndarray, x: np.ndarray, box_spaces: str | None = None, whole: bool = True
) -> tuple[np.ndarray, dict[str, Any]]:
    """Letters from the start of each fixation's area, and for the record, whether the areas hold a space.

    `rows` are the fixated rows of `boxes`, or -1. A landing is missing where x is not in the area. `whole` says that
    the boxes are all of their texts', and not only the fixated ones.

    >>> words = {"layout": 0, "word_index": [1, 2], "word": ["Do", "hunt"], "top": 0, "bottom": 20}
    >>> boxes = measured(pd.DataFrame(words | {"left": [0, 30], "right": [30, 80]}))
    >>> landings(boxes, np.array([0, 1]), np.array([15, 55]), "included")[0].tolist()
    [1.5, 2.5]
    """
    letters = pd.Series(letter_counts(boxes["word"]), boxes.index).replace(0, np.nan)
    start, end = boxes["start"], boxes["end"]
    if (end - start + letters).isna().all():
        return np.full(len(x), np.nan), {}
    adjacent = (boxes["layout"].diff() == 0) & (boxes["word_index"].diff() == 1)
    new_line = adjacent & (boxes["line"].diff() > 0)
    first = boxes["word_index"] == 1
    last = new_line.shift(-1, fill_value=False) | ((boxes["layout"].diff(-1) != 0) & whole)
    inner = ~(first | new_line | last)
    spaces, evidence = (box_spaces == "included", "option") if box_spaces else _hold_spaces(boxes, letters, inner)
    pitch = (end - start) / (letters + spaces)
    usual = pitch.where(inner).groupby(boxes["layout"]).transform("median").fillna(pitch[inner].median())
    # An area at the edge of a line may lack its space, or take in the margin. In a proportional font, only the widths
    # of many such areas can show that.
    beyond = (end - start) / usual - letters
    for edge, at_start in ((first & ~last, True), (new_line & ~last, True), (last & ~first & ~new_line, False)):
        spare = beyond[edge].median()
        if abs(spare - spaces) <= 3 * beyond[inner].std() / np.sqrt(max(boxes["word"][edge].nunique(), 1)):
            continue
        if spare > 1.5:
            pitch = pitch.mask(edge, usual)
            start = start.mask(edge & at_start, end - usual * (letters + spaces))
        elif spaces and spare < 0.75:
            pitch = pitch.mask(edge, (end - start) / (letters + (spare > 0.25) / 2))
    along = x * boxes["sign"].to_numpy()[rows]
    inside = (rows >= 0) & (boxes["start"].to_numpy()[rows] <= along) & (along <= end.to_numpy()[rows])
    found = np.where(inside, np.maximum(along - start.to_numpy()[rows], 0) / pitch.to_numpy()[rows], np.nan)
    facts = {"box_spaces": "included" if spaces else "excluded", "box_spaces_from": evidence}
    if evidence in ("gaps", "default"):
        note(
            f"Landing positions take each box to hold its word {'and a' if spaces else 'and no'} space, in letters of "
            f"equal width. If that is wrong, use {spell('box_spaces', 'excluded' if spaces else 'included')}."
        )
    return found, facts


def corpus_landings(corpus: Corpus, box_spaces: str | None = None) -> np.ndarray:
    """Each fixation's landing position, from its x and its word's box in its trial's layout."""
    shown, fixations = corpus.shown_words(), corpus.require_fixations("Finding landing positions")
    boxes = measured(shown.assign(layout=shown.groupby(["text_id", "layout_index"], sort=False).ngroup()))
    x, spaces = layout_column(fixations, "x"), box_spaces or corpus.record.get("box_spaces")
    return landings(boxes, shown_rows(shown, fixations), x, spaces)[0]


def _hold_spaces(boxes: pd.DataFrame, letters: pd.Series, inner: pd.Series) -> tuple[bool, str]:
    """In a font of fixed width, the widths tell. In any other, boxes that meet have shared out the space."""
    width, layouts = boxes["end"] - boxes["start"], boxes["layout"]
    used = (width + letters).notna() & (inner if inner.sum() > 5 else True)
    fits = []
    for space in (0, 1):
        pitch = (width / (letters + space)).where(used).groupby(layouts).transform("median")
        fits.append(((width - pitch * (letters + space)).abs() <= 1.01)[used].mean())
    if max(fits) >= 0.7 and abs(fits[1] - fits[0]) > 0.1:
        return bool(fits[1] > fits[0]), "widths"
    beside = (layouts.diff() == 0) & (boxes["word_index"].diff() == 1) & (boxes["line"].diff() == 0)
    gap = ((boxes["start"] - boxes["end"].shift()) * letters / width)[beside].median()
    spaced = Text(tuple(boxes["word"].unique()[:1000])).spaced
    return spaced and not gap > 0.25, "default" if np.isnan(gap) else "gaps"
