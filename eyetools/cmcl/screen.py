"""Where a word stood on the screen, for the recipe `best`.

Words at the edges of a line are skipped more. The task does not give the line breaks, but the training measures
show them: ZuCo's two studies wrapped their lines at two widths, and had different numbers of readers.

Saved models depend on these definitions, so never change one.
"""

import numpy as np
import pandas as pd

from .inputs import sentence_means

SPACE = 2  # ZuCo showed two spaces between words
WIDTHS = range(40, 101)
_MOST_READERS_OF_FIRST_STUDY, _MOST_READERS_OF_SECOND_STUDY = 12, 18
_FEWEST_SENTENCES_OF_A_STUDY = 50


def wrap(characters: np.ndarray, sizes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each word's line and first column, from 0, when every sentence starts on a new screen.

    >>> [part.tolist() for part in wrap(np.array([4, 4, 2, 3]), np.array([3, 1]), width=10)]
    [[0, 0, 1, 0], [0, 6, 0, 0]]
    """
    lengths = characters.astype(int).tolist()
    lines, columns = [], []
    first_word = 0
    for size in sizes.tolist():
        line = column = 0
        for length in lengths[first_word : first_word + size]:
            if column > 0 and column + length > width:
                line, column = line + 1, 0
            lines.append(line)
            columns.append(column)
            column += length + SPACE
        first_word += size
    return np.array(lines), np.array(columns)


def given_places(characters: np.ndarray, texts: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Words x 4: a word's line, the columns before it and after it there, and the length of its text's longest line.

    All are missing in a text that lacks the line of any word.

    >>> given_places(np.array([4, 4, 2]), np.zeros(3), np.array([1, 1, 2])).tolist()
    [[0.0, 0.0, 6.0, 10.0], [0.0, 6.0, 0.0, 10.0], [1.0, 0.0, 0.0, 10.0]]
    """
    starts_line = (np.diff(lines, prepend=np.nan) != 0) | (np.diff(texts, prepend=np.nan) != 0)
    line_numbers = np.cumsum(starts_line) - 1
    by_line = pd.Series(characters + SPACE).groupby(line_numbers)
    word_ends = by_line.cumsum() - SPACE
    line_lengths = by_line.transform("sum") - SPACE
    longest = line_lengths.groupby(texts).transform("max")
    places = np.column_stack([line_numbers, word_ends - characters, line_lengths - word_ends, longest])
    lacks_lines = np.isin(texts, texts[np.isnan(lines)])
    return np.where(lacks_lines[:, None], np.nan, places)


def line_cues(characters: np.ndarray, sizes: np.ndarray, width: int, given: np.ndarray | None = None) -> np.ndarray:
    """Words x 10: where each word stands in its line, and the line in its sentence.

    Sentences are wrapped at `width`, except where `given` has their places, from `given_places`.
    The first three cues mark the words at a line break.
    """
    lines, before = wrap(characters, sizes, width)
    word_ends = before + characters
    line_starts = np.flatnonzero(before == 0)
    words_in_line = np.diff([*line_starts, len(word_ends)])
    after = np.maximum.reduceat(word_ends, line_starts).repeat(words_in_line) - word_ends
    widths = np.full(len(characters), width)
    last_words = np.cumsum(sizes) - 1

    if given is not None:
        given_lines, given_before, given_after, longest = given.T
        first_words = last_words + 1 - sizes
        given_lines = given_lines - given_lines[first_words].repeat(sizes)  # counted from each sentence's first
        is_given = ~np.isnan(given_lines)
        lines = np.where(is_given, given_lines, lines)
        before = np.where(is_given, given_before, before)
        after = np.where(is_given, given_after, after)
        widths = np.where(is_given, np.maximum(longest, width), widths)

    lines_left = lines[last_words].repeat(sizes) - lines
    first_after_break = (before == 0) & (lines > 0)
    last_before_break = (after == 0) & (lines_left > 0)
    second_after_break = np.roll(first_after_break, 1) & (lines > 0)
    return np.column_stack(
        [
            first_after_break,
            last_before_break,
            second_after_break,
            before / widths,
            after / widths,
            np.minimum(before, 12),
            np.minimum(after, 12),
            np.minimum(lines, 3),
            np.minimum(lines_left, 3),
            lines_left == 0,
        ]
    )


def find_width(characters: np.ndarray, sizes: np.ndarray, residuals: np.ndarray) -> int:
    """The width at which the words next to a line break stand out most in `residuals` (words x measures)."""
    centred = residuals - sentence_means(residuals, sizes).repeat(sizes, axis=0)
    z_scores = (centred / np.maximum(centred.std(axis=0), 1e-9)).clip(-3, 3)

    def evidence(width: int) -> float:
        """A chi-square over the three kinds of word at a break, and the measures."""
        at_break = line_cues(characters, sizes, width)[:, :3]
        counts = np.maximum(at_break.sum(axis=0), 1)
        return float(((at_break.T @ z_scores) ** 2 / counts[:, None]).sum())

    return max(WIDTHS, key=evidence)


def find_studies(fix_prop: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each training sentence's study, 0 or 1, from its number of readers: the denominator of its `fixProp`.

    All are 0 unless both studies are well represented.
    """
    n_readers = np.arange(1, _MOST_READERS_OF_SECOND_STUDY + 1)
    # A number of readers is possible if it turns all of a sentence's percentages into whole counts.
    counts = fix_prop[:, None] * n_readers / 100
    is_possible = sentence_means(np.abs(counts - counts.round()), sizes) < 2e-3
    fits_first = is_possible[:, :_MOST_READERS_OF_FIRST_STUDY].any(axis=1)
    is_second = is_possible.any(axis=1) & ~fits_first
    if min(is_second.sum(), (~is_second).sum()) < _FEWEST_SENTENCES_OF_A_STUDY:
        return np.zeros(len(sizes), dtype=int)
    return is_second.astype(int)
