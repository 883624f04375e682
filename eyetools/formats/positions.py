"""Which column numbers the words, in a table that has no `word_index`.

Labs have many names for it, and use some of them for other things too: `position` for the target's place, `zone` for
a region, `word_pos` for the part of speech. So a column is taken only if its values count the words of each text.
"""

import re
from itertools import product
from typing import NamedTuple

import pandas as pd

from ..io import as_text, find_column, fold
from ..messages import InputError, tell
from ..names import POSITION_NAMES, named_as
from .prose import ends_sentence
from .table import Table, use_column

_ENDINGS = ("order", "index", "idx", "id", "nr", "no", "num", "number", "pos", "position")
_COMPOUND_NAMES = [
    stem + joint + ending for stem, ending, joint in product(("word", "token", "w", "ia"), _ENDINGS, ("_", "", "."))
]
_NAMES_WITH_UNIT = [
    f"word_in_{unit}{ending}" for unit, ending in product(("text", "sentence", "sent"), ("", "_number", "_nr", "_id"))
]
# In a table of words, more names can mean a word's position than the POSITION_NAMES that hold in any table.
WORD_POSITION_NAMES = (*POSITION_NAMES, *_COMPOUND_NAMES, *_NAMES_WITH_UNIT, "pos")
_AMBIGUOUS_NAMES = re.compile(r"zone|(\w+[_.]?)?(pos|position)|word[_.]?id")
# The parts of a text with which a count may start again.
_PART_NAMES = re.compile(r"(sentence|sent|line|paragraph|page)[_.]?(index|idx|id|nr|no|num|number|n)?")


class PositionColumn(NamedTuple):
    """A column that may count the words: its name, its values as numbers, and the number of each row's text."""

    name: str
    values: pd.Series
    texts: pd.Series

    @property
    def has_ambiguous_name(self) -> bool:
        return _is_ambiguous(self.name)

    @property
    def order(self) -> pd.Index:
        """The rows as this column would sort them."""
        return self.values.sort_values(kind="stable").index

    @property
    def reorders_rows(self) -> bool:
        return bool((self.values.groupby(self.texts).diff() < 0).any())


def with_positions(words: Table) -> Table:
    """A table of words, with the column that counts them as its `word_index`."""
    if words.has("word_index") or words.stored:
        return words
    columns = _varying_columns(words)
    # First look for a column that counts each text's words.
    for column in columns:
        if _counts_words(column):
            _refuse_rival_orders(words, column, columns)
            _check_new_order(words, column)
            return words.naming(word_index=(column.name,))
    # Then for one that starts again with each sentence or line.
    for column in columns:
        if part := _part_that_restarts(words, column):
            in_text = _positions_by_part(words, part, column)
            if in_text.reorders_rows:
                _check_new_order(words, in_text)
                return words.put("word_index", in_text.values)
        elif _may_give_another_order(words, column):
            raise _out_of_order(words, column.name)
    return words


def _varying_columns(words: Table) -> list[PositionColumn]:
    """The columns that are named like positions, and hold numbers that vary within a text."""
    columns = []
    for name in named_as(words.frame, WORD_POSITION_NAMES):
        values = _as_numbers(words.frame[name])
        if values.isna().mean() >= 0.5:
            continue
        texts = _texts(words, values)
        if (values.groupby(texts).nunique() > 1).any():
            columns.append(PositionColumn(name, values, texts))
    return columns


def _refuse_rival_orders(words: Table, column: PositionColumn, columns: list[PositionColumn]) -> None:
    """Stop if another column counts the words too, and puts them in another order."""
    order = column.order
    for other in columns:
        if other.name == column.name or (other.has_ambiguous_name and not _counts_words(other)):
            continue
        if not _are_in_order(other.values[order], other.texts[order]):
            raise InputError(
                f"{words.label}: {column.name} and {other.name} put the words in different orders. Name the column of "
                f"positions, with {use_column('word_index', column.name)} or {use_column('word_index', other.name)}."
            )


def _check_new_order(words: Table, column: PositionColumn) -> None:
    """Stop if the positions would scramble rows that read as sentences, and report any other change of order."""
    ended_by_column = _count_sentence_ends(words, column.texts, column.order)
    ended_by_rows = _count_sentence_ends(words, column.texts, column.values.index)
    if ended_by_column < ended_by_rows / 2:
        option = use_column("word_index", column.name if column.name in words.frame else "NAME")
        raise InputError(
            f"{words.label}: the rows read as sentences, but {column.name} puts the words in another order. If it is "
            f"their position, say so with {option}. If not, rename it."
        )
    if column.reorders_rows:
        tell(f"{words.label}: the rows are not in order, and {column.name} gives the words' positions.")


def _out_of_order(words: Table, name: str) -> InputError:
    return InputError(
        f"{words.label}: the rows are not in the order of {name}, which does not count each text's words "
        f"from 1 either. If it gives their order, sort the rows by it. If not, rename it, or name the column of "
        f"positions with {use_column('word_index')}."
    )


def _part_that_restarts(words: Table, column: PositionColumn) -> str | None:
    """If the values repeat within a text, the column of sentences or lines within which they never do."""
    if not _repeated(column.values, column.texts).any():
        return None
    for name in words.frame:
        if _PART_NAMES.fullmatch(fold(name)) and not _repeated(column.values, _parts(words, name, column.texts)).any():
            return name
    return None


def _parts(words: Table, name: str, texts: pd.Series) -> pd.Series:
    """Each row's sentence or line as a number, in order of first appearance."""
    return texts.groupby([texts, as_text(words.frame[name])], sort=False, dropna=False).ngroup()


