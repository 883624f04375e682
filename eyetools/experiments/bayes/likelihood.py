"""The Bayes factor of one coefficient, from its estimate, its standard error and its degrees of freedom."""

import math

import numpy as np

# Beyond this, t is the normal distribution for any statistic that is reported exactly.
_MOST_DF = 1e6


def log_bayes_factor(estimate: float, std_error: float, df: float | None, mean: float, sd: float) -> float:
    """The natural log of BF10, for the prior N(`mean`, `sd`) against an effect of exactly 0.

    It is the density of the estimate averaged over the prior, over its density at 0. That equals the Savage–Dickey
    ratio. The estimate's error is Student's t, or normal without `df`.

    >>> round(math.exp(log_bayes_factor(0, 1, None, 0, math.sqrt(3))), 6)
    0.5
    """
    statistic, distance, width = estimate / std_error, (estimate - mean) / std_error, sd / std_error
    if df is None or df > _MOST_DF:
        return float(_log_normal(distance, 1 + width**2) - _log_normal(statistic, 1.0))

    # t is a normal whose precision has a gamma distribution, so the prior can be integrated out exactly for each
    # precision. Everything stays a log, since the densities of a strong effect underflow.
    log_precisions = _log_precisions(df, max(abs(statistic), abs(distance)))
    log_weights = df / 2 * (log_precisions - np.expm1(log_precisions))
    variances = np.exp(-log_precisions)
    with_effect = np.logaddexp.reduce(log_weights + _log_normal(distance, variances + width**2))
    without = np.logaddexp.reduce(log_weights + _log_normal(statistic, variances))
    return float(with_effect - without)


def _log_normal(value: float, variance: float | np.ndarray) -> np.ndarray:
    """The log density, less a constant that cancels in every ratio."""
    return -(np.log(variance) + value**2 / variance) / 2


def _log_precisions(df: float, farthest: float) -> np.ndarray:
    """An even grid over the precisions that matter: from 1, down to the one that explains `farthest` as error."""
    spread = math.sqrt(2 / df)
    lowest = -math.log1p(farthest**2 / df) - 10 * spread - 50 / df
    highest = math.log1p(10 * spread + 50 / df)
    return np.arange(lowest, highest, min(spread, 1) / 3)
