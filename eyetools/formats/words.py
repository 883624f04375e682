"""The words table, from plain texts, a table of texts or a table of words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..corpus import WordLookup
from ..errors import InputError, listing, nearest
from ..notes import note
from ..tables import as_text, find_column, first_row, ids, limits, whole_numbers
from ..text import Text
from .source import Table


def words_from_texts(texts: Sequence[str], label: str) -> Table:
    """Number the texts from 1, without the blank ones, and split them at white space."""
    frame = pd.DataFrame({"text": pd.Series([text for text in texts if text.strip()], dtype="str")})
    if frame.empty:
        raise InputError(f"{label} has no text. Put one sentence or passage on each line.")
    table = Table(frame, label, {}, {})
    shape_words(table)
    return table


def shape_words(table: Table, fixations: Table | None = None) -> bool:
    """Give a table of words or texts our columns. Returns whether the source counted its words from 0."""
    by_word = table.has("word") and not ("text" in table.chosen and "word" not in table.chosen)
    if not by_word and not table.has("text"):
        table.require(*(ours for ours in ("word", "text") if ours in table.chosen))
        raise InputError(
            f"{table.label} has no column word or text. {nearest('word', table.frame.columns)} Name yours with "
            "--column word=NAME or --column text=NAME, or use --format text if each line is a text. If it holds "
            "fixations, add the texts with --words FILE."
        )
    _separate_conditions(table, fixations, by_word)
    if not by_word:
        _split_texts(table)
        return False
    table.put("word", _spelled_words(table))
    _name_texts(table)
    from_zero = _number_words(table)
    _adopt_optional(table)
    return from_zero


def _adopt_optional(table: Table) -> None:
    for ours in ("context", "region", "sentence_index"):
        if table.has(ours):
            table.put(ours, table.column(ours), keep_source=not table.is_ours(ours))


def _separate_conditions(table: Table, fixations: Table | None, by_word: bool) -> None:
    """Where conditions share an item number, each item in each condition is a text."""
    condition = find_column(table.frame, "condition") or find_column(table.frame, "cond")
    if condition is None or not table.has("text_id") or table.frame[condition].isna().any():
        return
    keys = pd.DataFrame({"text": table.column("text_id")})
    if by_word and table.has("word_index"):
        keys["index"] = table.column("word_index")
    elif by_word:
        # Without positions, a change of condition within an item might also mark its critical word.
        if (table.frame[condition].groupby(keys["text"], observed=True).nunique() > 1).any():
            raise InputError(
                f"{table.label}: {condition} varies within a text, and there is no word_index to tell whether these "
                f"are two texts. Add word_index, or use --column text_id={table.parts('text_id')[0]}+{condition}."
            )
        return
    if not keys.duplicated().any() or keys.assign(condition=table.frame[condition]).duplicated().any():
        return
    note(f"{table.label}: conditions share an item number, so text_id is the item and its {condition}, joined by _.")
    for one in (table, fixations):
        if one is not None and one.has("text_id") and (own := find_column(one.frame, condition)):
            one.chosen = {**one.chosen, "text_id": ["+".join([*one.parts("text_id"), own])]}


def _split_texts(table: Table) -> None:
    [source] = table.parts("text")[:1]
    split = as_text(table.frame[source]).fillna("").map(str.split)
    lengths = np.array([len(words) for words in split])
    if not lengths.any():
        raise InputError(f"{table.label} has no text: its column {source} is empty.")
    if (empty := lengths == 0).any():
        note(f"{table.label}: skipped {empty.sum():,} row(s) without text, the first being row {first_row(empty) + 1}.")
        table.keep_rows(np.flatnonzero(lengths))
    _name_whole_texts(table)
    _adopt_optional(table)
    rows = np.repeat(np.arange(len(table.frame)), lengths[lengths > 0])
    table.frame = table.frame.drop(columns=source)
    table.keep_rows(rows)
    table.chosen, table.names = {}, {"word_index": (), "word": ()}
    table.put("word_index", np.arange(len(rows)) - np.searchsorted(rows, rows) + 1)
    table.put("word", pd.array([word for words in split for word in words], dtype="str"))
    if any(len(words) == 1 and len(words[0]) > 8 and not Text(tuple(words)).spaced for words in split):
        note(f"{table.label}: only white space separates words. Put spaces between them, or give a table of words.")


def _name_whole_texts(table: Table) -> None:
    if table.has("text_id"):
        text_ids = ids(table.column("text_id"), table.label)
        if text_ids.is_unique:
            table.put_ids("text_id", keep_source=True)
            return
        row, name = first_row(text_ids.duplicated()), "+".join(table.parts("text_id"))
        if table.is_ours("text_id") or "text_id" in table.chosen:
            raise InputError(
                f"{table.label}, row {row + 1}: {name} {text_ids.iloc[row]} occurs twice. Give each text its own id, "
                f"or name the columns that tell them apart, as in --column text_id={name}+condition."
            )
        note(f"{table.label}: {name} does not tell the texts apart, so text_id numbers the rows from 1.")
    table.names["text_id"] = ()
    table.put("text_id", as_text(pd.Series(range(1, len(table.frame) + 1))))


def _spelled_words(table: Table) -> pd.Series:
    words = as_text(table.column("word"))
    if words.isna().any():
        raise InputError(
            f"{table.label}, row {first_row(words.isna()) + 1}: the word is missing. R and pandas turn words such as "
            'NA, null and None into missing values: give the file itself, or read it with na.strings = "" '
            "(keep_default_na=False in pandas)."
        )
    return words.str.strip()


def _name_texts(table: Table) -> None:
    if table.has("text_id"):
        table.put_ids("text_id", keep_source=True)
    elif table.has("text"):
        table.put("text_id", as_text(pd.Series(pd.factorize(ids(table.column("text"), table.label))[0] + 1)))
    else:
        if table.has("word_index") and table.column("word_index").duplicated().any():
            table.require("text_id")
        note(f"{table.label} has no text_id, so its words are one text. Use --column text_id=NAME if they are not.")
        table.put("text_id", pd.array(["1"] * len(table.frame), dtype="str"))


def _number_words(table: Table) -> bool:
    if not table.has("word_index"):
        positions = table.frame.groupby("text_id", sort=False).cumcount() + 1
        _refuse_joined_versions(table, positions)
        table.put("word_index", positions)
        return False
    name, positions = table.parts("word_index")[0], whole_numbers(table.column("word_index"), table.label)
    from_zero = bool(positions.min() == 0)
    _check_positions(table, name, positions, first=0 if from_zero else 1)
    if from_zero:
        note(f"{table.label}: {name} counts from 0; word_index counts from 1, and the source's column is kept.")
    table.put("word_index", positions + from_zero, keep_source=from_zero or not table.is_ours("word_index"))
    return from_zero


def _refuse_joined_versions(table: Table, positions: pd.Series) -> None:
    """Numbering by rows must not make one text of an item's two versions: apart in the table, or opening alike."""
    frame, text_ids = table.frame, table.frame["text_id"]
    again = (text_ids != text_ids.shift()) & (positions > 1)
    if not again.any():
        opening = frame["word"] + " " + frame["word"].shift(-1)
        repeats = (opening == opening.groupby(text_ids).transform("first")) & (positions > 2)
        for name in frame.columns.difference(["text_id", "word", "region", "sentence_index"]) if repeats.any() else ():
            values = as_text(frame[name]).fillna("")
            changes = (values != values.shift()) & (positions > 1)
            again |= repeats & changes & (changes.groupby(text_ids).cumsum() == 1)
        again &= 2 * again.sum() > text_ids.nunique()
    if again.any():
        row = first_row(again)
        raise InputError(
            f"{table.label}, row {row + 1}: text {text_ids.iloc[row]} seems to start again. If these are two texts, "
            "name the columns that tell them apart, as in --column text_id=item+condition; if not, add word_index."
        )


