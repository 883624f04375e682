"""Working out the part that each column plays in an experiment, and what the user left open."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from ..corpus import Text
from ..design import Design, design_of
from ..factorial import ONE_REGION, PLANNED, Factorial, Moderator
from ..factors import DEFAULT_CONTRAST, holds_labels, in_order, levels_of, refuse_number_as_factor, standardised
from ..hypotheses import Hypothesis
from ..io import column_named, find_name, labels_of, values_of
from ..ledger import Limits
from ..messages import InputError, listing, name_list, nearest, note, spell
from ..missing import refuse_codes
from ..mixed.chosen import ONLY_SKIPPING
from ..mixed.hypotheses import read_hypotheses
from .options import Analysis
from .transforms import transform_of, usual_transform

Value = TypeVar("Value")

_MOST_CELLS = 128
# The columns that stand beside the factors in means.csv and losses.csv.
_OF_MEANS = (
    "region",
    "measure",
    "feature",
    "mean",
    "std_dev",
    "std_error",
    "n",
    "n_obs",
    "within_error",
    "pooled_mean",
)
_OF_LOSSES = ("step", "rule", "unit", "n_before", "n_lost", "share", "p_value", "uneven", "reason")


def measures_in(table: pd.DataFrame, analysis: Analysis) -> list[str]:
    """The columns to model."""
    measures = analysis.measures_among(table.columns)
    if not measures:
        raise InputError(
            f"The data have none of the usual measures. Name some with {spell('measures')}: {listing(table, 30)}."
        )
    return _columns(table, measures)


def numeric_predictors_in(table: pd.DataFrame, analysis: Analysis) -> list[str]:
    """The covariates that are numbers, and the moderators, which must be."""
    covariates = _columns(table, name_list(analysis.covariates))
    moderators = _columns(table, name_list(analysis.moderators))
    for name in moderators:
        if holds_labels(table[name]):
            raise InputError(f"{name} holds labels, and a moderator is a number. Put it in {spell('factors')}.")
    return [*(name for name in covariates if not holds_labels(table[name])), *moderators]


def find_roles(
    rows: pd.DataFrame,
    factor_names: Sequence[str],
    analysis: Analysis,
    random_columns: Sequence[str],
    position: str | None,
    texts: Mapping[str, Text] | None,
) -> Factorial:
    """The experiment that these rows hold, whose measures are floats. `position` and `texts` are for `design_of`."""
    factors = _columns(rows, factor_names)
    covariates = _columns(rows, name_list(analysis.covariates))
    moderators = _columns(rows, name_list(analysis.moderators))
    measures = measures_in(rows, analysis)
    region = find_name(rows, "region")
    _check_roles([*factors, *covariates, *moderators, *measures, region], region)

    rows = _placed_rows(rows, factors, region)
    design = design_of(rows, factors, measures, analysis.reuse, analysis.reader, analysis.item, position, texts)
    roles = [*factors, *covariates, *moderators, *measures, *design.groups.values(), region]
    _check_roles(roles, region)
    trim_by = _columns(rows, name_list(analysis.trim_by)) or [design.reader, *factors]
    rows = design.with_distinct_ids(rows)
    for name in random_columns:
        if name not in rows:
            raise InputError(f"{spell('random')} uses {name}, which is no column. {nearest(name, rows)}")

    coded = [*factors, *(name for name in covariates if holds_labels(rows[name]))]
    contrasts = dict.fromkeys(coded, DEFAULT_CONTRAST) | _for_columns(analysis.contrasts, "contrast", coded, rows)
    levels = _levels(rows, design, factors, contrasts, analysis)
    check_factors({name: levels[name] for name in factors})
    hypotheses = _hypotheses({name: levels[name] for name in factors}, list(filter(None, roles)), analysis)
    contrasts |= {hypothesis.factor: PLANNED for hypothesis in hypotheses}
    for name in numeric_predictors_in(rows, analysis):
        refuse_codes(rows[name])
    for name in moderators:
        if rows[name].nunique() == 2:
            raise InputError(
                f"{name} has only two values, so it is no scale to go along. Put it in {spell('factors')}."
            )
    limits = {name: Limits(name, *bounds) for name, bounds in analysis.absent.bounds_of(measures).items()}
    chosen_transforms = _chosen_transforms(rows, measures, analysis)
    regions = labels_of(rows[region]).dropna().unique().tolist() if region else [ONE_REGION]
    primary = name_list(analysis.primary)
    for name in primary:
        if name not in regions:
            raise InputError(f"{spell('primary')} names {name}, which is no region. {nearest(name, regions)}")
    return Factorial(
        design=design,
        factors={name: levels[name] for name in factors},
        levels=levels,
        measures={name: transform_of(rows[name], limits.get(name), chosen_transforms.get(name)) for name in measures},
        contrasts=contrasts,
        covariates=covariates,
        moderators={name: Moderator(*standardised(rows, design, name)) for name in moderators},
        others=[name for name in dict.fromkeys([*design.word, *random_columns, *trim_by]) if name not in roles],
        limits=limits,
        trim_by=[name for name in trim_by if name != region],
        regions=regions,
        primary=primary,
        hypotheses=hypotheses,
    )


def as_typed(rows: pd.DataFrame, factorial: Factorial) -> pd.DataFrame:
    """The experiment's columns as its models take them: labels as categories, and the rest as floats."""
    design = factorial.design
    region = find_name(rows, "region")
    table = design.with_distinct_ids(rows).reset_index(drop=True)
    regions = labels_of(table[region]) if region else pd.Series(ONE_REGION, index=table.index)
    columns = {"region": in_order(regions, factorial.regions)}
    for name in design.groups.values():
        columns[name] = in_order(table[name])
    for name, levels in factorial.levels.items():
        columns[name] = in_order(labels_of(table[name]), levels)
    for name in (*factorial.covariates, *factorial.moderators, *factorial.others, *factorial.measures):
        if name in factorial.others and holds_labels(table[name]):
            columns[name] = in_order(labels_of(table[name]))
        elif name not in columns:
            columns[name] = values_of(table[name])
    for name, moderator in factorial.moderators.items():
        columns[name] = (columns[name] - moderator.mean) / (moderator.std_dev or 1)
    columns[ONLY_SKIPPING] = table.get(ONLY_SKIPPING, pd.Series(np.zeros(len(table), dtype=bool)))
    return pd.DataFrame(columns)


