"""Which columns are factors and which are numbers, and the order of a factor's levels."""

from collections.abc import Iterable

import pandas as pd

from .corpus import constant_within
from .design import Design
from .grouping import group_codes
from .io import labels_of
from .messages import InputError, listing, nearest, spell

DEFAULT_CONTRAST = "half"
_MOST_NUMBERED_LEVELS = 8


def holds_labels(values: pd.Series) -> bool:
    """Whether a column is a factor. Text that is mostly numbers is numbers with a stray cell."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(values):
        return False
    return bool(_as_numbers(values).isna().mean() > 0.5)


def _as_numbers(values: pd.Series) -> pd.Series:
    """The cells that are not empty as numbers, with NaN for any that is not one."""
    return pd.to_numeric(labels_of(values).dropna().str.replace(",", "."), errors="coerce")


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """Numbers by size and words by the alphabet, as `lmer` has them.

    >>> sorted_labels(["120", "80"]), sorted_labels(["b", "C", "a"])
    (['80', '120'], ['a', 'b', 'C'])
    """
    try:
        return sorted(labels, key=float)
    except ValueError:
        return sorted(labels, key=lambda label: (label.lower(), label))


def in_order(labels: pd.Series, order: list[str] | None = None) -> pd.Series:
    """Labels as categories, sorted unless an order is given."""
    if order is None:
        order = sorted_labels(labels.dropna().unique())
    return labels.astype("category").cat.set_categories(order)


def levels_of(values: pd.Series, order: list[str] | None, reference: str | None, contrast: str) -> list[str]:
    """A factor's levels, in the order that its coding takes them."""
    name = str(values.name)
    present = sorted_labels(labels_of(values).dropna().unique())
    if order is None:
        _refuse_doubtful_levels(name, present)
        if isinstance(values.dtype, pd.CategoricalDtype):
            order = labels_of(values.cat.categories.to_series()).tolist()
    else:
        _refuse_unlisted_levels(name, present, order)
    levels = [level for level in dict.fromkeys(order or present) if level in present]
    if reference is None:
        return levels
    if reference not in levels:
        raise InputError(f"{name} has no level {reference} to be its reference. {nearest(reference, levels)}")
    others = [level for level in levels if level != reference]
    return [*others, reference] if contrast == "sum" else [reference, *others]


def _refuse_unlisted_levels(name: str, present: list[str], order: list[str]) -> None:
    unlisted = [level for level in present if level not in order]
    if unlisted:
        raise InputError(
            f"{spell('levels')} of {name} lacks {listing(unlisted)}. List every level, or leave rows out with "
            f"{spell('where')}."
        )


def _refuse_doubtful_levels(name: str, levels: list[str]) -> None:
    remedy = f"If the levels are right, list them with {spell('levels', {name: ','.join(levels[:8])})}."
    for level in levels:
        if level.casefold() in ("na", "nan", "n/a", "#n/a", "null"):
            rule = f"{name} != '{level}'"
            raise InputError(
                f"{name} holds {level}, which may be a condition or the lack of one. To leave those rows out, use "
                f"{spell('where', rule)}. {remedy}"
            )
        twins = [other for other in levels if other != level and other.casefold() == level.casefold()]
        # Single letters such as a and A may well be two conditions.
        if twins and len(level) > 1:
            raise InputError(f"{name} holds both {level} and {twins[0]}. If they are one, spell them alike. {remedy}")


def refuse_number_as_factor(rows: pd.DataFrame, design: Design, name: str) -> None:
    """Refuse a factor that is a score or a rating, whose every value would get a coefficient."""
    if holds_labels(rows[name]):
        return
    values = _as_numbers(rows[name]).dropna()
    n_levels = values.nunique()
    counts_up = (values % 1 == 0).all() and values.min() in (0, 1) and values.max() - values.min() < n_levels
    has_too_many_levels = n_levels > _MOST_NUMBERED_LEVELS and not counts_up
    # A condition between readers or items has at least three of them.
    has_too_few_units = n_levels > 4 and any(
        constant_within(rows[name], group_codes(rows[column])) and rows[column].nunique() < 3 * n_levels
        for column in design.groups.values()
    )
    if has_too_many_levels or has_too_few_units:
        raise InputError(
            f"{name} is a number with {n_levels:,} values, and as a factor each would be a condition. To test whether "
            f"it changes the factors' effects, use {spell('moderators', name)}. To control for it, use "
            f"{spell('covariates', name)}. If they are conditions, list them with {spell('levels')}."
        )


def standardised(rows: pd.DataFrame, design: Design, name: str) -> tuple[float, float, str]:
    """A number's mean and SD, and their unit: the reader or item in which it is constant, or the observation."""
    known = rows.dropna(subset=name)
    for role, column in design.groups.items():
        if constant_within(known[name], group_codes(known[column])):
            values = known.drop_duplicates(column)[name]
            return values.mean(), values.std(), role
    return known[name].mean(), known[name].std(), "observation"
