"""Where the other columns of a table of areas go: to the words, to the trials' fixations, or nowhere."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import EDGES, LAYOUT, constant_within
from ..io import find_column, fold, look_up
from ..messages import InputError, listing, note
from .table import TRIAL, Table, use_column

# Like the IA_ columns, these are Data Viewer's own measures of one reader's pass, and are not carried over.
_TRIAL_MEASURES = ("TRIAL_DWELL", "TRIAL_FIXATION", "TRIAL_IA_", "TRIAL_TOTAL_", "INTEREST_AREA_")
_OPTIONAL = ("region", "sentence_index", "context")


class SortedColumns(NamedTuple):
    """A row for each word of each trial, and which of its columns describe a word, and which a trial."""

    shown: Table
    of_words: list[str]
    of_trials: list[str]


def is_measure(name: str) -> bool:
    """Whether a column of an interest-area report is Data Viewer's own."""
    return fold(name).startswith("ia_") or name.startswith(_TRIAL_MEASURES)


def sort_columns(shown: Table, trials: np.ndarray, has_lines: bool) -> SortedColumns:
    """Sort the columns by what they vary with. `has_lines` says that the column `line` is the line on the screen."""
    if not shown.chosen.get("context"):  # in an experiment, `context` is likelier a condition than a text
        shown = shown.naming(context=())
    ours = [name for name in _OPTIONAL if shown.has(name)]
    for name in ours:
        shown = shown.put_column(name)
    layout_columns = shown.all_parts(*LAYOUT) if has_lines else shown.all_parts(*EDGES)
    words = shown.groups(["text_id", "word_index"])

    of_words, of_trials, of_neither = [], [], []
    for name in shown.frame.columns.difference([*TRIAL, "text_id", "word_index", "word"], sort=False):
        values = shown.frame[name]
        if name in layout_columns:
            # The layout is added under our names later, so only a column with another name is carried over.
            if name not in LAYOUT and constant_within(values, words):
                of_words.append(name)
        elif name in ours:
            if not constant_within(values, words):
                raise InputError(
                    f"{shown.label}: {name} differs between trials that show the same text. "
                    f"If these are two conditions, make them two texts with {use_column('text_id', 'item+condition')}."
                )
            of_words.append(name)
        elif is_measure(name):
            continue
        elif constant_within(values, trials):
            of_trials.append(name)
        elif constant_within(values, words):
            of_words.append(name)
        else:
            of_neither.append(name)
    if of_neither:
        note(f"{shown.label}: left out columns that vary both by word and by trial: {listing(of_neither)}.")
    return SortedColumns(shown, of_words, of_trials)


def with_trial_variables(fixations: Table, variables: pd.DataFrame) -> Table:
    """Add the variables that were exported with the areas only. They have a row for each fixation."""
    new = []
    for name in variables:
        present = find_column(fixations.frame, name)
        # A column whose name differs only in its case is another variable, if its values differ.
        if present is None or (present != name and not fixations.frame[present].equals(variables[name])):
            new.append(name)
    added = variables[new].rename(columns={"landing": "landing_source"})
    return fixations.with_frame(pd.concat([fixations.frame, added], axis="columns"))


def without_word_variables(fixations: Table, words: Table, areas: Table) -> Table:
    """The fixations without the areas' columns that the words have now."""
    variables = words.frame.columns.difference(["text_id", "word_index", "word", "other_layouts", *LAYOUT])
    return fixations.drop(variables.intersection(areas.frame.columns))


def with_text_variables(words: Table, variables: pd.DataFrame) -> Table:
    """For a corpus without fixations: the words with those of the trials' variables that are the same for a text."""
    variables = variables.drop(columns="layout_index", errors="ignore")
    texts = pd.factorize(variables["text_id"])[0]
    of_texts = [name for name in variables if constant_within(variables[name], texts)]
    added = look_up(words.frame, variables[of_texts].drop_duplicates("text_id").set_index("text_id"))
    like_ours = [name for name in added if fold(name) == "context" or name in LAYOUT]
    added = added.rename(columns={name: f"{name}_source" for name in like_ours})
    return words.with_frame(pd.concat([words.frame, added], axis="columns"))
