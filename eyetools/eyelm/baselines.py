"""The table of saccade lengths, which any model of scanpaths has to beat."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from .scanpaths import Scanpath

_SMOOTHING = 0.5
_MOST_WORDS_LEFT = 5


class SaccadeTable:
    """Counts of first fixated words, of saccade lengths in words, and of stopping by the number of words left."""

    def __init__(self, paths: Sequence[Scanpath], sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.longest = max(sizes.values())
        self.first = np.bincount([path.words[0] for path in paths], minlength=self.longest) + _SMOOTHING
        lengths = np.concatenate([np.diff(path.words) for path in paths]) + self.longest
        self.lengths = np.bincount(lengths, minlength=2 * self.longest) + _SMOOTHING
        visits = Counter(left for path in paths for left in self._words_left(path).tolist())
        stops = Counter(int(self._words_left(path)[-1]) for path in paths)
        self.stopping = np.array(
            [(stops[left] + _SMOOTHING) / (visits[left] + 2 * _SMOOTHING) for left in range(_MOST_WORDS_LEFT + 1)]
        )

    def log_probabilities(self, path: Scanpath) -> np.ndarray:
        """Nats for each fixation and for the end."""
        size, launches = self.sizes[path.text_id], path.words[:-1]
        stop = self.stopping[self._words_left(path)]
        totals = np.concatenate([[0], np.cumsum(self.lengths)])
        reachable = totals[self.longest - launches + size] - totals[self.longest - launches]
        saccades = (1 - stop[:-1]) * self.lengths[np.diff(path.words) + self.longest] / reachable
        return np.log([self.first[path.words[0]] / self.first[:size].sum(), *saccades, stop[-1]])

    def _words_left(self, path: Scanpath) -> np.ndarray:
        return np.minimum(self.sizes[path.text_id] - 1 - path.words, _MOST_WORDS_LEFT)
