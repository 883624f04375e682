"""A factorial experiment: the choices of its analysis, and the part that each column of its table plays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Text
from ..design import (
    BETWEEN_ITEMS,
    BETWEEN_READERS,
    DEFAULT_CONTRAST,
    REPEATED,
    Design,
    Ids,
    Term,
    design_of,
    holds_labels,
    in_order,
    levels_of,
    refuse_number_as_factor,
    standardised,
)
from ..io import column_named, find_name, labels_of, values_of
from ..measures import KINDS
from ..messages import InputError, listing, name_list, named_values, nearest, note, require_choice, spell
from ..missing import LIMITS, MISSING, Missing, in_ms, refuse_codes, refuse_negative_times, refuse_unclear_zeros
from ..mixed.chosen import ONLY_SKIPPING
from ..mixed.describe import POOLED
from ..mixed.lmer import WHERE
from ..mixed.rules import REASON
from ..options import LANGUAGE, LM, option, option_group, options_of

FACTORS = option(None, "The columns that hold the conditions, as in freq,plaus.", "LIST", repeat=True)
USUAL_MEASURES = ("first_fixation", "gaze", "go_past", "total_time", "skipped", "regression_out")
TRIAL_MEASURES = ("reading_time", "n_fixations")
TRANSFORMS = ("log", "raw", "binomial")
CONTRASTS = ("half", "treatment", "sum", "successive", "helmert")
ADJUSTMENTS = ("holm", "bonferroni", "fdr", "none")
PER = ("reader-region", "reader-word", "trial")
MOST_CELLS = 128
ONE_REGION = "all"
_TRANSFORM_OF_FAMILY = {"time": "log", "yes-or-no": "binomial", "count": "raw", "position": "raw"}
# The columns of means.csv and losses.csv that stand beside the factors.
_TAKEN = {
    "measure",
    "mean",
    "std_dev",
    "std_error",
    "n",
    "n_obs",
    "within_error",
    "pooled_mean",
    "step",
    "rule",
    "unit",
}
_TAKEN |= {"n_before", "n_lost", "share", "p_value", "uneven", "region", "feature", "reason"}


@option_group
class Analysis:
    """The choices of an analysis, beyond how its source is read and cleaned."""

    measures: Any = option(
        None,
        f"The columns to model. By default those of {', '.join(USUAL_MEASURES)} that there are.",
        "LIST",
        repeat=True,
    )
    transform: Any = option(
        None,
        "How a measure is modelled: log, raw or binomial. By default times are logged, and yes-or-no is binomial.",
        "MEASURE=HOW",
        repeat=True,
    )
    covariates: Any = option(
        None,
        "Columns to control for. A feature such as length or surprisal is computed if it is not there.",
        "LIST",
        repeat=True,
    )
    moderators: Any = option(
        None,
        "Numbers that interact with the factors, such as a reader's score. Each is standardised.",
        "LIST",
        repeat=True,
    )
    reader: str | None = option(None, "The column of readers. By default reader_id, subject or the like.", "COLUMN")
    item: str | None = option(None, "The column of items, or none. By default item, item_nr or the like.", "COLUMN")
    between_readers: Any = BETWEEN_READERS
    between_items: Any = BETWEEN_ITEMS
    repeated: bool = REPEATED
    per: str | None = option(
        None, "What an observation is. By default a region of a trial, or without regions a trial.", choices=PER
    )
    missing: Any = MISSING
    where: Any = WHERE
    limits: Any = LIMITS
    trim_sd: float | None = option(
        None, "Leave out values more than N SDs from the mean of their reader and condition.", "N", kind=float
    )
    trim_by: Any = option(
        None, "Trim within the cells of these columns instead, such as reader_id.", "LIST", repeat=True
    )
    reason: Any = REASON
    pooled: bool = POOLED
    levels: Any = option(None, "The order of a factor's levels. By default, sorted.", "FACTOR=A,B,C", repeat=True)
    reference: Any = option(None, "The level that the others are compared with.", "FACTOR=LEVEL", repeat=True)
    contrast: Any = option(
        None,
        f"A factor's coding: {', '.join(CONTRASTS)}. By default half, as -0.5 and +0.5.",
        "FACTOR=HOW",
        repeat=True,
    )
    labels: Any = option(
        None, "What the report calls a factor, level, measure, region or term.", "NAME=TEXT", repeat=True
    )
    random: str = option(
        "maximal", "The random terms to start from: maximal, intercepts, or terms such as (1|reader_id).", "TERMS"
    )
    simplify: bool = option(True, "If a fit is singular, remove the correlations and the variances of zero.")
    adjust: str = option(
        "holm", "How p values are corrected for testing several measures and regions.", choices=ADJUSTMENTS
    )
    adjust_over: str = option(
        "all",
        "Correct over all the tests of an effect, or each coefficient only over the measures of each region.",
        choices=("measures", "all"),
    )
    primary: Any = option(
        None, "The planned region. It is corrected by itself, and the others are exploratory.", "REGION", repeat=True
    )
    alpha: float = option(0.05, "A corrected p value below this is called significant.", "P")
    robustness: bool = option(False, "Also refit every effect under a grid of other defensible choices.")
    vary: Any = option(
        None, "The values of one choice in that grid, as in drop_long=none,800,1200.", "CHOICE=VALUES", repeat=True
    )
    lm: str = LM
    language: str | None = LANGUAGE

    def __post_init__(self) -> None:
        require_choice(spell("adjust"), self.adjust, ADJUSTMENTS)
        require_choice(spell("adjust_over"), self.adjust_over, ("measures", "all"))
        require_choice(spell("per"), self.per or PER[0], PER)
        for name, low, high in (("alpha", 0, 1), ("trim_sd", 0.99, 100)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float | np.number) and low < value < high):
                raise InputError(f"{spell(name)} takes a number between {low:.0f} and {high}, not {value!r}.")
        for name, choices in (("transform", TRANSFORMS), ("contrast", CONTRASTS)):
            for column, value in self.named(name).items():
                require_choice(f"{spell(name)} of {column}", value, choices)
        self.absent()
        if self.trim_by and not (self.trim_sd or self.robustness):
            raise InputError(f"{spell('trim_by')} needs a limit. Add {spell('trim_sd', 2.5)}, or leave it out.")
        if self.vary and not self.robustness:
            raise InputError(
                f"{spell('vary')} sets the grid of {spell('robustness', True)}. Add that, or leave it out."
            )

    def absent(self) -> Missing:
        """The options that say which numbers are no values."""
        return Missing(self.missing, self.limits)

    def named(self, name: str) -> dict[str, str]:
        """An option that gives one value for each name."""
        pairs = named_values(spell(name), str(options_of(Analysis)[name].metavar), getattr(self, name))
        if len(dict(pairs)) < len(set(pairs)):
            raise InputError(f"{spell(name)} gives two values for one name. Keep one.")
        return dict(pairs)

    def lists(self, name: str) -> dict[str, list[str]]:
        """An option that gives several values for each name."""
        lists: dict[str, list[str]] = {}
        for key, value in named_values(spell(name), str(options_of(Analysis)[name].metavar), getattr(self, name)):
            lists.setdefault(key, []).append(value)
        return {key: name_list(values) if len(values) == 1 else values for key, values in lists.items()}


@dataclass(frozen=True)
class Layout:
    """The part that each column plays, under the table's own names.

    Attributes
    ----------
    factors, measures
        The levels of each factor, and the transform of each measure.
    levels, contrasts
        The levels and the coding of each factor, and of each covariate that holds labels.
    moderators
        For each, its mean and SD, and what they were taken over.
    others
        Further columns, which name the words or which the user's random terms or the cells for trimming name.
    limits
        The lowest and highest value of the measures that have limits.
    primary
        The planned regions. If there are any, the others are exploratory.
    skipping
        The measures that also have the rows marked `ONLY_SKIPPING`.
    """

    design: Design
    factors: dict[str, list[str]]
    measures: dict[str, str]
    levels: dict[str, list[str]]
    contrasts: dict[str, str]
    covariates: list[str]
    moderators: dict[str, tuple[float, float, str]]
    others: list[str]
    limits: dict[str, tuple[float, float]]
    trim_by: list[str]
    regions: list[str]
    primary: list[str]
    skipping: Sequence[str] = ()

    @property
    def varied(self) -> dict[str, list[str]]:
        """The factors that have several levels, and so an effect."""
        return {name: levels for name, levels in self.factors.items() if len(levels) > 1}

    @property
    def terms(self) -> list[Term]:
        """The fixed effects, lower orders first: the factors crossed, each moderator with those, and the covariates."""
        crossed = [term for size in range(len(self.factors)) for term in combinations(self.factors, size + 1)]
        moderated = [(*term, name) for name in self.moderators for term in [(), *crossed]]
        return [*crossed, *moderated, *((name,) for name in self.covariates)]

    def is_exploratory(self, region: str) -> bool:
        """Whether another region was the planned one."""
        return bool(self.primary) and region not in self.primary


def measures_in(table: pd.DataFrame, analysis: Analysis) -> list[str]:
    """The columns to model."""
    if named := name_list(analysis.measures):
        return [column_named(table, name) for name in named]
    for usual in (USUAL_MEASURES, TRIAL_MEASURES, ("rt",)):
        if found := [name for measure in usual if (name := find_name(table, measure))]:
            return found
    raise InputError(
        f"The data have none of the usual measures. Name some with {spell('measures')}: {listing(table, 30)}."
    )


def predictors_in(table: pd.DataFrame, analysis: Analysis) -> list[str]:
    """The covariates and moderators that are numbers."""
    names = [column_named(table, name) for name in name_list(analysis.covariates)]
    moderators = [column_named(table, name) for name in name_list(analysis.moderators)]
    for name in moderators:
        if holds_labels(table[name]):
            raise InputError(f"{name} holds labels, and a moderator is a number. Put it in {spell('factors')}.")
    return [*(name for name in names if not holds_labels(table[name])), *moderators]


def lay_out(
    rows: pd.DataFrame,
    factors: list[str],
    analysis: Analysis,
    others: list[str],
    position: str | None = None,
    texts: Mapping[str, Text] | None = None,
) -> Layout:
    """Find the columns of the rows to analyse, and settle what the user left open. The measures are floats."""
    names = [str(name) for name in rows]
    factors, covariates, moderators = (
        [column_named(names, name) for name in name_list(some)]
        for some in (factors, analysis.covariates, analysis.moderators)
    )
    measures, region = measures_in(rows, analysis), find_name(names, "region")
    _check_roles([*factors, *covariates, *moderators, *measures, region], region)
    rows = rows[rows[factors].apply(labels_of).notna().all(axis=1)]
    if rows.empty:
        raise InputError(f"No row has a value of every factor ({listing(factors)}). Check those columns.")
    if region and labels_of(rows[region]).notna().any():
        rows = rows[labels_of(rows[region]).notna()]
    reuse = Ids(analysis.between_readers, analysis.between_items, analysis.repeated)
    design = design_of(rows, factors, measures, reuse, analysis.reader, analysis.item, position, texts)
    roles = [*factors, *covariates, *moderators, *measures, *design.groups.values(), region]
    _check_roles(roles, region)
    rows = design.identified(rows)
    for name in others:
        if name not in rows:
            raise InputError(f"{spell('random')} uses {name}, which is no column. {nearest(name, names)}")
    trim_by = [column_named(names, name) for name in name_list(analysis.trim_by)] or [design.reader, *factors]

    coded = [*factors, *(name for name in covariates if holds_labels(rows[name]))]
    contrasts = dict.fromkeys(coded, DEFAULT_CONTRAST) | _for_columns(
        analysis.named("contrast"), "contrast", coded, names
    )
    orders = _for_columns(analysis.lists("levels"), "levels", coded, names)
    references = _for_columns(analysis.named("reference"), "reference", coded, names)
    for name in factors:
        if name not in orders:
            refuse_number_as_factor(rows, design, name)
    levels = {name: levels_of(rows[name], orders.get(name), references.get(name), contrasts[name]) for name in coded}
    check_factors({name: levels[name] for name in factors})

    for name in predictors_in(rows, analysis):
        refuse_codes(rows[name])
    limits = analysis.absent().bounds_of(measures)
    # A study.toml names the transforms of the usual measures, of which this run may have only some.
    transforms = {
        name: how
        for name, how in analysis.named("transform").items()
        if find_name(measures, name) or how != usual_transform(name)
    }
    transforms = _for_columns(transforms, "transform", measures, names)
    regions = labels_of(rows[region]).dropna().unique().tolist() if region else [ONE_REGION]
    for name in name_list(analysis.primary):
        if name not in regions:
            raise InputError(f"{spell('primary')} names {name}, which is no region. {nearest(name, regions)}")
    return Layout(
        design=design,
        factors={name: levels[name] for name in factors},
        levels=levels,
        measures={name: _transform(rows[name], limits.get(name), transforms.get(name)) for name in measures},
        contrasts=contrasts,
        covariates=covariates,
        moderators={name: standardised(rows, design, name) for name in moderators},
        others=[name for name in dict.fromkeys([*design.word, *others, *trim_by]) if name not in roles],
        limits=limits,
        trim_by=[name for name in trim_by if name != region],
        regions=regions,
        primary=name_list(analysis.primary),
    )


def typed(tables: list[pd.DataFrame], layout: Layout) -> pd.DataFrame:
    """The layout's columns of some tables, end to end: labels as categories, and the rest as floats."""
    design, region = layout.design, find_name(tables[0].columns, "region")
    numeric = [*layout.covariates, *layout.moderators, *layout.others, *layout.measures]
    used = [name for name in (region, *design.groups.values(), *layout.factors, *numeric) if name]
    table = pd.concat([design.identified(one)[used] for one in tables], ignore_index=True)
    regions = labels_of(table[region]) if region else pd.Series(ONE_REGION, index=table.index)
    columns = {"region": in_order(regions, layout.regions)}
    columns |= {name: in_order(table[name]) for name in design.groups.values()}
    columns |= {name: in_order(labels_of(table[name]), levels) for name, levels in layout.levels.items()}
    for name in numeric:
        if name in layout.others and holds_labels(table[name]):
            columns[name] = in_order(labels_of(table[name]))
        elif name not in columns:
            columns[name] = values_of(table[name])
    for name, (mean, std_dev, _) in layout.moderators.items():
        columns[name] = (columns[name] - mean) / (std_dev or 1)
    marks = [one.get(ONLY_SKIPPING, np.zeros(len(one), dtype=bool)) for one in tables]
    return pd.DataFrame(columns).assign(**{ONLY_SKIPPING: np.concatenate(marks)})


