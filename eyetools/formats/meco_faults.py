"""The known faults of MECO's published files. Each is mended with a note."""

import numpy as np
import pandas as pd

from ..io import as_text, find_column, ids, whole_numbers
from ..messages import listing, note
from .align import FixationLabels
from .fixations import name_trial
from .table import TRIAL, Table

# Words are moved only on the evidence of this share of their labels, and of at least this many.
_SURE_SHARE = 0.8
_FEWEST_LABELS = 3
_WORD_COLUMNS = ["text_id", "word_index", "word"]


def shown_words(table: Table) -> pd.DataFrame:
    """Each row's text, position and word, from the fixations or the word-by-word data."""
    positions = whole_numbers(table.column("word_index"), table.label, missing=True)
    text_ids = ids(table.column("text_id"), table.label)
    words = as_text(table.column("word")).fillna("").str.strip()
    return pd.DataFrame({"text_id": text_ids, "word_index": positions, "word": words})


def without_repeated_rows(table: Table) -> Table:
    keys = table.all_parts("reader_id", "text_id", "fixation_index", "word_index")
    if not keys:
        return table
    # Comparing whole rows is slow, so only those with the same keys are compared.
    repeated = table.frame[table.frame.duplicated(keys, keep=False)].duplicated()
    if not repeated.any():
        return table
    note(f"{table.label}: left out {repeated.sum():,} row(s) that repeat another exactly.")
    return table.take(~table.frame.index.isin(repeated.index[repeated]))


def with_reader_ids(table: Table) -> Table:
    """The table with the `subid` of each reader who has no `uniform_id`."""
    uniform_column, subid_column = find_column(table.frame, "uniform_id"), find_column(table.frame, "subid")
    if not (uniform_column and subid_column):
        return table
    uniform_ids = as_text(table.frame[uniform_column])
    lacking = uniform_ids.fillna("").isin(["", "NA"])
    if not lacking.any():
        return table
    subids = as_text(table.frame[subid_column])
    note(f"{table.label}: readers without a uniform_id go by their subid: {listing(subids[lacking].unique())}.")
    return table.with_frame(table.frame.assign(**{uniform_column: uniform_ids.mask(lacking, subids)}))


def without_blank_areas(
    fixations: Table | None, areas: Table | None, words: Table | None
) -> tuple[Table | None, Table | None]:
    """Some readers had a blank area in a text, so that their later words are numbered one too high."""
    fixated, shown = _words_of_readers(fixations), _words_of_readers(areas)
    evidence = [rows for rows in (fixated, shown) if rows is not None]
    if not evidence:
        return fixations, areas
    if words and set(_WORD_COLUMNS) <= set(words.frame):
        # The whole texts count as one more reader, without a name.
        evidence.append(words.frame[_WORD_COLUMNS].astype({"text_id": "str"}).assign(reader_id=""))
    found = []
    for _, text in pd.concat(evidence).dropna().drop_duplicates().groupby("text_id"):
        blank = _blank_area(text)
        if blank is not None:
            found.append(blank)
    if not found:
        return fixations, areas

    blanks = pd.concat(found)
    note(
        f"In text(s) {listing(blanks['text_id'].unique())}, {blanks['reader_id'].nunique():,} reader(s) had a blank "
        "area. Their later words are renumbered, and fixations on it are off the text."
    )
    if fixations and fixated is not None:
        fixations = fixations.put("word_index", _positions_without(fixated, blanks))
    if areas and shown is not None:
        areas = areas.put("word_index", _positions_without(shown, blanks))
    return fixations, areas


def _words_of_readers(table: Table | None) -> pd.DataFrame | None:
    if table is None or not table.has("word", "word_index"):
        return None
    return shown_words(table).assign(reader_id=ids(table.column("reader_id"), table.label))


def _positions_without(rows: pd.DataFrame, blanks: pd.DataFrame) -> pd.Series:
    """The rows' positions: missing on their reader's blank area, and one less after it."""
    blank = rows.merge(blanks, how="left", on=["text_id", "reader_id"])["blank"]
    on_blank = rows["word_index"].eq(blank).fillna(False)
    positions = rows["word_index"].mask(on_blank)
    after_blank = positions.gt(blank).fillna(False)
    return positions - after_blank.astype("int64")


