"""The tests of `materials`: whether a feature differs between conditions, over items, and which items cause that."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from .materials_design import StimulusDesign
from .materials_options import Manipulation

# A model scores the same words a little differently in another batch. Less than this is no difference.
_MODEL_NOISE = 1e-3
_FLOAT_NOISE = 1e-9
_OUTLYING_SDS = 2.5


class LevelPair(NamedTuple):
    """Two levels of a factor. Their difference is `high` minus `low`."""

    factor: str
    low: str
    high: str

    def __str__(self) -> str:
        return f"{self.high} − {self.low}"


@dataclass(frozen=True)
class StimulusContrast:
    """The difference between two levels; or, in an interaction, how that difference changes `across` two others.

    `factors` has the one or two factors in the order in which the user named them.
    """

    factors: tuple[str, ...]
    pair: LevelPair
    across: LevelPair | None = None

    @property
    def term(self) -> str:
        return ":".join(self.factors)

    def __str__(self) -> str:
        if self.across is None:
            return str(self.pair)
        return f"({self.pair}) for {self.across.high} − for {self.across.low}"


@dataclass(frozen=True)
class ItemTest:
    """A t test over items. `by_item` is each item's own difference, or what stands for it in Welch's test."""

    kind: Literal["paired", "Welch"]
    difference: float
    std_error: float
    df: float
    by_item: pd.Series

    @property
    def statistic(self) -> float:
        if self.std_error != 0:
            return self.difference / self.std_error
        # Every item differs by the same amount, so a difference is certain.
        if abs(self.difference) > _FLOAT_NOISE:
            return np.copysign(np.inf, self.difference)
        return 0

    @property
    def p_value(self) -> float:
        return 2 * stats.t.sf(abs(self.statistic), self.df)

    @property
    def outlying_items(self) -> list[str]:
        distances = (self.by_item - self.by_item.median()).abs()
        limit = _OUTLYING_SDS * self.by_item.std() + _MODEL_NOISE
        return self.by_item.index[distances > limit].tolist()


@dataclass(frozen=True)
class FeatureComparison:
    """One contrast of one feature in one region. `differs` says whether its test is significant."""

    region: str
    feature: str
    contrast: StimulusContrast
    test: ItemTest
    differs: bool
    intended: bool

    @property
    def confound(self) -> bool:
        return self.differs and not self.intended

    @property
    def causes(self) -> list[str]:
        """The items that a significant difference comes from, the largest first."""
        return _largest_differences(self.test.by_item) if self.differs else []


def compare_conditions(
    regions: pd.DataFrame,
    columns: Mapping[str, str],
    design: StimulusDesign,
    manipulations: Set[Manipulation],
    alpha: float,
) -> list[FeatureComparison]:
    """Test every contrast of every feature in every region.

    `regions` has a row for each region of each text, with the columns of the design. `columns` says which of its
    columns holds each feature.
    """
    comparisons = []
    for region, rows in regions.groupby("region", sort=False):
        for feature, column in columns.items():
            cells = rows.groupby([design.item, *design.factors])[column].mean()
            for contrast, high, low in _contrasts(cells, design):
                test = _t_test(high.dropna(), low.dropna())
                differs = bool(test.p_value < alpha)
                intended = Manipulation(frozenset(contrast.factors), feature) in manipulations
                comparisons.append(FeatureComparison(str(region), feature, contrast, test, differs, intended))
    return comparisons


class _Sides(NamedTuple):
    """What a contrast compares: two values for each item, of which the item may lack one."""

    contrast: StimulusContrast
    high: pd.Series
    low: pd.Series


def _contrasts(cells: pd.Series, design: StimulusDesign) -> Iterator[_Sides]:
    """Each pair of a factor's levels, and then the interactions of two-level factors.

    `cells` has each item's value in each condition. A contrast is averaged over the factors that are not in it.
    """
    levels = design.levels
    for factor in design.factors:
        means = cells.groupby([design.item, factor]).mean().unstack(factor).reindex(columns=levels[factor])
        for low, high in combinations(levels[factor], 2):
            contrast = StimulusContrast((factor,), LevelPair(factor, low, high))
            yield _Sides(contrast, means[high], means[low])

    two_level_factors = [LevelPair(factor, *levels[factor]) for factor in design.factors if len(levels[factor]) == 2]
    for first, second in combinations(two_level_factors, 2):
        yield _interaction(cells, design.item, first, second)


def _interaction(cells: pd.Series, item: str, first: LevelPair, second: LevelPair) -> _Sides:
    factors = (first.factor, second.factor)
    means = cells.groupby([item, *factors]).mean().unstack(list(factors))
    conditions = pd.MultiIndex.from_product([[first.low, first.high], [second.low, second.high]])
    means = means.reindex(columns=conditions)

    # Take the effect of a factor that varies within items, since that effect is known for each item.
    has_low = means[first.low].notna().any(axis=1)
    has_high = means[first.high].notna().any(axis=1)
    if (has_low & has_high).any():
        within, across = first, second
    else:
        within, across = second, first
        means = means.swaplevel(axis=1)
    effect_at_high = means[within.high, across.high] - means[within.low, across.high]
    effect_at_low = means[within.high, across.low] - means[within.low, across.low]
    return _Sides(StimulusContrast(factors, within, across), effect_at_high, effect_at_low)


def _t_test(high: pd.Series, low: pd.Series) -> ItemTest:
    """A paired test if most items have both values, and otherwise Welch's."""
    differences = (high - low).dropna()
    n_items = len(high.index.union(low.index))
    if len(differences) > n_items / 2:
        return _paired_test(differences)
    return _welch_test(high, low)


