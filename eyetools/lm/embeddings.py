"""A model's hidden states: for the words of whole texts, and for every prefix of a sentence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..compute.runtime import Advance
from ..corpus import Text
from .batching import Ids, in_equal_batches
from .loading import context_size
from .tokens import Tokens, start_token, tokenize

if TYPE_CHECKING:
    from transformers import BertLayer, PreTrainedModel, PreTrainedTokenizerBase

# These are built like BERT, so they can stop at a layer. Others run whole.
BERT_MODELS = ("bert", "roberta", "xlm-roberta", "camembert")


def word_states(
    network: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    texts: Sequence[Text],
    layers: Sequence[int],
    causal: bool,
    advance: Advance,
) -> list[np.ndarray]:
    """For each text, words x layers x width: the mean of each word's tokens, or zeros if it has none."""
    passes = token_states(network, tokenizer, texts, layers, causal, advance)
    return [pooled(tokens, states, "mean") for tokens, states in passes]


def pooled(tokens: Tokens, states: np.ndarray, subtokens: str) -> np.ndarray:
    """Each word's state: that of its `first` token, or the `mean` of its tokens."""
    words = []
    for start, stop in pairwise(tokens.edges.tolist()):
        if subtokens == "first":
            stop = min(stop, start + 1)
        words.append(states[start:stop].sum(axis=0) / max(stop - start, 1))
    return np.stack(words)


def token_states(
    network: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    texts: Sequence[Text],
    layers: Sequence[int],
    causal: bool,
    advance: Advance,
) -> Iterator[tuple[Tokens, np.ndarray]]:
    """Each text's tokens, and tokens x layers x width. A text longer than the context runs in overlapping windows."""
    before = _as_ids(start_token(tokenizer) if causal else tokenizer.cls_token_id)
    after = _as_ids(None if causal else tokenizer.sep_token_id)
    room = context_size(network, tokenizer) - len(before) - len(after)

    def windows_of(ids: Ids) -> list[tuple[Ids, slice]]:
        if not ids:  # run one token and keep none, which gives states of the right shape
            return [((*before, 0, *after), slice(0))]
        return [((*before, *ids[start : start + room], *after), kept) for start, kept in spans(len(ids), room, causal)]

    def run(batch: Sequence[Ids]) -> list[np.ndarray]:
        ids = torch.tensor(batch, device=network.device)
        return list(hidden_states(network, ids, layers).cpu().numpy())

    tokenized = [tokenize(tokenizer, text) for text in texts]
    windows_by_text = [windows_of(tokens.ids) for tokens in tokenized]
    inputs = [window for window, _ in chain(*windows_by_text)]
    states = in_equal_batches(run, inputs, len, network.device, advance)
    for tokens, windows in zip(tokenized, windows_by_text, strict=True):
        yield tokens, np.concatenate([states[window][len(before) :][kept] for window, kept in windows])


def _as_ids(token: int | None) -> Ids:
    return () if token is None else (token,)


def spans(size: int, room: int, causal: bool) -> Iterator[tuple[int, slice]]:
    """Each window's start, and the tokens to keep from it: a decoder's last ones, an encoder's middle ones.

    >>> [(start, keep.start, keep.stop) for start, keep in spans(7, 4, causal=True)]
    [(0, 0, 4), (2, 2, 4), (4, 2, 3)]
    >>> [(start, keep.start, keep.stop) for start, keep in spans(7, 4, causal=False)]
    [(0, 0, 3), (2, 1, 3), (4, 1, 3)]
    """
    right_context = 0 if causal else room // 4
    start = done = 0
    while done < size:
        is_last = start + room >= size
        stop = size if is_last else start + room - right_context
        yield start, slice(done - start, stop - start)
        start += room // 2
        done = stop


class Prefix(NamedTuple):
    """The beginning of a sentence between CLS and SEP, and how many tokens each of its words has."""

    ids: Ids
    widths: tuple[int, ...]


def prefix_states(
    network: PreTrainedModel, prefixes: Sequence[Prefix], layers: Sequence[int], additive: bool, advance: Advance
) -> dict[Prefix, np.ndarray]:
    """For each prefix, vectors x layers x width.

    The vectors are CLS, the last word by its first token and by its mean, and with `additive` the sums of all words
    in those two ways.
    """

    def run(batch: Sequence[Prefix]) -> list[np.ndarray]:
        ids = torch.tensor([prefix.ids for prefix in batch], device=network.device)
        weights = np.stack([_pooling_weights(prefix, additive) for prefix in batch])
        pooling = torch.from_numpy(weights).to(network.device)
        states = hidden_states(network, ids, layers, wanted=pooling.sum(dim=1) > 0)
        vectors = (pooling @ states.flatten(2)).unflatten(2, states.shape[2:])
        return list(vectors.cpu().numpy())

    return in_equal_batches(run, prefixes, lambda prefix: len(prefix.ids), network.device, advance)


