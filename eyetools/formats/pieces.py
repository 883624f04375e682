"""From each trial's interest areas to its words.

An area is most often a word. But it may be a letter, one of a word's two boxes, or no word at all, so each is treated
as a piece of a word. `pieces` is a frame of boxes (see boxes.py) with a row for each area, and these columns:

layout
    The area's trial, from 0.
id, word_index
    The area's id in the source, and its place in its trial, from 1.
position
    The place of its word in the trial, from 1, or 0 if it belongs to no word.
spelling, offset
    What it adds to that word, and how many letters of the word come before it.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from ..io import as_text, first_row, whole_numbers
from ..messages import InputError, note, spell
from . import letters
from .boxes import boxes_of, letter_counts, measured
from .fixations import name_trial
from .overlays import laid_over
from .table import TRIAL, Table, use_column
from .words import places_in_groups


def pieces_of(areas: Table, texts: Table | None) -> tuple[Table, pd.DataFrame]:
    """The areas in order of trial and id, and their pieces. Areas that are letters are joined as in `texts`."""
    areas.require("word")
    trials = areas.groups(TRIAL)
    if areas.has("word_index"):
        area_ids = whole_numbers(areas.column("word_index"), areas.label).to_numpy()
    else:
        area_ids = pd.Series(trials).groupby(trials).cumcount().to_numpy() + 1
    order = np.lexsort((area_ids, trials))
    areas, trials, area_ids = areas.take(order), trials[order], area_ids[order]
    places = places_in_groups(trials)
    areas = areas.put("word", as_text(areas.column("word")).fillna("").str.strip()).put("word_index", places)
    pieces = boxes_of(areas, trials).assign(id=area_ids)

    # An id may come again for a further box of the same area, which then lies after the first.
    repeats_id = (places > 1) & (np.diff(area_ids, prepend=0) == 0)
    lies_further_on = (pieces["line"].diff() > 0) | (pieces["start"] >= pieces["end"].shift())
    duplicates = repeats_id & ~lies_further_on
    if duplicates.any():
        row = first_row(duplicates)
        raise InputError(
            f"{areas.label}, row {order[row] + 1}: {name_trial(areas.frame, row)} has area {area_ids[row]} twice. "
            f"Export one interest period, or tell the trials apart with {use_column('trial_id')}."
        )
    if letters.are_letters(pieces["word"], texts):
        return areas, letters.joined(areas, pieces, texts)
    if letters.are_single(pieces["word"]):
        note(f"{areas.label}: the areas are single characters, so each counts as a word. {spell('words')} joins them.")
    return areas, _pieces_of_words(areas, pieces, repeats_id)


def _pieces_of_words(areas: Table, pieces: pd.DataFrame, is_further_box: np.ndarray) -> pd.DataFrame:
    """The pieces, where the areas are words and not letters."""
    is_overlay = laid_over(pieces)
    _note_odd_areas(areas, pieces, is_overlay, is_further_box)
    begins_word = pd.Series(~is_further_box & ~is_overlay)
    positions = begins_word.groupby(pieces["layout"]).cumsum().mask(is_overlay, 0)
    pieces = pieces.assign(position=positions, spelling=pieces["word"], offset=0.0)
    return _with_further_boxes(pieces, is_further_box) if is_further_box.any() else pieces


def _note_odd_areas(areas: Table, pieces: pd.DataFrame, is_overlay: np.ndarray, is_further_box: np.ndarray) -> None:
    labels = pieces["word"]
    if is_overlay.any():
        note(
            f"{areas.label}: {is_overlay.sum():,} area(s), such as {labels[is_overlay].iloc[0]!r}, lie over other "
            f"words' areas, and are not words. To measure such a span, use {spell('regions')}."
        )
    if is_further_box.any():
        note(
            f"{areas.label}: {is_further_box.sum():,} box(es) have the id of the box before, and are one area with it."
        )
    if labels[~is_overlay].str.contains(r"\S\s+\S").any():
        note(f"{areas.label}: some interest areas hold several words. Each area counts as one word, with one row.")
    word_ids = pieces["id"][~is_overlay]
    after_gap = word_ids.groupby(pieces["layout"]).diff().fillna(word_ids) > 1
    if after_gap.any():
        note(
            f"{areas.label}: the areas' ids have gaps, first in {name_trial(areas.frame, after_gap.idxmax())}. The "
            "areas are taken as the whole text; if rows were deleted, word features will be wrong."
        )


def _with_further_boxes(pieces: pd.DataFrame, is_further_box: np.ndarray) -> pd.DataFrame:
    """The spelling and offset of each box of an area that has several.

    Each box may have its own part of the label. Or each has the whole label, and then the offsets are unknown.
    """
    labels = pieces["word"]
    repeats_label = is_further_box & (labels == labels.shift())
    has_whole_label = repeats_label | repeats_label.shift(-1, fill_value=False)
    # A space parts the boxes' labels, unless the first ends in a hyphen.
    space_before = np.where(labels.shift().str.endswith("-", na=False), "", " ")
    has_space_after = np.roll(space_before == " ", -1)
    sizes = pd.Series(letter_counts(labels) + has_space_after)
    offsets = sizes.groupby([pieces["layout"], pieces["position"]]).cumsum() - sizes
    spellings = labels.mask(is_further_box, space_before + labels).mask(repeats_label, "")
    return pieces.assign(spelling=spellings, offset=offsets.mask(has_whole_label))


def without_wordless_trials(
    areas: Table, pieces: pd.DataFrame, fixations: Table | None
) -> tuple[Table, pd.DataFrame, Table | None]:
    """Leave out the trials whose letters make no known words."""
    wordless = (pieces.groupby("layout")["position"].transform("max") == 0).to_numpy()
    if not wordless.any():
        return areas, pieces, fixations
    if fixations is not None:
        wordless_trials = pd.MultiIndex.from_frame(areas.frame[TRIAL][wordless])
        fixation_trials = pd.MultiIndex.from_frame(fixations.frame[TRIAL])
        fixations = fixations.take(~fixation_trials.isin(wordless_trials))
    pieces = pieces[~wordless].reset_index(drop=True)
    return areas.take(~wordless), pieces.assign(layout=pd.factorize(pieces["layout"])[0]), fixations


def joined_words(areas: Table, pieces: pd.DataFrame) -> tuple[Table, pd.DataFrame]:
    """A row for each word of each trial, and the words' boxes. A word on two lines has the box of its first."""
    if (pieces["position"] == pieces["word_index"]).all():
        return areas, pieces
    pieces = pieces[pieces["position"] > 0]
    begins_word = (pieces["position"].diff() != 0) | (pieces["layout"].diff() != 0)
    starts = np.flatnonzero(begins_word)
    spellings = pieces["spelling"].tolist()
    spans = pairwise([*starts, len(pieces)])
    words = pd.array(["".join(spellings[start:stop]).strip() for start, stop in spans], "str")

    word_numbers = begins_word.cumsum()
    on_later_line = pieces["line"] > pieces["line"].groupby(word_numbers).transform("first")
    by_word = pieces[~on_later_line].groupby(word_numbers)
    boxes = by_word.agg({"layout": "first", "left": "min", "right": "max", "top": "min", "bottom": "max"})
    positions = pieces["position"].to_numpy()[starts]
    boxes = measured(boxes.reset_index(drop=True).assign(word_index=positions, word=words))
    first_areas = areas.take(pieces.index[starts])
    return first_areas.put("word", words).put("word_index", boxes["word_index"]), boxes
