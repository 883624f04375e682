"""Joining a source's tables into a corpus. Every format ends in `finish`, so its checks apply to all of them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup, layout_column
from ..io import first_row, fold
from ..messages import InputError, note, tell
from ..names import TEXT_NAMES
from .align import align, texts_by_labels
from .boxes import boxes_of, laid_over, landings, locate, pixels
from .fixations import (
    drop_needless_trial_id,
    known_texts,
    number_fixations,
    one_eye,
    shape_readers,
    shape_values,
    with_sound_landings,
)
from .source import Source
from .table import Table
from .words import by_condition, check_words, shape_words, shared_item_condition, with_marked_regions

_SURE_SHARE = 0.95


def assemble(
    source: Source,
    words: Table,
    fixations: Table | None,
    readers: Table | None,
    *,
    keep_trial_id: bool = True,
    counts_from_one: bool = False,
    **record: Any,
) -> Corpus:
    """A corpus from a table of words or texts and, if there are any, fixations that name their text.

    Without `keep_trial_id`, that column stays only if someone read a text twice. `counts_from_one` says that the
    fixations' word indices do, whatever the words' are.
    """
    condition = shared_item_condition(words)
    words, from_zero = shape_words(by_condition(words, condition), source.options.region_marker)
    lookup = WordLookup(words.frame)
    boxes = boxes_of(words.take(lookup.order), lookup.text_of_row[lookup.order]).set_axis(lookup.order)
    # A word's place in a saved corpus is settled, also where its box lies over others.
    over = laid_over(boxes) if words.has("left", "top") and not source.was_checked else np.zeros(len(boxes), dtype=bool)
    if fixations is not None:
        fixations = shape_values(one_eye(by_condition(fixations, condition), source.options.eye))
        fixations = fixations.put_ids("trial_id") if fixations.has("trial_id") else fixations
        one_reading = source.was_checked or "trial_id" in source.chosen
        fixations = number_fixations(_name_texts(fixations, words), one_reading)
        fixations = _find_words(source, fixations, words, boxes[~over], from_zero and not counts_from_one)
        fixations = fixations if keep_trial_id else drop_needless_trial_id(fixations)
    if over.any():
        note(f"{words.label}: {over.sum():,} area(s) lie over other words' areas, and are treated as blank.")
        words = words.put("word", words.frame["word"].mask(words.frame.index.isin(boxes.index[over]), ""))
    return finish(source, words, fixations, readers, **record)


def finish(source: Source, words: Table, fixations: Table | None, readers: Table | None, **record: Any) -> Corpus:
    """A corpus from tables that have our columns."""
    readers = readers and shape_readers(readers, fixations)
    words, fixations = _without_blanks(with_marked_regions(words, source.options.region_marker), fixations)
    check_words(words.frame, words.label)
    words = _with_lines(words, fixations)
    if fixations is not None:
        fixations = with_sound_landings(fixations, words.frame)
    record = {**words.facts, **(fixations.facts if fixations else {}), **record}
    corpus = Corpus(words.frame, fixations and fixations.frame, readers and readers.frame, record)
    return with_lines_of_fixations(corpus, layout_column(fixations.frame, "line")) if fixations else corpus


def _name_texts(fixations: Table, words: Table) -> Table:
    if fixations.has("text_id"):
        [name, *_] = fixations.parts("text_id")
        own = fold(name) in TEXT_NAMES or "text_id" in fixations.chosen
        return fixations.put_ids("text_id", keep_source=own and name not in words.frame)
    if "trial_id" in fixations.frame and fixations.has("word", "word_index"):
        return fixations.put("text_id", texts_by_labels(fixations, words))
    if "text_id" in fixations.chosen or words.frame["text_id"].nunique() > 1:
        fixations.require("text_id")
    return fixations.put("text_id", words.frame["text_id"].iloc[np.zeros(len(fixations.frame), dtype=int)])


def _find_words(source: Source, fixations: Table, words: Table, boxes: pd.DataFrame, from_zero: bool) -> Table:
    """Give each fixation its word and its landing position. The index of `boxes` is their rows in `words`."""
    lookup = WordLookup(words.frame)
    texts = known_texts(fixations, lookup, words.label)
    if not fixations.has("word_index"):
        rows = locate(fixations, words, boxes, texts, source.places_later)
        positions = pd.arrays.IntegerArray(boxes["word_index"].to_numpy()[rows], mask=rows < 0)
        fixations, from_zero = fixations.put("word_index", positions), False
    fixations = align(fixations, words.frame, texts, from_zero, source.options)
    if fixations.has("landing") or not fixations.has("x") or boxes["start"].isna().all():
        return fixations
    rows = boxes.index.get_indexer(lookup.fixated_rows(fixations.frame))
    found, facts = landings(boxes, rows, pixels(fixations)[0], source.options.box_spaces)
    return fixations.put("landing", found).with_facts(**facts)


def _without_blanks(words: Table, fixations: Table | None) -> tuple[Table, Table | None]:
    """A blank area is no word: later words move up, and a fixation on it is off the text."""
    blank = (words.frame["word"] == "").to_numpy()
    if not blank.any():
        return words, fixations
    lookup = WordLookup(words.frame)
    if len(empty := set(lookup.text_ids) - set(words.frame["text_id"][~blank])):
        raise InputError(f"{words.label} has no text for {min(empty)}: all its words are blank. Fill them in.")
    positions = np.zeros(len(blank), dtype="int64")
    positions[~blank] = WordLookup(words.frame[~blank]).positions()
    first = words.frame.iloc[first_row(blank)]
    message = (
        f"{words.label}: left out {blank.sum():,} blank word(s) or area(s), first at position {first['word_index']} of "
        f"text {first['text_id']}. The words after them are renumbered"
    )
    if fixations is not None:
        rows = lookup.fixated_rows(fixations.frame)
        on_blank = (rows >= 0) & blank[rows]
        fixations = fixations.put("word_index", pd.arrays.IntegerArray(positions[rows], mask=(rows < 0) | on_blank))
        if "landing" in fixations.frame:
            fixations = fixations.put("landing", fixations.frame["landing"].mask(on_blank))
        message += f", and {on_blank.sum():,} fixation(s) on them are off the text"
    note(message + ".")
    words = words.put("word_index", positions, keep_source="word_index_source" not in words.frame)
    return words.take(~blank), fixations


def _with_lines(words: Table, fixations: Table | None) -> Table:
    """The words with their `line`: the source's own if it can be a line on the screen, or else from the boxes."""
    if "line_eyetools" in words.frame or "other_layouts" in words.frame:
        return words
    lookup, given = WordLookup(words.frame), layout_column(words.frame, "line")
    texts, own = lookup.text_of_row[lookup.order], not np.isnan(given).all()
    if own and _are_lines(pd.Series(given[lookup.order]), texts):
        return words
    if own:
        note(f"{words.label}: line does not count up within each text, so it is not taken as the line on the screen.")
    lines = boxes_of(words.take(lookup.order), texts)["line"].set_axis(lookup.order).sort_index()
    return add_layout(words, fixations, line=lines) if own or lines.notna().any() else words


