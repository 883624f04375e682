"""The fixations table and the readers table: our columns, and the checks on them."""

import numpy as np
import pandas as pd

from ..corpus import WordLookup, trial_keys
from ..errors import InputError, listing, nearest
from ..notes import note
from ..tables import first_row, numbers, whole_numbers
from .source import Table


def name_trial(fixations: pd.DataFrame, row: int) -> str:
    """A fixation's trial, for a message."""
    keys = (("reader", "reader_id"), ("trial", "trial_id"), ("text", "text_id"))
    return ", ".join(f"{noun} {fixations[key].iloc[row]}" for noun, key in keys if key in fixations)


def shape_values(table: Table) -> None:
    """Read the columns that need no other table."""
    table.require("duration", "reader_id")
    table.put_ids("reader_id")
    durations = numbers(table.column("duration"), table.label)
    if (wrong := (durations < 0) | np.isinf(durations)).any():
        row = first_row(wrong)
        raise InputError(
            f"{table.label}, row {row + 1}: {durations.name} is {durations.iloc[row]:g}, which no fixation lasts. "
            "Correct it, or leave the cell empty."
        )
    if 0 < durations.max() < 10:
        note(f"{table.label}: no {durations.name} reaches 10, but durations are taken as ms. Are they in seconds?")
    table.put("duration", durations)
    if table.has("landing"):
        table.put("landing", numbers(table.column("landing"), table.label))
    if table.has("word_index"):
        table.put("word_index", whole_numbers(table.column("word_index"), table.label, missing=True))
    if table.has("blink") and "blink" in table.chosen:
        table.put("blink", table.column("blink"))


def number_fixations(table: Table) -> None:
    """Give each fixation its place in its trial: the source's own number, or else the order of the rows."""
    trials = table.frame.groupby(trial_keys(table.frame), sort=False)
    if not table.has("fixation_index"):
        starts = trials.ngroup().diff().ne(0)
        if (again := starts & (trials.cumcount() > 0)).any():
            row = first_row(again)
            raise InputError(
                f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} comes up again after other rows, and "
                "nothing gives the fixations' order. Use --column fixation_index=NAME, or --column trial_id=NAME "
                "if the text was read twice."
            )
        note(f"{table.label} has no fixation_index, so the order of the rows is taken as the order in time.")
        table.put("fixation_index", trials.cumcount() + 1)
        return
    index = whole_numbers(table.column("fixation_index"), table.label)
    if (negative := index < 0).any():
        raise InputError(f"{table.label}, row {first_row(negative) + 1}: {index.name} is negative. Count from 1.")
    if (twice := pd.DataFrame({"trial": trials.ngroup(), "index": index}).duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: {name_trial(table.frame, row)} has {index.name} {index.iloc[row]} twice. "
            "If the text was read twice, tell the readings apart with a trial_id column (--column trial_id=NAME); "
            "otherwise delete the repeated rows, and export one eye and one interest period."
        )
    if from_zero := bool(index.min() == 0):
        note(f"{table.label}: {index.name} counts from 0; fixation_index counts from 1.")
    table.put("fixation_index", index + from_zero)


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


def check_inside(table: Table, lookup: WordLookup, texts: np.ndarray) -> None:
    """Refuse a fixation on a word that its text does not have."""
    index = table.frame["word_index"]
    outside = index.notna() & (lookup.rows(texts, index.to_numpy(dtype="int64", na_value=0)) < 0)
    if outside.any():
        row = first_row(outside)
        raise InputError(
            f"{table.label}, row {row + 1} ({name_trial(table.frame, row)}): word_index is {index.iloc[row]}, but "
            f"the text has words 1 to {lookup.lengths[texts[row]]}; {outside.sum():,} fixation(s) are outside their "
            "text. Count words from 1, and leave word_index empty for a fixation off the text."
        )


def check_landings(table: Table, words: pd.DataFrame) -> None:
    """Say so if landing positions do not look like letters into the fixated word."""
    if "landing" not in table.frame:
        return
    rows = WordLookup(words).fixated_rows(table.frame)
    landings = table.frame["landing"].to_numpy("float64", na_value=np.nan)
    known = (rows >= 0) & ~np.isnan(landings)
    beyond = (landings > words["word"].str.len().to_numpy()[rows] + 2) | (landings < -2)
    if known.any() and (share := beyond[known].mean()) > 0.1:
        note(
            f"{table.label}: {share:.0%} of the landing positions lie outside their word. They must count letters from "
            "the left edge of the word's area: not from the start of the line, and not pixels."
        )


def shape_readers(table: Table, fixations: Table | None) -> None:
    """One row for each reader, and one for every reader who has fixations."""
    table.put_ids("reader_id")
    readers = table.frame["reader_id"]
    if (twice := readers.duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: reader {readers.iloc[row]} occurs twice. Keep one row for each."
        )
    if fixations is not None and (unknown := ~fixations.frame["reader_id"].isin(readers)).any():
        row = first_row(unknown)
        reader = fixations.frame["reader_id"].iloc[row]
        raise InputError(
            f"{fixations.label}, row {row + 1}: reader {reader} is not in {table.label}. {nearest(reader, readers)} "
            "Add a row for each reader, or spell the ids alike (01 and 1 differ)."
        )
