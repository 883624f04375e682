"""What a network thought of each step of real scanpaths."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ..runtime import Advance
from .network import Network
from .scanpaths import Scanpath
from .stimuli import Stimulus

# Steps x words held at once. This is what keeps a text of thousands of words within memory.
_PAIRS = 500_000


def batches(network: Network, lengths: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    """The positions of trials that can run together, given each one's words and steps."""
    most_steps = 8192 if network.config.mode == "compact" else 256 if network.device.type == "cpu" else 2048
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lambda n: lengths[n][::-1]):
        if batch and (len(batch) + 1) * lengths[position][1] > most_steps:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


def step_logits(
    network: Network, stimuli: Sequence[Stimulus], paths: Sequence[Scanpath], readers: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """The logits and the targets of a batch of trials, a stretch of steps at a time."""
    state = network.begin(stimuli, readers)
    history, targets = network.steps_of(paths, state)
    stretch = max(1, _PAIRS // state.widths.numel())
    for start in range(0, targets.shape[1], stretch):
        outlook, state = network.read(state, history.steps(start, start + stretch))
        yield outlook.logits, targets[:, start : start + stretch]


@torch.no_grad()
def score_steps(
    network: Network,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    use_readers: bool = False,
    advance: Advance | None = None,
) -> list[np.ndarray]:
    """For each scanpath, a row of `step_scores` in nats for each fixation, and one for the end."""
    network.eval()
    network.check_fits(dict(stimuli), paths)
    results = [np.empty(0)] * len(paths)
    for batch in batches(network, [(len(stimuli[path.text_id]), len(path) + 1) for path in paths]):
        chosen = [paths[position] for position in batch]
        readers = network.vectors_of([path.reader_id if use_readers else None for path in chosen])
        stretches = step_logits(network, [stimuli[path.text_id] for path in chosen], chosen, readers)
        scores = torch.cat([step_scores(logits, targets) for logits, targets in stretches], dim=1).cpu().numpy()
        for position, rows in zip(batch, scores, strict=True):
            results[position] = rows[: len(paths[position]) + 1].astype(np.float64)
        if advance:
            advance(len(batch) / len(paths))
    return results


def step_scores(logits: Tensor, targets: Tensor) -> Tensor:
    """The target's log probability and logit, and the entropy, along a new last axis."""
    log_probabilities, target = logits.log_softmax(dim=-1), targets.clamp(min=0)[..., None]
    entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=-1, keepdim=True)
    return torch.cat([log_probabilities.gather(-1, target), logits.gather(-1, target), entropy], dim=-1)


def mean_nll(network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath]) -> float:
    """Nats a step, the first fixation and the end included."""
    return -float(np.concatenate(score_steps(network, stimuli, paths))[:, 0].mean())
