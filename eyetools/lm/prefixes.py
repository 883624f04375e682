"""Running an encoder on every prefix of many sentences."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ..cache import Arrays
from ..errors import InputError
from ..runtime import Advance, Runtime
from ..text import Text
from .additive import cosine
from .batches import in_equal_batches
from .hidden import hidden_states
from .hub import ModelId
from .loading import context_size, load_encoder, load_tokenizer
from .tokens import tokenize


class Prefix(NamedTuple):
    """The beginning of a sentence between CLS and SEP, and how many tokens each of its words has."""

    ids: tuple[int, ...]
    widths: tuple[int, ...]


def sentence_cosines(
    model: ModelId, layers: tuple[int, ...], additive: bool, runtime: Runtime, sentences: list[Text], advance: Advance
) -> list[Arrays]:
    """The cosines of each sentence's words, and which words were unknown or too far in."""
    tokenizer = load_tokenizer(model)
    if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
        raise InputError(f"{model.name} has no CLS token, so it gives no cosine. Use a model like bert-base-cased.")
    network = load_encoder(model, runtime.torch_device(), runtime.dtype)
    room = context_size(network, tokenizer) - 2
    results, chains = [], []
    for sentence in sentences:
        lead = sentence.context.split()
        tokens = tokenize(tokenizer, Text((*lead, *sentence.words)))
        # Each word needs its own prefix and the one before, which a sentence's first word lacks.
        chains.append(
            [_prefix(tokenizer, tokens.ids, tokens.edges[: n + 1], room) for n in range(len(lead), len(tokens.edges))]
        )
        results.append({"unknown": tokens.unknown(tokenizer)[len(lead) :], "cut": tokens.edges[len(lead) + 1 :] > room})

    run, prefixes = partial(_run, network, layers, additive), [prefix for chain in chains for prefix in chain if prefix]
    vectors = in_equal_batches(run, prefixes, lambda prefix: len(prefix.ids), network.device, advance)
    missing = np.full((3 if additive else 2, len(layers), network.config.hidden_size), np.nan, dtype=np.float32)
    for chain, result in zip(chains, results, strict=True):
        words, *contexts = np.stack([vectors[prefix] if prefix else missing for prefix in chain], axis=1)
        for kind, context in zip(("cls", "additive"), contexts, strict=False):
            result[kind] = cosine(words[1:], context[:-1])
    return results


def _prefix(tokenizer: Any, ids: tuple[int, ...], edges: np.ndarray, room: int) -> Prefix | None:
    if len(edges) == 1:
        return None
    start = max(0, edges[-1] - room)
    widths = np.diff(np.maximum(edges[max(0, np.searchsorted(edges, start) - 1) :], start))
    return Prefix((tokenizer.cls_token_id, *ids[start : edges[-1]], tokenizer.sep_token_id), tuple(widths.tolist()))


def _run(network: Any, layers: tuple[int, ...], additive: bool, batch: Sequence[Prefix]) -> list[np.ndarray]:
    """Each prefix's last word, CLS and (if `additive`) sum of words, at each layer."""
    ids = torch.tensor([prefix.ids for prefix in batch], device=network.device)
    pooling = torch.from_numpy(np.stack([_pooling(prefix, additive) for prefix in batch])).to(network.device)
    states = hidden_states(network, ids, max(layers), wanted=pooling.sum(dim=1) > 0)
    return list(torch.stack([pooling @ states[layer].float() for layer in layers], dim=2).cpu().numpy())


def _pooling(prefix: Prefix, additive: bool) -> np.ndarray:
    """The weights on a prefix's tokens that give its last word, its CLS and its sum of words."""
    weights = np.zeros((3, len(prefix.ids)), dtype=np.float32)
    weights[2, 1:-1] = np.repeat(1 / np.maximum(prefix.widths, 1), prefix.widths)
    last = slice(-1 - prefix.widths[-1], -1)
    weights[0, last] = weights[2, last]
    weights[1, 0] = 1
    return weights if additive else weights[:2]
