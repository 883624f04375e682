"""Regions for a source that has measures of words and no fixations, as far as they follow from the words' rows."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..corpus import Corpus, constant_within, trial_keys
from ..design import holds_labels
from ..io import first_row, look_up
from ..measures import FURTHER_MEASURES, MEASURES, our_name
from ..messages import InputError, listing, note, spell, tell
from ..missing import Missing, in_ms, suspected_codes

# The other reading measures depend on moves within a region, which measures of single words do not show. The first
# word that is not skipped is where the region was entered.
_FROM_WORDS: dict[str, Callable[[Any], pd.Series]] = {
    "first_fixation": lambda words: words.first(),
    "skipped": lambda words: words.min(),
    **dict.fromkeys(("go_past", "total_time", "n_fixations"), lambda words: words.sum(min_count=1)),
}


def region_rows(corpus: Corpus, rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each region of each trial. A region of one word has that word's row.

    In a longer region, a time is the sum of the words' times, and is missing if a word's row is. Reading measures
    follow their definitions, and are missing where the words do not settle them.
    """
    keys, by_word = [*trial_keys(rows), "region"], ["text_id", "word_index"]
    words = corpus.words.assign(region=corpus.require_regions()).dropna(subset="region")
    sizes = words.groupby(["text_id", "region"], observed=True).size()
    rows = rows.drop_duplicates().drop(columns=corpus.words.columns.drop(by_word), errors="ignore")
    rows = rows.assign(region=look_up(rows, words.set_index(by_word)[["region"]])["region"]).dropna(subset="region")
    if (twice := rows.duplicated([*keys, "word_index"])).any():
        row = rows.iloc[first_row(twice)]
        raise InputError(
            f"Reader {row['reader_id']} has two different rows for word {row['word_index']} of text {row['text_id']}. "
            f"Keep one, or if they are two readings, tell them apart with {spell('columns', {'trial_id': 'NAME'})}."
        )
    rows = rows.assign(_trial=rows.groupby(keys[:-1], sort=False).ngroup()).sort_values(["_trial", "word_index"])
    rows = rows.drop(columns=["_trial", "word_index"]).reset_index(drop=True)
    size = look_up(rows.drop_duplicates(keys), sizes.to_frame("size"))["size"].reset_index(drop=True)
    if (single := size == 1).all():
        return rows
    trials = rows.groupby(keys[:-1], sort=False).ngroup().to_numpy()
    varying = [name for name in rows.columns.drop(keys) if not constant_within(rows[name], trials)]
    rows = rows.assign(**{name: _fit_to_add(rows[name]) for name in varying})
    regions = rows.groupby(keys, sort=False, observed=True)
    table = rows.drop_duplicates(keys).reset_index(drop=True)
    whole = size == regions.size().to_numpy()
    found, summed, unsettled = {}, [], []
    for name in rows.columns.drop(keys):
        known = our_name(name)
        ours = known in (*MEASURES, *FURTHER_MEASURES)
        if known in _FROM_WORDS:
            found[name] = _keeping_type(_FROM_WORDS[known](regions[name]), whole)
        elif not ours and name not in varying:
            found[name] = table[name]
        elif not ours and rows[name].dtype.kind in "iuf" and not str(name).upper().startswith("IA_"):
            found[name] = _keeping_type(regions[name].sum(skipna=False), whole)
            summed.append(name)
        else:
            found[name] = _keeping_type(table[name], single)
            unsettled += [name] * ours
    if summed:
        tell(f"In a region of several words, these are sums over its words: {listing(summed, 10)}.")
    if unsettled:
        note(f"In a region of several words, these need the fixations, and are missing: {listing(unsettled, 10)}.")
    if not whole.all():
        note(f"In {(~whole).sum():,} case(s) a reader lacks a row of a region, whose measures are then missing.")
    return pd.concat([table[keys], pd.DataFrame(found)], axis=1)


def _fit_to_add(values: pd.Series) -> pd.Series:
    """Stray text, a code such as -999, a time below 0 and a skip's 0 are missing, or a sum would hide them."""
    if not holds_labels(values) and values.dtype == "str":
        values = pd.to_numeric(values, errors="coerce")
    if values.dtype.kind not in "iuf":
        return values
    absent = values.isin(suspected_codes(values)) | Missing().flags(values) | ((values < 0) & in_ms(values))
    return values.mask(absent) if absent.any() else values


def _keeping_type(values: pd.Series, kept: pd.Series) -> pd.Series:
    return values.astype("boolean" if values.dtype == bool else values.dtype).reset_index(drop=True).where(kept)
