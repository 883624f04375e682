"""How good predictions are, with intervals over readers.

Readers are compared only within a fold, since each fold's model has a level of its own, and only within a cell of the
factors that are held constant. Every measure comes with its value when each reader in turn is left out: the jackknife.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

from .target import Target

# The jackknife sees a reader only as a test case, but each also teaches the other folds. Where there is nothing to
# predict, that can double the variance, and a plain interval would make false findings.
_VARIANCE_FACTOR = 2
_FEWEST_READERS = 6


class Jackknifed(NamedTuple):
    """A measure of all the readers, and its values without each."""

    estimate: float
    without_each: np.ndarray

    def minus(self, other: "Jackknifed") -> "Jackknifed":
        """The paired difference."""
        return Jackknifed(self.estimate - other.estimate, self.without_each - other.without_each)


class Scale(NamedTuple):
    """A scale on which a bounded measure has no bounds: the way there, its derivative, and the way back."""

    there: Callable[[float], float]
    derivative: Callable[[float], float]
    back: Callable[[np.ndarray], np.ndarray]


PLAIN = Scale(lambda x: x, lambda x: 1.0, lambda x: x)
_SHARE = Scale(logit, lambda x: 1 / (x * (1 - x)), expit)
SCALES = {
    "auroc": _SHARE,
    "balanced_accuracy": _SHARE,
    "r": Scale(np.arctanh, lambda x: 1 / (1 - x**2), np.tanh),
    "r_squared": Scale(lambda x: -np.log(1 - x), lambda x: 1 / (1 - x), lambda x: 1 - np.exp(-x)),
    "mae": Scale(np.log, lambda x: 1 / x, np.exp),
}


def interval(measure: Jackknifed, scale: Scale = PLAIN) -> tuple[float, float]:
    """The 95% interval. There is none for very few readers, or if no reader matters, as for an AUROC of 1."""
    values = measure.without_each
    n = len(values)
    if n < _FEWEST_READERS or not np.isfinite([measure.estimate, *values]).all() or np.ptp(values) < 1e-12:
        return np.nan, np.nan
    error = np.sqrt(_VARIANCE_FACTOR * (n - 1) * values.var())
    estimate = np.float64(measure.estimate)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        margin = stats.t.ppf(0.975, n - 1) * error * scale.derivative(estimate)
        low, high = scale.back(scale.there(estimate) + np.array([-margin, margin]))
    return (float(low), float(high)) if np.isfinite(margin) else (np.nan, np.nan)


@dataclass(frozen=True)
class Cases:
    """Some rows to predict, each a trial or a reader. Readers, folds and cells are numbered from 0.

    `cells` are those of the folds crossed with the factors that are held constant, and `amounts` the other variables.
    `baseline` is the prediction of a score that uses no reading.
    """

    readers: np.ndarray
    folds: np.ndarray
    cells: np.ndarray
    amounts: np.ndarray
    observed: np.ndarray
    baseline: np.ndarray | None

    @classmethod
    def of(cls, rows: pd.DataFrame, target: Target) -> "Cases":
        """From rows with `fold`, `reader_id` and `observed`, and for a score `baseline`."""
        cells = rows.groupby([rows["fold"], rows["reader_id"].map(target.held.cells)]).ngroup()
        amounts = target.held.amounts.loc[rows["reader_id"]].to_numpy(dtype=np.float64)
        return cls(
            readers=pd.factorize(rows["reader_id"])[0],
            folds=pd.factorize(rows["fold"])[0],
            cells=cells.to_numpy(),
            amounts=amounts - amounts.mean(axis=0),
            observed=rows["observed"].to_numpy(),
            baseline=None if target.is_group else rows["baseline"].to_numpy(),
        )

    def measures(self, predicted: np.ndarray) -> dict[str, Jackknifed]:
        """By name: for a group `auroc` and `balanced_accuracy`, and for a score `r`, `r_squared` and `mae`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.baseline is None:
                predicted = self._without_amounts(predicted)
                # The AUROC of a yes or a no is the mean of its sensitivity and its specificity.
                return {"auroc": self._auroc(predicted), "balanced_accuracy": self._auroc(1.0 * (predicted > 0.5))}
            errors = predicted - self.observed
            unexplained = self._sums(errors**2) / self._sums((self.baseline - self.observed) ** 2)
            return {
                "r": self._correlation(predicted),
                "r_squared": _jackknifed(1 - unexplained),
                "mae": _jackknifed(self._sums(np.abs(errors)) / self._sums(np.ones(len(errors)))),
            }

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """The sum over all rows, and then the sum without each reader."""
        own = np.bincount(self.readers, values)
        return own.sum() - np.append(0, own)

    def _design(self) -> np.ndarray:
        return np.column_stack([np.eye(self.cells.max() + 1)[self.cells], self.amounts])

    def _without_amounts(self, predicted: np.ndarray) -> np.ndarray:
        """The predictions less their slopes on the amounts, as those are within the two groups."""
        n_amounts = self.amounts.shape[1]
        if not n_amounts:
            return predicted
        slopes, *_ = np.linalg.lstsq(np.column_stack([self.observed, self._design()]), predicted)
        return predicted - self.amounts @ slopes[-n_amounts:]

    def _auroc(self, predicted: np.ndarray) -> Jackknifed:
        """The mean over folds of the share of pairs, one of each group, that are in the right order. A tie is half."""
        rows = pd.DataFrame({"cell": self.cells, "group": self.observed, "predicted": predicted})
        of_cell, of_group = rows.groupby("cell")["predicted"], rows.groupby(["cell", "group"])["predicted"]
        # For each row: its pairs with the other group, and in how many of them it is the higher.
        pairs = (of_cell.transform("size") - of_group.transform("size")).to_numpy()
        higher = (of_cell.rank() - of_group.rank()).to_numpy()
        right = np.where(self.observed == 1, higher, pairs - higher)

        def by_fold(values: np.ndarray) -> np.ndarray:
            own = np.zeros((self.readers.max() + 2, self.folds.max() + 1))
            np.add.at(own, (self.readers + 1, self.folds), values)
            return own.sum(axis=0) / 2 - own  # each pair was counted from both of its ends

        n_pairs = by_fold(pairs)
        shares = np.where(n_pairs > 0, by_fold(right) / n_pairs, 0)
        return _jackknifed(shares.sum(axis=1) / (n_pairs > 0).sum(axis=1))

    def _correlation(self, predicted: np.ndarray) -> Jackknifed:
        """Pearson's r, given the cells and the amounts."""
        pair = np.column_stack([self.observed, predicted])
        columns = np.column_stack([pair - pair.mean(axis=0), self._design()])
        products = columns.T @ columns
        values = [_partial_r(products)]
        for rows in pd.Series(self.readers).groupby(self.readers).indices.values():
            values.append(_partial_r(products - columns[rows].T @ columns[rows]))
        return _jackknifed(np.array(values))


def _partial_r(products: np.ndarray) -> float:
    """The correlation of the first two columns given the rest, from the sums of their products."""
    slopes, *_ = np.linalg.lstsq(products[2:, 2:], products[2:, :2])
    left = products[:2, :2] - products[:2, 2:] @ slopes
    if (np.diag(left) <= 1e-12 * np.diag(products)[:2]).any():
        return np.nan
    return float(np.clip(left[0, 1] / np.sqrt(left[0, 0] * left[1, 1]), -1, 1))


def _jackknifed(values: np.ndarray) -> Jackknifed:
    return Jackknifed(float(values[0]), values[1:])
