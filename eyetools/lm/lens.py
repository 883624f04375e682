"""The logit lens: what a causal model would predict from an earlier layer, through its own final norm and head."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..messages import InputError, spell
from .batching import inference

if TYPE_CHECKING:
    from transformers import PreTrainedModel

# What architectures call the steps between their last block and their head, in the order in which they run.
_FINAL_STEPS = ("ln_f", "norm", "norm_f", "final_layer_norm", "final_layernorm", "final_norm", "project_out")


class Lens:
    """Reads some `layers` of a network that has `n_layers`. Layer 0 is the embeddings, and layer k leaves block k.

    transformers does not say where a network's blocks and final norm are, so they are found by their number and names.
    The lens is then tried on the last layer, and refused unless it gives the network's own logits.
    """

    def __init__(self, network: PreTrainedModel, name: str, layers: Collection[int], n_layers: int) -> None:
        self.network = network
        self.layers = list(layers)
        self.n_layers = n_layers
        self.blocks, self.final_steps = _anatomy(network, n_layers)
        if not self.blocks or not self._reproduces_logits():
            raise InputError(
                f"The earlier layers of {name} cannot be read, because of how it gets from its last layer to its "
                f"predictions. Leave out {spell('lm_layer')}, or use another model."
            )

    @contextmanager
    def recording(self, layers: Collection[int] | None = None) -> Iterator[dict[int, Tensor]]:
        """Gather each layer's states, as tokens x width, from the pass that runs inside the block."""
        states: dict[int, Tensor] = {}

        def keep(layer: int, hidden: Tensor) -> None:
            states[layer] = hidden.flatten(0, 1).clone()  # some blocks change their input in place

        def keep_embeddings(block: nn.Module, args: tuple, keywords: dict) -> None:
            keep(0, args[0] if args else keywords["hidden_states"])

        def keep_output(layer: int, block: nn.Module, args: tuple, output: Tensor | tuple) -> None:
            keep(layer, output if isinstance(output, Tensor) else output[0])

        with ExitStack() as hooks:
            for layer in self.layers if layers is None else layers:
                if layer == 0:
                    hook = self.blocks[0].register_forward_pre_hook(keep_embeddings, with_kwargs=True)
                else:
                    hook = self.blocks[layer - 1].register_forward_hook(partial(keep_output, layer))
                hooks.callback(hook.remove)
            yield states

    def normed(self, states: Tensor) -> Tensor:
        """A layer's states as the head takes them."""
        for step in self.final_steps:
            states = step(states)
        return states

    def logits(self, states: Tensor) -> Tensor:
        """A layer's logits, tokens x vocabulary."""
        config = self.network.config.get_text_config()
        logits = self.network.get_output_embeddings()(self.normed(states).to(self.network.dtype))
        if scale := getattr(config, "logit_scale", None):  # Cohere
            logits = logits * scale
        if divisor := getattr(config, "logits_scaling", None):  # Granite
            logits = logits / divisor
        if cap := getattr(config, "final_logit_softcapping", None):  # Gemma
            logits = (logits / cap).tanh() * cap
        return logits

    def _reproduces_logits(self) -> bool:
        ids = torch.tensor([[5, 6], [7, 8]], device=self.network.device)
        with inference(self.network.device), self.recording([self.n_layers]) as states:
            own = self.network(input_ids=ids, attention_mask=torch.ones_like(ids)).logits.flatten(0, 1).float()
            try:
                read = self.logits(states[self.n_layers]).float()
            except (KeyError, RuntimeError):  # the blocks did not run, or their states do not fit the head
                return False
        tolerance = 1e-4 if self.network.dtype == torch.float32 else 2e-2
        return read.shape == own.shape and bool((read - own).abs().max() <= tolerance * own.abs().max())


def _anatomy(network: PreTrainedModel, n_layers: int) -> tuple[list[nn.Module], list[nn.Module]]:
    """The network's blocks, and the steps between the last of them and the head. Both are empty if not found."""
    for module in network.get_decoder().modules():
        children = dict(module.named_children())
        for child in children.values():
            if isinstance(child, nn.ModuleList) and len(child) == n_layers:
                return list(child), [children[name] for name in _FINAL_STEPS if name in children]
    return [], []