def _check_roles(roles: list[Any], region: str | None) -> None:
    for name in filter(None, roles):
        if roles.count(name) > 1:
            remedy = "Name it only once."
            if name == region:
                remedy = "Each region gets its own models; to compare regions, rename that column."
            raise InputError(f"{name} cannot play two parts in the analysis. {remedy}")


def _for_columns(given: dict[str, Any], option: str, wanted: list[str], names: list[str]) -> dict[str, Any]:
    given = {column_named(names, name): value for name, value in given.items()}
    for name in (name for name in given if name not in wanted):
        note(f"{spell(option)} of {name} has no effect: in this analysis it applies only to {listing(wanted, 10)}.")
    return {name: value for name, value in given.items() if name in wanted}


def factor_names(given: Any) -> list[str]:
    """The names in the option `FACTORS`, of which there must be one at least."""
    if not (names := name_list(given)):
        raise InputError(f"Name the columns that hold the conditions, as in {spell('factors', ['freq', 'plaus'])}.")
    return names


def check_factors(levels: dict[str, list[str]]) -> None:
    """Refuse factors that make one condition or too many, or that have the name of a column of the results."""
    for name in (name for name in levels if name in _TAKEN):
        raise InputError(f"The results have a column {name} of their own. Rename your factor.")
    if (cells := np.prod([float(len(some)) for some in levels.values()])) > MOST_CELLS:
        sizes = ", ".join(f"{name} has {len(some):,}" for name, some in levels.items())
        raise InputError(
            f"The factors' levels make {cells:,.0f} conditions ({sizes}), and the limit is {MOST_CELLS}. "
            f"A column of numbers belongs in {spell('covariates')} or {spell('moderators')}."
        )
    if cells == 1:
        only = listing(f"{name} has only the level {some[0]}" for name, some in levels.items())
        raise InputError(f"There is nothing to compare: {only}. Check the factors, and what was excluded.")


