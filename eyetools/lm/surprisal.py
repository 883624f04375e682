"""The surprisal and entropy of words under a causal model."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Text
from ..messages import note
from .contexts import Excerpts, first_tokens
from .loading import ModelId, context_size, layer_count, load_causal, load_tokenizer
from .tokens import Tokens, end_of_text, note_unknown_words, space_marker, start_token, tokenize, word_count


class Sweep(NamedTuple):
    """The ways of predicting a word: from each number of words before it, at each layer.

    A context of None is the whole text so far. With `layers` of None, the model's own output is read.
    """

    contexts: tuple[int | None, ...] = (None,)
    layers: tuple[int, ...] | None = None

    def settings(self) -> list[tuple[int | None, int | None]]:
        """Each context with each layer, in the order of the results."""
        return list(product(self.contexts, self.layers or [None]))


PLAIN = Sweep()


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
    return swept_scores(model, texts, runtime, PLAIN, bos, boundary_correction)[0]


def swept_scores(
    model: ModelId, texts: Sequence[Text], runtime: Runtime, sweep: Sweep, bos: bool, boundary_correction: bool
) -> list[list[WordScores]]:
    """For each of the sweep's settings, the scores of each text."""
    results = _results(model, texts, runtime, sweep, bos)
    note_unknown_words(model.name, texts, results)
    if bos and not all(result["started"][0] for result in results):
        note(f"{model.name} has no start token that it can read, so a text's first word has no surprisal.")
    if boundary_correction and _extent(results) != "full":
        note(
            f"The word-boundary correction is off where the script or the tokenizer of {model.name} "
            "marks no word boundaries."
        )
    scores: list[list[WordScores]] = [[] for _ in sweep.settings()]
    for result in results:
        is_corrected = boundary_correction and result["marked"][0]
        surprisals = result["plain"] + (result["correction"] if is_corrected else 0)
        for of_setting, surprisal, entropy in zip(scores, surprisals, result["entropy"], strict=True):
            of_setting.append(WordScores(surprisal, entropy, result["n_tokens"]))
    return scores


def correction_extent(model: ModelId, texts: Sequence[Text], runtime: Runtime, sweep: Sweep, bos: bool) -> str:
    """Whether the word-boundary correction applies to all of the texts, some or none: full, partial or off."""
    return _extent(_results(model, texts, runtime, sweep, bos))


def _extent(results: Sequence[Arrays]) -> str:
    marked = [result["marked"][0] for result in results]
    if all(marked):
        return "full"
    return "partial" if any(marked) else "off"


def _results(model: ModelId, texts: Sequence[Text], runtime: Runtime, sweep: Sweep, bos: bool) -> list[Arrays]:
    # Labels of sentences change no surprisal, so they are kept out of the cache's keys.
    unlabelled = [Text(text.words, text.context) for text in texts]
    score = partial(_score, model, sweep, bos, runtime)
    return runtime.once("surprisal", (model, sweep, bos), unlabelled, score, word_count)


def _score(
    model: ModelId, sweep: Sweep, bos: bool, runtime: Runtime, texts: list[Text], advance: Advance
) -> list[Arrays]:
    """For each text, the arrays of `_by_word` as settings x words, `n_tokens`, and the facts that notes are given from.

    Those are `unknown` for each word, whether the tokens mark where words begin (`marked`), and whether a start token
    came first (`started`).
    """
    from .lens import Lens
    from .next_token import Query, expectations

    network = load_causal(model, runtime.torch_device(), runtime.dtype)
    lens = Lens(network, model.name, sweep.layers, layer_count(model)) if sweep.layers else None
    tokenizer = load_tokenizer(model)
    classes = _token_classes(model, network.get_output_embeddings().weight.shape[0])
    start = start_token(tokenizer) if bos else None
    tokenized = [tokenize(tokenizer, text) for text in texts]
    excerpts_by_text = []
    for text, tokens in zip(texts, tokenized, strict=True):
        excerpts_by_text.append(Excerpts(tokens, first_tokens(tokenizer, text, tokens, sweep.contexts), start))
    queries = [Query(*query) for excerpts in excerpts_by_text for query in excerpts.queries()]
    answers = iter(expectations(network, queries, np.stack(classes), context_size(network, tokenizer), advance, lens))

    marks_spaces = space_marker(tokenizer) is not None
    results = []
    for text, tokens, excerpts in zip(texts, tokenized, excerpts_by_text, strict=True):
        rows, rows_before = excerpts.joined(list(islice(answers, len(excerpts))))
        by_setting = []
        for row_before, layer in product(rows_before, range(rows.shape[1])):
            by_setting.append(_by_word(tokens, rows[:, layer], row_before, classes))
        result = {name: np.stack([arrays[name] for arrays in by_setting]) for name in by_setting[0]}
        result["n_tokens"] = np.diff(tokens.edges)
        result["marked"] = np.array([marks_spaces and text.spaced])
        result["started"] = np.array([start is not None])
        result["unknown"] = tokens.unknown(tokenizer)
        results.append(result)
    return results


def _by_word(tokens: Tokens, rows: np.ndarray, row_before: np.ndarray, classes: _TokenClasses) -> Arrays:
    """Each word's plain surprisal, boundary correction and entropy, in nats.

    A word's `row_before` is about the distribution from which its first token is drawn. The rows of its other tokens
    follow, and then the row of the distribution after the word.
    """
    log_probability, entropy, log_boundary, log_no_space = rows.T
    n_tokens = np.diff(tokens.edges)
    row_after = row_before + n_tokens
    is_scored = np.isfinite(entropy[row_before]) & ((n_tokens > 0) | tokens.absorbed)
    totals = np.concatenate([[0], np.cumsum(np.nan_to_num(log_probability))])
    plain = totals[row_before] - totals[row_after]

    # Pimentel and Meister (2024). A text's first word has no space before it, unless the tokenizer adds one.
    first_ids = np.array([*tokens.ids, 0])[tokens.edges[:-1]]  # the 0 stands in for a last word that has no token
    before = np.where(classes.boundary[first_ids], log_boundary[row_before], log_no_space[row_before])
    # There is no boundary before attached punctuation, so that it and its word add up to the two as one word.
    before = np.where(tokens.attached[:-1], 0, before)
    after = np.where(tokens.attached[1:], 0, log_boundary[row_after])
    with np.errstate(invalid="ignore"):  # a tokenizer that marks no boundaries gives them no probability
        correction = before - after
    return {"plain": np.where(is_scored, plain, np.nan), "correction": correction, "entropy": entropy[row_before]}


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
