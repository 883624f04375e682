"""The observed means of a design's cells, with errors for comparing the cells that the same readers saw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def cell_means(
    table: pd.DataFrame, cells: Sequence[str], measures: Sequence[str], over: str, pooled: bool
) -> pd.DataFrame:
    """The rows of `describe`, from a table whose measures are floats. `over` is the column of readers, or of items."""
    return pd.concat([_measure_means(table, list(cells), name, over, pooled) for name in measures], ignore_index=True)


def _measure_means(table: pd.DataFrame, cells: list[str], measure: str, over: str, pooled: bool) -> pd.DataFrame:
    keys = [table[name] for name in cells]
    by_reader = table[measure].groupby([*keys, table[over]], dropna=False).agg(["mean", "count"])
    if cells:
        cell_numbers = by_reader.groupby(level=cells, dropna=False).ngroup().to_numpy()
    else:
        cell_numbers = np.zeros(len(by_reader), dtype=int)
    by_reader["within"] = _within_readers(by_reader["mean"], cell_numbers, over)

    by_cell = by_reader.groupby(cell_numbers)
    means = by_cell["mean"].agg(mean="mean", std_dev="std", std_error="sem", n="count")
    means["n_obs"] = by_cell["count"].sum()
    means["within_error"] = by_cell["within"].sem()
    if pooled:
        observations = table[measure].groupby(keys or np.zeros(len(table)), dropna=False)
        means[["mean", "std_dev", "std_error"]] = observations.agg(["mean", "std", "sem"]).to_numpy()

    levels = by_reader.index.to_frame(index=False)[cells].set_axis(cell_numbers)
    means = levels[~levels.index.duplicated()].sort_index().join(means.drop(columns=cells, errors="ignore"))
    return means.assign(measure=measure)[["measure", *means]]


def _within_readers(means: pd.Series, cell_numbers: np.ndarray, over: str) -> pd.Series:
    """Readers' means less their cell's mean and their own level, enlarged by Morey's factor.

    With every cell filled, their standard error is Cousineau and Morey's. Taking out the cells' means first keeps a
    reader who lacks a cell from being shifted by that cell's effect.
    """
    residuals = means - means.groupby(cell_numbers).transform("mean")
    # Where there are both regions and conditions, the conditions are compared in each region apart.
    has_both = "region" in means.index.names and means.index.nlevels > 2 and over != "region"
    by_reader = residuals.groupby(level=[over, "region"] if has_both else [over], dropna=False)
    n_cells = by_reader.transform("count")
    morey_factor = np.sqrt(n_cells / (n_cells - 1).where(n_cells > 1))
    return (residuals - by_reader.transform("mean")) * morey_factor
