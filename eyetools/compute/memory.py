"""What happens when the device's memory runs out: a smaller batch if there can be one, or else a plain message."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

from ..messages import InputError, spell

Input = TypeVar("Input")
Output = TypeVar("Output")


def halving(run: Callable[[Sequence[Input]], list[Output]], batch: Sequence[Input]) -> list[Output]:
    """`run(batch)`, in halves if the device's memory runs out."""
    if len(batch) == 1:
        with needing_memory("on one text", "Use a smaller model or shorter texts"):
            return run(batch)
    try:
        return run(batch)
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
    # Retry outside the handler: while the exception lives, it keeps the failed attempt's tensors in memory.
    torch.cuda.empty_cache()
    middle = len(batch) // 2
    return halving(run, batch[:middle]) + halving(run, batch[middle:])


@contextmanager
def needing_memory(when: str, remedy: str) -> Iterator[None]:
    """For work that cannot be split: if the memory runs out, say when, and what to do."""
    try:
        yield
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        raise InputError(f"The memory ran out {when}. {remedy}, or {spell('device', 'cpu')}.") from error


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator raises OutOfMemoryError, so the message has to decide."""
    message = str(error).lower()
    return any(sign in message for sign in ("out of memory", "can't allocate memory", "cublas_status_alloc_failed"))
