"""From the area that a fixation is in to its word and its landing position, by its own trial's boxes.

`pieces` is described in pieces.py. `trials` has the number of each fixation's trial, as the pieces' `layout` does.
"""

import numpy as np
import pandas as pd

from ..io import as_text, first_row
from ..messages import InputError, note
from . import letters
from .align import align
from .boxes import landings
from .fixations import name_trial, with_words_at
from .locate import locate, pixels, under
from .source import Source
from .table import Table


def on_words(
    source: Source, fixations: Table, areas: Table, pieces: pd.DataFrame, trials: np.ndarray, counts_from_one: bool
) -> Table:
    """The fixations with their `word_index` and `landing`, and without their labels.

    `counts_from_one` says that they give their area's place in the trial, and not its id.
    """
    fixations = _with_places_of_areas(source, fixations, areas, pieces, trials, counts_from_one)
    places = fixations.frame["word_index"].to_numpy("int64", na_value=0)
    first_rows = np.searchsorted(pieces["layout"], trials)
    rows = np.where(places > 0, first_rows + places - 1, -1)
    rows = _with_words_beneath(fixations, pieces, rows, trials)
    fixations = with_words_at(fixations, pieces["position"].to_numpy(), rows)
    return _with_landings(fixations, pieces, rows, source.options.box_spaces)


def _with_places_of_areas(
    source: Source, fixations: Table, areas: Table, pieces: pd.DataFrame, trials: np.ndarray, counts_from_one: bool
) -> Table:
    """The fixations with their area's place in the trial as `word_index`, checked against their labels."""
    places = pieces["word_index"].to_numpy()
    from_zero = False
    if not fixations.has("word_index"):
        if not areas.has("left"):
            fixations.require("word_index")
        fixations = with_words_at(fixations, places, locate(fixations, areas, pieces, trials, source.places_later))
    elif not counts_from_one:
        from_zero = bool((pieces["id"] == places - 1).all())
        ids_are_places = from_zero or (pieces["id"] == places).all()
        if not ids_are_places:
            fixations = with_words_at(fixations, places, _rows_by_id(fixations, areas, pieces, trials))
    # Each trial is a text of its own here, and each area a word.
    return align(fixations, pieces.assign(text_id=pieces["layout"]), trials, from_zero, source.options)


def _rows_by_id(fixations: Table, areas: Table, pieces: pd.DataFrame, trials: np.ndarray) -> np.ndarray:
    """The row of `pieces` that has each fixation's id, or -1 off the text."""
    area_ids = fixations.frame["word_index"]
    labels = as_text(fixations.column("word")).str.strip() if fixations.has("word") else None
    x, y = pixels(fixations)
    wanted = pd.DataFrame(
        {"layout": trials, "id": area_ids.to_numpy("int64", na_value=-1), "x": x, "y": y, "label": labels}
    )
    pairs = wanted.reset_index(names="fixation").merge(pieces.reset_index(names="row"), on=["layout", "id"])
    # Of an area's several boxes, the label decides; in a tie y, and then x.
    fits_label = pairs["label"] == pairs["word"]
    fits_y = pairs["y"].between(pairs["top"], pairs["bottom"])
    fits_x = pairs["x"].between(pairs["left"], pairs["right"])
    scores = 4 * fits_label + 2 * fits_y + fits_x
    best = pairs.loc[scores.groupby(pairs["fixation"]).idxmax()].set_index("fixation")["row"]
    rows = best.reindex(range(len(area_ids)), fill_value=-1).to_numpy()

    unknown = (rows < 0) & area_ids.notna()
    if unknown.any():
        row = first_row(unknown)
        raise InputError(
            f"{fixations.label}, row {row + 1}: {name_trial(fixations.frame, row)} has no area {area_ids.iloc[row]} in "
            f"{areas.label}. Export both reports with the same interest areas, and delete no rows."
        )
    return rows


def _with_words_beneath(fixations: Table, pieces: pd.DataFrame, rows: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The fixated rows, after looking by x and y for a word under each fixation that has none.

    One in an area that is no word may lie on a word beneath it. And one in the gap between two words' letters is on
    the second word, whose box takes in that gap by now.
    """
    x, y = pixels(fixations)
    in_other_area = (rows >= 0) & (pieces["position"].to_numpy()[rows] == 0)
    sought = in_other_area
    if letters.were_joined(pieces):
        sought = in_other_area | (rows < 0)
    if not sought.any():
        return rows
    of_words = pieces[pieces["position"] > 0]
    found, _ = under(of_words, trials[sought], x[sought], y[sought])
    rows = rows.copy()
    rows[sought] = np.where(found >= 0, of_words.index[found], -1)
    n_off_text = int((in_other_area & (rows < 0)).sum())
    if n_off_text:
        note(f"{fixations.label}: {n_off_text:,} fixation(s) in areas that belong to no word are off the text.")
    return rows


def _with_landings(fixations: Table, pieces: pd.DataFrame, rows: np.ndarray, box_spaces: str | None) -> Table:
    """The fixations with their landing position: letters into their piece, plus the letters of the pieces before."""
    x, _ = pixels(fixations)
    offsets = pieces["offset"].to_numpy()[rows]
    if fixations.has("landing"):
        in_piece = fixations.frame["landing"].to_numpy()
    elif letters.were_joined(pieces):
        # A fixation may lie before its letter, but not before its word's area.
        in_piece = np.maximum(letters.within(pieces, rows, x), -offsets)
    elif fixations.has("x") and pieces["start"].notna().any():
        of_words = pieces[pieces["position"] > 0]
        boxes = of_words.assign(word_index=of_words.groupby("layout").cumcount() + 1)
        in_piece, facts = landings(boxes, of_words.index.get_indexer(rows), x, box_spaces)
        fixations = fixations.with_facts(**facts)
    else:
        return fixations
    return fixations.put("landing", in_piece + np.where(rows >= 0, offsets, np.nan))
