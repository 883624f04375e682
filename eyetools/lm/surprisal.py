"""The surprisal and entropy of words under a causal model."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Text
from ..messages import note
from .loading import ModelId, context_size, load_causal, load_tokenizer
from .tokens import Tokens, end_of_text, note_unknown_words, space_marker, start_token, tokenize, word_count


class WordScores(NamedTuple):
    """A value for each word of a text. Surprisal and entropy are in nats, and missing where nothing precedes."""

    surprisal: np.ndarray
    entropy: np.ndarray
    n_tokens: np.ndarray


class _TokenClasses(NamedTuple):
    """Masks over the vocabulary: tokens that start a word or end the text, and those that do not begin with a space."""

    boundary: np.ndarray
    no_space: np.ndarray


def word_scores(
    model: ModelId, texts: Sequence[Text], runtime: Runtime, bos: bool = True, boundary_correction: bool = True
) -> list[WordScores]:
    """Score every word given the words before it in its text. One pass serves every use of these texts."""
    results = _results(model, texts, runtime, bos)
    note_unknown_words(model.name, texts, results)
    if bos and not all(result["started"][0] for result in results):
        note(f"{model.name} has no start token that it can read, so a text's first word has no surprisal.")
    if boundary_correction and _extent(results) != "full":
        note(
            f"The word-boundary correction is off where the script or the tokenizer of {model.name} "
            "marks no word boundaries."
        )
    scores = []
    for result in results:
        is_corrected = boundary_correction and result["marked"][0]
        correction = result["correction"] if is_corrected else 0
        scores.append(WordScores(result["plain"] + correction, result["entropy"], result["n_tokens"]))
    return scores


def correction_extent(model: ModelId, texts: Sequence[Text], runtime: Runtime, bos: bool = True) -> str:
    """Whether the word-boundary correction applies to all of the texts, some or none: full, partial or off."""
    return _extent(_results(model, texts, runtime, bos))


def _extent(results: Sequence[Arrays]) -> str:
    marked = [result["marked"][0] for result in results]
    if all(marked):
        return "full"
    return "partial" if any(marked) else "off"


def _results(model: ModelId, texts: Sequence[Text], runtime: Runtime, bos: bool) -> list[Arrays]:
    # Labels of sentences change no surprisal, so they are kept out of the cache's keys.
    unlabelled = [Text(text.words, text.context) for text in texts]
    return runtime.once("surprisal", (model, bos), unlabelled, partial(_score, model, bos, runtime), word_count)


def _score(model: ModelId, bos: bool, runtime: Runtime, texts: list[Text], advance: Advance) -> list[Arrays]:
    """For each text, the arrays of `_by_word`, and the facts that notes are given from.

    Those are `unknown` for each word, whether the tokens mark where words begin (`marked`), and whether a start token
    came first (`started`).
    """
    from .next_token import expectations

    network = load_causal(model, runtime.torch_device(), runtime.dtype)
    tokenizer = load_tokenizer(model)
    classes = _token_classes(model, network.get_output_embeddings().weight.shape[0])
    start = start_token(tokenizer) if bos else None
    tokenized = [tokenize(tokenizer, text) for text in texts]
    sequences = [tokens.ids if start is None else (start, *tokens.ids) for tokens in tokenized]
    rows_by_text = expectations(network, sequences, np.stack(classes), context_size(network, tokenizer), advance)

    marks_spaces = space_marker(tokenizer) is not None
    results = []
    for text, tokens, rows in zip(texts, tokenized, rows_by_text, strict=True):
        if start is None:  # nothing predicts the first token, so it gets a row of missing values
            rows = np.vstack([np.full((1, rows.shape[1]), np.nan), rows])
        result = _by_word(tokens, rows, classes)
        result["marked"] = np.array([marks_spaces and text.spaced])
        result["started"] = np.array([start is not None])
        result["unknown"] = tokens.unknown(tokenizer)
        results.append(result)
    return results


def _by_word(tokens: Tokens, rows: np.ndarray, classes: _TokenClasses) -> Arrays:
    """Each word's plain surprisal, boundary correction and entropy, in nats, and its number of tokens.

    Row t of `rows` is about the distribution from which token t is drawn.
    """
    log_probability, entropy, log_boundary, log_no_space = rows.T
    starts, stops = tokens.edges[:-1], tokens.edges[1:]
    is_scored = np.isfinite(entropy[starts]) & ((stops > starts) | tokens.absorbed)
    plain = -tokens.word_sums(np.nan_to_num(log_probability[:-1]))

    # Pimentel and Meister (2024). A text's first word has no space before it, unless the tokenizer adds one.
    first_tokens = np.array([*tokens.ids, 0])[starts]  # the 0 stands in for a last word that has no token
    before = np.where(classes.boundary[first_tokens], log_boundary[starts], log_no_space[starts])
    # There is no boundary before attached punctuation, so that it and its word add up to the two as one word.
    before = np.where(tokens.attached[:-1], 0, before)
    after = np.where(tokens.attached[1:], 0, log_boundary[stops])
    with np.errstate(invalid="ignore"):  # a tokenizer that marks no boundaries gives them no probability
        correction = before - after
    return {
        "plain": np.where(is_scored, plain, np.nan),
        "correction": correction,
        "entropy": entropy[starts],
        "n_tokens": stops - starts,
    }


@lru_cache(maxsize=4)
def _token_classes(model: ModelId, vocabulary_size: int) -> _TokenClasses:
    tokenizer = load_tokenizer(model)
    marker = space_marker(tokenizer)
    has_space = np.zeros(vocabulary_size, dtype=bool)
    if marker:
        for token, token_id in tokenizer.get_vocab().items():
            if token.startswith(marker) and token_id < vocabulary_size:
                has_space[token_id] = True
    end_tokens = [tokenizer.eos_token_id]
    if not model.legacy:
        end_tokens.append(end_of_text(tokenizer))
    ends_text = np.isin(np.arange(vocabulary_size), [token for token in end_tokens if token is not None])
    return _TokenClasses(boundary=has_space | ends_text, no_space=~has_space)
