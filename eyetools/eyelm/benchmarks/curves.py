"""The classic curves behind the benchmarks: plain means of the same rows, with nothing held constant."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .definitions import BENCHMARKS, cases, landings, near_landings
from .estimate import LONGEST_LENGTH, mean
from .steps import Steps

HUMAN = "human"
_FEWEST_CASES = 30  # behind a point
_NEAR, _FAR = (1, 3), (5, 7)  # launch sites, in letters
_N_ZONES = 5  # of a word with its space, so that words of different lengths share one curve
_BITS_A_CLASS, _MOST_BITS = 3, 21
_N_CLOZE_CLASSES = 5


class _Series(NamedTuple):
    """The cases of one line of a panel, with the place of each on the x axis, and its value."""

    curve: str
    name: str
    rows: pd.DataFrame
    x: pd.Series
    y: pd.Series


def curves(steps_by_model: Mapping[str, Steps], is_cloze: bool) -> pd.DataFrame:
    """A row for each point. `curve` is a benchmark's name, or `landing` for the distribution of landing positions."""
    points = []
    for model, steps in steps_by_model.items():
        for series in _all_series(steps, is_cloze):
            clusters = series.rows[["reader", "item", "trial", "weight"]]
            for x, positions in series.y.groupby(series.x.to_numpy()).indices.items():
                if len(positions) >= _FEWEST_CASES:
                    point = mean(clusters.iloc[positions], series.y.to_numpy()[positions])
                    points.append((series.curve, model, series.name, x, point.value, point.std_error, point.n))
    return pd.DataFrame(points, columns=["curve", "model", "series", "x", "value", "std_error", "n"])


def _all_series(steps: Steps, is_cloze: bool) -> Iterator[_Series]:
    classes: dict[str, Callable[[pd.Series], pd.Series]] = {
        "length": _length_class,
        "frequency": _frequency_class,
        "previous_frequency": _frequency_class,
        "predictability": _cloze_class if is_cloze else _log_probability_class,
        "launch": pd.Series.round,
    }
    for name, benchmark in BENCHMARKS.items():
        if benchmark.predictor in classes:
            rows, _ = cases(benchmark, steps)
            x = classes[benchmark.predictor](rows[benchmark.predictor])
            yield _Series(name, "all", rows, x, rows[benchmark.outcome])

    for name in ("refixation", "iovp"):
        outcome = BENCHMARKS[name].outcome
        rows = landings(steps).dropna(subset=outcome)
        zones = np.floor(_N_ZONES * (rows["letter"] + 0.5) / (rows["length"] + 1)) + 1
        yield _Series(name, "all", rows, zones, rows[outcome])

    # Words that end a clause are longer than most, so they are drawn by their length.
    rows, _ = cases(BENCHMARKS["wrap_up"], steps)
    for name, chosen in (("ends a clause", rows[rows["ends_clause"]]), ("other words", rows[~rows["ends_clause"]])):
        yield _Series("wrap_up", name, chosen, _length_class(chosen["length"]), chosen["gaze"])
    yield from _landing_distributions(near_landings(steps))


def _landing_distributions(rows: pd.DataFrame) -> Iterator[_Series]:
    for nearest, furthest in (_NEAR, _FAR):
        launched = rows[rows["launch"].between(nearest, furthest)]
        for letter in np.unique(rows["letter"]):
            x = pd.Series(letter, index=launched.index)
            name = f"launch site {nearest} to {furthest}"
            yield _Series("landing", name, launched, x, 100.0 * (launched["letter"] == letter))


def _length_class(letters: pd.Series) -> pd.Series:
    return letters.clip(upper=LONGEST_LENGTH)


def _frequency_class(zipf: pd.Series) -> pd.Series:
    return zipf.round().clip(2, 7)


def _cloze_class(cloze: pd.Series) -> pd.Series:
    return ((cloze * _N_CLOZE_CLASSES // 1).clip(upper=_N_CLOZE_CLASSES - 1) + 0.5) / _N_CLOZE_CLASSES


def _log_probability_class(bits: pd.Series) -> pd.Series:
    return (bits.clip(-_MOST_BITS, -1e-9) // _BITS_A_CLASS + 0.5) * _BITS_A_CLASS
