"""The fixations table and the readers table: our columns, and the checks on them."""

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup
from ..io import as_text, first_row, whole_numbers
from ..messages import InputError, listing, nearest, note, spell
from .table import ID_COLUMNS, Table

_EYES = {"l": "left", "left": "left", "r": "right", "right": "right"}
# A reader's median fixation outside these limits is not in ms.
_SHORTEST_MS = 10
_LONGEST_MS = 5_000


def name_trial(fixations: pd.DataFrame, row: int) -> str:
    """A fixation's trial, for a message."""
    nouns = {"reader_id": "reader", "trial_id": "trial", "text_id": "text"}
    return ", ".join(f"{noun} {fixations[key].iloc[row]}" for key, noun in nouns.items() if key in fixations)


def without_row_numbers_as_x(table: Table) -> Table:
    """R's read.csv() calls a column of row numbers `X`. It stays in the table, but is not the fixations' x."""
    if table.parts("x") != ["X"] or table.is_chosen("x") or not _are_row_numbers(table.frame["X"]):
        return table
    return table.naming(x=[name for name in table.names.get("x", ()) if name != "x"])


def _are_row_numbers(values: pd.Series) -> bool:
    """Whether most steps are 1, as they still are after rows were left out or sorted, or files were joined."""
    if values.dtype.kind not in "iuf":
        return False
    in_order = values.sort_values() if values.is_unique else values
    return bool((in_order.diff() == 1).mean() >= 0.5)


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
    optional = ["x", "y", "trial_order"]
    if table.is_chosen("line"):
        optional.append("line")
    return table.adopt(*optional)


def _durations(table: Table) -> pd.Series:
    durations = table.numbers("duration")
    impossible = (durations < 0) | np.isinf(durations)
    if impossible.any():
        row = first_row(impossible)
        raise InputError(
            f"{table.label}, row {row + 1}: {durations.name} is {durations.iloc[row]:g}, which no fixation lasts. "
            "Correct it, or leave the cell empty."
        )
    medians = durations[durations > 0].groupby(table.frame["reader_id"]).median()
    too_short, too_long = medians[medians < _SHORTEST_MS], medians[medians > _LONGEST_MS]
    if not too_short.empty:
        # Durations in seconds have decimals. Without any, they may be ms after all.
        has_decimals = bool((durations.dropna() % 1 > 0).any())
        _report_unit(table, too_short, "seconds", is_certain=has_decimals)
    if not too_long.empty:
        _report_unit(table, too_long, "microseconds", is_certain=True)
    return durations


def _report_unit(table: Table, medians: pd.Series, unit: str, is_certain: bool) -> None:
    """Stop at durations in another unit. A stored corpus must open all the same, and gets a note."""
    message = (
        f"{table.label}: the median {medians.name} is {medians.iloc[0]:,g} for reader(s) "
        f"{listing(medians.index, 3)}. Are they in {unit}? Durations must be in ms, so convert them."
    )
    if is_certain and not table.stored:
        raise InputError(message)
    note(message)


def one_eye(table: Table, eye: str | None) -> Table:
    """The rows of one eye, in each trial that has both."""
    if not table.has("eye"):
        return table
    given = as_text(table.column("eye")).fillna("")
    eyes = given.str.strip().str.lower().map(_EYES)
    if table.is_chosen("eye") and eyes.isna().any():
        raise InputError(f"{table.label}: {given.name} holds {given[eyes.isna()].iloc[0]!r}, and not left or right.")
    keys = [table.column(ours) for ours in ID_COLUMNS if table.has(ours)]
    has_both = eyes.groupby(keys, dropna=False).transform("nunique") > 1
    if not (eye or has_both.any()):
        return table

    wanted = eye or "right"
    kept = ~has_both | (eyes == wanted)
    if has_both.any():
        other = "right" if wanted == "left" else "left"
        note(
            f"{table.label} has both eyes. Kept the {wanted} eye, and left out {(~kept).sum():,} of "
            f"{len(kept):,} rows. For the other, use {spell('eye', other)}."
        )
    of_other_eye = int((kept & eyes.notna() & (eyes != wanted)).sum())
    if eye and of_other_eye:
        note(
            f"{table.label}: {of_other_eye:,} row(s) are from trials without the {eye} eye, and keep the one recorded."
        )
    return table.take(kept.to_numpy()).with_facts(eye=wanted)


def known_texts(table: Table, lookup: WordLookup, words_label: str) -> np.ndarray:
    """The number of each fixation's text, which must be among the words."""
    texts = lookup.texts(table.frame["text_id"])
    if (texts < 0).any():
        row = first_row(texts < 0)
        raise InputError(
            f"{table.label}, row {row + 1}: text {table.frame['text_id'].iloc[row]} is not in {words_label}, whose "
            f"texts are {listing(lookup.text_ids)}. Add its words, or spell the ids alike (01 and 1 differ)."
        )
    return texts


def with_words_at(fixations: Table, positions: np.ndarray, rows: np.ndarray) -> Table:
    """The fixations with the `word_index` that `positions` has at their `rows`. A row of -1 is off the text."""
    return fixations.put("word_index", pd.arrays.IntegerArray(positions[rows], mask=rows < 0))


def drop_needless_trial_id(fixations: Table) -> Table:
    """`trial_id` is a key only where someone read a text twice. The source's own trial column stays."""
    trials = fixations.frame[list(ID_COLUMNS)].drop_duplicates()
    is_read_twice = trials.duplicated(["reader_id", "text_id"]).any()
    return fixations if is_read_twice else fixations.drop(["trial_id"])


def with_sound_landings(table: Table, words: pd.DataFrame) -> Table:
    """Set aside landing positions that are not letters into the fixated word, unless they are in a stored corpus."""
    if "landing" not in table.frame or not Corpus(words).has_words:
        return table
    rows = WordLookup(words).fixated_rows(table.frame)
    landings = table.frame["landing"].to_numpy("float64", na_value=np.nan)
    known = (rows >= 0) & ~np.isnan(landings)
    if not known.any():
        return table
    lengths = words["word"].str.len().to_numpy()[rows]
    outside = (landings > lengths + 2) | (landings < -2)
    share = outside[known].mean()
    if share <= 0.1:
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
    if readers.duplicated().any():
        row = first_row(readers.duplicated())
        raise InputError(
            f"{table.label}, row {row + 1}: reader {readers.iloc[row]} occurs twice. Keep one row for each."
        )
    if readings is None:
        return table
    unknown = ~readings.frame["reader_id"].isin(readers)
    if unknown.any():
        row = first_row(unknown)
        reader = readings.frame["reader_id"].iloc[row]
        raise InputError(
            f"{readings.label}, row {row + 1}: reader {reader} is not in {table.label}. {nearest(reader, readers)} "
            "Add a row for each reader, or spell the ids alike (01 and 1 differ)."
        )
    return table
