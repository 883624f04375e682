"""Reading measures from plain arrays, without a loop over trials."""

import numpy as np
import pandas as pd

MEASURES = (
    "first_fixation",
    "single_fixation",
    "gaze",
    "right_bounded",
    "go_past",
    "total_time",
    "n_fixations",
    "skipped",
    "regression_in",
    "regression_out",
)


def measure(trials: np.ndarray, cells: np.ndarray, durations: np.ndarray, size: int) -> pd.DataFrame:
    """The measures of `size` cells, from fixations sorted by trial and time.

    A cell is one word or region of one trial. Cells are numbered in reading order, trial after trial, and a
    fixation off the text has cell -1. A missing duration makes every sum that includes it missing.
    """
    on_text = cells >= 0
    # The frontier is the rightmost cell so far. It is in its go-past time for as long as it stays the frontier.
    frontier = np.maximum.accumulate(cells)
    advances = np.diff(frontier, prepend=-1) > 0
    new_trial = np.diff(trials, prepend=-1) != 0
    started = _latest(advances) >= _latest(new_trial)
    in_first_run = on_text & advances[_latest(new_trial | (np.diff(cells, prepend=-2) != 0))]

    def count(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        return np.bincount(by[where], minlength=size)

    def total(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        return np.where(count(where, by) > 0, np.bincount(by[where], durations[where], minlength=size), np.nan)

    # Regressions are judged between fixations on the text, whatever lies between them. The cells of a later trial
    # are all higher, so no step from one trial to the next looks like one.
    visited = cells[on_text]
    back = np.flatnonzero(np.diff(visited) < 0)
    from_frontier = back[visited[back] == frontier[on_text][back]]

    first, fixation_count, skipped = total(advances), count(on_text), count(advances) == 0
    columns = (
        first,
        np.where(count(in_first_run) == 1, first, np.nan),
        total(in_first_run),
        total(on_text & (cells == frontier)),
        total(started, frontier),
        total(on_text),
        fixation_count,
        skipped,
        pd.arrays.BooleanArray(np.bincount(visited[back + 1], minlength=size) > 0, mask=fixation_count == 0),
        pd.arrays.BooleanArray(np.bincount(visited[from_frontier], minlength=size) > 0, mask=skipped.copy()),
    )
    return pd.DataFrame(dict(zip(MEASURES, columns, strict=True)))


def _latest(flags: np.ndarray) -> np.ndarray:
    """For each position, the last position up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))
