"""Running an encoder on every prefix of many sentences."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from ..cache import Arrays
from ..errors import InputError
from ..runtime import Advance, Runtime
from ..text import Text
from .batches import batch_tokens, halving
from .hub import ModelId
from .loading import context_size, load_encoder, load_tokenizer
from .tokens import tokenize

# These are built like BERT, so they can stop at a layer. Others run whole.
BERT_MODELS = ("bert", "roberta", "xlm-roberta", "camembert")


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

    vectors = _encode(network, {prefix for chain in chains for prefix in chain if prefix}, layers, additive, advance)
    missing = np.full((3 if additive else 2, len(layers), network.config.hidden_size), np.nan, dtype=np.float32)
    for chain, result in zip(chains, results, strict=True):
        words, *contexts = np.stack([vectors[prefix] if prefix else missing for prefix in chain], axis=1)
        for kind, context in zip(("cls", "additive"), contexts, strict=False):
            result[kind] = cosine(words[1:], context[:-1])
    return results


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine along the last axis; missing where a vector is missing or zero."""
    with np.errstate(invalid="ignore"):
        norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
        return (first * second).sum(axis=-1, dtype=np.float64) / norms


def _prefix(tokenizer: Any, ids: tuple[int, ...], edges: np.ndarray, room: int) -> Prefix | None:
    if len(edges) == 1:
        return None
    start = max(0, edges[-1] - room)
    widths = np.diff(np.maximum(edges[max(0, np.searchsorted(edges, start) - 1) :], start))
    return Prefix((tokenizer.cls_token_id, *ids[start : edges[-1]], tokenizer.sep_token_id), tuple(widths.tolist()))


def _encode(
    network: Any, prefixes: set[Prefix], layers: tuple[int, ...], additive: bool, advance: Advance
) -> dict[Prefix, np.ndarray]:
    """Each prefix's last word, CLS and (if `additive`) sum of words, at each layer. Equal lengths need no padding."""
    total = sum(len(prefix.ids) for prefix in prefixes)
    run = partial(_run, network, layers, additive)
    vectors: dict[Prefix, np.ndarray] = {}
    with torch.inference_mode():
        for length, group in groupby(sorted(prefixes, key=lambda p: (len(p.ids), p)), key=lambda p: len(p.ids)):
            alike = list(group)
            count = -(-len(alike) * length // (2 * batch_tokens(network.device)))
            for batch in filter(None, (alike[offset::count] for offset in range(count))):
                vectors.update(zip(batch, halving(run, batch), strict=True))
                advance(len(batch) * length / total)
    return vectors


def _run(network: Any, layers: tuple[int, ...], additive: bool, batch: Sequence[Prefix]) -> list[np.ndarray]:
    ids = torch.tensor([prefix.ids for prefix in batch], device=network.device)
    pooling = torch.from_numpy(np.stack([_pooling(prefix, additive) for prefix in batch])).to(network.device)
    if network.config.model_type in BERT_MODELS:
        states = _bert_states(network, ids, max(layers), wanted=pooling.sum(dim=1) > 0)
    else:
        states = network(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True).hidden_states
    return list(torch.stack([pooling @ states[layer].float() for layer in layers], dim=2).cpu().numpy())


def _pooling(prefix: Prefix, additive: bool) -> np.ndarray:
    """The weights on a prefix's tokens that give its last word, its CLS and its sum of words."""
    weights = np.zeros((3, len(prefix.ids)), dtype=np.float32)
    weights[2, 1:-1] = np.repeat(1 / np.maximum(prefix.widths, 1), prefix.widths)
    last = slice(-1 - prefix.widths[-1], -1)
    weights[0, last] = weights[2, last]
    weights[1, 0] = 1
    return weights if additive else weights[:2]


def _bert_states(network: Any, ids: torch.Tensor, depth: int, wanted: torch.Tensor) -> list[torch.Tensor]:
    """The hidden states up to layer `depth`, where only the `wanted` tokens are computed."""
    states = [network.embeddings(input_ids=ids)]
    for block in network.encoder.layer[: max(depth - 1, 0)]:
        states.append(block(states[-1]))
    if depth == 0:
        return states
    block, hidden = network.encoder.layer[depth - 1], states[-1]
    attention = block.attention.self
    queries = torch.zeros_like(hidden)
    queries[wanted] = attention.query(hidden[wanted])
    heads = (
        part.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for part in (queries, attention.key(hidden), attention.value(hidden))
    )
    mixed = scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)[wanted]
    last = torch.zeros_like(hidden)
    last[wanted] = block.feed_forward_chunk(block.attention.output(mixed, hidden[wanted]))
    return [*states, last]
