"""A factorial experiment: the choices of its analysis, and the part that each column of its table plays."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..io import as_text, find_name, ids, numbers
from ..messages import InputError, listing, name_list, named_values, nearest, note, require_choice, spell
from ..mixed.describe import POOLED
from ..mixed.lmer import WHERE
from ..options import LANGUAGE, LM, option, option_group, options_of

FACTORS = option(None, "The columns that hold the conditions, as in freq,plaus.", "LIST", repeat=True)
USUAL_MEASURES = {
    **dict.fromkeys(("first_fixation", "gaze", "go_past", "total_time"), "log"),
    **dict.fromkeys(("skipped", "regression_out"), "binomial"),
}
TRANSFORMS = ("log", "raw", "binomial")
CONTRASTS = ("half", "treatment", "sum", "successive", "helmert")
ADJUSTMENTS = ("holm", "bonferroni", "fdr", "none")
PER = ("reader-region", "reader-word", "trial")
MOST_CELLS = 128
ONE_REGION = "all"
TRIAL_MEASURES = {"reading_time": "log", "n_fixations": "raw"}
_READERS = ("reader_id", "subject", "subj", "sub", "participant", "participant_id", "RECORDING_SESSION_LABEL")
_ITEMS = ("item", "item_id", "text_id")
_SHORTEST_TYPICAL_MS = 50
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
_TAKEN |= {"n_before", "n_lost", "share", "p_value", "uneven", "region", "feature"}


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
    reader: str | None = option(None, "The column of readers. By default reader_id, subject or the like.", "COLUMN")
    item: str | None = option(None, "The column of items, or none. By default item, or else text_id.", "COLUMN")
    per: str | None = option(
        None, "What an observation is. By default a region of a trial, or without regions a trial.", choices=PER
    )
    where: Any = WHERE
    trim_sd: float | None = option(
        None, "Leave out values more than N SDs from the mean of their reader and condition.", "N", kind=float
    )
    trim_by: Any = option(
        None, "Trim within the cells of these columns instead, such as reader_id.", "LIST", repeat=True
    )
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
    simplify: bool = option(True, "Reduce the random terms until the fit converges and is not singular.")
    adjust: str = option("holm", "How p values are corrected for testing several measures.", choices=ADJUSTMENTS)
    adjust_over: str = option(
        "measures", "Correct over the measures of each region, or over all regions too.", choices=("measures", "all")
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
        if self.trim_by and not (self.trim_sd or self.robustness):
            raise InputError(f"{spell('trim_by')} needs a limit. Add {spell('trim_sd', 2.5)}, or leave it out.")
        if self.vary and not self.robustness:
            raise InputError(
                f"{spell('vary')} sets the grid of {spell('robustness', True)}. Add that, or leave it out."
            )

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
    others
        Further columns, which the user's random terms or the cells for trimming name.
    """

    factors: dict[str, list[str]]
    measures: dict[str, str]
    levels: dict[str, list[str]]
    contrasts: dict[str, str]
    covariates: list[str]
    others: list[str]
    trim_by: list[str]
    regions: list[str]
    reader: str
    item: str | None

    @property
    def varied(self) -> dict[str, list[str]]:
        """The factors that have several levels, and so an effect."""
        return {name: levels for name, levels in self.factors.items() if len(levels) > 1}

    @property
    def groups(self) -> dict[str, str]:
        """The columns that random terms group by, by their role."""
        return {"reader": self.reader} | ({"item": self.item} if self.item else {})


def find_groups(names: Collection[str], analysis: Analysis) -> tuple[str, str | None]:
    """The columns of readers and of items."""
    if analysis.reader:
        reader = column_named(names, analysis.reader)
    else:
        found = [name for usual in _READERS if (name := find_name(names, usual))]
        if not found or (len(found) > 1 and not find_name(names, "reader_id")):
            known = f"Both {found[0]} and {found[1]} could be" if found else f"None of {listing(names, 20)} seems to be"
            raise InputError(f"{known} the column of readers. Name it with {spell('reader')}.")
        reader = found[0]
    if analysis.item == "none" and "none" not in names:
        return reader, None
    if analysis.item:
        return reader, column_named(names, analysis.item)
    item = next((name for usual in _ITEMS if (name := find_name(names, usual))), None)
    if item is None:
        note(f"There is no column item, so the models have no terms for items. Name theirs with {spell('item')}.")
    return reader, item


