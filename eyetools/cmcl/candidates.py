"""The paper's features for a list of sentences."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ..arguments import require_known
from ..lm import chosen_layer, layer_count, locate
from ..runtime import Runtime
from ..text import Text
from ..wordfeatures import FEATURES, WordFeatures, WordOptions, word_features

_ENCODER_COSINES = ("cosine", "cosine_additive")


def every_layer(sentences: Sequence[Text], add: Sequence[str], options: WordOptions, runtime: Runtime) -> WordFeatures:
    """The features at all layers. Both contexts are always computed, so that every command shares one cached pass."""
    require_known("feature", add, FEATURES)
    both = _ENCODER_COSINES if set(add) & set(_ENCODER_COSINES) else ()
    texts = {str(number): sentence for number, sentence in enumerate(sentences)}
    table, models = word_features(texts, [*add, *both], replace(options, layer="all"), runtime)
    asked = [name for name in table if name.partition("_layer")[0] in add]
    return WordFeatures(table[asked].reset_index(drop=True), models)


def one_layer(sentences: Sequence[Text], add: Sequence[str], options: WordOptions, runtime: Runtime) -> pd.DataFrame:
    """A column for each feature: the encoder's cosines at the chosen layer, the causal model's at its last."""
    layers = {}
    if set(add) & set(_ENCODER_COSINES):
        layers = dict.fromkeys(_ENCODER_COSINES, chosen_layer(locate(options.bert), options.layer))
    if "lm_cosine" in add:
        layers["lm_cosine"] = layer_count(locate(options.lm))
    table = every_layer(sentences, add, options, runtime).table
    columns = {name: table[f"{name}_layer{layers[name]}" if name in layers else name] for name in add}
    return pd.DataFrame(columns, index=range(sum(len(sentence.words) for sentence in sentences)))
