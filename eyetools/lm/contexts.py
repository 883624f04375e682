"""Which tokens a causal model reads to predict each word, when it is given only some words before."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..corpus import Text
from .tokens import Tokens, word_starts

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


def first_tokens(
    tokenizer: PreTrainedTokenizerBase, text: Text, tokens: Tokens, contexts: Sequence[int | None]
) -> np.ndarray:
    """Contexts x words: the first token that the model reads. A context counts words, and None is all of them."""
    firsts = np.zeros((len(contexts), len(text.words)), dtype=np.int64)
    if all(n_words is None for n_words in contexts):
        return firsts
    starts, number_of_word = word_starts(tokenizer, text, tokens)
    for row, n_words in enumerate(contexts):
        if n_words is not None:
            firsts[row] = starts[np.maximum(number_of_word - min(n_words, len(starts)), 0)]
    return firsts


class Excerpts:
    """The stretches of one text that the model reads, each after the `start` token if there is one.

    Words keep the tokens that they have in the running text, so a context that begins in mid-text begins with a space.
    One excerpt serves every context that begins at its first token: from "owls" on, it gives "hunt" after one word and
    "mice" after two. So several contexts cost little more than the longest.
    """

    def __init__(self, tokens: Tokens, firsts: np.ndarray, start: int | None) -> None:
        self.tokens = tokens
        self.firsts = firsts
        self.start = start
        # By an excerpt's first token: the tokens whose distributions it must give, with the one after each word.
        wanted: dict[int, set[int]] = {}
        edges = tokens.edges.tolist()
        for of_context in firsts.tolist():
            for first, begin, end in zip(of_context, edges[:-1], edges[1:], strict=True):
                wanted.setdefault(first, set()).update(range(begin, end + 1))
        self.wanted = {first: sorted(wanted[first]) for first in sorted(wanted)}

    def __len__(self) -> int:
        return len(self.wanted)

    def queries(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Each excerpt's tokens, and the places among them after which the distribution is wanted."""
        opening = () if self.start is None else (self.start,)
        queries = []
        for first, wanted in self.wanted.items():
            places = [token - first + len(opening) - 1 for token in wanted]
            ids = opening + self.tokens.ids[first : wanted[-1]]
            queries.append((ids, tuple(place for place in places if place >= 0)))
        return queries

    def joined(self, answers: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The answers to the queries as one table, and as contexts x words, the row of each word's first token."""
        parts = []
        row_of: dict[tuple[int, int], int] = {}
        for (first, wanted), rows in zip(self.wanted.items(), answers, strict=True):
            # Without a start token nothing predicts an excerpt's first token, so that gets a row of missing values.
            parts += [np.full((len(wanted) - len(rows), *rows.shape[1:]), np.nan), rows]
            for token in wanted:
                row_of[first, token] = len(row_of)
        begins = self.tokens.edges[:-1].tolist()
        rows_before = [[row_of[key] for key in zip(firsts, begins, strict=True)] for firsts in self.firsts.tolist()]
        return np.concatenate(parts), np.array(rows_before)
