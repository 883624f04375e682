"""The models of the next-fixation study: each effect, its checks, and the verdict beside the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..estimates import Estimates
from ..grouping import varies_within
from ..messages import InputError, note
from ..mixed.model import MixedModel, as_estimates, request_fit, request_residuals
from ..mixed.options import ModelOptions
from ..mixed.pool import Pool
from ..mixed.requests import Responder
from .fitting import coefficients, random_intercepts, word_intercept
from .fixation_outcomes import OUTCOMES, paper_sign

_SHORT_MS = 80
_TAIL = 0.1
# The paper's model on some of the rows.
CHECKS = {
    "within_lines": "within lines only",
    "without_short": f"without fixations under {_SHORT_MS} ms",
    "without_extremes": f"without the predictor’s lowest and highest {_TAIL:.0%}",
}
# All of the rows, with further random terms.
STRICTER = {"word_intercepts": "with an intercept for each word", "reader_slopes": "with a slope for each reader too"}
# These ask what an effect is made of. That is another question than the paper's, so they decide no verdict.
PROBES = {
    "given_saccade": "given the direction and length of the saccade into the fixation",
    "without_regressions": "without the regressions",
}
# The upper ends, in words, of the classes of the saccade into a fixation.
_SACCADE_CLASSES = (-8, -4, -2, -1, 0, 1, 2, 3, 7)
_BINS = 12
_FEWEST_ROWS = 20
_FEWEST_EVENTS = 10

# A row of the table `coefficients`, by column.
Row = dict[str, Any]


class FittedEffects(NamedTuple):
    """The study's tables by name, and the paper's model of each effect."""

    tables: dict[str, pd.DataFrame]
    fits: list[Estimates]


@dataclass(frozen=True)
class _Effect:
    """The effect of one of EyeLM's scores on one outcome."""

    outcome: str
    predictor: str
    covariates: Sequence[str]

    @property
    def variables(self) -> list[str]:
        return [self.outcome, self.predictor, *self.covariates]

    def terms(self, rows: pd.DataFrame) -> list[str]:
        """The terms of the paper's model, as far as the rows allow them."""
        return [self.predictor, *self.covariates, *random_intercepts(rows)]

    def fit(self, r: Responder, terms: list[str], rows: pd.DataFrame, is_main: bool = False) -> Estimates:
        """Only the main model stays in R for its residuals, and is tried with further optimizers if it is singular."""
        outcome = OUTCOMES[self.outcome]
        formula = f"{outcome.response} ~ {' + '.join(terms)}"
        model = MixedModel(formula, ModelOptions(family=outcome.family, repeated=True, retry=is_main))
        return as_estimates(request_fit(r, model, rows, keep=is_main).result)

    def coefficients(self, fit: Estimates) -> pd.DataFrame:
        return coefficients(fit, outcome=self.outcome, predictor=self.predictor)

    def slope(self, fit: Estimates) -> Row:
        """The predictor's own coefficient."""
        table = self.coefficients(fit)
        row = table[table["term"] == self.predictor].iloc[0].drop("term")
        return {str(name): value for name, value in row.items()}


class _Result(NamedTuple):
    """One effect's part of each table."""

    effect: Row
    checks: list[Row]
    coefficients: pd.DataFrame
    partial_residuals: pd.DataFrame
    fit: Estimates


def fit_models(
    table: pd.DataFrame,
    outcomes: Sequence[str],
    predictors: Sequence[str],
    covariates: Sequence[str],
    language: str = "en",
    cores: int | None = 1,
) -> FittedEffects:
    """Fit a model for each predictor and each of the outcomes that vary.

    Besides their variables, the table has `nfd`, `within_line`, and `saccade_in`: the signed length in words of the
    saccade into each fixation.
    """
    n_zeros = (table["nfd"] == 0).sum()
    if n_zeros and "nfd" in outcomes:
        note(f"{n_zeros:,} fixation(s) of 0 ms have no logarithm, and are left out of the models of duration.")
    pairs = product(_varying_outcomes(table, outcomes), predictors)
    effects = [_Effect(outcome, predictor, covariates) for outcome, predictor in pairs]
    for effect in effects:
        _require_enough(effect, table)

    for_words = word_intercept(table.dropna(subset=predictors))
    needed = ["reader_id", "text_id", *(for_words.group if for_words else ()), "nfd", "within_line", "saccade_in"]
    # Every request takes its rows to R, so they keep only the columns that some model uses.
    table = table[list(dict.fromkeys([*needed, *outcomes, *predictors, *covariates]))]
    work = partial(_study_effect, table=table, for_words=for_words.code if for_words else None, language=language)
    with Pool(cores) as pool:
        results = pool.map(work, effects, "mixed models", unit="effect")

    tables = {
        "effects": pd.DataFrame([result.effect for result in results]),
        "checks": pd.DataFrame([row for result in results for row in result.checks]),
        "coefficients": pd.concat([result.coefficients for result in results], ignore_index=True),
        "partial_residuals": pd.concat([result.partial_residuals for result in results], ignore_index=True),
    }
    return FittedEffects(tables, [result.fit for result in results])


