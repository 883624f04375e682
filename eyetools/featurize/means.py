"""Each word's measures as means over its readers, with the number of readers behind each mean."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from ..corpus import LAYOUT, WORD_KEYS, Corpus, constant_within, trial_keys, word_keys
from ..factors import holds_labels
from ..io import fold
from ..ledger import Limits, MissingCode
from ..measures import FURTHER_MEASURES, KINDS, MEASURES, PER_FIXATION, our_name, trial_columns, word_measures
from ..messages import collect_notes, listing, note, spell, tell
from ..missing import Missing, has_unclear_zeros, in_ms, suspected_codes
from ..names import READER_NAMES, named_as

# These say where a word stood, which may differ between readers.
_OF_LAYOUT = (*LAYOUT, "layout_index", "is_line_first", "is_line_last")
# A variable of the trials with more values than this is taken for an order or a time, and not for a condition.
_MOST_CONDITIONS = 8


class ReaderMeans(NamedTuple):
    """`table` is indexed by `text_id` and `word_index`. `facts` is for `Record.means`, and has each measure's name."""

    table: pd.DataFrame
    facts: dict[str, dict[str, Any]]


def reader_means(corpus: Corpus, no_values: Missing) -> ReaderMeans:
    """`n_readers`, then `mean_NAME` for each measure, then `n_readers_NAME`, the readers who have that measure.

    A time is missing where the word was skipped, so its mean is over those who fixated it. A reader who read a text
    twice counts once, with the mean of the readings.

    >>> words = pd.DataFrame({"text_id": "1", "word_index": [1, 2], "word": ["Owls", "hunt."]})
    >>> seen = {"reader_id": ["a", "a", "b"], "fixation_index": [1, 2, 1], "word_index": [1, 2, 2]}
    >>> fixations = pd.DataFrame({"text_id": "1", **seen, "duration": [200.0, 240.0, 300.0]})
    >>> means = reader_means(Corpus(words, fixations), Missing()).table
    >>> means[["mean_gaze", "n_readers_gaze", "mean_skipped"]].to_numpy().tolist()
    [[200.0, 1.0, 0.5], [270.0, 2.0, 0.0]]
    """
    rows, measures = _rows_and_measures(corpus)
    no_values.check_names(measures)
    bounds = no_values.bounds_of(measures)
    values, facts = {}, {}
    for name in measures:
        limits = Limits(name, *bounds.get(name, (-math.inf, math.inf)))
        usable, counts = _usable_values(_as_floats(rows[name]), no_values, limits)
        # eyetools' own measures hold no codes, and no 0 for a skip.
        doubt = "" if corpus.measures is None else _doubt(usable, limits)
        if doubt:
            note(f"There is no mean_{name}, since {doubt}")
        else:
            values[name], facts[name] = usable, counts

    # A trial with no fixation on its text was lost, and is no reading.
    was_read = rows["skipped"].notna() if "skipped" in rows else pd.Series(True, rows.index)
    by_reader = pd.DataFrame(values, index=rows.index).groupby([rows[key] for key in [*WORD_KEYS, "reader_id"]]).mean()
    by_word = by_reader.groupby(level=WORD_KEYS)
    every_word = word_keys(corpus.texts())
    n_readers = rows[was_read].groupby(WORD_KEYS)["reader_id"].nunique().rename("n_readers")
    columns = [
        n_readers.reindex(every_word, fill_value=0),
        by_word.mean().add_prefix("mean_").reindex(every_word),
        by_word.count().add_prefix("n_readers_").reindex(every_word, fill_value=0),
    ]
    return ReaderMeans(pd.concat(columns, axis="columns"), facts)


def _rows_and_measures(corpus: Corpus) -> tuple[pd.DataFrame, list[str]]:
    """A row for each word of each trial, and the names of its columns that are measures."""
    if corpus.measures is not None:
        rows = corpus.measures.reset_index(drop=True)
        rows = rows[~rows.astype("str").duplicated()]
        return rows, _measures_among(rows, corpus.words)
    fixations = corpus.require_fixations("Means over readers")
    needed = [*trial_keys(fixations), *(name for name in PER_FIXATION if name in fixations)]
    return word_measures(replace(corpus, fixations=fixations[needed])), [*MEASURES, *FURTHER_MEASURES]


