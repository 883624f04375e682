"""The fixations table and the readers table: our columns, and the checks on them."""

import re

import numpy as np
import pandas as pd

from ..corpus import WordLookup, trial_keys
from ..io import MISSING_MARKS, as_text, first_row, fold, whole_numbers
from ..messages import InputError, listing, nearest, note, spell, tell
from ..names import CONDITION_NAMES, named_as
from .positions import WORD_POSITION_NAMES
from .table import ID_COLUMNS, Table, use_column

_EYES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_ONSETS = re.compile(r"(current_)?(fix(ation)?_?)?(start|onset|begin|time|timestamp|st|t)(_?(time|ms))?")
_OCCASIONS = re.compile(
    r"(recording_)?(session|block|trial|visit|day|wave|repetition|presentation|reading)"
    r"(_?(id|nr|no|num|number|index|label|name|order))?_?"
)
_SHORTEST_MS, _LONGEST_MS = 10, 5_000  # for a reader's median fixation


def name_trial(fixations: pd.DataFrame, row: int) -> str:
    """A fixation's trial, for a message."""
    keys = (("reader", "reader_id"), ("trial", "trial_id"), ("text", "text_id"))
    return ", ".join(f"{noun} {fixations[key].iloc[row]}" for noun, key in keys if key in fixations)


def without_placeholders(table: Table) -> Table:
    """Leave out the rows that only say that a trial took place: those without a duration, a word and a position.

    In a trial that has fixations, such a row is one of them, off the text and untimed, unless it has no index either
    or lasts 0 ms. Some programs fill the row with zeros.
    """
    if table.stored or not table.has("duration"):
        return table
    instant = _is_zero(table.column("duration"))
    empty = instant | _is_missing(table.column("duration"))
    if not empty.any():
        return table
    zeros = instant
    places = [name for ours in ("word_index", "word", "x", "y", "landing") for name in table.parts(ours)]
    for name in [*places, *named_as(table.frame, WORD_POSITION_NAMES)]:
        missing = _is_missing(table.frame[name])
        empty = empty & missing
        zeros = zeros & (missing | _is_zero(table.frame[name]))
    keys = [name for ours in (*ID_COLUMNS, "text") for name in table.parts(ours)]
    keys += [name for name in table.frame if fold(name) in CONDITION_NAMES or _OCCASIONS.fullmatch(fold(name))]
    trials = table.groups(dict.fromkeys(keys)) if keys else np.zeros(len(empty))
    placeholders = (empty | zeros).groupby(trials).transform("all") | (empty & instant)
    if table.has("fixation_index"):
        placeholders |= empty & _is_missing(table.column("fixation_index"))
    if placeholders.all():
        raise InputError(f"{table.label} has no fixations: no row has a duration or a position. Check the export.")
    if not placeholders.any():
        return table
    note(
        f"{table.label}: left out {placeholders.sum():,} row(s) with no duration, word or position, the first being "
        f"row {first_row(placeholders) + 1}. Such a row is no fixation, and a trial without fixations has no rows."
    )
    return table.take(~placeholders.to_numpy())


