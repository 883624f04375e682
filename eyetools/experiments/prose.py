"""An experiment's findings in sentences."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..estimates import WaldTest
from ..factorial import TRANSFORMS, Factorial
from ..report.coefficients import figure_texts
from ..report.document import italic
from ..report.labels import unit_of
from ..report.means import Means
from ..report.wording import capital, decimals, p_is, p_value, places_for, series
from .effects import Effect, OverallTest, Tested, compared_levels
from .findings import Findings

# The mean of an effect's measure, in its region, over the cells that have some levels.
MeanAt = Callable[[Findings, Effect, Mapping[str, str]], float]

# The words for more and for less of the measures that count events.
_AMOUNTS = {
    "skipped": ("more", "less"),
    "regression_out": ("more", "fewer"),
    "regression_in": ("more", "fewer"),
    "refixated": ("more", "fewer"),
}


def region_paragraph(found: Findings, region: str) -> str:
    """The significant effects term by term, then the rest, and then what went wrong."""
    alpha = found.correction.alpha
    tests = [test for test in found.tests if test.fit.region == region]
    effects = [effect for effect in found.effects if effect.fit.region == region]

    tests_by_term: dict[str, list[OverallTest]] = {}
    for test in tests:
        if test.is_significant(alpha):
            tests_by_term.setdefault(test.term, []).append(test)
    # By label too, since where a measure lacks a level, its term compares other levels.
    effects_by_term: dict[tuple[str, str], list[Effect]] = {}
    for effect in effects:
        if effect.is_significant(alpha):
            effects_by_term.setdefault((effect.term, effect.label), []).append(effect)
    sentences = [_overall_sentence(found, alike) for alike in tests_by_term.values()]
    sentences += [_effect_sentence(found, alike) for alike in effects_by_term.values()]

    others = [test for test in (*effects, *tests) if test.p_adjusted is not None and not test.is_significant(alpha)]
    if others:
        sentences.append(f"no {'other ' if sentences else ''}effect was significant ({_least_p(others)}).")
    sentences += _trouble_sentences(found, region)
    if found.factorial.has_regions and sentences:
        status = ", where the tests were exploratory" if found.factorial.is_exploratory(region) else ""
        sentences[0] = f"In {found.labels.region(region)}{status}, {sentences[0]}"
    return " ".join(map(capital, sentences))


def _trouble_sentences(found: Findings, region: str) -> list[str]:
    """A sentence for each problem, with the measures that have it."""
    fits = [fit for fit in found.fits if fit.region == region]
    measures_by_trouble: dict[str, list[str]] = {}
    for fit in fits:
        problems = list(fit.problems)
        if fit.estimates and not fit.estimates.converged:
            problems.append("The fit did not converge, so its numbers may be wrong.")
        if problems:
            consequence = "a caveat applies" if fit.estimates else "no model could be fitted"
            trouble = f"{consequence}: {' '.join(problems)}"
            measures_by_trouble.setdefault(trouble, []).append(found.labels.column(fit.measure))
    sentences = []
    for trouble, measures in measures_by_trouble.items():
        which = "every measure" if len(measures) == len(fits) > 1 else series(measures)
        sentences.append(f"for {which}, {trouble}")
    return sentences


def _least_p(tests: Sequence[Tested]) -> str:
    """Such as `all corrected ps ≥ .120`."""
    if len(tests) == 1:
        return _p_is(tests[0])
    least = min(test.p_adjusted for test in tests if test.p_adjusted is not None)
    # It is rounded down, so that the bound is true.
    bound = p_value(math.floor(least * 1000) / 1000, apa=True)
    which = "all corrected" if any(test.n_tests > 1 for test in tests) else "all"
    return f"{which} {italic('p')}s {bound if bound.startswith('>') else '≥ ' + bound}"


def _p_is(test: Tested) -> str:
    """A corrected p value says so, since it does not follow from the statistic beside it."""
    text = p_is(test.p_adjusted or 0)
    return f"corrected {text}" if test.n_tests > 1 else text


def _overall_sentence(found: Findings, tests: Sequence[OverallTest]) -> str:
    clauses = []
    for test in tests:
        statistics = f"{statistic_name(test.result)} = {decimals(test.result.statistic)}, {_p_is(test)}"
        clauses.append(f"{found.labels.column(test.fit.measure)} ({statistics})")
    return f"the overall effect of {tests[0].label} was significant for {series(clauses)}."


def statistic_name(test: WaldTest) -> str:
    """Such as `F(2, 31.5)` or `χ²(2)`."""
    if test.df_residual is None:
        return f"χ²({test.df})"
    return f"{italic('F')}({test.df}, {decimals(test.df_residual, 1)})"


def _effect_sentence(found: Findings, effects: Sequence[Effect]) -> str:
    """One coefficient, in every measure where it is significant."""
    labels, first = found.labels, effects[0]
    if len(first.contrasts) > 1:
        clauses = [
            f"{labels.column(effect.fit.measure)} ({_simple_effects(found, effect)}{_statistics(found, effect)})"
            for effect in effects
        ]
        return f"the {first.label} interaction was significant for {series(clauses)}."

    column = first.columns[0]
    pair = compared_levels(first.contrasts[0], found.factorial)
    if pair is None:
        clauses = [f"{_direction(found, effect)} ({_statistics(found, effect)})" for effect in effects]
        cause = f"the contrast {first.label}" if column in found.factorial.levels else f"higher values of {first.label}"
        return f"{cause} went with {series(clauses)}."

    clauses = [
        f"{_direction(found, effect)} ({_level_means(found, effect, pair)}{_statistics(found, effect)})"
        for effect in effects
    ]
    baselines = _baselines(found.factorial, [column])
    held = series(f"{labels.column(name)} was {labels.level(name, level)}" for name, level in baselines.items())
    where = f" where {held}" if held else ""
    level, other_level = (_condition_name(found, column, level) for level in pair)
    return (
        f"there was an effect of {labels.column(column)}{where}: compared with {other_level}, {level} showed "
        f"{series(clauses)}."
    )


def _condition_name(found: Findings, factor: str, level: str) -> str:
    """Such as `the implausible condition`, or `delay 120`."""
    name = found.labels.condition(factor, level)
    return f"the {name} condition" if name == found.labels.level(factor, level) else name


def _baselines(factorial: Factorial, columns: Sequence[str]) -> dict[str, str]:
    """The other factors that have treatment coding, at whose first level the effect of some factors is estimated."""
    if not set(columns) <= set(factorial.factors):
        return {}
    others = [name for name in factorial.varied if name not in columns]
    return {name: factorial.factors[name][0] for name in others if factorial.contrasts[name] == "treatment"}


def _direction(found: Findings, effect: Effect) -> str:
    """Such as `longer gaze durations`, or `less skipping`."""
    measure = effect.fit.measure
    is_time = unit_of(measure, found.means_of(measure)) or measure.lower() in ("rt", "time")
    more, less = _AMOUNTS.get(measure, ("longer", "shorter") if is_time else ("higher", "lower"))
    amount = less if (effect.figures.estimate or 0) < 0 else more
    name = found.labels.column(measure)
    article = "a " if name.startswith("number of") else ""
    plural = "s" if name.endswith((" duration", " time")) else ""
    return f"{article}{amount} {name}{plural}"


def _observed_mean(found: Findings, effect: Effect, levels: Mapping[str, str]) -> float:
    """The mean of the cells' means. It is NaN if any of those cells is empty."""
    levels = {**_baselines(found.factorial, list(levels)), **levels}
    if not set(levels) <= set(found.factorial.factors):
        return math.nan
    cells = found.means
    for column, value in {"region": effect.fit.region, "measure": effect.fit.measure, **levels}.items():
        cells = cells[cells[column] == value]
    return cells["mean"].mean(skipna=False)


