"""Each effect's Bayes factors, and whether they can be trusted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import pandas as pd

from ...estimates import Estimates
from ...factorial import Factorial
from ..effects import Effect
from .likelihood import log_bayes_factor
from .priors import Prior

# analyses/bayes_factor_check.py measures where the approximation fails. These limits come from it.
FEWEST_UNITS = 10
FEWEST_DF = 8
RUNS_HIGH = "In gamma and Poisson models the approximation can be more than twice too high."
# Above this, and below its inverse, only the bound is reported.
LARGEST_EXACT = 1000
# A Bayes factor between this and its inverse is no evidence, and one beyond `STRONG` or its inverse is strong.
THRESHOLD = 3
STRONG = 10

# The SD of one observation where the model has no residual: that of the logistic distribution, and for a log link a
# usual coefficient of variation.
_LOGISTIC_SD = math.pi / math.sqrt(3)
_USUAL_VARIATION = 0.5


class Suitability(Enum):
    """How a prior suits a measure's scale and the estimate. Each value is the note in the table."""

    SUITS = ""
    NARROW = "The prior is far narrower than the standard error, so the data can hardly tell it from no effect."
    WIDE = "The prior expects effects larger than the SD of single observations, which favours no effect."
    OFF_SCALE = "The prior is far too wide for this measure's scale, so support for no effect is spurious."
    CONFLICTS = "The interval excludes 0, and the prior fits the estimate even worse: this does not support no effect."


@dataclass(frozen=True)
class BayesFactor:
    """An effect's Bayes factor under one prior. `log_value` is a natural log, and None where it is withheld."""

    prior: Prior
    log_value: float | None
    suitability: Suitability = Suitability.SUITS

    @property
    def is_interpreted(self) -> bool:
        """Whether a conclusion may rest on it."""
        return self.log_value is not None and self.suitability not in (Suitability.OFF_SCALE, Suitability.CONFLICTS)

    @property
    def side(self) -> int:
        """1 if it is evidence for the effect, -1 if against, and otherwise 0."""
        if self.log_value is None or abs(self.log_value) < math.log(THRESHOLD):
            return 0
        return 1 if self.log_value > 0 else -1


@dataclass(frozen=True)
class Evidence:
    """What the data say of one effect.

    Attributes
    ----------
    is_significant
        By its corrected p value, at the analysis's own alpha.
    df
        That of the estimate's t distribution. None stands for the normal one.
    withheld
        Why it has no Bayes factors, as a clause; empty if it has them.
    """

    effect: Effect
    is_significant: bool
    df: float | None
    withheld: str
    factors: Sequence[BayesFactor]

    def log_value_under(self, mean: float, sd: float) -> float:
        """The log Bayes factor under any prior. It must not be withheld."""
        return _log_value(self.effect, self.df, Prior(mean, sd))


def gets_prior(effect: Effect, factorial: Factorial) -> bool:
    """Whether a coefficient tests a hypothesis. The intercept and the covariates do not."""
    return any(column in factorial.factors or column in factorial.moderators for column in effect.columns)


def evidence_of(
    effect: Effect, priors: Sequence[Prior], factorial: Factorial, rows: pd.DataFrame, alpha: float
) -> Evidence:
    """An effect's Bayes factors under each of its measure's priors."""
    units = _units_behind(effect, factorial, rows)
    # Where a slope's variance was estimated as 0, Satterthwaite's df count the rows. But that variance is uncertain,
    # and a Bayesian model would use it to explain a large estimate. So the readers and items limit the df.
    limits = [n_units - 1.0 for n_units in units.values()]
    df = min(filter(None, [effect.figures.df, *limits]), default=None)
    withheld = _reason_to_withhold(effect, units, df)
    factors = []
    for prior in priors if not withheld else ():
        log_value = _log_value(effect, df, prior)
        factors.append(BayesFactor(prior, log_value, _suitability(effect, prior, log_value)))
        if runs_high(effect) and math.log(THRESHOLD) <= log_value < math.log(STRONG):
            withheld = (
                "the approximation runs high in gamma and Poisson models, where a value between "
                f"{THRESHOLD} and {STRONG} may be no evidence"
            )
    if withheld:
        factors = [BayesFactor(prior, None) for prior in priors]
    return Evidence(effect, effect.is_significant(alpha), df, withheld, factors)


def runs_high(effect: Effect) -> bool:
    """Whether its model is of a family whose Bayes factors were above brms's, by up to 2.5 times."""
    return effect.estimates.family in ("Gamma", "poisson")


def _log_value(effect: Effect, df: float | None, prior: Prior) -> float:
    estimate, std_error = effect.figures.estimate, effect.figures.std_error
    assert estimate is not None and std_error
    return log_bayes_factor(estimate, std_error, df, prior.mean, prior.sd)


def _units_behind(effect: Effect, factorial: Factorial, rows: pd.DataFrame) -> dict[str, int]:
    """How many readers and items its model had, by their role. A lone reader or item is not generalised over."""
    # They are counted in the rows, since the random terms lack a group that was removed for having no variance.
    counts = {role: rows[column].loc[effect.fit.rows].nunique() for role, column in factorial.design.groups.items()}
    return {role: count for role, count in counts.items() if count > 1}


def _reason_to_withhold(effect: Effect, units: Mapping[str, int], df: float | None) -> str:
    estimate, std_error = effect.figures.estimate, effect.figures.std_error
    if estimate is None or not std_error or not math.isfinite(estimate / std_error):
        return "there is no finite estimate with a standard error"
    if not effect.estimates.converged:
        return "the model did not converge"
    for role, n_units in units.items():
        if n_units < FEWEST_UNITS:
            return f"the approximation is unreliable with fewer than {FEWEST_UNITS} {role}s"
    if df is not None and df < FEWEST_DF:
        return f"the approximation is unreliable with fewer than {FEWEST_DF} degrees of freedom"
    return ""


def _suitability(effect: Effect, prior: Prior, log_value: float) -> Suitability:
    spread = observation_sd(effect.estimates)
    if prior.size > 5 * spread:
        return Suitability.OFF_SCALE
    p_value = effect.figures.p_value
    if log_value < -math.log(THRESHOLD) and p_value is not None and p_value < 0.05:
        return Suitability.CONFLICTS
    if prior.size > spread:
        return Suitability.WIDE
    if prior.size < (effect.figures.std_error or 0) / 4:
        return Suitability.NARROW
    return Suitability.SUITS


def observation_sd(estimates: Estimates) -> float:
    """Roughly the SD of single observations, on the scale of the coefficients."""
    if estimates.is_linear:
        variances = [part.variance or 0 for part in estimates.random if part.with_term is None]
        return math.sqrt(sum(variances))
    if estimates.family == "binomial":
        return _LOGISTIC_SD
    if estimates.link == "identity":
        return _USUAL_VARIATION * abs(estimates.factorial.outcome_mean)
    return _USUAL_VARIATION
