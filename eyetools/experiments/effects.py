"""An experiment's effects: each model's coefficients and overall tests, named, and with their p values corrected."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple, TypeVar

from ..estimates import INTERCEPT, Estimates, Figures, WaldTest
from ..factorial import Correction, Factorial, MeasureFit
from ..report.labels import Labels
from .correction import adjusted_in_families


class Contrast(NamedTuple):
    """One of the columns that a coefficient multiplies.

    For a factor, `number` says which of its contrasts, from 1, and `levels` are those that the model had.
    """

    column: str
    number: int
    levels: Sequence[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Tested:
    """A hypothesis that one model tests.

    Attributes
    ----------
    fit, estimates
        That model, and what it gave.
    columns
        The factors and covariates of its effect. An effect with several contrasts has several coefficients.
    term, label
        Its name in the tables, and in the write-up.
    p_adjusted, n_tests
        Its corrected p value, and how many tests that is corrected for.
    """

    fit: MeasureFit
    estimates: Estimates
    columns: tuple[str, ...]
    term: str
    label: str
    exploratory: bool
    p_value: float | None
    p_adjusted: float | None = None
    n_tests: int = 0

    def is_significant(self, alpha: float) -> bool:
        """Whether its corrected p value is below `alpha`."""
        return self.p_adjusted is not None and self.p_adjusted < alpha


@dataclass(frozen=True, kw_only=True, eq=False)
class Effect(Tested):
    """One coefficient. An intercept tests no hypothesis, so it has a `p_value` only among its `figures`."""

    figures: Figures
    contrasts: Sequence[Contrast]


@dataclass(frozen=True, kw_only=True, eq=False)
class OverallTest(Tested):
    """The test of all the coefficients of an effect."""

    result: WaldTest


AnyTested = TypeVar("AnyTested", bound=Tested)


def effects_of(fit: MeasureFit, factorial: Factorial, labels: Labels) -> list[Effect]:
    """One model's coefficients, not yet corrected."""
    if fit.estimates is None:
        return []
    effects = []
    for figures, parts in zip(fit.estimates.fixed, fit.estimates.factorial.coefficient_parts, strict=True):
        contrasts = [Contrast(part.column, part.contrast, fit.levels.get(part.column, [])) for part in parts]
        term = ":".join(_term_of(contrast, factorial) for contrast in contrasts) or INTERCEPT
        effect = Effect(
            fit=fit,
            estimates=fit.estimates,
            columns=tuple(part.column for part in parts),
            term=term,
            label=_label_of(term, contrasts, factorial, labels),
            exploratory=factorial.is_exploratory(fit.region),
            p_value=figures.p_value if parts else None,
            figures=figures,
            contrasts=contrasts,
        )
        effects.append(effect)
    return effects


def _tests_of(fit: MeasureFit, factorial: Factorial, labels: Labels) -> list[OverallTest]:
    if fit.estimates is None:
        return []
    tests = []
    for result in fit.estimates.factorial.tests:
        term = ":".join(result.columns)
        test = OverallTest(
            fit=fit,
            estimates=fit.estimates,
            columns=tuple(result.columns),
            term=term,
            label=labels.given.get(term) or " × ".join(map(labels.column, result.columns)),
            exploratory=factorial.is_exploratory(fit.region),
            p_value=result.p_value,
            result=result,
        )
        tests.append(test)
    return tests


def corrected_tests(
    fits: Sequence[MeasureFit], factorial: Factorial, labels: Labels, correction: Correction
) -> list[OverallTest]:
    """The overall tests of an analysis, with their corrected p values."""
    return _corrected([test for fit in fits for test in _tests_of(fit, factorial, labels)], correction)


