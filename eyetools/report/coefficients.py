"""A model's coefficients in a report: what each of R's names means, and its figures as text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..estimates import Coding, Figures
from ..hypotheses import Hypothesis
from .hypotheses import hypothesis_in_words
from .labels import VARIABLE, Labels
from .wording import decimals, p_value, series

WITHHELD = "—"
_POLYNOMIALS = {".L": "linear", ".Q": "quadratic", ".C": "cubic"}


class FigureTexts(NamedTuple):
    """An estimate's figures as text. One that was withheld is a dash, and `df` is empty for a z test."""

    estimate: str
    std_error: str
    df: str
    statistic: str
    p_value: str
    interval: str


def figure_texts(figures: Figures, places: int | None, apa: bool = True) -> FigureTexts:
    """The figures with `places` decimals, or with four significant digits for None."""
    low = decimals(figures.conf_low, places)
    high = decimals(figures.conf_high, places)
    return FigureTexts(
        estimate=decimals(figures.estimate, places) or WITHHELD,
        std_error=decimals(figures.std_error, places) or WITHHELD,
        df=decimals(figures.df, 1),
        statistic=decimals(figures.statistic) or WITHHELD,
        p_value=p_value(figures.p_value, apa) or WITHHELD,
        interval=f"[{low}, {high}]" if low and high else WITHHELD,
    )


def contrast_label(coding: Coding, column: int, labels: Labels) -> str:
    """What the coefficient of one column of a factor's coding estimates, such as `low − high`."""
    levels = [labels.level(coding.factor, level) for level in coding.levels]
    if len(coding.terms) == len(levels):
        return levels[column]
    hypotheses = coding.hypotheses
    if column < len(hypotheses):
        return hypothesis_in_words(hypotheses[column], labels)
    # A coding's generalised inverse holds the weights that each coefficient gives to the levels' means.
    weights = np.linalg.pinv(np.column_stack([np.ones(len(levels)), coding.matrix]))[column + 1]
    if hypotheses:
        return hypothesis_in_words(
            Hypothesis("", coding.factor, dict(zip(coding.levels, weights, strict=True))), labels
        )
    high, low = weights.argmax(), weights.argmin()
    only = np.eye(len(levels))
    if np.allclose(weights, only[high] - only[low]):
        return f"{levels[high]} − {levels[low]}"
    if np.allclose(weights, only[high] - 1 / len(levels)):
        return f"{levels[high]} − mean"
    return _POLYNOMIALS.get(coding.terms[column][-2:], f"contrast {column + 1}")


class _Piece(NamedTuple):
    """One variable of a coefficient's name. For a factor, `suffix` is what R put after its name."""

    variable: str
    suffix: str | None


def coefficient_labels(terms: Iterable[str], codings: Iterable[Coding], labels: Labels) -> dict[str, str]:
    """A label for each of R's names in one set of fixed or random effects.

    >>> half = Coding("a", ["x", "y"], ["ay"], [[-0.5], [0.5]])
    >>> list(coefficient_labels(["(Intercept)", "ay", "log(n)", "ay:log(n)"], [half], Labels()).values())
    ['intercept', 'a (y − x)', 'log n', 'a × log n']
    >>> list(coefficient_labels(["ay", "ax:n", "ay:n"], [half], Labels()).values())
    ['a (y − x)', 'a (x) × n', 'a (y) × n']
    >>> treatment = [Coding(name, ["x", "y"], [name + "y"], [[0], [1]]) for name in "ab"]
    >>> coefficient_labels(["ay", "by", "ay:by"], treatment, Labels())["ay"]
    'a (y − x) where b is x'
    """
    coding_of = {coding.factor: coding for coding in codings}
    pieces_of = _split_names(terms, coding_of.values())
    found = {}
    for term, pieces in pieces_of.items():
        siblings = [other for other in pieces_of.values() if _variables(other) == _variables(pieces)]
        texts = [_piece_label(pieces, place, siblings, coding_of, labels) for place in range(len(pieces))]
        baselines = _baselines_held(pieces, pieces_of.values(), coding_of, labels)
        where = f" where {series(baselines)}" if baselines else ""
        found[term] = labels.given.get(term) or " × ".join(texts) + where
    if len(set(found.values())) < len(found):
        # Two rows with one label would mislead more than R's own names do.
        return {term: labels.given.get(term, term) for term in found}
    return found


def _split_names(terms: Iterable[str], codings: Iterable[Coding]) -> dict[str, list[_Piece]]:
    """Each name in its pieces. A level may hold a colon, so the factors' own pieces are looked for first."""
    of_factors = {}
    for coding in codings:
        for suffix in (*coding.levels, *_suffixes(coding)):
            of_factors[f"{coding.factor}{suffix}"] = _Piece(coding.factor, suffix)
            of_factors[f"`{coding.factor}`{suffix}"] = _Piece(coding.factor, suffix)
        for hypothesis in coding.hypotheses:
            of_factors[hypothesis.name] = _Piece(coding.factor, f".{hypothesis.name}")
    longest_first = sorted(of_factors, key=len, reverse=True)
    alternatives = "|".join([*map(re.escape, longest_first), VARIABLE])
    pattern = re.compile(f"({alternatives})(?::|$)")
    return {term: [of_factors.get(text, _Piece(text, None)) for text in pattern.findall(term)] for term in terms}


def _suffixes(coding: Coding) -> list[str]:
    """What R puts after a factor's name for each column of its coding."""
    quoted = f"`{coding.factor}`"
    planned = [f".{hypothesis.name}" for hypothesis in coding.hypotheses]
    others = coding.terms[len(planned) :]
    return planned + [term.removeprefix(quoted if term.startswith(quoted) else coding.factor) for term in others]


def _variables(pieces: Sequence[_Piece]) -> list[str]:
    return [piece.variable for piece in pieces]


def _piece_label(
    pieces: Sequence[_Piece],
    place: int,
    siblings: Sequence[Sequence[_Piece]],
    coding_of: Mapping[str, Coding],
    labels: Labels,
) -> str:
    """The label of one of a coefficient's pieces. `siblings` are the pieces of all the coefficients of its term."""
    variable, suffix = pieces[place]
    name = labels.variable(variable)
    if suffix is None:
        return name
    contrasts = _suffixes(coding_of[variable])
    # Where a term lacks its main effect, R gives a coefficient to each level and not to each contrast.
    if any(sibling[place].suffix not in contrasts for sibling in siblings):
        return f"{name} ({labels.level(variable, suffix)})"
    column = contrasts.index(suffix)
    is_planned = column < len(coding_of[variable].hypotheses)
    if is_planned:
        name = labels.given.get(suffix[1:], suffix[1:])
    if len(pieces) > 1 and (len(contrasts) == 1 or is_planned):
        return name
    return f"{name} ({contrast_label(coding_of[variable], column, labels)})"


def _baselines_held(
    pieces: Sequence[_Piece], every_term: Iterable[Sequence[_Piece]], coding_of: Mapping[str, Coding], labels: Labels
) -> list[str]:
    """Where a term interacts with a factor in treatment coding, its coefficient holds only at that one's baseline."""
    variables = set(_variables(pieces))
    partners: list[str] = []
    for other in every_term:
        if variables < set(_variables(other)):
            partners += [name for name in _variables(other) if name not in variables and name in coding_of]
    held = []
    for name in dict.fromkeys(partners):
        held += [f"{labels.variable(name)} is {labels.level(name, level)}" for level in coding_of[name].baselines]
    return held
