"""The cosine between a word and the words before it in its sentence (Salicchi and Lenci, 2021).

Here it comes from an encoder or from a causal model. A sentence's first word has no value.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Text
from ..messages import InputError
from .loading import ModelId, load_causal, load_encoder, load_tokenizer
from .prefixes import note_cut_words, prefix_starts
from .sentences import all_sentences, with_context
from .tokens import Tokens, note_unknown_words, tokenize, word_count

if TYPE_CHECKING:
    from .embeddings import Prefix

# The ways to make a word's vector from its subtokens' vectors. One pass computes both.
SUBTOKENS = ("first", "mean")


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine along the last axis; missing where a vector is missing or zero."""
    with np.errstate(invalid="ignore"):
        norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
        return (first * second).sum(axis=-1, dtype=np.float64) / norms


def additive_cosines(vectors: np.ndarray) -> np.ndarray:
    """Each vector's cosine with the sum of those before it. Missing where either is zero.

    >>> additive_cosines(np.array([[3.0, 0], [0, 4], [0, 0], [1, 0]])).tolist()
    [nan, 0.0, nan, 0.6]
    """
    vectors = vectors.astype(np.float64)
    sums_before = np.concatenate([np.zeros_like(vectors[:1]), np.cumsum(vectors[:-1], axis=0)])
    return cosine(vectors, sums_before)


def prefix_cosines(
    model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime, additive: bool = False
) -> Arrays:
    """An encoder's cosines, words x layers, under `cls_first` and `cls_mean`.

    The word's vector comes from the prefix that ends with it. The context's vector is the CLS vector of the prefix
    before. With `additive`, there are also `additive_first` and `additive_mean`, whose context is the sum of the
    words' vectors in the prefix before.
    """
    sentences = all_sentences(texts, model.language, model.legacy)
    compute = partial(_prefix_cosines, model, layers, additive, runtime)
    results = runtime.once("cosine", (model, tuple(layers), additive), sentences, compute, word_count)
    note_unknown_words(model.name, sentences, results)
    note_cut_words(model, "cosine", results)
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _prefix_cosines(
    model: ModelId, layers: Sequence[int], additive: bool, runtime: Runtime, sentences: list[Text], advance: Advance
) -> list[Arrays]:
    from .embeddings import prefix_states

    tokenizer = load_tokenizer(model)
    cls, sep = tokenizer.cls_token_id, tokenizer.sep_token_id
    if cls is None or sep is None:
        raise InputError(f"{model.name} has no CLS token, so it gives no cosine. Use a model like bert-base-cased.")
    network = load_encoder(model, runtime.torch_device(), runtime.dtype)

    results, prefixes_by_sentence = [], []
    for sentence in sentences:
        n_words = len(sentence.words)
        tokens = tokenize(tokenizer, with_context(sentence))
        starts = prefix_starts(tokens, network, tokenizer)[tokens.edges]
        prefixes_by_sentence.append(_prefixes(tokens, starts, n_words, cls, sep))
        results.append({"unknown": tokens.unknown(tokenizer)[-n_words:], "cut": starts[-n_words:] > 0})

    states = prefix_states(network, list(chain(*prefixes_by_sentence)), layers, additive, advance)
    for sentence, prefixes, result in zip(sentences, prefixes_by_sentence, results, strict=True):
        by_prefix = [states[prefix] for prefix in prefixes]
        if not sentence.context:  # no prefix comes before the first word
            by_prefix.insert(0, np.full_like(by_prefix[0], np.nan))
        result.update(_cosines_with_prefix_before(by_prefix, additive))
    return results


def _prefixes(tokens: Tokens, starts: np.ndarray, n_words: int, cls: int, sep: int) -> list[Prefix]:
    """The prefixes that end with each of the last `n_words` words, after the one that ends with their context, if any.

    `starts[n]` is the first token to read of the prefix of n words.
    """
    from .embeddings import Prefix

    edges = tokens.edges
    n_context_words = len(edges) - 1 - n_words
    prefixes = []
    for length in range(max(1, n_context_words), len(edges)):
        start, stop = starts[length], edges[length]
        first_word = max(0, np.searchsorted(edges, start) - 1)
        widths = np.diff(np.maximum(edges[first_word : length + 1], start))
        prefixes.append(Prefix((cls, *tokens.ids[start:stop], sep), tuple(widths.tolist())))
    return prefixes


def _cosines_with_prefix_before(by_prefix: list[np.ndarray], additive: bool) -> Arrays:
    """From the `prefix_states` of successive prefixes to the cosines of each one's last word."""
    cls, word_by_first, word_by_mean, *sums = np.stack(by_prefix, axis=1)
    cosines = {"cls_first": cosine(word_by_first[1:], cls[:-1]), "cls_mean": cosine(word_by_mean[1:], cls[:-1])}
    if additive:
        sum_by_first, sum_by_mean = sums
        cosines["additive_first"] = cosine(word_by_first[1:], sum_by_first[:-1])
        cosines["additive_mean"] = cosine(word_by_mean[1:], sum_by_mean[:-1])
    return cosines


def causal_cosines(model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime) -> Arrays:
    """A causal model's cosines with the sum of the earlier words, words x layers, under `first` and `mean`."""
    sentences = all_sentences(texts, model.language, model.legacy)
    compute = partial(_causal_cosines, model, layers, runtime)
    results = runtime.once("lm_cosine", (model, tuple(layers)), sentences, compute, word_count)
    note_unknown_words(model.name, sentences, results)
    return {subtokens: np.concatenate([result[subtokens] for result in results]) for subtokens in SUBTOKENS}


def _causal_cosines(
    model: ModelId, layers: Sequence[int], runtime: Runtime, sentences: list[Text], advance: Advance
) -> list[Arrays]:
    from .embeddings import pooled, token_states

    network = load_causal(model, runtime.torch_device(), runtime.dtype)
    tokenizer = load_tokenizer(model)
    # The model cannot look ahead, so one pass serves all of a sentence's prefixes.
    texts = [with_context(sentence) for sentence in sentences]
    passes = token_states(network, tokenizer, texts, layers, causal=True, advance=advance)
    results = []
    for sentence, (tokens, states) in zip(sentences, passes, strict=True):
        n_words = len(sentence.words)
        result = {"unknown": tokens.unknown(tokenizer)[-n_words:]}
        for subtokens in SUBTOKENS:
            result[subtokens] = additive_cosines(pooled(tokens, states, subtokens))[-n_words:]
        results.append(result)
    return results
