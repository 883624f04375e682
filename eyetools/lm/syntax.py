"""Each word's part of speech and its head, from spaCy's parse of the running text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Text
from ..messages import InputError, progress, spell
from .parser import pipeline_record
from .sentences import all_sentences, with_context
from .tokens import running_text

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Token


class Parsed(NamedTuple):
    """One word. `to_head` counts the words to its head: below 0 if that comes before, and 0 for a root."""

    pos: str | None
    relation: str | None
    to_head: int | None


def parse(pipeline: Language, texts: Sequence[Text], language: str, as_typed: bool) -> pd.DataFrame:
    """A row of `Parsed` for each word, text after text. Each sentence is parsed alone, with its part of the context."""
    sentences = all_sentences(texts, language)
    spellings = {}
    for sentence in dict.fromkeys(sentences):
        spellings[sentence], _ = running_text(with_context(sentence).words, sentence.spaced, language, as_typed)
    docs = pipeline.pipe("".join(pieces) for pieces in spellings.values())
    parsed = {}
    for sentence, doc in zip(spellings, progress("parsing", docs, len(spellings), "sentence"), strict=True):
        parsed[sentence] = align(doc, spellings[sentence])[-len(sentence.words) :]
    table = pd.DataFrame([word for sentence in sentences for word in parsed[sentence]], columns=list(Parsed._fields))
    return table.astype({"pos": "str", "relation": "str", "to_head": "float64"})


def require_annotation(pipeline: Language, feature: str, values: pd.Series) -> None:
    """Refuse a pipeline that lacks the tagger or the parser for a feature."""
    if values.isna().all():
        name = pipeline_record(pipeline)["name"]
        raise InputError(f"The pipeline {name} does not give {feature}. Choose another with {spell('spacy')}.")


def align(doc: Doc, pieces: Sequence[str]) -> list[Parsed]:
    """From spaCy's tokens to our words, whose `pieces` make up the text of `doc`.

    A word of several tokens, such as `well-known,` or `don't`, stands for the one that is highest in the tree.
    Punctuation counts only where there is nothing else. A token that spans several words serves each.
    """
    ends = list(accumulate(map(len, pieces)))
    tokens_by_word: list[list[Token]] = [[] for _ in pieces]
    word_of_token = []
    for token in doc:
        first, last = np.searchsorted(ends, [token.idx, token.idx + len(token) - 1], side="right").tolist()
        word_of_token.append(first)
        if not token.is_space:
            for place in range(first, last + 1):
                tokens_by_word[place].append(token)

    words = []
    for place, tokens in enumerate(tokens_by_word):
        if not tokens:
            words.append(Parsed(None, None, None))
            continue
        chief = min(tokens, key=lambda token: (token.is_punct, len(list(token.ancestors))))
        head = next((token for token in chief.ancestors if token not in tokens), None)
        to_head = 0 if head is None else word_of_token[head.i] - place
        words.append(Parsed(chief.pos_ or None, chief.dep_ or None, to_head if chief.dep_ else None))
    return words