def lay_out(table: pd.DataFrame, kept: np.ndarray, factors: list[str], analysis: Analysis, others: list[str]) -> Layout:
    """Find the columns, and settle what the user left open. The levels and regions are those of the rows `kept`."""
    names = [str(name) for name in table]
    reader, item = find_groups(names, analysis)
    factors, covariates = (
        [column_named(names, name) for name in some] for some in (factors, name_list(analysis.covariates))
    )
    measures = [column_named(names, name) for name in name_list(analysis.measures)] or _usual_measures(names)
    region = find_name(names, "region")
    roles = [*factors, *covariates, *measures, reader, *filter(None, (item, region))]
    for name in (name for name in roles if roles.count(name) > 1):
        remedy = "Each region gets its own models; to compare regions, rename that column." * (name == region)
        raise InputError(f"{name} cannot play two parts in the analysis. {remedy or 'Name it only once.'}")
    for name in (name for name in others if name not in names):
        raise InputError(f"{spell('random')} uses {name}, which is no column. {nearest(name, names)}")
    trim_by = [column_named(names, name) for name in name_list(analysis.trim_by)] or [reader, *factors]
    others = [name for name in dict.fromkeys([*others, *trim_by]) if name not in roles]
    coded = [*factors, *(name for name in covariates if _holds_labels(table[name]))]
    contrasts = dict.fromkeys(coded, "half") | _for_columns(analysis.named("contrast"), "contrast", coded, names)
    orders = _for_columns(analysis.lists("levels"), "levels", coded, names)
    references = _for_columns(analysis.named("reference"), "reference", coded, names)
    transforms = {name: how for name, how in analysis.named("transform").items() if how != USUAL_MEASURES.get(name)}
    transforms = _for_columns(transforms, "transform", measures, names)
    rows = table[kept & pd.concat([labels_of(table[name]) for name in factors], axis=1).notna().all(axis=1)]
    if rows.empty:
        raise InputError(f"No row has a value of every factor ({listing(factors)}). Check those columns.")
    levels = {name: _levels(rows[name], orders.get(name), references.get(name), contrasts[name]) for name in coded}
    check_factors({name: levels[name] for name in factors})
    return Layout(
        factors={name: levels[name] for name in factors},
        levels=levels,
        measures={name: _transform(values_of(rows[name]), transforms.get(name)) for name in measures},
        contrasts=contrasts,
        covariates=covariates,
        others=others,
        trim_by=[name for name in trim_by if name != region],
        regions=labels_of(rows[region]).dropna().unique().tolist() if region else [ONE_REGION],
        reader=reader,
        item=item,
    )


def typed(tables: list[pd.DataFrame], layout: Layout) -> pd.DataFrame:
    """The layout's columns of some tables, end to end: labels as categories, and the rest as floats."""
    region = find_name(tables[0].columns, "region")
    used = [region, *layout.groups.values(), *layout.factors, *layout.covariates, *layout.others, *layout.measures]
    table = pd.concat([one[list(filter(None, used))] for one in tables], ignore_index=True)
    regions = labels_of(table[region]) if region else pd.Series(ONE_REGION, index=table.index)
    columns = {"region": in_order(regions, layout.regions)}
    columns[layout.reader] = in_order(ids(table[layout.reader], "The table"))
    columns |= {layout.item: in_order(labels_of(table[layout.item]))} if layout.item else {}
    columns |= {name: in_order(labels_of(table[name]), levels) for name, levels in layout.levels.items()}
    for name in (name for name in (*layout.covariates, *layout.others, *layout.measures) if name not in columns):
        labels = name in layout.others and _holds_labels(table[name])
        columns[name] = in_order(labels_of(table[name])) if labels else values_of(table[name])
    return pd.DataFrame(columns)


def labels_of(values: pd.Series) -> pd.Series:
    """A column as text, with truth values as R spells them. An empty cell, or Data Viewer's dot, is missing."""
    labels = as_text(values).str.strip().replace({"True": "TRUE", "False": "FALSE"})
    return labels.mask(labels.isin(["", "."]))


def values_of(values: pd.Series) -> pd.Series:
    """A column as floats, with truth values as 0 and 1."""
    if not pd.api.types.is_numeric_dtype(values):
        values = labels_of(values).replace({"TRUE": "1", "FALSE": "0"})
    return numbers(values, "The table").replace([np.inf, -np.inf], np.nan)


