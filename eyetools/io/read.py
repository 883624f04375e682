"""Reading a text or a table from a file, however it was saved."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..messages import InputError, collect_notes, note, require_choice, spell
from . import limits
from .cells import refuse_summary_row
from .column_types import infer_types
from .columns import WORD_COLUMNS, as_text, find_column
from .delimited import Content, read_delimited
from .encoding import decode, decode_blocks, find_encoding
from .files import (
    BLOCK_BYTES,
    all_bytes,
    blocks,
    check_size,
    damaged_file,
    first_bytes,
    kind_of,
    markup_of,
    plain_suffix,
)
from .header import HEAD_ROWS, find_head
from .ip_hashes import has_ip_hashes
from .r_data import read_r_data
from .workbook import read_workbook

TEXT_COLUMNS = (*WORD_COLUMNS, "text", "context", "reader_id", "text_id", "trial_id")

# Says of a column's name whether to read it. None reads all.
Keep = Callable[[str], bool] | None


def read_table(
    path: str | Path,
    text: Collection[str] = (),
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    keep: Keep = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, Parquet or R data. The content decides which, not the name.

    An empty cell is missing, except among words. A column stays text if it would lose something as numbers (`007`)
    or has a stray value, whose row `numbers` then names.

    Parameters
    ----------
    path
        The file, which may be compressed.
    text
        Columns that keep their spelling, as words and ids always do.
    encoding
        The encoding of a text file that is not UTF-8, UTF-16 or cp1252, or of R data that do not state theirs.
    sheet
        A workbook's sheet, by name or counted from 1. By default, the first that has one of the text columns.
    decimal
        The decimal mark, `.` or `,`. The other sign may then mark thousands.
    keep
        Says of a column's name whether to read it, which saves time and memory.
    """
    path = Path(path)
    text = [*TEXT_COLUMNS, *text]
    if decimal is not None:
        require_choice(spell("decimal"), decimal, (".", ","))
    kind = kind_of(path)
    if kind == "workbook":
        cells = read_workbook(path, sheet, text, decimal)
        return _table_of_cells(cells, path, text, keep, "", decimal)
    if sheet is not None:
        note(f"{path} is not a workbook, so {spell('sheet')} does not apply to it.")
    if kind == "text":
        content = in_utf8(path, encoding)
        _refuse_markup(content, path)
        cells, separator = read_delimited(content, str(path), keep, tabs=plain_suffix(path) == ".tsv")
        return _table_of_cells(cells, path, text, keep, separator, decimal)
    if decimal is not None:
        note(f"{path} stores its numbers as numbers, so {spell('decimal')} does not apply to it.")
    table = _read_parquet(path, keep) if kind == "parquet" else read_r_data(all_bytes(path), path, encoding)
    return _with_text_columns(_kept(table.rename(columns=str.strip), keep), text)


def _refuse_markup(content: Content, path: Path) -> None:
    start = next(content(), b"")[:5000].decode(errors="ignore")
    markup = markup_of(start)
    if markup:
        raise InputError(f"{path} looks like {markup}, not like a table. Save it as .csv or .xlsx.")


def _kept(table: pd.DataFrame, keep: Keep) -> pd.DataFrame:
    return table[[name for name in table if keep is None or keep(name)]]


def _table_of_cells(
    cells: pd.DataFrame, path: Path, text: Collection[str], keep: Keep, separator: str, decimal: str | None
) -> pd.DataFrame:
    """Check cells of text, and give each column its type."""
    refuse_summary_row(cells, str(path))
    cells = _kept(cells, keep)
    if cells.shape[1] > limits.MANY_COLUMNS:
        note(
            f"{path} has {cells.shape[1]:,} columns. Each is checked for its type and for ambiguous numbers, which "
            "takes about five seconds for a thousand. To be quicker, delete those that you do not need."
        )
    table = infer_types(cells, text, str(path), separator, decimal)
    pa.default_memory_pool().release_unused()
    return table


def _with_text_columns(table: pd.DataFrame, text: Collection[str]) -> pd.DataFrame:
    """A file that stores types may have its ids as numbers."""
    converted = {}
    for name in text:
        column = find_column(table, name)
        if column and pd.api.types.is_numeric_dtype(table[column]):
            converted[column] = as_text(table[column])
    return table.assign(**converted).copy()  # the copy has few blocks, so that columns can be added without a warning


def _read_parquet(path: Path, keep: Keep) -> pd.DataFrame:
    """A Parquet file with its own types. A named index becomes columns."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(all_bytes(path)))
        check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        wanted = [name for name in file.schema_arrow.names if keep is None or keep(name.strip())]
        table = file.read(wanted, use_pandas_metadata=True).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise damaged_file(path, error) from error
    return table.reset_index(drop=not any(table.index.names)).rename(columns=str)


def read_header(
    path: Path, encoding: str | None = None, sheet: str | None = None, decimal: str | None = None
) -> list[str]:
    """A table's column names, without reading all of it where that is possible. The options are `read_table`'s."""
    with collect_notes(quiet=True):
        kind = kind_of(path)
        if kind == "workbook":
            return list(read_workbook(path, sheet, TEXT_COLUMNS, decimal, HEAD_ROWS))
        if kind != "text":
            return list(read_table(path, encoding=encoding))
        head = find_head(read_start(path, encoding).encode())
    if head is None or has_ip_hashes(",".join(head.names)):
        return []
    return [name.strip() for name in head.names]


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A text file's content, with every line end as a newline."""
    kind_of(Path(path))  # refuses a PDF and the like
    return decode(all_bytes(Path(path)), str(path), encoding)


def read_start(path: Path, encoding: str | None = None) -> str:
    """The first megabyte or two of a text file."""
    with collect_notes(quiet=True):
        return decode(_whole_characters(first_bytes(path, 2 * BLOCK_BYTES)), str(path), encoding)


def in_utf8(path: Path, encoding: str | None) -> Content:
    """A function that goes through a text file a block at a time, so that the whole is never in memory."""
    found = find_encoding(_whole_characters(_first_block_beyond_ascii(path)), str(path), encoding)

    def content() -> Iterator[bytes]:
        for text in decode_blocks(blocks(path), found, str(path)):
            yield text.encode()

    return content


def _first_block_beyond_ascii(path: Path) -> bytes:
    """The first block that can show the encoding. In UTF-16, ASCII letters come with NUL bytes."""
    for block in blocks(path):
        if not block.isascii() or b"\0" in block:
            return block
    return b""


def _whole_characters(block: bytes) -> bytes:
    """A full block may end within a character, so it is cut before a space or a sign.

    Steps of four bytes keep to the edges of characters in UTF-16 and UTF-32.
    """
    if len(block) < BLOCK_BYTES:
        return block
    for end in range(len(block) - 4, 0, -4):
        if block[end] < ord("0"):
            return block[:end]
    return block
