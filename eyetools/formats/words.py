"""The words table, from plain texts, a table of texts or a table of words."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import EDGES, Text, WordLookup
from ..io import as_text, find_column, first_row, ids, limits, refuse_ip_hashes, whole_numbers
from ..messages import InputError, nearest, note, spell, tell
from .markers import split_text
from .parts import Part
from .positions import with_positions
from .prose import refuse_other_than_prose
from .source import Source
from .table import Table, find_parts, use_column

# UTF-8 that was read as cp1252, the replacement character, and a question mark in place of a letter.
_WRONG_ENCODING = "[ÃÂ][\x80-\xbf]|â€.|\ufffd|[a-z]\\?[a-z]"


def open_words(source: Source, parts: list[Part], as_prose: bool = False) -> Table:
    """A table of words or texts. Prose becomes a table of texts, a row for each line that is not blank."""
    source.refuse_rivals(parts, "words")
    part = parts[0]
    if not (as_prose or part.is_prose):
        table = source.open(parts, "words")
        return with_positions(_apart_from_spellings(table)) if is_by_word(table) else table
    if not isinstance(part.content, Path):
        return _table_of_texts(part.content, "The list of texts")
    content, label = source.text(part.content), str(part.content)
    refuse_ip_hashes(content, label)
    if not as_prose:
        part.refuse_export()
        refuse_other_than_prose(content, label, source.options.region_marker)
    return _table_of_texts(content.split("\n"), label)


def _apart_from_spellings(words: Table) -> Table:
    """Fixations may number their words in a column `word`. That name for `word_index` is not meant for the words."""
    spellings = words.parts("word")
    names = [name for name in words.chosen.get("word_index", ()) if find_parts(words.frame, name) != spellings]
    chosen = {ours: theirs for ours, theirs in {**words.chosen, "word_index": names}.items() if theirs}
    return replace(words, chosen=chosen)


def _table_of_texts(lines: Sequence[str], label: str) -> Table:
    texts = [line for line in lines if line.strip()]
    if not texts:
        raise InputError(f"{label} has no text. Put one sentence or passage on each line.")
    return Table(pd.DataFrame({"text": pd.Series(texts, dtype="str")}), label)


def is_by_word(table: Table) -> bool:
    """Whether a row is a word, and not a text."""
    only_text_is_chosen = "text" in table.chosen and not table.is_chosen("word")
    return table.has("word") and not only_text_is_chosen


def shape_words(table: Table, marker: str | None = None) -> tuple[Table, bool]:
    """A table of words or texts with our columns, and whether the source counted its words from 0."""
    if is_by_word(table):
        table = _with_text_ids(table.put("word", words_as_text(table)))
        table, from_zero = _number_words(table)
        return _with_optional_columns(table).adopt("line", *EDGES), from_zero
    if table.has("text"):
        return _split_texts(table, marker), False
    for ours in ("word", "text"):
        if ours in table.chosen:
            table.require(ours)
    raise InputError(
        f"{table.label} has no column word or text. {nearest('word', table.frame.columns)} Name yours with "
        f"{use_column('word')} or {use_column('text')}, or use {spell('format', 'text')} if each line is a text. "
        f"If it holds fixations, add the texts with {spell('words')}."
    )


def _with_optional_columns(table: Table) -> Table:
    present = [ours for ours in ("context", "region", "sentence_index") if table.has(ours)]
    for ours in present:
        table = table.put_column(ours)
    return table


def shared_item_condition(table: Table) -> str | None:
    """The column of conditions, if they share an item number, so that each item in each condition is a text."""
    condition = table.condition_column()
    if condition is None or not table.has("text_id") or table.frame[condition].isna().any():
        return None
    keys = pd.DataFrame({"text": table.column("text_id")})
    if is_by_word(table) and table.has("word_index"):
        keys["index"] = table.column("word_index")
    elif is_by_word(table):
        # Without positions, a change of condition within an item might also mark its critical word.
        if (table.frame[condition].groupby(keys["text"], observed=True).nunique() > 1).any():
            joined = use_column("text_id", f"{table.parts('text_id')[0]}+{condition}")
            raise InputError(
                f"{table.label}: {condition} varies within a text, and there is no word_index to tell whether these "
                f"are two texts. Add word_index, or use {joined}."
            )
        return None
    if not keys.duplicated().any():
        return None
    if keys.assign(condition=table.frame[condition]).duplicated().any():  # the condition does not tell them apart
        return None
    tell(f"{table.label}: conditions share an item number, so text_id is the item and its {condition}, joined by _.")
    return condition


def by_condition(table: Table, condition: str | None) -> Table:
    """The table with its texts named by item and condition, if it has both."""
    column = find_column(table.frame, condition) if condition else None
    if column and table.has("text_id"):
        return table.choosing("text_id", "+".join([*table.parts("text_id"), column]))
    return table


def _split_texts(table: Table, marker: str | None) -> Table:
    """A row for each word, from a row for each text."""
    texts = as_text(table.column("text")).fillna("")
    words_of_texts = [split_text(text, marker) for text in texts]
    lengths = np.array([len(words) for words in words_of_texts])
    if not lengths.any():
        raise InputError(f"{table.label} has no text: its column {texts.name} is empty.")
    empty = lengths == 0
    if empty.any():
        note(f"{table.label}: skipped {empty.sum():,} row(s) without text, the first being row {first_row(empty) + 1}.")
    if any(map(_lacks_spaces, words_of_texts)):
        note(f"{table.label}: only white space separates words. Put spaces between them, or give a table of words.")
    text_columns = table.parts("text")
    regions = _column_of_each_word(table.frame[text_columns]) if len(text_columns) > 1 else None

    table = _with_optional_columns(_with_ids_of_whole_texts(table.take(~empty)))
    if len(text_columns) == 1:
        table = table.drop(text_columns)
    rows = np.repeat(np.arange(len(table.frame)), lengths[~empty])
    # A column such as `word` describes the text here, and must not be taken for ours.
    table = replace(table.take(rows), chosen={}, names={"word_index": (), "word": ()})
    table = table.put("word_index", places_in_groups(rows))
    table = table.put("word", pd.array([word for words in words_of_texts for word in words], dtype="str"))
    # A sheet with a column for each part of the sentence has its regions in those columns.
    if regions is not None and not marker and not table.has("region"):
        table = table.add("region", pd.array(regions, dtype="str"))
    return table


def places_in_groups(groups: np.ndarray) -> np.ndarray:
    """Each row's place in its group, from 1. The groups' numbers must be sorted.

    >>> places_in_groups(np.array([0, 0, 1, 1, 1])).tolist()
    [1, 2, 1, 2, 3]
    """
    return np.arange(len(groups)) - np.searchsorted(groups, groups) + 1


def _lacks_spaces(words: list[str]) -> bool:
    """Whether a text is one long run of a script such as Chinese."""
    return len(words) == 1 and len(words[0]) > 8 and not Text(tuple(words)).spaced


def _column_of_each_word(columns: pd.DataFrame) -> np.ndarray:
    """Of texts that are spread over these columns, the name of the column that each word comes from."""
    cells = columns.apply(as_text).fillna("").to_numpy().ravel()
    names = np.tile(columns.columns.tolist(), len(columns))
    return np.repeat(names, [len(cell.split()) for cell in cells])


def _with_ids_of_whole_texts(table: Table) -> Table:
    """A table that has a row for each text, with its `text_id`."""
    if table.has("text_id"):
        text_ids = ids(table.column("text_id"), table.label)
        if text_ids.is_unique:
            return table.put_ids("text_id", keep_source=True)
        name = "+".join(table.parts("text_id"))
        if table.is_ours("text_id") or "text_id" in table.chosen:
            row = first_row(text_ids.duplicated())
            raise InputError(
                f"{table.label}, row {row + 1}: {name} {text_ids.iloc[row]} occurs twice. Give each text its own id, "
                f"or name the columns that tell them apart, as in {use_column('text_id', f'{name}+condition')}."
            )
        tell(f"{table.label}: {name} does not tell the texts apart, so text_id numbers the rows from 1.")
    numbers = pd.Series(range(1, len(table.frame) + 1))
    return table.naming(text_id=()).put("text_id", as_text(numbers))


def words_as_text(table: Table) -> pd.Series:
    """The column of words as text. None may be missing."""
    words = as_text(table.column("word"))
    if words.isna().any():
        raise InputError(
            f"{table.label}, row {first_row(words.isna()) + 1}: the word is missing. R and pandas turn words such as "
            'NA, null and None into missing values: give the file itself, or read it with na.strings = "" '
            "(keep_default_na=False in pandas)."
        )
    return words.str.strip()


def _with_text_ids(table: Table) -> Table:
    """A table that has a row for each word, with its `text_id`."""
    if table.has("text_id"):
        return table.put_ids("text_id", keep_source=True)
    if table.has("text"):
        numbers = pd.factorize(ids(table.column("text"), table.label))[0] + 1
        return table.put("text_id", as_text(pd.Series(numbers)))
    if table.has("word_index") and table.column("word_index").duplicated().any():
        table.require("text_id")
    note(f"{table.label} has no text_id, so its words are one text. Use {use_column('text_id')} if they are not.")
    return table.put("text_id", pd.array(["1"] * len(table.frame), dtype="str"))


def _number_words(table: Table) -> tuple[Table, bool]:
    """The table with a `word_index` from 1, and whether the source counted from 0."""
    if not table.has("word_index"):
        positions = table.frame.groupby("text_id", sort=False).cumcount() + 1
        _refuse_joined_versions(table, positions)
        return table.put("word_index", positions), False
    name = table.parts("word_index")[0]
    positions = whole_numbers(table.column("word_index"), table.label)
    if positions.min() == 0:
        _check_positions(table, name, positions, first=0)
        tell(f"{table.label}: {name} counts from 0; word_index counts from 1, and the source's column is kept.")
        return table.put("word_index", positions + 1, keep_source=True), True
    _check_positions(table, name, positions, first=1)
    return table.put("word_index", positions, keep_source=not table.is_ours("word_index")), False


def _refuse_joined_versions(table: Table, positions: pd.Series) -> None:
    """Stop if numbering by rows would make one text of an item's two versions.

    They show as rows that lie apart in the table, or as a text whose opening words come again.
    """
    text_ids = table.frame["text_id"]
    restarts = (text_ids != text_ids.shift()) & (positions > 1)
    if not restarts.any():
        restarts = _second_openings(table.frame, positions)
        # A few texts may repeat their opening by chance, whereas versions do so in most items.
        if restarts.sum() <= text_ids.nunique() / 2:
            return
    row = first_row(restarts)
    raise InputError(
        f"{table.label}, row {row + 1}: text {text_ids.iloc[row]} seems to start again. If these are two texts, "
        f"name the columns that tell them apart, as in {use_column('text_id', 'item+condition')}; if not, add "
        "word_index."
    )


def _second_openings(words: pd.DataFrame, positions: pd.Series) -> pd.Series:
    """The rows at which a text's first two words come again, just as some other column changes for the first time."""
    text_ids = words["text_id"]
    word_pairs = words["word"] + " " + words["word"].shift(-1)
    repeats_opening = (word_pairs == word_pairs.groupby(text_ids).transform("first")) & (positions > 2)
    if not repeats_opening.any():
        return repeats_opening
    is_first_change = pd.Series(False, words.index)
    for name in words.columns.difference(["text_id", "word", "region", "sentence_index"]):
        values = as_text(words[name]).fillna("")
        changes = (values != values.shift()) & (positions > 1)
        is_first_change |= changes & (changes.groupby(text_ids).cumsum() == 1)
    return repeats_opening & is_first_change