def column_named(names: Collection[str], name: str) -> str:
    """The column that a user means by a name."""
    if (found := find_name(names, name)) is None:
        raise InputError(f"The data have no column {name}. {nearest(name, names, limit=40)}")
    return found


def _usual_measures(names: list[str]) -> list[str]:
    for usual in (USUAL_MEASURES, TRIAL_MEASURES):
        if found := [name for measure in usual if (name := find_name(names, measure))]:
            return found
    raise InputError(
        f"The data have none of the usual measures. Name some with {spell('measures')}: {listing(names, 30)}."
    )


def _for_columns(given: dict[str, Any], option: str, wanted: list[str], names: list[str]) -> dict[str, Any]:
    given = {column_named(names, name): value for name, value in given.items()}
    for name in (name for name in given if name not in wanted):
        note(f"{spell(option)} of {name} has no effect: in this analysis it applies only to {listing(wanted, 10)}.")
    return {name: value for name, value in given.items() if name in wanted}


def _holds_labels(values: pd.Series) -> bool:
    """Text that is mostly numbers is numbers with a stray cell, which `values_of` points to."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return False
    return bool(pd.to_numeric(labels_of(values).dropna().str.replace(",", "."), errors="coerce").isna().mean() > 0.5)


def _sorted(labels: Iterable[str]) -> list[str]:
    """Numbers by size and words by the alphabet, as `lmer` has them.

    >>> _sorted(["120", "80"]), _sorted(["b", "C", "a"])
    (['80', '120'], ['a', 'b', 'C'])
    """
    try:
        return sorted(labels, key=float)
    except ValueError:
        return sorted(labels, key=lambda label: (label.lower(), label))


def in_order(labels: pd.Series, order: list[str] | None = None) -> pd.Series:
    """Labels as categories, sorted unless an order is given."""
    return labels.astype("category").cat.set_categories(_sorted(labels.dropna().unique()) if order is None else order)


def _levels(values: pd.Series, order: list[str] | None, reference: str | None, contrast: str) -> list[str]:
    name, present = values.name, _sorted(labels_of(values).dropna().unique())
    if order is not None:
        if unlisted := [level for level in present if level not in order]:
            raise InputError(
                f"{spell('levels')} of {name} lacks {listing(unlisted)}. List every level, or leave rows out with "
                f"{spell('where')}."
            )
        if absent := [level for level in order if level not in present]:
            note(f"No row has {name} = {listing(absent)}, so the factor has only its other levels.")
    elif isinstance(values.dtype, pd.CategoricalDtype):
        order = labels_of(values.cat.categories.to_series()).tolist()
    levels = [level for level in dict.fromkeys(order or present) if level in present]
    if reference is None:
        return levels
    if reference not in levels:
        raise InputError(f"{name} has no level {reference} to be its reference. {nearest(reference, levels)}")
    rest = [level for level in levels if level != reference]
    return [*rest, reference] if contrast == "sum" else [reference, *rest]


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
            f"A column of numbers belongs in {spell('covariates')}."
        )
    if cells == 1:
        only = listing(f"{name} has only the level {some[0]}" for name, some in levels.items())
        raise InputError(f"There is nothing to compare: {only}. Check the factors, and what was excluded.")


def _transform(values: pd.Series, chosen: str | None) -> str:
    name, binary = str(values.name), values.dropna().isin([0, 1]).all()
    if (chosen or USUAL_MEASURES.get(name)) == "binomial" and not binary:
        raise InputError(
            f"{name} holds values other than 0 and 1, so it is not binomial. Use {spell('transform', {name: 'raw'})}."
        )
    if known := chosen or (USUAL_MEASURES | TRIAL_MEASURES).get(name):
        if known == "log" and not chosen and 1 < values.median() < 10:
            note(f"{name} is not in ms. If it is a log already, use {spell('transform', {name: 'raw'})}.")
        return known
    if binary:
        return "binomial"
    times = values.min() >= 0 and values[values > 0].median() >= _SHORTEST_TYPICAL_MS
    guess, other = ("log", "raw") if times else ("raw", "log")
    how = "looks like times in ms, and its log is modelled" if times else "is modelled as it is"
    note(f"{name} {how}. To change that, use {spell('transform', {name: other})}.")
    return guess
