"""What is known of the readers: a column by its name, those who meet a condition, and what is to be held constant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..corpus import Corpus, constant_within
from ..io import find_column, labels_of, values_of
from ..messages import InputError, listing, name_list, nearest, note, spell
from ..options import Names, option
from ..report.wording import series

HOLD_CONSTANT = option(
    None,
    "Columns of the readers to hold constant, such as site or age. Write factor(lab) if many numbers name groups.",
    "LIST",
    repeat=True,
)
# A number with no more values than this is taken as levels, which is right whether it is a code or an amount.
_MOST_LEVELS = 8
_FACTOR = re.compile(r"factor\((.+)\)")


def reader_column(corpus: Corpus, name: str) -> pd.Series:
    """A column by `reader_id`: of the readers table, or else one of the fixations that no reader differs within."""
    readers = corpus.readers
    if readers is not None and (column := find_column(readers, name)):
        return readers[column].set_axis(readers["reader_id"])
    fixations = corpus.require_fixations("Analysing readers")
    column = find_column(fixations, name)
    if column is None:
        if readers is None:
            raise InputError(
                f"The corpus has no readers table to take {name} from. Add readers.csv, with reader_id and {name}, "
                f"or give one with {spell('reader_table')}."
            )
        raise InputError(f"The readers table has no column {name}. {nearest(name, readers.columns)}")
    if not constant_within(fixations[column], pd.factorize(fixations["reader_id"])[0]):
        raise InputError(f"{column} differs between the fixations of a reader. Name a column with one value for each.")
    first_rows = fixations.drop_duplicates("reader_id")
    return first_rows[column].set_axis(first_rows["reader_id"])


def has_level(column: pd.Series, level: str) -> pd.Series:
    """1 for the readers who have a value, 0 for those with another, and missing for those with none."""
    cells = labels_of(column)
    matches = cells.str.casefold() == level.casefold()
    if pd.api.types.is_numeric_dtype(column):
        matches |= (column == pd.to_numeric(level, errors="coerce")).fillna(False).astype(bool)
    if not matches.any():
        raise InputError(f"No reader has {column.name} = {level}. {nearest(level, cells.dropna().unique())}")
    return matches.astype("float64").mask(cells.isna())


def readers_where(corpus: Corpus, condition: str) -> set[str]:
    """The ids of the readers who meet a condition such as `l1=en`."""
    name, level = split_condition(condition)
    if not name or not level:
        raise InputError(
            f"{spell('native')} takes a column of the readers and its value, as in l1=en, not {condition!r}."
        )
    matches = has_level(reader_column(corpus, name), level)
    return set(matches.index[matches == 1])


def split_condition(condition: str) -> tuple[str, str | None]:
    """The column and the value of `COLUMN=VALUE`. Without the sign, there is no value.

    >>> split_condition("l1 == en"), split_condition("lextale")
    (('l1', 'en'), ('lextale', None))
    """
    name, sign, level = condition.replace("==", "=").partition("=")
    return name.strip(), level.strip() if sign else None


@dataclass(frozen=True)
class HeldConstant:
    """The variables to hold constant, by `reader_id`, for the readers who have them all.

    `factors` hold labels, and readers are compared only within their cells. `amounts` are removed as straight lines.
    """

    factors: pd.DataFrame
    amounts: pd.DataFrame

    @classmethod
    def of(cls, corpus: Corpus, names: Names, readers: Iterable[str]) -> Self:
        """The columns `names`, for those of `readers` who have a value in each."""
        index = pd.Index(list(readers), name="reader_id")
        factors, amounts = pd.DataFrame(index=index), pd.DataFrame(index=index)
        for name in name_list(names):
            as_factor = _FACTOR.fullmatch(name)
            column = reader_column(corpus, as_factor[1].strip() if as_factor else name).reindex(index)
            if not as_factor and pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_LEVELS:
                amounts[column.name] = values_of(column)
            else:
                factors[column.name] = labels_of(column)
                _refuse_ids(factors[column.name])
        lacks_one = factors.join(amounts, rsuffix="_").isna().any(axis=1)
        if lacks_one.any():
            note(
                f"{lacks_one.sum()} of {len(index)} readers ({listing(index[lacks_one])}) lack a value to hold "
                "constant, and are left out."
            )
        return cls(factors[~lacks_one], amounts[~lacks_one])

    @property
    def readers(self) -> pd.Index:
        """The readers who have every value."""
        return self.factors.index

    @property
    def names(self) -> list[str]:
        """The columns."""
        return [*self.factors.columns, *self.amounts.columns]

    @property
    def cells(self) -> pd.Series:
        """A number for each reader, shared by those who agree in all the factors."""
        if self.factors.columns.empty:
            return pd.Series(0, index=self.factors.index)
        return self.factors.groupby(list(self.factors.columns)).ngroup()

    @property
    def columns(self) -> pd.DataFrame:
        """The predictors of a regression that has an intercept besides, under names that no table has otherwise."""
        indicators = pd.get_dummies(self.cells, drop_first=True, dtype="float64")
        standardised = (self.amounts - self.amounts.mean()) / self.amounts.std().replace(0, 1)
        columns = pd.concat([indicators, standardised], axis=1)
        return columns.set_axis([f"held_constant_{number + 1}" for number in range(columns.shape[1])], axis=1)

    def refuse_if_it_explains(self, values: pd.Series, name: str) -> None:
        """Refuse a variable, by `reader_id`, that does not vary once these are held constant."""
        design = self.columns.loc[values.index].assign(intercept=1.0).to_numpy()
        residuals = values.to_numpy() - design @ np.linalg.lstsq(design, values.to_numpy())[0]
        if residuals.std() < 1e-6 * values.std():
            raise InputError(
                f"{name} follows from {series(self.names)}, so nothing is left of it once that is held constant. "
                f"These data cannot tell the two apart. Change {spell('hold_constant')}."
            )

    def described(self) -> str:
        """Such as `site (2 levels) and age (as a straight line)`."""
        parts = [f"{name} ({labels.nunique()} levels)" for name, labels in self.factors.items()]
        return series([*parts, *(f"{name} (as a straight line)" for name in self.amounts)])


def _refuse_ids(labels: pd.Series) -> None:
    """Refuse a factor that leaves few readers to compare, such as numbers with a stray word among them."""
    if labels.nunique() > max(_MOST_LEVELS, labels.count() / 2):
        raise InputError(
            f"{labels.name} has {labels.nunique()} levels ({listing(labels.dropna().unique())}) for {labels.count()} "
            "readers, so holding it constant leaves few to compare. If it is a number, correct the cells that are not."
        )
