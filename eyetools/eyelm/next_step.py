"""What a network expects a reader to do next, given the path so far: the chances of each move, and the durations.

A unit is a word, or a region, which then counts as one long word. Units are numbered from 0 in each text.

Shapes: B trials, T steps, N words and U units of the longest text. Target N is the end of reading.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..compute.runtime import Advance
from .data import Scanpath
from .network import ScanpathNetwork
from .score import Stretch, in_batches, read_in_stretches, target_scores
from .stimuli import Stimulus

# No word's chance of a skip comes nearer than this to 0 or 1, so that each has finite log odds. Without that, the last
# word's would be 0 whenever a trial's first fixation is on it, since a reading cannot end before it begins.
_LEAST_CHANCE = 1e-4


class Expectations(NamedTuple):
    """Of one trial.

    Attributes
    ----------
    of_fixations
        A row for each fixation, with the `FIXATION_COLUMNS` in nats.
    p_skipped
        For each unit, the chance that it gets no first pass.
    """

    of_fixations: np.ndarray
    p_skipped: np.ndarray


def expectations(
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    units: Mapping[str, np.ndarray],
    use_readers: bool = False,
    use_landings: bool = False,
    advance: Advance | None = None,
) -> list[Expectations]:
    """The expectations for each scanpath. For each text, `units` has the unit of each word."""

    def run(batch: Sequence[Scanpath]) -> list[Expectations]:
        stretches = read_in_stretches(network, stimuli, batch, use_readers, use_landings)
        return _of_batch(network, stretches, batch, [units[path.text_id] for path in batch])

    return in_batches(run, network, stimuli, paths, advance)


def _of_batch(
    network: ScanpathNetwork, stretches: Iterable[Stretch], paths: Sequence[Scanpath], units: Sequence[np.ndarray]
) -> list[Expectations]:
    unit_of_word = _padded(units)
    # The first word of each unit. Past a text's last unit, that is the end of reading.
    end, unit_numbers = unit_of_word.shape[1], np.arange(int(unit_of_word.max()) + 3)
    first_words = _padded(
        [np.where(unit_numbers <= of_text[-1], np.searchsorted(of_text, unit_numbers), end) for of_text in units]
    )
    deciding_steps = _padded([_deciding_steps(path, of_text) for path, of_text in zip(paths, units, strict=True)])
    p_skipped = torch.full(deciding_steps.shape, torch.nan, dtype=torch.float64)

    scores, saccades, durations = [], [], []
    for stretch in stretches:
        scores.append(target_scores(stretch.logits, stretch.targets).cpu())
        durations.append(_expected_durations(network, stretch).cpu())
        tails = _Tails(stretch.logits, first_words)
        saccades.append(_saccade_chances(tails, unit_of_word.gather(1, stretch.launches.cpu().clamp(min=0))))

        steps, n_steps = deciding_steps - stretch.start, stretch.targets.shape[1]
        at_steps = _skip_chances(tails, steps.clamp(0, n_steps - 1))
        p_skipped = torch.where((steps >= 0) & (steps < n_steps), at_steps, p_skipped)

    # Step t chooses fixation t, so the saccade out of that fixation is chosen at step t + 1.
    of_fixations = torch.cat(
        [
            torch.cat(scores, dim=1)[:, :-1],
            torch.cat(saccades, dim=1)[:, 1:],
            torch.cat(durations, dim=1)[:, :-1, None],
        ],
        dim=-1,
    )
    return [
        Expectations(rows[: len(path)], chances[: of_text[-1] + 1])
        for path, of_text, rows, chances in zip(paths, units, of_fixations.numpy(), p_skipped.numpy(), strict=True)
    ]


def _padded(arrays: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.tensor(array) for array in arrays], batch_first=True)


def _deciding_steps(path: Scanpath, unit_of_word: np.ndarray) -> np.ndarray:
    """For each unit, the step that first entered or passed it. The end of reading passes all that were not reached.

    It is the same step whether the unit was then fixated or skipped, so the choice of step does not give that away.
    """
    furthest = np.maximum.accumulate(unit_of_word[path.words])
    return np.searchsorted(furthest, np.arange(unit_of_word[-1] + 1))


def _expected_durations(network: ScanpathNetwork, stretch: Stretch) -> Tensor:
    """B x T. The steps that end or pad a trial get a value too, which is not used."""
    words = stretch.targets.clamp(0, stretch.state.widths.shape[1] - 1)
    return network.expected_durations(stretch.state, stretch.prediction, stretch.launches, words)


class _Tails:
    """The chance, at each step, of going to a given unit or beyond. The end of reading lies beyond every unit.

    Every other chance is a difference or a ratio of these, so a long text costs only one sum over its words.
    """

    def __init__(self, logits: Tensor, first_words: Tensor) -> None:
        # In single precision, the chances of far words could round to 0, and leave no ratio.
        self._summed_from_end = logits.flip(-1).cpu().softmax(dim=-1, dtype=torch.float64).cumsum_(dim=-1)
        self._places = logits.shape[-1] - 1 - first_words

    def from_unit(self, units: Tensor, steps: Tensor) -> Tensor:
        """`units` and `steps` are paired, and one may broadcast over the trials."""
        trials = torch.arange(len(self._places))[:, None]
        return self._summed_from_end[trials, steps, self._places[trials, units]]

    def of_ending(self) -> Tensor:
        """B x T."""
        return self._summed_from_end[..., 0]


def _saccade_chances(tails: _Tails, launches: Tensor) -> Tensor:
    """B x T x 3: the chances of staying in the unit `launches`, of jumping the next one, and of going back.

    They are given that a saccade follows, since those outcomes are missing where the reading ends.
    """
    steps = torch.arange(launches.shape[1])
    anywhere = tails.from_unit(torch.zeros_like(launches), steps)
    from_here, from_next, past_next = (tails.from_unit(launches + ahead, steps) for ahead in range(3))
    chances = torch.stack([from_here - from_next, past_next - tails.of_ending(), anywhere - from_here], dim=-1)
    return chances / (anywhere - tails.of_ending())[..., None]


def _skip_chances(tails: _Tails, steps: Tensor) -> Tensor:
    """B x U: at each unit's step, P(beyond the unit) / P(the unit or beyond).

    The end of reading counts as beyond, because a word that is never reached counts as skipped.
    """
    units = torch.arange(steps.shape[1])
    p_skipped = tails.from_unit(units + 1, steps) / tails.from_unit(units, steps)
    return p_skipped.clamp(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
