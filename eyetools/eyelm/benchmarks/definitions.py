"""The benchmarks' definitions, and their sizes for humans and for simulated readers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .estimate import Estimate, difference_error, slope
from .steps import Steps

TOLERANCE = 1 / 3  # of the humans' size
_FEWEST_CASES = 100
_FEWEST_WORDS = 10  # on each side of a contrast
# In letters. Landing positions are customarily taken from these words and launch sites (McConkie et al., 1988).
_SHORTEST, _LONGEST, _FURTHEST_LAUNCH = 4, 8, 7
_LEXICAL = ("frequency", "context")
_NO_LANDINGS = ("letter", "there are no landing positions")
_NO_DURATIONS = ("first_fixation", "there are no durations")
_NO_FREQUENCIES = ("frequency", "there is no list of frequencies for this language")
# For an outcome or a predictor, the column that it comes from, and what the data lack if that has no values.
_SOURCES = {
    **dict.fromkeys(["launch", "at_start", "at_centre"], _NO_LANDINGS),
    **dict.fromkeys(["gaze", "first_fixation"], _NO_DURATIONS),
    **dict.fromkeys(["frequency", "previous_frequency"], _NO_FREQUENCIES),
    "predictability": ("predictability", "no language model reads these texts, and the words have no column cloze"),
}


def _plain_gazes(steps: Steps) -> pd.DataFrame:
    return steps.gazes[steps.gazes["is_plain"]]


def _plain_skips(steps: Steps) -> pd.DataFrame:
    return steps.skips[steps.skips["is_plain"]]


def _plain_or_final(steps: Steps) -> pd.DataFrame:
    gazes = steps.gazes
    return gazes[(gazes["is_plain"] | gazes["ends_clause"]) & (gazes["length"] > 0)]


def landings(steps: Steps) -> pd.DataFrame:
    """First fixations on words of middling length, with `offset` in letters from the word's centre."""
    rows = _plain_gazes(steps)
    rows = rows[rows["length"].between(_SHORTEST, _LONGEST) & rows["letter"].between(0, rows["length"])]
    offset = rows["letter"] - (rows["length"] + 1) / 2
    return rows.assign(offset=offset, at_start=rows["letter"] <= 1, at_centre=offset.abs() <= 1)


def near_landings(steps: Steps) -> pd.DataFrame:
    """The `landings` from near launch sites."""
    rows = landings(steps)
    return rows[rows["launch"].between(1, _FURTHEST_LAUNCH)]


def _start_or_centre(steps: Steps) -> pd.DataFrame:
    rows = landings(steps)
    return rows[rows["at_start"] | rows["at_centre"]]


def _edge_or_centre(steps: Steps) -> pd.DataFrame:
    rows = landings(steps)
    return rows[rows["at_start"] | rows["at_centre"] | (rows["letter"] == rows["length"])]


class Benchmark(NamedTuple):
    """The slope of `outcome` on `predictor` in some `rows`, with `given` and `matched` as for `estimate.slope`."""

    label: str
    unit: str
    rows: Callable[[Steps], pd.DataFrame]
    outcome: str
    predictor: str
    given: tuple[str, ...] = ()
    matched: tuple[str, ...] = ("length",)


BENCHMARKS = {
    "gaze_length": Benchmark("Gaze: length", "ms a letter", _plain_gazes, "gaze", "length", _LEXICAL, matched=()),
    "gaze_frequency": Benchmark("Gaze: frequency", "ms a Zipf", _plain_gazes, "gaze", "frequency", ("context",)),
    "gaze_predictability": Benchmark(
        "Gaze: predictability", "ms{step}", _plain_gazes, "gaze", "predictability", ("frequency",)
    ),
    "skip_length": Benchmark("Skipping: length", "% a letter", _plain_skips, "skipped", "length", _LEXICAL, matched=()),
    "skip_frequency": Benchmark("Skipping: frequency", "% a Zipf", _plain_skips, "skipped", "frequency", ("context",)),
    "skip_predictability": Benchmark(
        "Skipping: predictability", "%{step}", _plain_skips, "skipped", "predictability", ("frequency",)
    ),
    "spillover": Benchmark(
        "Spillover of frequency",
        "ms a Zipf",
        _plain_gazes,
        "gaze",
        "previous_frequency",
        _LEXICAL,
        matched=("length", "previous_length"),
    ),
    "launch_site": Benchmark("Landing by launch site", "letters a letter", near_landings, "offset", "launch"),
    "refixation": Benchmark("Refixation: start - centre", "%", _start_or_centre, "refixated", "at_start"),
    "iovp": Benchmark("IOVP: centre - edges", "ms", _edge_or_centre, "first_fixation", "at_centre"),
    # A word's surprisal includes that of its punctuation, so holding it constant would remove part of the effect.
    "wrap_up": Benchmark("Wrap-up", "ms", _plain_or_final, "gaze", "ends_clause", ("frequency",)),
}


