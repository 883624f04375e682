"""What a causal model expects after the tokens of many sequences."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..compute.kernels import linear
from ..compute.memory import halving
from ..compute.runtime import Advance
from .batching import BATCH_TOKENS, TREE_MODELS, Ids, grow, inference, stretches, tree_states
from .lens import Lens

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


class Query(NamedTuple):
    """Tokens, and in rising order the places of those after which the distribution is wanted."""

    ids: Ids
    places: tuple[int, ...]


class _Input(NamedTuple):
    """The part of a query that the model takes at once. `following[i]` comes after `ids[places[i]]`."""

    ids: Ids
    places: tuple[int, ...]
    following: Ids


def expectations(
    network: PreTrainedModel,
    queries: list[Query],
    classes: np.ndarray,
    context: int,
    advance: Advance,
    lens: Lens | None = None,
) -> list[np.ndarray]:
    """For each query, places x layers x facts about the distribution that follows the place, in nats.

    The facts are the log probability of the token that does follow, the entropy, and the log probability of
    each class of tokens. `classes` is classes x vocabulary, true for a class's members. The layers are those of the
    `lens`, all from one pass. Without it there is one, the model's own output.
    """
    inputs_by_query = [list(_inputs(query, context)) for query in queries]
    distinct = sorted(set(chain(*inputs_by_query)))
    members = torch.tensor(classes, dtype=torch.float32, device=network.device)
    budget = BATCH_TOKENS[network.device.type]
    if network.config.model_type in TREE_MODELS:
        run = partial(_run_tree, network, lens, members)
        batches = [distinct[stretch] for stretch in stretches([part.ids for part in distinct], budget)]
    else:
        run = partial(_run_padded, network, lens, members)
        batches = list(_padded_batches(distinct, budget // 2))  # smaller, since all their logits are in memory at once

    n_tokens = sum(len(part.ids) for part in distinct)
    rows: dict[_Input, np.ndarray] = {}
    with inference(network.device):
        for batch in batches:
            rows.update(zip(batch, halving(run, batch), strict=True))
            advance(sum(len(part.ids) for part in batch) / n_tokens)
    no_rows = np.empty((0, len(lens.layers) if lens else 1, 2 + len(classes)))  # a query may have no tokens
    return [np.concatenate([no_rows, *(rows[part] for part in parts)]) for parts in inputs_by_query]


def _inputs(query: Query, context: int) -> Iterator[_Input]:
    """The query's windows that hold any of its places, each cut off after the last."""
    wanted = set(query.places)
    done = 0
    for window in windows(query.ids, context):
        start = done - window.skip
        places = tuple(place for place in range(window.skip, len(window.ids)) if start + place in wanted)
        if places:
            yield _Input(window.ids[: places[-1] + 1], places, tuple(window.following[place] for place in places))
        done = start + len(window.ids)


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


def _run_tree(
    network: PreTrainedModel, lens: Lens | None, classes: Tensor, batch: Sequence[_Input]
) -> list[np.ndarray]:
    tree = grow([part.ids for part in batch])
    scored_nodes = [path[place] for part, path in zip(batch, tree.paths, strict=True) for place in part.places]
    nodes, place_of_node = torch.tensor(scored_nodes, device=network.device).unique(return_inverse=True)
    following = _following(batch, network.device)
    embeddings = network.get_output_embeddings().weight

    def rows_from(hidden: Tensor) -> np.ndarray:
        # In float32 whatever the model's precision: logits rounded to half could give a probability above 1.
        in_bits = hidden.float() * BITS_IN_NAT
        tiles = (linear(in_bits, tile.float()) for tile in embeddings.split(TILE))
        next_logits = (hidden[place_of_node].float() * embeddings[following].float()).sum(dim=1)
        return _rows(next_logits, summarise(tiles, classes)[place_of_node])

    if lens:
        with lens.recording() as states:
            tree_states(network, tree)
        return _by_input(batch, [rows_from(lens.normed(states[layer][nodes])) for layer in lens.layers])
    return _by_input(batch, [rows_from(tree_states(network, tree)[nodes])])


def _padded_batches(distinct: list[_Input], budget: int) -> Iterator[list[_Input]]:
    """Batches of inputs of similar length, each with about `budget` tokens when padded."""
    waiting = sorted(distinct, key=lambda part: -len(part.ids))
    while waiting:
        count = max(1, budget // len(waiting[0].ids))
        yield waiting[:count]
        waiting = waiting[count:]


def _run_padded(
    network: PreTrainedModel, lens: Lens | None, classes: Tensor, batch: Sequence[_Input]
) -> list[np.ndarray]:
    width = max(len(part.ids) for part in batch)
    # The padding comes last, where a causal model cannot see it.
    ids = torch.tensor([part.ids + (0,) * (width - len(part.ids)) for part in batch], device=network.device)
    scored_tokens = [number * width + place for number, part in enumerate(batch) for place in part.places]
    scored = torch.tensor(scored_tokens, device=network.device)
    following = _following(batch, network.device)

    def rows_from(logits: Tensor) -> np.ndarray:
        next_logits = logits[range(len(logits)), following].float()
        tiles = (tile.float() * BITS_IN_NAT for tile in logits.split(TILE, dim=1))
        return _rows(next_logits, summarise(tiles, classes))

    if lens:
        with lens.recording() as states:
            network.base_model(input_ids=ids, attention_mask=torch.ones_like(ids))
        return _by_input(batch, [rows_from(lens.logits(states[layer][scored])) for layer in lens.layers])
    return _by_input(batch, [rows_from(_logits_at(network, ids, scored))])


def _logits_at(network: PreTrainedModel, ids: Tensor, scored: Tensor) -> Tensor:
    """The network's own logits for some tokens of a batch, which are counted row after row. The head sees no others."""

    def select(head: nn.Module, args: tuple[Tensor]) -> Tensor:
        return args[0].flatten(0, 1)[scored][None]

    with network.get_output_embeddings().register_forward_pre_hook(select):
        logits = network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits.flatten(0, 1)
    # A network that uses its head's weights without calling it gives the logits of every token.
    return logits if len(logits) == len(scored) else logits[scored]


def _following(batch: Sequence[_Input], device: torch.device) -> Tensor:
    return torch.tensor([token for part in batch for token in part.following], device=device)


def _by_input(batch: Sequence[_Input], rows_by_layer: list[np.ndarray]) -> list[np.ndarray]:
    ends = np.cumsum([len(part.places) for part in batch])
    return np.split(np.stack(rows_by_layer, axis=1), ends[:-1])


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
    sums = torch.stack(tile_sums, dim=1)
    masses, moments = sums[:2] * shifts.exp2()
    total = masses.sum(dim=0)
    mean_logit = (moments + shifts * masses).sum(dim=0) / total
    log_normaliser = peak + total.log2()
    entropy = total.log2() - mean_logit
    # Classes are added up as logs. In an early layer, a class's probability can be too small for float32.
    log_class_masses = (sums[2:].log() + shifts / BITS_IN_NAT).logsumexp(dim=1) * BITS_IN_NAT
    class_log_probabilities = log_class_masses - total.log2()
    return torch.stack([log_normaliser, entropy, *class_log_probabilities], dim=1) / BITS_IN_NAT
