"""The surprisal of words under a masked model, as in Salicchi and Lenci (2021)."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Text
from ..messages import InputError
from .loading import ModelId, load_shared, load_tokenizer
from .prefixes import note_cut_words, prefix_starts
from .sentences import all_sentences, with_context
from .tokens import note_unknown_words, tokenize, word_count


def masked_surprisals(model: ModelId, texts: Sequence[Text], runtime: Runtime) -> np.ndarray:
    """Nats for every word, text after text.

    Each of a word's tokens is masked at the end of its prefix in the sentence, and their surprisals are added up.
    """
    sentences = all_sentences(texts, model.language, model.legacy)
    results = runtime.once("masked_surprisal", (model,), sentences, partial(_score, model, runtime), word_count)
    note_unknown_words(model.name, sentences, results)
    note_cut_words(model, "masked_surprisal", results)
    return np.concatenate([result["surprisal"] for result in results])


def _score(model: ModelId, runtime: Runtime, sentences: list[Text], advance: Advance) -> list[Arrays]:
    from .embeddings import last_token_surprisals

    tokenizer = load_tokenizer(model)
    cls, mask, sep = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
    if None in (cls, mask, sep):
        raise InputError(
            f"{model.name} has no mask, so it gives no masked_surprisal. Use a model like bert-base-cased."
        )
    network = load_shared("AutoModelForMaskedLM", model, runtime.torch_device(), runtime.dtype)

    tokenized = [tokenize(tokenizer, with_context(sentence)) for sentence in sentences]
    results, prefixes_by_sentence = [], []
    for sentence, tokens in zip(sentences, tokenized, strict=True):
        n_words = len(sentence.words)
        starts = prefix_starts(tokens, network, tokenizer)
        ends = range(1, len(tokens.ids) + 1)
        prefixes_by_sentence.append([(cls, *tokens.ids[starts[end] : end], sep) for end in ends])
        results.append({"unknown": tokens.unknown(tokenizer)[-n_words:], "cut": starts[tokens.edges[-n_words:]] > 0})

    nats = last_token_surprisals(network, mask, list(chain(*prefixes_by_sentence)), advance)
    for sentence, tokens, prefixes, result in zip(sentences, tokenized, prefixes_by_sentence, results, strict=True):
        sums = tokens.word_sums(np.array([nats[prefix] for prefix in prefixes]))
        has_tokens = np.diff(tokens.edges) > 0
        result["surprisal"] = np.where(has_tokens, sums, np.nan)[-len(sentence.words) :]
    return results