def _is_missing(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.isna()
    return as_text(values).fillna("").str.strip().isin(MISSING_MARKS)


def _is_zero(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.isin([0])
    return as_text(values).fillna("").str.strip().str.fullmatch(r"0+([.,]0*)?")


def shape_values(table: Table) -> Table:
    """Read the columns that need no other table."""
    table.require("duration", "reader_id")
    table = table.put_ids("reader_id")
    table = table.put("duration", _durations(table))
    if table.has("landing"):
        table = table.put("landing", table.numbers("landing"))
    if table.has("word_index"):
        table = table.put("word_index", whole_numbers(table.numbers("word_index"), table.label, missing=True))
    if table.is_chosen("blink"):
        table = table.put("blink", table.column("blink"))
    elif table.has("blink") and not table.is_ours("blink"):
        table = table.add("blink", table.column("blink"))
    return table.adopt("x", "y", "trial_order", *["line"] * table.is_chosen("line"))


def _durations(table: Table) -> pd.Series:
    durations = table.numbers("duration")
    if (wrong := (durations < 0) | np.isinf(durations)).any():
        row = first_row(wrong)
        raise InputError(
            f"{table.label}, row {row + 1}: {durations.name} is {durations.iloc[row]:g}, which no fixation lasts. "
            "Correct it, or leave the cell empty."
        )
    medians = durations[durations > 0].groupby(table.frame["reader_id"]).median()
    for odd, unit in ((medians < _SHORTEST_MS, "seconds"), (medians > _LONGEST_MS, "microseconds")):
        if not odd.any():
            continue
        message = (
            f"{table.label}: the median {durations.name} is {medians[odd].iloc[0]:,g} for reader(s) "
            f"{listing(medians.index[odd], 3)}. Are they in {unit}? Durations must be in ms, so convert them."
        )
        # A fixation that is timed in seconds has decimals.
        if not table.stored and (unit == "microseconds" or (durations.dropna() % 1 > 0).any()):
            raise InputError(message)
        note(message)
    return durations


def one_eye(table: Table, eye: str | None) -> Table:
    """The rows of one eye, in each trial that has both."""
    if not table.has("eye"):
        return table
    given = as_text(table.column("eye")).fillna("")
    eyes = given.str.strip().str.lower().map(_EYES)
    if table.is_chosen("eye") and eyes.isna().any():
        raise InputError(f"{table.label}: {given.name} holds {given[eyes.isna()].iloc[0]!r}, and not left or right.")
    keys = [table.column(ours) for ours in ("reader_id", "text_id", "trial_id") if table.has(ours)]
    both = eyes.groupby(keys, dropna=False).transform("nunique") > 1
    kept = ~both | (eyes == (eye or "right"))
    if both.any():
        other = spell("eye", "right" if eye == "left" else "left")
        note(
            f"{table.label} has both eyes. Kept the {eye or 'right'} eye, and left out {(~kept).sum():,} of "
            f"{len(kept):,} rows. For the other, use {other}."
        )
    if eye and (others := int((kept & eyes.notna() & (eyes != eye)).sum())):
        note(f"{table.label}: {others:,} row(s) are from trials without the {eye} eye, and keep the one recorded.")
    return table.take(kept.to_numpy()).with_facts(eye=eye or "right") if both.any() or eye else table


def number_fixations(table: Table, one_reading: bool = False) -> Table:
    """Give each fixation its place in its trial. With `one_reading`, the trials are known to be rightly told apart."""
    trials = table.groups(trial_keys(table.frame))
    onset = None if table.exact else _onset_column(table, trials)
    if not table.has("fixation_index"):
        table = table.put("fixation_index", _order_without_index(table, trials, onset))
    else:
        table = _with_own_index(table, trials)
    order = np.lexsort((table.frame["fixation_index"].to_numpy(), trials))
    if not one_reading:
        _refuse_two_readings(table, order, trials[order])
        _refuse_two_eyes(table, trials)
    return table


def _with_own_index(table: Table, trials: np.ndarray) -> Table:
    given = table.numbers("fixation_index")
    if (twice := pd.DataFrame({"trial": trials, "index": given}).duplicated() & given.notna()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} has {given.name} {given.iloc[row]:.15g} "
            f"twice. If the text was read twice, tell the readings apart with {use_column('trial_id')}; if both eyes "
            f"were recorded, name their column with {use_column('eye')}; otherwise delete the repeated rows, and "
            "export one interest period."
        )
    is_time = fold(given.name) == "current_fix_start" or (given < 0).any() or (given % 1 > 0).any()
    if is_time and not table.is_ours("fixation_index"):
        ranks = given.groupby(trials).rank(method="first")
        return table.put("fixation_index", whole_numbers(ranks, table.label), keep_source=True)
    index = whole_numbers(given, table.label)
    if (negative := index < 0).any():
        raise InputError(f"{table.label}, row {first_row(negative) + 1}: {index.name} is negative. Count from 1.")
    if from_zero := bool(index.min() == 0):
        tell(f"{table.label}: {index.name} counts from 0; fixation_index counts from 1.")
    return table.put("fixation_index", index + from_zero)


def _overlaps(table: Table, trials: np.ndarray, name: str) -> float:
    """The share of fixations that begin in the first half of the one before, if this column holds their onsets."""
    starts, durations = (table.frame[one].to_numpy("float64", na_value=np.nan) for one in (name, "duration"))
    order = np.lexsort((starts, trials))
    followed = np.diff(trials[order]) == 0
    apart = np.diff(starts[order]) >= durations[order][:-1] / 2
    return float((~apart[followed]).mean()) if followed.any() else 1.0


def _onset_column(table: Table, trials: np.ndarray) -> str | None:
    """A column of times, as its name and the fixations' durations show."""
    named = (n for n in table.frame if _ONSETS.fullmatch(fold(n)) and table.frame[n].dtype.kind in "iuf")
    return next((n for n in named if table.frame[n].notna().all() and _overlaps(table, trials, n) < 0.05), None)


def _order_without_index(table: Table, trials: np.ndarray, onset: str | None) -> pd.Series:
    if onset:
        tell(f"{table.label} has no fixation_index, so the fixations are ordered by the times in {onset}.")
        return table.frame[onset].groupby(trials).rank(method="first").astype("int64")
    places = table.frame.groupby(trials).cumcount()
    if (again := (np.diff(trials, prepend=-1) != 0) & (places > 0)).any():
        row = first_row(again)
        raise InputError(
            f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} comes up again after other rows, and "
            f"nothing gives the fixations' order. Use {use_column('fixation_index')}, or {use_column('trial_id')} "
            "if the text was read twice."
        )
    note(f"{table.label} has no fixation_index, so the order of the rows is taken as the order in time.")
    return places + 1


