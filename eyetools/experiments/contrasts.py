"""What each contrast of a factor compares, and what the tables and the write-up call it."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from ..estimates import INTERCEPT
from ..factorial import Factorial
from ..hypotheses import Hypothesis
from ..report.hypotheses import hypothesis_in_words
from ..report.labels import Labels

# Some levels of a factor, each with its weight.
Side = Mapping[str, float]


class Contrast(NamedTuple):
    """One of the columns that a coefficient multiplies.

    For a factor, `number` says which of its contrasts, from 1, and `levels` are those that the model had.
    """

    column: str
    number: int
    levels: Sequence[str]


def hypothesis_of(contrast: Contrast, factorial: Factorial) -> Hypothesis | None:
    """The planned comparison that a contrast is, if it is one."""
    planned = factorial.hypotheses_of(contrast.column)
    return planned[contrast.number - 1] if contrast.number <= len(planned) else None


def only_completes_coding(contrast: Contrast, factorial: Factorial) -> bool:
    """Whether a contrast stands beside a factor's planned comparisons only so that each level has its own mean."""
    return 0 < len(factorial.hypotheses_of(contrast.column)) < contrast.number


def compared_sides(contrast: Contrast, factorial: Factorial) -> tuple[Side, Side] | None:
    """The levels that a contrast adds and those that it subtracts, if no level is on both sides."""
    hypothesis = hypothesis_of(contrast, factorial)
    if hypothesis:
        weights = hypothesis.weights.items()
        return {level: w for level, w in weights if w > 0}, {level: -w for level, w in weights if w < 0}
    scheme = factorial.contrasts.get(contrast.column)
    if scheme in ("half", "treatment"):
        return {contrast.levels[contrast.number]: 1}, {contrast.levels[0]: 1}
    if scheme == "successive":
        return {contrast.levels[contrast.number]: 1}, {contrast.levels[contrast.number - 1]: 1}
    if scheme == "sum" and len(contrast.levels) == 2:
        return {contrast.levels[0]: 0.5}, {contrast.levels[1]: 0.5}
    if scheme == "helmert" and len(contrast.levels) == 2:
        return {contrast.levels[1]: 0.5}, {contrast.levels[0]: 0.5}
    return None


def compared_levels(contrast: Contrast, factorial: Factorial) -> tuple[str, str] | None:
    """The two levels whose difference a contrast estimates, the first less the second, if it is such a difference."""
    sides = compared_sides(contrast, factorial)
    if sides is None or any(list(side.values()) != [1] for side in sides):
        return None
    return next(iter(sides[0])), next(iter(sides[1]))


def names_to_label(factorial: Factorial) -> list[str]:
    """The columns and terms that a user can give a label."""
    names_by_column = []
    for name, levels in factorial.factors.items():
        contrasts = [hypothesis.name for hypothesis in factorial.hypotheses_of(name)]
        if not contrasts and len(levels) > 2:
            contrasts = [name + level for level in levels]
        names_by_column.append([name, *contrasts])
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


def term_of(contrasts: Sequence[Contrast], factorial: Factorial) -> str:
    """Such as `condhard:delay`. A number, or a factor with two levels, has its bare name."""
    names = []
    for contrast in contrasts:
        hypothesis = hypothesis_of(contrast, factorial)
        if hypothesis:
            names.append(hypothesis.name)
        elif _has_several_contrasts(contrast, factorial):
            names.append(contrast.column + _own_level(contrast, factorial))
        else:
            names.append(contrast.column)
    return ":".join(names) or INTERCEPT


def label_of(contrasts: Sequence[Contrast], factorial: Factorial, labels: Labels) -> str:
    """Such as `frequency (low − high)`, `preview benefit (mask − valid)`, or `frequency × plausibility`."""
    term = term_of(contrasts, factorial)
    # The label of a factor or of a planned comparison is only a part of that of its coefficient.
    is_a_part = term in factorial.levels or any(term == hypothesis.name for hypothesis in factorial.hypotheses)
    if labels.given.get(term) and not is_a_part:
        return labels.given[term]
    pieces = []
    for contrast in contrasts:
        hypothesis = hypothesis_of(contrast, factorial)
        piece = labels.column(hypothesis.name if hypothesis else contrast.column)
        is_plain = hypothesis is not None or not _has_several_contrasts(contrast, factorial)
        if contrast.levels and (len(contrasts) == 1 or not is_plain):
            piece += f" ({_comparison(contrast, factorial, labels)})"
        pieces.append(piece)
    return " × ".join(pieces) or "intercept"


def _comparison(contrast: Contrast, factorial: Factorial, labels: Labels) -> str:
    """What one contrast estimates, such as `low − high`."""
    hypothesis = hypothesis_of(contrast, factorial)
    if hypothesis:
        return hypothesis_in_words(hypothesis, labels)
    scheme = factorial.contrasts[contrast.column]
    level = labels.level(contrast.column, _own_level(contrast, factorial))
    if scheme == "sum":
        return f"{level} − mean"
    if scheme == "helmert":
        earlier = ", ".join(labels.level(contrast.column, other) for other in contrast.levels[: contrast.number])
        return f"{level} vs. mean of {earlier}"
    return " − ".join(labels.level(contrast.column, level) for level in compared_levels(contrast, factorial) or ())
