"""How much of a sentence an encoder reads for each word.

An encoder sees both ways, so it must read each word's prefix anew. A sentence then costs the square of its length.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..compute.cache import Arrays
from ..messages import note
from .loading import ModelId, context_size
from .tokens import Tokens

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

# A longer prefix loses its first words. Few real sentences reach this.
MOST_PREFIX_WORDS = 100


def prefix_starts(tokens: Tokens, network: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> np.ndarray:
    """At index n, the first token that the encoder reads of the sentence's first n tokens."""
    ends = np.arange(len(tokens.ids) + 1)
    room = context_size(network, tokenizer) - 2  # CLS and SEP take two places
    starts = np.maximum(ends - room, 0)
    if tokenizer.model_id.legacy:
        return starts
    first_words = np.maximum(np.searchsorted(tokens.edges, ends) - MOST_PREFIX_WORDS, 0)
    return np.maximum(starts, tokens.edges[first_words])


def note_cut_words(model: ModelId, feature: str, results: Sequence[Arrays]) -> None:
    """Say how many words had a prefix that was too long to be read whole, which a result marks in `cut`."""
    n_cut = sum(int(result["cut"].sum()) for result in results)
    if n_cut:
        note(
            f"{n_cut} words lie further into their sentence than {MOST_PREFIX_WORDS} words, or than {model.name} can "
            f"see, so their {feature} uses only the nearest words. If the texts lack punctuation, add a column "
            "sentence_index that numbers the sentences."
        )
