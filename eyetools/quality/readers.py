"""The quality of each reader's data."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..io import as_text, find_column, look_up
from ..measures import near_blink
from ..messages import InputError, nearest, note, spell
from .scene import Scene

SHORT_MS = 80
LONG_MS = 800
# However alike the other readers are, a figure is unusual only if it is further than this from their median.
_LEAST_UNUSUAL = {
    "n_trials": 2,
    "n_doubtful": 2,
    "n_fixations": 20,
    "median_duration": 20,
    "blinks": 0.05,
    "off_text": 0.05,
    "short": 0.03,
    "long": 0.01,
    "removed": 0.05,
    "drift": 5,
    "calibration_error": 0.2,
    "accuracy": 0.1,
    "bad_changes": 0.1,
    "change_delay": 3,
}
_ACCURACY_NAMES = ("accuracy", "correct", "is_correct", "comprehension_accuracy", "acc")
_RIGHT_ANSWERS = ["true", "yes", "correct", "c"]
_WRONG_ANSWERS = ["false", "no", "incorrect", "e"]


def reader_table(corpus: Corpus, scene: Scene, trials: pd.DataFrame, accuracy_column: str | None) -> pd.DataFrame:
    """A row for each reader. Shares run from 0 to 1, and a column that the source cannot fill is left out."""
    fixations = corpus.require_fixations("Inspecting")
    drawn = scene.fixations.set_index("row").sort_index()  # in the order of `fixations`
    readers = fixations["reader_id"].to_numpy()

    by_reader = trials.assign(drift=trials["drift"].abs()).groupby("reader_id", sort=False)
    table = by_reader.agg(
        n_trials=("doubtful", "size"), n_doubtful=("doubtful", "sum"), n_fixations=("n_fixations", "sum")
    )
    table["median_duration"] = drawn["duration"].groupby(readers).median()
    flags = _fixation_flags(fixations, drawn, was_cleaned=bool(scene.steps))
    table = table.join(flags.groupby(readers).mean())
    table["drift"] = by_reader["drift"].median()

    variables = _trial_variables(corpus, scene)
    calibration_column = find_column(variables, "calibration_error")
    if calibration_column:
        errors = pd.to_numeric(variables[calibration_column], errors="coerce")
        table["calibration_error"] = errors.groupby(variables["reader_id"]).mean()
    table["accuracy"] = _accuracy(variables, accuracy_column)
    return table.dropna(axis="columns", how="all").reset_index()


def _fixation_flags(fixations: pd.DataFrame, drawn: pd.DataFrame, was_cleaned: bool) -> pd.DataFrame:
    """A column for each of a reader's shares, which is the mean of that column."""
    flags = pd.DataFrame(index=drawn.index)
    with suppress(InputError):  # the source does not mark blinks
        flags["blinks"] = near_blink(fixations)
    flags["off_text"] = drawn["word_index"].isna()
    durations = drawn["duration"]
    flags["short"] = (durations < SHORT_MS).astype("float64").where(durations.notna())
    flags["long"] = (durations > LONG_MS).astype("float64").where(durations.notna())
    if was_cleaned:
        flags["removed"] = drawn["removed_by"] >= 0
    return flags


def _trial_variables(corpus: Corpus, scene: Scene) -> pd.DataFrame:
    """Each trial's first fixation, with the columns of its reader."""
    first_rows = scene.fixations.drop_duplicates("trial")["row"]
    variables = corpus.require_fixations("Inspecting").iloc[first_rows]
    if corpus.readers is None:
        return variables
    of_readers = corpus.readers.set_index("reader_id").drop(columns=list(variables), errors="ignore")
    return pd.concat([variables, look_up(variables, of_readers)], axis=1)


def _accuracy(trials: pd.DataFrame, chosen: str | None) -> pd.Series | float:
    """Each reader's share of right answers. Anything but a value from 0 to 1 stands for a trial without a question."""
    column = _accuracy_column(trials, chosen)
    if column is None:
        return np.nan
    answers = as_text(trials[column]).str.strip().str.lower()
    answers = answers.replace(_RIGHT_ANSWERS, "1").replace(_WRONG_ANSWERS, "0")
    values = pd.to_numeric(answers, errors="coerce")
    if values.max() > 1 or not values.between(0, 1).any():
        note(f"{column} is not shown as accuracy, since it does not hold 1 for a right answer and 0 for a wrong one.")
        return np.nan
    if not chosen:
        note(f"Accuracy is the mean of the column {column}. Name another with {spell('accuracy')}.")
    return values.where(values >= 0).groupby(trials["reader_id"]).mean()


def _accuracy_column(trials: pd.DataFrame, chosen: str | None) -> str | None:
    for name in [chosen] if chosen else _ACCURACY_NAMES:
        column = find_column(trials, name)
        if column:
            return column
    if chosen:
        raise InputError(f"The corpus has no column {chosen} for {spell('accuracy')}. {nearest(chosen, trials)}")
    return None


def unusual_cells(readers: pd.DataFrame) -> pd.DataFrame:
    """Whether each figure of `reader_table` is over three robust SDs above or below the other readers' median.

    >>> unusual_cells(pd.DataFrame({"median_duration": [120, 200, 205, 210, 215, 300]}))["median_duration"].tolist()
    [True, False, False, False, False, True]
    """
    names = [name for name in _LEAST_UNUSUAL if name in readers]
    unusual = pd.DataFrame(False, index=readers.index, columns=names)
    for name in names:
        known = readers[name].dropna()
        if len(known) >= 3:
            unusual.loc[known.index, name] = _stand_out(known.to_numpy("float64"), _LEAST_UNUSUAL[name])
    return unusual


def _stand_out(values: np.ndarray, least_distance: float) -> list[bool]:
    flags = []
    for place, value in enumerate(values):
        others = np.delete(values, place)
        median = np.median(others)
        robust_sd = 1.4826 * np.median(np.abs(others - median))
        flags.append(bool(abs(value - median) > max(3 * robust_sd, least_distance)))
    return flags
