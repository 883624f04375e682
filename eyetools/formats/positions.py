"""Which column numbers the words, in a table that has no `word_index`.

Labs have many names for it, and use some of them for other things too: `position` for the target's place, `zone` for
a region, `word_pos` for the part of speech. So a column is taken only if its values count the words of each text.
"""

import re

import numpy as np
import pandas as pd

from ..io import as_text, find_column, fold
from ..messages import InputError, tell
from ..names import POSITION_NAMES, named_as
from .table import Table, use_column

_AMBIGUOUS_NAMES = re.compile(r"position|zone|word[_.]?(pos|position|id)")
_SENTENCE_END = r"[.?!。？！।؟][\"'”’»)\]]*$"


def with_positions(words: Table) -> Table:
    """A table of words, with the column that counts them as its `word_index`."""
    if words.has("word_index") or words.stored:
        return words
    doubtful = []
    for name in named_as(words.frame, POSITION_NAMES):
        values = _as_numbers(words.frame[name])
        if values.isna().mean() >= 0.5:
            continue
        texts = _texts(words, values)
        if texts.is_unique or (values.groupby(texts).nunique() <= 1).all():
            continue
        if not _counts_words(name, values, texts):
            if _may_give_another_order(words, name, values, texts):
                doubtful.append(name)
            continue
        in_order = values.sort_values(kind="stable").index
        if _sentences_ended(words, texts, in_order) < _sentences_ended(words, texts, values.index) / 2:
            raise InputError(
                f"{words.label}: the rows read as sentences, but {name} puts the words in another order. If it is "
                f"their position, say so with {use_column('word_index', name)}. If not, rename it."
            )
        if (values.groupby(texts).diff() < 0).any():
            tell(f"{words.label}: the rows are not in order, and {name} gives the words' positions.")
        return words.naming(word_index=(name,))
    if doubtful:
        raise InputError(
            f"{words.label}: the rows are not in the order of {doubtful[0]}, which does not count each text's words "
            f"from 1 either. If it gives their order, sort the rows by it. If not, rename it, or name the column of "
            f"positions with {use_column('word_index')}."
        )
    return words


def with_fixated_positions(fixations: Table, words: Table | None) -> Table:
    """Fixations with the column that gives their word as `word_index`, unless their pixels give it."""
    if fixations.has("word_index") or (words and words.has("left") and fixations.has("x")):
        return fixations
    for name in named_as(fixations.frame, POSITION_NAMES):
        if words and (same := find_column(words.frame, name)):
            is_position = _is_word_index(words, same)
        else:
            is_position = not _AMBIGUOUS_NAMES.fullmatch(fold(name))
        if is_position:
            tell(f"{fixations.label} has no word_index, so {name} gives the fixated word.")
            return fixations.naming(word_index=(name,))
    return fixations


def _is_word_index(words: Table, name: str) -> bool:
    return words.has("word_index") and _as_numbers(words.frame[name]).equals(_as_numbers(words.column("word_index")))


def _as_numbers(values: pd.Series) -> pd.Series:
    return pd.to_numeric(as_text(values), errors="coerce").astype("float64")


def _texts(words: Table, values: pd.Series) -> pd.Series:
    """Each row's text as a number. An item's words may come again for each condition, reader or trial."""
    keys = words.parts("text_id") or words.parts("text")
    condition = find_column(words.frame, "condition") or find_column(words.frame, "cond")
    again = [*words.parts("reader_id"), *words.parts("trial_id"), *filter(None, [condition])]
    texts = pd.Series(words.groups(keys) if keys else np.zeros(len(values), dtype="int64"))
    if again and _repeated(values, texts).any():
        return pd.Series(words.groups(dict.fromkeys([*keys, *again])))
    return texts


def _repeated(values: pd.Series, texts: pd.Series) -> pd.Series:
    return pd.DataFrame({"text": texts, "value": values}).duplicated()


def _counts_words(name: str, values: pd.Series, texts: pd.Series) -> bool:
    """Whether the values count each text's words from 0 or 1. A few faults are left for the checks to name."""
    by_text = values.groupby(texts)
    sizes, lowest, highest = by_text.size(), by_text.min(), by_text.max()
    distinct = ~_repeated(values, texts).groupby(texts).any()
    consecutive = distinct & (highest - lowest + 1 == sizes)
    if lowest.min() < 0 or (values % 1 > 0).any():
        return False
    if consecutive.all() and lowest.max() > 2:  # the count runs on from text to text
        return False
    complete = consecutive & (lowest <= 1)
    if _AMBIGUOUS_NAMES.fullmatch(fold(name)):
        return bool(distinct.all() and complete.mean() >= 0.5)
    return bool(complete.mean() >= 0.8 or (distinct & (highest.fillna(0) <= 2 * sizes)).all())


def _may_give_another_order(words: Table, name: str, values: pd.Series, texts: pd.Series) -> bool:
    """Whether the rows may be shuffled, by a column that counts words or letters, but not from each text's start."""
    repeats = _repeated(values, texts).any()
    steps = values.groupby(texts).diff().dropna()
    # A count may start again with each sentence or line.
    restarts = (values[steps.index] == values.min()) & repeats
    if (steps >= 0).all() or ((steps == 1) | restarts).all():
        return False
    if not _AMBIGUOUS_NAMES.fullmatch(fold(name)):
        return True
    in_order = values.sort_values(kind="stable").index
    return _sentences_ended(words, texts, in_order) > _sentences_ended(words, texts, values.index)


def _sentences_ended(words: Table, texts: pd.Series, order: pd.Index) -> int:
    """How many texts end as a sentence does, if the rows are taken in this order."""
    last_words = as_text(words.column("word")).loc[order].groupby(texts.loc[order]).last()
    return int(last_words.str.strip().str.contains(_SENTENCE_END).sum())
