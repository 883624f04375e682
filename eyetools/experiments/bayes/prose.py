"""The Bayes factors in sentences, which claim only what holds under every prior."""

import math
from collections.abc import Sequence
from enum import Enum

from ...factorial import Factorial
from ...report.document import styled
from ...report.labels import Labels
from ...report.wording import capital, counted, series
from ..phrases import corrected_p, in_region
from .evidence import LARGEST_EXACT, RUNS_HIGH, STRONG, THRESHOLD, Evidence, Suitability, runs_high

BF10 = "BF10"


class _Verdict(Enum):
    """What is said of an effect, in the order in which it is said."""

    STRONG_FOR = "there was strong evidence for an effect on {}"
    MODERATE_FOR = "there was moderate evidence for an effect on {}"
    SOMETIMES_FOR = "only some of the priors gave evidence for an effect on {}"
    OPPOSITE = "the priors led to opposite conclusions for {}"
    STRONG_AGAINST = "there was strong evidence against an effect on {}"
    MODERATE_AGAINST = "there was moderate evidence against an effect on {}"
    SOMETIMES_AGAINST = "only some of the priors gave evidence against an effect on {}"
    NEITHER = "there was no evidence either way for {}"


def value_text(log_value: float) -> str:
    """Two digits, or more where rounding would carry it across a threshold. An extreme value is only bounded.

    >>> [value_text(math.log(value)) for value in (0.0415, 2.11, 2.96, 0.3335, 37.4, 372, 1e9, 1e-9)]
    ['0.042', '2.1', '2.96', '0.334', '37', '370', '> 1,000', '< 0.001']
    """
    if abs(log_value) > math.log(LARGEST_EXACT):
        return f"> {LARGEST_EXACT:,}" if log_value > 0 else f"< {1 / LARGEST_EXACT:g}"
    value = math.exp(log_value)
    for digits in range(2, 8):
        rounded = float(f"{value:.{digits}g}")
        if rounded != THRESHOLD and (rounded < 1 / THRESHOLD) == (value < 1 / THRESHOLD):
            break
    places = max(0, digits - 1 - math.floor(math.log10(rounded)))
    return f"{rounded:,.{places}f}"


def paragraphs(
    evidence: Sequence[Evidence], factorial: Factorial, labels: Labels, table_number: str, figure_number: str
) -> list[str]:
    """An opening, a paragraph for each region, and then what must not be read into them."""
    withheld = _withheld_sentences(evidence, factorial, labels)
    given = [item for item in evidence if not item.withheld]
    if not given:
        return [" ".join(withheld) or "No Bayes factor could be computed, since no measure with a prior has a model."]

    opening = (
        f"{styled('mention', table_number)} gives the Bayes factors, and {styled('mention', figure_number)} shows how "
        "they depend on the width of the prior."
    )
    if len(given) > 1:
        opening += (
            f" They cover {counted(len(given), 'test', spell_out=True)} and are not corrected for that number, so an "
            f"isolated value above {THRESHOLD} may be due to chance."
        )
    if any(factor.side < 0 and factor.is_interpreted for item in given for factor in item.factors):
        opening += " Evidence against an effect concerns one of the size that the prior expects, and not a smaller one."
    if any(runs_high(item.effect) for item in given):
        opening += f" {RUNS_HIGH}"
    regions = [_region_paragraph(given, region, factorial, labels) for region in factorial.regions]
    closing = " ".join([*_prior_sentences(given, factorial, labels), *withheld])
    return list(filter(None, [opening, *regions, closing]))


def _region_paragraph(evidence: Sequence[Evidence], region: str, factorial: Factorial, labels: Labels) -> str:
    by_effect: dict[tuple[str, str], list[Evidence]] = {}
    for item in evidence:
        if item.effect.fit.region == region and _verdict(item):
            by_effect.setdefault((item.effect.term, item.effect.label), []).append(item)
    sentences = [_effect_sentence(alike, labels) for alike in by_effect.values()]
    if sentences:
        sentences[0] = in_region(sentences[0], region, factorial, labels)
    return " ".join(map(capital, sentences))


