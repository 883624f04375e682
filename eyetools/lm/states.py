"""A vector for every word of a text, from an encoder or a decoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from ..runtime import Advance
from ..text import Text
from .batches import in_equal_batches
from .hidden import hidden_states
from .loading import context_size
from .tokens import Tokens, start_token, tokenize


def word_states(
    network: Any, tokenizer: Any, texts: Sequence[Text], layers: Sequence[int], causal: bool, advance: Advance
) -> list[np.ndarray]:
    """For each text, words x layers x width: the mean of each word's tokens, or zeros if it has none.

    A text longer than the model's context runs in overlapping windows.
    """
    lead, tail = _frame(tokenizer, causal)
    room = context_size(network, tokenizer) - len(lead) - len(tail)
    tokenized = [tokenize(tokenizer, text) for text in texts]
    plans = [
        [
            ((*lead, *tokens.ids[start : start + room], *tail), keep)
            for start, keep in spans(len(tokens.ids), room, causal)
        ]
        for tokens in tokenized
    ]
    windows = [window for plan in plans for window, _ in plan]
    states = in_equal_batches(partial(_run, network, layers), windows, len, network.device, advance)
    nothing = np.empty((0, len(layers), network.config.hidden_size), dtype=np.float32)
    return [
        _word_means(tokens, np.concatenate([nothing, *(states[window][len(lead) :][keep] for window, keep in plan)]))
        for tokens, plan in zip(tokenized, plans, strict=True)
    ]


def spans(size: int, room: int, causal: bool) -> Iterator[tuple[int, slice]]:
    """Each window's start, and the tokens to keep from it: a decoder's last ones, an encoder's middle ones.

    >>> [(start, keep.start, keep.stop) for start, keep in spans(7, 4, causal=True)]
    [(0, 0, 4), (2, 2, 4), (4, 2, 3)]
    >>> [(start, keep.start, keep.stop) for start, keep in spans(7, 4, causal=False)]
    [(0, 0, 3), (2, 1, 3), (4, 1, 3)]
    """
    start = done = 0
    while done < size:
        stop = size if start + room >= size else start + room - (0 if causal else room // 4)
        yield start, slice(done - start, stop - start)
        start, done = start + room // 2, stop


def _frame(tokenizer: Any, causal: bool) -> tuple[list[int], list[int]]:
    before, after = (start_token(tokenizer), None) if causal else (tokenizer.cls_token_id, tokenizer.sep_token_id)
    return [] if before is None else [before], [] if after is None else [after]


def _run(network: Any, layers: Sequence[int], batch: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    states = hidden_states(network, torch.tensor(batch, device=network.device), max(layers))
    return list(torch.stack([states[layer].float() for layer in layers], dim=2).cpu().numpy())


def _word_means(tokens: Tokens, states: np.ndarray) -> np.ndarray:
    edges = zip(tokens.edges[:-1], tokens.edges[1:], strict=True)
    return np.stack([states[first:end].sum(axis=0) / int(max(end - first, 1)) for first, end in edges])