def _measures_among(rows: pd.DataFrame, words: pd.DataFrame) -> list[str]:
    """The reading measures under any name, and the user's numbers that belong neither to a word nor to a trial."""
    trial_numbers = rows.groupby(trial_keys(rows), sort=False, dropna=False).ngroup().to_numpy()
    measures = []
    for name in rows.columns.drop([*trial_keys(rows), "word_index"]):
        # Data Viewer's columns have been turned into ours, by our definitions.
        if fold(name).startswith("ia_") or name in _OF_LAYOUT or holds_labels(rows[name]):
            continue
        if our_name(name) or (name not in words and not constant_within(rows[name], trial_numbers)):
            measures.append(name)
    return measures


def _as_floats(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype("float64")
    numbers = numbers.mask(numbers.abs() == math.inf)
    stray = column[numbers.isna() & column.notna()].astype("str")
    stray = stray[stray.str.strip() != ""]
    if len(stray):
        note(f"{column.name} is no number in {len(stray):,} row(s) ({listing(stray.unique())}), which its mean omits.")
    return numbers


def _usable_values(values: pd.Series, no_values: Missing, limits: Limits) -> tuple[pd.Series, dict[str, Any]]:
    """The values without a skip's 0, the user's codes and those beyond the limits, and the record of that."""
    kind = KINDS.get(our_name(values.name) or "")
    is_code = no_values.flags(values, has_real_zero=kind is not None and kind.zero == "real")
    codes = {f"{code.value:g}": int(code.n) for code in MissingCode.count(values[is_code])}
    for code, count in codes.items():
        tell(f"The mean of {values.name} takes {code} as missing ({count:,} value(s)).")
    values = values.mask(is_code)

    facts: dict[str, Any] = {"n_values": int(values.count()), "codes": codes}
    is_outside = (values < limits.low) | (values > limits.high)
    if limits.rule:
        facts |= {"limits": limits.rule, "n_outside": int(is_outside.sum())}
        tell(f"The mean of {values.name} leaves out {is_outside.sum():,} of {values.count():,} values, {limits.rule}.")
    return values.mask(is_outside), facts


def _doubt(values: pd.Series, limits: Limits) -> str:
    """Why a mean of these numbers could not be trusted, with the remedy. It is empty if there is no reason."""
    name = limits.measure
    codes = [f"{code:g}" for code in suspected_codes(values)]
    if codes:
        remedy = spell("missing", {name: ",".join(codes)})
        return f"{name} holds {' and '.join(codes)}. If that stands for a missing value, say {remedy}."
    if math.isfinite(limits.low):  # the user has said how low a value can be
        return ""
    from_zero = spell("limits", {name: "0:"})
    if in_ms(values) and (values < 0).any():
        return f"{name} is below 0 in {(values < 0).sum():,} row(s). To leave those out, say {from_zero}."
    if has_unclear_zeros(values):
        return (
            f"{name} is 0 in {(values == 0).sum():,} row(s). If that means skipped or not measured, say "
            f"{spell('missing', {name: 0})}. If 0 is a real time, say {from_zero}."
        )
    return ""


def note_pooled_conditions(corpus: Corpus) -> None:
    """Say which variables of the trials differ between the readings of one text, since the means pool their levels."""
    if corpus.readings is None:
        return
    with collect_notes(quiet=True):
        trials = trial_columns(corpus.readings).drop_duplicates(trial_keys(corpus.readings))
    text_numbers = pd.factorize(trials["text_id"])[0]
    pooled = []
    keys = ["text_id", "trial_id", "trial_order", *named_as(trials, READER_NAMES)]
    for name in trials.columns.difference(keys, sort=False):
        n_levels = trials[name].astype("str").nunique()
        is_like_a_condition = n_levels <= _MOST_CONDITIONS and n_levels < len(trials) and not our_name(name)
        if is_like_a_condition and not constant_within(trials[name], text_numbers):
            pooled.append(name)
    if pooled:
        note(
            f"The readings of a text differ in {listing(pooled)}, and the means pool them. To keep conditions apart, "
            f"use {spell('per', 'reader-word')}, or leave some out with {spell('exclude')}."
        )
