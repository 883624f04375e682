"""Regions for a source that has measures of words and no fixations, as far as they follow from the words' rows."""

from collections.abc import Callable

import pandas as pd
from pandas.api.typing import SeriesGroupBy

from ..corpus import Corpus, constant_within, trial_keys
from ..factors import holds_labels
from ..io import first_row, look_up
from ..measures import FURTHER_MEASURES, MEASURES, our_name
from ..messages import InputError, listing, note, spell, tell
from ..missing import Missing, in_ms, suspected_codes


def _sum_of_known(words: SeriesGroupBy) -> pd.Series:
    return words.sum(min_count=1)


# The reading measures of a region that follow from those of its words. The others depend on moves within the region,
# which measures of single words do not show.
_FROM_WORDS: dict[str, Callable[[SeriesGroupBy], pd.Series]] = {
    "first_fixation": SeriesGroupBy.first,  # the region was entered at its first word that is not skipped
    "skipped": SeriesGroupBy.min,
    "go_past": _sum_of_known,
    "total_time": _sum_of_known,
    "n_fixations": _sum_of_known,
}


def region_rows(corpus: Corpus, rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each region of each trial. A region of one word has that word's row.

    In a longer region, a time is the sum of the words' times, and is missing if a word's row is. Reading measures
    follow their definitions, and are missing where the words do not settle them.
    """
    keys = [*trial_keys(rows), "region"]
    words = corpus.words.assign(region=corpus.require_regions()).dropna(subset="region")
    rows = _word_rows_by_region(corpus, words, rows)
    sizes = words.groupby(["text_id", "region"], observed=True).size().to_frame("size")
    n_words = look_up(rows.drop_duplicates(keys), sizes)["size"].reset_index(drop=True)
    if (n_words == 1).all():
        return rows
    return _pooled(rows, keys, n_words)


def _word_rows_by_region(corpus: Corpus, words: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows in reading order, with `region` in place of the words' own columns. Those in no region are left out."""
    word_keys = ["text_id", "word_index"]
    trial = trial_keys(rows)
    rows = rows.drop_duplicates().drop(columns=corpus.words.columns.drop(word_keys), errors="ignore")
    regions = look_up(rows, words.set_index(word_keys)[["region"]])["region"]
    rows = rows.assign(region=regions).dropna(subset="region")
    is_repeated = rows.duplicated([*trial, "region", "word_index"])
    if is_repeated.any():
        row = rows.iloc[first_row(is_repeated)]
        raise InputError(
            f"Reader {row['reader_id']} has two different rows for word {row['word_index']} of text {row['text_id']}. "
            f"Keep one, or if they are two readings, tell them apart with {spell('columns', {'trial_id': 'NAME'})}."
        )
    rows = rows.assign(_trial=rows.groupby(trial, sort=False).ngroup()).sort_values(["_trial", "word_index"])
    return rows.drop(columns=["_trial", "word_index"]).reset_index(drop=True)


def _pooled(rows: pd.DataFrame, keys: list[str], n_words: pd.Series) -> pd.DataFrame:
    """One row from the rows of each region's words. `n_words` counts the words that each region should have."""
    columns = rows.columns.drop(keys)
    trial_numbers = rows.groupby(trial_keys(rows), sort=False).ngroup().to_numpy()
    varying = [name for name in columns if not constant_within(rows[name], trial_numbers)]
    rows = rows.assign(**{name: _without_codes(rows[name]) for name in varying})
    by_region = rows.groupby(keys, sort=False, observed=True)
    first_rows = rows.drop_duplicates(keys).reset_index(drop=True)
    is_complete = n_words == by_region.size().to_numpy()

    pooled, summed, unsettled = {}, [], []
    for name in columns:
        measure = our_name(name)
        if measure in _FROM_WORDS:
            pooled[name] = _only_where(_FROM_WORDS[measure](by_region[name]), is_complete)
        elif measure in MEASURES or measure in FURTHER_MEASURES:
            pooled[name] = _only_where(first_rows[name], n_words == 1)
            unsettled.append(name)
        elif name not in varying:
            pooled[name] = first_rows[name]
        elif _can_be_summed(rows[name]):
            pooled[name] = _only_where(by_region[name].sum(skipna=False), is_complete)
            summed.append(name)
        else:
            pooled[name] = _only_where(first_rows[name], n_words == 1)

    if summed:
        tell(f"In a region of several words, these are sums over its words: {listing(summed, 10)}.")
    if unsettled:
        note(f"In a region of several words, these need the fixations, and are missing: {listing(unsettled, 10)}.")
    if not is_complete.all():
        note(f"In {(~is_complete).sum():,} case(s) a reader lacks a row of a region, whose measures are then missing.")
    return pd.concat([first_rows[keys], pd.DataFrame(pooled)], axis=1)


def _can_be_summed(values: pd.Series) -> bool:
    """Whether a column holds numbers, and is none of Data Viewer's, most of which do not add up over words."""
    return values.dtype.kind in "iuf" and not str(values.name).upper().startswith("IA_")


def _without_codes(values: pd.Series) -> pd.Series:
    """Make stray text, a code such as -999, a time below 0 and a skip's 0 missing, since a sum would hide them."""
    if not holds_labels(values) and values.dtype == "str":
        values = pd.to_numeric(values, errors="coerce")
    if values.dtype.kind not in "iuf":
        return values
    is_negative_time = (values < 0) & in_ms(values)
    is_code = values.isin(suspected_codes(values)) | Missing().flags(values) | is_negative_time
    return values.mask(is_code) if is_code.any() else values


def _only_where(values: pd.Series, is_known: pd.Series) -> pd.Series:
    """The values, missing where they are not known."""
    if values.dtype == bool:  # plain booleans would become objects
        values = values.astype("boolean")
    return values.reset_index(drop=True).where(is_known)
