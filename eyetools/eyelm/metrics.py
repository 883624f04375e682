"""Measures of scanpaths: rates and word means, the likeness of two, and the baseline that a model has to beat."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..corpus import Text
from .data import Scanpath
from .stimuli import area_widths, has_several_lines

MULTIMATCH = ("vector", "direction", "length", "position", "duration")
# The columns of a table of scores, which has a row for each step.
LOG_PROBABILITY, LOGIT, ENTROPY = range(3)
# Scasim's weight on distance is set in degrees. About three letters fill a degree at usual reading distances.
_LETTERS_A_DEGREE = 3
_LINE_HEIGHT = 4  # in letters: double spacing
_ACUITY_DROP = 0.83
_SMOOTHING = 0.5
_MOST_WORDS_LEFT = 5


class Ratio(NamedTuple):
    """What some trials add to a measure, whose value is the sum of the numerators over that of the denominators."""

    measure: str
    numerator: float
    denominator: float


def clustered_variance(influences: ArrayLike) -> float:
    """The variance of an estimate, from how far each cluster of its rows moves it. With one cluster there is none."""
    values = np.asarray(influences, dtype=np.float64)
    count = len(values)
    return float(values @ values * count / (count - 1)) if count > 1 else np.nan


class SaccadeTable:
    """Counts of first fixated words, of saccade lengths in words, and of stopping by the number of words left."""

    def __init__(self, paths: Sequence[Scanpath], texts: Mapping[str, Text]) -> None:
        self.sizes = {key: len(text.words) for key, text in texts.items()}
        self.longest = max(self.sizes.values())
        self.first = np.bincount([path.words[0] for path in paths], minlength=self.longest) + _SMOOTHING
        # A saccade of length n is counted at `longest + n`, so that regressions have a place too.
        lengths = np.concatenate([np.diff(path.words) for path in paths]) + self.longest
        self.lengths = np.bincount(lengths, minlength=2 * self.longest) + _SMOOTHING
        visits: Counter[int] = Counter()
        stops: Counter[int] = Counter()
        for path in paths:
            words_left = self._words_left(path).tolist()
            visits.update(words_left)
            stops[words_left[-1]] += 1
        self.stopping = np.array(
            [(stops[left] + _SMOOTHING) / (visits[left] + 2 * _SMOOTHING) for left in range(_MOST_WORDS_LEFT + 1)]
        )

    def log_probabilities(self, path: Scanpath) -> np.ndarray:
        """Nats for each fixation and for the end."""
        size, launches = self.sizes[path.text_id], path.words[:-1]
        first = self.first[path.words[0]] / self.first[:size].sum()
        stop = self.stopping[self._words_left(path)]
        # From each launch site, only the saccades that stay within the text are possible.
        cumulative = np.concatenate([[0], np.cumsum(self.lengths)])
        reachable = cumulative[self.longest - launches + size] - cumulative[self.longest - launches]
        saccades = (1 - stop[:-1]) * self.lengths[np.diff(path.words) + self.longest] / reachable
        return np.log([first, *saccades, stop[-1]])

    def _words_left(self, path: Scanpath) -> np.ndarray:
        return np.minimum(self.sizes[path.text_id] - 1 - path.words, _MOST_WORDS_LEFT)


def first_pass(words: np.ndarray) -> np.ndarray:
    """Which fixations belong to a word's first visit, made before any word to its right was fixated.

    >>> first_pass(np.array([0, 2, 2, 1, 2, 3])).tolist()
    [True, True, True, False, False, True]
    """
    furthest_before = np.concatenate([[-1], np.maximum.accumulate(words)[:-1]])
    starts_visit = np.diff(words, prepend=-1) != 0
    visit_is_first_pass = (words > furthest_before)[starts_visit]
    visit_of_fixation = np.cumsum(starts_visit) - 1
    return visit_is_first_pass[visit_of_fixation]


def rates(paths: Sequence[Scanpath], text: Text) -> list[Ratio]:
    """The rates that describe how a text is read, with both terms of each as means over these readings of it."""
    n_words = len(text.words) * len(paths)
    saccades = np.concatenate([np.diff(path.words) for path in paths])
    durations = np.concatenate([path.durations for path in paths])
    read_in_first_pass = sum(len(np.unique(path.words[first_pass(path.words)])) for path in paths)
    timed = [path for path in paths if np.isfinite(path.durations).all()]
    reading_time = sum(path.durations.sum() for path in timed)
    timed_words = sum(len(np.unique(path.words)) for path in timed)
    totals = [
        Ratio("skip_rate", n_words - read_in_first_pass, n_words),
        Ratio("refixation_rate", int((saccades == 0).sum()), len(saccades)),
        Ratio("regression_rate", int((saccades < 0).sum()), len(saccades)),
        Ratio("fixations_per_word", len(durations), n_words),
        Ratio("mean_duration", np.nansum(durations), int(np.isfinite(durations).sum())),
        Ratio("total_time", reading_time, timed_words),
    ]
    if has_several_lines(text):
        totals.append(_return_sweeps(paths, text))
    return [Ratio(total.measure, total.numerator / len(paths), total.denominator / len(paths)) for total in totals]


def _return_sweeps(paths: Sequence[Scanpath], text: Text) -> Ratio:
    """Of the first moves onto each further line, those that come from the line above and go far back to the left."""
    lines, lefts = np.array(text.lines), _word_corners(text)[:, 0]
    sweeps = entries = 0
    for path in paths:
        furthest_line = np.maximum.accumulate(lines[path.words])
        moves = np.flatnonzero(np.diff(furthest_line))
        launches, targets = path.words[moves], path.words[moves + 1]
        from_line_above = lines[targets] - lines[launches] == 1
        far_back = lefts[launches] - lefts[targets] > lefts.max() / 2
        sweeps += int((from_line_above & far_back).sum())
        entries += len(moves)
    return Ratio("return_sweep_rate", sweeps, entries)


def word_means(
    paths: Sequence[Scanpath], scores: Sequence[np.ndarray], chances: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Words x six means over simulated readings of one text, and their Monte Carlo standard errors.

    They are the share of first-pass skips, the number of fixations, those fixations' log probability and entropy, and
    the gaze duration and total time of the readers who have one. A time is the mean duration of its fixations, times
    their number for each such reader. That number comes from the readings' `chances`, which gives the same mean as
    counting the fixations, with far less noise.

    The errors are the jackknife's, which leaves out one reader at a time. A mean that rests on one reader has none.
    """
    n_readers = len(paths)
    own_chances = np.moveaxis(np.array(chances, dtype=np.float64), -1, 0)
    own_sums = _word_sums(paths, scores, own_chances.shape[-1])
    all_sums = own_sums.sum(axis=1)
    means = _means_of(all_sums, np.sum(chances, axis=0).T, n_readers)

    others_sums = all_sums[:, None] - own_sums
    others_chances = own_chances.sum(axis=1, keepdims=True) - own_chances
    errors = _means_of(others_sums, others_chances, n_readers - 1).std(axis=0) * np.sqrt(n_readers - 1)
    return means, errors