def _study_effect(r: Responder, effect: _Effect, table: pd.DataFrame, for_words: str | None, language: str) -> _Result:
    rows = _complete_rows(table, effect)
    fit = effect.fit(r, effect.terms(rows), rows, is_main=True)
    left_out = {"n_dropped": len(table) - len(rows)}
    slope = effect.slope(fit) | left_out
    residuals = _partial_residuals(effect, rows, request_residuals(r), slope["estimate"])

    on_subsets = _slopes_on_subsets(r, effect, rows, _checked_subsets(effect, rows), slope)
    stricter = _stricter_slopes(r, effect, rows, for_words)
    further = on_subsets | stricter | _probes(r, effect, rows, slope)
    verdict = _verdict(slope, on_subsets, stricter, paper_sign(effect.outcome, effect.predictor, language))
    return _Result(
        effect={**slope, **_spreads(effect, rows), **verdict, **_check_columns(further)},
        checks=[{"check": name, **row, **left_out} for name, row in further.items()],
        coefficients=effect.coefficients(fit).assign(**left_out),
        partial_residuals=residuals,
        fit=fit,
    )


def _varies_enough(values: pd.Series, outcome: str) -> bool:
    counts = values.value_counts()
    if OUTCOMES[outcome].is_binary:
        return len(counts) == 2 and counts.min() >= _FEWEST_EVENTS
    return len(counts) > 1


def _varying_outcomes(table: pd.DataFrame, outcomes: Sequence[str]) -> list[str]:
    varying = []
    for name in outcomes:
        if _varies_enough(table[name], name):
            varying.append(name)
        elif OUTCOMES[name].is_binary:
            note(f"{name} is left out, since its model needs {_FEWEST_EVENTS} regressions, and as many other saccades.")
        else:
            note(f"{name} is left out, since this corpus has no values of it that vary.")
    if not varying:
        raise InputError("The corpus has no durations, landing positions or saccades to model. Check its columns.")
    return varying


def _complete_rows(table: pd.DataFrame, effect: _Effect) -> pd.DataFrame:
    rows = table.dropna(subset=effect.variables)
    return rows[rows["nfd"] != 0] if effect.outcome == "nfd" else rows


def _require_enough(effect: _Effect, table: pd.DataFrame) -> None:
    rows = _complete_rows(table[list(dict.fromkeys(["nfd", *effect.variables]))], effect)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"Only {len(rows)} fixations on the text have {effect.outcome}. A model needs {_FEWEST_ROWS} or more."
        )
    if rows[effect.predictor].nunique() < 2:
        raise InputError(f"{effect.predictor} does not vary in this corpus, so it has no effect to estimate.")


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


def _checked_subsets(effect: _Effect, rows: pd.DataFrame) -> dict[str, pd.Series]:
    predictor = rows[effect.predictor]
    low, high = predictor.quantile([_TAIL, 1 - _TAIL])
    return {
        "within_lines": rows["within_line"].eq(True),
        "without_short": ~(rows["nfd"] < _SHORT_MS),
        "without_extremes": predictor.between(low, high),
    }


def _slopes_on_subsets(
    r: Responder, effect: _Effect, rows: pd.DataFrame, subsets: dict[str, pd.Series], on_all_rows: Row
) -> dict[str, Row]:
    """The slope on each subset that is enough for a model."""
    slopes = {}
    for name, is_kept in subsets.items():
        if is_kept.all():
            slopes[name] = on_all_rows
            continue
        subset = rows[is_kept]
        both_vary = _varies_enough(subset[effect.outcome], effect.outcome) and subset[effect.predictor].nunique() > 1
        if len(subset) >= _FEWEST_ROWS and both_vary:
            slopes[name] = effect.slope(effect.fit(r, effect.terms(subset), subset))
    return slopes


def _stricter_slopes(r: Responder, effect: _Effect, rows: pd.DataFrame, for_words: str | None) -> dict[str, Row]:
    """The slope in each model of `STRICTER` that these rows allow. The second model keeps the term of the first."""
    terms = effect.terms(rows)
    slopes = {}
    if for_words:
        terms.append(for_words)
        slopes["word_intercepts"] = effect.slope(effect.fit(r, terms, rows))
    if rows["reader_id"].nunique() > 1 and varies_within(rows[effect.predictor], rows["reader_id"]):
        terms.append(f"(0 + scale({effect.predictor})|reader_id)")
        slopes["reader_slopes"] = effect.slope(effect.fit(r, terms, rows))
    return slopes


