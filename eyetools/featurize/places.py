"""A word's place in its text and in its sentence."""

import unicodedata
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import WORD_KEYS, Corpus, Text, bare, word_keys
from ..lm.lexical import language_code
from ..lm.sentences import sentences


def text_flags(corpus: Corpus) -> pd.DataFrame:
    """`is_first_word`, `is_last_word` and `has_punctuation`, by `text_id` and `word_index`."""
    words = corpus.words
    flags = words[WORD_KEYS].assign(
        is_first_word=words["word_index"] == 1,
        is_last_word=words["word_index"] == words.groupby("text_id")["word_index"].transform("max"),
        has_punctuation=[bare(word) != unicodedata.normalize("NFC", word) for word in words["word"]],
    )
    return flags.set_index(WORD_KEYS)


def sentence_places(corpus: Corpus, language: str) -> pd.DataFrame:
    """`is_sentence_first`, `is_sentence_last` and `sentence_position`, from 1, by `text_id` and `word_index`.

    A sentence that begins in a text's context is counted from there. A value is missing where it depends on a word
    that the source lacks.

    >>> words = pd.DataFrame({"text_id": "1", "word_index": [1, 2, 3, 4], "word": ["Dr.", "Owl", "left.", "Why?"]})
    >>> sentence_places(Corpus(words), "en")["sentence_position"].tolist()
    [1, 2, 3, 1]
    """
    texts = corpus.texts()
    missing_words = corpus.record.get("missing_words", {})
    rows = []
    for text_id, text in texts.items():
        rows += _places(text, language_code(language), {position - 1 for position in missing_words.get(text_id, ())})
    dtypes = {"is_sentence_first": "boolean", "is_sentence_last": "boolean", "sentence_position": "Int64"}
    table = pd.DataFrame(rows, index=word_keys(texts), columns=list(dtypes)).astype(dtypes)
    if table.isna().any(axis=None):
        return table
    return table.astype({"is_sentence_first": bool, "is_sentence_last": bool, "sentence_position": "int64"})


def _places(text: Text, language: str, missing: Collection[int]) -> list[tuple[bool | None, bool | None, int | None]]:
    """The three values of each word. `missing` has the places, from 0, of the words that the source lacks."""
    if text.sentences is not None and missing:
        # A missing word has no label of its own, which must not make it a sentence.
        labels = pd.Series(text.sentences).mask(np.isin(range(len(text.words)), list(missing)))
        text = replace(text, sentences=tuple(labels.ffill().bfill().fillna(0).astype(int)))
    parts = sentences(text, language)
    n_in_context = len(parts[0].context.split())
    begins: list[bool | None] = [place == 0 for part in parts for place in range(len(part.words))]
    begins[0] = n_in_context == 0
    for place in range(1, len(begins)):
        if _may_hide_a_boundary(text, place, missing):
            begins[place] = None

    places = []
    position: int | None = n_in_context
    for is_first, is_last in zip(begins, [*begins[1:], True], strict=True):
        if is_first:
            position = 1
        elif is_first is None or position is None:
            position = None
        else:
            position += 1
        places.append((is_first, is_last, position))
    return places


def _may_hide_a_boundary(text: Text, place: int, missing: Collection[int]) -> bool:
    """Whether a missing word leaves it open if a sentence begins at a place."""
    if place in missing:
        return place - 1 in missing or not text.words[place - 1][-1].isalnum()
    return place - 1 in missing and not bare(text.words[place])[:1].islower()
