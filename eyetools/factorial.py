"""A factorial experiment as typed data: the part that each column plays, how a measure is modelled, and each model.

experiments/ works these out, and report/ puts them into words.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np

from .design import Design, RandomTerm
from .estimates import Estimates, WaldTest
from .hypotheses import Hypothesis
from .ledger import Limits
from .slopes import Term

# The name of the only region, where the texts have none.
ONE_REGION = "all"
# The coding of a factor that has planned comparisons.
PLANNED = "planned"
# Where R/lmer-interactions.R takes a moderator's simple effects, in SDs from its mean.
MODERATOR_VALUES = {"mean - 1 SD": -1, "mean": 0, "mean + 1 SD": 1}
_OWN_UNIT = "in the measure’s own unit"


@dataclass(frozen=True)
class Transform:
    """One way to model a measure.

    Attributes
    ----------
    family, link, outcome
        The model's family and link, and its outcome as R code, where {} stands for the measure.
    forward, inverse
        From the measure's scale to that of the model's estimates, and back.
    models, scale
        For the report: what was analysed with which models, and the scale of the estimates.
    unit
        That of an effect's size in a robustness check.
    needs_positive
        Whether it takes only values above 0, as times are. All such scales can stand in for each other.
    """

    family: str
    link: str
    outcome: str
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    models: str
    scale: str
    unit: str
    needs_positive: bool = False

    @property
    def keeps_unit(self) -> bool:
        """Whether its estimates are in the measure's own unit."""
        return self.scale == _OWN_UNIT


def _reciprocal(values: np.ndarray) -> np.ndarray:
    """Its own inverse. The sign keeps longer times higher."""
    return -1000 / values


TRANSFORMS = {
    "log": Transform(
        family="gaussian",
        link="identity",
        outcome="log({})",
        forward=np.log,
        inverse=np.exp,
        models="the logarithms of {measures} with linear {models}",
        scale="on the log scale",
        unit="%",
        needs_positive=True,
    ),
    "raw": Transform(
        family="gaussian",
        link="identity",
        outcome="{}",
        forward=np.asarray,
        inverse=np.asarray,
        models="untransformed {measures} with linear {models}",
        scale=_OWN_UNIT,
        unit="own unit",
    ),
    "inverse": Transform(
        family="gaussian",
        link="identity",
        outcome="I(-1000/{})",
        forward=_reciprocal,
        inverse=_reciprocal,
        models="the negative reciprocals (−1000 / ms) of {measures} with linear {models}",
        scale="on the scale of −1000 / ms",
        unit="%",
        needs_positive=True,
    ),
    "gamma": Transform(
        family="Gamma",
        link="identity",
        outcome="{}",
        forward=np.asarray,
        inverse=np.asarray,
        models="{measures} with gamma {models} (identity link)",
        scale=_OWN_UNIT,
        unit="%",
        needs_positive=True,
    ),
    "gamma-log": Transform(
        family="Gamma",
        link="log",
        outcome="{}",
        forward=np.log,
        inverse=np.exp,
        models="{measures} with gamma {models} (log link)",
        scale="on the log scale",
        unit="%",
        needs_positive=True,
    ),
    "poisson": Transform(
        family="poisson",
        link="log",
        outcome="{}",
        forward=np.log,
        inverse=np.exp,
        models="{measures} with Poisson {models} (log link)",
        scale="on the log scale",
        unit="log count",
    ),
    "binomial": Transform(
        family="binomial",
        link="logit",
        outcome="{}",
        forward=lambda share: np.log(share / (1 - share)),
        inverse=lambda log_odds: 1 / (1 + np.exp(-log_odds)),
        models="{measures} with logistic {models}",
        scale="in log odds",
        unit="log odds",
    ),
}


_Numbers = TypeVar("_Numbers", float, np.ndarray)


class Moderator(NamedTuple):
    """The mean and SD by which a moderator is standardised, and what they were taken `over`, such as `reader`."""

    mean: float
    std_dev: float
    over: str

    def at(self, n_sds: _Numbers) -> _Numbers:
        """Its own value so many SDs from the mean."""
        return self.mean + n_sds * self.std_dev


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
    hypotheses
        The planned comparisons. Those of a factor are its first contrasts, in their order.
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
    hypotheses: Sequence[Hypothesis] = ()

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

    def hypotheses_of(self, factor: str) -> list[Hypothesis]:
        """One factor's planned comparisons."""
        return [hypothesis for hypothesis in self.hypotheses if hypothesis.factor == factor]

    def unplanned(self, tests: Iterable[WaldTest]) -> list[WaldTest]:
        """The overall tests that count. Planned comparisons take the place of those of their factor."""
        return [test for test in tests if not any(map(self.hypotheses_of, test.columns))]

    def measures_with(self, transform: str) -> list[str]:
        """The measures that are modelled in one way."""
        return [measure for measure, name in self.measures.items() if name == transform]

    @property
    def times(self) -> list[str]:
        """The measures that are modelled on a scale for times, for which another such scale could stand in."""
        return [measure for measure, name in self.measures.items() if TRANSFORMS[name].needs_positive]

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
