"""The data sets on which bayes_factor_check.py compares the Bayes factors with brms's. Each has one factor, `cond`."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    """A table with `reader_id`, `item`, `cond` and the measure `y`, and how that is modelled."""

    name: str
    rows: Callable[[], pd.DataFrame]
    transform: str = "log"


@cache
def _experiment_4(corpora: Path) -> pd.DataFrame:
    """Experiment 4 of "Semantic accessibility and interference in pronoun resolution", as its authors kept it."""
    rows = pd.read_csv(corpora / "papers" / "accessibility" / "allACTFiles.txt", sep=r"\s+")
    rows = rows[rows["item"].between(1, 39) & (rows["item"] != 7) & rows["code"].isin([6, 7])]
    matches = rows["cond"].str.split("_", expand=True)
    return rows.assign(
        reader_id=rows["subjectnr"],
        subject=matches[0],
        object=matches[1],
        total=rows["totfixdur"].where(rows["totfixdur"] > 0),
        regression=rows["gbck"].map({1: 1, 2: 0}),
        fixations=rows["totfixcnt"],
    )


def real(corpora: Path, measure: str, factor: str, region: int, n_readers: int, n_items: int) -> pd.DataFrame:
    """Some of its readers and items, drawn at random. The factor is whether the subject or the object matched."""
    rows = _experiment_4(corpora)
    rows = rows[rows["code"] == region]
    random = np.random.default_rng([region, n_readers, n_items, len(factor)])
    for column, size in (("reader_id", n_readers), ("item", n_items)):
        rows = rows[rows[column].isin(random.permutation(np.unique(rows[column]))[:size])]
    # The effects that the authors found are then negative, as the priors with a mean expect.
    cond = rows[factor].map({"MM": "a", "M": "b"})
    return rows[["reader_id", "item"]].assign(cond=cond, y=rows[measure]).dropna()


def simulated(
    n_readers: int, n_items: int, statistic: float, slope_sd: float, kind: str = "time", between: bool = False
) -> pd.DataFrame:
    """A Latin square, or two groups of readers, with an effect of about `statistic` standard errors."""
    random = np.random.default_rng([n_readers, n_items, round(10 * statistic), round(100 * slope_sd), between])
    reader, item = (index.ravel() for index in np.indices((n_readers, n_items)))
    code = (reader if between else reader + item) % 2 - 0.5
    # For a yes-or-no measure all is four times as large, in log odds.
    noise, reader_sd, item_sd = {"time": 0.3, "yes-or-no": 0.55, "count": 0.55}[kind], 0.15, 0.08
    reader_part = 4 * reader_sd**2 if between else slope_sd**2
    std_error = np.sqrt(4 * noise**2 / len(code) + reader_part / n_readers + slope_sd**2 / 4 / n_items)

    slope = -statistic * std_error + random.normal(0, slope_sd / 2, n_items)[item]
    if not between:
        slope += random.normal(0, slope_sd, n_readers)[reader]
    mean = random.normal(0, reader_sd, n_readers)[reader] + random.normal(0, item_sd, n_items)[item] + slope * code
    values: np.ndarray
    if kind == "yes-or-no":
        values = random.binomial(1, 1 / (1 + np.exp(0.8 - 4 * mean)))
    elif kind == "count":
        values = random.poisson(3 * np.exp(mean))
    else:
        values = np.round(260 * np.exp(mean + random.normal(0, noise, len(code))))
    return pd.DataFrame({"reader_id": reader + 1, "item": item + 1, "cond": np.where(code > 0, "b", "a"), "y": values})


def real_cases(corpora: Path) -> Iterator[Case]:
    """Subsets with few readers and all 38 items, then with few items, and the whole study."""
    sizes = [*((n, 38) for n in (4, 6, 10, 16, 24)), *((32, n) for n in (4, 6, 10, 16))]
    for n_readers, n_items in [*sizes, (56, 38)]:
        tests = [("total", "subject", 6, "log"), ("regression", "subject", 7, "binomial")]
        if n_readers * n_items < 700:
            tests.append(("total", "object", 7, "log"))
        for measure, factor, region, transform in tests:
            rows = partial(real, corpora, measure, factor, region, n_readers, n_items)
            yield Case(f"real-{measure}-{factor}-{n_readers}x{n_items}", rows, transform)
    for measure, transform in (("total", "gamma-log"), ("total", "gamma"), ("fixations", "poisson")):
        yield Case(f"real-{transform}-24x16", partial(real, corpora, measure, "subject", 6, 24, 16), transform)


def simulated_cases() -> Iterator[Case]:
    """Strong effects, with and without variance in the slopes."""
    for n_readers in (4, 6, 10, 16, 24):
        for statistic, slope_sd in ((3, 0.0), (3, 0.15), (6, 0.0), (6, 0.15)):
            rows = partial(simulated, n_readers, 16, statistic, slope_sd)
            yield Case(f"simulated-{n_readers}x16-t{statistic}-slopes{slope_sd}", rows)
    for n_readers in (6, 10, 16, 24):
        yield Case(f"simulated-between-{n_readers}x16", partial(simulated, n_readers, 16, 4, 0.05, between=True))
        yield Case(
            f"simulated-binary-{n_readers}x20", partial(simulated, n_readers, 20, 4, 0.1, "yes-or-no"), "binomial"
        )
    for transform, kind in (("gamma-log", "time"), ("gamma", "time"), ("inverse", "time"), ("poisson", "count")):
        yield Case(f"simulated-{transform}-16x16", partial(simulated, 16, 16, 4, 0.1, kind), transform)
