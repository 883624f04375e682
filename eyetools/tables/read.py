"""Reading a table from a file, however it was saved."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..notes import collect_notes
from .binary import read_parquet, read_r_data, read_workbook
from .columns import as_text, find_name
from .decode import plain_suffix, read_bytes, to_utf8
from .delimited import HEAD_BYTES, find_layout, read_delimited
from .infer import WORD_COLUMNS, infer_types, refuse_summary_row

TEXT_COLUMNS = (*WORD_COLUMNS, "text", "context", "reader_id", "text_id", "trial_id")
_KINDS = {
    "workbook": rb"PK\x03\x04",
    "parquet": rb"PAR1[^\n,;\t ]",
    "r": rb"(RD[XAB][23]\n|X\n\0)",
    "old workbook": rb"\xd0\xcf\x11\xe0",
}


def read_table(
    path: str | Path,
    text: Collection[str] = (),
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    keep: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, Parquet or R data. The content decides which, not the name.

    Words, ids and the columns named in `text` keep their spelling. So does a column that would lose something as
    numbers (`007`) or has a stray value: `numbers` names the row. An empty cell is missing, except among words.
    `keep` picks columns by name, to save memory.
    """
    path = Path(path)
    data = read_bytes(path)
    text = [*TEXT_COLUMNS, *text]
    kind = _kind(data, path)
    if kind == "text":
        data = to_utf8(data, str(path), encoding)
        table, separator = read_delimited(data, str(path), keep, tabs=plain_suffix(path) == ".tsv")
    elif kind == "workbook":
        table, separator = read_workbook(data, path, sheet, text, head=False), ""
    else:
        table = (read_parquet if kind == "parquet" else read_r_data)(data, path).rename(columns=str.strip)
        return _with_text(table[[name for name in table if keep is None or keep(name)]], text)
    del data
    refuse_summary_row(table, str(path))
    return infer_types(table[[name for name in table if keep is None or keep(name)]], text, str(path), separator)


def _with_text(table: pd.DataFrame, text: Collection[str]) -> pd.DataFrame:
    named = filter(None, (find_name(table.columns, name) for name in text))
    numeric = [name for name in named if pd.api.types.is_numeric_dtype(table[name])]
    return table.assign(**{name: as_text(table[name]) for name in numeric})


def read_header(path: Path, encoding: str | None = None, sheet: str | None = None) -> list[str]:
    """A table's column names, without reading all of it where that is possible."""
    start = read_bytes(path, first=HEAD_BYTES * 4)
    with collect_notes(quiet=True):
        kind = _kind(start, path)
        if kind == "workbook":
            return list(read_workbook(read_bytes(path), path, sheet, TEXT_COLUMNS, head=True))
        if kind != "text":
            return list(read_table(path))
        layout = find_layout(to_utf8(start, str(path), encoding, partial=True))
    return [name.strip() for name in layout.names] if layout else []


def is_text(path: Path) -> bool:
    """Whether a file is plain text, as against a workbook, Parquet or R data."""
    return _kind(read_bytes(path, first=16), path) == "text"


def _kind(data: bytes, path: Path) -> str:
    kind = next((kind for kind, magic in _KINDS.items() if re.match(magic, data)), "text")
    if kind == "old workbook":
        raise InputError(f"{path} is in the old Excel format, or has a password. In Excel, save it as .xlsx or .csv.")
    return kind
