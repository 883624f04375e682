"""An experiment's list of models: a `MixedModel` for each sample, with as much of the design as its rows can test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import pandas as pd

from ..design import RandomTerm, random_terms
from ..factorial import PLANNED, TRANSFORMS, Factorial, MeasureFit
from ..io import fold
from ..messages import InputError, listing, nearest, spell
from ..mixed.model import FactorialRoles, FitTask, MixedModel, RandomTerms, fit_all, read_random_terms
from ..mixed.options import CodingOptions, ModelOptions
from ..mixed.pool import Pool
from ..mixed.requests import Refusal
from ..report.wording import counted
from ..slopes import Term, estimable_terms
from .formulas import fixed_code, name_code, random_code
from .options import Analysis
from .samples import Sample

# The values of the option `random` whose terms depend on each model's rows.
RANDOM_CHOICES = ("maximal", "intercepts")


@dataclass(frozen=True)
class ModelPlan:
    """A model to fit. `random.code` is the terms to start from, or one of `RANDOM_CHOICES`.

    `allowed` are the maximal random terms, where they are those of another model and not of this one's rows. `start`
    is where that model's search ended.
    """

    sample: Sample
    transform: str
    random: RandomTerms
    simplify: bool
    optimizer: str | None = None
    allowed: Sequence[RandomTerm] | None = None
    start: Mapping[str, Any] | None = None


class _CannotFit(Exception):
    """The rows allow no model. The message says why."""


def random_choice(pool: Pool, text: str) -> RandomTerms:
    """The option `random`, checked."""
    return RandomTerms(text) if text in RANDOM_CHOICES else read_random_terms(pool, text.removeprefix("~"))


def random_texts(analysis: Analysis, factorial: Factorial) -> dict[tuple[str, str], str]:
    """The random terms that each region and measure starts from, as the user typed them."""
    given = {fold(name): text for name, text in analysis.own_random_terms.items()}
    models = list(product(factorial.regions, factorial.measures))
    known = [*factorial.measures, *(f"{measure}:{region}" for region, measure in models)]
    for name in analysis.own_random_terms:
        if fold(name) not in map(fold, known):
            raise InputError(f"{spell('random_for')} names {name}, which is no model here. {nearest(name, known)}")
    return {
        (region, measure): given.get(fold(f"{measure}:{region}"), given.get(fold(measure), analysis.random))
        for region, measure in models
    }


def fit_measures(pool: Pool, plans: Sequence[ModelPlan], factorial: Factorial, label: str) -> list[MeasureFit]:
    """Fit each plan. One that cannot be fitted gets its `problems`, and does not stop the others."""
    fits = []
    tasks = {}
    for place, plan in enumerate(plans):
        fit, model = _prepare(plan, factorial)
        fits.append(fit)
        if model:
            tasks[place] = FitTask(model, plan.sample.table, plan.sample.rows)
    for place, outcome in zip(tasks, fit_all(pool, list(tasks.values()), label), strict=True):
        fit = fits[place]
        if isinstance(outcome, Refusal):
            fits[place] = replace(fit, problems=[*fit.problems, str(outcome)])
        else:
            fits[place] = replace(fit, estimates=outcome, problems=[*fit.problems, *outcome.notes])
    return fits


def _prepare(plan: ModelPlan, factorial: Factorial) -> tuple[MeasureFit, MixedModel | None]:
    """What is known before the fit, and the model to fit, if there is one."""
    sample = plan.sample
    rows = sample.table.loc[sample.rows]
    fit = MeasureFit(sample.region, sample.measure, plan.transform, sample.rows)
    problems: list[str] = []
    try:
        _check_outcome(sample, rows)
        _check_planned_levels(rows, factorial)
        constant = _constant_predictors(rows, factorial, problems)
        factors = [name for name in factorial.factors if name not in constant]
        if not factors:
            raise _CannotFit("No factor is left to test.")
        problems += _extrapolations(rows, factorial, factors, constant)
        terms = _testable_terms(rows, factorial, factors, constant, problems)
        for name in plan.random.columns:
            if name in constant:
                raise _CannotFit(f"The random terms use {name}, which has one value in these rows.")
    except _CannotFit as cause:
        return replace(fit, problems=[*problems, str(cause)]), None

    allowed = plan.allowed
    if allowed is None:
        allowed = random_terms(rows, factorial.design, factorial.terms, list(factorial.factors))
    usable = [term for term in allowed if not set(term.group) & set(constant)]
    numeric_covariates = [name for name in factorial.covariates if name not in factorial.levels and (name,) in terms]
    choices = {
        "maximal": random_code(usable, terms, factors, numeric_covariates),
        "intercepts": random_code(usable, [], factors, numeric_covariates),
    }
    random = choices.get(plan.random.code, plan.random.code)
    if not random:
        problems.append("The rows allow no random effects, so the model has none.")

    transform = TRANSFORMS[plan.transform]
    outcome = transform.outcome.format(name_code(sample.measure))
    formula = f"{outcome} ~ {' + '.join(filter(None, [*fixed_code(terms, factors), random]))}"
    # A factor that is no fixed effect keeps its coding too, since it may have a random slope.
    contrasts = {name: scheme for name, scheme in factorial.contrasts.items() if name not in constant}
    levels = {name: _levels_in(rows, name) for name in contrasts}
    planned: dict[str, list[list[float]]] = {}
    for hypothesis in factorial.hypotheses:
        weights = [hypothesis.weights[level] for level in levels[hypothesis.factor]]
        planned.setdefault(hypothesis.factor, []).append(weights)
    coding = CodingOptions(contrast={name: scheme for name, scheme in contrasts.items() if scheme != PLANNED})
    moderators = [name for name in factorial.moderators if (name,) in terms]
    model = MixedModel(
        formula,
        ModelOptions(
            family=transform.family,
            link=transform.link,
            coding=coding,
            simplify=plan.simplify,
            optimizer=plan.optimizer,
        ),
        FactorialRoles(factors, moderators, numeric_covariates, list(factorial.design.groups.values())),
        planned=planned,
        start=plan.start,
    )
    return replace(fit, allowed=allowed, levels=levels, random_choices=choices, problems=problems), model


def _levels_in(rows: pd.DataFrame, factor: str) -> list[str]:
    return rows[factor].cat.remove_unused_categories().cat.categories.tolist()


def _check_outcome(sample: Sample, rows: pd.DataFrame) -> None:
    measure = sample.measure
    if sample.unusable:
        name = sample.unusable[0]
        raise _CannotFit(f"Whether {name} has a value depends on {measure}, so it cannot be a predictor of it.")
    if rows.empty:
        raise _CannotFit(f"No row has a usable value of {measure}.")
    if rows[measure].nunique() == 1:
        raise _CannotFit(f"{measure} is {rows[measure].iloc[0]:.15g} in every row.")


def _check_planned_levels(rows: pd.DataFrame, factorial: Factorial) -> None:
    for hypothesis in factorial.hypotheses:
        present = _levels_in(rows, hypothesis.factor)
        for level, weight in hypothesis.weights.items():
            if weight and level not in present:
                raise _CannotFit(f"No row has {hypothesis.factor} = {level}, which {hypothesis.name} compares.")


def _constant_predictors(rows: pd.DataFrame, factorial: Factorial, problems: list[str]) -> list[str]:
    """The predictors that have one value in these rows. Each adds a sentence to `problems`."""
    predictors = [*factorial.factors, *factorial.moderators, *factorial.covariates]
    constant = [name for name in predictors if rows[name].nunique() == 1]
    for name in constant:
        value = rows[name].iloc[0]
        only = f"level {value}" if name in factorial.levels else f"value {value:.15g}"
        problems.append(f"{name} has only the {only}, and is left out.")
    return constant


def _extrapolations(rows: pd.DataFrame, factorial: Factorial, factors: list[str], constant: list[str]) -> list[str]:
    """The factors' effects are those at a moderator's mean, which the rows of some level may not reach."""
    sentences = []
    for moderator, factor in product([name for name in factorial.moderators if name not in constant], factors):
        spans = rows.groupby(factor, observed=True)[moderator].agg(["min", "max"])
        beyond = spans.index[(spans["min"] > 0) | (spans["max"] < 0)]
        if len(beyond):
            sentences.append(
                f"Where {factor} is {listing(beyond)}, {moderator} lies wholly on one side of its mean, so the effects "
                "at that mean are extrapolated."
            )
    return sentences


def _testable_terms(
    rows: pd.DataFrame, factorial: Factorial, factors: list[str], constant: list[str], problems: list[str]
) -> list[Term]:
    """The fixed effects that these rows can tell apart. What they cannot adds to `problems`."""
    wanted = [term for term in factorial.terms if not set(term) & set(constant)]
    terms, n_coefficients = estimable_terms(rows, wanted)
    empty_cells = _empty_cells(rows, factors)
    if empty_cells:
        problems.append(f"No row has {listing(empty_cells, 4)}.")
    lost = [":".join(term) for term in wanted if term not in terms]
    if lost:
        problems.append(f"The model leaves out {listing(lost, 8)}, which these rows cannot tell from its other terms.")
    if len(rows) <= n_coefficients:
        raise _CannotFit(f"There are only {counted(len(rows), 'row')}.")
    return terms


def _empty_cells(rows: pd.DataFrame, factors: list[str]) -> list[str]:
    """Each combination of levels that no row has, such as `freq = low with plaus = yes`."""
    filled = set(rows[factors].drop_duplicates().itertuples(index=False, name=None))
    empty = []
    for cell in product(*(_levels_in(rows, name) for name in factors)):
        if cell not in filled:
            empty.append(" with ".join(f"{name} = {level}" for name, level in zip(factors, cell, strict=True)))
    return empty