def _are_lines(values: pd.Series, texts: np.ndarray) -> bool:
    """Lines are whole numbers that never fall, but to start a page. A number for each whole text is something else."""
    steps = values.groupby(texts).diff()
    falls = (steps < 0) & (values > values.min())
    return not ((values % 1 > 0).any() or falls.any()) and ((steps > 0).any() or values.max() <= 1)


def add_layout(words: Table, fixations: Table | None, **columns: pd.Series) -> Table:
    """Add the words' line or edges, under names that no column of the words or of the fixations has."""
    for name, values in columns.items():
        values = values.astype("Int64" if values.hasnans else "int64") if name == "line" else values
        words = words.add(f"{name}_eyetools" if fixations and name in fixations.frame else name, values)
    return words


def with_lines_of_fixations(corpus: Corpus, heights: np.ndarray) -> Corpus:
    """Find the words' lines from the line, or the top of the area, that each fixation has.

    A word that no one fixated is on its neighbours' line. A text gets lines only if its readers all saw the same.
    """
    if np.isnan(heights).all() or {"line", "line_eyetools"} & set(corpus.words):
        return corpus
    lookup = WordLookup(corpus.words)
    seen = pd.DataFrame({"row": lookup.fixated_rows(corpus.require_fixations("Finding lines")), "height": heights})
    seen = seen[seen["row"] >= 0].dropna()
    usual = seen.value_counts().reset_index().drop_duplicates("row").set_index("row")["height"]
    agreed = (seen["height"] == seen["row"].map(usual)).groupby(lookup.text_of_row[seen["row"]]).mean()
    texts = lookup.text_of_row[lookup.order]
    by_text = usual.reindex(lookup.order).groupby(texts)
    before, after = by_text.ffill(), by_text.bfill()
    lines = before.fillna(after).groupby(texts).rank(method="dense")
    doubtful = (before < after) | (before > after) | (lines.groupby(texts).diff() < 0)
    lines = lines.mask(doubtful.groupby(texts).transform("any") | ~(agreed.reindex(texts) >= _SURE_SHARE).to_numpy())
    if not lines.max() > 1:
        return corpus
    known = lines.notna().groupby(texts).all()
    tell(f"The lines of {known.sum():,} of {len(known):,} texts follow from those of the fixations.")
    return replace(corpus, words=add_layout(Table(corpus.words, ""), None, line=lines.sort_index()).frame)
