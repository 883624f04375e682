"""The models of the next-fixation study: each effect, its checks, and the verdict beside the paper's."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..grouping import varies_within
from ..messages import InputError, note, progress
from ..mixed import Fit
from .fitting import coefficients, fit_model, random_intercepts, word_intercept

OUTCOMES = {"nfd": "log(nfd)", "nlp": "nlp", "nscd": "nscd"}
_SHORT_MS = 80
_TAIL = 0.1
# The paper's model on some of the rows.
CHECKS = {
    "within_lines": "within lines only",
    "without_short": f"without fixations under {_SHORT_MS} ms",
    "without_extremes": f"without the predictor's lowest and highest {_TAIL:.0%}",
}
# All of the rows, with further random terms.
STRICTER = {"word_intercepts": "with an intercept for each word", "reader_slopes": "with a slope for each reader too"}
_BINS = 12
_FEWEST_ROWS = 20

# A row of the table `coefficients`, by column.
Row = dict[Hashable, Any]


@dataclass(frozen=True)
class _Effect:
    """The effect of one of EyeLM's scores on one outcome."""

    outcome: str
    predictor: str
    covariates: list[str]

    def terms(self, rows: pd.DataFrame) -> list[str]:
        """The terms of the paper's model, as far as the rows allow them."""
        return [self.predictor, *self.covariates, *random_intercepts(rows)]

    def fit(self, terms: list[str], rows: pd.DataFrame, retry: bool = True) -> Fit:
        return fit_model(OUTCOMES[self.outcome], terms, rows, retry)

    def coefficients(self, fit: Fit) -> pd.DataFrame:
        return coefficients(fit, outcome=self.outcome, predictor=self.predictor)

    def slope(self, fit: Fit) -> Row:
        """The predictor's own coefficient."""
        table = self.coefficients(fit)
        return table[table["term"] == self.predictor].iloc[0].drop("term").to_dict()


def fit_models(
    table: pd.DataFrame, predictors: list[str], covariates: list[str], language: str = "en"
) -> dict[str, pd.DataFrame]:
    """The study's tables by name, from a model for each outcome that the table has and each predictor."""
    n_zeros = (table["nfd"] == 0).sum()
    if n_zeros:
        note(f"{n_zeros:,} fixation(s) of 0 ms have no logarithm, and are left out of the models of duration.")
    wanted = [_Effect(outcome, predictor, covariates) for outcome, predictor in product(_outcomes(table), predictors)]

    effects, checks, all_coefficients, residuals = [], [], [], []
    for effect in progress("mixed models", wanted, unit="effect"):
        usable = table[table["nfd"].ne(0).fillna(True)] if effect.outcome == "nfd" else table
        rows = _complete_rows(usable, effect)
        # lmer gets the incomplete rows too, so that it counts them.
        fit = effect.fit(effect.terms(rows), usable)
        slope = effect.slope(fit)
        on_subsets = _slopes_on_subsets(effect, rows, slope)
        stricter = _stricter_slopes(effect, rows)

        verdict = _verdict(slope, on_subsets, stricter, _paper_sign(effect, language))
        effects.append({**slope, **_spreads(effect, rows), **verdict, **_check_columns(on_subsets, stricter)})
        checks += [{"check": name, **row} for name, row in (on_subsets | stricter).items()]
        all_coefficients.append(effect.coefficients(fit))
        residuals.append(_partial_residuals(effect, rows, fit, slope["estimate"]))
    return {
        "effects": pd.DataFrame(effects),
        "checks": pd.DataFrame(checks),
        "coefficients": pd.concat(all_coefficients, ignore_index=True),
        "partial_residuals": pd.concat(residuals, ignore_index=True),
    }


def _outcomes(table: pd.DataFrame) -> list[str]:
    outcomes = []
    for name in OUTCOMES:
        if table[name].nunique() > 1:
            outcomes.append(name)
        else:
            note(f"{name} is left out, since this corpus has no values of it that vary.")
    if not outcomes:
        raise InputError("The corpus has no durations, landing positions or saccades to model. Check its columns.")
    return outcomes


def _complete_rows(table: pd.DataFrame, effect: _Effect) -> pd.DataFrame:
    rows = table.dropna(subset=[effect.outcome, effect.predictor, *effect.covariates])
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"Only {len(rows)} fixations on the text have {effect.outcome}. A model needs {_FEWEST_ROWS} or more."
        )
    if rows[effect.predictor].nunique() < 2:
        raise InputError(f"{effect.predictor} does not vary in this corpus, so it has no effect to estimate.")
    return rows


