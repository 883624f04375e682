"""The order of each trial's fixations in time, and the checks that a trial is one reading by one eye."""

import re

import numpy as np
import pandas as pd

from ..corpus import trial_keys
from ..io import as_text, first_row, fold, whole_numbers
from ..messages import InputError, note, tell
from .fixations import name_trial
from .table import Table, use_column

_ONSETS = re.compile(r"(current_)?(fix(ation)?_?)?(start|onset|begin|time|timestamp|st|t)(_?(time|ms))?")
_OCCASIONS = re.compile(
    r"(recording_)?(session|block|trial|visit|day|wave|repetition|presentation|reading)"
    r"(_?(id|nr|no|num|number|index|label|name|order))?_?"
)
_CHANGE_WHILE_READING = (
    "fixation_index",
    "word_index",
    "duration",
    "landing",
    "line",
    "region",
    "sentence_index",
    "blink",
)


def is_occasion(name: str) -> bool:
    """Whether a column is named for the occasion of a reading, as `session` and `Block Nr` are."""
    return bool(_OCCASIONS.fullmatch(fold(name)))


def number_fixations(table: Table, one_reading: bool = False) -> Table:
    """Give each fixation its place in its trial. With `one_reading`, the trials are known to be rightly told apart."""
    trials = table.groups(trial_keys(table.frame))
    if table.has("fixation_index"):
        table = _with_given_index(table, trials)
    else:
        table = table.put("fixation_index", _order_without_index(table, trials))
    if not one_reading:
        _refuse_two_readings(table, trials)
        _refuse_two_eyes(table, trials)
    return table


def _with_given_index(table: Table, trials: np.ndarray) -> Table:
    given = table.numbers("fixation_index")
    repeated = pd.DataFrame({"trial": trials, "index": given}).duplicated() & given.notna()
    if repeated.any():
        row = first_row(repeated)
        raise InputError(
            f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} has {given.name} {given.iloc[row]:.15g} "
            f"twice. If the text was read twice, tell the readings apart with {use_column('trial_id')}; if both eyes "
            f"were recorded, name their column with {use_column('eye')}; otherwise delete the repeated rows, and "
            "export one interest period."
        )
    is_time = fold(given.name) == "current_fix_start" or (given < 0).any() or (given % 1 > 0).any()
    if is_time and not table.is_ours("fixation_index"):
        ranks = given.groupby(trials).rank(method="first")
        return table.put("fixation_index", whole_numbers(ranks, table.label), keep_source=True)
    index = whole_numbers(given, table.label)
    if (index < 0).any():
        raise InputError(f"{table.label}, row {first_row(index < 0) + 1}: {index.name} is negative. Count from 1.")
    if index.min() == 0:
        tell(f"{table.label}: {index.name} counts from 0; fixation_index counts from 1.")
        index = index + 1
    return table.put("fixation_index", index)


def _order_without_index(table: Table, trials: np.ndarray) -> pd.Series:
    onset = None if table.exact else _onset_column(table, trials)
    if onset:
        tell(f"{table.label} has no fixation_index, so the fixations are ordered by the times in {onset}.")
        return table.frame[onset].groupby(trials).rank(method="first").astype("int64")
    places = table.frame.groupby(trials).cumcount()
    follows_other_trial = np.diff(trials, prepend=-1) != 0
    resumes = follows_other_trial & (places > 0)
    if resumes.any():
        row = first_row(resumes)
        raise InputError(
            f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} comes up again after other rows, and "
            f"nothing gives the fixations' order. Use {use_column('fixation_index')}, or {use_column('trial_id')} "
            "if the text was read twice."
        )
    note(f"{table.label} has no fixation_index, so the order of the rows is taken as the order in time.")
    return places + 1


def _onset_column(table: Table, trials: np.ndarray) -> str | None:
    """A column that is named like the fixations' start times, and whose values leave room for their durations."""
    for name in table.frame:
        if not _ONSETS.fullmatch(fold(name)):
            continue
        values = table.frame[name]
        if values.dtype.kind in "iuf" and values.notna().all() and _share_overlapping(table, trials, name) < 0.05:
            return name
    return None


