"""An experiment's findings in sentences."""

from collections.abc import Sequence

from ..report.wording import capital, decimals, series
from .contrasts import compared_sides, hypothesis_of
from .effects import Effect, OverallTest, SimpleEffect
from .findings import Findings
from .follow_up import follow_up_sentences
from .phrases import corrected_p, in_region, significance
from .sizes import compared_means, contrary_differences, least_p, statistic_name, statistics, where_held

# The words for more and for less of the measures that count events.
_AMOUNTS = {
    "skipped": ("more", "less"),
    "reread": ("more", "less"),
    "regression_out": ("more", "fewer"),
    "regression_in": ("more", "fewer"),
    "refixated": ("more", "fewer"),
}


def region_paragraphs(found: Findings, region: str) -> list[str]:
    """The planned comparisons and the significant main effects; each significant interaction; and then the rest."""
    alpha = found.correction.alpha
    tests = [test for test in found.tests if test.fit.region == region]
    effects = [effect for effect in found.effects if effect.fit.region == region and effect.p_adjusted is not None]

    tests_by_term: dict[str, list[OverallTest]] = {}
    for test in tests:
        if test.is_significant(alpha):
            tests_by_term.setdefault(test.term, []).append(test)
    # By label too, since where a measure lacks a level, its term compares other levels.
    effects_by_term: dict[tuple[str, str], list[Effect]] = {}
    for effect in effects:
        if effect.is_significant(alpha) or _is_planned(found, effect):
            effects_by_term.setdefault((effect.term, effect.label), []).append(effect)

    main = [alike for alike in effects_by_term.values() if len(alike[0].contrasts) == 1]
    opening = [_planned_sentence(found, alike) for alike in main if _is_planned(found, alike[0])]
    opening += [_overall_sentence(found, alike) for alike in tests_by_term.values()]
    opening += [_effect_sentence(found, alike) for alike in main if not _is_planned(found, alike[0])]
    paragraphs = [opening] if opening else []
    told: set[SimpleEffect] = set()
    for alike in effects_by_term.values():
        if len(alike[0].contrasts) > 1:
            paragraphs.append(_interaction_sentences(found, alike, told))

    others = [test for test in tests if test.p_adjusted is not None and not test.is_significant(alpha)]
    rest = [*others, *(e for e in effects if not e.is_significant(alpha) and not _is_planned(found, e))]
    closing = [f"no {'other ' if paragraphs else ''}effect was significant ({least_p(rest)})."] if rest else []
    paragraphs = paragraphs or [[]]
    paragraphs[-1] += [*closing, *_trouble_sentences(found, region)]
    if paragraphs[0]:
        paragraphs[0][0] = in_region(paragraphs[0][0], region, found.factorial, found.labels)
    return [" ".join(map(capital, sentences)) for sentences in paragraphs]


def _is_planned(found: Findings, effect: Effect) -> bool:
    return len(effect.contrasts) == 1 and hypothesis_of(effect.contrasts[0], found.factorial) is not None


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


def _overall_sentence(found: Findings, tests: Sequence[OverallTest]) -> str:
    clauses = []
    for test in tests:
        statistic = f"{statistic_name(test.result)} = {decimals(test.result.statistic)}"
        p = corrected_p(test.p_adjusted, test.n_tests)
        clauses.append(f"{found.labels.column(test.fit.measure)} ({statistic}, {p})")
    subject = f"the overall effect of {tests[0].label}{where_held(found, tests[0].columns)}"
    return f"{subject} was significant for {series(clauses)}."


def _planned_sentence(found: Findings, effects: Sequence[Effect]) -> str:
    """One planned comparison in every measure, whatever came of it."""

    def clause(effect: Effect) -> str:
        figures = compared_means(found, effect) + statistics(found, effect)
        return f"{found.labels.column(effect.fit.measure)} ({figures})"

    significant = [clause(effect) for effect in effects if effect.is_significant(found.correction.alpha)]
    others = [clause(effect) for effect in effects if not effect.is_significant(found.correction.alpha)]
    subject = f"the planned comparison {effects[0].label}{where_held(found, effects[0].columns)}"
    return f"{subject} {significance(significant, others, 'for ')}."


def _interaction_sentences(found: Findings, effects: Sequence[Effect], told: set[SimpleEffect]) -> list[str]:
    """One coefficient of an interaction, in every measure where it is significant, and its simple effects there."""
    clauses = [
        f"{found.labels.column(effect.fit.measure)} ({contrary_differences(found, effect)}{statistics(found, effect)})"
        for effect in effects
    ]
    subject = f"the {effects[0].label} interaction{where_held(found, effects[0].columns)}"
    sentences = [f"{subject} was significant for {series(clauses)}."]
    for effect in effects:
        sentences += follow_up_sentences(found, effect, told)
    return sentences


def _effect_sentence(found: Findings, effects: Sequence[Effect]) -> str:
    """One coefficient of a factor or a number, in every measure where it is significant."""
    first = effects[0]
    column = first.columns[0]
    clauses = [
        f"{_direction(found, effect)} ({compared_means(found, effect)}{statistics(found, effect)})"
        for effect in effects
    ]
    sides = compared_sides(first.contrasts[0], found.factorial)
    if sides is None:
        cause = f"the contrast {first.label}" if column in found.factorial.levels else f"higher values of {first.label}"
        return f"{cause}{where_held(found, first.columns)} went with {series(clauses)}."
    level, other_level = (_condition_name(found, column, level) for side in sides for level in side)
    return (
        f"there was an effect of {found.labels.column(column)}{where_held(found, first.columns)}: compared with "
        f"{other_level}, {level} showed {series(clauses)}."
    )


def _condition_name(found: Findings, factor: str, level: str) -> str:
    """Such as `the implausible condition`, or `delay 120`."""
    name = found.labels.condition(factor, level)
    return f"the {name} condition" if name == found.labels.level(factor, level) else name


def _direction(found: Findings, effect: Effect) -> str:
    """Such as `longer gaze durations`, or `less skipping`."""
    measure = effect.fit.measure
    is_time = found.labels.unit(measure, found.means_of(measure)) or measure.lower() in ("rt", "time")
    more, less = _AMOUNTS.get(measure, ("longer", "shorter") if is_time else ("higher", "lower"))
    amount = less if (effect.figures.estimate or 0) < 0 else more
    name = found.labels.column(measure)
    article = "a " if name.startswith("number of") else ""
    plural = "s" if name.endswith((" duration", " time")) else ""
    return f"{article}{amount} {name}{plural}"
