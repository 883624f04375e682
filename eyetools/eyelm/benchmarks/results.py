"""One corpus's benchmarks and curves together, and the benchmarks as lines of text."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from ..data import Scanpath
from .curves import HUMAN, curves
from .definitions import BENCHMARKS, compare
from .steps import steps_of

_CLEAR = 2  # standard errors from 0


class Benchmarked(NamedTuple):
    """The tables of `compare` and of `curves`."""

    sizes: pd.DataFrame
    curves: pd.DataFrame


def benchmarked(
    humans: Sequence[Scanpath], simulated: Mapping[str, Sequence[Scanpath]], words: pd.DataFrame
) -> Benchmarked:
    """The humans beside each model's simulated readers of the same texts. `words` is a `word_table`."""
    observed = steps_of(humans, words)
    by_model = {model: steps_of(paths, words, like=humans) for model, paths in simulated.items()}
    sizes = compare(observed, by_model, words)
    points = curves({HUMAN: observed, **by_model}, is_cloze="cloze" in words)
    # A benchmark that the humans' data cannot give has no curve either.
    lacking = sizes.loc[sizes["human"].isna(), "benchmark"]
    points = points[~points["curve"].replace("landing", "launch_site").isin(lacking)]
    return Benchmarked(sizes, points.reset_index(drop=True))


def is_clear(sizes: pd.DataFrame) -> pd.Series:
    """Whether the humans' effect is far enough from 0 for its sign and a ratio to mean something."""
    return sizes["human"].abs() > _CLEAR * sizes["human_std_error"]


def table_lines(sizes: pd.DataFrame) -> list[str]:
    """One corpus's benchmarks, with each model's count, and the reasons for those that are left out."""
    lines = []
    measured = sizes.assign(is_clear=is_clear(sizes))[sizes["left_out"].isna()]
    for model, rows in measured.groupby("model", sort=False):
        lines.append(f"{'Benchmark':<27}{'':<17}{'human':>16}{str(model)[-16:]:>17}{'ratio':>8}")
        for row in rows.to_dict("records"):
            digits = 2 if abs(row["human"]) < 5 else 1
            human = with_error(row["human"], row["human_std_error"], digits)
            simulated = with_error(row["simulated"], row["simulated_std_error"], digits)
            ratio = f"{row['ratio']:.2f}" if math.isfinite(row["ratio"]) else ""
            line = f"{BENCHMARKS[row['benchmark']].label:<27}{row['unit']:<17}{human:>16}{simulated:>17}{ratio:>8}"
            lines.append(line if row["is_clear"] else f"{line} ?")
        lines.append(
            f"Of {len(rows)} benchmarks, {model} has the humans' sign in {rows['same_sign'].sum()}, "
            f"and is within a third of their size in {rows['within_a_third'].sum()}."
        )
    if len(measured):
        lines.append("The benchmarks' standard errors are over readers and texts.")
    if not measured["is_clear"].all():
        lines.append("? The humans' effect is not two standard errors from 0, so its sign and the ratio say little.")
    for reason, rows in sizes.groupby("left_out", sort=False):
        names = rows["benchmark"].unique()
        which = "all the benchmarks" if len(names) == len(BENCHMARKS) else ", ".join(names)
        lines.append(f"Left out, since {reason}: {which}.")
    return lines


def with_error(value: float, error: float, digits: int, sign: str = "") -> str:
    """A number with its standard error in brackets, if it has one.

    >>> with_error(8.94, 0.86, 1), with_error(8.94, float("nan"), 1, sign="+")
    ('8.9 (0.9)', '+8.9')
    """
    number = f"{value:{sign}.{digits}f}"
    return f"{number} ({error:.{digits}f})" if math.isfinite(error) else number