def _fitted_mean(found: Findings, effect: Effect, levels: Mapping[str, str]) -> float:
    """The same by the model: averaged on its own scale, with the covariates at their means, then transformed back."""
    levels = {**_baselines(found.factorial, list(levels)), **levels}
    means = [cell.mean for cell in effect.estimates.factorial.cells if levels.items() <= cell.levels.items()]
    return TRANSFORMS[effect.fit.transform].inverse(float(np.mean(means))) if means else math.nan


def _amounts(found: Findings, effect: Effect, values: Sequence[float]) -> tuple[list[str], str]:
    """Means or their differences with the decimals of the table of means, and their unit."""
    means = found.means_of(effect.fit.measure)
    return [decimals(value, Means.places(means)) for value in values], unit_of(effect.fit.measure, means)


def _agrees(difference: float, effect: Effect) -> bool:
    """Whether an observed difference has the sign of the estimate. A model of logs, or with covariates, need not."""
    return difference * (effect.figures.estimate or 0) >= 0


def _level_means(found: Findings, effect: Effect, pair: tuple[str, str]) -> str:
    """The two levels' means, as they open the parenthesis after a main effect."""

    def means_by(mean_at: MeanAt) -> list[float]:
        return [mean_at(found, effect, {effect.columns[0]: level}) for level in pair]

    def in_words(means: Sequence[float]) -> str:
        texts, unit = _amounts(found, effect, means)
        return " vs. ".join(texts) + unit

    observed = means_by(_observed_mean)
    if np.isnan(observed).any():
        return ""
    if _agrees(observed[0] - observed[1], effect):
        return f"{in_words(observed)}; "
    fitted = in_words(means_by(_fitted_mean))
    return f"the model’s means were {fitted}, but the arithmetic means, {in_words(observed)}, point the other way; "


def _simple_effects(found: Findings, effect: Effect) -> str:
    """An interaction of two factors, as the first one's effect at two levels of the second."""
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
    if np.isnan(observed).any():
        return ""
    compared = " − ".join(found.labels.level(first, level) for level in pair)
    subject = f"the effect of {found.labels.column(first)} ({compared})"
    if _agrees(observed[0] - observed[1], effect):
        return f"{subject} was {in_words(observed)}; "
    return (
        f"by the model’s means {subject} was {in_words(differences_by(_fitted_mean))}, but by the arithmetic means it "
        f"was {in_words(observed)}, which points the other way than the estimate; "
    )


def estimate_places(found: Findings, measure: str) -> int | None:
    """Logs and log odds share their decimals, so that the table's are even. A raw measure has its own."""
    raw = found.factorial.measures_with("raw")
    if measure in raw:
        errors = [effect.figures.std_error for effect in found.effects if effect.fit.measure == measure]
        return places_for(errors, least=1)
    errors = [effect.figures.std_error for effect in found.effects if effect.fit.measure not in raw]
    return places_for([error / 2 for error in errors if error], digits=1, least=3)


def _statistics(found: Findings, effect: Effect) -> str:
    texts = figure_texts(effect.figures, estimate_places(found, effect.fit.measure))
    statistic = f"{italic('t')}({texts.df})" if texts.df else italic("z")
    sizes = f"{italic('b')} = {texts.estimate}, {italic('SE')} = {texts.std_error}"
    return f"{sizes}, {statistic} = {texts.statistic}, {_p_is(effect)}"
