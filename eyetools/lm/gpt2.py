"""GPT-2's layers on a CPU, arranged so that next to nothing but the matrix products takes time.

It is the function that transformers computes, from the same weights. That one attends over all of a tree at once,
and sends the wide middle of each feed-forward layer through memory and through a slow tanh.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .tree import Tree

# Attention costs nothing more in a larger tree here, so a batch can spread the cost of fetching the weights.
BATCH_TOKENS = 2048
_MIDDLE_TILE = 512
_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)


def applies_to(network: Any) -> bool:
    """Whether this is a GPT-2 of the usual build, in float32 on a CPU."""
    config = network.config
    return (
        (config.model_type, network.device.type, network.dtype) == ("gpt2", "cpu", torch.float32)
        and config.activation_function in ("gelu_new", "gelu_pytorch_tanh")
        and config.scale_attn_weights
        and not config.scale_attn_by_inverse_layer_idx
    )


def last_states(network: Any, tree: Tree) -> Tensor:
    """The last hidden state of each node."""
    model = network.base_model
    hidden = model.wte(torch.tensor(tree.ids)) + model.wpe(torch.tensor(tree.positions))
    paths = [torch.tensor(path) for path in tree.paths]
    projected, mixed = hidden.new_empty(len(hidden), 3 * hidden.shape[1]), torch.empty_like(hidden)
    for block in model.h:
        attention = block.attn
        torch.mm(block.ln_1(hidden), attention.c_attn.weight, out=projected)
        for path in paths:
            parts = projected.index_select(0, path).add_(attention.c_attn.bias)
            queries, keys, values = parts.view(1, len(path), 3, attention.num_heads, -1).permute(2, 0, 3, 1, 4)
            heads = scaled_dot_product_attention(queries, keys, values, is_causal=True)
            mixed.index_copy_(0, path, heads[0].transpose(0, 1).flatten(1))
        hidden.add_(attention.c_proj.bias).addmm_(mixed, attention.c_proj.weight)
        _add_feed_forward(hidden, block.ln_2(hidden), block.mlp)
    return model.ln_f(hidden)


def _add_feed_forward(hidden: Tensor, normed: Tensor, mlp: Any) -> None:
    hidden += mlp.c_proj.bias
    slope = torch.tensor(_GELU_SLOPE)
    for start in range(0, len(mlp.c_fc.bias), _MIDDLE_TILE):
        tile = slice(start, start + _MIDDLE_TILE)
        middle = torch.mm(normed, mlp.c_fc.weight[:, tile]).add_(mlp.c_fc.bias[tile])
        # GELU's (1 + tanh(u)) / 2 is sigmoid(2u).
        gate = torch.addcmul(slope, middle, middle, value=0.044715 * _GELU_SLOPE).mul_(middle).sigmoid_()
        hidden.addmm_(middle.mul_(gate), mlp.c_proj.weight[tile])
