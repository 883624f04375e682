"""The table of networks by name: how each is built, and how it is trained by default."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from ..compute.memory import needing_memory
from ..messages import InputError
from .compact import CompactNetwork
from .compact1 import Format1Network
from .config import Config
from .network import ScanpathNetwork, seeded
from .schedule import Schedule


class NetworkKind(NamedTuple):
    """A row of the table. `fine_tuning` is the schedule for going on from a trained model, where that differs."""

    build: Callable[[Config], ScanpathNetwork]
    schedule: Schedule
    fine_tuning: Schedule | None = None


def _decoder(config: Config) -> ScanpathNetwork:
    from .decoder import DecoderNetwork  # it imports transformers, which takes seconds

    return DecoderNetwork(config)


# Appendix A.2 of the paper; the rest are the defaults of the Trainer that it used.
_PAPER = Schedule(learning_rate=5e-4, epochs=10, batch_size=16, warmup_steps=100, weight_decay=0)

NETWORKS = {
    "compact": NetworkKind(
        CompactNetwork,
        Schedule(8e-3, epochs=8, batch_size=None, warmup_steps=20, weight_decay=0.15, batch_fixations=3072),
        fine_tuning=Schedule(1e-3, epochs=3, batch_size=None, warmup_steps=10, weight_decay=0.05, batch_fixations=2048),
    ),
    "full": NetworkKind(_decoder, _PAPER),
    "frozen": NetworkKind(_decoder, _PAPER),
    "lora": NetworkKind(_decoder, replace(_PAPER, learning_rate=1e-4, epochs=3, batch_size=1)),
    # Not a mode: only a stored model has this network. Its schedule is for fine-tuning such a model.
    "compact-1": NetworkKind(
        Format1Network,
        Schedule(4e-3, epochs=16, batch_size=None, warmup_steps=30, weight_decay=1.0, detail_weight=1.0),
    ),
}


def default_schedule(config: Config, fine_tune: bool = False) -> Schedule:
    """The schedule of a config's network, before the user's options."""
    kind = NETWORKS[config.network_name]
    return kind.fine_tuning if fine_tune and kind.fine_tuning else kind.schedule


def build_network(config: Config, device: str, weights: bytes | None = None, seed: int = 0) -> ScanpathNetwork:
    """The network that a config describes: with saved weights, or else initialised from the seed."""
    with seeded(seed, torch.device("cpu")):
        network = NETWORKS[config.network_name].build(config)
    if weights is not None:
        _load_weights(network, weights)
    with needing_memory("in loading EyeLM", "Use a smaller model"):
        return network.to(device).eval()


def _load_weights(network: ScanpathNetwork, weights: bytes) -> None:
    """Load the learnt weights. Those of a frozen language model are not among them."""
    damaged = InputError("The EyeLM model is damaged: its weights do not fit its config. Copy or train it again.")
    try:
        tensors = load(weights)
        unexpected = network.load_state_dict(tensors, strict=False).unexpected_keys
    except (SafetensorError, RuntimeError) as error:
        raise damaged from error
    learnt = {name for name, weight in network.named_parameters() if weight.requires_grad}
    if unexpected or not learnt.issubset(tensors):
        raise damaged
