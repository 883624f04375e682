"""Surprisal and entropy of words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cache import Arrays
from ..errors import listing
from ..notes import note
from ..runtime import Advance, Runtime
from ..text import Text
from .hub import ModelId

DEFAULT_LM = "openai-community/gpt2"


class WordScores(NamedTuple):
    """A value for each word of a text. Surprisal and entropy are in nats, and missing where nothing precedes."""

    surprisal: np.ndarray
    entropy: np.ndarray
    n_tokens: np.ndarray


def word_scores(
    model: ModelId, texts: Sequence[Text], runtime: Runtime, bos: bool = True, boundary_correction: bool = True
) -> list[WordScores]:
    """Score every word given the words before it in its text. One pass serves every use of these texts."""

    def compute(chunk: list[Text], advance: Advance) -> list[Arrays]:
        from .causal import score_words

        return score_words(model, bos, runtime, chunk, advance)

    unsplit = [Text(text.words, text.context) for text in texts]
    results = runtime.once("surprisal", (model, bos), unsplit, compute, lambda text: len(text.words))
    note_unknown_words(model, texts, results)
    if boundary_correction and not all(result["marked"][0] for result in results):
        note(
            f"The word-boundary correction is off where the script or the tokenizer of {model.name} "
            "marks no word boundaries."
        )
    return [
        WordScores(
            result["plain"] + (result["correction"] if boundary_correction and result["marked"][0] else 0),
            result["entropy"],
            result["n_tokens"],
        )
        for result in results
    ]


def note_unknown_words(model: ModelId, texts: Sequence[Text], results: Sequence[Arrays]) -> None:
    """Say which words a model saw as its unknown token, or not at all."""
    pairs = zip(texts, results, strict=True)
    if unknown := [text.words[n] for text, result in pairs for n in np.flatnonzero(result["unknown"])]:
        note(
            f"{model.name} cannot spell {len(unknown)} of the words ({listing(dict.fromkeys(unknown))}), so its values "
            "for them mean little. If the texts are in another language, choose a model for that language."
        )
