"""The reading measures as arithmetic on arrays: first passes, go-past times and regressions of all trials at once.

A cell is one word or region of one trial. Cells are numbered in reading order, trial after trial.
"""

import numpy as np
import pandas as pd


def measure_cells(trials: np.ndarray, cells: np.ndarray, durations: np.ndarray, n_cells: int) -> pd.DataFrame:
    """A row of measures for each cell, from each fixation's trial, cell and duration, sorted by trial and time.

    A fixation off the text has cell -1. A missing duration makes every sum that includes it missing. The column
    `entry` has the position of the fixation that begins the cell's first pass, or -1.
    """
    on_text = cells >= 0
    starts_trial = np.diff(trials, prepend=-1) != 0
    # The frontier is the rightmost cell so far. It is in its go-past time for as long as it stays the frontier.
    frontier = np.maximum.accumulate(cells)
    starts_first_pass = np.diff(frontier, prepend=-1) > 0
    # Until a trial's first fixation on the text, the frontier is still that of the trial before.
    has_reached_text = _latest(starts_first_pass) >= _latest(starts_trial)
    # A run is the fixations on one cell in a row.
    starts_run = starts_trial | (np.diff(cells, prepend=-2) != 0)
    in_first_pass = on_text & starts_first_pass[_latest(starts_run)]
    run_number = pd.Series(starts_run).groupby(cells).cumsum().to_numpy()

    def count(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        return np.bincount(by[where], minlength=n_cells)

    def total(where: np.ndarray, by: np.ndarray = cells) -> np.ndarray:
        sums = np.bincount(by[where], durations[where], minlength=n_cells)
        return np.where(count(where, by) > 0, sums, np.nan)

    # Regressions are judged between fixations on the text, whatever lies between them. The cells of a later trial
    # are all higher, so no step from one trial to the next looks like one.
    visited = cells[on_text]
    regressions = np.flatnonzero(np.diff(visited) < 0)
    from_frontier = regressions[visited[regressions] == frontier[on_text][regressions]]
    regressed_into = np.bincount(visited[regressions + 1], minlength=n_cells) > 0
    regressed_from = np.bincount(visited[from_frontier], minlength=n_cells) > 0

    first_fixation = total(starts_first_pass)
    n_fixations = count(on_text)
    n_in_first_pass = count(in_first_pass)
    skipped = count(starts_first_pass) == 0
    is_rereading = on_text & ~in_first_pass
    was_reread = count(is_rereading) > 0
    entry = np.full(n_cells, -1)
    entry[cells[starts_first_pass]] = np.flatnonzero(starts_first_pass)
    return pd.DataFrame(
        {
            "first_fixation": first_fixation,
            "single_fixation": np.where(n_in_first_pass == 1, first_fixation, np.nan),
            "gaze": total(in_first_pass),
            "right_bounded": total(on_text & (cells == frontier)),
            "go_past": total(has_reached_text, by=frontier),
            "total_time": total(on_text),
            "n_fixations": n_fixations,
            "skipped": skipped,
            "regression_in": pd.arrays.BooleanArray(regressed_into, mask=n_fixations == 0),
            "regression_out": pd.arrays.BooleanArray(regressed_from, mask=skipped.copy()),
            "refixated": pd.arrays.BooleanArray(n_in_first_pass > 1, mask=skipped.copy()),
            "second_pass": total(on_text & (run_number == 2)),
            "rereading": np.where(was_reread, total(is_rereading), np.where(n_fixations > 0, 0, np.nan)),
            "reread": pd.arrays.BooleanArray(was_reread, mask=n_fixations == 0),
            "entry": entry,
        }
    )


def _latest(flags: np.ndarray) -> np.ndarray:
    """For each position, the last position up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))
