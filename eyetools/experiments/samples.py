"""Which rows each of an experiment's models has, and the tally of those that it has not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..factorial import TRANSFORMS, Factorial
from ..factors import in_order
from ..io import column_named, find_name, labels_of
from ..ledger import MISSING_NAMES, TRIM_NAMES, Ledger, Tally
from ..measures import our_name
from ..messages import collect_notes, note, spell
from ..missing import Missing, missing_with_outcome
from ..mixed.chosen import ONLY_SKIPPING, ChosenRows, choose_rows
from ..mixed.where import Conditions
from ..prepare.cleaning import Cleaning
from ..record import Record
from .observations import Observations
from .options import Analysis
from .roles import as_typed, find_roles, measures_in, numeric_predictors_in


@dataclass(frozen=True)
class Trimming:
    """Leaving out the values over `sds` standard deviations from the mean of their cell of the columns `by`.

    It is the rule of `outlying` in R/lmer-rows.R. Here it is applied before the fit, since the means need its rows too.
    """

    sds: float
    by: tuple[str, ...]

    def can_act(self, rows: pd.DataFrame) -> bool:
        """Whether any cell is large enough. Of n values, none can lie more than (n - 1) / √n SDs from their mean."""
        largest = rows.groupby(["region", *self.by]).size().max()
        return bool((largest - 1) / largest**0.5 > self.sds)

    def outliers(self, values: pd.Series, rows: pd.DataFrame) -> np.ndarray:
        """Which of the values, one for each of the rows, are to be left out."""
        cells = values.groupby([rows[name] for name in self.by] or np.zeros(len(rows)), dropna=False)
        std_devs = cells.transform("std")
        z_scores = (values - cells.transform("mean")) / std_devs.where(std_devs > 0)
        # A value that lies just at the limit stays, however its z score was rounded.
        return (z_scores.abs() > self.sds + 1e-9).to_numpy()


def main_trimming(rows: pd.DataFrame, factorial: Factorial, trim_sd: float | None) -> Trimming | None:
    """The trimming that the user asked for, unless it could remove nothing."""
    if not trim_sd:
        return None
    trimming = Trimming(trim_sd, tuple(factorial.trim_by))
    if trimming.can_act(rows):
        return trimming
    remedy = f" For larger cells, use {spell('trim_by', factorial.design.reader)}." if len(trimming.by) > 1 else ""
    note(f"No cell is large enough for a value to lie {trim_sd:g} SDs from its mean, so nothing is trimmed.{remedy}")
    return None


@dataclass(frozen=True, eq=False)
class Sample:
    """The `rows` of a `table` for the model and the means of one measure on one region, and what was left out.

    `unusable` are the predictors that are missing because of the measure. They rule out a model, and cost no row.
    """

    region: str
    measure: str
    table: pd.DataFrame
    rows: np.ndarray
    tallies: Sequence[Tally]
    unusable: Sequence[str]


@dataclass(frozen=True, eq=False)
class Samples:
    """An experiment's data, from which the sample of each model is drawn.

    Attributes
    ----------
    analysis
        The user's choices, with `where` as R code.
    table
        The rows that meet the conditions, and lie in a condition and a region, as `as_typed` gives them.
    record, ledger
        How the table was made, and what was left out of it on the way. The ledger has no reasons yet.
    """

    data: Observations
    analysis: Analysis
    conditions: Conditions
    factorial: Factorial
    table: pd.DataFrame
    record: Record
    ledger: Ledger

    @classmethod
    def of(cls, data: Observations, factors: Sequence[str], random_columns: Sequence[str]) -> Self:
        """Apply the conditions, and find the design of the rows that meet them."""
        whole = data.table()
        conditions = Conditions.read(data.analysis.where, whole.columns)
        analysis = replace(data.analysis, where=conditions.texts)
        record = Record.from_dict(whole.attrs["eyetools"])
        chosen = _choose(whole, analysis, conditions, data.absent)
        removals = data.removals(record, [column_named(whole, name) for name in factors])
        removals.refuse_lost_level()
        factorial = find_roles(chosen.rows, factors, analysis, random_columns, data.position, data.texts)
        table = as_typed(chosen.rows, factorial)
        is_placed = _is_placed(table, factorial)

        tallies = removals.tallies(factorial.factors)
        tallies += _condition_tallies(whole, chosen.failed, conditions, factorial.factors)
        if not is_placed.all():
            tallies.append(Tally("no_condition", "", "observations", pd.DataFrame(), ~is_placed))
        codes = list(dict.fromkeys([*data.codes, *chosen.ledger.codes]))
        for code in codes:
            if code.value == 0 and our_name(code.column) == "rereading":
                note(
                    f"{code.column} is 0 in {code.n:,} rows, which are taken as missing, so its results are of the "
                    f"trials with some rereading. To keep those rows, say {spell('transform', {code.column: 'raw'})}."
                )
        ledger = replace(
            chosen.ledger, steps=record.steps, codes=codes, limits=list(factorial.limits.values()), tallies=tallies
        )
        return cls(data, analysis, conditions, factorial, table[is_placed], record, ledger)

    def table_after(self, cleaning: Cleaning) -> pd.DataFrame:
        """`table` as it would be after another cleaning of the fixations."""
        with collect_notes(quiet=True):
            chosen = _choose(self.data.table(cleaning), self.analysis, self.conditions, self.data.absent)
        table = as_typed(chosen.rows, self.factorial)
        return table[_is_placed(table, self.factorial)]

    def of_measure(self, table: pd.DataFrame, region: str, measure: str, trimming: Trimming | None) -> Sample:
        """One model's sample from `table`, or from a `table_after` another cleaning."""
        factorial = self.factorial
        transform = factorial.measures[measure]
        rows = table[table["region"] == region]
        predictors = [*factorial.covariates, *factorial.moderators]
        unusable = [name for name in predictors if missing_with_outcome(rows[name], rows[measure])]
        exemption = self.ledger.exemption
        if exemption is None or measure not in exemption.measures:
            rows = rows[~rows[ONLY_SKIPPING]]
        tallies = []

        def leave_out(step: str, rule: str, lost: pd.Series | np.ndarray, names: Sequence[str] = ()) -> None:
            nonlocal rows
            lost = np.asarray(lost)
            # The rules that a user can give a reason for are listed even if they remove nothing.
            if lost.any() or names:
                conditions = rows[list(factorial.factors)]
                tallies.append(Tally(step, rule, "observations", conditions, lost, region, measure, names))
            rows = rows[~lost]

        leave_out("missing", measure, rows[measure].isna(), MISSING_NAMES)
        if measure in factorial.limits:
            limits = factorial.limits[measure]
            leave_out("limits", limits.rule, ~rows[measure].between(limits.low, limits.high), limits.names)
        if TRANSFORMS[transform].needs_positive:
            leave_out("not_positive", f"{measure} <= 0", rows[measure] <= 0)
        for name in (*factorial.design.groups.values(), *predictors, *factorial.others):
            # Without the words that have no first fixation, say, the mean of skipping would be 0.
            if name not in unusable:
                leave_out("missing_covariate", name, rows[name].isna())
        if trimming and transform != "binomial" and len(rows):
            values = rows[measure]
            # A count may be 0, which has no place on the scale of its link.
            if TRANSFORMS[transform].needs_positive:
                values = pd.Series(TRANSFORMS[transform].forward(values.to_numpy()), index=rows.index)
            leave_out("trim", f"{trimming.sds:g} SD", trimming.outliers(values, rows), TRIM_NAMES)
        return Sample(region, measure, table, rows.index.to_numpy(), tallies, unusable)


