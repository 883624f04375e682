"""Running a network over many inputs without padding: in batches of one length, or as one tree of tokens."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os.path import commonprefix
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

from ..compute.memory import halving
from ..compute.precision import full_precision
from ..compute.runtime import Advance

if TYPE_CHECKING:
    from transformers import PreTrainedModel

Input = TypeVar("Input")
Output = TypeVar("Output")
Ids = tuple[int, ...]

# On a CPU, this many tokens spread the cost of arranging the weights. More would only fill the memory.
BATCH_TOKENS = {"cpu": 1536, "cuda": 4096, "mps": 2048}
# Models that can run as a tree. They accept any positions, attend through transformers' interface, and their logits
# are a plain product of the last state and the output embeddings.
TREE_MODELS = ("gpt2", "gpt_neox", "llama")


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """No gradients, and the model's full precision, whatever the caller has set in torch."""
    with torch.inference_mode(), full_precision(device):
        yield


def in_equal_batches(
    run: Callable[[Sequence[Input]], list[Output]],
    inputs: Collection[Input],
    length: Callable[[Input], int],
    device: torch.device,
    advance: Advance,
) -> dict[Input, Output]:
    """The output for each distinct input, from batches whose inputs all have one length."""
    by_length = defaultdict(list)
    for item in dict.fromkeys(inputs):
        by_length[length(item)].append(item)
    n_tokens = sum(size * len(group) for size, group in by_length.items())
    outputs: dict[Input, Output] = {}
    with inference(device):
        for size, group in sorted(by_length.items()):
            n_batches = min(len(group), math.ceil(size * len(group) / BATCH_TOKENS[device.type]))
            for offset in range(n_batches):
                batch = group[offset::n_batches]
                outputs.update(zip(batch, halving(run, batch), strict=True))
                advance(size * len(batch) / n_tokens)
    return outputs


class Tree(NamedTuple):
    """Sequences whose shared beginnings are stored once: each node's token and position, and each sequence's nodes."""

    ids: list[int]
    positions: list[int]
    paths: list[list[int]]


def grow(ordered: Sequence[Ids]) -> Tree:
    """The tree of some sorted sequences.

    >>> grow([(7, 8), (7, 9, 5)])
    Tree(ids=[7, 8, 9, 5], positions=[0, 1, 1, 2], paths=[[0, 1], [0, 2, 3]])
    """
    tree = Tree([], [], [])
    previous: Ids = ()
    path: list[int] = []
    for ids in ordered:
        shared = shared_length(previous, ids)
        new_nodes = range(len(tree.ids), len(tree.ids) + len(ids) - shared)
        path = [*path[:shared], *new_nodes]
        tree.paths.append(path)
        tree.ids.extend(ids[shared:])
        tree.positions.extend(range(shared, len(ids)))
        previous = ids
    return tree


def stretches(ordered: Sequence[Ids], budget: int) -> Iterator[slice]:
    """Cut sorted sequences into stretches whose trees have about `budget` nodes."""
    start = n_nodes = 0
    for number, ids in enumerate(ordered):
        shared = shared_length(ordered[number - 1], ids) if n_nodes else 0
        # A tree may exceed its budget rather than separate two texts that are mostly the same.
        limit = 2 * budget if 2 * shared > len(ids) else budget
        if n_nodes and n_nodes + len(ids) - shared > limit:
            yield slice(start, number)
            start, n_nodes, shared = number, 0, 0
        n_nodes += len(ids) - shared
    if n_nodes:
        yield slice(start, len(ordered))


def shared_length(first: Ids, second: Ids) -> int:
    """The number of tokens at the start of two sequences that are the same."""
    return len(commonprefix([first, second]))


# The paths of the tree that is running. transformers has no argument that would carry them to the attention.
_paths: ContextVar[list[Tensor] | None] = ContextVar("paths", default=None)
_plain_attention = AttentionInterface()["sdpa"]


def tree_states(network: PreTrainedModel, tree: Tree, embed: Callable[[Tensor], Tensor] | None = None) -> Tensor:
    """The last hidden state of each node, from a network of one of `TREE_MODELS`. `embed` replaces its embeddings."""
    network.config._attn_implementation = "eyetools_tree"
    ids = torch.tensor([tree.ids], device=network.device)
    positions = torch.tensor([tree.positions], device=network.device)
    inputs = {"inputs_embeds": embed(ids)} if embed else {"input_ids": ids}
    # Given any mask of four dimensions, transformers builds none of its own.
    unused_mask = torch.zeros(1, 1, 1, 1, dtype=network.dtype, device=network.device)
    token = _paths.set([torch.tensor(path, device=network.device) for path in tree.paths])
    try:
        output = network.base_model(**inputs, position_ids=positions, attention_mask=unused_mask, use_cache=False)
    finally:
        _paths.reset(token)
    return output.last_hidden_state[0]


def _tree_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **settings: object
) -> tuple[Tensor, Tensor | None]:
    """Attend along each path alone. A mask over the whole tree would cost the square of its size."""
    paths = _paths.get()
    if paths is None:
        return _plain_attention(module, query, key, value, mask, **settings)
    settings["is_causal"] = True
    projections = [tensor[0].transpose(0, 1) for tensor in (query, key, value)]  # each is nodes x heads x size

    def attend(along_path: Sequence[Tensor]) -> Tensor:
        heads_first = [tensor.transpose(0, 1)[None] for tensor in along_path]
        output, _ = _plain_attention(module, *heads_first, None, **settings)
        return output[0]

    if not query.requires_grad:
        attended = query.new_empty(projections[0].shape)
        for path in paths:
            attended[path] = attend([tensor[path] for tensor in projections])
        return attended[None], None

    # In training, each indexing would have a gradient as large as the tree. So all paths are gathered by one
    # indexing, and put back by another.
    nodes = torch.cat(paths)
    lengths = [len(path) for path in paths]
    by_path = [tensor.index_select(0, nodes).split(lengths) for tensor in projections]
    outputs = torch.cat([attend(along_path) for along_path in zip(*by_path, strict=True)])
    row_of_node = nodes.new_empty(len(projections[0]))
    row_of_node.scatter_(0, nodes, torch.arange(len(nodes), device=nodes.device))
    return outputs.index_select(0, row_of_node)[None], None


AttentionInterface.register("eyetools_tree", _tree_attention)
AttentionMaskInterface.register("eyetools_tree", AttentionMaskInterface()["sdpa"])
