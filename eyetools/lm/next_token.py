"""What a causal model expects after every token of many sequences."""

from collections.abc import Iterator, Sequence
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np
import torch

from ..runtime import Advance
from .batches import batch_tokens, halving

# These honour any attention mask and positions, and their logits are a plain product. Others run as they are.
TREE_MODELS = ("gpt2", "gpt_neox", "llama")
_VOCABULARY_TILE = 2048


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
    each class of tokens. `classes` is vocabulary x classes, 0 or 1.
    """
    cut = [list(windows(sequence, context)) for sequence in sequences]
    distinct = sorted({window for parts in cut for window in parts})
    total = sum(len(window.ids) for window in distinct)
    as_tree = network.config.model_type in TREE_MODELS
    run = partial(_run_tree if as_tree else _run_padded, network, classes)
    rows: dict[Window, np.ndarray] = {}
    with torch.inference_mode():
        for batch in (_tree_batches if as_tree else _padded_batches)(distinct, batch_tokens(network.device)):
            rows.update(zip(batch, halving(run, batch), strict=True))
            advance(sum(len(window.ids) for window in batch) / total)
    nothing = np.empty((0, 2 + classes.shape[1]))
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


def _shared(first: Window, second: Window) -> int:
    return len(commonprefix([first.ids, second.ids]))


def _tree_batches(ordered: list[Window], budget: int) -> Iterator[list[Window]]:
    batch: list[Window] = []
    size = 0
    for window in ordered:
        shared = _shared(batch[-1], window) if batch else 0
        # A batch may run over rather than part two texts that are mostly the same.
        limit = 2 * budget if 2 * shared > len(window.ids) else budget
        if batch and size + len(window.ids) - shared > limit:
            yield batch
            batch, size, shared = [], 0, 0
        batch.append(window)
        size += len(window.ids) - shared
    if batch:
        yield batch


def _run_tree(network: Any, classes: torch.Tensor, batch: Sequence[Window]) -> list[np.ndarray]:
    """Run sorted windows as one tree of tokens: no padding, and a shared beginning is computed once."""
    ids: list[int] = []
    positions: list[int] = []
    paths: list[list[int]] = []
    for number, window in enumerate(batch):
        shared = _shared(batch[number - 1], window) if number else 0
        trunk = paths[-1][:shared] if number else []
        paths.append([*trunk, *range(len(ids), len(ids) + len(window.ids) - shared)])
        ids += window.ids[shared:]
        positions += range(shared, len(window.ids))
    on_device = partial(torch.tensor, device=network.device)
    hidden = network.base_model(
        input_ids=on_device([ids]),
        position_ids=on_device([positions]),
        attention_mask=_ancestors(paths, len(ids)).to(network.device, network.dtype) if len(batch) > 1 else None,
        use_cache=False,
    ).last_hidden_state[0]

    nodes = on_device([node for window, path in zip(batch, paths, strict=True) for node in path[window.skip :]])
    following = on_device([token for window in batch for token in window.following[window.skip :]])
    needed, places = nodes.unique(return_inverse=True)
    weight, states = network.get_output_embeddings().weight, hidden[needed].float()
    # In float32 whatever the model's precision: logits rounded to half could give a probability above 1.
    tiles = (states @ tile.float().T for tile in weight.split(_VOCABULARY_TILE))
    chosen = (hidden[nodes].float() * weight[following].float()).sum(dim=1)
    rows = _rows(chosen, _summarise(tiles, classes)[places])
    return np.split(rows, np.cumsum([len(window.ids) - window.skip for window in batch])[:-1])


def _ancestors(paths: list[list[int]], size: int) -> torch.Tensor:
    """An additive attention mask under which a token sees only the tokens on its own path."""
    mask = np.full((size, size), -np.inf, dtype=np.float32)
    for path in paths:
        mask[np.ix_(path, path)] = np.triu(np.full((len(path), len(path)), -np.inf), k=1)
    return torch.from_numpy(mask)[None, None]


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
        tiles = (tile.to(torch.float32, copy=True) for tile in logits.split(_VOCABULARY_TILE, dim=1))
        results.append(_rows(chosen, _summarise(tiles, classes)))
    return results


def _summarise(tiles: Iterator[torch.Tensor], classes: torch.Tensor) -> torch.Tensor:
    """The log normaliser, entropy and log class probabilities of a softmax whose logits come in tiles."""
    peaks, sums = [], []
    for logits, members in zip(tiles, classes.split(_VOCABULARY_TILE), strict=True):
        peaks.append(logits.amax(dim=1, keepdim=True))
        weights = logits.sub_(peaks[-1]).exp()
        moment = logits.mul_(weights).sum(dim=1, keepdim=True)
        sums.append(torch.cat([weights.sum(dim=1, keepdim=True), moment, weights @ members], dim=1))
    peak = torch.stack(peaks).amax(dim=0)
    shifts = torch.stack(peaks) - peak
    scaled = torch.stack(sums) * shifts.exp()
    total = scaled[..., :1].sum(dim=0)
    mean = (scaled[..., 1:2] + shifts * scaled[..., :1]).sum(dim=0) / total
    return torch.cat([peak + total.log(), total.log() - mean, (scaled[..., 2:].sum(dim=0) / total).log()], dim=1)


def _rows(chosen: torch.Tensor, summary: torch.Tensor) -> np.ndarray:
    return torch.cat([chosen[:, None] - summary[:, :1], summary[:, 1:]], dim=1).cpu().numpy().astype(np.float64)
