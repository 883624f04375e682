"""Joining a table of items to the words."""

from dataclasses import replace

import pandas as pd

from ..corpus import Corpus
from ..io import first_row, look_up, make_room
from ..messages import InputError, listing, note
from .variables import comparable_labels, table_with, text_variable


def with_items(corpus: Corpus, items: pd.DataFrame, label: str) -> Corpus:
    """Give each text's words its row of `items`, matched on every column that the two have in common."""
    keys = [name for name in items if table_with(corpus, name) is not None]
    if not keys:
        raise InputError(
            f"{label} has no column that the corpus has too. Give it text_id, or variables such as item and "
            "condition, spelt as in the export."
        )
    items = items.assign(**{name: comparable_labels(items[name]) for name in keys})
    is_repeat = items.duplicated(keys)
    if is_repeat.any():
        raise InputError(
            f"{label}, row {first_row(is_repeat) + 1} has the same {listing(keys)} as an earlier row. "
            "Keep one row for each text, with the columns that tell the versions of an item apart."
        )

    texts = pd.DataFrame({name: comparable_labels(text_variable(corpus, name)) for name in keys}).rename_axis(None)
    has_row = pd.MultiIndex.from_frame(texts).isin(pd.MultiIndex.from_frame(items[keys]))
    if not has_row.any():
        raise InputError(f"No row of {label} has the {listing(keys)} of any text. Spell their values alike.")
    if not has_row.all():
        unmatched = texts.index[~has_row]
        note(f"{len(unmatched)} of {len(texts)} texts ({listing(unmatched)}) have no row in {label}.")

    variables = make_room(items.set_index(keys), ("context", "region", "sentence_index"))
    by_text = look_up(texts, variables).rename_axis("text_id")
    by_word = look_up(corpus.words, by_text)
    return replace(corpus, words=pd.concat([corpus.words, by_word], axis="columns"))