def corrected_effects(
    fits: Sequence[MeasureFit], factorial: Factorial, labels: Labels, correction: Correction
) -> list[Effect]:
    """The coefficients of an analysis, with their corrected p values."""
    effects = _corrected([effect for fit in fits for effect in effects_of(fit, factorial, labels)], correction)
    if correction.method == "none" or not correction.over_all:
        return effects
    # A contrast counts only if its effect does as a whole, or the effect would have two chances to be found.
    overall = {
        (test.fit, test.columns): test.p_adjusted for test in corrected_tests(fits, factorial, labels, correction)
    }
    for place, effect in enumerate(effects):
        overall_p = overall.get((effect.fit, effect.columns))
        if overall_p is not None and effect.p_adjusted is not None:
            effects[place] = replace(effect, p_adjusted=max(effect.p_adjusted, overall_p))
    return effects


def _corrected(tests: Sequence[AnyTested], correction: Correction) -> list[AnyTested]:
    def family_of(test: AnyTested) -> Hashable:
        if correction.over_all:
            return test.columns, test.exploratory
        return test.term, test.fit.region

    corrected = adjusted_in_families({test: test.p_value for test in tests}, family_of, correction.method)
    return [replace(test, p_adjusted=corrected[test].p_value, n_tests=corrected[test].n_tests) for test in tests]


def compared_levels(contrast: Contrast, factorial: Factorial) -> tuple[str, str] | None:
    """The two levels whose difference a contrast estimates, the first less the second, if it is such a difference."""
    scheme = factorial.contrasts.get(contrast.column)
    if scheme in ("half", "treatment"):
        return contrast.levels[contrast.number], contrast.levels[0]
    if scheme == "successive":
        return contrast.levels[contrast.number], contrast.levels[contrast.number - 1]
    return None


def names_to_label(factorial: Factorial) -> list[str]:
    """The columns and terms that a user can give a label."""
    names_by_column = []
    for name, levels in factorial.factors.items():
        names_by_column.append([name, *(name + level for level in levels)] if len(levels) > 2 else [name])
    names_by_column += [[name] for name in factorial.moderators]
    terms = []
    for order in range(1, len(names_by_column) + 1):
        for columns in combinations(names_by_column, order):
            terms += [":".join(names) for names in product(*columns)]
    return [*factorial.measures, *factorial.covariates, *factorial.design.groups.values(), *terms, INTERCEPT]


def _own_level(contrast: Contrast, factorial: Factorial) -> str:
    """The level that a contrast is about. Sum coding has none for the last level, and the others none for the first."""
    is_sum = factorial.contrasts[contrast.column] == "sum"
    return contrast.levels[contrast.number - 1 if is_sum else contrast.number]


def _has_several_contrasts(contrast: Contrast, factorial: Factorial) -> bool:
    return len(factorial.levels.get(contrast.column, ())) > 2


def _term_of(contrast: Contrast, factorial: Factorial) -> str:
    """Such as `condhard`. A number, or a factor with two levels, has its bare name."""
    if _has_several_contrasts(contrast, factorial):
        return contrast.column + _own_level(contrast, factorial)
    return contrast.column


def _label_of(term: str, contrasts: Sequence[Contrast], factorial: Factorial, labels: Labels) -> str:
    """Such as `frequency (low − high)`, or `frequency × plausibility`."""
    # The label of a factor is only a part of that of its coefficient.
    if term not in factorial.levels and labels.given.get(term):
        return labels.given[term]
    pieces = []
    for contrast in contrasts:
        piece = labels.column(contrast.column)
        if contrast.levels and (len(contrasts) == 1 or _has_several_contrasts(contrast, factorial)):
            piece += f" ({_comparison(contrast, factorial, labels)})"
        pieces.append(piece)
    return " × ".join(pieces) or "intercept"


def _comparison(contrast: Contrast, factorial: Factorial, labels: Labels) -> str:
    """What one contrast compares, such as `low − high`."""
    pair = compared_levels(contrast, factorial)
    if pair:
        return " − ".join(labels.level(contrast.column, level) for level in pair)
    level = labels.level(contrast.column, _own_level(contrast, factorial))
    if factorial.contrasts[contrast.column] == "sum":
        return f"{level} − mean"
    earlier = ", ".join(labels.level(contrast.column, other) for other in contrast.levels[: contrast.number])
    return f"{level} vs. mean of {earlier}"
