"""The words' boxes on the screen: their lines, their direction, and how far into one a fixation lies.

`boxes` is a frame with a row for each area, in reading order, as `measured` makes it. Its column `layout` numbers the
screens that the areas were on.
"""

import unicodedata
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, Text, layout_column, shown_rows
from ..messages import InputError, note, spell
from .table import Table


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
    has_width = boxes["left"] < boxes["right"]
    left, right = boxes["left"].where(has_width), boxes["right"].where(has_width)
    top, bottom = np.minimum(boxes["top"], boxes["bottom"]), np.maximum(boxes["top"], boxes["bottom"])

    # Compare each box with the one before it.
    same_layout = np.diff(layouts, prepend=-1) == 0
    step = (left + right).diff().where(same_layout)
    middle = (top + bottom) / 2
    at_other_height = (middle > bottom.shift()) | (middle < top.shift())

    sign = _directions(boxes["word"], step.mask(at_other_height), layouts)
    # Without heights, a new line shows as a step against the direction of reading.
    begins_line = same_layout & at_other_height.where(middle.notna(), step * sign <= 0).astype("bool")
    lacks_a_box = left.isna().groupby(layouts).transform("any")
    lines = (begins_line.groupby(layouts).cumsum() + 1).mask(lacks_a_box)
    start, end = np.minimum(left * sign, right * sign), np.maximum(left * sign, right * sign)
    return boxes.assign(top=top, bottom=bottom, sign=sign, start=start, end=end, line=lines.astype("float64"))


def _directions(words: pd.Series, steps: pd.Series, layouts: np.ndarray) -> np.ndarray:
    """-1 or 1 for each box: the direction of most steps between its layout's boxes. In a tie, the script decides."""
    by_steps = np.sign(steps).groupby(layouts).transform("sum")
    codes, distinct = pd.factorize(words)
    script_signs = np.array([script_sign(word) for word in distinct])[codes]
    by_script = pd.Series(script_signs, words.index).groupby(layouts).transform("sum")
    votes = by_steps.where(by_steps != 0, by_script)
    return np.where(votes < 0, -1, 1)


def script_sign(word: str) -> int:
    """-1 for a word that is written from right to left, 1 for one from left to right, and 0 for signs and numbers."""
    kinds = {unicodedata.bidirectional(char) for char in word}
    if kinds & {"R", "AL"}:
        return -1
    return 1 if "L" in kinds else 0


def letter_counts(words: pd.Series) -> np.ndarray:
    """Characters as displayed. An accent or a vowel sign above or below a letter has no place of its own."""
    codes, distinct = pd.factorize(words.fillna(""))
    return np.array([_letter_count(word) for word in distinct], dtype="int64")[codes]


def _letter_count(word: str) -> int:
    return sum(unicodedata.category(char) not in ("Mn", "Cf") for char in word.strip())


class LineEdges(NamedTuple):
    """Which boxes are the first of their text, the first of a later line, and the last of their line."""

    begins_text: pd.Series
    begins_later_line: pd.Series
    ends_line: pd.Series

    @property
    def inner(self) -> pd.Series:
        return ~(self.begins_text | self.begins_later_line | self.ends_line)


def landings(
    boxes: pd.DataFrame, rows: np.ndarray, x: np.ndarray, box_spaces: str | None = None, whole: bool = True
) -> tuple[np.ndarray, dict[str, str]]:
    """Each fixation's letters from the start of its area, and the record's entries on whether areas hold a space.

    `rows` are the fixated rows of `boxes`, or -1. A landing is missing where x is not in the area. `whole` says that
    `boxes` has every word of its texts, and not only the fixated ones.

    >>> words = {"layout": 0, "word_index": [1, 2], "word": ["Do", "hunt"], "top": 0, "bottom": 20}
    >>> boxes = measured(pd.DataFrame(words | {"left": [0, 30], "right": [30, 80]}))
    >>> landings(boxes, np.array([0, 1]), np.array([15, 55]), "included")[0].tolist()
    [1.5, 2.5]
    """
    letters = pd.Series(letter_counts(boxes["word"]), boxes.index).replace(0, np.nan)
    widths = boxes["end"] - boxes["start"]
    if not (widths.notna() & letters.notna()).any():
        return np.full(len(x), np.nan), {}
    edges = _line_edges(boxes, whole)
    if box_spaces:
        hold_space, evidence = box_spaces == "included", "option"
    else:
        hold_space, evidence = _hold_spaces(boxes, letters, edges.inner)
    if evidence in ("gaps", "default"):
        taken, other = ("and a", "excluded") if hold_space else ("and no", "included")
        note(
            f"Landing positions take each box to hold its word {taken} space, in letters of "
            f"equal width. If that is wrong, use {spell('box_spaces', other)}."
        )
    origin, letter_width = _letter_grid(boxes, letters, edges, spaces=1 if hold_space else 0)

    along = x * boxes["sign"].to_numpy()[rows]
    start = boxes["start"].to_numpy()[rows]
    end = boxes["end"].to_numpy()[rows]
    inside = (rows >= 0) & (start <= along) & (along <= end)
    pixels_in = np.maximum(along - origin.to_numpy()[rows], 0)
    letters_in = np.where(inside, pixels_in / letter_width.to_numpy()[rows], np.nan)
    return letters_in, {"box_spaces": "included" if hold_space else "excluded", "box_spaces_from": evidence}


