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

# Names that count words in a table of words, but need not in the tables that other commands read.
_FURTHER_NAMES = (
    *(
        stem + joint + ending
        for stem in ("word", "token", "w", "ia")
        for ending in ("order", "index", "idx", "id", "nr", "no", "num", "number", "pos", "position")
        for joint in ("_", "", ".")
    ),
    *(f"word_in_{unit}{ending}" for unit in ("text", "sentence", "sent") for ending in ("", "_number", "_nr", "_id")),
    "pos",
)
WORD_POSITION_NAMES = (*POSITION_NAMES, *_FURTHER_NAMES)
_AMBIGUOUS_NAMES = re.compile(r"zone|(\w+[_.]?)?(pos|position)|word[_.]?id")
# The parts of a text with which a count may start again.
_PART_NAMES = re.compile(r"(sentence|sent|line|paragraph|page)[_.]?(index|idx|id|nr|no|num|number|n)?")
_SENTENCE_END = r"[.?!。？！।؟][\"'”’»)\]]*$"


def with_positions(words: Table) -> Table:
    """A table of words, with the column that counts them as its `word_index`."""
    if words.has("word_index") or words.stored:
        return words
    columns = _varying_columns(words)
    for name, (values, texts) in columns.items():
        if _counts_words(name, values, texts):
            _refuse_rival_orders(words, name, columns)
            _check_new_order(words, name, values, texts)
            return words.naming(word_index=(name,))
    for name, (values, texts) in columns.items():
        if part := _part_that_restarts(words, values, texts):
            positions = _positions_by_part(words, part, name, values, texts)
            if (positions.groupby(texts).diff() < 0).any():
                _check_new_order(words, f"{part} with {name}", positions, texts)
                return words.put("word_index", positions)
        elif _may_give_another_order(words, name, values, texts):
            raise _out_of_order(words, name)
    return words


def _varying_columns(words: Table) -> dict[str, tuple[pd.Series, pd.Series]]:
    """The columns that are named like positions and hold numbers that vary within a text, each with its rows' texts."""
    columns = {}
    for name in named_as(words.frame, WORD_POSITION_NAMES):
        values = _as_numbers(words.frame[name])
        if values.isna().mean() >= 0.5:
            continue
        texts = _texts(words, values)
        if (values.groupby(texts).nunique() > 1).any():
            columns[name] = (values, texts)
    return columns


def _refuse_rival_orders(words: Table, name: str, columns: dict[str, tuple[pd.Series, pd.Series]]) -> None:
    """Stop if another column counts the words too, and puts them in another order."""
    order = columns[name][0].sort_values(kind="stable").index
    for other, (values, texts) in columns.items():
        is_plain = not _AMBIGUOUS_NAMES.fullmatch(fold(other))
        is_rival = other != name and (is_plain or _counts_words(other, values, texts))
        if is_rival and not _are_in_order(values[order], texts[order]):
            raise InputError(
                f"{words.label}: {name} and {other} put the words in different orders. Name the column of "
                f"positions, with {use_column('word_index', name)} or {use_column('word_index', other)}."
            )


def _check_new_order(words: Table, name: str, positions: pd.Series, texts: pd.Series) -> None:
    """Stop if the positions would scramble rows that read as sentences, and report any other change of order."""
    in_order = positions.sort_values(kind="stable").index
    if _sentences_ended(words, texts, in_order) < _sentences_ended(words, texts, positions.index) / 2:
        option = use_column("word_index", name if name in words.frame else "NAME")
        raise InputError(
            f"{words.label}: the rows read as sentences, but {name} puts the words in another order. If it is "
            f"their position, say so with {option}. If not, rename it."
        )
    if (positions.groupby(texts).diff() < 0).any():
        tell(f"{words.label}: the rows are not in order, and {name} gives the words' positions.")


