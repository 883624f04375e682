"""Joining a source's tables into a corpus. Every format ends in `finish`, so its checks apply to all of them."""

from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup, layout_column
from ..io import first_row, fold
from ..messages import InputError, note
from ..names import TEXT_NAMES
from .align import align, texts_by_labels
from .boxes import boxes_of, landings
from .fixation_order import number_fixations
from .fixations import (
    drop_needless_trial_id,
    known_texts,
    one_eye,
    shape_readers,
    shape_values,
    with_sound_landings,
    with_words_at,
)
from .locate import locate, pixels
from .markers import with_marked_regions
from .overlays import laid_over
from .source import Source
from .table import Table
from .word_lines import with_lines, with_lines_of_fixations
from .words import by_condition, check_words, shape_words, shared_item_condition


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
    fixations' word indices do, whatever the words' are. The other keywords go into the corpus's record.
    """
    condition = shared_item_condition(words)
    words, from_zero = shape_words(by_condition(words, condition), source.options.region_marker)
    lookup = WordLookup(words.frame)
    boxes = boxes_of(words.take(lookup.order), lookup.text_of_row[lookup.order]).set_axis(lookup.order)
    # The words of a saved corpus are settled, also where a box lies over others.
    if words.has("left", "top") and not source.was_checked:
        is_overlay = laid_over(boxes)
    else:
        is_overlay = np.zeros(len(boxes), dtype=bool)

    if fixations is not None:
        fixations = _in_trials(source, by_condition(fixations, condition), words)
        fixations = _on_words(source, fixations, words, boxes[~is_overlay], from_zero and not counts_from_one)
        if not keep_trial_id:
            fixations = drop_needless_trial_id(fixations)
    if is_overlay.any():
        note(f"{words.label}: {is_overlay.sum():,} area(s) lie over other words' areas, and are treated as blank.")
        overlay_rows = words.frame.index.isin(boxes.index[is_overlay])
        words = words.put("word", words.frame["word"].mask(overlay_rows, ""))
    return finish(source, words, fixations, readers, **record)


def finish(source: Source, words: Table, fixations: Table | None, readers: Table | None, **record: Any) -> Corpus:
    """A corpus from tables that have our columns."""
    readers_frame = shape_readers(readers, fixations).frame if readers else None
    words = with_marked_regions(words, source.options.region_marker)
    words, fixations = _without_blanks(words, fixations)
    check_words(words.frame, words.label)
    words = with_lines(words, fixations)
    if fixations is None:
        return Corpus(words.frame, None, readers_frame, {**words.facts, **record})
    fixations = with_sound_landings(fixations, words.frame)
    corpus = Corpus(words.frame, fixations.frame, readers_frame, {**words.facts, **fixations.facts, **record})
    return with_lines_of_fixations(corpus, layout_column(fixations.frame, "line"))


def _in_trials(source: Source, fixations: Table, words: Table) -> Table:
    """The fixations of one eye, each with its reader, its text and its place in its trial."""
    fixations = shape_values(one_eye(fixations, source.options.eye))
    if fixations.has("trial_id"):
        fixations = fixations.put_ids("trial_id")
    fixations = _with_text_ids(fixations, words)
    return number_fixations(fixations, one_reading=source.was_checked or "trial_id" in source.chosen)


def _with_text_ids(fixations: Table, words: Table) -> Table:
    if fixations.has("text_id"):
        # A column such as `item` is a variable of the experiment too. It stays, unless the words have it already.
        name = fixations.parts("text_id")[0]
        is_variable = fold(name) in TEXT_NAMES or "text_id" in fixations.chosen
        return fixations.put_ids("text_id", keep_source=is_variable and name not in words.frame)
    if "trial_id" in fixations.frame and fixations.has("word", "word_index"):
        return fixations.put("text_id", texts_by_labels(fixations, words))
    if "text_id" in fixations.chosen or words.frame["text_id"].nunique() > 1:
        fixations.require("text_id")
    only_text = words.frame["text_id"].iloc[:1]
    return fixations.put("text_id", only_text.repeat(len(fixations.frame)))


def _on_words(source: Source, fixations: Table, words: Table, boxes: pd.DataFrame, from_zero: bool) -> Table:
    """Give each fixation its word and its landing position. The index of `boxes` is their rows in `words`."""
    lookup = WordLookup(words.frame)
    texts = known_texts(fixations, lookup, words.label)
    if not fixations.has("word_index"):
        rows = locate(fixations, words, boxes, texts, source.places_later)
        fixations = with_words_at(fixations, boxes["word_index"].to_numpy(), rows)
        from_zero = False
    fixations = align(fixations, words.frame, texts, from_zero, source.options)
    if fixations.has("landing") or not fixations.has("x") or boxes["start"].isna().all():
        return fixations
    rows = boxes.index.get_indexer(lookup.fixated_rows(fixations.frame))
    x, _ = pixels(fixations)
    letters_in, facts = landings(boxes, rows, x, source.options.box_spaces)
    return fixations.put("landing", letters_in).with_facts(**facts)


def _without_blanks(words: Table, fixations: Table | None) -> tuple[Table, Table | None]:
    """Leave out blank areas, which are no words: later words move up, and a fixation on one is off the text."""
    blank = (words.frame["word"] == "").to_numpy()
    if not blank.any():
        return words, fixations
    lookup = WordLookup(words.frame)
    blank_texts = set(lookup.text_ids) - set(words.frame["text_id"][~blank])
    if blank_texts:
        raise InputError(f"{words.label} has no text for {min(blank_texts)}: all its words are blank. Fill them in.")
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
        fixations = with_words_at(fixations, positions, np.where(on_blank, -1, rows))
        if "landing" in fixations.frame:
            fixations = fixations.put("landing", fixations.frame["landing"].mask(on_blank))
        message += f", and {on_blank.sum():,} fixation(s) on them are off the text"
    note(message + ".")
    words = words.put("word_index", positions, keep_source="word_index_source" not in words.frame)
    return words.take(~blank), fixations
