"""A factorial experiment as typed data: the part that each column plays, how a measure is modelled, and each model.

experiments/ works these out, and report/ puts them into words.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .design import Design, RandomTerm
from .estimates import Estimates
from .ledger import Limits
from .slopes import Term

# The name of the only region, where the texts have none.
ONE_REGION = "all"


@dataclass(frozen=True)
class Transform:
    """One way to model a measure.

    Attributes
    ----------
    family, outcome
        The model's family, and its outcome as R code, where {} stands for the measure.
    inverse
        From the model's scale back to the measure's.
    models, scale, unit
        For the report: what was analysed with which models, the scale of the estimates, and a short name for that.
    """

    family: str
    outcome: str
    inverse: Callable[[float], float]
    models: str
    scale: str
    unit: str


TRANSFORMS = {
    "log": Transform(
        family="gaussian",
        outcome="log({})",
        inverse=math.exp,
        models="the logarithms of {measures} with linear {models}",
        scale="on the log scale",
        unit="%",
    ),
    "raw": Transform(
        family="gaussian",
        outcome="{}",
        inverse=float,
        models="untransformed {measures} with linear {models}",
        scale="in the measure’s own unit",
        unit="own unit",
    ),
    "binomial": Transform(
        family="binomial",
        outcome="{}",
        inverse=lambda log_odds: 1 / (1 + math.exp(-log_odds)),
        models="{measures} with logistic {models}",
        scale="in log odds",
        unit="log odds",
    ),
}


class Moderator(NamedTuple):
    """The mean and SD by which a moderator is standardised, and what they were taken `over`, such as `reader`."""

    mean: float
    std_dev: float
    over: str


@dataclass(frozen=True)
class Factorial:
    """The part that each column plays, under the table's own names.

    Attributes
    ----------
    factors, measures
        The levels of each factor, and the name of each measure's transform.
    levels, contrasts
        The levels and the coding of each factor, and of each covariate that holds labels.
    others
        Further columns: those that name the words, and those of the user's random terms or of the cells for trimming.
    primary
        The planned regions. If there are any, the others are exploratory.
    """

    design: Design
    factors: dict[str, list[str]]
    measures: dict[str, str]
    levels: dict[str, list[str]]
    contrasts: dict[str, str]
    covariates: list[str]
    moderators: dict[str, Moderator]
    others: list[str]
    limits: dict[str, Limits]
    trim_by: list[str]
    regions: list[str]
    primary: list[str]

    @property
    def varied(self) -> dict[str, list[str]]:
        """The factors that have several levels, and so an effect."""
        return {name: levels for name, levels in self.factors.items() if len(levels) > 1}

    @property
    def has_regions(self) -> bool:
        """Whether the texts are divided into regions."""
        return self.regions != [ONE_REGION]

    @property
    def terms(self) -> list[Term]:
        """The fixed effects, lower orders first: the factors crossed, each moderator with those, and the covariates."""
        crossed: list[Term] = []
        for order in range(1, len(self.factors) + 1):
            crossed += combinations(self.factors, order)
        terms = list(crossed)
        for moderator in self.moderators:
            terms.append((moderator,))
            terms += [(*term, moderator) for term in crossed]
        return terms + [(covariate,) for covariate in self.covariates]

    def measures_with(self, transform: str) -> list[str]:
        """The measures that are modelled in one way."""
        return [measure for measure, name in self.measures.items() if name == transform]

    def is_exploratory(self, region: str) -> bool:
        """Whether another region was the planned one."""
        return bool(self.primary) and region not in self.primary


@dataclass(frozen=True)
class Correction:
    """How p values are corrected: by which `method`, and `over_all` of an effect's tests or only over the measures."""

    method: str
    over_all: bool
    alpha: float


@dataclass(frozen=True, eq=False)
class MeasureFit:
    """The model of one measure on one region.

    Attributes
    ----------
    rows
        The index of its observations in the experiment's table.
    allowed
        The maximal random terms of those rows.
    levels
        The levels that those rows have of each factor.
    random_choices
        The `maximal` random terms and the `intercepts` alone, as code.
    estimates, problems
        None if it could not be fitted; and the sentences that say why it gives less than was asked for.
    """

    region: str
    measure: str
    transform: str
    rows: np.ndarray
    allowed: Sequence[RandomTerm] = ()
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    random_choices: Mapping[str, str] = field(default_factory=dict)
    estimates: Estimates | None = None
    problems: Sequence[str] = ()
