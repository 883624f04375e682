"""Observed means as a manuscript shows them: a table and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product

import pandas as pd

from .document import Picture, TextTable, italic
from .labels import Labels
from .references import cite
from .wording import SIMULATED, capital, decimals, missing, places_for, series

# One level of each factor.
Condition = tuple[str, ...]

_MOST_COLUMNS = 6
_NO_DATA = "—"


@dataclass(frozen=True)
class Means:
    """The rows of `describe` as a manuscript shows them.

    Attributes
    ----------
    rows
        With the factors' levels and the regions as text.
    factors, regions
        The levels in the order to show them. `regions` is empty if the rows have no such column.
    pooled
        Whether the means are of all observations.
    unit
        Whose means were averaged otherwise, such as `readers`.
    """

    rows: pd.DataFrame
    factors: Mapping[str, Sequence[str]]
    regions: Sequence[str]
    labels: Labels
    simulated: bool = False
    pooled: bool = False
    unit: str = "readers"

    @staticmethod
    def places(means: pd.Series) -> int | None:
        """The decimals of one measure's means: two for proportions, and otherwise enough for three digits."""
        largest = means.abs().max()
        if missing(largest) or 0.02 <= largest <= 1:
            return 2
        return places_for([largest], digits=3)

    def tables(self, number: str = "") -> list[TextTable]:
        """One table with a column for each condition; or, if they are too many, tables with a row for each."""
        if self._conditions_fit_across:
            return [self._table_of_conditions(number)]
        tables = []
        for start in range(0, len(self._measures), _MOST_COLUMNS):
            measures = self._measures[start : start + _MOST_COLUMNS]
            if start == 0:
                tables.append(self._table_of_measures(measures, self._title(), number))
            else:
                tables.append(self._table_of_measures(measures, f"{self._title()}, continued", number=""))
        return tables

    def error_bars(self) -> tuple[pd.Series, str]:
        """Half of each row's 95% interval, and a sentence that says which intervals they are.

        They are within readers wherever the same readers saw several cells.
        """
        from scipy.special import stdtrit  # slow to load, and a table does not need it

        if self.rows["within_error"].notna().any():
            errors, sizes = self.rows["within_error"], self.rows["n"]
            intervals = (
                f"within {self.unit} ({cite('within', 'within_correction')}). "
                f"They serve to compare conditions that the same {self.unit} had"
            )
        elif self.pooled:
            errors, sizes = self.rows["std_error"], self.rows["n_obs"]
            intervals = "over observations"
        else:
            errors, sizes = self.rows["std_error"], self.rows["n"]
            intervals = f"over {self.unit}"
        return errors * stdtrit(sizes - 1, 0.975), f"Error bars are 95% confidence intervals {intervals}."

    def picture(self, number: str = "") -> Picture:
        """The figure, with its error bars."""
        from .means_plot import means_plot  # it loads matplotlib

        margins, footnote = self.error_bars()
        warning = SIMULATED if self.simulated else ""
        figure = means_plot(self.rows, margins, self.factors, self.regions, self.labels, warning)
        if len(figure.axes) > 1:
            footnote += " Each panel has its own scale."
        return Picture(self._title(), figure, "means", footnote, number)

    @cached_property
    def _measures(self) -> list[str]:
        return list(self.rows["measure"].unique())

    @cached_property
    def _conditions(self) -> list[Condition]:
        """Without factors there is one, which is empty."""
        return list(product(*self.factors.values()))

    @property
    def _conditions_fit_across(self) -> bool:
        return len(self._conditions) <= _MOST_COLUMNS

    @property
    def _regions_are_rows(self) -> bool:
        """With a single measure, each region needs only a row, and no subheading."""
        return self._conditions_fit_across and len(self._measures) == 1 and len(self.regions) > 1

    @property
    def _sections(self) -> Sequence[str | None]:
        """The region of each part of a table. Without regions there is one part."""
        return self.regions or [None]

    @cached_property
    def _cells(self) -> dict[tuple[str, str | None, Condition], str]:
        """Each mean that there is with its SD, as in `208 (46)`, by measure, region and condition."""
        places = {measure: self.places(self._means_of(measure)) for measure in self._measures}
        cells = {}
        for row in self.rows.dropna(subset="mean").to_dict("records"):
            measure = row["measure"]
            region = row["region"] if self.regions else None
            condition = tuple(row[factor] for factor in self.factors)
            text = decimals(row["mean"], places[measure])
            if not missing(row["std_dev"]):
                text += f" ({decimals(row['std_dev'], places[measure])})"
            cells[measure, region, condition] = text
        return cells

    def _cell(self, measure: str, region: str | None, condition: Condition) -> str:
        return self._cells.get((measure, region, condition), _NO_DATA)

    def _means_of(self, measure: str) -> pd.Series:
        return self.rows.loc[self.rows["measure"] == measure, "mean"]

    def _measure_name(self, measure: str) -> str:
        return self.labels.measure(measure, self._means_of(measure))

    def _factor_names(self) -> list[str]:
        return [self.labels.column(factor) for factor in self.factors]

    def _subheading(self, region: str) -> str:
        return capital(self.labels.condition("region", region))

    def _title(self) -> str:
        grouped_by = self._factor_names()
        if len(self.regions) > 1:
            grouped_by.insert(0, "region")
        if not grouped_by:
            return "Means"
        if self._regions_are_rows:
            return f"{self._measure_name(self._measures[0])}: means by {series(grouped_by)}"
        return f"Means by {series(grouped_by)}"

    def _footnote(self) -> str:
        if self.pooled:
            averaged = "all observations"
        elif " " in self.unit:  # such as "levels of list", which has no possessive
            averaged = f"the means for the {self.unit}"
        else:
            averaged = f"the {self.unit}’ means"
        footnote = f"Means of {averaged}, with their standard deviations in parentheses."
        if len(self._cells) < len(self._measures) * len(self._sections) * len(self._conditions):
            footnote += " A dash marks a cell without data."
        if self.simulated:
            footnote += f" {SIMULATED}"
        return footnote

    def _table_of_conditions(self, number: str) -> TextTable:
        """A column for each condition."""
        rows: list[list[str] | str] = []
        for region in self._sections:
            if region is not None and not self._regions_are_rows:
                rows.append(self._subheading(region))
            for measure in self._measures:
                name = self.labels.level("region", region) if self._regions_are_rows else self._measure_name(measure)
                rows.append([name, *(self._cell(measure, region, condition) for condition in self._conditions)])

        header = ["Region" if self._regions_are_rows else "Measure"]
        spanners = []
        if self.factors:
            headings = [self._headings(condition) for condition in self._conditions]
            header += [below for _, below in headings]
            spanners.append(("", 1))
            for above, columns in groupby(above for above, _ in headings):
                spanners.append((above, len(list(columns))))
        else:
            header.append(f"{italic('M')} ({italic('SD')})")
        return TextTable(
            self._title(), header, rows, footnote=self._footnote(), number=number, spanners=spanners, name="means"
        )

    def _headings(self, condition: Condition) -> tuple[str, str]:
        """A column's two headings: the last factor's level, under the other factors' levels or else under its name."""
        if len(self.factors) == 1:
            (factor,), (level,) = self.factors, condition
            return capital(self.labels.column(factor)), self.labels.level(factor, level)
        labels = self.labels.among(self.factors)
        *outer, inner = (labels.condition(factor, level) for factor, level in zip(self.factors, condition, strict=True))
        return ", ".join(outer), inner

    def _table_of_measures(self, measures: list[str], title: str, number: str) -> TextTable:
        """A column for each of `measures`, and a row for each condition that has any data."""
        rows: list[list[str] | str] = []
        for region in self._sections:
            if region is not None:
                rows.append(self._subheading(region))
            for condition in self._conditions:
                # A continued table has the same rows as the first, so all the measures count here.
                if not any((measure, region, condition) in self._cells for measure in self._measures):
                    continue
                levels = map(self.labels.level, self.factors, condition)
                rows.append([*levels, *(self._cell(measure, region, condition) for measure in measures)])
        header = [*map(capital, self._factor_names()), *map(self._measure_name, measures)]
        return TextTable(title, header, rows, len(self.factors), self._footnote(), number, name="means")
