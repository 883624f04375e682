"""The rows of a table of measures that are analysed, with the codes for missing values read."""

from typing import Any

import pandas as pd

from ..io import values_of
from ..measures import our_name
from ..missing import Missing
from .lmer import select_rows


class ChosenRows:
    """A table after its codes for missing values have been read, and its conditions applied.

    Attributes
    ----------
    table, rows
        All the rows, and those that meet every condition. In the latter, the measures and predictors are floats.
    selections
        What each condition removed, as a fit has it.
    codes
        Each `value` that was taken as missing, with its `column` and its count `n`.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        measures: list[str],
        predictors: list[str],
        where: list[str],
        absent: Missing,
        label: str = "The table",
        keep_skips: bool = True,
    ) -> None:
        absent.check_names(table)
        self._measures, self._predictors, self._absent, self._label = measures, predictors, absent, label
        self.codes: list[dict[str, Any]] = []
        used = [*measures, *predictors]
        # A condition may test a measure that is not analysed. A column with a stray cell waits for the conditions.
        numeric = [name for name in table.select_dtypes("number") if name in used or our_name(name)]
        self.table = table.assign(**{name: self._read(table[name]) for name in numeric})
        kept, self.selections = select_rows(self.table, where, measures, label, keep_skips)
        others = {name: self._read(table[name].where(kept)) for name in used if name not in numeric}
        self.rows = self.table.assign(**others)[kept]

    def _read(self, given: pd.Series) -> pd.Series:
        values = values_of(given, self._label)
        flags = self._absent.flags(values, is_measure=given.name not in self._predictors)
        if given.name in (*self._measures, *self._predictors):
            counts = values[flags].value_counts().sort_index()
            self.codes += [{"column": given.name, "value": value, "n": n} for value, n in counts.items()]
        return values.mask(flags)
