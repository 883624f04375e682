"""Survival curves, and Reingold and Sheridan's (2014) two estimates of the point at which they part."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from .pairs import PairedTimes

N_RESAMPLES = 1000
# The procedure for individual readers: the times drawn from each condition, the run of ranks that makes a point, and
# the share of resamples in which a reader needs one.
N_DRAWN = 1200
RUN_OF_RANKS = 100
LEAST_SHARE = 0.5
# The confidence-interval procedure: the gap between the curves that makes a point, and for how many ms it must hold.
LEAST_GAP = 0.015
RUN_OF_MS = 5

# Resamples are made in batches of about this many numbers, which bounds the memory.
_BATCH = 500_000
_ROUNDING = 1e-9


class DivergencePoint(NamedTuple):
    """A point in ms with its 95% interval, NaN where there is none.

    `n` readers went into it, and it was found in this `share` of the resamples, or of the readers.
    """

    point: float
    conf_low: float
    conf_high: float
    n: int
    share: float


class SurvivalCurves(NamedTuple):
    """The mean of readers' shares of times longer than each whole ms in `time`. Each holds until the next."""

    time: np.ndarray
    faster: np.ndarray
    slower: np.ndarray


def survival_curves(sample: PairedTimes) -> SurvivalCurves:
    """Both curves, at 0 and wherever either falls."""
    time, step = _steps(sample.times)
    weights = _weights(sample)
    curves = [
        _survival(step[chosen], weights[None, chosen], len(time))[0].round(12)
        for chosen in (~sample.is_slower, sample.is_slower)
    ]
    return SurvivalCurves(time, *curves)


