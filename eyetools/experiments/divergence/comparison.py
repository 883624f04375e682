"""One pair of conditions with its curves, its points and its test; and the correction over all the pairs."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from ...factorial import Correction, Factorial
from ..correction import adjusted_in_families
from .gap_test import GapTest, gap_test
from .pairs import ConditionPair
from .procedures import DivergencePoint, SurvivalCurves, group_point, mean_point, reader_points, survival_curves

INDIVIDUAL, CONFIDENCE_INTERVAL = "individual", "confidence-interval"
NO_POINT = DivergencePoint(math.nan, math.nan, math.nan, 0, math.nan)


@dataclass(frozen=True, eq=False)
class CurveComparison:
    """What came of one pair.

    Attributes
    ----------
    points, readers
        The point of each procedure, by its name; and each reader's own, in the order of the pair's `reader_ids`.
    p_adjusted, n_tests, significant
        The test's corrected p value, how many tests it was corrected for, and whether the curves differ.
    apart_by, reversed_by
        The first of the test's times at which the slower condition's curve is reliably the higher, or the lower.
        There may be neither, if the curves differ only on average.
    """

    pair: ConditionPair
    points: dict[str, DivergencePoint]
    readers: list[DivergencePoint] = field(default_factory=list)
    curves: SurvivalCurves | None = None
    test: GapTest | None = None
    p_adjusted: float | None = None
    n_tests: int = 0
    significant: bool = False
    apart_by: float | None = None
    reversed_by: float | None = None

    @property
    def p_value(self) -> float | None:
        """Before the correction."""
        return self.test.p_value if self.test else None

    @property
    def diverges(self) -> bool:
        """Whether the points may be read as an onset: the curves differ, and first in the way that they look for."""
        if not (self.test and self.significant):
            return False
        if self.apart_by is None:
            return self.reversed_by is None and self.test.mean_gap > 0
        return self.reversed_by is None or self.apart_by < self.reversed_by


def compare_curves(pair: ConditionPair, seed: int) -> CurveComparison:
    """Run both procedures and the test. Every pair starts from the same seed, so that none depends on the others."""
    sample = pair.sample
    if sample is None:
        return CurveComparison(pair, {INDIVIDUAL: NO_POINT, CONFIDENCE_INTERVAL: NO_POINT})
    readers = reader_points(sample, seed) if sample.within_readers else []
    points = {INDIVIDUAL: mean_point(readers) if readers else NO_POINT, CONFIDENCE_INTERVAL: group_point(sample, seed)}
    return CurveComparison(pair, points, readers, survival_curves(sample), gap_test(sample))


def with_verdicts(
    comparisons: Sequence[CurveComparison], factorial: Factorial, correction: Correction
) -> list[CurveComparison]:
    """The comparisons with their p values corrected, in the same families as the models' effects."""

    def family_of(comparison: CurveComparison) -> Hashable:
        pair = comparison.pair
        if correction.over_all:
            return pair.factor, factorial.is_exploratory(pair.region)
        return pair.factor, pair.level, pair.against, pair.region

    corrected = adjusted_in_families({each: each.p_value for each in comparisons}, family_of, correction.method)
    return [_with_verdict(each, *corrected[each], correction.alpha) for each in comparisons]


def _with_verdict(comparison: CurveComparison, p_adjusted: float | None, n_tests: int, alpha: float) -> CurveComparison:
    comparison = replace(comparison, p_adjusted=p_adjusted, n_tests=n_tests)
    test = comparison.test
    if test is None or p_adjusted is None or p_adjusted >= alpha:
        return comparison
    # Each time's p value is corrected by as much as that of the whole curves was.
    inflation = p_adjusted / test.p_value if test.p_value else n_tests
    is_reliable = test.p_values * inflation < alpha
    higher, lower = test.time[is_reliable & (test.gap > 0)].tolist(), test.time[is_reliable & (test.gap < 0)].tolist()
    return replace(
        comparison, significant=True, apart_by=min(higher, default=None), reversed_by=min(lower, default=None)
    )
