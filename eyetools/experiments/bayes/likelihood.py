"""The Bayes factor of one coefficient, from its estimate, its standard error and its degrees of freedom."""

import math

import numpy as np

# Beyond this, t is the normal distribution for any statistic that is reported exactly.
_MOST_DF = 1e6


def log_bayes_factor(estimate: float, std_error: float, df: float | None, mean: float, sd: float) -> float:
    """The natural log of BF10, for the prior N(`mean`, `sd`) against an effect of exactly 0.

    It is the likelihood averaged over the prior, over the likelihood at 0, which equals the Savage–Dickey ratio.
    The likelihood is (1 + t² / df) ** (-df / 2), or normal without `df`. That is what a wide, flat prior on the SD
    behind the standard error leaves, as a Bayesian mixed model has on its random effects. It needs `df` above 1.

    >>> round(math.exp(log_bayes_factor(0, 1, None, 0, math.sqrt(3))), 6)
    0.5
    """
    if df is None or df > _MOST_DF:
        return float(_log_normal(estimate - mean, std_error**2 + sd**2) - _log_normal(estimate, std_error**2))
    # That likelihood is Student's t with one degree of freedom less, and a slightly larger scale.
    scale = std_error * math.sqrt(df / (df - 1))
    return _log_ratio_under_t(estimate / scale, (estimate - mean) / scale, sd / scale, df - 1)


def _log_ratio_under_t(statistic: float, distance: float, width: float, df: float) -> float:
    """The estimate lies `statistic` from 0 and `distance` from the mean of a prior whose SD is `width`."""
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
