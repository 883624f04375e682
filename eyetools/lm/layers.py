"""Which layer of a model is meant."""

from typing import Any

from ..arguments import whole_number
from ..errors import InputError
from .hub import ModelId


def layer_count(model: ModelId) -> int:
    """How many layers the model has above its embeddings, which are layer 0."""
    config = model.config()
    if count := next((config[key] for key in ("num_hidden_layers", "n_layers", "n_layer") if key in config), None):
        return count
    raise InputError(f"{model.name} does not say how many layers it has. Use a model like bert-base-cased.")


def chosen_layer(model: ModelId, asked: Any) -> int:
    """The layer asked for, checked. By default it is at the CMCL paper's depth: 22 of 24, which is 11 of 12."""
    count = layer_count(model)
    layer = max(1, count * 11 // 12) if asked is None else whole_number("layer", asked)
    if layer > count:
        raise InputError(f"{model.name} has no layer {layer}. Choose one from 0 to {count}.")
    return layer