def _probes(r: Responder, effect: _Effect, rows: pd.DataFrame, on_all_rows: Row) -> dict[str, Row]:
    """The slope in each model of `PROBES` that applies."""
    slopes = {}
    # Predictability and the logit score the saccade that was made, and long or backward ones get low scores. So either
    # has a slope wherever that saccade itself has an effect, even if EyeLM knows nothing more.
    classes = _saccade_classes(rows["saccade_in"])
    if classes.nunique() > 1 and (rows[effect.predictor].groupby(classes).nunique() > 1).any():
        terms = [*effect.terms(rows), "saccade_in"]
        slopes["given_saccade"] = effect.slope(effect.fit(r, terms, rows.assign(saccade_in=classes)))
    # Without the regressions, the signed saccade and its size are one measure.
    if effect.outcome == "nscd":
        slopes |= _slopes_on_subsets(r, effect, rows, {"without_regressions": rows["nscd"] >= 0}, on_all_rows)
    return slopes


def _saccade_classes(lengths: pd.Series) -> pd.Series:
    """A label for each saccade's direction and length. A trial's first fixation has no saccade into it.

    >>> _saccade_classes(pd.Series([None, -9, -5, -4, 0, 1, 7, 30])).tolist()
    ['none', 'class 0', 'class 1', 'class 1', 'class 4', 'class 5', 'class 8', 'class 9']
    """
    numbers = np.searchsorted(_SACCADE_CLASSES, lengths.to_numpy(dtype=np.float64, na_value=np.nan))
    return ("class " + pd.Series(numbers, index=lengths.index).astype(str)).mask(lengths.isna(), "none")


def confirms(estimate: Any, p_value: Any, first_estimate: Any) -> Any:
    """Whether a further model's slope is significant, with the sign of the first model's. Of numbers or of columns."""
    return (p_value < 0.05) & (estimate * first_estimate > 0)


def _verdict(slope: Row, on_subsets: dict[str, Row], stricter: dict[str, Row], in_paper: str | None) -> Row:
    """Three verdicts: from the paper's model on all rows, with the checks too, and with the stricter models too."""
    estimate = slope["estimate"]
    sign = "positive" if estimate > 0 else "negative"
    fragile = any(other["estimate"] * estimate < 0 for other in on_subsets.values())
    holds_if_stricter = all(confirms(other["estimate"], other["p_value"], estimate) for other in stricter.values())

    on_all_rows = with_checks = "unclear"
    if slope["conf_low"] > 0 or slope["conf_high"] < 0:
        on_all_rows = sign
        if in_paper:
            on_all_rows = "same" if sign == in_paper else "opposite"
        with_checks = "fragile" if fragile else on_all_rows
    return {
        "sign": sign,
        "paper_sign": in_paper,
        "verdict": with_checks if holds_if_stricter else "unclear",
        "verdict_paper_model": with_checks,
        "verdict_all_rows": on_all_rows,
        "fragile": fragile,
    }


def _check_columns(slopes: dict[str, Row]) -> dict[str, float]:
    """The further models' estimates and p values, which are missing for a model that was not fitted."""
    columns = {}
    for name in [*CHECKS, *STRICTER, *PROBES]:
        columns[name] = slopes[name]["estimate"] if name in slopes else np.nan
    for name in [*STRICTER, *PROBES]:
        columns[f"{name}_p_value"] = slopes[name]["p_value"] if name in slopes else np.nan
    return columns


def _partial_residuals(effect: _Effect, rows: pd.DataFrame, residuals: pd.DataFrame, slope: float) -> pd.DataFrame:
    """The mean partial residual in bins of the predictor that have about as many rows each."""
    values = rows[effect.predictor].to_numpy(dtype=np.float64)
    fitted, residual = residuals["fitted"].to_numpy(), residuals["residual"].to_numpy()
    weights = np.ones(len(rows))
    if OUTCOMES[effect.outcome].is_binary:
        # On the scale of log odds, these are the working residuals with their weights. R gives Pearson's.
        weights = fitted * (1 - fitted)
        residual = residual / np.sqrt(weights)
    parts = pd.DataFrame({"value": values, "residual": residual + slope * (values - values.mean())})
    bins = pd.qcut(values, _BINS, duplicates="drop")
    sums = parts.mul(weights, axis=0).assign(weight=weights, n=1).groupby(bins, observed=True).sum()
    means = sums[["value", "residual"]].div(sums["weight"], axis=0)
    table = means.assign(n=sums["n"], outcome=effect.outcome, predictor=effect.predictor)
    return table[["outcome", "predictor", "value", "residual", "n"]]