def _refuse_two_readings(table: Table, order: np.ndarray, trials: np.ndarray) -> None:
    """A column tells two readings apart if its name says so, or if it changes just where the text is begun anew."""
    frame, within = table.frame, np.diff(trials) == 0
    restarts = np.zeros(len(within), dtype=bool)
    if "word_index" in frame and "trial_id" not in frame:
        words = pd.Series(frame["word_index"].to_numpy("float64", na_value=np.nan)[order]).groupby(trials)
        before, after, last = words.ffill()[:-1].to_numpy(), words.bfill()[1:].to_numpy(), words.transform("max")[1:]
        restarts = within & (after <= np.maximum(2, 0.15 * last)).to_numpy() & (before > after)
        restarts &= (before >= 0.75 * last).to_numpy()
    ours = ("fixation_index", "word_index", "duration", "landing", "line", "region", "sentence_index", "blink")
    for name in frame.columns.difference([*trial_keys(frame), *ours, *table.parts("word")], sort=False):
        named = bool(_OCCASIONS.fullmatch(fold(name)))
        if not (named or restarts.any()):
            continue
        codes = pd.factorize(as_text(frame[name]) if frame[name].dtype == object else frame[name])[0][order]
        changes = within & (np.diff(codes) != 0) & (codes[1:] >= 0) & (codes[:-1] >= 0)
        lone = changes & ~(np.append(within & ~changes, False)[1:] & np.append(False, within & ~changes)[:-1])
        by_restarts = (changes & restarts).sum() >= 0.8 * changes.sum() and not lone.any()
        if changes.any() and (named or by_restarts):
            row = order[first_row(changes) + 1]
            keys = [*(["trial_id"] if "trial_id" in frame else []), name]
            raise InputError(
                f"{table.label}, row {row + 1}: {name} changes within one trial ({name_trial(frame, row)}). If these "
                f"are two readings, tell them apart with {use_column('trial_id', '+'.join(keys))}. If they are one, "
                f"use {use_column('trial_id', 'trial_id' if 'trial_id' in frame else 'text_id')}."
            )


def _refuse_two_eyes(table: Table, trials: np.ndarray) -> None:
    """With both eyes, every other fixation begins together with the one before it."""
    for name in (name for name in table.frame if fold(name) == "current_fix_start"):
        if table.frame[name].dtype.kind in "iuf" and 0.3 < _overlaps(table, trials, name) < 0.7:
            raise InputError(
                f"{table.label}: by {name}, fixations overlap in time, as those of two eyes do. Export EYE_USED too, "
                f"or name the column of the eye with {use_column('eye')}."
            )


def known_texts(table: Table, lookup: WordLookup, words_label: str) -> np.ndarray:
    """The number of each fixation's text, which must be among the words."""
    texts = lookup.texts(table.frame["text_id"])
    if (unknown := texts < 0).any():
        row = first_row(unknown)
        raise InputError(
            f"{table.label}, row {row + 1}: text {table.frame['text_id'].iloc[row]} is not in {words_label}, whose "
            f"texts are {listing(lookup.text_ids)}. Add its words, or spell the ids alike (01 and 1 differ)."
        )
    return texts


def drop_needless_trial_id(fixations: Table) -> Table:
    """`trial_id` is a key only where someone read a text twice. The source's own trial column stays."""
    trials = fixations.frame[["reader_id", "text_id", "trial_id"]].drop_duplicates()
    return fixations if trials.duplicated(["reader_id", "text_id"]).any() else fixations.drop(["trial_id"])


def with_sound_landings(table: Table, words: pd.DataFrame) -> Table:
    """Set aside landing positions that are not letters into the fixated word, unless they are in a stored corpus."""
    if "landing" not in table.frame:
        return table
    rows = WordLookup(words).fixated_rows(table.frame)
    landings = table.frame["landing"].to_numpy("float64", na_value=np.nan)
    known = (rows >= 0) & ~np.isnan(landings)
    beyond = (landings > words["word"].str.len().to_numpy()[rows] + 2) | (landings < -2)
    if not known.any() or (share := beyond[known].mean()) <= 0.1:
        return table
    cause = (
        f"{table.label}: {share:.0%} of the landing positions lie outside their word. They must count letters from "
        "the start of the word's area: not from the start of the line, and not pixels."
    )
    if table.stored:
        note(cause)
        return table
    note(f"{cause} They are kept as landing_source, and not used.")
    return table.put("landing", np.nan, keep_source=True)


def shape_readers(table: Table, readings: Table | None) -> Table:
    """One row for each reader, and one for every reader who has fixations or measures."""
    table = table.put_ids("reader_id")
    readers = table.frame["reader_id"]
    if (twice := readers.duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: reader {readers.iloc[row]} occurs twice. Keep one row for each."
        )
    if readings is not None and (unknown := ~readings.frame["reader_id"].isin(readers)).any():
        row = first_row(unknown)
        reader = readings.frame["reader_id"].iloc[row]
        raise InputError(
            f"{readings.label}, row {row + 1}: reader {reader} is not in {table.label}. {nearest(reader, readers)} "
            "Add a row for each reader, or spell the ids alike (01 and 1 differ)."
        )
    return table
