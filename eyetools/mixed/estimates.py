"""What the model of a user's own formula has, beyond the `Estimates` of any model."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..estimates import Estimates
from ..report.hypotheses import PlannedCoding
from ..report.methods import ComputedColumn, model_methods


@dataclass(frozen=True, kw_only=True)
class FormulaEstimates(Estimates):
    """Its `computed` columns, and codings that may come from hypotheses."""

    coding: Sequence[PlannedCoding]
    computed: Sequence[ComputedColumn] = ()

    def methods(self) -> str:
        """The paragraph for a paper."""
        return model_methods(self, self.computed)