def _choose(table: pd.DataFrame, analysis: Analysis, conditions: Conditions, absent: Missing) -> ChosenRows:
    measures = measures_in(table, analysis)
    # A count can be 0, and so can a rereading time that is taken as it is.
    real_zeros = []
    for measure in measures:
        transform = analysis.transforms.get(find_name(analysis.transforms, measure) or "")
        if transform == "poisson" or (transform == "raw" and our_name(measure) == "rereading"):
            real_zeros.append(measure)
    return choose_rows(table, measures, numeric_predictors_in(table, analysis), conditions, absent, True, real_zeros)


def _is_placed(table: pd.DataFrame, factorial: Factorial) -> np.ndarray:
    return table[["region", *factorial.factors]].notna().all(axis=1).to_numpy()


def _condition_tallies(
    table: pd.DataFrame, failed: np.ndarray, conditions: Conditions, factors: Mapping[str, list[str]]
) -> list[Tally]:
    """What each of the user's conditions removed from each cell of the design."""
    cells = pd.DataFrame({name: in_order(labels_of(table[name]), levels) for name, levels in factors.items()})
    tallies = []
    for number, (text, columns) in enumerate(zip(conditions.texts, conditions.columns, strict=True), 1):
        came_to_it = (failed == 0) | (failed >= number)
        names = [*text.split("&"), *columns.values(), "where"]
        tallies.append(
            Tally("where", text, "observations", cells[came_to_it], failed[came_to_it] == number, names=names)
        )
    return tallies