def _spreads(effect: _Effect, rows: pd.DataFrame) -> dict[str, float]:
    """What is needed to give an effect in standard deviations."""
    predictor = rows[effect.predictor].to_numpy(dtype=np.float64)
    outcome = rows[effect.outcome].to_numpy(dtype=np.float64)
    if effect.outcome == "nfd":
        outcome = np.log(outcome)
    return {
        "predictor_mean": predictor.mean(),
        "predictor_sd": predictor.std(ddof=1),
        "outcome_sd": outcome.std(ddof=1),
    }


def _slopes_on_subsets(effect: _Effect, rows: pd.DataFrame, on_all_rows: Row) -> dict[str, Row]:
    """The slope on each subset of `CHECKS` that is enough for a model."""
    predictor = rows[effect.predictor]
    low, high = predictor.quantile([_TAIL, 1 - _TAIL])
    subsets = {
        "within_lines": rows["within_line"].eq(True),
        "without_short": ~(rows["nfd"] < _SHORT_MS),
        "without_extremes": predictor.between(low, high),
    }
    slopes = {}
    for name, is_kept in subsets.items():
        if is_kept.all():
            slopes[name] = on_all_rows
            continue
        subset = rows[is_kept]
        both_vary = subset[effect.outcome].nunique() > 1 and subset[effect.predictor].nunique() > 1
        if len(subset) >= _FEWEST_ROWS and both_vary:
            slopes[name] = effect.slope(effect.fit(effect.terms(subset), subset))
    return slopes


def _stricter_slopes(effect: _Effect, rows: pd.DataFrame) -> dict[str, Row]:
    """The slope in each model of `STRICTER` that these rows allow. The second model keeps the term of the first."""
    terms = effect.terms(rows)
    slopes = {}
    for_words = word_intercept(rows)
    if for_words:
        terms.append(for_words)
        slopes["word_intercepts"] = effect.slope(effect.fit(terms, rows, retry=False))
    if rows["reader_id"].nunique() > 1 and varies_within(rows[effect.predictor], rows["reader_id"]):
        terms.append(f"(0 + scale({effect.predictor})|reader_id)")
        slopes["reader_slopes"] = effect.slope(effect.fit(terms, rows, retry=False))
    return slopes


def _paper_sign(effect: _Effect, language: str) -> str:
    # In English, a predictable saccade led to a longer fixation, an earlier landing and a shorter next saccade.
    is_positive = effect.outcome == "nfd"
    if effect.outcome == "nlp" and language.startswith("zh"):
        is_positive = True  # in Chinese the landing was later
    if effect.predictor == "eyelm_entropy":
        is_positive = not is_positive
    return "positive" if is_positive else "negative"


def _confirms(slope: Row, estimate: float) -> bool:
    """Whether a slope is significant, with the sign of `estimate`."""
    return slope["p_value"] < 0.05 and slope["estimate"] * estimate > 0


def _verdict(slope: Row, on_subsets: dict[str, Row], stricter: dict[str, Row], paper_sign: str) -> dict[str, object]:
    """Three verdicts: from the paper's model on all rows, with the checks too, and with the stricter models too."""
    estimate = slope["estimate"]
    sign = "positive" if estimate > 0 else "negative"
    fragile = any(other["estimate"] * estimate < 0 for other in on_subsets.values())
    holds_if_stricter = all(_confirms(other, estimate) for other in stricter.values())

    on_all_rows = with_checks = "unclear"
    if slope["conf_low"] > 0 or slope["conf_high"] < 0:
        on_all_rows = "same" if sign == paper_sign else "opposite"
        with_checks = "fragile" if fragile else on_all_rows
    return {
        "sign": sign,
        "paper_sign": paper_sign,
        "verdict": with_checks if holds_if_stricter else "unclear",
        "verdict_paper_model": with_checks,
        "verdict_all_rows": on_all_rows,
        "fragile": fragile,
    }


def _check_columns(on_subsets: dict[str, Row], stricter: dict[str, Row]) -> dict[str, float]:
    """The further models' estimates and p values, which are missing for a model that was not fitted."""
    slopes = on_subsets | stricter
    columns = {}
    for name in [*CHECKS, *STRICTER]:
        columns[name] = slopes[name]["estimate"] if name in slopes else np.nan
    for name in STRICTER:
        columns[f"{name}_p_value"] = slopes[name]["p_value"] if name in slopes else np.nan
    return columns


def _partial_residuals(effect: _Effect, rows: pd.DataFrame, fit: Fit, slope: float) -> pd.DataFrame:
    """The mean partial residual in bins of the predictor that have about as many rows each."""
    values = rows[effect.predictor].to_numpy(dtype=np.float64)
    partial = fit.residuals()["residual"].to_numpy(dtype=np.float64) + slope * (values - values.mean())
    bins = pd.DataFrame({"value": values, "residual": partial}).groupby(pd.qcut(values, _BINS, duplicates="drop"))
    table = bins.mean().assign(n=bins.size(), outcome=effect.outcome, predictor=effect.predictor)
    return table[["outcome", "predictor", "value", "residual", "n"]]
