"""The line that each word was on: as the source gives it, from the words' boxes, or from the fixations."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup, layout_column
from ..messages import note, tell
from .boxes import boxes_of
from .table import Table

# The share of a text's fixations that must agree on their words' lines.
_SURE_SHARE = 0.95


def with_lines(words: Table, fixations: Table | None) -> Table:
    """The words with their `line`: the source's own if it can be a line on the screen, or else from the boxes."""
    if "line_eyetools" in words.frame or "other_layouts" in words.frame:
        return words
    lookup = WordLookup(words.frame)
    texts = lookup.text_of_row[lookup.order]
    given = pd.Series(layout_column(words.frame, "line")[lookup.order])
    has_given = given.notna().any()
    if has_given:
        if _are_lines(given, texts):
            return words
        note(f"{words.label}: line does not count up within each text, so it is not taken as the line on the screen.")
    lines = boxes_of(words.take(lookup.order), texts)["line"].set_axis(lookup.order).sort_index()
    # Even a column of missing lines is added, if it must keep the source's from being taken for ours.
    if has_given or lines.notna().any():
        return add_layout(words, fixations, line=lines)
    return words


def _are_lines(values: pd.Series, texts: np.ndarray) -> bool:
    """Lines are whole numbers that never fall, but to start a page. A number for each whole text is something else."""
    steps = values.groupby(texts).diff()
    falls_within_page = (steps < 0) & (values > values.min())
    if (values % 1 > 0).any() or falls_within_page.any():
        return False
    return bool((steps > 0).any() or values.max() <= 1)


def add_layout(words: Table, fixations: Table | None, **columns: pd.Series) -> Table:
    """Add the words' line or edges, under names that no column of the words or of the fixations has."""
    for name, values in columns.items():
        if name == "line":
            values = values.astype("Int64" if values.hasnans else "int64")
        is_taken = fixations is not None and name in fixations.frame
        words = words.add(f"{name}_eyetools" if is_taken else name, values)
    return words


def with_lines_of_fixations(corpus: Corpus, heights: np.ndarray) -> Corpus:
    """Find the words' lines from the `heights` of the fixations: the line of each, or the top of its area.

    A word that no one fixated is on its neighbours' line. A text gets lines only if its readers all saw the same.
    """
    if np.isnan(heights).all() or "line" in corpus.words or "line_eyetools" in corpus.words:
        return corpus
    lookup = WordLookup(corpus.words)
    rows = lookup.fixated_rows(corpus.require_fixations("Finding lines"))
    fixated = pd.DataFrame({"row": rows, "height": heights})[rows >= 0].dropna()
    commonest = fixated.value_counts().reset_index().drop_duplicates("row").set_index("row")["height"]
    agrees = fixated["height"] == fixated["row"].map(commonest)
    agreement = agrees.groupby(lookup.text_of_row[fixated["row"]]).mean()

    texts = lookup.text_of_row[lookup.order]
    lines = _lines_from_heights(commonest.reindex(lookup.order), texts)
    lines = lines.where((agreement.reindex(texts) >= _SURE_SHARE).to_numpy())
    if not (lines > 1).any():
        return corpus
    known = lines.notna().groupby(texts).all()
    tell(f"The lines of {known.sum():,} of {len(known):,} texts follow from those of the fixations.")
    words = add_layout(Table(corpus.words, ""), None, line=lines.sort_index())
    return replace(corpus, words=words.frame)


def _lines_from_heights(heights: pd.Series, texts: np.ndarray) -> pd.Series:
    """The lines of words in reading order, of which some have no height.

    A text gets none if such a word stands between two lines, or if a word is above the one before it.
    """
    before, after = heights.groupby(texts).ffill(), heights.groupby(texts).bfill()
    lines = before.fillna(after).groupby(texts).rank(method="dense")
    between_lines = (before < after) | (before > after)  # unlike !=, false where either is missing
    doubtful = between_lines | (lines.groupby(texts).diff() < 0)
    return lines.mask(doubtful.groupby(texts).transform("any"))
