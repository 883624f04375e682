"""Whether two survival curves differ at all, for other readers and other items too.

Both procedures return a point for curves that differ only by chance, so this test decides what may be claimed. At
each of some times, whether a value outlasts it is regressed on the condition. The standard error is clustered by
reader and by item. Half of the error rate goes to the mean of those gaps, which best finds a shift of the whole
curve, and half to the largest, which finds a difference in one part of it and says by when the curves have parted.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .pairs import PairedTimes

# The curves are compared at these quantiles of both conditions' times together.
QUANTILES = np.linspace(0.05, 0.95, 19)
_N_SIMULATED = 40_000
_MOST_SWEEPS = 500
_TINY = 1e-9


class GapTest(NamedTuple):
    """At each `time`, and on average: the slower curve less the faster.

    The p values are two-sided, and each allows for all the others.
    """

    time: np.ndarray
    gap: np.ndarray
    p_values: np.ndarray
    mean_gap: float
    p_of_mean: float

    @property
    def p_value(self) -> float:
        """The p value of the whole curves."""
        return min(float(self.p_values.min()), self.p_of_mean)


class _ClusteredVariance(NamedTuple):
    variance: np.ndarray
    df: float


def gap_test(sample: PairedTimes) -> GapTest | None:
    """The test, or None if the condition cannot be told from a single reader or item, or from another factor."""
    from scipy.special import stdtr  # slow to import

    time = np.unique(np.quantile(sample.times, QUANTILES, method="lower"))
    time = time[time < sample.times.max()]
    units = [sample.reader] if sample.item is None else [sample.reader, sample.item]
    # Where a unit has both conditions, its own speed is no part of the error. Elsewhere it is.
    has_both = [_most_have_both(unit, sample.is_slower) for unit in units]
    removed = [sample.cell, *(unit for unit, both in zip(units, has_both, strict=True) if both)]
    centred = _without_means(np.column_stack([sample.is_slower, sample.times[:, None] > time]), removed)
    condition = centred[:, 0]
    n_free = len(condition) - 2 - sum(int(group.max()) for group in removed)
    if not len(time) or n_free < 1 or condition @ condition < 1e-6:
        return None

    outlasts = np.column_stack([centred[:, 1:], centred[:, 1:].mean(axis=1)])
    weights = condition / (condition @ condition)
    gap = weights @ outlasts
    residuals = outlasts - np.outer(condition, gap)
    scores = weights[:, None] * residuals
    parts = []
    for unit, both in zip(units, has_both, strict=True):
        part = _clustered(scores, weights, unit, None if both else sample.cell)
        if part is None:
            return None
        parts.append(part)

    # Few units can make a clustered variance too small by chance. It is never truly below that of independent rows.
    independent = (residuals**2).sum(axis=0) / n_free * (weights @ weights)
    variance = np.max([independent, *(part.variance for part in parts)], axis=0)
    if sample.item is not None:
        trial = np.unique(sample.reader * (sample.item.max() + 1) + sample.item, return_inverse=True)[1]
        counted_twice = (_sums(scores, trial) ** 2).sum(axis=0)
        variance = np.maximum(variance, parts[0].variance + parts[1].variance - counted_twice)
    variance = np.maximum(variance, _TINY**2)

    # Satterthwaite's degrees of freedom, kept between those of the fewer units and of the more.
    df = variance**2 / np.maximum(sum(part.variance**2 / part.df for part in parts), _TINY**5)
    df = np.clip(df, min(part.df for part in parts), max(part.df for part in parts))
    each_alone = 2 * stdtr(df, -np.abs(np.where(np.abs(gap) > _TINY, gap, 0)) / np.sqrt(variance))
    at_times = np.minimum(2 * _allowing_for_all(each_alone[:-1], residuals[:, :-1]), 1)
    return GapTest(time, gap[:-1], at_times, float(gap[-1]), min(2 * float(each_alone[-1]), 1.0))


def _sums(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column) for column in values.T])


def _most_have_both(unit: np.ndarray, is_slower: np.ndarray) -> bool:
    share = np.bincount(unit, is_slower) / np.bincount(unit)
    return bool(((share > 0) & (share < 1)).mean() > 0.5)


def _without_means(values: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
    """The residuals from an intercept for every group. Crossed groups are swept out in turn until nothing changes."""
    values = np.array(values, dtype=float, order="F")
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for group in groupings:
            means = _sums(values, group) / np.bincount(group)[:, None]
            values -= means[group]
            largest = max(largest, float(np.abs(means).max()))
        if largest < _TINY:
            break
    return values


def _clustered(
    scores: np.ndarray, weights: np.ndarray, unit: np.ndarray, cell: np.ndarray | None
) -> _ClusteredVariance | None:
    """The variance of the gaps over readers or over items. `cell` is given if the condition is between them.

    A unit's residuals are too small by its own part in the fit, its leverage, and are scaled up for that.
    """
    share = np.bincount(unit, weights**2) / (weights @ weights)
    leverage = share
    if cell is not None:
        cell_size = np.bincount(cell)[cell]
        n_units = len(share)
        in_own_cell = np.bincount(cell * n_units + unit)[cell * n_units + unit]
        leverage = share + np.bincount(unit, in_own_cell / cell_size) / np.bincount(unit)
        n_in_condition = [len(np.unique(unit[side])) for side in (weights > _TINY, weights < -_TINY)]
        if min(n_in_condition) < 2:
            return None
    counts = share > _TINY
    if (leverage[counts] > 1 - 1e-6).any():
        return None
    scale = np.where(counts, 1 / np.maximum(1 - leverage, _TINY), 0)
    # Units that weigh more than others make the sample worth fewer.
    influence = share * scale
    n_effective = influence.sum() ** 2 / (influence @ influence)
    df = max(1.0, n_effective - (1 if cell is None else 2))
    return _ClusteredVariance(scale @ _sums(scores, unit) ** 2, df)


def _allowing_for_all(p_values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The chance that any of the times would have so small a p value, given how they are correlated."""
    from scipy.special import ndtri  # slow to import

    covariance = residuals.T @ residuals + _TINY * np.eye(len(p_values))
    scale = np.sqrt(np.diag(covariance))
    root = np.linalg.cholesky(covariance / np.outer(scale, scale) + _TINY * np.eye(len(p_values)))
    largest = np.sort(np.abs(root @ _normal_draws()[: len(p_values)]).max(axis=0))
    n_as_large = _N_SIMULATED - np.searchsorted(largest, -ndtri(p_values / 2))
    # Bonferroni's bound takes over where the chance is too small to simulate.
    return np.clip((n_as_large + 1) / (_N_SIMULATED + 1), p_values, np.minimum(len(p_values) * p_values, 1))


@cache
def _normal_draws() -> np.ndarray:
    """These only work out an integral. They are always the same, so that no seed can change a verdict."""
    return np.random.default_rng(0).standard_normal((len(QUANTILES), _N_SIMULATED))
