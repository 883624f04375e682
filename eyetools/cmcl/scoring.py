"""The task's score: the mean absolute error of each measure, and their mean."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..notes import note
from ..rhost import for_caller
from ..tables import first_row
from .task import MEASURES, Words, open_table, read_keys

# Salicchi and Lenci (2021), Table 2: on a third of the training set.
PAPER_BOOSTING = {"nFix": 4.21, "FFD": 0.69, "GPT": 2.96, "TRT": 1.64, "fixProp": 11.64}
# Hollenstein et al. (2021): means over the measures, on the test set.
PUBLISHED_TEST = {"paper_test": 4.3877, "winner_test": 3.8134, "training_mean_test": 7.3574}
_TEST_WORDS = 3554


def score(predicted: Any, gold: Any) -> pd.DataFrame:
    """Each measure's mean absolute error and the mean of the five, beside the published figures.

    Rows are paired by `sentence_id` and `word_id`. Both tables must have the same rows and words, in any order.
    """
    (guesses, guess_label), (truth, gold_label) = open_table(predicted, "predicted"), open_table(gold, "gold")
    rows = _pair(read_keys(guesses, guess_label), guess_label, read_keys(truth, gold_label), gold_label)
    guessed = Words(guess_label, guesses, [], rows).columns(MEASURES).to_numpy()
    errors = np.abs(guessed - Words(gold_label, truth, [], np.arange(len(truth))).targets()).mean(axis=0)
    if len(truth) != _TEST_WORDS:
        note(
            f"These {len(truth):,} words are not the task's test set, so the published figures are only a guide. "
            "A score on sentences that the model learnt from is too good: `cmcl evaluate` holds them out."
        )
    validation = [PAPER_BOOSTING[name] for name in MEASURES]
    columns = {
        "measure": [*MEASURES, "mean"],
        "mae": [*errors, errors.mean()],
        "paper_validation": [*validation, round(float(np.mean(validation)), 3)],
    }
    result = pd.DataFrame(columns | {name: [np.nan] * len(MEASURES) + [v] for name, v in PUBLISHED_TEST.items()})
    result.attrs["eyetools"] = {"predicted": guess_label, "gold": gold_label, "words": len(truth)}
    return for_caller(result)


def _pair(guesses: pd.DataFrame, guess_label: str, truth: pd.DataFrame, gold_label: str) -> np.ndarray:
    """The row of `guesses` for each row of `truth`."""
    _rows_in(truth, gold_label, guesses, guess_label)
    rows = _rows_in(guesses, guess_label, truth, gold_label)
    theirs = guesses["word"].to_numpy()[rows]
    if (differs := theirs != truth["word"].to_numpy()).any():
        row = first_row(differs)
        raise InputError(
            f"{guess_label}, row {rows[row] + 1} has the word {theirs[row]!r}, where {gold_label}, row {row + 1} has "
            f"{truth['word'][row]!r} ({differs.sum()} words differ). Predict from the same file that is scored."
        )
    return rows


def _rows_in(table: pd.DataFrame, label: str, wanted: pd.DataFrame, wanted_label: str) -> np.ndarray:
    have, need = (pd.MultiIndex.from_frame(keys[["unit", "position"]]) for keys in (table, wanted))
    rows = have.get_indexer(need)
    if (absent := rows < 0).any():
        row = first_row(absent)
        raise InputError(
            f"{label} lacks {absent.sum()} of the {len(wanted)} rows of {wanted_label}, first row {row + 1} (sentence "
            f"{wanted['unit'][row]}, word {wanted['position'][row]}). Predict from the same file that is scored."
        )
    return rows
