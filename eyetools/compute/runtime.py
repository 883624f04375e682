"""Where and how heavy work runs: the device, the precision, and computing each distinct thing once."""

import functools
import hashlib
import os
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import TYPE_CHECKING, TypeVar

from ..messages import InputError, progress, require_choice, spell
from ..version import __version__
from . import cache, torchrun
from .cache import Arrays

if TYPE_CHECKING:
    from tqdm import tqdm

Item = TypeVar("Item", bound=Hashable)
# A computation calls this with the share of its chunk that it has just finished, which moves the progress bar.
Advance = Callable[[float], object]

DTYPES = ("float32", "float16", "bfloat16")
# Raise it whenever a change of code changes a cached value.
CACHE_VERSION = 2
# A new version of any of these may change a value too.
_LIBRARIES = ("torch", "transformers", "tokenizers", "wordfreq", "numpy", "peft")
# Work is stored chunk by chunk, which keeps memory flat and lets an interrupted run resume.
CHUNK_SIZE = 3000


@dataclass(frozen=True)
class Runtime:
    """The settings of one call, and the results that this call has already computed."""

    device: str = "auto"
    dtype: str = "float32"
    cache: bool = True
    _results: dict[bytes, Arrays] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_choice(spell("dtype"), self.dtype, DTYPES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(self.device)):
            raise InputError(f"{spell('device')} cannot be {self.device!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
        if self.device in ("auto", "cpu"):  # these always exist, so torch need not be loaded to check
            return
        available = devices()
        if self.device not in available:
            raise InputError(
                f"This torch has no device {self.device}; it has {', '.join(available)}. "
                "Leave the device out, or install a build of torch for your GPU (see docs/install.md)."
            )

    def torch_device(self) -> str:
        """The device to use. Under torchrun, each process takes a GPU of its own."""
        device = devices()[0] if self.device == "auto" else self.device
        if torchrun.world_size() == 1 or device not in ("cuda", "mps"):
            return device
        if device == "mps":  # processes cannot exchange results through MPS
            return "cpu"
        gpu = f"cuda:{os.environ['LOCAL_RANK']}"
        if gpu not in devices():
            raise InputError("There are more processes than GPUs. Start fewer, or use the device cpu.")
        return gpu

    def once(
        self,
        label: str,
        settings: tuple[object, ...],
        items: Sequence[Item],
        compute: Callable[[list[Item], Advance], list[Arrays]],
        size: Callable[[Item], int],
        unit: str = "word",
    ) -> list[Arrays]:
        """A result for each item, from this call's memory, from the cache, or from `compute`.

        The reprs of `settings` and of an item must hold everything that the item's result depends on.

        Every result is cached, and a later run may not call `compute` at all. So `compute` puts whatever the user
        should hear of into its result, such as which words were unknown, and the caller gives the note from that.
        """
        stem = repr((CACHE_VERSION, _versions(), label, self.dtype, settings))
        keys = {item: hashlib.sha256(f"{stem}{item!r}".encode()).digest() for item in dict.fromkeys(items)}

        def fetch_or_compute(assigned: Sequence[Item]) -> list[Arrays]:
            found = cache.fetch(keys[item] for item in assigned) if self.cache else {}
            lacking = [item for item in assigned if keys[item] not in found]
            can_store = self.cache
            with progress(label, total=sum(map(size, lacking)), unit=unit) as bar:
                for chunk, chunk_size in _chunks(lacking, size):
                    results = compute(chunk, _advancing(bar, chunk_size))
                    computed = {keys[item]: result for item, result in zip(chunk, results, strict=True)}
                    found.update(computed)
                    if can_store:  # after one failure, stop trying: a locked file takes a minute to fail
                        can_store = cache.store(computed)
            return [found[keys[item]] for item in assigned]

        # Sorting puts texts that begin alike into one chunk, where they share work.
        new = sorted((item for item in keys if keys[item] not in self._results), key=repr)
        if new:
            for item, result in zip(new, self._across_processes(new, fetch_or_compute), strict=True):
                self._results[keys[item]] = result
        return [self._results[keys[item]] for item in items]

    def _across_processes(self, items: list[Item], work: Callable[[Sequence[Item]], list[Arrays]]) -> list[Arrays]:
        if torchrun.world_size() == 1:
            return work(items)
        return torchrun.share(items, work, cpu=self.torch_device() == "cpu")


def devices() -> list[str]:
    """The devices that torch can use here, best first. EYETOOLS_NO_GPU hides all but the CPU."""
    import torch

    if os.environ.get("EYETOOLS_NO_GPU"):
        return ["cpu"]
    found = []
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if n_gpus:
        found.append("cuda")
        found.extend(f"cuda:{number}" for number in range(n_gpus))
    if torch.backends.mps.is_available():
        found.append("mps")
    return [*found, "cpu"]


@functools.cache
def _versions() -> tuple[str, ...]:
    """The versions of eyetools and of those of `_LIBRARIES` that are installed."""
    versions = [__version__]
    for name in _LIBRARIES:
        versions.extend(distribution.version for distribution in metadata.distributions(name=name))
    return tuple(versions)


def _chunks(items: list[Item], size: Callable[[Item], int]) -> Iterator[tuple[list[Item], int]]:
    """Runs of items whose sizes add up to about `CHUNK_SIZE`, each with that sum."""
    chunk: list[Item] = []
    chunk_size = 0
    for item in items:
        chunk.append(item)
        chunk_size += size(item)
        if chunk_size >= CHUNK_SIZE:
            yield chunk, chunk_size
            chunk, chunk_size = [], 0
    if chunk:
        yield chunk, chunk_size


def _advancing(bar: "tqdm", chunk_size: int) -> Advance:
    """The function by which the computation of one chunk moves the bar."""
    start, done = bar.n, 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share
        position = start + round(chunk_size * min(done, 1))
        bar.update(position - bar.n)

    return advance
