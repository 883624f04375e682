"""What a fixation report says of itself: its values, the boxes of the fixated areas, and the texts in its variables."""

import numpy as np
import pandas as pd

from ..corpus import EDGES, constant_within
from ..io import as_text, find_column, numbers
from ..messages import InputError, note
from . import letters
from .boxes import landings, measured
from .dataviewer_reports import FIXATED_AREA
from .fixations import shape_values
from .locate import pixels
from .table import TRIAL, Table

_BLINK_MARKS = ("NONE", "BEFORE", "AFTER", "BOTH")
_RECTANGLE = r"RECTANGLE, (?P<left>[-\d.]+), (?P<top>[-\d.]+), (?P<right>[-\d.]+), (?P<bottom>[-\d.]+)"


def shape_report(fixations: Table) -> Table:
    """Read the columns that need no other table."""
    frame = fixations.frame
    has_times = find_column(frame, "CURRENT_FIX_START") and find_column(frame, "CURRENT_FIX_END")
    if has_times and not fixations.has("duration"):
        raise InputError(
            f"{fixations.label} has no CURRENT_FIX_DURATION, and start and end times leave out the last sample. "
            "Export the report again with that column."
        )
    return shape_values(_with_lists_of_areas(_without_shifted_pixels(fixations)))


def _without_shifted_pixels(fixations: Table) -> Table:
    """CELER has rows whose later columns are shifted, which shows as a blink mark in the place of an edge."""
    frame = fixations.frame
    left = find_column(frame, f"{FIXATED_AREA}LEFT")
    if not left:
        return fixations
    shifted = as_text(frame[left]).isin(_BLINK_MARKS)
    if not shifted.any():
        return fixations
    note(f"{fixations.label}: {shifted.sum():,} row(s) have a blink mark as {left}, so their pixels are left out.")
    columns = [left, find_column(frame, f"{FIXATED_AREA}RIGHT"), *fixations.parts("x")]
    mended = {name: numbers(frame[name].mask(shifted), fixations.label) for name in columns if name}
    return fixations.with_frame(frame.assign(**mended))


def _with_lists_of_areas(fixations: Table) -> Table:
    """Use the column that lists all the areas of a fixation, such as `[ ]`, `[ 10]` and `[ 108, 293]`."""
    name = find_column(fixations.frame, "CURRENT_FIX_INTEREST_AREAS")
    if not name:
        return fixations
    lists = as_text(fixations.frame[name]).fillna("")
    if not fixations.has("word_index"):
        fixations = fixations.put("word_index", lists.str.extract(r"(\d+)", expand=False))
    n_in_several = int(lists.str.contains(",", regex=False).sum())
    if n_in_several:
        note(
            f"{fixations.label}: interest areas overlap, and {n_in_several:,} fixation(s) lie in more than one. Each "
            "counts for one word only, whereas Data Viewer's own measures credit it to all."
        )
    return fixations


def fixated_edges(fixations: Table) -> pd.DataFrame | None:
    """The edges of each fixation's area, if the report has them."""
    frame = fixations.frame
    edges = pd.DataFrame(index=frame.index)
    for edge in EDGES:
        name = find_column(frame, FIXATED_AREA + edge)
        edges[edge] = frame[name] if name else np.nan
    shapes = find_column(frame, f"{FIXATED_AREA}DATA")
    if shapes and edges["right"].isna().all():
        edges = as_text(frame[shapes]).str.extract(_RECTANGLE)
    if edges["right"].isna().all():
        return None
    return edges.apply(numbers, label=fixations.label)


def with_landings_in(fixations: Table, edges: pd.DataFrame, by_letter: bool, box_spaces: str | None) -> Table:
    """The fixations with their landing positions, from the `fixated_edges` alone."""
    if fixations.has("landing") or not fixations.has("x", "word", "word_index"):
        return fixations
    fixated = edges.assign(
        layout=fixations.groups(TRIAL),
        word_index=fixations.frame["word_index"].to_numpy("int64", na_value=-1),
        word=as_text(fixations.column("word")).fillna(""),
    )
    keys = ["layout", "word_index", "left"]  # `left` tells the boxes of one area apart
    has_box = (fixated["word_index"] >= 0) & (fixated["left"] < fixated["right"])
    boxes = measured(fixated[has_box].drop_duplicates(keys).sort_values(["layout", "word_index"]))
    if boxes.empty:
        return fixations
    rows = pd.MultiIndex.from_frame(boxes[keys]).get_indexer(pd.MultiIndex.from_frame(fixated[keys]))
    x, _ = pixels(fixations)
    if by_letter:
        return fixations.put("landing", letters.within(boxes, rows, x))
    letters_in, facts = landings(boxes, rows, x, box_spaces, whole=False)
    return fixations.put("landing", letters_in).with_facts(**facts)


def sentence_column(fixations: Table) -> str | None:
    """The variable that holds each trial's whole text: the one with the fixated words, or else one named like it."""
    named = fixations.parts("text")
    shares = _shares_of_labels_held(fixations)
    if shares:
        best = max(shares, key=lambda name: (shares[name], name in named))
        if shares[best] >= 0.8:
            return best
    return named[0] if named else None


def _shares_of_labels_held(fixations: Table) -> dict[str, float]:
    """For each variable of the trials that is text, the share of some 500 fixated words that are among its words."""
    frame = fixations.frame
    if not (fixations.has("word") and "word_index" in frame):
        return {}
    on_text = np.flatnonzero(frame["word_index"].notna())
    if not len(on_text):
        return {}
    sample = on_text[:: 1 + len(on_text) // 500]
    labels = as_text(fixations.column("word")).fillna("").iloc[sample].tolist()
    trials = fixations.groups(TRIAL)
    shares = {}
    for name in frame.columns.difference([*TRIAL, *fixations.parts("word")], sort=False):
        if not pd.api.types.is_numeric_dtype(frame[name]) and constant_within(frame[name], trials):
            texts = as_text(frame[name]).fillna("").iloc[sample]
            held = [label in text.split() for label, text in zip(labels, texts, strict=True)]
            shares[name] = float(np.mean(held))
    return shares
