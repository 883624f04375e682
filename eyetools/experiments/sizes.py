"""How a sentence gives the size of an effect: the means that it compares, and its statistics."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..estimates import WaldTest
from ..factorial import TRANSFORMS, Factorial
from ..report.coefficients import figure_texts
from ..report.document import italic
from ..report.means import Means
from ..report.wording import decimals, p_value, places_for, series
from .contrasts import Side, compared_levels, compared_sides
from .effects import Effect, Tested
from .findings import Findings
from .phrases import corrected_p

# The mean of an effect's measure, in its region, over the cells that have some levels.
MeanAt = Callable[[Findings, Effect, Mapping[str, str]], float]


# Statistics


def estimate_places(found: Findings, measure: str) -> int | None:
    """Logs and log odds share their decimals, so that the table's are even. A measure in its unit has its own."""
    in_own_unit = [name for name, transform in found.factorial.measures.items() if TRANSFORMS[transform].keeps_unit]
    if measure in in_own_unit:
        errors = [effect.figures.std_error for effect in found.effects if effect.fit.measure == measure]
        return places_for(errors, least=1)
    errors = [effect.figures.std_error for effect in found.effects if effect.fit.measure not in in_own_unit]
    return places_for([error / 2 for error in errors if error], digits=1, least=3)


def statistics(found: Findings, effect: Effect) -> str:
    """Such as `b = 0.120, SE = 0.011, t(58.2) = 10.72, p < .001`."""
    texts = figure_texts(effect.figures, estimate_places(found, effect.fit.measure))
    statistic = f"{italic('t')}({texts.df})" if texts.df else italic("z")
    sizes = f"{italic('b')} = {texts.estimate}, {italic('SE')} = {texts.std_error}"
    return f"{sizes}, {statistic} = {texts.statistic}, {corrected_p(effect.p_adjusted, effect.n_tests)}"


def statistic_name(test: WaldTest) -> str:
    """Such as `F(2, 31.5)` or `χ²(2)`."""
    if test.df_residual is None:
        return f"χ²({test.df})"
    return f"{italic('F')}({test.df}, {decimals(test.df_residual, 1)})"


def least_p(tests: Sequence[Tested]) -> str:
    """Such as `all corrected ps ≥ .120`."""
    if len(tests) == 1:
        return corrected_p(tests[0].p_adjusted, tests[0].n_tests)
    least = min(test.p_adjusted for test in tests if test.p_adjusted is not None)
    # It is rounded down, so that the bound is true.
    bound = p_value(math.floor(least * 1000) / 1000, apa=True)
    which = "all corrected" if any(test.n_tests > 1 for test in tests) else "all"
    return f"{which} {italic('p')}s {bound if bound.startswith('>') else '≥ ' + bound}"


# Means


def baselines(factorial: Factorial, columns: Sequence[str]) -> dict[str, str]:
    """The other factors that have treatment coding, at whose first level the effect of some columns is estimated."""
    if not set(columns) <= {*factorial.factors, *factorial.moderators}:
        return {}
    others = [name for name in factorial.varied if name not in columns]
    return {name: factorial.factors[name][0] for name in others if factorial.contrasts[name] == "treatment"}


def where_held(found: Findings, columns: Sequence[str]) -> str:
    """Those levels as they follow an effect in a sentence, such as ` where delay was 0`; or nothing."""
    labels, held = found.labels, baselines(found.factorial, columns)
    conditions = series(f"{labels.column(name)} was {labels.level(name, level)}" for name, level in held.items())
    return f" where {conditions}" if conditions else ""


def _observed_mean(found: Findings, effect: Effect, levels: Mapping[str, str]) -> float:
    """The mean of the cells' means. It is NaN if any of those cells is empty."""
    levels = {**baselines(found.factorial, list(levels)), **levels}
    if not set(levels) <= set(found.factorial.factors):
        return math.nan
    cells = found.means
    for column, value in {"region": effect.fit.region, "measure": effect.fit.measure, **levels}.items():
        cells = cells[cells[column] == value]
    return cells["mean"].mean(skipna=False)


def _fitted_mean(found: Findings, effect: Effect, levels: Mapping[str, str]) -> float:
    """The same by the model: averaged on its own scale, with the covariates at their means, then transformed back."""
    levels = {**baselines(found.factorial, list(levels)), **levels}
    means = [cell.mean for cell in effect.estimates.factorial.cells if levels.items() <= cell.levels.items()]
    return float(TRANSFORMS[effect.fit.transform].inverse(np.mean(means, axis=0))) if means else math.nan


def _amounts(found: Findings, effect: Effect, values: Sequence[float]) -> tuple[list[str], str]:
    """Means or their differences with the decimals of the table of means, and their unit."""
    means = found.means_of(effect.fit.measure)
    return [decimals(value, Means.places(means)) for value in values], found.labels.unit(effect.fit.measure, means)


def _agrees(difference: float, effect: Effect) -> bool:
    """Whether an observed difference has the sign of the estimate. A model of logs, or with covariates, need not."""
    return difference * (effect.figures.estimate or 0) >= 0


def compared_means(found: Findings, effect: Effect, held: Mapping[str, str] | None = None) -> str:
    """The two means that a main effect compares, as they open its parenthesis. Other factors may be `held`."""
    sides = compared_sides(effect.contrasts[0], found.factorial) if len(effect.contrasts) == 1 else None
    if sides is None:
        return ""

    def mean_of(side: Side, mean_at: MeanAt) -> float:
        means = [mean_at(found, effect, {effect.columns[0]: level, **(held or {})}) for level in side]
        return float(np.average(means, weights=list(side.values())))

    def in_words(means: Sequence[float]) -> str:
        texts, unit = _amounts(found, effect, means)
        return " vs. ".join(texts) + unit

    observed = [mean_of(side, _observed_mean) for side in sides]
    if np.isnan(observed).any():
        return ""
    if _agrees(observed[0] - observed[1], effect):
        return f"{in_words(observed)}; "
    fitted = in_words([mean_of(side, _fitted_mean) for side in sides])
    return f"the model’s means were {fitted}, but the arithmetic means, {in_words(observed)}, point the other way; "


def contrary_differences(found: Findings, effect: Effect) -> str:
    """For an interaction of two factors that the arithmetic means contradict, both sets of differences."""
    if len(effect.contrasts) != 2:
        return ""
    first, second = effect.columns
    pair = compared_levels(effect.contrasts[0], found.factorial)
    second_levels = compared_levels(effect.contrasts[1], found.factorial)
    if pair is None or second_levels is None:
        return ""

    def differences_by(mean_at: MeanAt) -> list[float]:
        differences = []
        for second_level in second_levels:
            mean, other_mean = (mean_at(found, effect, {first: level, second: second_level}) for level in pair)
            differences.append(mean - other_mean)
        return differences

    def in_words(differences: Sequence[float]) -> str:
        texts, unit = _amounts(found, effect, differences)
        names = [found.labels.condition(second, level) for level in second_levels]
        return series(f"{text}{unit} for {name}" for text, name in zip(texts, names, strict=True))

    observed = differences_by(_observed_mean)
    if np.isnan(observed).any() or _agrees(observed[0] - observed[1], effect):
        return ""
    compared = " − ".join(found.labels.level(first, level) for level in pair)
    return (
        f"by the model’s means the effect of {found.labels.column(first)} ({compared}) was "
        f"{in_words(differences_by(_fitted_mean))}, but by the arithmetic means it was {in_words(observed)}, which "
        "points the other way than the estimate; "
    )
