"""From a causal model's tokens to words."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ..cache import Arrays
from ..runtime import Advance, Runtime
from ..text import Text
from .hub import ModelId
from .loading import context_size, load_causal, load_tokenizer
from .next_token import expectations
from .tokens import Tokens, space_marker, start_token, tokenize


def score_words(model: ModelId, bos: bool, runtime: Runtime, texts: list[Text], advance: Advance) -> list[Arrays]:
    """Each word's plain surprisal, boundary correction and entropy, in nats, and its number of tokens."""
    network, tokenizer = load_causal(model, runtime.torch_device(), runtime.dtype), load_tokenizer(model)
    classes = _token_classes(model, network.get_output_embeddings().weight.shape[0])
    start = start_token(tokenizer) if bos else None
    lead = () if start is None else (start,)
    tokenized = [tokenize(tokenizer, text) for text in texts]
    sequences = [lead + tokens.ids for tokens in tokenized]
    found = expectations(network, sequences, classes.to(network.device), context_size(network, tokenizer), advance)
    marked, opens_word = space_marker(tokenizer) is not None, classes[0].numpy() > 0
    results = []
    for text, tokens, rows in zip(texts, tokenized, found, strict=True):
        # Row t is now the distribution from which token t is drawn. Without a start token, the first has none.
        rows = rows if lead else np.vstack([np.full((1, rows.shape[1]), np.nan), rows])
        results.append(_by_word(tokens, rows, opens_word, tokenizer) | {"marked": np.array([marked and text.spaced])})
    return results


def _by_word(tokens: Tokens, rows: np.ndarray, opens_word: np.ndarray, tokenizer: Any) -> Arrays:
    log_probability, entropy, boundary, no_space = rows.T
    firsts, ends = tokens.edges[:-1], tokens.edges[1:]
    scored = np.isfinite(entropy[firsts]) & (ends > firsts)
    plain = -tokens.word_sums(np.nan_to_num(log_probability[:-1]))
    # Pimentel and Meister (2024). A text's first word has no space before it, unless the tokenizer adds one.
    spaced = opens_word[np.array([*tokens.ids, 0])[firsts]]
    with np.errstate(invalid="ignore"):  # a tokenizer that marks no boundaries gives them no probability
        correction = np.where(spaced, boundary[firsts], no_space[firsts]) - boundary[ends]
    return {
        "plain": np.where(scored, plain, np.nan),
        "correction": correction,
        "entropy": entropy[firsts],
        "n_tokens": ends - firsts,
        "unknown": tokens.unknown(tokenizer),
    }


@lru_cache(maxsize=4)
def _token_classes(model: ModelId, size: int) -> torch.Tensor:
    """Two classes: tokens that start a word or end the text, and tokens that do not begin with a space."""
    tokenizer = load_tokenizer(model)
    marker = space_marker(tokenizer)
    spaced = np.zeros(size, dtype=bool)
    spaced[[n for token, n in tokenizer.get_vocab().items() if marker and token.startswith(marker) and n < size]] = True
    boundary = spaced | (np.arange(size) == tokenizer.eos_token_id)
    return torch.tensor(np.stack([boundary, ~spaced]), dtype=torch.float32)
