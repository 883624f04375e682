"""Weighted slopes and means, with standard errors that allow for both the readers and the texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..metrics import clustered_variance

LONGEST_LENGTH = 12  # in letters: longer words are too few to be matched by their exact length


class Estimate(NamedTuple):
    """A value, and how far the rows of each reader, item and trial move it, which gives its standard error."""

    value: float
    by_reader: np.ndarray
    by_item: pd.Series
    by_trial: np.ndarray
    n: int

    @property
    def std_error(self) -> float:
        """Clustered by reader and by item."""
        return _two_way_error(*map(clustered_variance, (self.by_reader, self.by_item, self.by_trial)))


def difference_error(first: Estimate, second: Estimate) -> float:
    """The standard error of the difference between two groups of readers of the same items."""
    return _two_way_error(
        of_readers=clustered_variance(first.by_reader) + clustered_variance(second.by_reader),
        of_items=clustered_variance(first.by_item.sub(second.by_item, fill_value=0)),
        of_trials=clustered_variance(first.by_trial) + clustered_variance(second.by_trial),
    )


def _two_way_error(of_readers: float, of_items: float, of_trials: float) -> float:
    """From three variances (Cameron, Gelbach and Miller, 2011), and no less than by readers or by items alone."""
    both = of_readers + of_items - of_trials
    return float(np.sqrt(np.fmax(both, np.fmax(of_readers, of_items))))


def mean(rows: pd.DataFrame, values: np.ndarray) -> Estimate:
    """The weighted mean of a value for each row."""
    weights = rows["weight"].to_numpy() / rows["weight"].sum()
    value = float(weights @ values)
    return _estimate(value, weights * (values - value), rows)


def slope(
    rows: pd.DataFrame, outcome: str, predictor: str, given: Sequence[str], matched: Sequence[str]
) -> Estimate | None:
    """A predictor's coefficient in a weighted regression with an intercept for each reader, if it has one.

    The columns in `given` enter as numbers. Those in `matched` are lengths, and each length gets its own intercept.
    """
    columns = [rows[name].to_numpy(dtype=np.float64) for name in (outcome, predictor, *given)]
    for name in matched:
        lengths = rows[name].to_numpy().clip(max=LONGEST_LENGTH)
        columns += [lengths == length for length in np.unique(lengths)[1:]]
    weights, readers = rows["weight"].to_numpy(), pd.factorize(rows["reader"])[0]
    reader_weights = np.bincount(readers, weights)
    centred = [column - (np.bincount(readers, weights * column) / reader_weights)[readers] for column in columns]
    scaled = np.column_stack(centred) * np.sqrt(weights)[:, None]

    # With the controls regressed out of both, the coefficient is a simple slope (Frisch and Waugh).
    pair, controls = scaled[:, :2], scaled[:, 2:]
    if controls.size:
        pair = pair - controls @ np.linalg.lstsq(controls.T @ controls, controls.T @ pair, rcond=1e-10)[0]
    y, x = pair.T
    if x @ x <= 1e-9 * weights.sum():
        return None
    value = float(x @ y / (x @ x))
    return _estimate(value, x * (y - value * x) / (x @ x), rows)


def _estimate(value: float, influences: np.ndarray, rows: pd.DataFrame) -> Estimate:
    def summed(cluster: str) -> pd.Series:
        codes = rows[cluster].to_numpy()
        present = np.flatnonzero(np.bincount(codes))
        return pd.Series(np.bincount(codes, influences)[present], index=present)

    return Estimate(value, summed("reader").to_numpy(), summed("item"), summed("trial").to_numpy(), len(rows))
