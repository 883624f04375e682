"""What a fitted model gives, as typed data. R/lmer-results.R makes it, and every table, figure and sentence reads it.

A figure is None where there is none, or where it was withheld.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .hypotheses import Hypothesis
from .ledger import Ledger, Loss, MissingCode
from .record import Record

INTERCEPT = "(Intercept)"
# The `optimizer` of a fit by R/gradient-fit.R. Any other is lme4's or glmmTMB's.
GRADIENT = "gradient"


@dataclass(frozen=True, kw_only=True)
class Figures:
    """An estimate with its 95% interval and its test. `df` is None for a z test."""

    estimate: float | None
    std_error: float | None = None
    df: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    conf_low: float | None = None
    conf_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Coefficient(Figures):
    """A fixed effect, under R's name for it."""

    term: str


@dataclass(frozen=True)
class RandomEffect:
    """The variance of a `term`, or its correlation `with_term`. The residual variance has neither."""

    group: str
    term: str | None
    with_term: str | None
    variance: float | None
    std_dev: float | None
    correlation: float | None


@dataclass(frozen=True)
class RSquared:
    """The variance explained by the fixed effects, and by the whole model."""

    marginal: float | None
    conditional: float | None


@dataclass(frozen=True)
class Inflation:
    """A term's variance inflation factor, which is generalised where `df` is above 1."""

    term: str
    vif: float | None
    df: int


@dataclass(frozen=True)
class Attempt:
    """An optimizer that was tried."""

    optimizer: str | None


@dataclass(frozen=True)
class Coding:
    """A factor's contrasts. The `matrix` has a row for each of the `levels`, and a column for each of the `terms`.

    If it was made from `hypotheses`, those are its first terms.
    """

    factor: str
    levels: Sequence[str]
    terms: Sequence[str]
    matrix: Sequence[Sequence[float]]
    hypotheses: Sequence[Hypothesis] = ()

    @property
    def baselines(self) -> list[str]:
        """The levels whose weights are all 0, as the reference's are under treatment coding."""
        return [level for level, weights in zip(self.levels, self.matrix, strict=True) if not any(weights)]


@dataclass(frozen=True)
class ComputedColumn:
    """A column that was made from its `inputs` by the `text` NAME=EXPRESSION. It may have replaced one of that name."""

    text: str
    name: str
    inputs: Sequence[str]
    replaces: bool


@dataclass(frozen=True)
class Scaling:
    """How a column was standardised. Without a `std_dev`, it was only centred."""

    column: str
    mean: float
    std_dev: float | None


@dataclass(frozen=True)
class Removal:
    """One step of a simplification, with the `formula` after it. `std_dev` is what the effect had added to a row."""

    removed: str
    group: str
    because: str
    formula: str
    std_dev: float | None = None


@dataclass(frozen=True)
class Simplification:
    """The formula that the user gave, and what was removed from it."""

    start: str
    steps: Sequence[Removal]


@dataclass(frozen=True)
class RowCount:
    """How many rows one condition or variable removed, as the summary of a fit lists them."""

    reason: str
    n: int


@dataclass(frozen=True)
class LikelihoodRatio:
    """The test `against` a smaller model. `singular` and `converged` are of that model's fit."""

    against: str
    nested: bool
    chisq: float | None
    df: int
    p_value: float | None
    delta_log_lik: float | None
    aic_against: float | None
    singular: bool
    converged: bool


@dataclass(frozen=True)
class HeldOutGain:
    """The gain in log-likelihood over that model, in nats a row, on held-out values of `fold_by`."""

    gain: float | None
    std_error: float | None
    p_value: float | None
    folds: int
    fold_by: str
    n_groups: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class MarginalMean(Figures):
    """The mean at one `level`, for the request `of`. `response` undoes a log or a link."""

    of: str
    level: str
    by: str | None
    response: float | None


@dataclass(frozen=True, kw_only=True)
class PairwiseContrast(Figures):
    """The difference between two marginal means."""

    of: str
    contrast: str
    by: str | None
    adjust: str


@dataclass(frozen=True)
class HeldValue:
    """The value at which a covariate was held, for the means or the curve `of`."""

    of: str
    column: str
    value: float


@dataclass(frozen=True, kw_only=True)
class CurvePoint(Figures):
    """The fitted effect of a column at one value, or the mean of the `n` rows in a bin around that value.

    A smooth that is by a factor has a curve for each `level`.
    """

    column: str
    level: str | None = None
    value: float
    response: float | None
    response_low: float | None
    response_high: float | None
    n: int | None = None


@dataclass(frozen=True, kw_only=True)
class SurfacePoint(Figures):
    """The fitted effect of two columns at one value of each."""

    term: str
    level: str | None
    column: str
    value: float
    other_column: str
    other_value: float
    response: float | None


@dataclass(frozen=True)
class Smooth:
    """A smooth's effective degrees of freedom, and mgcv's test of it against no effect. A random curve has no test."""

    term: str
    edf: float
    ref_df: float | None
    statistic: float | None
    p_value: float | None


@dataclass(frozen=True)
class CurveTest:
    """The test of a curve against a straight line. That of a smooth has no `chisq`, and its `df` are effective ones."""

    column: str
    curve: str
    chisq: float | None
    df: float
    p_value: float | None
    delta_aic: float | None


@dataclass(frozen=True)
class Withheld:
    """A kind of figure that is not given, for some `terms` or else for all."""

    what: str
    because: str
    terms: Sequence[str] = ()


