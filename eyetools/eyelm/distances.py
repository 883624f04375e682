"""How alike two scanpaths are."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ..text import Text
from .scanpaths import Scanpath
from .stimuli import area_widths

MULTIMATCH = ("vector", "direction", "length", "position", "duration")
# Scasim's weight on distance is set in degrees. About three letters fill a degree at usual reading distances.
LETTERS_A_DEGREE = 3
_ACUITY_DROP = 0.83


def nld(first: np.ndarray, second: np.ndarray) -> float:
    """The Levenshtein distance of two sequences of words over the longer's length, without start or end markers.

    >>> nld(np.array([0, 1, 2, 3]), np.array([0, 2, 3]))
    0.25
    """
    return Levenshtein.normalized_distance(first.tolist(), second.tolist())


def medoid(paths: Sequence[Scanpath]) -> Scanpath:
    """The scanpath with the least mean NLD to the others."""
    words = [path.words.tolist() for path in paths]
    return paths[int(cdist(words, words, scorer=Levenshtein.normalized_distance).sum(axis=1).argmin())]


def letter_positions(path: Scanpath, text: Text) -> np.ndarray:
    """Each fixation's place in letters, with the text as one line."""
    widths = area_widths(text)
    return (np.cumsum(widths) - widths)[path.words] + path.landings


def scasim(first: Scanpath, second: Scanpath, text: Text) -> float:
    """Scasim in ms (von der Malsburg and Vasishth, 2011): the reading time that two scanpaths do not share."""
    apart = np.abs(letter_positions(first, text)[:, None] - letter_positions(second, text)) / LETTERS_A_DEGREE
    near = _ACUITY_DROP**apart
    ours, theirs = first.durations[:, None], second.durations
    substitution = np.abs(ours - theirs) * near + (ours + theirs) * (1 - near)
    inserted = np.concatenate([[0], np.cumsum(theirs)])
    row = inserted
    for deletion, costs in zip(first.durations, substitution, strict=True):
        best = np.minimum(row + deletion, np.concatenate([[np.inf], row[:-1] + costs]))
        row = np.minimum.accumulate(best - inserted) + inserted
    return float(row[-1])


def multimatch(first: Scanpath, second: Scanpath, text: Text) -> np.ndarray:
    """MultiMatch's five similarities (Dewhurst et al., 2012), with the text's width as the screen.

    They are missing where a scanpath has fewer than three fixations.
    """
    from multimatch_gaze import docomparison

    records = [
        np.rec.fromarrays(
            [letter_positions(path, text), np.zeros(len(path)), path.durations / 1000],
            names=["start_x", "start_y", "duration"],
        )
        for path in (first, second)
    ]
    return np.array(docomparison(*records, screensize=[float(area_widths(text).sum()), 0]), dtype=np.float64)
