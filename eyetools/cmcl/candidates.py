"""The paper's features for a list of sentences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..errors import InputError, nearest, whole_number
from ..lm import default_layer, locate
from ..lm.cosine import layer_count
from ..runtime import Runtime
from ..text import Text
from ..wordfeatures import FEATURES, WordFeatures, WordOptions, word_features

_ENCODER_COSINES = ("cosine", "cosine_additive")


def check_features(add: Sequence[str]) -> None:
    """Refuse a name that is not a feature."""
    for name in add:
        if name not in FEATURES:
            raise InputError(
                f"There is no feature {name}. {nearest(name, FEATURES)} Name a column of your own as extra."
            )


def every_layer(sentences: Sequence[Text], add: Sequence[str], options: WordOptions, runtime: Runtime) -> WordFeatures:
    """The features at all layers. Both contexts are always computed, so that every command shares one cached pass."""
    check_features(add)
    both = _ENCODER_COSINES if set(add) & set(_ENCODER_COSINES) else ()
    texts = {str(number): sentence for number, sentence in enumerate(sentences)}
    table, models = word_features(texts, [*add, *both], replace(options, layer="all"), runtime)
    asked = [name for name in table if name.partition("_layer")[0] in add]
    return WordFeatures(table[asked].reset_index(drop=True), models)


def one_layer(sentences: Sequence[Text], add: Sequence[str], options: WordOptions, runtime: Runtime) -> pd.DataFrame:
    """A column for each feature: the encoder's cosines at the chosen layer, the causal model's at its last."""
    layers = {}
    if set(add) & set(_ENCODER_COSINES):
        layers = dict.fromkeys(_ENCODER_COSINES, encoder_layer(options))
    if "lm_cosine" in add:
        layers["lm_cosine"] = layer_count(locate(options.lm))
    table = every_layer(sentences, add, options, runtime).table
    columns = {name: table[f"{name}_layer{layers[name]}" if name in layers else name] for name in add}
    return pd.DataFrame(columns, index=range(sum(len(sentence.words) for sentence in sentences)))


def encoder_layer(options: WordOptions) -> int:
    """The layer that the options ask for, checked."""
    model = locate(options.bert)
    asked: Any = options.layer
    layer = default_layer(model) if asked is None else whole_number("layer", asked)
    if layer > layer_count(model):
        raise InputError(f"{model.name} has no layer {layer}. Choose one from 0 to {layer_count(model)}.")
    return layer
