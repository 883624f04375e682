"""The fastest exact float32 matrix product on this processor.

torch's default on x86 is MKL, which on AMD processors reaches less than half the rate of oneDNN. Elsewhere oneDNN
gains nothing, so the two are timed once, and the choice is remembered beside the cache.
"""

import hashlib
import os
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import MethodType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..messages import require_choice
from .cache import cache_file

Module = TypeVar("Module", bound=nn.Module)
# From inputs, a weight and a bias to the outputs, as `torch.nn.functional.linear`.
Kernel = Callable[[Tensor, Tensor, Tensor | None], Tensor]

# Below these sizes, oneDNN's cost of arranging the weights outweighs its speed.
MIN_ROWS, MIN_WEIGHTS = 64, 2**16
# Without AVX-512, oneDNN falls to a quarter of its rate on wider inputs, at numbers of rows that a quick timing misses.
_MOST_AVX2_WIDTH = 2048
# A near tie goes to the default, so that noise does not decide.
_MIN_GAIN = 1.15
# Long enough for several ticks of Windows' clock.
_TIMING_SECONDS = 0.06


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    # A 1 x 1 convolution is the same product, and torch's public way into oneDNN that copies no tensor.
    # The dilation changes no value. Without it, torch would not use oneDNN on a single thread.
    image = rows.contiguous().view(1, len(rows), 1, -1).permute(0, 3, 1, 2)
    product = nn.functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return product.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


KERNELS: dict[str, Kernel] = {"default": nn.functional.linear, "onednn": _onednn}


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, through the fastest kernel. Gradients pass through it."""
    name = fastest() if _suits_onednn(inputs, weight) else "default"
    return KERNELS[name](inputs, weight, bias)


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    width = inputs.shape[-1]
    if weight.numel() < MIN_WEIGHTS or inputs.numel() < MIN_ROWS * width:
        return False
    if width > _MOST_AVX2_WIDTH and torch.backends.cpu.get_cpu_capability() == "AVX2":
        return False
    is_float32 = inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_float32 and inputs.is_cpu


def speed_up(network: Module) -> Module:
    """Send a network's linear layers through `linear`. Its parameters keep their names, shapes and values."""
    layer: Any
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.forward = MethodType(_linear_forward, layer)  # type: ignore[method-assign]
        elif type(layer).__name__ == "Conv1D":  # GPT-2's linear layer, whose weight is transposed
            # Reorder the weight in memory, unless it is trained: an optimizer's saved state would keep the old order.
            if not layer.weight.requires_grad:
                layer.weight.data = layer.weight.data.T.contiguous().T
            layer.forward = MethodType(_transposed_forward, layer)
    return network


def _linear_forward(layer: nn.Linear, inputs: Tensor) -> Tensor:
    return linear(inputs, layer.weight, layer.bias)


def _transposed_forward(layer: nn.Linear, inputs: Tensor) -> Tensor:
    return linear(inputs, layer.weight.T, layer.bias)


@cache
def fastest() -> str:
    """The kernel to use: the one that EYETOOLS_KERNEL names, or the one that was measured to be fastest."""
    if named := os.environ.get("EYETOOLS_KERNEL"):
        return require_choice("EYETOOLS_KERNEL", named, KERNELS)
    if not torch.backends.mkldnn.is_available():
        return "default"
    file = _choice_file()
    with suppress(OSError, ValueError):
        remembered = file.read_text(encoding="ascii")
        if remembered in KERNELS:
            return remembered
    timings = [rates() for _ in range(3)]
    wins = sum(timing["onednn"] > _MIN_GAIN * timing["default"] for timing in timings)
    choice = "onednn" if wins >= 2 else "default"
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(choice, encoding="ascii")
    return choice


def _choice_file() -> Path:
    """Each machine has its own file, since the nodes of a cluster may share a home folder but not a processor."""
    machine = repr((platform.node(), platform.machine(), torch.__version__, torch.get_num_threads()))
    return cache_file().with_name(f"kernel-{hashlib.sha256(machine.encode()).hexdigest()[:12]}.txt")


def rates(rows: int = 512, width: int = 768, outputs: int = 768) -> dict[str, float]:
    """Each kernel's operations per second of processor time, or 0 if it fails or is not exact."""
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(rows, width, generator=generator, dtype=torch.float32)
    weight = torch.randn(outputs, width, generator=generator, dtype=torch.float32)
    exact = inputs[:8].double() @ weight.double().T
    found = dict.fromkeys(KERNELS, 0.0)
    for name, kernel in KERNELS.items():
        with suppress(RuntimeError):
            error = (kernel(inputs, weight, None)[:8] - exact).abs().max()
            if error < 1e-3:  # float32 errs by about 1e-5 here, and any lower precision by 1e-2 or more
                found[name] = _rate(kernel, inputs, weight)
    return found


@cache
def has_fast_bfloat16() -> bool:
    """Whether bfloat16, which is precise enough for training, clearly outruns every float32 kernel here."""
    if not torch.backends.mkldnn.is_available() or os.environ.get("EYETOOLS_KERNEL"):
        return False
    inputs = torch.ones(512, 768, dtype=torch.bfloat16)
    weight = torch.ones(768, 768, dtype=torch.bfloat16)
    return _rate(nn.functional.linear, inputs, weight) > _MIN_GAIN * max(rates().values())


def _rate(kernel: Kernel, inputs: Tensor, weight: Tensor) -> float:
    kernel(inputs, weight, None)  # the first call sets the kernel up, and is not timed
    start = time.process_time()
    calls, seconds = 0, 0.0
    while seconds < _TIMING_SECONDS:
        kernel(inputs, weight, None)
        calls += 1
        seconds = time.process_time() - start
    return 2 * len(inputs) * weight.numel() * calls / seconds
