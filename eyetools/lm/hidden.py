"""A model's hidden states for a batch of one length, with no more computed than is wanted."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

# These are built like BERT, so they can stop at a layer. Others run whole.
BERT_MODELS = ("bert", "roberta", "xlm-roberta", "camembert")


def hidden_states(network: Any, ids: Tensor, depth: int, wanted: Tensor | None = None) -> Sequence[Tensor]:
    """The states of layers 0 to `depth` at least. In layer `depth`, only those of the `wanted` tokens are sure."""
    if network.config.model_type not in BERT_MODELS or network.config.is_decoder:
        mask = torch.ones_like(ids)
        return network.base_model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
    states = [network.embeddings(input_ids=ids)]
    for number, block in enumerate(network.encoder.layer[:depth], 1):
        states.append(block(states[-1]) if wanted is None or number < depth else _some_rows(block, states[-1], wanted))
    return states


def _some_rows(block: Any, hidden: Tensor, wanted: Tensor) -> Tensor:
    attention = block.attention.self
    queries = torch.zeros_like(hidden)
    queries[wanted] = attention.query(hidden[wanted])
    heads = (
        part.unflatten(-1, (attention.num_attention_heads, -1)).transpose(1, 2)
        for part in (queries, attention.key(hidden), attention.value(hidden))
    )
    mixed = scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)[wanted]
    states = torch.zeros_like(hidden)
    states[wanted] = block.feed_forward_chunk(block.attention.output(mixed, hidden[wanted]))
    return states