def _pooling_weights(prefix: Prefix, additive: bool) -> np.ndarray:
    """Vectors x tokens: each token's weight in each vector of `prefix_states`."""
    weights = np.zeros((5, len(prefix.ids)), dtype=np.float32)
    cls, word_by_first, word_by_mean, sum_by_first, sum_by_mean = weights  # views of its rows
    widths = np.array(prefix.widths)
    first_tokens = 1 + np.cumsum(widths) - widths  # token 0 is CLS
    last_word = slice(-1 - widths[-1], -1)  # the last token is SEP

    cls[0] = 1
    sum_by_first[first_tokens[widths > 0]] = 1
    sum_by_mean[1:-1] = np.repeat(1 / np.maximum(widths, 1), widths)
    word_by_first[last_word] = sum_by_first[last_word]
    word_by_mean[last_word] = sum_by_mean[last_word]
    return weights if additive else weights[:3]


def last_token_surprisals(
    network: PreTrainedModel, mask: int, prefixes: Sequence[Ids], advance: Advance
) -> dict[Ids, float]:
    """The nats of each prefix's last token before SEP, when a masked model sees `mask` in its place."""

    def run(batch: Sequence[Ids]) -> list[float]:
        ids = torch.tensor(batch, device=network.device)
        targets = ids[:, -2].clone()
        ids[:, -2] = mask
        logits = network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits[:, -2].float()
        return nn.functional.cross_entropy(logits, targets, reduction="none").tolist()

    def keep_last_two_tokens(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
        return (inputs[0][:, -2:],)

    # The projection onto the vocabulary is a quarter of the work, and only the mask needs it.
    with network.get_output_embeddings().register_forward_pre_hook(keep_last_two_tokens):
        return in_equal_batches(run, prefixes, len, network.device, advance)


def hidden_states(network: PreTrainedModel, ids: Tensor, layers: Sequence[int], wanted: Tensor | None = None) -> Tensor:
    """Batch x tokens x layers x width. The highest layer may hold zeros for the tokens that are not `wanted`."""
    if network.config.model_type in BERT_MODELS and not network.config.is_decoder:
        states = _bert_states(network, ids, max(layers), wanted)
    else:
        states = _all_states(network, ids)
    chosen = [states[layer].float() for layer in layers]
    # OPT-350m's last layer is narrower than the others. Padding it with zeros changes no cosine.
    width = max(state.shape[-1] for state in chosen)
    return torch.stack([nn.functional.pad(state, (0, width - state.shape[-1])) for state in chosen], dim=2)


def _bert_states(network: PreTrainedModel, ids: Tensor, depth: int, wanted: Tensor | None) -> list[Tensor]:
    """The embeddings and the first `depth` layers. The layers above them are not run."""
    states = [network.embeddings(input_ids=ids)]
    for number, block in enumerate(network.encoder.layer[:depth], 1):
        if number == depth and wanted is not None:
            states.append(_wanted_outputs(block, states[-1], wanted))
        else:
            states.append(block(states[-1]))
    return states


def _all_states(network: PreTrainedModel, ids: Tensor) -> list[Tensor]:
    """The embeddings and every layer."""
    output = network.base_model(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True)
    states = list(output.hidden_states)
    if "mamba" in network.config.model_type:
        # Mamba leaves out its embeddings, and gives its last layer both before and after the norm.
        embeddings = network.get_input_embeddings()(ids)
        if not torch.equal(states[0], embeddings):
            return [embeddings, *states[:-2], states[-1]]
    return states


def _wanted_outputs(block: BertLayer, hidden: Tensor, wanted: Tensor) -> Tensor:
    """A BERT layer's output for the `wanted` tokens alone. At layer 1, the default, that saves over half the work."""
    attention = block.attention.self

    def by_head(projection: Tensor) -> Tensor:
        return projection.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)

    queries = torch.zeros_like(hidden)
    queries[wanted] = attention.query(hidden[wanted])
    keys, values = attention.key(hidden), attention.value(hidden)
    attended = nn.functional.scaled_dot_product_attention(by_head(queries), by_head(keys), by_head(values))
    attended = attended.transpose(1, 2).flatten(2)[wanted]
    states = torch.zeros_like(hidden)
    states[wanted] = block.feed_forward_chunk(block.attention.output(attended, hidden[wanted]))
    return states
