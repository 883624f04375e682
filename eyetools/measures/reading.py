"""The standard reading measures, for each word or region of each trial. docs/reading-measures.md defines them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from ..blinks import near_blink
from ..corpus import Corpus, WordLookup, constant_within, time_order, trial_keys
from ..errors import InputError, listing
from ..notes import note
from ..tables import as_text, first_row, make_room
from .passes import measure

# Columns that describe one fixation, even in a corpus so small that they never vary within a trial.
_PER_FIXATION = ("fixation_index", "word_index", "duration", "landing")
_PER_FIXATION_PREFIXES = ("CURRENT_FIX_", "NEXT_FIX_", "NEXT_SAC_", "PREVIOUS_FIX_", "PREVIOUS_SAC_")


def word_measures(corpus: Corpus) -> pd.DataFrame:
    """A row for every word of every trial, skipped ones too, with trials in order of first appearance.

    The columns are the trial's keys, `word_index`, the fixations' own columns that are constant within each trial,
    and the measures. Durations are in ms, and missing, never 0, where there was no such fixation.

    >>> words = pd.DataFrame({"text_id": "1", "word_index": [1, 2, 3], "word": ["Owls", "hunt", "mice."]})
    >>> fixations = pd.DataFrame({"fixation_index": [1, 2, 3], "word_index": [1, 3, 2], "duration": 200.0})
    >>> measures = word_measures(Corpus(words, fixations.assign(reader_id="a", text_id="1")))
    >>> measures["go_past"].tolist(), measures["skipped"].tolist()
    ([200.0, nan, 400.0], [False, True, False])
    """
    position = corpus.words["word_index"].to_numpy(dtype="int64")
    return _measures_per_unit(corpus, WordLookup(corpus.words), position, "word_index")


def region_measures(corpus: Corpus) -> pd.DataFrame:
    """As `word_measures`, with a row for every `region` of every trial. The measures come from the fixations anew.

    Words without a region get no row, but still count as lying to the left or right of one.
    """
    corpus.require_fixations("Measuring regions")
    corpus.require_regions()
    lookup = WordLookup(corpus.words)
    named = as_text(corpus.words["region"]).fillna("").str.strip().ne("").to_numpy()
    return _measures_per_unit(corpus, lookup, _region_numbers(corpus.words, lookup, named), "region", named)


def _region_numbers(words: pd.DataFrame, lookup: WordLookup, named: np.ndarray) -> np.ndarray:
    """Number each word's run of like-named words from 1 within its text."""
    labels = np.where(named, pd.factorize(words["region"])[0], -1)[lookup.order]
    texts = lookup.text_of_row[lookup.order]
    begins = (np.diff(labels, prepend=-2) != 0) | (np.diff(texts, prepend=-1) != 0)
    again = pd.DataFrame({"text": texts, "label": labels})[begins & (labels >= 0)].duplicated()
    if again.any():
        word = words.iloc[lookup.order[again.index[first_row(again)]]]
        raise InputError(
            f"In text {word['text_id']}, region {word['region']} starts again at word {word['word_index']}. "
            "A region's words must be adjacent: give the two parts different names."
        )
    runs = np.cumsum(begins)
    numbers = np.empty(len(words), dtype="int64")
    numbers[lookup.order] = runs - runs[lookup.starts][texts] + 1
    return numbers


def _measures_per_unit(
    corpus: Corpus, lookup: WordLookup, unit_of_word: np.ndarray, key: str, wanted: np.ndarray | None = None
) -> pd.DataFrame:
    fixations = corpus.require_fixations("Computing reading measures")
    order, trials = time_order(fixations)
    first_fixations = order[np.flatnonzero(np.diff(trials, prepend=-1))]
    texts = lookup.texts(fixations["text_id"].iloc[first_fixations])

    # Each unit is represented by its first word.
    in_order = unit_of_word[lookup.order]
    begins = np.diff(in_order, prepend=0) != 0
    begins[lookup.starts] = True
    unit_words, units_in_text = lookup.order[begins], in_order[lookup.starts + lookup.lengths - 1]
    units = units_in_text[texts]
    first_cell = np.cumsum(units) - units

    word_rows = lookup.rows(texts[trials], fixations["word_index"].to_numpy(dtype="int64", na_value=0)[order])
    cells = np.where(word_rows >= 0, first_cell[trials] + unit_of_word[word_rows] - 1, -1)
    durations = fixations["duration"].to_numpy(dtype="float64", na_value=np.nan)[order]
    if unknown := int(np.isnan(durations).sum()):
        note(f"{unknown:,} fixation(s) have no duration, so the reading times that include them are missing.")
    if unseen := len(units) - len(np.unique(trials[cells >= 0])):
        note(
            f"{unseen:,} trial(s) have no fixation on the text, so all their words count as skipped. Is it track loss?"
        )
    measures = measure(trials, cells, durations, int(units.sum()))
    with suppress(InputError):  # without marks of blinks, there is no such column
        measures["near_blink"] = (
            np.bincount(cells[near_blink(fixations)[order] & (cells >= 0)], minlength=len(measures)) > 0
        )

    trial_of_cell = np.repeat(np.arange(len(units)), units)
    first_unit = (np.cumsum(units_in_text) - units_in_text)[texts]
    word_of_cell = unit_words[np.arange(len(trial_of_cell)) + (first_unit - first_cell)[trial_of_cell]]
    own = make_room(trial_columns(fixations), (*measures, key))
    table = own.iloc[first_fixations[trial_of_cell]].reset_index(drop=True)
    table.insert(len(trial_keys(fixations)), key, corpus.words[key].array.take(word_of_cell))
    table = pd.concat([table, measures], axis="columns")
    return table if wanted is None else table[wanted[word_of_cell]].reset_index(drop=True)


def trial_columns(fixations: pd.DataFrame) -> pd.DataFrame:
    """The keys and the user's columns that describe whole trials."""
    keys = trial_keys(fixations)
    trial_of_row = fixations.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    own = [n for n in fixations if n not in (*keys, *_PER_FIXATION) and not str(n).startswith(_PER_FIXATION_PREFIXES)]
    constant = [name for name in own if constant_within(fixations[name], trial_of_row)]
    if varying := [name for name in own if name not in constant]:
        note(f"Columns that vary within a trial are left out: {listing(varying)}.")
    return fixations[[*keys, *constant]]
