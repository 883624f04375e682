"""The cosine between a word and the sum of the words before it in its sentence."""

from collections.abc import Sequence

import numpy as np

from ..cache import Arrays
from ..runtime import Advance, Runtime
from ..text import Text
from .hub import ModelId
from .sentences import sentences


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine along the last axis; missing where a vector is missing or zero."""
    with np.errstate(invalid="ignore"):
        norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
        return (first * second).sum(axis=-1, dtype=np.float64) / norms


def additive_cosines(vectors: np.ndarray) -> np.ndarray:
    """Each vector's cosine with the sum of those before it. Missing where either is zero.

    >>> additive_cosines(np.array([[3.0, 0], [0, 4], [0, 0], [1, 0]])).tolist()
    [nan, 0.0, nan, 0.6]
    """
    vectors = vectors.astype(np.float64)
    return cosine(vectors, np.concatenate([np.zeros_like(vectors[:1]), np.cumsum(vectors[:-1], axis=0)]))


def whole_sentences(texts: Sequence[Text]) -> list[tuple[Text, int]]:
    """Every sentence of the texts with its context as words, and how many of its words are context."""
    return [
        (Text((*sentence.context.split(), *sentence.words)), len(sentence.context.split()))
        for text in texts
        for sentence in sentences(text)
    ]


def causal_cosines(model: ModelId, texts: Sequence[Text], layers: Sequence[int], runtime: Runtime) -> np.ndarray:
    """Words x layers, text after text. A decoder cannot look ahead, so one pass serves all of a sentence's prefixes."""

    def compute(chunk: list[Text], advance: Advance) -> list[Arrays]:
        from .loading import load_causal, load_tokenizer
        from .states import word_states

        network = load_causal(model, runtime.torch_device(), runtime.dtype)
        states = word_states(network, load_tokenizer(model), chunk, layers, causal=True, advance=advance)
        return [{"additive": additive_cosines(vectors)} for vectors in states]

    parts = whole_sentences(texts)
    every = [sentence for sentence, _ in parts]
    results = runtime.once("lm_cosine", (model, tuple(layers)), every, compute, lambda text: len(text.words))
    return np.concatenate([result["additive"][lead:] for result, (_, lead) in zip(results, parts, strict=True)])