def _steps(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whole ms at which a curve can change, and at which of them each time has ended.

    A curve is flat between these, so they give what bins of 1 ms would, however long the times are.
    """
    ends = np.ceil(times)
    time = np.union1d([0], ends)
    return time, np.searchsorted(time, ends)


def _weights(sample: PairedTimes) -> np.ndarray:
    """Each time's part in its condition's curve, where every reader counts the same."""
    counts = sample.counts()
    condition = sample.is_slower.astype(int)
    return 1 / (counts[sample.reader, condition] * (counts > 0).sum(axis=0)[condition])


def _survival(step: np.ndarray, weights: np.ndarray, n_steps: int) -> np.ndarray:
    """For each row of weights, the sum of those whose times last beyond each step."""
    places = step + n_steps * np.arange(len(weights))[:, None]
    ended = np.bincount(places.ravel(), weights.ravel(), len(weights) * n_steps).reshape(-1, n_steps).cumsum(axis=1)
    return ended[:, -1:] - ended


def _batches(width: int) -> list[int]:
    """How many resamples of `width` numbers each batch has."""
    size = max(1, _BATCH // width)
    return [min(size, N_RESAMPLES - start) for start in range(0, N_RESAMPLES, size)]


def _summary(points: np.ndarray, n_readers: int) -> DivergencePoint:
    """The median and the middle 95% of the resamples that gave a point."""
    found = points[~np.isnan(points)]
    if not len(found):
        return DivergencePoint(math.nan, math.nan, math.nan, n_readers, 0)
    point, low, high = np.quantile(found, [0.5, 0.025, 0.975]).tolist()
    return DivergencePoint(point, low, high, n_readers, len(found) / len(points))


# The confidence-interval procedure


def group_point(sample: PairedTimes, seed: int) -> DivergencePoint:
    """The confidence-interval procedure: where the mean curves part, in resample after resample."""
    random = np.random.default_rng(seed)
    time, step = _steps(sample.times)
    signed = np.where(sample.is_slower, 1, -1) * _weights(sample)
    points = []
    for size in _batches(len(step)):
        if sample.within_readers:
            drawn = _drawn_within(2 * sample.reader + sample.is_slower, size, random)
        else:
            # Groups differ by the luck of who is in them, which resampling each reader's times would not show.
            conditions_had = (sample.counts() > 0) @ np.array([1, 2])
            drawn = _drawn_within(conditions_had, size, random)[:, sample.reader]
        points.append(first_lasting_gap(time, _survival(step, drawn * signed, len(time))))
    return _summary(np.concatenate(points), len(sample.reader_ids))


def _drawn_within(group: np.ndarray, n_resamples: int, random: np.random.Generator) -> np.ndarray:
    """How often each member is drawn in each resample, when every group is resampled to its own size."""
    members = np.argsort(group, kind="stable")
    sizes = np.bincount(group)
    starts = sizes.cumsum() - sizes
    offsets = (random.random((n_resamples, len(group))) * sizes[group]).astype(int)
    places = members[starts[group] + offsets] + len(group) * np.arange(n_resamples)[:, None]
    return np.bincount(places.ravel(), minlength=places.size).reshape(places.shape)


def first_lasting_gap(time: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """For each row of gaps between two curves, the first ms of the first run that is wide enough for long enough.

    >>> gaps = np.array([[0, 0.02, 0, 0.02, 0.03, 0], [0, 0.02, 0.01, 0, -0.2, 0]])
    >>> first_lasting_gap(np.array([0, 100, 104, 150, 152, 155]), gaps).tolist()
    [150.0, nan]
    """
    is_wide = gaps[:, :-1] >= LEAST_GAP - _ROUNDING  # after the last step both curves are at 0
    run_start = np.maximum.accumulate(np.where(is_wide, 0, time[1:]), axis=1)
    is_long = is_wide & (time[1:] - run_start >= RUN_OF_MS)
    points = np.where(is_long, run_start, np.inf).min(axis=1, initial=np.inf)
    return np.where(np.isfinite(points), points, np.nan)


# The procedure for individual readers


def reader_points(sample: PairedTimes, seed: int) -> list[DivergencePoint]:
    """Each reader's own point. Their draws follow from their id, so that no reader's point depends on another's."""
    points = []
    for reader, name in enumerate(sample.reader_ids):
        random = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
        faster, slower = sample.of_reader(reader)
        values = np.union1d(faster, slower)
        found = []
        for size in _batches(len(values)):
            ranks = [_last_ranks(times, values, size, random) for times in (faster, slower)]
            found.append(first_run_of_ranks(values, *ranks))
        points.append(_summary(np.concatenate(found), 1))
    return points


def _last_ranks(times: np.ndarray, values: np.ndarray, n_resamples: int, random: np.random.Generator) -> np.ndarray:
    """For each resample, how many of its draws are at most each of `values`. That is all there is to a sorted one."""
    own, counts = np.unique(times, return_counts=True)
    drawn = np.zeros((n_resamples, len(values)), dtype=int)
    drawn[:, np.searchsorted(values, own)] = random.multinomial(N_DRAWN, counts / len(times), n_resamples)
    return drawn.cumsum(axis=1)


def first_run_of_ranks(values: np.ndarray, faster: np.ndarray, slower: np.ndarray) -> np.ndarray:
    """For each resample, the mean of the two times at the first rank of a run in which the slower one is the longer.

    `faster` and `slower` count the draws that are at most each of `values`. At the ranks above `slower[j]` and up to
    `faster[j]`, the faster time is at most `values[j]` and the slower is not. Runs are those spans, joined.

    >>> first_run_of_ranks(np.array([100, 200, 300]), np.array([[50, 700, 1200]]), np.array([[60, 500, 1200]]))
    array([250.])
    """
    end_of_earlier_span = np.pad(faster[:, :-1], ((0, 0), (1, 0)))
    ranks_before_run = np.maximum.accumulate(np.where(slower > end_of_earlier_span, slower, 0), axis=1)
    is_long = faster - ranks_before_run >= RUN_OF_RANKS
    before = np.take_along_axis(ranks_before_run, is_long.argmax(axis=1)[:, None], axis=1)
    means = (values[(faster > before).argmax(axis=1)] + values[(slower > before).argmax(axis=1)]) / 2
    return np.where(is_long.any(axis=1), means, np.nan)


def is_reliable(reader: DivergencePoint) -> bool:
    """Whether a reader had a point often enough to count."""
    return reader.share >= LEAST_SHARE


def mean_point(readers: list[DivergencePoint]) -> DivergencePoint:
    """The procedure for individual readers: the mean of the points that count, with its t interval."""
    from scipy.special import stdtrit  # slow to import

    points = np.array([reader.point for reader in readers if is_reliable(reader)])
    n = len(points)
    mean = float(points.mean()) if n else math.nan
    margin = float(stdtrit(n - 1, 0.975) * points.std(ddof=1) / math.sqrt(n)) if n > 1 else math.nan
    return DivergencePoint(mean, float(np.maximum(mean - margin, 0)), mean + margin, n, n / len(readers))