def _share_overlapping(table: Table, trials: np.ndarray, onset: str) -> float:
    """The share of fixations that begin in the first half of the one before, if this column holds their onsets."""
    starts = table.frame[onset].to_numpy("float64", na_value=np.nan)
    durations = table.frame["duration"].to_numpy("float64", na_value=np.nan)
    order = np.lexsort((starts, trials))
    same_trial = np.diff(trials[order]) == 0
    if not same_trial.any():
        return 1.0
    apart = np.diff(starts[order]) >= durations[order][:-1] / 2
    return float((~apart[same_trial]).mean())


def _refuse_two_readings(table: Table, trials: np.ndarray) -> None:
    """Stop if a column tells two readings apart within a trial.

    It does if it is named for an occasion, or if it changes just where the text is begun anew. The flags here are for
    each step from a fixation to the next, in the order of time.
    """
    frame = table.frame
    order = np.lexsort((frame["fixation_index"].to_numpy(), trials))
    same_trial = np.diff(trials[order]) == 0
    restarts = np.zeros(len(same_trial), dtype=bool)
    if "word_index" in frame and "trial_id" not in frame:
        positions = frame["word_index"].to_numpy("float64", na_value=np.nan)
        restarts = same_trial & _returns_to_start(positions[order], trials[order])

    ours = [*trial_keys(frame), *_CHANGE_WHILE_READING, *table.parts("word")]
    for name in frame.columns.difference(ours, sort=False):
        if not (is_occasion(name) or restarts.any()):
            continue
        changes = same_trial & _changes(frame[name], order)
        if changes.any() and (is_occasion(name) or _change_at_restarts(changes, restarts, same_trial)):
            raise _two_readings(table, name, order[first_row(changes) + 1])


def _returns_to_start(positions: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Which steps lead from the last quarter of a text back to its first words."""
    by_trial = pd.Series(positions).groupby(trials)
    origins = by_trial.ffill().to_numpy()[:-1]
    targets = by_trial.bfill().to_numpy()[1:]
    last_words = by_trial.transform("max").to_numpy()[1:]
    from_end = origins >= 0.75 * last_words
    to_start = targets <= np.maximum(2, 0.15 * last_words)
    return from_end & to_start & (origins > targets)


def _changes(values: pd.Series, order: np.ndarray) -> np.ndarray:
    """At which steps a column goes from one value to another. A missing value is no change."""
    codes = pd.factorize(as_text(values) if values.dtype == object else values)[0][order]
    before, after = codes[:-1], codes[1:]
    return (before != after) & (before >= 0) & (after >= 0)


def _change_at_restarts(changes: np.ndarray, restarts: np.ndarray, same_trial: np.ndarray) -> bool:
    """Whether nearly all of a column's changes are at restarts, and each value lasts for several fixations."""
    steady = same_trial & ~changes
    steady_before = np.append(False, steady[:-1])
    steady_after = np.append(steady[1:], False)
    values_last = (steady_before & steady_after)[changes].all()
    return bool(values_last and (changes & restarts).sum() >= 0.8 * changes.sum())


def _two_readings(table: Table, name: str, row: int) -> InputError:
    if "trial_id" in table.frame:
        as_two, as_one = f"trial_id+{name}", "trial_id"
    else:
        as_two, as_one = name, "text_id"
    return InputError(
        f"{table.label}, row {row + 1}: {name} changes within one trial ({name_trial(table.frame, row)}). If these "
        f"are two readings, tell them apart with {use_column('trial_id', as_two)}. If they are one, "
        f"use {use_column('trial_id', as_one)}."
    )


def _refuse_two_eyes(table: Table, trials: np.ndarray) -> None:
    """Stop if about every other fixation begins together with the one before it, as it does with both eyes."""
    for name in table.frame:
        is_onset = fold(name) == "current_fix_start" and table.frame[name].dtype.kind in "iuf"
        if is_onset and 0.3 < _share_overlapping(table, trials, name) < 0.7:
            raise InputError(
                f"{table.label}: by {name}, fixations overlap in time, as those of two eyes do. Export EYE_USED too, "
                f"or name the column of the eye with {use_column('eye')}."
            )
