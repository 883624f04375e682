"""What a causal model expects after every token of many sequences."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..compute.kernels import linear
from ..compute.memory import halving
from ..compute.runtime import Advance
from .batching import BATCH_TOKENS, TREE_MODELS, Ids, grow, inference, stretches, tree_states

if TYPE_CHECKING:
    from transformers import PreTrainedModel

# Logits are taken for this many tokens of the vocabulary at a time, so that they stay in the processor's cache.
TILE = 512
# Logits are turned to base 2 by this factor, since exp2 takes half the time of exp.
BITS_IN_NAT = 1 / math.log(2)


class Window(NamedTuple):
    """A stretch of a sequence. `following[i]` comes after `ids[i]`; the first `skip` tokens are only context."""

    ids: Ids
    following: Ids
    skip: int


def expectations(
    network: PreTrainedModel, sequences: list[Ids], classes: np.ndarray, context: int, advance: Advance
) -> list[np.ndarray]:
    """For each sequence, a row per token about the distribution that follows it, in nats.

    The columns are the log probability of the token that does follow, the entropy, and the log probability of
    each class of tokens. `classes` is classes x vocabulary, true for a class's members.
    """
    windows_by_sequence = [list(windows(sequence, context)) for sequence in sequences]
    distinct = sorted(set(chain(*windows_by_sequence)))
    members = torch.tensor(classes, dtype=torch.float32, device=network.device)
    budget = BATCH_TOKENS[network.device.type]
    if network.config.model_type in TREE_MODELS:
        run = partial(_run_tree, network, members)
        batches = [distinct[stretch] for stretch in stretches([window.ids for window in distinct], budget)]
    else:
        run = partial(_run_padded, network, members)
        batches = list(_padded_batches(distinct, budget // 2))  # smaller, since all their logits are in memory at once

    n_tokens = sum(len(window.ids) for window in distinct)
    rows: dict[Window, np.ndarray] = {}
    with inference(network.device):
        for batch in batches:
            rows.update(zip(batch, halving(run, batch), strict=True))
            advance(sum(len(window.ids) for window in batch) / n_tokens)
    no_rows = np.empty((0, 2 + len(classes)))  # a sequence may have no tokens
    return [np.concatenate([no_rows, *(rows[window] for window in parts)]) for parts in windows_by_sequence]


def windows(ids: Ids, context: int) -> Iterator[Window]:
    """Windows that move by half the context, so that every token has at least half of it once there is that much.

    >>> [(window.ids, window.skip) for window in windows((1, 2, 3, 4, 5, 6, 7), 4)]
    [((1, 2, 3, 4), 0), ((3, 4, 5, 6), 2), ((5, 6, 7), 2)]
    """
    following = (*ids[1:], 0)
    start = done = 0
    while done < len(ids):
        yield Window(ids[start : start + context], following[start : start + context], done - start)
        done = start + context
        start += context // 2


def _run_tree(network: PreTrainedModel, classes: Tensor, batch: Sequence[Window]) -> list[np.ndarray]:
    tree = grow([window.ids for window in batch])
    hidden = tree_states(network, tree)
    scored_nodes: list[int] = []
    next_tokens: list[int] = []
    for window, path in zip(batch, tree.paths, strict=True):
        scored_nodes.extend(path[window.skip :])
        next_tokens.extend(window.following[window.skip :])
    nodes = torch.tensor(scored_nodes, device=network.device)
    following = torch.tensor(next_tokens, device=network.device)

    # In float32 whatever the model's precision: logits rounded to half could give a probability above 1.
    embeddings = network.get_output_embeddings().weight
    distinct_nodes, place_of_node = nodes.unique(return_inverse=True)
    states = hidden[distinct_nodes].float() * BITS_IN_NAT
    tiles = (linear(states, tile.float()) for tile in embeddings.split(TILE))
    next_logits = (hidden[nodes].float() * embeddings[following].float()).sum(dim=1)
    rows = _rows(next_logits, summarise(tiles, classes)[place_of_node])
    ends = np.cumsum([len(window.ids) - window.skip for window in batch])
    return np.split(rows, ends[:-1])


def _padded_batches(distinct: list[Window], budget: int) -> Iterator[list[Window]]:
    """Batches of windows of similar length, each with about `budget` tokens when padded."""
    waiting = sorted(distinct, key=lambda window: -len(window.ids))
    while waiting:
        count = max(1, budget // len(waiting[0].ids))
        yield waiting[:count]
        waiting = waiting[count:]


def _run_padded(network: PreTrainedModel, classes: Tensor, batch: Sequence[Window]) -> list[np.ndarray]:
    width = max(len(window.ids) for window in batch)

    def padded(ids: Ids) -> Ids:
        """The padding comes last, where a causal model cannot see it."""
        return ids + (0,) * (width - len(ids))

    ids = torch.tensor([padded(window.ids) for window in batch], device=network.device)
    logits = network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits.flatten(0, 1)
    following = [token for window in batch for token in padded(window.following)]
    next_logits = logits[range(len(logits)), following].float()
    tiles = (tile.float() * BITS_IN_NAT for tile in logits.split(TILE, dim=1))
    rows_by_window = np.split(_rows(next_logits, summarise(tiles, classes)), len(batch))
    return [rows[window.skip : len(window.ids)] for window, rows in zip(batch, rows_by_window, strict=True)]


def _rows(next_logits: Tensor, summary: Tensor) -> np.ndarray:
    """The rows of `expectations`, from the logit of each token that follows and the result of `summarise`."""
    log_probability = next_logits[:, None] - summary[:, :1]
    return torch.cat([log_probability, summary[:, 1:]], dim=1).cpu().numpy().astype(np.float64)


def summarise(tiles: Iterable[Tensor], classes: Tensor) -> Tensor:
    """A row for each row of the tiles, in nats: the log normaliser, the entropy, and each class's log probability.

    The tiles hold logits to base 2, `TILE` columns each, and are overwritten. `classes` is classes x vocabulary.

    >>> summary = summarise([torch.tensor([[0.0, 0, 1]])], torch.tensor([[1.0, 0, 1]]))
    >>> [round(value, 3) for value in (summary[0] * BITS_IN_NAT).tolist()]  # of the probabilities 1/4, 1/4 and 1/2
    [2.0, 1.5, -0.415]
    """
    # Each tile's sums are taken relative to its own largest logit, so that exp2 cannot overflow.
    tile_peaks, tile_sums = [], []
    for logits, tile_classes in zip(tiles, classes.split(TILE, dim=1), strict=True):
        tile_peak = logits.amax(dim=1)
        weights = logits.sub_(tile_peak[:, None]).exp2()
        moment = logits.mul_(weights).sum(dim=1)
        class_weights = [weights @ members for members in tile_classes]
        tile_peaks.append(tile_peak)
        tile_sums.append(torch.stack([weights.sum(dim=1), moment, *class_weights]))

    # Then all are rescaled to the largest logit of any tile, and added up.
    peaks = torch.stack(tile_peaks)
    peak = peaks.amax(dim=0)
    shifts = peaks - peak
    masses, moments, *class_masses = torch.stack(tile_sums, dim=1) * shifts.exp2()
    total = masses.sum(dim=0)
    mean_logit = (moments + shifts * masses).sum(dim=0) / total
    log_normaliser = peak + total.log2()
    entropy = total.log2() - mean_logit
    class_log_probabilities = [(mass.sum(dim=0) / total).log2() for mass in class_masses]
    return torch.stack([log_normaliser, entropy, *class_log_probabilities], dim=1) / BITS_IN_NAT
