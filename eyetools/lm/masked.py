"""Surprisal from a masked model, with the word masked at the end of its prefix (Salicchi and Lenci, 2021)."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..cache import Arrays
from ..errors import InputError
from ..runtime import Advance, Runtime
from ..text import Text
from .cosine import note_cut_words
from .hub import ModelId
from .sentences import sentences
from .surprisal import note_unknown_words
from .tokens import tokenize


def masked_surprisals(model: ModelId, texts: Sequence[Text], runtime: Runtime) -> np.ndarray:
    """Nats for every word, text after text. A word's tokens are masked one at a time, left to right, and added up."""
    every = [sentence for text in texts for sentence in sentences(text)]
    compute = partial(_score, model, runtime)
    results = runtime.once("masked_surprisal", (model,), every, compute, lambda text: len(text.words))
    note_unknown_words(model, every, results)
    note_cut_words(model, "masked_surprisal", results)
    return np.concatenate([result["surprisal"] for result in results])


@lru_cache(maxsize=1)
def _load(model: ModelId, device: str, dtype: str) -> Any:
    import transformers

    from .loading import load_network

    network = load_network(transformers.AutoModelForMaskedLM, model, dtype).requires_grad_(False).to(device)
    # The mask is always last but one, and the vocabulary's projection is a quarter of the work.
    network.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: (inputs[0][:, -2:],))
    return network


def _score(model: ModelId, runtime: Runtime, chunk: list[Text], advance: Advance) -> list[Arrays]:
    from .loading import context_size, load_tokenizer

    tokenizer = load_tokenizer(model)
    first, mask, last = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
    if None in (first, mask, last):
        raise InputError(
            f"{model.name} has no mask, so it gives no masked_surprisal. Use a model like bert-base-cased."
        )
    network = _load(model, runtime.torch_device(), runtime.dtype)
    room = context_size(network, tokenizer) - 2
    tokenized = [tokenize(tokenizer, sentence) for sentence in chunk]
    prefixes = [
        [(first, *tokens.ids[max(0, end - room) : end], last) for end in range(1, len(tokens.ids) + 1)]
        for tokens in tokenized
    ]
    nats = _last_token_nats(network, mask, [prefix for chain in prefixes for prefix in chain], advance)
    return [
        {
            "surprisal": np.where(np.diff(tokens.edges), tokens.word_sums(np.array([nats[p] for p in chain])), np.nan),
            "unknown": tokens.unknown(tokenizer),
            "cut": tokens.edges[1:] > room,
        }
        for tokens, chain in zip(tokenized, prefixes, strict=True)
    ]


def _last_token_nats(
    network: Any, mask: int, prefixes: list[tuple[int, ...]], advance: Advance
) -> dict[tuple[int, ...], float]:
    import torch

    from .batches import in_equal_batches

    def run(batch: Sequence[tuple[int, ...]]) -> list[float]:
        ids = torch.tensor(batch, device=network.device)
        hidden = ids[:, -2].clone()
        ids[:, -2] = mask
        logits = network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits[:, -2].float()
        return torch.nn.functional.cross_entropy(logits, hidden, reduction="none").tolist()

    return in_equal_batches(run, prefixes, len, network.device, advance)
