"""A model's tables as data frames."""

from dataclasses import asdict

import pandas as pd

from ..estimates import Estimates, RandomEffect

_INTERVAL = ["conf_low", "conf_high"]
_TEST = ["statistic", "p_value"]
_RESPONSES = ["response", "response_low", "response_high"]
_FIXED_NUMBERS = ["estimate", "std_error", "df", *_TEST, *_INTERVAL]
# For each table of `Estimates`: its columns of text, and then its columns of numbers.
_COLUMNS = {
    "fixed": (["term"], _FIXED_NUMBERS),
    "random": (["group", "term", "with_term"], ["variance", "std_dev", "correlation"]),
    "vif": (["term"], ["vif", "df"]),
    "means": (["of", "level", "by"], ["estimate", "std_error", "df", *_INTERVAL, "response"]),
    "pairs": (["of", "contrast", "by", "adjust"], _FIXED_NUMBERS),
    "smooths": (["term"], ["edf", "ref_df", *_TEST]),
    "surfaces": (
        ["term", "level", "column", "other_column"],
        ["value", "other_value", "estimate", *_INTERVAL, "response"],
    ),
    "curves": (["column", "level"], ["value", "estimate", "std_error", "df", *_INTERVAL, *_RESPONSES]),
    "curve_bins": (["column", "level"], ["value", "n", "estimate", *_INTERVAL, *_RESPONSES]),
    "curve_tests": (["column", "curve"], ["chisq", "df", "p_value", "delta_aic"]),
}


def frame(estimates: Estimates, name: str) -> pd.DataFrame:
    """One table, with the same columns and types whether or not it has rows."""
    texts, numbers = _COLUMNS[name]
    types = dict.fromkeys(texts, "str") | dict.fromkeys(numbers, "float64")
    return pd.DataFrame([asdict(row) for row in getattr(estimates, name)], columns=list(types)).astype(types)


def with_troubles(table: pd.DataFrame, estimates: Estimates) -> pd.DataFrame:
    """A table that carries the fit's troubles with it, wherever it is copied."""
    return table.assign(
        n_obs=estimates.n_obs,
        singular=estimates.singular,
        converged=estimates.converged,
        messages=" | ".join(estimates.messages),
    )


def tidy(estimates: Estimates) -> pd.DataFrame:
    """The fixed effects, any smooths, and then the random effects under broom.mixed's names: `sd__x` and `cor__x.z`."""
    rows = [{"effect": "fixed", **asdict(coefficient)} for coefficient in estimates.fixed]
    rows += [{"effect": "smooth", **asdict(smooth), "df": smooth.edf} for smooth in estimates.smooths]
    rows += [_tidy_random(effect) for effect in estimates.random]
    table = pd.DataFrame(rows, columns=["effect", "group", "term", *_FIXED_NUMBERS])
    return with_troubles(table.astype({"group": "str", **dict.fromkeys(_FIXED_NUMBERS, "float64")}), estimates)


def _tidy_random(effect: RandomEffect) -> dict[str, object]:
    if effect.with_term:
        term, estimate = f"cor__{effect.term}.{effect.with_term}", effect.correlation
    else:
        term, estimate = f"sd__{effect.term or 'Observation'}", effect.std_dev
    return {"effect": "random", "group": effect.group, "term": term, "estimate": estimate}