def _paired_test(differences: pd.Series) -> ItemTest:
    differences = differences.mask(differences.abs() < _MODEL_NOISE, 0)
    return ItemTest("paired", differences.mean(), differences.sem(), len(differences) - 1.0, differences)


def _welch_test(high: pd.Series, low: pd.Series) -> ItemTest:
    squared_errors = np.array([high.sem(), low.sem()]) ** 2
    sizes = np.array([len(high), len(low)])
    std_error = squared_errors.sum() ** 0.5
    if std_error == 0:
        df = sizes.sum() - 2.0
    else:
        with np.errstate(all="ignore"):  # a side with a single item has no variance, which makes the df missing
            df = squared_errors.sum() ** 2 / (squared_errors**2 / (sizes - 1)).sum()

    # An item has only one side. Twice its distance from the middle stands for its difference, so that the items of
    # each side average to the difference of the means.
    middle = (high.mean() + low.mean()) / 2
    by_item = 2 * pd.concat([high - middle, middle - low])
    return ItemTest("Welch", high.mean() - low.mean(), std_error, df, by_item)


def _largest_differences(by_item: pd.Series) -> list[str]:
    """The items with the largest differences, as many as must go to leave a tenth of the mean. Equal ones go together.

    >>> _largest_differences(pd.Series({"a": 0, "b": 4, "c": 1, "d": 4, "e": -1}))
    ['b', 'd']
    """
    towards_mean = by_item * np.sign(by_item.mean())
    ranked = towards_mean.sort_values(ascending=False, kind="stable")
    mean_from_here = ranked[::-1].expanding().mean()[::-1]
    mean_of_the_rest = mean_from_here.shift(-1, fill_value=0)
    last_to_go = (mean_of_the_rest <= ranked.mean() / 10).argmax()
    return ranked.index[ranked >= ranked.iloc[last_to_go]].tolist()


def table_of_tests(comparisons: Sequence[FeatureComparison]) -> pd.DataFrame:
    """The rows of tests.csv."""
    rows = []
    for comparison in comparisons:
        test, causes = comparison.test, comparison.causes
        rows.append(
            {
                **_key_columns(comparison),
                "test": test.kind,
                "n_items": len(test.by_item),
                "difference": test.difference,
                "std_error": test.std_error,
                "statistic": test.statistic,
                "df": test.df,
                "p_value": test.p_value,
                "differs": comparison.differs,
                "items": ", ".join(causes),
                "outlying_items": ", ".join(test.outlying_items),
                "intended": comparison.intended,
                "confound": comparison.confound,
                "n_causes": len(causes),
            }
        )
    return pd.DataFrame(rows)


def table_of_differences(comparisons: Sequence[FeatureComparison]) -> pd.DataFrame:
    """The rows of differences.csv."""
    rows = []
    for comparison in comparisons:
        keys = _key_columns(comparison)
        for item, difference in comparison.test.by_item.items():
            rows.append({**keys, "item": item, "difference": difference})
    return pd.DataFrame(rows)


def _key_columns(comparison: FeatureComparison) -> dict[str, str]:
    return {
        "region": comparison.region,
        "feature": comparison.feature,
        "term": comparison.contrast.term,
        "contrast": str(comparison.contrast),
    }
