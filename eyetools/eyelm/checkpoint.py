"""The state of a training run, kept so that it can resume after a kill."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..errors import InputError
from ..notes import note
from ..tables import replacing
from .network import Network


@dataclass
class Progress:
    """How far a run has come, and its best weights so far."""

    step: int = 0
    seconds: float = 0
    validation: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def learnt_weights(network: Network) -> dict[str, Tensor]:
    """A copy of what training changes. A frozen language model is named by the config instead."""
    learnt = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    learnt_too = dict(network.named_buffers(recurse=False))
    return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in (learnt | learnt_too).items()}


def save_checkpoint(
    file: Path, run: str, network: Network, optimizer: torch.optim.Optimizer, progress: Progress
) -> None:
    """Write the whole state at once. `run` is a digest of the data and the settings."""
    groups: dict[Any, dict[str, Tensor]] = {"now": learnt_weights(network), "best": progress.best}
    groups |= optimizer.state_dict()["state"]
    tensors = {f"{group}/{name}": value.cpu() for group, values in groups.items() for name, value in values.items()}
    about = {"step": progress.step, "seconds": progress.seconds, "validation": progress.validation}
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as scratch:
        save_file(tensors, scratch, {"run": run, "progress": json.dumps(about)})


def resume(file: Path, run: str, network: Network, optimizer: torch.optim.Optimizer) -> Progress:
    """Restore the network and the optimizer from a checkpoint of this very run, if there is one."""
    if not file.exists():
        return Progress()
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(file, "pt") as saved:
            about = saved.metadata() or {}
            if about.get("run") != run:
                raise InputError(
                    f"{file} is an unfinished training on other data or settings. Repeat that command to resume it, "
                    "choose another folder, or delete the file."
                )
            for key in saved.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = saved.get_tensor(key).clone()
    except SafetensorError:
        note(f"{file} is damaged, so training starts afresh.")
        return Progress()
    network.load_state_dict(groups.pop("now"), strict=False)
    progress = Progress(**json.loads(about["progress"]), best=groups.pop("best", {}))
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(n): state for n, state in groups.items()}})
    note(f"Training resumes at step {progress.step}, from {file}.")
    return progress
