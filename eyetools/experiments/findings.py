"""What an experiment's write-up draws on."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..report.methods import Procedure
from .effects import Effect, OverallTest
from .plan import Departure
from .robustness import Robustness


@dataclass(frozen=True, kw_only=True)
class Findings(Procedure):
    """What was done, and what came of it.

    Attributes
    ----------
    means, pooled
        The table of means.csv, and whether they are over observations and not over readers.
    departures
        What was not done as planned.
    study
        The text of study.toml.
    """

    effects: Sequence[Effect]
    tests: Sequence[OverallTest]
    means: pd.DataFrame
    pooled: bool
    robustness: Robustness | None
    departures: Sequence[Departure]
    notes: list[str]
    study: str

    def region_name(self, region: str | None) -> str:
        """A region as a heading names it; empty where the texts have no regions."""
        return self.labels.condition("region", region) if region and self.factorial.has_regions else ""

    def means_of(self, measure: str) -> pd.Series:
        """One measure's mean in every region and condition."""
        return self.means["mean"][self.means["measure"] == measure]
