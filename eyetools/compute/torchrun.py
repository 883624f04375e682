"""Sharing work among the processes that torchrun starts. With one process, nothing here loads torch."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..messages import InputError, stdout_to_stderr

if TYPE_CHECKING:
    from accelerate import PartialState

Item = TypeVar("Item")
Result = TypeVar("Result")


def world_size() -> int:
    """How many processes share the work."""
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def is_first_rank() -> bool:
    """Whether this is the process that writes the outputs."""
    return world_size() == 1 or os.environ["RANK"] == "0"


def join_ranks(cpu: bool) -> "PartialState":
    """Connect the processes. Accelerate connects processes without a GPU only if `cpu` is true."""
    from accelerate import PartialState

    with stdout_to_stderr():  # some versions of Gloo announce each connection
        state = PartialState(cpu=cpu)
    if state.num_processes != world_size():
        raise InputError(f"{world_size()} processes were started but {state.num_processes} joined. Use torchrun.")
    return state


def share(items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]], cpu: bool) -> list[Result]:
    """`work(items)`, with each process doing a stretch of the items and all receiving the whole."""
    from accelerate.utils import gather_object

    state = join_ranks(cpu)
    start = len(items) * state.process_index // state.num_processes
    stop = len(items) * (state.process_index + 1) // state.num_processes
    return gather_object(work(items[start:stop]))