def _positions_by_part(words: Table, part: str, column: PositionColumn) -> PositionColumn:
    """Positions in the text, from the number of each word's sentence or line and its position in that."""
    values, texts = column.values, column.texts
    parts = _parts(words, part, texts)
    part_numbers = _as_numbers(words.frame[part])
    are_numbered = part_numbers.notna().all()
    # Parts that have names and no numbers keep the order of the rows.
    keys = pd.DataFrame({"part": part_numbers if are_numbered else parts, "value": values})
    order = keys.sort_values(["part", "value"]).index
    sorted_texts = texts[order]
    positions = sorted_texts.groupby(sorted_texts).cumcount().sort_index() + 1
    in_text = PositionColumn(f"{part} with {column.name}", positions, texts)
    if not in_text.reorders_rows:
        return in_text

    # The rows are reordered only if no number is missing, of the parts or of the words within them.
    by_text = part_numbers.groupby(texts)
    by_part = values.groupby(parts)
    n_parts_expected = by_text.max() - by_text.min() + 1
    n_words_expected = by_part.max() - values.min() + 1
    has_all_parts = are_numbered and (n_parts_expected == by_text.nunique()).all()
    has_all_words = values.notna().all() and (n_words_expected == by_part.size()).all()
    if not (has_all_parts and has_all_words and values.min() in (0, 1)):
        raise _out_of_order(words, in_text.name)
    return in_text


def with_fixated_positions(fixations: Table, words: Table | None) -> Table:
    """The fixations, with the column of fixated words as their `word_index`. None is needed if x and boxes give it."""
    if fixations.has("word_index") or (words and words.has("left") and fixations.has("x")):
        return fixations
    plain_names = named_as(fixations.frame, POSITION_NAMES)
    for name in named_as(fixations.frame, WORD_POSITION_NAMES):
        in_words = find_column(words.frame, name) if words else None
        if words and in_words:
            is_position = _is_word_index(words, in_words)
        else:
            is_position = name in plain_names and not _is_ambiguous(name)
        if is_position:
            tell(f"{fixations.label} has no word_index, so {name} gives the fixated word.")
            return fixations.naming(word_index=(name,))
    return fixations


def _is_ambiguous(name: str) -> bool:
    return bool(_AMBIGUOUS_NAMES.fullmatch(fold(name)))


def _is_word_index(words: Table, name: str) -> bool:
    return words.has("word_index") and _as_numbers(words.frame[name]).equals(_as_numbers(words.column("word_index")))


def _as_numbers(values: pd.Series) -> pd.Series:
    return pd.to_numeric(as_text(values), errors="coerce").astype("float64")


def _texts(words: Table, values: pd.Series) -> pd.Series:
    """Each row's text as a number. An item's words may come again for each condition, reader or trial."""
    keys = words.parts("text_id") or words.parts("text")
    texts = pd.Series(words.groups(keys))
    further_keys = words.all_parts("reader_id", "trial_id")
    if condition := words.condition_column():
        further_keys.append(condition)
    if further_keys and _repeated(values, texts).any():
        return pd.Series(words.groups([*keys, *further_keys]))
    return texts


def _repeated(values: pd.Series, texts: pd.Series) -> pd.Series:
    return pd.DataFrame({"text": texts, "value": values}).duplicated()


def _counts_words(column: PositionColumn) -> bool:
    """Whether the values count each text's words from 0 or 1. A few faults are left for the checks to name."""
    by_text = column.values.groupby(column.texts)
    sizes, lowest, highest = by_text.size(), by_text.min(), by_text.max()
    if lowest.min() < 0 or (column.values % 1 > 0).any():
        return False
    distinct = ~_repeated(column.values, column.texts).groupby(column.texts).any()
    consecutive = distinct & (highest - lowest + 1 == sizes)
    if consecutive.all() and lowest.max() > 2:  # the count runs on from text to text
        return False
    complete = consecutive & (lowest <= 1)
    if column.has_ambiguous_name:
        return bool(distinct.all() and complete.mean() >= 0.5)
    has_few_gaps = distinct & (highest.fillna(0) <= 2 * sizes)
    return bool(complete.mean() >= 0.8 or has_few_gaps.all())


def _are_in_order(values: pd.Series, texts: pd.Series) -> bool:
    """Whether the values rise through each text, or count its words and start again with each sentence or line."""
    steps = values.groupby(texts).diff().dropna()
    is_lowest = values == values.groupby(texts).transform("min")
    start_again = (is_lowest.groupby(texts).sum() > 1).any()
    if not start_again:
        return bool((steps >= 0).all())
    is_restart = values[steps.index] == values.min()
    return bool(((steps == 1) | is_restart).all())


def _may_give_another_order(words: Table, column: PositionColumn) -> bool:
    """Whether a column that does not count words from 0 or 1 still suggests that the rows are out of order.

    If its name is ambiguous, it does so only where sorting by it leaves as many texts that end like a sentence.
    """
    values, texts = column.values, column.texts
    if _are_in_order(values, texts):
        return False
    if not column.has_ambiguous_name:
        return True
    ended_by_column = _count_sentence_ends(words, texts, column.order)
    ended_by_rows = _count_sentence_ends(words, texts, values.index)
    if _repeated(values.dropna(), texts[values.notna()]).any():  # values that repeat may number regions
        return ended_by_column > ended_by_rows
    return ended_by_column >= ended_by_rows


def _count_sentence_ends(words: Table, texts: pd.Series, order: pd.Index) -> int:
    """How many texts end as a sentence does, if the rows are taken in this order."""
    last_words = as_text(words.column("word")).loc[order].groupby(texts.loc[order]).last()
    return sum(map(ends_sentence, last_words.dropna().tolist()))