def _word_sums(paths: Sequence[Scanpath], scores: Sequence[np.ndarray], n_words: int) -> np.ndarray:
    """Seven sums x readers x words, in the order in which `_means_of` names them."""
    readers = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
    cells = readers * n_words + np.concatenate([path.words for path in paths])
    durations = np.concatenate([path.durations for path in paths])
    # The cells rise from one reader to the next, so the readings can be taken as one.
    in_first_pass = first_pass(cells)
    steps = np.concatenate(scores)
    summed = [
        np.ones(len(cells)),
        in_first_pass,
        durations,
        durations * in_first_pass,
        steps[:, LOG_PROBABILITY],
        steps[:, ENTROPY],
    ]
    sums = [np.bincount(cells, values, minlength=len(paths) * n_words) for values in summed]
    skips = sums[1] == 0
    return np.stack([skips, *sums]).reshape(-1, len(paths), n_words)


def _means_of(sums: np.ndarray, chances: np.ndarray, n_readers: int) -> np.ndarray:
    """The six means along the last axis, from sums and chances that are along the first."""
    skips, n_fixations, n_in_first_pass, time, first_pass_time, log_probability, entropy = sums
    first_pass_fixations, first_passes, fixations, first_visits = chances
    with np.errstate(invalid="ignore", divide="ignore"):  # a word that nobody fixated has missing means
        means = [
            skips / n_readers,
            n_fixations / n_readers,
            log_probability / n_fixations,
            entropy / n_fixations,
            first_pass_time / n_in_first_pass * (first_pass_fixations / first_passes),
            time / n_fixations * (fixations / first_visits),
        ]
    return np.stack(means, axis=-1)


