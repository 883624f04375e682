"""A table of measures that a lab made from Ibex's results, and in which it left the hashes."""

from dataclasses import replace

import pandas as pd

from ...io import as_text
from ...io.ip_hashes import RECEPTION_NAME, hash_columns, reception_times
from ...messages import InputError, listing, note
from .. import measure_table
from ..parts import Part
from ..source import Source
from ..table import Table
from .parser import unescape
from .recognition import has_fixations, hash_columns_of, head_of


def open_own_table(source: Source, parts: list[Part]) -> Table:
    """The table without the hashes, and with its texts as they were shown."""
    if any(map(has_fixations, parts)):
        raise InputError(
            f"{source.path or 'The source'} has hashes of IP addresses, which must not reach an output. Delete the "
            f"column(s) {listing(hash_columns_of(parts[0], head_of(parts[0])))}."
        )
    table = source.open(parts, "measures", measure_table.NAMES)
    hashed = hash_columns(table.frame)
    readers = table.parts("reader_id")
    if not readers or set(readers) & set(hashed):
        table = _with_numbered_readers(table, hashed)
    note(f"{table.label}: left out {listing(hashed)}, since it holds hashes of IP addresses.")
    table = table.drop(name for name in hashed if name not in table.parts("reader_id"))
    table.require("reader_id", "word")
    escaped = [name for name in table.frame if _has_escapes(table.frame[name])]
    return table.with_frame(table.frame.assign(**{name: _unescaped(table.frame[name]) for name in escaped}))


def _with_numbered_readers(table: Table, hashed: list[str]) -> Table:
    """People who share an address are told apart by the time when their results were received."""
    readers = table.parts("reader_id")
    named_times = [name for name in table.frame if RECEPTION_NAME.search(name)]
    keys = [*(readers or hashed), *named_times]
    # A column of times under another name may be each trial's, so it counts only if a word would be read twice.
    if table.frame.duplicated([*keys, *table.parts("text_id"), *table.parts("word_index")]).any():
        keys += reception_times(table.frame, hashed)
    numbers = as_text(pd.Series(table.groups(keys) + 1))
    chosen = {ours: theirs for ours, theirs in table.chosen.items() if ours != "reader_id"}
    note(f"{table.label}: the readers are numbered in their order, since their ids were hashes of IP addresses.")
    table = replace(table.drop([*readers, *hashed]), chosen=chosen)
    return table.naming(reader_id=()).put("reader_id", numbers)


def _has_escapes(values: pd.Series) -> bool:
    return values.dtype.kind in "OU" and any(isinstance(cell, str) and "%" in cell for cell in values)


def _unescaped(values: pd.Series) -> pd.Series:
    return values.map(lambda cell: unescape(cell) if isinstance(cell, str) else cell, na_action="ignore")