def usual_transform(measure: str) -> str | None:
    """How one of eyetools' own measures is modelled, if that does not depend on its values."""
    kind = KINDS.get(measure.casefold())
    if kind is None or (kind.family == "time" and kind.zero != "skip"):
        return None
    return _TRANSFORM_OF_FAMILY[kind.family]


def _transform(values: pd.Series, limits: tuple[float, float] | None, chosen: str | None) -> str:
    """How a measure is modelled. Values that would make either choice wrong are refused."""
    values = values[values.between(*limits)] if limits else values.dropna()
    name, usual = str(values.name), usual_transform(str(values.name))
    # The user's own choice of a log leaves out whatever has none.
    refuse_codes(values[values > 0] if chosen == "log" else values)
    binary = values.isin([0, 1]).all()
    if (chosen or usual) == "binomial" and not binary:
        raise InputError(
            f"{name} holds values other than 0 and 1, so it is not binomial. Name a code for a missing value with "
            f"{spell('missing')}, or use {spell('transform', {name: 'raw'})}."
        )
    if chosen:
        return chosen
    if usual in ("binomial", "raw") or (binary and not usual):
        return usual or "binomial"
    if not usual and not in_ms(values):
        return "raw"
    refuse_negative_times(values)
    if usual and 1 < values.median() < 10:
        raise InputError(
            f"{name} is not in ms. If it is a log already, say {spell('transform', {name: 'raw'})}. If it is in "
            f"seconds, say {spell('transform', {name: 'log'})}."
        )
    refuse_unclear_zeros(values)
    return "raw" if (values == 0).any() else "log"
