"""Keeping float32 exact. On NVIDIA's GPUs, torch may round it to TF32, which has only three decimal digits."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in the precision of the weights, whatever the caller has set in torch, and then restore that.

    This goes without cuDNN, whose LSTM rounds to TF32 by default, and has no gradient outside training mode.
    """
    with ExitStack() as stack:
        stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
        torch.backends.cudnn.enabled = False

        # torch has one setting for all matrix products, and from 2.9 also one for each backend.
        backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)]
        precisions = [(backend, backend.fp32_precision) for backend in backends if hasattr(backend, "fp32_precision")]
        for backend, precision in precisions:
            stack.callback(_restore, backend, precision)
        with suppress(RuntimeError):  # torch raises if the two ways disagree
            overall = torch.get_float32_matmul_precision()
            if overall != "highest":
                stack.callback(torch.set_float32_matmul_precision, overall)
                torch.set_float32_matmul_precision("highest")
        for backend, _ in precisions:
            backend.fp32_precision = "ieee"

        with torch.autocast(device.type, enabled=False):
            yield


def _restore(backend: Any, precision: str) -> None:
    """Give a backend its precision back. If it had that from torch's general setting, it follows that again."""
    backend.fp32_precision = "none"
    if backend.fp32_precision != precision:
        backend.fp32_precision = precision
