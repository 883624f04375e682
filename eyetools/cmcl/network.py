"""A small network over a sentence's words: each layer sees a word, its two neighbours and the sentence's mean."""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import pad, smooth_l1_loss, softplus

from ..compute.cache import Arrays
from .data import MEASURES

TAIL = 0.1  # the share of words beyond each end of an interval
_HIDDEN, _PROJECTED, _BLOCKS = 64, 16, 2
_SENTENCES_IN_BATCH = 16
_LEARNING_RATE, _DROPOUT, _WEIGHT_DECAY = 4e-3, 0.3, 0.5
# With 768 numbers a word, the network could memorise 800 sentences, so their projection is strongly regularised.
_STATE_SCALE, _STATE_DECAY = 0.15, 30.0


class SentenceNetwork(nn.Module):
    """From standardised cues and states to words x 3 x measures: the median, and the distances to two quantiles."""

    def __init__(self, n_cues: int, state_width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(state_width, _PROJECTED))
        self.enter = nn.Linear(n_cues + _PROJECTED, _HIDDEN)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(4 * _HIDDEN, _HIDDEN), nn.GELU(), nn.Dropout(_DROPOUT), nn.Linear(_HIDDEN, _HIDDEN))
            for _ in range(_BLOCKS)
        )
        self.median = nn.Linear(_HIDDEN, len(MEASURES))
        self.spread = nn.Sequential(nn.Linear(_HIDDEN, 32), nn.GELU(), nn.Linear(32, 2 * len(MEASURES)))

    def forward(self, cues: torch.Tensor, states: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        hidden = self.enter(torch.cat([cues, self.project(states * _STATE_SCALE)], dim=1))
        sentence = torch.repeat_interleave(sizes)  # the number of each word's sentence
        same_sentence = (sentence[1:] == sentence[:-1])[:, None]
        for block in self.blocks:
            means = hidden.new_zeros(len(sizes), _HIDDEN).index_add(0, sentence, hidden) / sizes[:, None]
            previous_word = pad(hidden[:-1] * same_sentence, (0, 0, 1, 0))
            next_word = pad(hidden[1:] * same_sentence, (0, 0, 0, 1))
            sentence_mean = means.index_select(0, sentence)
            hidden = hidden + block(torch.cat([hidden, previous_word, next_word, sentence_mean], dim=1))
        # Detached, so that training the intervals does not change the median.
        spread = softplus(self.spread(hidden.detach())).unflatten(1, (2, -1))
        return torch.cat([self.median(hidden)[:, None], spread], dim=1)


def train_network(
    cues: np.ndarray,
    states: np.ndarray,
    sizes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    epochs: int,
    seed: int,
) -> Arrays:
    """The parameters that minimise the absolute error of standardised `targets`, each measure by its weight."""
    all_cues, all_states, all_targets = _tensor(cues), _tensor(states), _tensor(targets)
    all_sizes, measure_weights = torch.tensor(sizes), _tensor(weights)
    rows_by_sentence = torch.arange(len(cues)).split(sizes.tolist())
    n_batches = max(1, len(sizes) // _SENTENCES_IN_BATCH)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network = SentenceNetwork(cues.shape[1], states.shape[1])
        optimiser = _optimiser(network)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, _LEARNING_RATE, total_steps=epochs * n_batches, pct_start=0.1, anneal_strategy="linear"
        )
        for _ in range(epochs):
            for batch in torch.randperm(len(sizes)).tensor_split(n_batches):
                rows = torch.cat([rows_by_sentence[sentence] for sentence in batch.tolist()])
                output = network(all_cues.index_select(0, rows), all_states.index_select(0, rows), all_sizes[batch])
                loss = (_loss(output, all_targets.index_select(0, rows)) * measure_weights).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
    return {name: parameter.numpy() for name, parameter in network.state_dict().items()}


def run_network(parameters: Arrays, cues: np.ndarray, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A trained network's output."""
    with torch.device("meta"):  # no weights are drawn, since all are replaced
        network = SentenceNetwork(cues.shape[1], states.shape[1])
    network.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()}, assign=True)
    with torch.inference_mode():
        output = network.eval()(_tensor(cues), _tensor(states), torch.tensor(sizes))
    return output.numpy().astype(np.float64)


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _optimiser(network: SentenceNetwork) -> torch.optim.AdamW:
    others = [parameter for name, parameter in network.named_parameters() if not name.startswith("project")]
    groups: list[dict[str, object]] = [
        {"params": others},
        {"params": network.project.parameters(), "weight_decay": _STATE_DECAY},
    ]
    return torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, foreach=True)


def _loss(output: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Words x measures: a smoothed absolute error for the median, and the pinball loss of each quantile."""
    median, spread = output[:, 0], output[:, 1:]
    error = targets - median.detach()
    beyond_quantile = torch.stack([-error, error], dim=1) - spread
    pinball = torch.maximum((1 - TAIL) * beyond_quantile, -TAIL * beyond_quantile).sum(dim=1)
    return smooth_l1_loss(median, targets, reduction="none", beta=0.1) + pinball
