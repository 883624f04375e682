"""Rows in a table of fixations that only say that a trial took place, or that a word was never fixated."""

import numpy as np
import pandas as pd

from ..io import MISSING_MARKS, as_text, first_row, fold
from ..messages import InputError, note
from ..names import CONDITION_NAMES, POSITION_NAMES, named_as
from .fixation_order import is_occasion
from .positions import WORD_POSITION_NAMES
from .table import ID_COLUMNS, Table

# Were this many rows fixations of unknown duration, some would share their word with another fixation.
_ROWS_THAT_PROVE_SKIPS = 20


def without_placeholders(table: Table) -> Table:
    """The fixations without the rows that stand for no fixation."""
    if table.stored or not table.has("duration"):
        return table
    return _without_empty_rows(_without_unfixated_words(table))


def _without_unfixated_words(table: Table) -> Table:
    unfixated = _unfixated_words(table)
    if not unfixated.any() or unfixated.all():
        return table
    note(
        f"{table.label}: left out {unfixated.sum():,} row(s) that have a word but no duration, the first being row "
        f"{first_row(unfixated) + 1}. They stand for words that were never fixated."
    )
    return table.take(~unfixated.to_numpy())


def _unfixated_words(table: Table) -> pd.Series:
    """Which rows stand for a word without fixations. Programs such as EMreading add one for each.

    They have no duration, and no `fixation_index` either. Without that column, the proof is that each is alone on its
    word, and that together they fill the gaps between the fixated words.
    """
    untimed = _is_missing(table.column("duration"))
    nothing = pd.Series(False, untimed.index)
    positions = table.parts("word_index") or named_as(table.frame, POSITION_NAMES)
    if not untimed.any() or not positions:
        return nothing
    words = pd.to_numeric(as_text(table.frame[positions[0]]), errors="coerce")
    untimed &= words.notna()
    for name in table.all_parts("x", "y", "landing"):
        untimed &= _is_missing(table.frame[name])
    trials = _trials(table)
    is_timed = ~_is_missing(table.column("duration"))
    is_fixated = is_timed.groupby([trials, words], dropna=False).transform("any")
    if table.has("fixation_index"):
        return untimed & ~is_fixated & _is_missing(table.column("fixation_index"))
    if untimed.sum() < _ROWS_THAT_PROVE_SKIPS or (untimed & is_fixated).any():
        return nothing
    by_trial = words.groupby(trials)
    has_no_gap = by_trial.transform("nunique") == by_trial.transform("max") - by_trial.transform("min") + 1
    is_repeat = pd.DataFrame({"trial": trials, "word": words}).duplicated()
    return untimed if has_no_gap[untimed].mean() >= 0.9 and not is_repeat[untimed].any() else nothing


def _without_empty_rows(table: Table) -> Table:
    placeholders = _placeholders(table)
    if not placeholders.any():
        return table
    if placeholders.all():
        raise InputError(f"{table.label} has no fixations: no row has a duration or a position. Check the export.")
    note(
        f"{table.label}: left out {placeholders.sum():,} row(s) with no duration, word or position, the first being "
        f"row {first_row(placeholders) + 1}. Such a row is no fixation, and a trial without fixations has no rows."
    )
    return table.take(~placeholders.to_numpy())


def _placeholders(table: Table) -> pd.Series:
    """Which rows are no fixations.

    An empty row has no duration, word or position; some programs fill it with zeros instead. A trial of only such rows
    has no fixations. In any other trial, an empty row is an untimed fixation off the text, unless it lasts 0 ms or
    lacks its index too.
    """
    lasts_0_ms = _is_zero(table.column("duration"))
    is_empty = lasts_0_ms | _is_missing(table.column("duration"))
    if not is_empty.any():
        return is_empty
    is_all_zeros = lasts_0_ms
    places = table.all_parts("word_index", "word", "x", "y", "landing")
    for name in [*places, *named_as(table.frame, WORD_POSITION_NAMES)]:
        missing = _is_missing(table.frame[name])
        is_empty = is_empty & missing
        is_all_zeros = is_all_zeros & (missing | _is_zero(table.frame[name]))
    in_empty_trial = (is_empty | is_all_zeros).groupby(_trials(table)).transform("all")
    placeholders = in_empty_trial | (is_empty & lasts_0_ms)
    if table.has("fixation_index"):
        placeholders |= is_empty & _is_missing(table.column("fixation_index"))
    return placeholders


def _trials(table: Table) -> np.ndarray:
    """Each row's trial, by every column that may tell trials apart, since the keys are not settled yet."""
    keys = table.all_parts(*ID_COLUMNS, "text")
    keys += [name for name in table.frame if fold(name) in CONDITION_NAMES or is_occasion(name)]
    return table.groups(keys)


def _is_missing(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.isna()
    return as_text(values).fillna("").str.strip().isin(MISSING_MARKS)


def _is_zero(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.isin([0])
    return as_text(values).fillna("").str.strip().str.fullmatch(r"0+([.,]0*)?")
