"""What an experiment's write-up draws on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..report.means import Means
from ..report.methods import Procedure
from .bayes import BayesFactors
from .divergence import Divergence
from .effects import Effect, OverallTest, SimpleEffect, of_significant_interactions
from .plan import Departure
from .robustness import Robustness


@dataclass(frozen=True, kw_only=True)
class Findings(Procedure):
    """What was done, and what came of it.

    Attributes
    ----------
    observations
        The rows that the models were drawn from, with the index of their `rows`.
    means, pooled
        The table of means.csv, and whether they are over observations and not over readers.
    departures
        What was not done as planned.
    study
        The text of study.toml.
    """

    effects: Sequence[Effect]
    tests: Sequence[OverallTest]
    simple_effects: Sequence[SimpleEffect]
    bayes_factors: BayesFactors | None
    divergence: Divergence | None
    observations: pd.DataFrame
    means: pd.DataFrame
    pooled: bool
    robustness: Robustness | None
    departures: Sequence[Departure]
    notes: list[str]
    study: str

    @cached_property
    def follow_ups(self) -> list[SimpleEffect]:
        """The simple effects of the significant interactions."""
        return of_significant_interactions(self.simple_effects, [*self.effects, *self.tests], self.correction.alpha)

    @property
    def shown_means(self) -> Means:
        """The means as the manuscript shows them."""
        regions = self.factorial.regions if self.factorial.has_regions else []
        return Means(self.means, self.factorial.varied, regions, self.labels, self.record.simulated, self.pooled)

    @property
    def further_tables(self) -> list[str]:
        """The tables of results that follow those of the models."""
        has_rows = {
            "simple_effects": bool(self.follow_ups),
            "bayes_factors": self.bayes_factors is not None and self.bayes_factors.has_values,
            "divergence": self.divergence is not None,
        }
        return [name for name in has_rows if has_rows[name]]

    def region_name(self, region: str | None) -> str:
        """A region as a heading names it; empty where the texts have no regions."""
        return self.labels.condition("region", region) if region and self.factorial.has_regions else ""

    def means_of(self, measure: str) -> pd.Series:
        """One measure's mean in every region and condition."""
        return self.means["mean"][self.means["measure"] == measure]
