"""Joining a source's tables into a corpus. Every format ends here, so every check applies to all of them."""

from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup
from ..errors import InputError
from ..notes import note
from ..tables import first_row, fold
from .boxes import locate, put_landing
from .fixations import check_inside, check_landings, known_texts, number_fixations, shape_readers, shape_values
from .labels import align, texts_by_labels
from .loader import Loader
from .source import TEXT_IDS, Table
from .words import check_words, shape_words


def assemble(words: Table, fixations: Table | None, readers: Table | None, loader: Loader, **record: Any) -> Corpus:
    """A corpus from a table of words or texts and, if there are any, fixations that name their text."""
    from_zero = shape_words(words, fixations)
    if fixations is not None:
        shape_values(fixations)
        if fixations.has("trial_id"):
            fixations.put_ids("trial_id")
        _name_texts(fixations, words)
        number_fixations(fixations)
        _find_words(fixations, words, from_zero, loader.check_labels)
    return finish(words, fixations, readers, **record)


def finish(words: Table, fixations: Table | None, readers: Table | None, **record: Any) -> Corpus:
    """A corpus from tables that have our columns."""
    if readers is not None:
        shape_readers(readers, fixations)
    _remove_blank_areas(words, fixations)
    check_words(words.frame, words.label)
    if fixations is not None:
        check_landings(fixations, words.frame)
    return Corpus(words.frame, fixations and fixations.frame, readers and readers.frame, record)


def _name_texts(fixations: Table, words: Table) -> None:
    if fixations.has("text_id"):
        [name, *_] = fixations.parts("text_id")
        own = fold(name) in TEXT_IDS or "text_id" in fixations.chosen
        fixations.put_ids("text_id", keep_source=own and name not in words.frame)
        return
    if not ("trial_id" in fixations.frame and fixations.has("word") and fixations.has("word_index")):
        if "text_id" in fixations.chosen or words.frame["text_id"].nunique() > 1:
            fixations.require("text_id")
        fixations.put("text_id", words.frame["text_id"].iloc[np.zeros(len(fixations.frame), dtype=int)])
        return
    trials = fixations.frame.groupby(["reader_id", "trial_id"], sort=False).ngroup().to_numpy()
    fixations.put("text_id", texts_by_labels(fixations, words, trials))


def _find_words(fixations: Table, words: Table, from_zero: bool, check_labels: bool) -> None:
    lookup = WordLookup(words.frame)
    texts = known_texts(fixations, lookup, words.label)
    if not fixations.has("word_index"):
        if not fixations.has("x") or "word_index" in fixations.chosen:
            fixations.require("word_index")
        rows = locate(fixations, words, texts, [lookup.rows_of(text) for text in range(len(lookup.lengths))])
        positions = words.frame["word_index"].to_numpy()[rows]
        fixations.put("word_index", pd.arrays.IntegerArray(positions, mask=rows < 0))
        from_zero = False
    align(fixations, words.frame, texts, from_zero and not fixations.counts_positions, check_labels)
    check_inside(fixations, lookup, texts)
    put_landing(fixations, words, lookup.rows(texts, fixations.frame["word_index"].to_numpy("int64", na_value=0)))


def _remove_blank_areas(words: Table, fixations: Table | None) -> None:
    """A blank area is no word: later words move up, and a fixation on it is off the text."""
    blank = (words.frame["word"] == "").to_numpy()
    if not blank.any():
        return
    lookup = WordLookup(words.frame)
    counted = np.cumsum(~blank[lookup.order])
    before = (counted - ~blank[lookup.order])[lookup.starts]
    positions = np.empty(len(blank), dtype="int64")
    positions[lookup.order] = counted - before[lookup.text_of_row[lookup.order]]
    first = words.frame.iloc[first_row(blank)]
    if len(empty := set(lookup.text_ids) - set(words.frame["text_id"][~blank])):
        raise InputError(f"{words.label} has no text for {min(empty)}: all its words are blank. Fill them in.")
    message = (
        f"{words.label}: left out {blank.sum():,} blank word(s) or area(s), first at position {first['word_index']} of "
        f"text {first['text_id']}. The words after them are renumbered"
    )
    if fixations is not None:
        frame = fixations.frame
        rows = lookup.fixated_rows(frame)
        on_blank = (rows >= 0) & blank[rows]
        fixations.put("word_index", pd.arrays.IntegerArray(positions[rows], mask=(rows < 0) | on_blank))
        if "landing" in frame:
            fixations.put("landing", frame["landing"].mask(on_blank))
        message += f", and {on_blank.sum():,} fixation(s) on them are off the text"
    note(message + ".")
    words.put("word_index", positions, keep_source="word_index_source" not in words.frame)
    words.keep_rows(np.flatnonzero(~blank))