def _check_positions(table: Table, name: str, positions: pd.Series, first: int) -> None:
    keys = pd.DataFrame({"text_id": table.frame["text_id"], "word_index": positions})
    if (twice := keys.duplicated()).any():
        row = first_row(twice)
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} twice. Keep one "
            "row for each word. If these are two texts, name the columns that tell them apart, as in "
            "--column text_id=item+condition."
        )
    lookup = WordLookup(keys)
    expected = np.arange(len(keys)) - lookup.starts[lookup.text_of_row[lookup.order]] + first
    if (wrong := positions.to_numpy()[lookup.order] != expected).any():
        place = first_row(wrong)
        row = lookup.order[place]
        raise InputError(
            f"{table.label}, row {row + 1}: text {keys['text_id'][row]} has {name} {positions[row]} where "
            f"{expected[place]} is due. Each text needs all its words, numbered without gaps, since a word's "
            "features depend on those before it. Add the missing words."
        )


def check_words(words: pd.DataFrame, label: str) -> None:
    """Refuse what no text has, and a context that changes within a text."""

    def where(flags: pd.Series) -> str:
        word = words.iloc[first_row(flags)]
        return f"{label}: word {word['word_index']} of text {word['text_id']} ({word['word'][:30]!r})"

    if (long := words["word"].str.len() > limits.CHARACTERS_IN_WORD).any():
        raise InputError(
            f"{where(long)} is longer than the limit of {limits.CHARACTERS_IN_WORD} characters. "
            "Check that white space separates the words."
        )
    if (late := words["word_index"] > limits.WORDS_IN_TEXT).any():
        raise InputError(
            f"{where(late)} is past the limit of {limits.WORDS_IN_TEXT:,} words in a text. Split the text."
        )
    if (broken := words["word"].str.contains("[\n\t]")).any():
        raise InputError(f"{where(broken)} holds a line break or a tab. Look for an unpaired quote mark in that row.")
    if (joined := words["word"].str.contains(r"[^\W_]_[^\W_]")).any():
        note(f"{where(joined)} has an underscore, and is scored as spelt. If that stands for a space, put one there.")
    if "context" in words:
        given = as_text(words["context"]).fillna("").str.strip()
        contexts = pd.DataFrame({"text_id": words["text_id"], "context": given})[given != ""].drop_duplicates()
        if (second := contexts["text_id"].duplicated()).any():
            raise InputError(
                f"{label}: text {contexts['text_id'][second].iloc[0]} has more than one context. That column holds "
                "the text before a text's first word; rename it if it means something else."
            )
        distinct = contexts["context"].unique()
        if len(distinct) and all(context.isascii() and context.replace("_", "").isalnum() for context in distinct):
            note(
                f"{label}: context ({listing(distinct, limit=3)}) is given to the language models as the text before "
                "the first word. If it names a condition, rename the column."
            )
