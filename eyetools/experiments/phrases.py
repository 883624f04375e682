"""The phrases that the models, the Bayes factors and the survival curves of a write-up have in common."""

from collections.abc import Sequence

from ..factorial import Factorial
from ..report.labels import Labels
from ..report.wording import p_is, series


def corrected_p(p_adjusted: float | None, n_tests: int) -> str:
    """A corrected p value says so, since it does not follow from the statistic beside it."""
    text = p_is(p_adjusted or 0)
    return f"corrected {text}" if n_tests > 1 else text


def significance(significant: Sequence[str], others: Sequence[str], preposition: str = "") -> str:
    """Where an effect was significant, and where it was not.

    >>> significance(["gaze"], ["skipping", "go-past"], "for ")
    'was significant for gaze, but not for skipping or go-past'
    """
    if not significant:
        return f"was not significant {preposition}{series(others, 'or')}"
    but_not = f", but not {preposition}{series(others, 'or')}" if others else ""
    return f"was significant {preposition}{series(significant)}{but_not}"


def in_region(sentence: str, region: str, factorial: Factorial, labels: Labels) -> str:
    """The first sentence on a region, opened by the region's name. Without regions it stays as it is."""
    if not factorial.has_regions:
        return sentence
    status = ", where the tests were exploratory" if factorial.is_exploratory(region) else ""
    return f"In {labels.region(region)}{status}, {sentence}"
