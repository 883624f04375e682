"""Observed means as a manuscript shows them: a table and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import pandas as pd

from .document import Picture, Table, capital, decimals, italic, missing, places_for, series
from .labels import Labels
from .references import cite

_MOST_COLUMNS = 6


@dataclass(frozen=True)
class Means:
    """The rows of `describe` as a manuscript shows them.

    Attributes
    ----------
    rows
        With the factors' levels and the regions as text.
    factors, regions
        The levels in the order to show them. `regions` is empty if the rows have no such column.
    pooled, unit
        Whether the means are of all observations; and what else they are over, such as `readers`.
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
        """The decimals of one measure's means: none for times in ms, two for proportions."""
        largest = means.abs().max()
        return 2 if not largest > 1 and not largest < 0.02 else places_for([largest], 3)

    def tables(self, number: str = "") -> list[Table]:
        """Conditions across and measures down; or the other way, six measures to a table, if conditions are many."""
        measures, cells = list(self.rows["measure"].unique()), list(product(*self.factors.values()))
        heads = {one: self.labels.measure(one, self.rows["mean"][self.rows["measure"] == one]) for one in measures}
        places = {measure: self.places(self.rows["mean"][self.rows["measure"] == measure]) for measure in measures}
        found = {
            (row["measure"], row["region"] if self.regions else "", tuple(row[name] for name in self.factors)): (
                decimals(row["mean"], places[row["measure"]])
                + f" ({decimals(row['std_dev'], places[row['measure']])})" * (not missing(row["std_dev"]))
            )
            for row in self.rows.dropna(subset="mean").to_dict("records")
        }
        named = (
            self.labels.among(self.factors).condition
            if len(self.factors) > 1 and len(cells) <= _MOST_COLUMNS
            else self.labels.level
        )
        names = {cell: [named(*pair) for pair in zip(self.factors, cell, strict=True)] for cell in cells}
        factors = [self.labels.column(name) for name in self.factors]
        title = "Means" + f" by {series(['region'] * (len(self.regions) > 1) + factors)}" * bool(
            factors or self.regions[1:]
        )
        own = f"the means for the {self.unit}" if " " in self.unit else f"the {self.unit}’ means"
        footnote = (
            f"Means of {'all observations' if self.pooled else own}, with their standard deviations in parentheses."
        )
        footnote += " A dash marks a cell without data." * (
            len(found) < len(measures) * len(cells) * len(self.regions or [0])
        )
        footnote += " The data are simulated." * self.simulated

        def by_region(rows: Any) -> list[list[str] | str]:
            heading = {region: [capital(self.labels.condition("region", region))] for region in self.regions}
            return [row for region in self.regions or [""] for row in (*heading.get(region, []), *rows(region))]

        if len(cells) <= _MOST_COLUMNS:
            rows = by_region(
                lambda region: [
                    [heads[one], *(found.get((one, region, cell), "—") for cell in cells)] for one in measures
                ]
            )
            corner = "Measure"
            if len(measures) == 1 and len(self.regions) > 1:  # a row for each region, without headings
                title, corner = f"{heads[measures[0]]}: {title[0].lower()}{title[1:]}", "Region"
                rows = [
                    [self.labels.level("region", one), *row[1:]]
                    for one, row in zip(self.regions, rows[1::2], strict=True)
                ]
            header = [names[cell][-1] if cell else f"{italic('M')} ({italic('SD')})" for cell in cells]
            above = [", ".join(names[cell][:-1]) if len(cell) > 1 else capital("".join(factors)) for cell in cells]
            spanners = [("", 1), *((text, len(list(run))) for text, run in groupby(above))] if factors else []
            return [Table(title, [corner, *header], rows, 1, footnote, number, spanners, "means")]
        tables = []
        for start in range(0, len(measures), _MOST_COLUMNS):
            some = measures[start : start + _MOST_COLUMNS]
            rows = by_region(
                lambda region, some=some: [
                    [*names[cell], *(found.get((one, region, cell), "—") for one in some)]
                    for cell in cells
                    if any((one, region, cell) in found for one in measures)
                ]
            )
            header = [*map(capital, factors), *(heads[one] for one in some)]
            part = title + ", continued" * bool(start)
            tables.append(Table(part, header, rows, len(factors), footnote, number * (not start), name="means"))
        return tables

    def picture(self, number: str = "") -> Picture:
        """The figure, with 95% intervals that are within readers wherever the same readers saw several cells."""
        from scipy import stats

        from .plots import means_plot

        within = self.rows["within_error"].notna().any()
        sizes = self.rows["n_obs" if self.pooled and not within else "n"]
        errors = self.rows["within_error" if within else "std_error"] * stats.t.ppf(0.975, sizes - 1)
        warning = "The data are simulated." * self.simulated
        figure = means_plot(self.rows, errors, self.factors, self.regions, self.labels, warning)
        bars = (
            f"within {self.unit} ({cite('within', 'within_correction')}). They serve to compare conditions that the "
            f"same {self.unit} had"
            if within
            else f"over {'observations' if self.pooled else self.unit}"
        )
        scales = " Each panel has its own scale." * (len(figure.axes) > 1)
        return Picture(
            self.tables()[0].title, figure, "means", f"Error bars are 95% confidence intervals {bars}.{scales}", number
        )
