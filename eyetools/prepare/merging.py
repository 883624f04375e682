"""Adding short fixations to their neighbours: on the same word, or within a distance."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..corpus import layout_column
from ..io import find_column, numbers
from ..ledger import Step
from ..measures import letter_areas
from ..messages import InputError, spell
from .remaining import RemainingFixations


class MergeDistance(NamedTuple):
    """How far away a neighbour may be."""

    size: float
    unit: Literal["letters", "degrees"]


def merge_on_same_word(fixations: RemainingFixations, ms: float) -> None:
    """Add each short fixation to the one before it if that is on the same word, or else to the one after."""
    words = fixations.values("word_index")
    durations, stretches = fixations.durations, fixations.stretches()
    merged = np.zeros(len(words), dtype=bool)
    previous = -1  # the last fixation before this one that was not merged away
    for place in np.flatnonzero(durations < ms).tolist():
        if place == 0 or not merged[place - 1]:
            previous = place - 1
        if durations[place] >= ms:  # the one before was added to it
            continue
        for neighbour in (previous, place + 1):
            is_adjacent = 0 <= neighbour < len(words) and stretches[neighbour] == stretches[place]
            if is_adjacent and words[neighbour] == words[place]:
                durations[neighbour] += durations[place]
                merged[place] = True
                break
    fixations.drop(merged, Step("merge_short", ms=ms), f"under {ms:g} ms, adding each to a neighbour")


def merge_nearby(
    fixations: RemainingFixations,
    ms: float,
    distance: MergeDistance,
    pixels_per_degree: float | None,
    inclusive: bool = False,
) -> None:
    """Add each short fixation to the one before or after it, if that is near and not short: the longer, if both are.

    With `inclusive`, a fixation of exactly `ms` is short too.
    """
    durations = fixations.durations
    is_short = durations <= ms if inclusive else durations < ms
    in_degrees = distance.unit == "degrees"
    gaps = _gaps_in_degrees(fixations, pixels_per_degree) if in_degrees else _gaps_in_letters(fixations)
    next_is_adjacent = np.diff(fixations.stretches()) == 0
    changes_line = np.abs(np.diff(_of_fixated_area(fixations, "line"))) > 0
    next_is_near = (gaps <= distance.size + 1e-9) & next_is_adjacent & ~changes_line

    # The durations of each fixation's two neighbours. One that cannot take it counts as 0.
    long_durations = np.where(is_short, 0, np.nan_to_num(durations))
    before = np.append(0, np.where(next_is_near, long_durations[:-1], 0))
    after = np.append(np.where(next_is_near, long_durations[1:], 0), 0)
    merged = is_short & (np.maximum(before, after) > 0)
    neighbours = np.arange(len(durations)) + np.where(before >= after, -1, 1)
    np.add.at(durations, neighbours[merged], durations[merged])

    settings = {"distance": distance.size, "unit": distance.unit, "inclusive": inclusive}
    bound = "up to" if inclusive else "under"
    description = f"{bound} {ms:g} ms, adding each to a neighbour within {distance.size:g} {distance.unit}"
    fixations.drop(merged, Step("merge_nearby", ms=ms, settings=settings), description)


def _gaps_in_letters(fixations: RemainingFixations) -> np.ndarray:
    """The letters from each fixation to the next. There is no such distance off the text."""
    if "landing" not in fixations.table or fixations.table["landing"].isna().all():
        raise InputError(
            "A distance in letters needs landing positions: a column landing, or x and the words' boxes. "
            f"Without {spell('merge_within')}, short fixations are merged within a word."
        )
    letters = _of_fixated_area(fixations, "start") + fixations.values("landing")
    return np.abs(np.diff(letters))


def _gaps_in_degrees(fixations: RemainingFixations, pixels_per_degree: float | None) -> np.ndarray:
    """The horizontal angle from each fixation to the next."""
    table = fixations.table
    x = layout_column(table, "x")
    if np.isnan(x).all():
        raise InputError("A distance in degrees needs each fixation's x in pixels. Export it, or merge by letters.")
    scale = pixels_per_degree or _recorded_scale(table)[fixations.rows][:-1]
    return np.abs(np.diff(x[fixations.rows])) / scale


def _recorded_scale(table: pd.DataFrame) -> np.ndarray:
    """The pixels in a degree at each fixation. Where the tracker left that out, the reader's median stands in."""
    remedy = f"Give it as in {spell('pixels_per_degree', 40)}"
    column = find_column(table, "pixels_per_degree") or find_column(table, "CURRENT_FIX_X_RESOLUTION")
    if column is None:
        raise InputError(
            f"A distance in degrees needs the screen's scale. {remedy}, or export CURRENT_FIX_X_RESOLUTION from Data "
            "Viewer."
        )
    scale = numbers(table[column], "The fixations")
    scale = scale.where(scale > 0)
    scale = scale.fillna(scale.groupby(table["reader_id"]).transform("median"))
    if scale.isna().any():
        reader = table["reader_id"][scale.isna()].iloc[0]
        raise InputError(
            f"A distance in degrees needs the screen's scale, and reader {reader} has no {column}. {remedy}."
        )
    return scale.to_numpy()


def _of_fixated_area(fixations: RemainingFixations, column: str) -> np.ndarray:
    """A column of `letter_areas`, for each fixation. It is missing off the text."""
    areas, rows = letter_areas(fixations.corpus)
    return np.where(rows >= 0, areas[column].to_numpy()[rows], np.nan)[fixations.rows]