def corpus_landings(corpus: Corpus, box_spaces: str | None = None) -> np.ndarray:
    """Each fixation's landing position, from its x and its word's box in its trial's layout."""
    shown = corpus.shown_words()
    fixations = corpus.require_fixations("Finding landing positions")
    layouts = shown.groupby(["text_id", "layout_index"], sort=False).ngroup()
    boxes = measured(shown.assign(layout=layouts))
    box_spaces = box_spaces or corpus.record.get("box_spaces")
    return landings(boxes, shown_rows(shown, fixations), layout_column(fixations, "x"), box_spaces)[0]


def _follows_previous_word(boxes: pd.DataFrame) -> pd.Series:
    return (boxes["layout"].diff() == 0) & (boxes["word_index"].diff() == 1)


def _line_edges(boxes: pd.DataFrame, whole: bool) -> LineEdges:
    begins_later_line = _follows_previous_word(boxes) & (boxes["line"].diff() > 0)
    ends_line = begins_later_line.shift(-1, fill_value=False)
    if whole:
        ends_line = ends_line | (boxes["layout"].diff(-1) != 0)
    return LineEdges(boxes["word_index"] == 1, begins_later_line, ends_line)


def _letter_grid(boxes: pd.DataFrame, letters: pd.Series, edges: LineEdges, spaces: int) -> tuple[pd.Series, pd.Series]:
    """Where each area's first character starts, and how wide its characters are. `spaces` is 1 if areas hold one.

    An area at the edge of a line may lack its space, or take in the margin. In a proportional font one area's width
    cannot show that, so all the areas at the same kind of edge are judged together.
    """
    origin, end, inner = boxes["start"], boxes["end"], edges.inner
    letter_width = (end - origin) / (letters + spaces)
    usual_width = letter_width.where(inner).groupby(boxes["layout"]).transform("median")
    usual_width = usual_width.fillna(letter_width[inner].median())
    spare_letters = (end - origin) / usual_width - letters

    only_ends_line = edges.ends_line & ~edges.begins_text & ~edges.begins_later_line
    kinds_of_edge = (
        (edges.begins_text & ~edges.ends_line, "start"),
        (edges.begins_later_line & ~edges.ends_line, "start"),
        (only_ends_line, "end"),
    )
    for at_edge, side in kinds_of_edge:
        spare = spare_letters[at_edge].median()
        n_words = max(boxes["word"][at_edge].nunique(), 1)
        tolerance = 3 * spare_letters[inner].std() / np.sqrt(n_words)
        if abs(spare - spaces) <= tolerance:  # these areas are like the inner ones
            continue
        if spare > 1.5:  # these areas take in the margin
            letter_width = letter_width.mask(at_edge, usual_width)
            if side == "start":
                origin = origin.mask(at_edge, end - usual_width * (letters + spaces))
        elif spaces and spare < 0.75:  # these areas have half a space, or none
            space_held = 0.5 if spare > 0.25 else 0.0
            letter_width = letter_width.mask(at_edge, (end - origin) / (letters + space_held))
    return origin, letter_width


def _hold_spaces(boxes: pd.DataFrame, letters: pd.Series, inner: pd.Series) -> tuple[bool, str]:
    """Whether the boxes hold a space, and what shows it.

    In a font of fixed width, the boxes' widths show it. In any other, the gaps do: boxes that touch hold the space.
    """
    widths = boxes["end"] - boxes["start"]
    judged = widths.notna() & letters.notna()
    if inner.sum() > 5:
        judged = judged & inner
    fit_without = _share_of_fixed_width(widths, letters, boxes["layout"], judged)
    fit_with = _share_of_fixed_width(widths, letters + 1, boxes["layout"], judged)
    if max(fit_without, fit_with) >= 0.7 and abs(fit_with - fit_without) > 0.1:
        return bool(fit_with > fit_without), "widths"

    side_by_side = _follows_previous_word(boxes) & (boxes["line"].diff() == 0)
    gaps_in_letters = (boxes["start"] - boxes["end"].shift()) * letters / widths
    gap = gaps_in_letters[side_by_side].median()
    script_has_spaces = Text(tuple(boxes["word"].unique()[:1000])).spaced
    if np.isnan(gap):
        return script_has_spaces, "default"
    return script_has_spaces and bool(gap <= 0.25), "gaps"


def _share_of_fixed_width(widths: pd.Series, characters: pd.Series, layouts: pd.Series, judged: pd.Series) -> float:
    """The share of the judged boxes that are, to a pixel, as wide as that many characters of one width."""
    character_width = (widths / characters).where(judged).groupby(layouts).transform("median")
    fits = (widths - character_width * characters).abs() <= 1.01
    return fits[judged].mean()
