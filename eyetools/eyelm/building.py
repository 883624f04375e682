"""Making a network: new, or from saved weights."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from ..errors import InputError
from .checkpoint import learnt_weights
from .compact import CompactNetwork
from .config import Config
from .network import Network


def new_network(config: Config, seed: int, device: str) -> Network:
    """An untrained network."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if config.mode == "compact":
            return CompactNetwork(config).to(device)
        from .decoder import DecoderNetwork

        return DecoderNetwork(config).to(device)


def weights_of(network: Network) -> bytes:
    """What has been learnt, as safetensors."""
    return save(learnt_weights(network))


def restored_network(config: Config, weights: bytes, device: str) -> Network:
    """The network that `weights_of` was called on."""
    network = new_network(config, 0, "cpu")
    try:
        tensors = load(weights)
        expected = {name for name, weight in network.named_parameters() if weight.requires_grad}
        if network.load_state_dict(tensors, strict=False).unexpected_keys or expected - tensors.keys():
            raise RuntimeError("other weights")
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            "The EyeLM model is damaged: its weights do not fit its config. Copy or train it again."
        ) from error
    return network.to(device).eval()
