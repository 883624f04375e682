"""Which rows of a table of measures make up one trial, where rows may be shuffled, repeated or missing.

`rows` is a frame with a row for each of the table's, as `keys_of` makes it.
"""

from itertools import permutations

import numpy as np
import pandas as pd

from ..grouping import group_codes, groups_by
from ..io import as_text, first_row, ids, limits, whole_numbers
from ..messages import InputError, tell
from .table import Table, use_column
from .words import words_as_text


def keys_of(table: Table) -> pd.DataFrame:
    """Each row's `reader`, `word`, `item` and `position` from 1, and its `trial` and `condition` if there are any.

    `item` is empty if the source names none.
    """
    rows = pd.DataFrame({"reader": ids(table.column("reader_id"), table.label), "word": words_as_text(table)})
    item = table.first_of("text_id", "text")
    rows["item"] = ids(table.column(item), table.label) if item else ""
    if table.has("trial_id"):
        rows["trial"] = as_text(table.column("trial_id"))
    if condition := table.condition_column():
        rows["condition"] = as_text(table.frame[condition])
    if table.has("word_index"):
        return rows.assign(position=_given_positions(table))
    if item is None and "trial" not in rows:
        table.require("text_id")
    return rows.assign(position=_positions_by_order(rows, table.label))


def _given_positions(table: Table) -> pd.Series:
    positions = whole_numbers(table.column("word_index"), table.label)
    impossible = (positions < 0) | (positions > limits.WORDS_IN_TEXT)
    if impossible.any():
        raise InputError(
            f"{table.label}, row {first_row(impossible) + 1}: {positions.name} is no position in a text of at most "
            f"{limits.WORDS_IN_TEXT:,} words. Name that column with {use_column('word_index')}."
        )
    if positions.min() == 0:
        tell(f"{table.label}: {positions.name} counts from 0; word_index counts from 1.")
        return positions + 1
    return positions


def _positions_by_order(rows: pd.DataFrame, label: str) -> pd.Series:
    """Positions for a table that has none. A missing row would then pass for another wording, so that is refused."""
    text_keys = [name for name in ("item", "condition") if name in rows]
    trials = groups_by(rows, ["reader", *text_keys])
    if "trial" in rows:
        by_trial_column = groups_by(rows, ["reader", *text_keys, "trial"])
        each_word_is_a_trial = by_trial_column.max() > len(rows) / 2  # as in some programs' output
        if not each_word_is_a_trial:
            trials = by_trial_column

    readings = rows["word"].groupby(trials).agg(tuple)
    texts = rows.groupby(trials)[text_keys].first()
    for _, of_one_text in readings.groupby([texts[name] for name in text_keys]):
        for short, long in permutations(of_one_text.unique(), 2):
            if len(short) < len(long) and _is_subsequence(short, long):
                raise InputError(
                    f"{label} has no column for a word's position, and one reading of {' '.join(long)[:60]!r} has "
                    f"{len(short)} of its {len(long)} words. That may be a missing or repeated row, or another "
                    f"condition. Name the column of positions with {use_column('word_index')}."
                )
    return rows.groupby(trials).cumcount() + 1


def _is_subsequence(short: tuple[str, ...], long: tuple[str, ...]) -> bool:
    remaining = iter(long)
    return all(word in remaining for word in short)  # `in` uses up the iterator as far as the word


def number_trials(rows: pd.DataFrame, table: Table) -> np.ndarray:
    """Number each row's trial from 0.

    A reader's rows on an item are one trial, unless its positions come again. Then they are split by the column of
    trials, by the condition, by where the positions start again, and at last by any column that parts different words.
    """
    frame = table.frame
    is_original = ~frame.duplicated().to_numpy()  # an exact copy of a row is no second reading
    trials = groups_by(rows, ["reader", "item"])
    for name in ("trial", "condition"):
        if name in rows:
            trials = _split(trials, rows[name], rows, is_original)
    trials = _split(trials, _passes(trials, rows, frame, is_original), rows, is_original)
    clashes = _clashes(trials, rows)
    if not clashes.any():
        return trials
    for name in frame:
        split = _split(trials, frame[name], rows, is_original)
        if not _clashes(split, rows).any():
            return split
    row = rows.iloc[first_row(clashes)]
    raise InputError(
        f"{table.label}, row {first_row(clashes) + 1}: reader {row['reader']} has different words at position "
        f"{row['position']} of one text. Name the columns that tell the texts apart, as in "
        f"{use_column('text_id', 'item+condition')}."
    )


def _passes(trials: np.ndarray, rows: pd.DataFrame, frame: pd.DataFrame, is_original: np.ndarray) -> pd.Series:
    """How often the positions have fallen in each row's trial so far. A copy of a row counts as its original does."""
    of_originals = trials[is_original]
    falls = rows["position"][is_original].groupby(of_originals).diff() < 0
    passes = falls.groupby(of_originals).cumsum().reindex(rows.index)
    equal_rows = frame.groupby(list(frame), dropna=False).ngroup()
    return passes.groupby(equal_rows).transform("first")


def _split(trials: np.ndarray, by: pd.Series, rows: pd.DataFrame, is_original: np.ndarray) -> np.ndarray:
    """Split the trials in which a position comes again by these values, unless they would cut readings to pieces."""
    rows_at_position = pd.Series(is_original).groupby([trials, rows["position"]]).sum()
    n_readings = rows_at_position.groupby(level=0).max().to_numpy()  # for each trial
    has_several = n_readings > 1
    if not has_several.any():
        return trials
    split = group_codes(np.column_stack([trials, np.where(has_several[trials], pd.factorize(by)[0], 0)]))
    # A column that tells readings apart gives about as many parts as there are readings.
    n_parts = split.max() + 1 - (~has_several).sum()
    return split if n_parts < 1.5 * n_readings[has_several].sum() else trials


def _clashes(trials: np.ndarray, rows: pd.DataFrame) -> pd.Series:
    """Which rows have another word than an earlier row at the same position of their trial."""
    words = rows["word"].mask(rows["word"] == "")
    first_words = words.groupby([trials, rows["position"]]).transform("first")
    return words.notna() & (words != first_words)
