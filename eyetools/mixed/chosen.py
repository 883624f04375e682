"""The rows of a table of measures that are analysed, with the codes for missing values read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..io import values_of
from ..ledger import Exemption, Ledger, MissingCode
from ..measures import KINDS, our_name
from ..messages import collect_notes
from ..missing import Missing, in_ms, missing_with_outcome
from .where import Conditions

# Where some rows failed a condition on a time, and count only for skipping, this column marks them.
ONLY_SKIPPING = "_only_skipping"


@dataclass(frozen=True)
class ChosenRows:
    """A table after its codes for missing values have been read, and its conditions applied.

    Attributes
    ----------
    rows
        Those that meet every condition, with the measures and predictors as floats.
    failed
        For each row of the whole table, the number of the first condition that it failed, or 0.
    ledger
        The codes, the losses, and any exemption of skipping.
    """

    rows: pd.DataFrame
    failed: np.ndarray
    ledger: Ledger


def choose_rows(
    table: pd.DataFrame,
    measures: Sequence[str],
    predictors: Sequence[str],
    conditions: Conditions,
    absent: Missing,
    keep_skips: bool = True,
    real_zeros: Sequence[str] = (),
) -> ChosenRows:
    """Read the codes for missing values, and then apply the conditions. `keep_skips` is as in `Conditions.apply`.

    In the columns `real_zeros`, a 0 is a code only if it was named for that column.
    """
    absent.check_names(table)
    analysed = [*measures, *predictors]
    codes: list[MissingCode] = []

    def without_codes(column: pd.Series) -> pd.Series:
        values = values_of(column, conditions.label)
        is_code = absent.flags(
            values, is_measure=column.name not in predictors, has_real_zero=column.name in real_zeros
        )
        if column.name in analysed:
            codes.extend(MissingCode.count(values[is_code]))
        return values.mask(is_code)

    # A condition may test a measure that is not analysed, so eyetools' other measures are read too.
    numeric = [name for name in table.select_dtypes("number") if name in analysed or our_name(name)]
    table = table.assign(**{name: without_codes(table[name]) for name in numeric})
    verdicts = conditions.apply(table, measures, keep_skips)

    exemption = _exemption(table, measures, conditions.tested)
    kept = kept_for_skipping = verdicts.kept
    columns: dict[str, pd.Series | np.ndarray] = {}
    if exemption:
        with collect_notes(quiet=True):
            kept_for_skipping = conditions.apply(table, measures, keep_skips, ignored=exemption.times).kept
        columns[ONLY_SKIPPING] = ~kept
    for name in analysed:
        serves_skipping = name in predictors or (exemption is not None and name in exemption.measures)
        values = table[name].where(kept_for_skipping if serves_skipping else kept)
        # A column of text is read only now, since a condition may have removed its stray cells.
        columns[name] = values if name in numeric else without_codes(values)
    ledger = Ledger(codes=codes, losses=verdicts.losses, exemption=exemption)
    return ChosenRows(table.assign(**columns)[kept_for_skipping], verdicts.failed, ledger)


def _exemption(table: pd.DataFrame, measures: Sequence[str], tested: Sequence[str]) -> Exemption | None:
    """The measures of skipping, and the tested times that they must be spared from.

    A test of a time can fail only a word that was fixated. Leaving those rows out would raise the rate of skips.
    """
    times_of = {measure: [time for time in tested if _tells_if_timed(table, measure, time)] for measure in measures}
    skipping = [measure for measure in measures if times_of[measure]]
    if not skipping:
        return None
    times = dict.fromkeys(time for measure in skipping for time in times_of[measure])
    return Exemption(list(times), skipping)


def _tells_if_timed(table: pd.DataFrame, measure: str, time: str) -> bool:
    """Whether a measure is yes-or-no, and one of its answers goes with lacking that time or landing position."""
    if measure == time or table[time].dtype.kind not in "iuf" or table[measure].nunique() != 2:
        return False
    kind = KINDS.get(our_name(time) or "")
    if kind and kind.zero == "skip" and our_name(measure) == "skipped":
        return True
    if in_ms(table[time]):
        return missing_with_outcome(table[time].where(table[time] != 0), table[measure])
    return kind is not None and missing_with_outcome(table[time], table[measure])
