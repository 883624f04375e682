"""An experiment's effects: each model's coefficients, overall tests and simple effects, with corrected p values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..estimates import CodedColumn, Estimates, Figures, WaldTest
from ..factorial import Correction, Factorial, MeasureFit
from ..report.labels import Labels
from .contrasts import Contrast, label_of, only_completes_coding, term_of
from .correction import adjusted_in_families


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

    def family(self, correction: Correction) -> Hashable:
        """What it has in common with the tests that it is corrected for."""
        return (self.columns, self.exploratory) if correction.over_all else (self.term, self.fit.region)


@dataclass(frozen=True, kw_only=True, eq=False)
class Effect(Tested):
    """One coefficient. An intercept tests no hypothesis, so it has a `p_value` only among its `figures`."""

    figures: Figures
    contrasts: Sequence[Contrast]


@dataclass(frozen=True, kw_only=True, eq=False)
class SimpleEffect(Effect):
    """A coefficient where the column `by` is `at` one of its levels, or one of a moderator's three values."""

    by: str
    at: str

    def family(self, correction: Correction) -> Hashable:
        """As for the coefficient itself, and over the levels too."""
        return super().family(correction), self.by

    def follows(self, interaction: Tested) -> bool:
        """Whether this is one of the simple effects of an interaction."""
        return self.fit is interaction.fit and {*self.columns, self.by} == set(interaction.columns)


@dataclass(frozen=True, kw_only=True, eq=False)
class OverallTest(Tested):
    """The test of all the coefficients of an effect."""

    result: WaldTest


AnyTested = TypeVar("AnyTested", bound=Tested)


def _named(
    fit: MeasureFit, parts: Sequence[CodedColumn], figures: Figures, factorial: Factorial, labels: Labels
) -> dict[str, Any] | None:
    """The fields of an `Effect`; or None for a coefficient that nobody asked about."""
    contrasts = [Contrast(part.column, part.contrast, fit.levels.get(part.column, [])) for part in parts]
    if any(only_completes_coding(contrast, factorial) for contrast in contrasts):
        return None
    return {
        "fit": fit,
        "estimates": fit.estimates,
        "columns": tuple(part.column for part in parts),
        "term": term_of(contrasts, factorial),
        "label": label_of(contrasts, factorial, labels),
        "exploratory": factorial.is_exploratory(fit.region),
        "p_value": figures.p_value if parts else None,
        "figures": figures,
        "contrasts": contrasts,
    }


def effects_of(fit: MeasureFit, factorial: Factorial, labels: Labels) -> list[Effect]:
    """One model's coefficients, not yet corrected."""
    if fit.estimates is None:
        return []
    effects = []
    for figures, parts in zip(fit.estimates.fixed, fit.estimates.factorial.coefficient_parts, strict=True):
        fields = _named(fit, parts, figures, factorial, labels)
        if fields:
            effects.append(Effect(**fields))
    return effects


def _simple_effects_of(fit: MeasureFit, factorial: Factorial, labels: Labels) -> list[SimpleEffect]:
    effects = []
    for simple in fit.estimates.factorial.simple_effects if fit.estimates else ():
        fields = _named(fit, simple.parts, simple, factorial, labels)
        if fields:
            effects.append(SimpleEffect(**fields, by=simple.by, at=simple.at))
    return effects


def _tests_of(fit: MeasureFit, factorial: Factorial, labels: Labels) -> list[OverallTest]:
    if fit.estimates is None:
        return []
    tests = []
    for result in factorial.unplanned(fit.estimates.factorial.tests):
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


def corrected_simple_effects(
    fits: Sequence[MeasureFit], factorial: Factorial, labels: Labels, correction: Correction
) -> list[SimpleEffect]:
    """The simple effects of every interaction of an analysis, significant or not, with their corrected p values."""
    return _corrected([effect for fit in fits for effect in _simple_effects_of(fit, factorial, labels)], correction)


def of_significant_interactions(
    simple_effects: Sequence[SimpleEffect], tests: Sequence[Tested], alpha: float
) -> list[SimpleEffect]:
    """The simple effects that follow up one of the `tests` that is significant."""
    significant = [test for test in tests if test.is_significant(alpha)]
    return [simple for simple in simple_effects if any(map(simple.follows, significant))]


def _corrected(tests: Sequence[AnyTested], correction: Correction) -> list[AnyTested]:
    p_values = {test: test.p_value for test in tests}
    corrected = adjusted_in_families(p_values, lambda test: test.family(correction), correction.method)
    return [replace(test, p_adjusted=corrected[test].p_value, n_tests=corrected[test].n_tests) for test in tests]
