"""An experiment's effects and models as the data frames that are saved. docs/experiments.md defines their columns."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ..factorial import MODERATOR_VALUES, MeasureFit, Moderator
from .effects import Effect, OverallTest, SimpleEffect
from .formulas import name_code

_EFFECT_COLUMNS = [
    *("region", "measure", "term", "estimate", "std_error", "statistic", "p_value", "p_adjusted", "n_obs"),
    *("singular", "converged", "formula", "label", "df", "conf_low", "conf_high", "note", "n_tests", "exploratory"),
]
_EFFECT_NUMBERS = ["estimate", "std_error", "df", "statistic", "p_value", "p_adjusted", "conf_low", "conf_high"]


def effects_table(effects: Sequence[Effect]) -> pd.DataFrame:
    """A row for each coefficient of each model."""
    rows = [
        {
            "region": effect.fit.region,
            "measure": effect.fit.measure,
            "term": effect.term,
            "label": effect.label,
            "estimate": effect.figures.estimate,
            "std_error": effect.figures.std_error,
            "df": effect.figures.df,
            "statistic": effect.figures.statistic,
            "p_value": effect.figures.p_value,
            "conf_low": effect.figures.conf_low,
            "conf_high": effect.figures.conf_high,
            "p_adjusted": effect.p_adjusted,
            "n_tests": effect.n_tests,
            "exploratory": effect.exploratory,
            "n_obs": effect.estimates.n_obs,
            "singular": effect.estimates.singular,
            "converged": effect.estimates.converged,
            "formula": effect.estimates.formula,
            "note": " ".join(effect.fit.problems),
        }
        for effect in effects
    ]
    types = {**dict.fromkeys(_EFFECT_NUMBERS, float), "n_tests": int, "exploratory": bool}
    return pd.DataFrame(rows, columns=_EFFECT_COLUMNS).astype(types)


def simple_effects_table(effects: Sequence[SimpleEffect], moderators: Mapping[str, Moderator]) -> pd.DataFrame:
    """A row for each term of an interaction, at each level of the column that it interacts with."""
    table = effects_table(effects)
    table.insert(3, "by", pd.Series([effect.by for effect in effects], dtype="str"))
    table.insert(4, "at", pd.Series([effect.at for effect in effects], dtype="str"))
    values = [moderators[each.by].at(MODERATOR_VALUES[each.at]) if each.by in moderators else None for each in effects]
    table.insert(5, "at_value", pd.Series(values, dtype=float))
    return table


def tests_table(tests: Sequence[OverallTest]) -> pd.DataFrame:
    """A row for each effect that has several coefficients."""
    rows = [
        {
            "region": test.fit.region,
            "measure": test.fit.measure,
            "term": test.term,
            "statistic": test.result.statistic,
            "df": test.result.df,
            "df_residual": test.result.df_residual,
            "p_value": test.p_value,
            "p_adjusted": test.p_adjusted,
            "n_tests": test.n_tests,
            "exploratory": test.exploratory,
            "label": test.label,
        }
        for test in tests
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(["statistic", "df", "df_residual", "p_value", "p_adjusted"], float))


def models_table(fits: Sequence[MeasureFit]) -> pd.DataFrame:
    """A row for every model that was asked for, fitted or not."""
    rows = []
    for fit in fits:
        row: dict[str, object] = {
            "region": fit.region,
            "measure": fit.measure,
            "transform": fit.transform,
            "fitted": fit.estimates is not None,
            "n_obs": len(fit.rows),
            **dict.fromkeys(["singular", "converged", "optimizer", "formula", "start"]),
            "note": " ".join(fit.problems),
            "messages": "",
        }
        estimates = fit.estimates
        if estimates:
            row["singular"] = estimates.singular
            row["converged"] = estimates.converged
            row["optimizer"] = estimates.optimizer
            row["formula"] = estimates.formula
            row["start"] = estimates.simplification.start if estimates.simplification else estimates.formula
            row["messages"] = " | ".join(estimates.messages)
        rows.append(row)
    types = {"singular": "boolean", "converged": "boolean", "optimizer": "str", "formula": "str", "start": "str"}
    return pd.DataFrame(rows).astype(types)


def simplification_table(fits: Sequence[MeasureFit]) -> pd.DataFrame:
    """A row for each step that reduced a model's random terms, with the formula after it."""
    rows = []
    for fit in fits:
        if fit.estimates is None:
            continue
        # A slope of one column has that column's name, without backticks.
        columns = {name_code(name): name for name in fit.estimates.variables}
        for number, step in enumerate(fit.estimates.removals, 1):
            removed = columns.get(step.removed, step.removed)
            rows.append([fit.region, fit.measure, number, removed, step.group, step.because, step.formula])
    return pd.DataFrame(rows, columns=["region", "measure", "step", "removed", "group", "because", "formula"])
