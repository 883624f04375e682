"""The trials of an Ibex experiment as a table with a row for each reader and word."""

import re

import pandas as pd

from ...io import find_column, find_name, with_added
from ...messages import listing, note
from ...names import CONDITION_NAMES, ITEM_NAMES, named_as
from ..table import Names
from .answers import with_answers
from .ids import with_reader_ids, with_text_ids
from .logged import logged_by_trial, typed_cells, varying_names, with_source_suffix
from .trials import Reader
from .words import KEY_COLUMNS, further_columns, main_columns, timed_words

_IDS = ["reader_id", "text_id", "trial_id"]
_COLUMNS_OF_TRIALS = (*ITEM_NAMES, "type", "label", "trial_order", "design_number", "sentence")


def table_of(readers: list[Reader], label: str, chosen: Names) -> pd.DataFrame:
    """The rows of all words. The user's `chosen` columns of readers and texts are applied."""
    trials = [trial for reader in readers for trial in reader.trials]
    varying = varying_names(trials)
    logged = logged_by_trial(trials, varying)
    variables = _variables(readers, logged, varying, label)
    variables = with_answers(variables, logged, trials, label)
    variables = with_reader_ids(variables, label, chosen)
    variables = with_text_ids(variables, trials, label, chosen)

    words = timed_words(trials, label)
    of_trials = variables.iloc[[word.trial for word in words]].reset_index(drop=True)
    logged_cells = [word.line.logged for word in words]
    logged_by_word = typed_cells(pd.DataFrame(logged_cells, index=of_trials.index, columns=varying, dtype="str"))
    table = pd.concat([of_trials[_IDS], main_columns(words), with_source_suffix(logged_by_word, KEY_COLUMNS)], axis=1)
    table = with_added(table, of_trials.drop(columns=_IDS))
    has_several_sentences = any(len(trial.sentences) > 1 for trial in trials)
    return with_added(table, further_columns(words, with_sentences=has_several_sentences))


def _variables(readers: list[Reader], logged: pd.DataFrame, varying: list[str], label: str) -> pd.DataFrame:
    """A row for each trial, with what the experiment logged, what the reader entered, and what Ibex writes of it."""
    standard = _standard_columns(readers)
    # What a reader entered must not pass for the trial's item, nor for its condition if that is Ibex's type.
    reserved = (*_COLUMNS_OF_TRIALS, *CONDITION_NAMES) if "type" in standard else _COLUMNS_OF_TRIALS
    of_trials = _with_choices(logged, readers, varying, reserved)
    of_readers = _readers_fields(readers, of_trials, varying, reserved)
    if len(of_readers.columns):
        note(
            f"{label}: what the readers entered or was logged outside the reading is in the columns "
            f"{listing(of_readers, 20)}. Before you share a table, delete any that identify people."
        )
    unnamed = [name for name in of_trials if re.fullmatch(r"column_\d+", name)]
    if unnamed:
        note(f"{label} lacks the comments that name the logged columns, so they are called {listing(unnamed)}.")
    theirs = with_source_suffix(typed_cells(pd.concat([of_trials, of_readers], axis=1)), KEY_COLUMNS)

    ours = typed_cells(standard, text=("label", "type", "sentence")).dropna(axis=1, how="all")
    if "sentence" in ours and find_column(theirs, "sentence"):
        ours = ours.drop(columns="sentence")
    if "type" in ours and "label" not in ours and not named_as(theirs, CONDITION_NAMES):
        ours.insert(0, "condition", ours["type"])
    submissions = pd.Series([reader.name for reader in readers for _ in reader.trials], dtype="str")
    return with_added(theirs, ours).assign(submission=submissions)


def _standard_columns(readers: list[Reader]) -> pd.DataFrame:
    """What Ibex and PCIbex say of every trial. The one's `type` is the other's `label`."""
    rows = []
    for reader in readers:
        for order, trial in enumerate(reader.trials, 1):
            first = trial.words[0]
            label_name = "label" if first.penn else "type"
            rows.append(
                {
                    label_name: first.label,
                    "trial_order": str(order),
                    "design_number": reader.sending.design_number,
                    "sentence": trial.sentence,
                }
            )
    return pd.DataFrame(rows, dtype="str")


def _with_choices(
    logged: pd.DataFrame, readers: list[Reader], varying: list[str], reserved: tuple[str, ...]
) -> pd.DataFrame:
    """The logged columns, and what the reader chose or typed in each trial."""
    rows = [trial.fields for reader in readers for trial in reader.trials]
    choices = pd.DataFrame(rows, index=logged.index, dtype="str")
    choices = choices.rename(columns={name: f"{name}_chosen" for name in choices if name in (*logged, *varying)})
    return pd.concat([logged, with_source_suffix(choices, reserved)], axis=1)


def _readers_fields(
    readers: list[Reader], of_trials: pd.DataFrame, varying: list[str], reserved: tuple[str, ...]
) -> pd.DataFrame:
    """For each trial, what its reader entered outside the reading. The trials' own columns come first."""
    rows = [reader.fields for reader in readers for _ in reader.trials]
    fields = pd.DataFrame(rows, index=of_trials.index, dtype="str")
    fields = fields.drop(columns=[name for name in fields if find_name([*of_trials, *varying], name)])
    fields = with_source_suffix(fields, reserved)
    return fields.drop(columns=fields.columns.intersection(of_trials.columns))
