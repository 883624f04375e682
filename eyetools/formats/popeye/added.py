"""The columns that a lab added to popEye's report of words, which go along when the fixations are read."""

import re

import pandas as pd

from ...corpus import constant_within
from ...io import fold, ids, look_up, whole_numbers
from ...messages import listing, note
from ..table import Table

_POPEYE_COLUMN = re.compile(
    r"(firstrun|firstfix|singlefix|gopast|reg|word|ia|sent|trial)(\..*)?|(sub|trial|item)id|(trial|sent|word|ia)num"
    r"|cond|target|blink|skip|nrun|reread|nfix|refix|dur"
)
_OURS = ("reader_id", "text_id", "trial_id", "word_index", "word")
# Among the words, these would be taken for texts.
_NOT_OF_WORDS = ("text", "context")


def added_columns(report: Table, fixations: Table) -> tuple[pd.DataFrame, Table]:
    """The added columns that describe a word, and the fixations with those that describe a trial.

    The former have `text_id` and `word_index` as their index.
    """
    keys = _keys(report).assign(word_index=whole_numbers(report.numbers("word_index"), report.label, missing=True))
    rows = report.frame[keys["word_index"].notna()]
    keys = keys.loc[rows.index].astype({"word_index": "int64"})
    word_keys = ["text_id", "word_index"]
    trial_keys = list(keys.columns.drop("word_index"))
    words = keys.groupby(word_keys, dropna=False).ngroup().to_numpy()
    trials = keys.groupby(trial_keys, dropna=False).ngroup().to_numpy()
    used = ["trial_order", "text_id_source", *report.all_parts(*_OURS)]
    of_words, of_trials, of_readings = [], [], []
    for name in rows:
        if name in used or _POPEYE_COLUMN.fullmatch(fold(name)):
            continue
        by_trial = constant_within(rows[name], trials)
        if by_trial and name in fixations.frame:
            continue
        if constant_within(rows[name], words) and fold(name) not in _NOT_OF_WORDS:
            of_words.append(name)
        elif by_trial and set(trial_keys) <= set(_keys(fixations)):
            of_trials.append(name)
        else:
            of_readings.append(name)
    if of_readings:
        note(
            f"{report.label}: left out {listing(of_readings)}, whose values differ both between words and between "
            "readers, as measures do. To keep them, give that report without the fixations."
        )
    frame = fixations.frame.drop(columns=of_words, errors="ignore")
    if of_trials:
        by_trial_keys = _indexed_by(keys[trial_keys], rows[of_trials])
        frame = pd.concat([frame, look_up(_keys(fixations), by_trial_keys)], axis=1)
    return _indexed_by(keys[word_keys], rows[of_words]), fixations.with_frame(frame)


def _keys(table: Table) -> pd.DataFrame:
    """Each row's trial, as far as the table names it."""
    names = filter(table.has, ("reader_id", "text_id", "trial_id"))
    return pd.DataFrame({name: ids(table.column(name), table.label) for name in names})


def _indexed_by(keys: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """The first row of values for each key, with the keys as the index."""
    return values.set_axis(pd.MultiIndex.from_frame(keys))[~keys.duplicated().to_numpy()]
