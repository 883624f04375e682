"""What a network expects a reader to do next, given the path so far: the chances of each move, and the durations.

A unit is a word, or a region, which then counts as one long word. Units are numbered from 0 in each text.

Shapes: B trials, T steps, U units of the longest text. Outcome U is the end of reading.
"""

from collections.abc import Mapping, Sequence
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
    advance: Advance | None = None,
) -> list[Expectations]:
    """The expectations for each scanpath. For each text, `units` has the unit of each word."""

    def run(batch: Sequence[Scanpath]) -> list[Expectations]:
        return _of_batch(network, stimuli, batch, [units[path.text_id] for path in batch], use_readers)

    return in_batches(run, network, stimuli, paths, advance)


def _of_batch(
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    units: Sequence[np.ndarray],
    use_readers: bool,
) -> list[Expectations]:
    unit_of_word = _padded(units)
    deciding_steps = _padded([_deciding_steps(path, of_text) for path, of_text in zip(paths, units, strict=True)])
    p_skipped = torch.full(deciding_steps.shape, torch.nan, dtype=torch.float64)

    scores, saccades, durations = [], [], []
    for stretch in read_in_stretches(network, stimuli, paths, use_readers):
        scores.append(target_scores(stretch.logits, stretch.targets).cpu())
        durations.append(_expected_durations(network, stretch).cpu())
        chances = _chances_of_units(stretch.logits, unit_of_word)
        saccades.append(_saccade_chances(chances, unit_of_word.gather(1, stretch.launches.cpu().clamp(min=0))))

        steps, n_steps = deciding_steps - stretch.start, chances.shape[1]
        at_steps = _skip_chances(chances, steps.clamp(0, n_steps - 1))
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


def _chances_of_units(logits: Tensor, unit_of_word: Tensor) -> Tensor:
    """B x T x (U + 1). In single precision, the chances of far words could round to 0, and leave no ratio."""
    chances = logits.cpu().double().softmax(dim=-1)
    end = int(unit_of_word.max()) + 1
    outcomes = torch.nn.functional.pad(unit_of_word, (0, 1), value=end)
    pooled = chances.new_zeros(*chances.shape[:2], end + 1)
    return pooled.scatter_add_(-1, outcomes[:, None].expand_as(chances), chances)


def _saccade_chances(chances: Tensor, launches: Tensor) -> Tensor:
    """B x T x 3: the chances of staying in the unit `launches`, of jumping the next one, and of going back.

    They are given that a saccade follows, since those outcomes are missing where the reading ends.
    """
    of_units = chances[..., :-1]
    distances = torch.arange(of_units.shape[-1]) - launches[..., None]
    refixation = of_units.gather(-1, launches[..., None])[..., 0]
    skip = (of_units * (distances > 1)).sum(dim=-1)
    regression = (of_units * (distances < 0)).sum(dim=-1)
    return torch.stack([refixation, skip, regression], dim=-1) / of_units.sum(dim=-1, keepdim=True)


def _skip_chances(chances: Tensor, steps: Tensor) -> Tensor:
    """B x U: at each unit's step, P(a later outcome) / P(this unit or a later outcome).

    The end of reading is the latest outcome, because a word that is never reached counts as skipped.
    """
    this_or_later = chances.flip(-1).cumsum(dim=-1).flip(-1)
    later = this_or_later[..., 1:].gather(1, steps[:, None])
    p_skipped = later / this_or_later[..., :-1].gather(1, steps[:, None])
    return p_skipped[:, 0].clamp(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
