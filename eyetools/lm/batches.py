"""Running a network over many inputs in batches that suit the device."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import torch

from ..errors import InputError
from ..runtime import Advance

Input = TypeVar("Input")
Output = TypeVar("Output")

# On a CPU, a few hundred tokens fill the matrix units and still fit the processor's cache.
_TOKENS = {"cpu": 384, "cuda": 4096, "mps": 2048}


def batch_tokens(device: torch.device) -> int:
    """How many tokens to run at once."""
    return _TOKENS[device.type]


@torch.inference_mode()
def in_equal_batches(
    run: Callable[[Sequence[Input]], list[Output]],
    inputs: Collection[Input],
    length: Callable[[Input], int],
    device: torch.device,
    advance: Advance,
) -> dict[Input, Output]:
    """The output for each distinct input, from batches of one length, which need no padding."""
    by_length = defaultdict(list)
    for item in dict.fromkeys(inputs):
        by_length[length(item)].append(item)
    total = sum(size * len(alike) for size, alike in by_length.items())
    outputs: dict[Input, Output] = {}
    for size, alike in sorted(by_length.items()):
        count = min(len(alike), math.ceil(size * len(alike) / (2 * batch_tokens(device))))
        for batch in (alike[offset::count] for offset in range(count)):
            outputs.update(zip(batch, halving(run, batch), strict=True))
            advance(size * len(batch) / total)
    return outputs


def halving(run: Callable[[Sequence[Input]], list[Output]], batch: Sequence[Input]) -> list[Output]:
    """`run(batch)`, in halves if the device's memory runs out."""
    try:
        return run(batch)
    except RuntimeError as error:  # MPS raises no OutOfMemoryError
        if "out of memory" not in str(error).lower():
            raise
        if len(batch) == 1:
            raise InputError(
                "The GPU ran out of memory on one text. Use the device cpu, or a smaller model."
            ) from error
    # Only here, past the handler, has the failed attempt let go of its tensors.
    torch.cuda.empty_cache()
    middle = len(batch) // 2
    return halving(run, batch[:middle]) + halving(run, batch[middle:])
