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
    removed = [sample.cell, *(unit for unit in units if _most_have_both(unit, sample.is_slower))]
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
    for unit in units:
        part = _clustered(scores, weights, unit, removed)
        n_in_condition = [len(np.unique(unit[side])) for side in (sample.is_slower, ~sample.is_slower)]
        if part is None or min(n_in_condition) < 2:
            return None
        parts.append(part)

    # Few units can make a clustered variance too small by chance. It is never truly below that of independent rows.
    independent = (residuals**2).sum(axis=0) / n_free * (weights @ weights)
    variance = np.max([independent, *(part.variance for part in parts)], axis=0)
    if sample.item is not None:
        trial, _, _ = _crossed(sample.reader, sample.item)
        counted_twice = (_sums(scores, trial) ** 2).sum(axis=0)
        variance = np.maximum(variance, parts[0].variance + parts[1].variance - counted_twice)
    variance = np.maximum(variance, _TINY**2)

    # Satterthwaite's rule would give many degrees of freedom just when a few units happen to agree.
    df = min(part.df for part in parts)
    each_alone = 2 * stdtr(df, -np.abs(np.where(np.abs(gap) > _TINY, gap, 0)) / np.sqrt(variance))
    at_times = np.minimum(2 * _allowing_for_all(each_alone[:-1], residuals[:, :-1]), 1)
    return GapTest(time, gap[:-1], at_times, float(gap[-1]), min(2 * float(each_alone[-1]), 1.0))


def _sums(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column) for column in values.T])


def _crossed(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's combination of two groups, numbered from 0; and the two groups of each combination."""
    n_second = second.max() + 1
    combinations, codes = np.unique(first * n_second + second, return_inverse=True)
    return codes, combinations // n_second, combinations % n_second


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
    scores: np.ndarray, weights: np.ndarray, unit: np.ndarray, removed: list[np.ndarray]
) -> _ClusteredVariance | None:
    """The variance of the gaps over readers or over items; None if one of them alone decides a gap.

    A unit's residuals are too small by its leverage: its part in the gap, and in the means that were `removed`. They
    are scaled up for that, and the degrees of freedom down.
    """
    squares = np.bincount(unit, weights**2)
    share = squares / squares.sum()
    counts = share > _TINY
    in_means = []
    for group in removed:
        combination, of_unit, of_group = _crossed(unit, group)
        in_means.append(np.bincount(of_unit, np.bincount(combination, weights) ** 2 / np.bincount(group)[of_group]))
    leverage = share[counts] + np.max(in_means, axis=0)[counts] / squares[counts]
    if leverage.max() > 1 - 1e-6:
        return None
    # Units that weigh more than others make the sample worth fewer.
    influence = share[counts] / (1 - leverage)
    n_effective = influence.sum() ** 2 / (influence @ influence)
    df = max(1.0, float(n_effective * (1 - np.average(leverage, weights=influence))))
    return _ClusteredVariance(1 / (1 - leverage) @ _sums(scores, unit)[counts] ** 2, df)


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