def check_factors(levels: Mapping[str, Sequence[str]]) -> None:
    """Refuse factors that make one condition or too many, or that have the name of a column of the results."""
    for name in levels:
        if name in (*_OF_MEANS, *_OF_LOSSES):
            raise InputError(f"The results have a column {name} of their own. Rename your factor.")
    n_cells = math.prod(map(len, levels.values()))
    if n_cells > _MOST_CELLS:
        sizes = ", ".join(f"{name} has {len(its_levels):,}" for name, its_levels in levels.items())
        raise InputError(
            f"The factors' levels make {n_cells:,} conditions ({sizes}), and the limit is {_MOST_CELLS}. "
            f"A column of numbers belongs in {spell('covariates')} or {spell('moderators')}."
        )
    if n_cells == 1:
        only = listing(f"{name} has only the level {its_levels[0]}" for name, its_levels in levels.items())
        raise InputError(f"There is nothing to compare: {only}. Check the factors, and what was excluded.")


def _columns(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return [column_named(table, name) for name in names]


def _placed_rows(rows: pd.DataFrame, factors: list[str], region: str | None) -> pd.DataFrame:
    """The rows that are in a condition and in a region, which leaves out fillers."""
    rows = rows[rows[factors].apply(labels_of).notna().all(axis=1)]
    if rows.empty:
        raise InputError(f"No row has a value of every factor ({listing(factors)}). Check those columns.")
    if region and labels_of(rows[region]).notna().any():
        return rows[labels_of(rows[region]).notna()]
    return rows


def _check_roles(roles: Sequence[str | None], region: str | None) -> None:
    for name in filter(None, roles):
        if roles.count(name) > 1:
            remedy = "Name it only once."
            if name == region:
                remedy = "Each region gets its own models; to compare regions, rename that column."
            raise InputError(f"{name} cannot play two parts in the analysis. {remedy}")


def _levels(
    rows: pd.DataFrame, design: Design, factors: list[str], contrasts: dict[str, str], analysis: Analysis
) -> dict[str, list[str]]:
    """The levels of each column that has a coding, in the order that its coding takes them."""
    orders = _for_columns(analysis.level_orders, "levels", list(contrasts), rows)
    references = _for_columns(analysis.references, "reference", list(contrasts), rows)
    for name in factors:
        if name not in orders:
            refuse_number_as_factor(rows, design, name)
    return {name: levels_of(rows[name], orders.get(name), references.get(name), contrasts[name]) for name in contrasts}


def _hypotheses(levels: Mapping[str, list[str]], columns: list[str], analysis: Analysis) -> list[Hypothesis]:
    """The planned comparisons among the factors' `levels`. None may have the name of one of the `columns`."""
    hypotheses = read_hypotheses(analysis.hypothesis, levels, columns)
    for hypothesis in hypotheses:
        if find_name(analysis.contrasts, hypothesis.factor):
            raise InputError(
                f"{hypothesis.factor} has both {spell('contrast')} and {spell('hypothesis')}, and a factor's "
                "hypotheses are its coding. Keep one of the two."
            )
    return hypotheses


def _chosen_transforms(rows: pd.DataFrame, measures: list[str], analysis: Analysis) -> dict[str, str]:
    chosen = {}
    for name, transform in analysis.transforms.items():
        # A study.toml names the usual transform of every usual measure, and this run may have only some of those.
        if find_name(measures, name) or transform != usual_transform(name):
            chosen[name] = transform
    return _for_columns(chosen, "transform", measures, rows)


def _for_columns(given: dict[str, Value], option: str, wanted: list[str], table: pd.DataFrame) -> dict[str, Value]:
    """An option's values under the table's own names. It applies only to the columns `wanted`."""
    values = {}
    for name, value in given.items():
        column = column_named(table, name)
        if column in wanted:
            values[column] = value
        else:
            note(
                f"{spell(option)} of {column} has no effect: in this analysis it applies only to {listing(wanted, 10)}."
            )
    return values
