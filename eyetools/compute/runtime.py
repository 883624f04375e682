"""Where and how heavy work runs: the device, the precision, and computing each distinct thing once."""

import hashlib
import os
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache as remembered
from importlib import metadata
from typing import Any, TypeVar

from ..messages import InputError, collect_notes, progress, require_choice, spell
from ..version import __version__
from . import cache, torchrun
from .cache import Arrays

Item = TypeVar("Item", bound=Hashable)
Advance = Callable[[float], Any]  # told what share of the current chunk has just been done

DTYPES = ("float32", "float16", "bfloat16")
# Raise it whenever a change of code changes a cached value.
CACHE_VERSION = 2
# A new version of any of these may change a value too.
_LIBRARIES = ("torch", "transformers", "tokenizers", "wordfreq", "numpy", "peft")
# Work is stored chunk by chunk, which keeps memory flat and lets an interrupted run resume.
CHUNK_SIZE = 3000


@dataclass(frozen=True)
class Runtime:
    """The settings of one call, and the results that call has already computed."""

    device: str = "auto"
    dtype: str = "float32"
    cache: bool = True
    _known: dict[bytes, Arrays] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        require_choice(spell("dtype"), self.dtype, DTYPES)
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(self.device)):
            raise InputError(f"{spell('device')} cannot be {self.device!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
        if self.device not in ("auto", "cpu") and self.device not in (found := devices()):
            raise InputError(
                f"This torch has no device {self.device}; it has {', '.join(found)}. "
                "Leave the device out, or install a build of torch for your GPU (see docs/install.md)."
            )

    def torch_device(self) -> str:
        """The device to use. Under torchrun, each process takes a GPU of its own."""
        device = devices()[0] if self.device == "auto" else self.device
        if torchrun.world_size() == 1 or device not in ("cuda", "mps"):
            return device
        if device == "mps":  # processes cannot talk through it
            return "cpu"
        if (own := f"cuda:{os.environ['LOCAL_RANK']}") not in devices():
            raise InputError("There are more processes than GPUs. Start fewer, or use the device cpu.")
        return own

    def once(
        self,
        label: str,
        settings: tuple[Any, ...],
        items: Sequence[Item],
        compute: Callable[[list[Item], Advance], list[Arrays]],
        size: Callable[[Item], int],
        unit: str = "word",
    ) -> list[Arrays]:
        """A result for each item, from this call's memory, the cache, or `compute`.

        The reprs of `settings` and of an item must hold everything that the item's result depends on. Results
        whose computation gave a note are not stored, so that the next run gives that note too.
        """
        stem = repr((CACHE_VERSION, _versions(), label, self.dtype, settings))
        keys = {item: hashlib.sha256(f"{stem}{item!r}".encode()).digest() for item in dict.fromkeys(items)}

        def work(mine: Sequence[Item]) -> list[Arrays]:
            found = cache.fetch(keys[item] for item in mine) if self.cache else {}
            lacking = [item for item in mine if keys[item] not in found]
            with progress(label, total=sum(map(size, lacking)), unit=unit) as bar, collect_notes() as notes:
                for chunk, weight in _chunks(lacking, size):
                    results = compute(chunk, _advancing(bar, weight))
                    fresh = {keys[item]: result for item, result in zip(chunk, results, strict=True)}
                    if self.cache and not notes:
                        cache.store(fresh)
                    found.update(fresh)
            return [found[keys[item]] for item in mine]

        # Sorted, texts that begin alike fall into one chunk, where they share work.
        if new := sorted((item for item in keys if keys[item] not in self._known), key=repr):
            results = (
                work(new) if torchrun.world_size() == 1 else torchrun.share(new, work, self.torch_device() == "cpu")
            )
            self._known.update(zip((keys[item] for item in new), results, strict=True))
        return [self._known[keys[item]] for item in items]


def devices() -> list[str]:
    """The devices that torch can use here, best first. EYETOOLS_NO_GPU hides all but the CPU."""
    import torch

    if os.environ.get("EYETOOLS_NO_GPU"):
        return ["cpu"]
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    return [*(["cuda"] if gpus else []), *gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


@remembered
def _versions() -> tuple[str, ...]:
    found = (one.version for name in _LIBRARIES for one in metadata.distributions(name=name))
    return (__version__, *found)


def _chunks(items: list[Item], size: Callable[[Item], int]) -> Iterator[tuple[list[Item], int]]:
    start = weight = 0
    for end, item in enumerate(items, 1):
        weight += size(item)
        if weight >= CHUNK_SIZE or end == len(items):
            yield items[start:end], weight
            start, weight = end, 0


def _advancing(bar: Any, weight: int) -> Advance:
    start, done = bar.n, 0.0

    def advance(share: float) -> None:
        nonlocal done
        done += share
        bar.update(start + round(weight * min(done, 1)) - bar.n)

    return advance
