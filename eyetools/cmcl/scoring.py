"""Scoring predictions as the task did."""

from typing import Any

import numpy as np
import pandas as pd

from ..io import first_row
from ..messages import InputError, note
from ..options import parse_options, takes_options
from .data import MEASURES, TaskFileOptions, TaskTable, Words, open_table, read_keys
from .paper import PUBLISHED_ERRORS

# Hollenstein et al. (2021): means over the measures, on the test set.
PUBLISHED_TEST = {"paper_test": 4.3877, "winner_test": 3.8134, "training_mean_test": 7.3574}
_TEST_WORDS = 3554


@takes_options(TaskFileOptions)
def score(predicted: TaskTable, gold: TaskTable, **reading: Any) -> pd.DataFrame:
    """Score predictions as the task did: by each measure's mean absolute error, and the mean of the five.

    Parameters
    ----------
    predicted, gold : path or DataFrame
        Tables with the same rows and words, in any order. Rows are paired by sentence_id and word_id.

    Returns
    -------
    DataFrame
        A row for each measure and one for their mean, with `mae` beside the published figures.
    """
    file_options = parse_options(reading, TaskFileOptions)
    predicted_table, predicted_label = open_table(predicted, file_options, "predicted")
    gold_table, gold_label = open_table(gold, file_options, "gold")
    predicted_keys = read_keys(predicted_table, predicted_label)
    gold_keys = read_keys(gold_table, gold_label)
    rows = _paired_rows(predicted_keys, predicted_label, gold_keys, gold_label)

    n_words = len(gold_table)
    predictions = Words(predicted_label, predicted_table, sentences=[], rows=rows).columns(MEASURES).to_numpy()
    targets = Words(gold_label, gold_table, sentences=[], rows=np.arange(n_words)).targets()
    errors = np.abs(predictions - targets).mean(axis=0)
    if n_words != _TEST_WORDS:
        note(
            f"These {n_words:,} words are not the task's test set, so the published figures are only a guide. "
            "A score on sentences that the model learnt from is too good: cmcl's evaluate holds them out."
        )

    validation = [PUBLISHED_ERRORS[measure] for measure in MEASURES]
    result = pd.DataFrame(
        {
            "measure": [*MEASURES, "mean"],
            "mae": [*errors, errors.mean()],
            "paper_validation": [*validation, round(float(np.mean(validation)), 3)],
        }
    )
    for name, mean_error in PUBLISHED_TEST.items():
        result[name] = np.where(result["measure"] == "mean", mean_error, np.nan)
    result.attrs["eyetools"] = {"predicted": predicted_label, "gold": gold_label, "words": n_words}
    return result


def _paired_rows(predicted: pd.DataFrame, predicted_label: str, gold: pd.DataFrame, gold_label: str) -> np.ndarray:
    """The row of `predicted` for each row of `gold`. Both are from `read_keys`, and must have the same words."""
    _find_rows(predicted, predicted_label, gold, gold_label)  # only to refuse a prediction that has no gold row
    rows = _find_rows(gold, gold_label, predicted, predicted_label)
    predicted_words = predicted["word"].to_numpy()[rows]
    differs = predicted_words != gold["word"].to_numpy()
    if differs.any():
        row = first_row(differs)
        raise InputError(
            f"{predicted_label}, row {rows[row] + 1} has the word {predicted_words[row]!r}, where {gold_label}, row "
            f"{row + 1} has {gold['word'][row]!r} ({differs.sum()} words differ). "
            "Predict from the same file that is scored."
        )
    return rows


def _find_rows(wanted: pd.DataFrame, wanted_label: str, table: pd.DataFrame, label: str) -> np.ndarray:
    """For each row of `wanted`, the row of `table` with the same keys."""
    keys = ["unit", "position"]
    rows = pd.MultiIndex.from_frame(table[keys]).get_indexer(pd.MultiIndex.from_frame(wanted[keys]))
    is_absent = rows < 0
    if is_absent.any():
        row = first_row(is_absent)
        raise InputError(
            f"{label} lacks {is_absent.sum()} of the {len(wanted)} rows of {wanted_label}, first row {row + 1} "
            f"(sentence {wanted['unit'][row]}, word {wanted['position'][row]}). "
            "Predict from the same file that is scored."
        )
    return rows