def _blank_area(text: pd.DataFrame) -> pd.DataFrame | None:
    """The readers of one text who had a blank area, and its place; or None if there was none.

    It shows as a row with a blank label. If no one fixated it, it still shows in that some readers have the later
    words one place after the others.
    """
    blanks, words = text[text["word"] == ""], text[text["word"] != ""]
    positions = words["word_index"]
    is_late = _others_have_word_at(words, positions - 1)
    is_early = _others_have_word_at(words, positions + 1)
    is_disputed = words.groupby("word_index")["word"].transform("nunique") > 1
    if blanks.empty:
        late_positions = positions[is_late & is_disputed]
        if late_positions.nunique() < _FEWEST_LABELS:
            return None
        if is_late[is_disputed].mean() + is_early[is_disputed].mean() < _SURE_SHARE:
            return None
        place = late_positions.min() - 1
    else:
        place = blanks["word_index"].mode().iloc[0]

    # For each reader, how many more of the words after that place are late than early.
    votes = np.where((positions > place).to_numpy(), is_late.astype(int) - is_early, 0)
    lateness = pd.Series(votes).groupby(words["reader_id"].to_numpy()).sum()
    readers = lateness.index
    if is_disputed.any():
        had_blank = (lateness > 0) | (readers.isin(blanks["reader_id"]) & (lateness == 0))
    else:  # all agree on the words, so every reader had it
        had_blank = readers != ""
    return pd.DataFrame({"text_id": text["text_id"].iloc[0], "reader_id": readers[had_blank], "blank": place})


def _others_have_word_at(words: pd.DataFrame, positions: pd.Series) -> np.ndarray:
    """Whether any row has each row's word at that other position."""
    present = pd.MultiIndex.from_frame(words[["word_index", "word"]])
    return pd.MultiIndex.from_arrays([positions, words["word"]]).isin(present)


def with_right_text_ids(fixations: Table, words: pd.DataFrame) -> Table:
    """Some readers' texts are filed under the number of another. Their fixated words tell which."""
    frame = fixations.frame
    labels = FixationLabels(fixations, words)
    texts = labels.lookup.texts(frame["text_id"])
    wrong = labels.wrong(texts.clip(0)) | (texts < 0)
    text_ids = frame["text_id"].to_numpy(dtype=object, copy=True)
    moved = []
    for rows in frame.groupby(TRIAL, sort=False).indices.values():
        if wrong[rows].mean() <= 1 - _SURE_SHARE or labels.known[rows].sum() < _FEWEST_LABELS:
            continue
        fitting = np.flatnonzero(labels.agreement(rows) >= _SURE_SHARE)
        if len(fitting) == 1 and fitting[0] != texts[rows[0]]:
            text_ids[rows] = labels.lookup.text_ids[fitting[0]]
            moved.append(f"({name_trial(frame.drop(columns='trial_id'), rows[0])})")
    if not moved:
        return fixations
    note(f"{len(moved):,} trial(s) have the words of another text, and were given its id: {listing(moved, limit=3)}.")
    return fixations.put("text_id", pd.array(text_ids, dtype="str"))


def with_all_readers(readers: Table, fixations: Table | None) -> Table:
    """Not every reader took the tests. Those who did not get a row without scores."""
    unnamed = readers.column("reader_id").isna()
    if unnamed.any():
        note(f"{readers.label}: left out {unnamed.sum():,} row(s) of scores that name no reader.")
    readers = readers.take(~unnamed.to_numpy()).put_ids("reader_id")
    if fixations is None:
        return readers
    tracked = ids(fixations.column("reader_id"), fixations.label).drop_duplicates()
    lacking = tracked[~tracked.isin(readers.frame["reader_id"])]
    if lacking.empty:
        return readers
    note(f"{len(lacking):,} reader(s) are not in {readers.label}, and have no scores: {listing(lacking)}.")
    return readers.with_frame(pd.concat([readers.frame, lacking.to_frame("reader_id")], ignore_index=True))