@dataclass(frozen=True)
class CodedColumn:
    """One of the columns that a coefficient multiplies, with the number of its contrast, from 1."""

    column: str
    contrast: int


@dataclass(frozen=True)
class WaldTest:
    """The test of all the coefficients of one term: by F, or without `df_residual` by chi-squared."""

    columns: Sequence[str]
    statistic: float | None
    df: int
    df_residual: float | None
    p_value: float | None


@dataclass(frozen=True)
class FittedCell:
    """The model's mean for one level of each factor, on its own scale."""

    levels: Mapping[str, str]
    mean: float


@dataclass(frozen=True)
class FittedLine:
    """A cell's `mean` where a moderator is 0, its `slope` along that, and the `covariance` matrix of the two."""

    moderator: str
    levels: Mapping[str, str]
    mean: float
    slope: float
    covariance: Sequence[Sequence[float | None]]


@dataclass(frozen=True, kw_only=True)
class SimpleEstimate(Figures):
    """The coefficient with these `parts` where the column `by` is `at` one of its levels, or a moderator's values."""

    parts: Sequence[CodedColumn]
    by: str
    at: str


@dataclass(frozen=True)
class FactorialEstimates:
    """What only an experiment's model has.

    Attributes
    ----------
    coefficient_parts
        An entry for each fixed effect.
    contrasts
        Each factor's coding, with a row for each level and a column for each contrast.
    dispersion
        What the variances of the estimates were multiplied by, for counts that vary more than the model assumes.
    start
        Where R's search for a similar model can begin. Only R reads it.
    """

    coefficient_parts: Sequence[Sequence[CodedColumn]] = ()
    contrasts: Mapping[str, Sequence[Sequence[float]]] = field(default_factory=dict)
    tests: Sequence[WaldTest] = ()
    simple_effects: Sequence[SimpleEstimate] = ()
    cells: Sequence[FittedCell] = ()
    lines: Sequence[FittedLine] = ()
    dispersion: float = 1.0
    random_terms: str = ""
    outcome_mean: float = 0.0
    start: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """One fitted model. docs/mixed-models.md defines each number."""

    # The model
    formula: str
    outcome: str
    variables: Sequence[str]
    family: str
    link: str
    engine: str
    reml: bool
    coding: Sequence[Coding]
    weights: str | None = None
    computed: Sequence[ComputedColumn] = ()
    scaling: Sequence[Scaling] = ()
    simplification: Simplification | None = None

    # Its rows
    n_obs: int
    n_dropped: int = 0
    n_excluded: int = 0
    dropped: Sequence[RowCount] = ()
    excluded: Sequence[RowCount] = ()
    losses: Sequence[Loss] | None = None
    codes: Sequence[MissingCode] = ()
    groups: Mapping[str, int]
    between_readers: Sequence[str] = ()
    between_items: Sequence[str] = ()

    # The fit
    fixed: Sequence[Coefficient]
    smooths: Sequence[Smooth] = ()
    random: Sequence[RandomEffect]
    vif: Sequence[Inflation]
    r_squared: RSquared
    log_lik: float | None
    aic: float | None
    bic: float | None
    reml_criterion: float | None
    singular: bool
    converged: bool
    optimizer: str | None
    attempts: Sequence[Attempt]
    withheld: Sequence[Withheld] = ()
    messages: Sequence[str]
    notes: Sequence[str]

    # What was asked for besides
    comparison: LikelihoodRatio | None = None
    held_out: HeldOutGain | None = None
    means: Sequence[MarginalMean] = ()
    pairs: Sequence[PairwiseContrast] = ()
    held_at: Sequence[HeldValue] = ()
    curves: Sequence[CurvePoint] = ()
    curve_bins: Sequence[CurvePoint] = ()
    curve_tests: Sequence[CurveTest] = ()
    surfaces: Sequence[SurfacePoint] = ()
    factorial: FactorialEstimates = FactorialEstimates()

    # For the report. `features` is the table's record as it is stored.
    labels: Mapping[str, str] = field(default_factory=dict)
    reason: Sequence[str] = ()
    versions: Mapping[str, str]
    features: dict[str, Any] | None = None
    simulated: bool = False

    @property
    def n_rows(self) -> int:
        """How many rows the table had."""
        return self.n_obs + self.n_dropped + self.n_excluded

    @property
    def is_linear(self) -> bool:
        """Whether the model is linear, and not generalised."""
        return self.family == "gaussian" and self.link == "identity"

    @property
    def has_smooths(self) -> bool:
        """Whether mgcv fitted it, as it does where this model or one compared with it has a smooth."""
        return self.engine in ("gam", "bam")

    @property
    def removals(self) -> Sequence[Removal]:
        """The steps by which the random terms were simplified."""
        return self.simplification.steps if self.simplification else ()

    @property
    def record(self) -> Record:
        """How the table was made."""
        return Record.from_dict(self.features)

    def ledger(self) -> Ledger:
        """All that was left out, from the fixations to the rows. A reason for a rule that it lacks is refused."""
        losses = self._losses_from_counts() if self.losses is None else self.losses
        return Ledger(self.record.steps, self.codes, losses).with_reasons(self.reason)

    def _losses_from_counts(self) -> list[Loss]:
        """A model that was saved in R by version 0.1 has only two counts."""
        losses = []
        if self.excluded:
            losses.append(Loss("selection", None, self.n_excluded, self.n_rows))
        if self.dropped:
            losses.append(Loss("missing", None, self.n_dropped, self.n_rows - self.n_excluded))
        return losses
