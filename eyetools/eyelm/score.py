"""What a network expects at each step of recorded scanpaths: the scores, and the activation field."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..compute.memory import halving
from ..compute.precision import full_precision
from ..compute.runtime import Advance
from .data import Scanpath
from .metrics import LOG_PROBABILITY, first_pass
from .network import NextFixation, ReadingState, ScanpathNetwork
from .stimuli import Stimulus

# Steps x words held at once. This is what keeps a text of thousands of words within memory.
_MOST_PAIRS = 500_000
_ECCENTRICITIES = np.arange(-6, 7)  # in words from the fixated one

Result = TypeVar("Result")


class Stretch(NamedTuple):
    """Some steps of a batch of trials, from the step `start` on. At each, the eyes go from a launch to a target."""

    start: int
    state: ReadingState
    prediction: NextFixation
    logits: Tensor
    launches: Tensor
    targets: Tensor


def scoring_batches(
    network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]
) -> Iterator[list[int]]:
    """The positions of trials that are alike in length, and few enough to run together."""
    network.check_fits(stimuli, paths)
    # On a CPU, a batch is fastest while its tensors stay in the processor's cache.
    most_steps = 1024 if network.config.is_compact else 256
    if network.device.type != "cpu":
        most_steps *= 8
    lengths = [(len(path), len(stimuli[path.text_id])) for path in paths]
    batch: list[int] = []
    for position in sorted(range(len(paths)), key=lengths.__getitem__):
        padded_steps = (len(batch) + 1) * (len(paths[position]) + 1)
        if batch and padded_steps > most_steps:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


@torch.no_grad()
def in_batches(
    run: Callable[[Sequence[Scanpath]], list[Result]],
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    advance: Advance | None = None,
) -> list[Result]:
    """What `run` gives for each scanpath, in their order, when it is handed them a batch at a time."""
    results: dict[int, Result] = {}
    for batch in scoring_batches(network, stimuli, paths):
        with full_precision(network.device):
            results.update(zip(batch, halving(run, [paths[position] for position in batch]), strict=True))
        if advance:
            advance(len(batch) / len(paths))
    return [results[position] for position in range(len(paths))]


def read_in_stretches(
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    use_readers: bool = False,
    use_landings: bool = False,
) -> Iterator[Stretch]:
    """What the network expects along a batch of trials, as many steps at a time as fit in memory."""
    network.eval()
    readers = network.vectors_of([path.reader_id if use_readers else None for path in paths])
    state = network.begin([stimuli[path.text_id] for path in paths], readers)
    history, targets = network.history_of(paths, use_landings), network.targets_of(paths, state)
    n_steps = max(1, _MOST_PAIRS // state.widths.numel())
    for start in range(0, targets.shape[1], n_steps):
        made = history.steps(start, start + n_steps)
        prediction, state = network.read(state, made)
        yield Stretch(start, state, prediction, prediction.logits, made.words, targets[:, start : start + n_steps])


def score_steps(
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    use_readers: bool = False,
) -> list[np.ndarray]:
    """For each scanpath, a row of `target_scores` in nats for each fixation, and one for the end."""

    def run(batch: Sequence[Scanpath]) -> list[np.ndarray]:
        stretches = read_in_stretches(network, stimuli, batch, use_readers)
        scores = torch.cat([target_scores(stretch.logits, stretch.targets) for stretch in stretches], dim=1)
        return [rows[: len(path) + 1] for path, rows in zip(batch, scores.cpu().double().numpy(), strict=True)]

    return in_batches(run, network, stimuli, paths)


def target_scores(logits: Tensor, targets: Tensor) -> Tensor:
    """The target's log probability and logit, and the entropy, along a new last axis."""
    log_probabilities = logits.log_softmax(dim=-1)
    target = targets.clamp(min=0)[..., None]
    entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=-1, keepdim=True)
    return torch.cat([log_probabilities.gather(-1, target), logits.gather(-1, target), entropy], dim=-1)


def mean_nll(network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]) -> float:
    """Nats a step, the first fixation and the end included."""
    steps = np.concatenate(score_steps(network, stimuli, paths))
    return -float(steps[:, LOG_PROBABILITY].mean())


@torch.no_grad()
def _fields(network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]) -> np.ndarray:
    with full_precision(network.device):
        stretches = [stretch.logits.softmax(dim=-1) for stretch in read_in_stretches(network, stimuli, paths)]
    return torch.cat(stretches, dim=1).cpu().numpy()


def activation_field(network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], path: Scanpath) -> np.ndarray:
    """Steps x (words and the end). Row t is the distribution from which fixation t, or the end, is drawn."""
    network.check_fits(stimuli, [path])
    return _fields(network, stimuli, [path])[0]


def by_eccentricity(
    network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]
) -> pd.DataFrame:
    """The mean activation of the word at each distance from the fixated one, in first pass and in rereading.

    The mean is over trials of each trial's mean, and the standard error is over trials.
    """
    rows = []
    for batch in scoring_batches(network, stimuli, paths):
        trials = [paths[position] for position in batch]
        for path, field in zip(trials, _fields(network, stimuli, trials), strict=True):
            rows += _mean_activations(path, field, len(stimuli[path.text_id]))
    table = pd.DataFrame(rows, columns=["reading", "eccentricity", "activation"])
    activations = table.groupby(["reading", "eccentricity"])["activation"]
    return activations.agg(activation="mean", std_error="sem").reset_index()


def _mean_activations(path: Scanpath, field: np.ndarray, n_words: int) -> list[tuple[str, int, float]]:
    """One trial's rows of the kind of reading, the eccentricity, and the mean activation."""
    words = path.words[:, None] + _ECCENTRICITIES
    after_fixations = field[1 : len(path) + 1]
    activations = np.take_along_axis(after_fixations, words.clip(0, n_words - 1), axis=1)
    activations = np.ma.masked_where((words < 0) | (words >= n_words), activations)
    in_first_pass = first_pass(path.words)
    rows = []
    for reading, steps in (("first pass", in_first_pass), ("rereading", ~in_first_pass)):
        if steps.any():
            means = activations[steps].mean(axis=0).filled(np.nan)
            rows += [(reading, distance, mean) for distance, mean in zip(_ECCENTRICITIES.tolist(), means, strict=True)]
    return rows