def _check_positions(table: Table, name: str, positions: pd.Series, first: int) -> None:
    """Stop unless the positions count each text's words from `first`, without repeats or gaps."""
    keys = pd.DataFrame({"text_id": table.frame["text_id"], "word_index": positions})
    repeated = keys.duplicated()
    if repeated.any():
        row = first_row(repeated)
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} twice. Keep one "
            "row for each word. If these are two texts, name the columns that tell them apart, as in "
            f"{use_column('text_id', 'item+condition')}."
        )
    lookup = WordLookup(keys)
    expected = lookup.positions()[lookup.order] - 1 + first
    wrong = positions.to_numpy()[lookup.order] != expected
    if wrong.any():
        place = first_row(wrong)
        row = lookup.order[place]
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} where "
            f"{expected[place]} is due. Each text needs all its words, numbered without gaps, since a word's "
            "features depend on those before it. Add the missing words."
        )


def check_words(words: pd.DataFrame, label: str) -> None:
    """Refuse what no text has, and point out words that seem to be misspelt by accident."""

    def where(flags: pd.Series) -> str:
        word = words.iloc[first_row(flags)]
        return f"{label}: word {word['word_index']} of text {word['text_id']} ({word['word'][:30]!r})"

    too_long = words["word"].str.len() > limits.CHARACTERS_IN_WORD
    if too_long.any():
        raise InputError(
            f"{where(too_long)} is longer than the limit of {limits.CHARACTERS_IN_WORD} characters. "
            "Check that white space separates the words."
        )
    too_many = words["word_index"] > limits.WORDS_IN_TEXT
    if too_many.any():
        raise InputError(
            f"{where(too_many)} is past the limit of {limits.WORDS_IN_TEXT:,} words in a text. Split the text."
        )
    broken = words["word"].str.contains("[\n\t]")
    if broken.any():
        raise InputError(f"{where(broken)} holds a line break or a tab. Look for an unpaired quote mark in that row.")
    joined = words["word"].str.contains(r"[^\W_]_[^\W_]")
    if joined.any():
        note(f"{where(joined)} has an underscore, and is scored as spelt. If that stands for a space, put one there.")
    garbled = words["word"].str.contains(_WRONG_ENCODING)
    if garbled.any():
        note(f"{where(garbled)} seems to have lost a letter to a wrong encoding, and is scored as spelt. Correct it.")
    if "context" in words:
        _refuse_several_contexts(words, label)


def _refuse_several_contexts(words: pd.DataFrame, label: str) -> None:
    given = as_text(words["context"]).fillna("").str.strip()
    contexts = pd.DataFrame({"text_id": words["text_id"], "context": given})[given != ""].drop_duplicates()
    repeated = contexts["text_id"][contexts["text_id"].duplicated()]
    if not repeated.empty:
        raise InputError(
            f"{label}: text {repeated.iloc[0]} has more than one context. That column holds "
            "the text before a text's first word; rename it if it means something else."
        )
