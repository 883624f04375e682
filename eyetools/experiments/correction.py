"""Correcting p values for the number of tests, as R's `p.adjust` does."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)


def _holm(ascending: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.arange(len(ascending), 0, -1) * ascending)


def _bonferroni(ascending: np.ndarray) -> np.ndarray:
    return len(ascending) * ascending


def _benjamini_hochberg(ascending: np.ndarray) -> np.ndarray:
    scaled = len(ascending) / np.arange(1, len(ascending) + 1) * ascending
    return np.minimum.accumulate(scaled[::-1])[::-1]


# Each takes the p values of one family in ascending order, and gives them corrected.
ADJUSTMENTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "holm": _holm,
    "bonferroni": _bonferroni,
    "fdr": _benjamini_hochberg,
    "none": np.copy,
}


class Corrected(NamedTuple):
    """A corrected p value, and the number of tests that it was corrected for."""

    p_value: float | None
    n_tests: int


def adjusted(p_values: Sequence[float | None], method: str) -> list[Corrected]:
    """The p values of one family, corrected. A missing one is no member of the family.

    >>> [test.p_value for test in adjusted([0.01, None, 0.04, 0.03], "holm")]
    [0.03, None, 0.06, 0.06]
    """
    known = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected = np.minimum(ADJUSTMENTS[method](np.array([p for p, _ in known])), 1)
    by_place = {place: float(p) for (_, place), p in zip(known, corrected, strict=True)}
    if method == "none":
        return [Corrected(p, int(p is not None)) for p in p_values]
    return [Corrected(by_place.get(place), len(known)) for place in range(len(p_values))]


def adjusted_in_families(
    p_values: Mapping[Key, float | None], family_of: Callable[[Key], Hashable], method: str
) -> dict[Key, Corrected]:
    """Each test's p value, corrected among those of its family."""
    families: dict[Hashable, list[Key]] = {}
    for test in p_values:
        families.setdefault(family_of(test), []).append(test)
    corrected: dict[Key, Corrected] = {}
    for tests in families.values():
        corrected.update(zip(tests, adjusted([p_values[test] for test in tests], method), strict=True))
    return corrected
