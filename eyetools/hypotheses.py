"""A planned comparison, as R/hypotheses.R reads it from the option `hypothesis`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Hypothesis:
    """A weighted sum of one factor's levels. `weights` has every level, in the factor's order, and they sum to 0."""

    name: str
    factor: str
    weights: Mapping[str, float]
