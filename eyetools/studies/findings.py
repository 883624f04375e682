"""What an experiment's write-up draws on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..mixed.document import (
    styled,
)
from ..mixed.labels import Labels
from ..mixed.rules import Reasons
from ..record import Record
from .effects import Model
from .factorial import ONE_REGION, Analysis, Layout
from .plan import Departure
from .robustness import Robustness


@dataclass(frozen=True)
class Findings:
    """Everything that the write-up draws on.

    Attributes
    ----------
    record, n_rows, per
        How the table was made; its rows before any were left out here; and, if it was made here from fixations, what
        a row is.
    selections, within
        What each `where` removed; and for each factor, whether it varies within `reader` and within `item`.
    codes, reasons, departures
        The numbers that were taken as missing, the user's reasons for the rules, and what was not done as planned.
    study
        The text of study.toml.
    """

    tables: dict[str, pd.DataFrame]
    models: list[Model]
    layout: Layout
    analysis: Analysis
    record: Record
    n_rows: int
    per: str | None
    selections: list[dict[str, Any]]
    codes: list[dict[str, Any]]
    reasons: Reasons
    within: dict[str, list[str]]
    versions: dict[str, str]
    robustness: Robustness | None
    departures: list[Departure]
    notes: list[str]
    study: str

    @cached_property
    def labels(self) -> Labels:
        """The names to show."""
        return Labels(self.analysis.named("labels")).among(self.layout.varied)

    @cached_property
    def numbers(self) -> dict[str, str]:
        """The number of each table that has something in it, such as `Table 2`."""
        fitted, lost = any(model.result for model in self.models), self.tables["losses"]["n_lost"].any()
        shown = {"means": True, "models": fitted, "tests": len(self.tables["tests"]), "random": fitted, "losses": lost}
        return {name: f"Table {number}" for number, name in enumerate(filter(shown.__getitem__, shown), 1)}

    @property
    def corrected(self) -> bool:
        """Whether the p values were corrected, which takes more than one test in a family."""
        return any((self.tables[name]["n_tests"] > 1).any() for name in ("effects", "tests"))

    def mention(self, table: str) -> str:
        """A reference to a table in running text."""
        return styled("mention", self.numbers[table])

    def region(self, name: str) -> str:
        """A region's name; empty where the texts have no regions."""
        return "" if self.layout.regions == [ONE_REGION] else self.labels.condition("region", name)