def _verdict(item: Evidence) -> _Verdict | None:
    """As much as the weakest of its Bayes factors allows. None if none of them is interpreted."""
    interpreted = [factor for factor in item.factors if factor.is_interpreted]
    sides = {factor.side for factor in interpreted}
    if not sides:
        return None
    if sides == {0}:
        return _Verdict.NEITHER
    if {1, -1} <= sides:
        return _Verdict.OPPOSITE
    # A prior that conflicts with the estimate keeps the others from speaking for all.
    if 0 in sides or any(factor.suitability is Suitability.CONFLICTS for factor in item.factors):
        return _Verdict.SOMETIMES_FOR if 1 in sides else _Verdict.SOMETIMES_AGAINST
    is_strong = all(abs(factor.log_value or 0) > math.log(STRONG) for factor in interpreted)
    if sides == {1}:
        return _Verdict.STRONG_FOR if is_strong else _Verdict.MODERATE_FOR
    return _Verdict.STRONG_AGAINST if is_strong else _Verdict.MODERATE_AGAINST


def _effect_sentence(alike: Sequence[Evidence], labels: Labels) -> str:
    """One coefficient, in every measure."""
    clauses = []
    for verdict in _Verdict:
        measures = [
            f"{labels.column(item.effect.fit.measure)} ({_values(item)})" for item in alike if _verdict(item) is verdict
        ]
        if measures:
            clauses.append(verdict.value.format(series(measures)))
    effect = alike[0].effect
    subject = f"the {effect.label} interaction" if len(effect.contrasts) > 1 else effect.label
    return f"for {subject}, {'; '.join(clauses)}."


def _values(item: Evidence) -> str:
    """Such as `BF10 = 4.2`, or over several priors `BF10 from 0.042 to 2.2`."""
    suitable = [factor for factor in item.factors if factor.suitability is not Suitability.OFF_SCALE]
    log_values = [factor.log_value for factor in suitable if factor.log_value is not None]
    least, most = value_text(min(log_values)), value_text(max(log_values))
    if least != most:
        text = f"{BF10} from {least} to {most}"
    else:
        text = f"{BF10} {least}" if least.startswith(("<", ">")) else f"{BF10} = {least}"
    # A reader should not take an effect as found when its own test, which is corrected, does not find it.
    effect = item.effect
    is_favoured = any(factor.side > 0 for factor in suitable)
    if is_favoured and effect.p_adjusted is not None and not item.is_significant:
        text += f", but {corrected_p(effect.p_adjusted, effect.n_tests)}"
    return text


def _prior_sentences(evidence: Sequence[Evidence], factorial: Factorial, labels: Labels) -> list[str]:
    """The priors that do not suit some measure's scale or some estimate."""
    faults = {
        Suitability.OFF_SCALE: "far too wide for the scale of {}, so those Bayes factors are not interpreted",
        Suitability.WIDE: "wider than the spread of single values of {}, which favours no effect",
        Suitability.NARROW: "far narrower than the standard errors of some effects on {}, which says little of those",
    }
    sentences = []
    for suitability, fault in faults.items():
        measures_by_prior: dict[str, dict[str, None]] = {}
        for item in evidence:
            for factor in item.factors:
                if factor.suitability is suitability:
                    measures_by_prior.setdefault(factor.prior.name, {})[labels.column(item.effect.fit.measure)] = None
        priors_by_measures: dict[str, list[str]] = {}
        for prior, measures in measures_by_prior.items():
            priors_by_measures.setdefault(series(measures), []).append(prior)
        for names, priors in priors_by_measures.items():
            subject = f"prior {priors[0]} is" if len(priors) == 1 else f"priors {series(priors)} are"
            sentences.append(f"The {subject} {fault.format(names)}.")
    conflicts = [item for item in evidence if any(one.suitability is Suitability.CONFLICTS for one in item.factors)]
    if conflicts:
        sentences.append(
            f"For {_effect_names(conflicts, factorial, labels)}, the interval of the estimate excludes 0, so a Bayes "
            f"factor below 1/{THRESHOLD} shows that the prior fits poorly, and not that there is no effect."
        )
    return sentences


def _withheld_sentences(evidence: Sequence[Evidence], factorial: Factorial, labels: Labels) -> list[str]:
    sentences = []
    for reason in dict.fromkeys(item.withheld for item in evidence if item.withheld):
        items = [item for item in evidence if item.withheld == reason]
        which = "" if len(items) == len(evidence) else f" for {_effect_names(items, factorial, labels)}"
        sentences.append(f"No Bayes factor is given{which}, because {reason}.")
    return sentences


def _effect_names(items: Sequence[Evidence], factorial: Factorial, labels: Labels) -> str:
    """A few effects by name. More are counted, since the table marks each."""
    if len(items) > 4:
        return f"{len(items)} of the effects"
    names = []
    for item in items:
        fit = item.effect.fit
        where = f" in {labels.region(fit.region)}" if factorial.has_regions else ""
        names.append(f"the effect of {item.effect.label} on {labels.column(fit.measure)}{where}")
    return series(names)