def _out_of_order(words: Table, name: str) -> InputError:
    return InputError(
        f"{words.label}: the rows are not in the order of {name}, which does not count each text's words "
        f"from 1 either. If it gives their order, sort the rows by it. If not, rename it, or name the column of "
        f"positions with {use_column('word_index')}."
    )


def _part_that_restarts(words: Table, values: pd.Series, texts: pd.Series) -> str | None:
    """The column of sentences or lines, if the values come again in a text but never in one of those."""
    if not _repeated(values, texts).any():
        return None
    for name in words.frame:
        if _PART_NAMES.fullmatch(fold(name)) and not _repeated(values, _parts(words, name, texts)).any():
            return name
    return None


def _parts(words: Table, name: str, texts: pd.Series) -> pd.Series:
    """Each row's sentence or line as a number, in order of first appearance."""
    return texts.groupby([texts, as_text(words.frame[name])], sort=False, dropna=False).ngroup()


def _positions_by_part(words: Table, part: str, name: str, values: pd.Series, texts: pd.Series) -> pd.Series:
    """Positions in the text, from the number of each word's sentence or line and its position in that."""
    parts, numbers = _parts(words, part, texts), _as_numbers(words.frame[part])
    # Parts that have names and no numbers keep the order of the rows.
    keys = pd.DataFrame({"part": numbers if numbers.notna().all() else parts, "value": values})
    order = keys.sort_values(["part", "value"]).index
    positions = texts[order].groupby(texts[order]).cumcount().sort_index() + 1
    if not (positions.groupby(texts).diff() < 0).any():
        return positions
    by_text, by_part = numbers.groupby(texts), values.groupby(parts)
    all_parts = numbers.notna().all() and (by_text.max() - by_text.min() + 1 == by_text.nunique()).all()
    all_words = values.notna().all() and (by_part.max() - values.min() + 1 == by_part.size()).all()
    if not (all_parts and all_words and values.min() in (0, 1)):
        raise _out_of_order(words, f"{part} with {name}")
    return positions


def with_fixated_positions(fixations: Table, words: Table | None) -> Table:
    """Fixations with the column that gives their word as `word_index`, unless their pixels give it."""
    if fixations.has("word_index") or (words and words.has("left") and fixations.has("x")):
        return fixations
    plain_names = named_as(fixations.frame, POSITION_NAMES)
    for name in named_as(fixations.frame, WORD_POSITION_NAMES):
        if words and (same := find_column(words.frame, name)):
            is_position = _is_word_index(words, same)
        else:
            is_position = name in plain_names and not _AMBIGUOUS_NAMES.fullmatch(fold(name))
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
    condition = words.condition_column()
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


def _are_in_order(values: pd.Series, texts: pd.Series) -> bool:
    """Whether the values rise through each text, or count its words and start again with each sentence or line."""
    steps = values.groupby(texts).diff().dropna()
    is_first = values == values.groupby(texts).transform("min")
    if not (is_first.groupby(texts).sum() > 1).any():
        return bool((steps >= 0).all())
    return bool(((steps == 1) | (values[steps.index] == values.min())).all())


def _may_give_another_order(words: Table, name: str, values: pd.Series, texts: pd.Series) -> bool:
    """Whether the rows may be shuffled, by a column that counts words or letters, but not from each text's start."""
    if _are_in_order(values, texts):
        return False
    if not _AMBIGUOUS_NAMES.fullmatch(fold(name)):
        return True
    ended_by_column = _sentences_ended(words, texts, values.sort_values(kind="stable").index)
    ended_by_rows = _sentences_ended(words, texts, values.index)
    if _repeated(values.dropna(), texts[values.notna()]).any():  # such as regions
        return ended_by_column > ended_by_rows
    return ended_by_column >= ended_by_rows


def _sentences_ended(words: Table, texts: pd.Series, order: pd.Index) -> int:
    """How many texts end as a sentence does, if the rows are taken in this order."""
    last_words = as_text(words.column("word")).loc[order].groupby(texts.loc[order]).last()
    return int(last_words.str.strip().str.contains(_SENTENCE_END).sum())