def compare(humans: Steps, simulated: Mapping[str, Steps], words: pd.DataFrame) -> pd.DataFrame:
    """A row for each benchmark and model, with the humans' size beside the simulated one."""
    rows = []
    for name, benchmark in BENCHMARKS.items():
        observed = _measure(benchmark, humans)
        for model, steps in simulated.items():
            row = {"benchmark": name, "model": model, "unit": _unit_of(benchmark, words)}
            rows.append(row | _beside(observed, _measure(benchmark, steps)))
    numbers = ["human", "human_std_error", "simulated", "simulated_std_error", "difference", "difference_std_error"]
    counts = ["ratio", "same_sign", "within_a_third", "human_n", "simulated_n", "left_out"]
    table = pd.DataFrame(rows, columns=["benchmark", "model", "unit", *numbers, *counts])
    flags = dict.fromkeys(["same_sign", "within_a_third"], "boolean")
    return table.astype({"human_n": "Int64", "simulated_n": "Int64", "left_out": "string", **flags})


def _unit_of(benchmark: Benchmark, words: pd.DataFrame) -> str:
    """The benchmark's unit. Predictability is a cloze probability, or else a log probability in bits."""
    return benchmark.unit.format(step=", cloze 0 to 1" if "cloze" in words else " a bit")


def _beside(human: Estimate | str, simulated: Estimate | str) -> dict[str, object]:
    if isinstance(human, str):
        return {"left_out": human}
    row: dict[str, object] = {"human": human.value, "human_std_error": human.std_error, "human_n": human.n}
    if isinstance(simulated, str):
        return row | {"left_out": f"in the simulation, {simulated}"}
    difference = simulated.value - human.value
    return row | {
        "simulated": simulated.value,
        "simulated_std_error": simulated.std_error,
        "simulated_n": simulated.n,
        "difference": difference,
        "difference_std_error": difference_error(simulated, human),
        "ratio": simulated.value / human.value if human.value else np.nan,
        "same_sign": simulated.value * human.value > 0,
        "within_a_third": abs(difference) <= TOLERANCE * abs(human.value),
    }


def cases(benchmark: Benchmark, steps: Steps) -> tuple[pd.DataFrame, list[str]]:
    """The rows that a benchmark is measured on, and those of its `given` columns that most of the rows have."""
    rows = benchmark.rows(steps)
    given = [name for name in benchmark.given if rows[name].notna().mean() > 0.5]
    return rows.dropna(subset=[benchmark.outcome, benchmark.predictor, *given]), given


def _measure(benchmark: Benchmark, steps: Steps) -> Estimate | str:
    """A benchmark's size, or the reason that these steps cannot give it."""
    for name in (benchmark.predictor, benchmark.outcome):
        if name in _SOURCES:
            column, lack = _SOURCES[name]
            if len(steps.gazes) and steps.gazes[column].isna().all():
                return lack
    rows, given = cases(benchmark, steps)
    if len(rows) < _FEWEST_CASES:
        return f"there are fewer than {_FEWEST_CASES} cases"
    predictor = rows[benchmark.predictor]
    if predictor.dtype == bool:
        n_words = min(rows["word"][predictor].nunique(), rows["word"][~predictor].nunique())
        if n_words < _FEWEST_WORDS:
            return f"one side of the contrast has fewer than {_FEWEST_WORDS} words"
    estimate = slope(rows, benchmark.outcome, benchmark.predictor, given, benchmark.matched)
    return "the predictor does not vary apart from the others" if estimate is None else estimate
