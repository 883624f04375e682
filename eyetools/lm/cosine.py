"""The cosine between a word and the words before it in its sentence (Salicchi and Lenci, 2021)."""

from collections.abc import Sequence

import numpy as np

from ..cache import Arrays
from ..notes import note
from ..runtime import Advance, Runtime
from ..text import Text
from .hub import ModelId
from .sentences import sentences
from .surprisal import note_unknown_words

DEFAULT_BERT = "google-bert/bert-base-cased"


def prefix_cosines(
    model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime, additive: bool = False
) -> list[Arrays]:
    """For each text, words x layers of cosines: under `cls`, and with `additive` under that name too.

    The word's vector comes from the prefix that ends with it. The context's comes from the prefix before:
    its CLS vector, or the sum of its words' vectors. A sentence's first word has no value.
    """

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
