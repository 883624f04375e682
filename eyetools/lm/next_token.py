"""What a causal model expects after every token of many sequences."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..runtime import Advance
from . import gpt2
from .batches import batch_tokens, halving
from .softmax import BITS_IN_NAT, TILE, summarise
from .tree import grow, stretches

# These honour any attention mask and positions, and their logits are a plain product. Others run as they are.
TREE_MODELS = ("gpt2", "gpt_neox", "llama")


class Window(NamedTuple):
    """A stretch of a sequence. `following[i]` comes after `ids[i]`; the first `skip` tokens are only context."""

    ids: tuple[int, ...]
    following: tuple[int, ...]
    skip: int


def expectations(
    network: Any, sequences: list[tuple[int, ...]], classes: torch.Tensor, context: int, advance: Advance
) -> list[np.ndarray]:
    """For each sequence, a row per token about the distribution that follows it, in nats.

    The columns are the log probability of the token that does follow, the entropy, and the log probability of
    each class of tokens. `classes` is classes x vocabulary, 0 or 1.
    """
    cut = [list(windows(sequence, context)) for sequence in sequences]
    distinct = sorted({window for parts in cut for window in parts})
    total = sum(len(window.ids) for window in distinct)
    as_tree = network.config.model_type in TREE_MODELS
    run = partial(_run_tree if as_tree else _run_padded, network, classes)
    budget = gpt2.BATCH_TOKENS if gpt2.applies_to(network) else batch_tokens(network.device)
    rows: dict[Window, np.ndarray] = {}
    with torch.inference_mode():
        for batch in (_tree_batches if as_tree else _padded_batches)(distinct, budget):
            rows.update(zip(batch, halving(run, batch), strict=True))
            advance(sum(len(window.ids) for window in batch) / total)
    nothing = np.empty((0, 2 + len(classes)))
    return [np.concatenate([nothing, *(rows[window] for window in parts)]) for parts in cut]


def windows(ids: tuple[int, ...], context: int) -> Iterator[Window]:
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


def _tree_batches(ordered: list[Window], budget: int) -> Iterator[list[Window]]:
    return (ordered[stretch] for stretch in stretches([window.ids for window in ordered], budget))


def _run_tree(network: Any, classes: torch.Tensor, batch: Sequence[Window]) -> list[np.ndarray]:
    tree, on_device = grow([window.ids for window in batch]), partial(torch.tensor, device=network.device)
    if gpt2.applies_to(network):
        hidden = gpt2.last_states(network, tree)
    else:
        mask = on_device(tree.mask(), dtype=network.dtype)[None, None] if len(batch) > 1 else None
        inputs = {"input_ids": on_device([tree.ids]), "position_ids": on_device([tree.positions])}
        hidden = network.base_model(**inputs, attention_mask=mask, use_cache=False).last_hidden_state[0]

    nodes = on_device([node for window, path in zip(batch, tree.paths, strict=True) for node in path[window.skip :]])
    following = on_device([token for window in batch for token in window.following[window.skip :]])
    needed, places = nodes.unique(return_inverse=True)
    # In float32 whatever the model's precision: logits rounded to half could give a probability above 1.
    weight, states = network.get_output_embeddings().weight, hidden[needed].float() * BITS_IN_NAT
    tiles = (states @ tile.float().T for tile in weight.split(TILE))
    chosen = (hidden[nodes].float() * weight[following].float()).sum(dim=1)
    rows = _rows(chosen, summarise(tiles, classes)[places])
    return np.split(rows, np.cumsum([len(window.ids) - window.skip for window in batch])[:-1])


def _padded_batches(distinct: list[Window], budget: int) -> Iterator[list[Window]]:
    waiting = sorted(distinct, key=lambda window: -len(window.ids))
    while waiting:
        count = max(1, budget // len(waiting[0].ids))
        yield waiting[:count]
        waiting = waiting[count:]


def _run_padded(network: Any, classes: torch.Tensor, batch: Sequence[Window]) -> list[np.ndarray]:
    # The padding comes last, where a causal model cannot see it.
    width = max(len(window.ids) for window in batch)
    ids = torch.tensor([window.ids + (0,) * (width - len(window.ids)) for window in batch], device=network.device)
    results = []
    for window, logits in zip(batch, network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits, strict=True):
        logits = logits[window.skip : len(window.ids)]
        chosen = logits[range(len(logits)), list(window.following[window.skip :])].float()
        tiles = (tile.float() * BITS_IN_NAT for tile in logits.split(TILE, dim=1))
        results.append(_rows(chosen, summarise(tiles, classes)))
    return results


def _rows(chosen: torch.Tensor, summary: torch.Tensor) -> np.ndarray:
    return torch.cat([chosen[:, None] - summary[:, :1], summary[:, 1:]], dim=1).cpu().numpy().astype(np.float64)
