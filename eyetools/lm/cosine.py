"""The cosine between a word and the words before it in its sentence (Salicchi and Lenci, 2021)."""

from collections.abc import Sequence

import numpy as np

from ..cache import Arrays
from ..errors import InputError
from ..notes import note
from ..runtime import Advance, Runtime
from ..text import Text
from .hub import ModelId
from .sentences import sentences
from .surprisal import note_unknown_words

DEFAULT_BERT = "google-bert/bert-base-cased"


def layer_count(model: ModelId) -> int:
    """How many layers the model has above its embeddings, which are layer 0."""
    config = model.config()
    if count := next((config[key] for key in ("num_hidden_layers", "n_layers", "n_layer") if key in config), None):
        return count
    raise InputError(f"{model.name} does not say how many layers it has. Use a model like bert-base-cased.")


def default_layer(model: ModelId) -> int:
    """The paper's depth: layer 22 of 24, which is 11 of 12."""
    return max(1, layer_count(model) * 11 // 12)


def prefix_cosines(
    model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime, additive: bool = False
) -> list[Arrays]:
    """For each text, words x layers of cosines: under `cls`, and with `additive` under that name too.

    The word's vector comes from the prefix that ends with it. The context's comes from the prefix before:
    its CLS vector, or the sum of its words' vectors. A sentence's first word has no value.
    """
    if max(layers) > layer_count(model):
        raise InputError(f"{model.name} has no layer {max(layers)}. Choose one from 0 to {layer_count(model)}.")

    def compute(chunk: list[Text], advance: Advance) -> list[Arrays]:
        from .prefixes import sentence_cosines

        return sentence_cosines(model, tuple(layers), additive, runtime, chunk, advance)

    split = [sentences(text) for text in texts]
    every = [sentence for parts in split for sentence in parts]
    results = runtime.once("cosine", (model, tuple(layers), additive), every, compute, lambda text: len(text.words))
    note_unknown_words(model, every, results)
    note_cut_words(model, "cosine", results)
    by_sentence = dict(zip(every, results, strict=True))
    kinds = ("cls", "additive") if additive else ("cls",)
    return [{kind: np.concatenate([by_sentence[part][kind] for part in parts]) for kind in kinds} for parts in split]


def note_cut_words(model: ModelId, feature: str, results: Sequence[Arrays]) -> None:
    """Say how many words had a prefix that was longer than the model's context."""
    if cut := sum(int(result["cut"].sum()) for result in results):
        note(
            f"{cut} words lie further into their sentence than {model.name} can see, so their {feature} uses the "
            "nearest words that fit. A sentence_index column says where sentences begin."
        )
