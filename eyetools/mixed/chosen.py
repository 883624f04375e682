"""The rows of a table of measures that are analysed, with the codes for missing values read."""

from typing import Any

import pandas as pd

from ..io import values_of
from ..measures import KINDS, our_name
from ..messages import collect_notes
from ..missing import Missing, in_ms, missing_with_outcome
from .lmer import select_rows, where_columns

# Where some rows failed a condition on a time, and count only for skipping, this column marks them.
ONLY_SKIPPING = "_only_skipping"


class ChosenRows:
    """A table after its codes for missing values have been read, and its conditions applied.

    Attributes
    ----------
    table, rows
        All the rows, and those that meet every condition. In the latter, the measures and predictors are floats.
    skipping
        The yes-or-no measures that say whether a tested time exists. Such a test can fail only a word that was fixated,
        and would raise the rate of skips, so these measures keep the rows that fail it.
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
        tested = where_columns(list(table), where, label)
        pairs = [(name, time) for name in measures for time in tested if _has_no_time(self.table, name, time)]
        self.skipping = list(dict.fromkeys(name for name, _ in pairs))
        times = list(dict.fromkeys(time for _, time in pairs))
        counted = kept
        if pairs:
            with collect_notes(quiet=True):
                counted = select_rows(self.table, where, measures, label, keep_skips, ignored=times)[0]
            self.selections[-1] |= {"times": times, "skipping": self.skipping}
        columns = {ONLY_SKIPPING: ~kept} if pairs else {}
        for name in used:
            own = self.table[name].where(counted if name in (*self.skipping, *predictors) else kept)
            columns[name] = own if name in numeric else self._read(own)
        self.rows = self.table.assign(**columns)[counted]

    def _read(self, given: pd.Series) -> pd.Series:
        values = values_of(given, self._label)
        flags = self._absent.flags(values, is_measure=given.name not in self._predictors)
        if given.name in (*self._measures, *self._predictors):
            counts = values[flags].value_counts().sort_index()
            self.codes += [{"column": given.name, "value": value, "n": n} for value, n in counts.items()]
        return values.mask(flags)


def _has_no_time(table: pd.DataFrame, measure: str, time: str) -> bool:
    """Whether a measure is yes-or-no, and one of its answers goes with lacking that time or landing position."""
    if measure == time or table[time].dtype.kind not in "iuf" or table[measure].nunique() != 2:
        return False
    kind = KINDS.get(our_name(time) or "")
    if kind and kind.zero == "skip" and our_name(measure) == "skipped":
        return True
    if in_ms(table[time]):
        return missing_with_outcome(table[time].where(table[time] != 0), table[measure])
    return kind is not None and missing_with_outcome(table[time], table[measure])
