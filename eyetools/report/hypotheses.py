"""Planned comparisons in words."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import isclose

from ..estimates import Coding
from ..hypotheses import Hypothesis
from .labels import Labels
from .references import cite
from .wording import counted, series


def hypothesis_in_words(hypothesis: Hypothesis, labels: Labels) -> str:
    """What its coefficient estimates.

    >>> for weights in ([-1, 1, 0], [0.5, 0.5, -1], [-1 / 3, -2 / 3, 1]):
    ...     print(hypothesis_in_words(Hypothesis("h", "cond", dict(zip(["low", "mid", "high"], weights))), Labels()))
    mid − low
    (low + mid) / 2 − high
    high − 1/3 × low − 2/3 × mid
    """
    used = {level: weight for level, weight in hypothesis.weights.items() if abs(weight) > 1e-9}
    names = {level: labels.level(hypothesis.factor, level) for level in used}
    # As levels, 20 − 0 would read as a subtraction.
    if any(not name[:1].isalpha() for name in names.values()):
        names = {level: f"{labels.column(hypothesis.factor)} {name}" for level, name in names.items()}
    added = {level: weight for level, weight in used.items() if weight > 0}
    subtracted = {level: -weight for level, weight in used.items() if weight < 0}
    if _is_mean(added) and _is_mean(subtracted):
        return " − ".join(_mean_of([names[level] for level in side]) for side in (added, subtracted))
    sums = [[_times(weight) + names[level] for level, weight in side.items()] for side in (added, subtracted)]
    return " − ".join([" + ".join(sums[0]), *sums[1]])


def hypotheses_line(codings: Iterable[Coding]) -> str:
    """Such as `cost = hard − easy`, for all of a model's hypotheses."""
    hypotheses = [hypothesis for coding in codings for hypothesis in coding.hypotheses]
    return "; ".join(f"{one.name} = {hypothesis_in_words(one, Labels())}" for one in hypotheses)


def planned_sentence(hypotheses: Sequence[Hypothesis], labels: Labels) -> str:
    """How the methods describe the coding of one factor by its hypotheses."""
    first = hypotheses[0]
    comparisons = [f"{labels.given.get(one.name, one.name)} ({hypothesis_in_words(one, labels)})" for one in hypotheses]
    sentence = (
        f"The factor {labels.given.get(first.factor, first.factor)} was coded by the generalised inverse of its "
        f"hypothesis matrix ({cite('hypothesis_matrix')}), so as to estimate {series(comparisons)}"
    )
    n_added = len(first.weights) - 1 - len(hypotheses)
    if n_added:
        sentence += f"; {counted(n_added, 'orthogonal contrast', spell_out=True)} completed the coding"
    return f"{sentence}."


def _is_mean(weights: Mapping[str, float]) -> bool:
    return all(isclose(weight, 1 / len(weights)) for weight in weights.values())


def _mean_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"({' + '.join(names)}) / {len(names)}"


def _times(weight: float) -> str:
    """A weight as it stands before its level: nothing for 1, and a fraction where decimals would not be exact."""
    if isclose(weight, 1):
        return ""
    fraction = Fraction(weight).limit_denominator(100)
    if isclose(weight, fraction) and not isclose(weight, round(weight, 3)):
        return f"{fraction} × "
    return f"{weight:.6g} × "
