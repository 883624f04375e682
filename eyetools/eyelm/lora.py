"""Low-rank adapters on a decoder's queries and values, for the mode `lora`."""

from typing import Any

from torch import Tensor, nn

from ..messages import InputError
from .config import Config

_SEPARATE_PROJECTIONS = ["q_proj", "v_proj"]
# In these models one matrix makes the queries, the keys and the values, and its layout is known.
_FUSED_MODELS = ("gpt2", "gpt_neox", "bloom")
_FUSED_PROJECTIONS = ("c_attn", "query_key_value")


def add_adapters(decoder: Any, config: Config) -> None:
    """Put trainable adapters into a transformers model."""
    from peft import LoraConfig, inject_adapter_in_model

    projections = _projections(decoder)
    if not projections:
        raise InputError(f"The query and value projections of {config.lm} were not found. Use the mode full or frozen.")
    is_gpt2_layout = projections == ["c_attn"]
    settings = LoraConfig(
        r=config.lora_rank, lora_alpha=2 * config.lora_rank, target_modules=projections, fan_in_fan_out=is_gpt2_layout
    )
    inject_adapter_in_model(settings, decoder)
    if projections != _SEPARATE_PROJECTIONS:
        # The fused matrix's output is split in thirds in GPT-2, and in thirds of each head in the others.
        _leave_keys_unchanged(decoder, groups=1 if is_gpt2_layout else decoder.config.num_attention_heads)


def _projections(decoder: Any) -> list[str]:
    """The names of the layers that make the queries and the values. There are none for an unknown architecture."""
    layers = {name.rpartition(".")[2] for name, _ in decoder.named_modules()}
    if layers.issuperset(_SEPARATE_PROJECTIONS):
        return _SEPARATE_PROJECTIONS
    if decoder.config.model_type in _FUSED_MODELS:
        return [name for name in _FUSED_PROJECTIONS if name in layers]
    return []


def _leave_keys_unchanged(decoder: nn.Module, groups: int) -> None:
    """Hold the keys' part of each adapter's output at zero."""

    def without_keys(module: nn.Module, inputs: object, update: Tensor) -> Tensor:
        query_key_value = update.unflatten(-1, (groups, 3, -1))
        return (query_key_value * update.new_tensor([[1], [0], [1]])).flatten(-3)

    for name, module in decoder.named_modules():
        if name.endswith("lora_B.default"):
            module.register_forward_hook(without_keys)