def nld(first: np.ndarray, second: np.ndarray) -> float:
    """The Levenshtein distance of two sequences of words over the longer's length, without start or end markers.

    >>> nld(np.array([0, 1, 2, 3]), np.array([0, 2, 3]))
    0.25
    """
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.normalized_distance(first.tolist(), second.tolist())


def medoid(paths: Sequence[Scanpath]) -> Scanpath:
    """The scanpath with the least mean NLD to the others."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    words = [path.words.tolist() for path in paths]
    distances = cdist(words, words, scorer=Levenshtein.normalized_distance)
    return paths[int(distances.sum(axis=1).argmin())]


def _word_corners(text: Text) -> np.ndarray:
    """Words x 2: the x and y, in letters, at which each word's area begins. Without lines, the text is one line."""
    widths = area_widths(text)
    lines = np.array(text.lines or [1] * len(text.words))
    lefts = np.cumsum(widths) - widths
    first_of_line = np.searchsorted(lines, lines)
    return np.column_stack([lefts - lefts[first_of_line], (lines - 1) * _LINE_HEIGHT])


def _positions(path: Scanpath, text: Text) -> np.ndarray:
    """Fixations x 2: the x and y of each, in letters."""
    positions = _word_corners(text)[path.words]
    positions[:, 0] += path.landings
    return positions


def scasim(first: Scanpath, second: Scanpath, text: Text) -> float:
    """Scasim in ms (von der Malsburg and Vasishth, 2011): the reading time that two scanpaths do not share."""
    letters_apart = np.linalg.norm(_positions(first, text)[:, None] - _positions(second, text), axis=-1)
    nearness = _ACUITY_DROP ** (letters_apart / _LETTERS_A_DEGREE)
    ours, theirs = first.durations[:, None], second.durations
    substitutions = np.abs(ours - theirs) * nearness + (ours + theirs) * (1 - nearness)
    # The table of an edit distance, a row at a time. A running minimum tries every run of insertions at once.
    inserted = np.concatenate([[0], np.cumsum(theirs)])
    row = inserted
    for deletion, costs in zip(first.durations, substitutions, strict=True):
        substituted = np.concatenate([[np.inf], row[:-1] + costs])
        best = np.minimum(row + deletion, substituted)
        row = np.minimum.accumulate(best - inserted) + inserted
    return float(row[-1])


def multimatch(first: Scanpath, second: Scanpath, text: Text) -> np.ndarray:
    """MultiMatch's five similarities (Dewhurst et al., 2012), with the text's box as the screen.

    They are missing where a scanpath has fewer than three fixations.
    """
    from multimatch_gaze import docomparison

    def as_records(path: Scanpath) -> np.recarray:
        x, y = _positions(path, text).T
        return np.rec.fromarrays([x, y, path.durations / 1000], names=["start_x", "start_y", "duration"])

    lefts, tops = _word_corners(text).T
    screen = [(lefts + area_widths(text)).max(), tops.max()]
    return np.array(docomparison(as_records(first), as_records(second), screensize=screen), dtype=np.float64)
