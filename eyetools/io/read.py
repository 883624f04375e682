"""Reading a text or a table from a file, however it was saved."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from ..messages import InputError, collect_notes, listing, nearest, note, require_choice, spell
from . import limits
from .columns import WORD_COLUMNS, as_text, find_name, fold, infer_types, refuse_summary_row
from .delimited import (
    HEAD_BYTES,
    HEAD_ROWS,
    filled,
    find_header,
    find_layout,
    has_ip_hashes,
    read_delimited,
    table_of_rows,
)
from .encoding import decode, decoded, encoding_of
from .r_data import read_r_data

TEXT_COLUMNS = (*WORD_COLUMNS, "text", "context", "reader_id", "text_id", "trial_id")
_BLOCK_BYTES = HEAD_BYTES
_OPENERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_KINDS = {"workbook": rb"PK\x03\x04", "parquet": rb"PAR1[^\n,;\t ]", "r": rb"RD[XAB][23]\n|X\n\0"}
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": "in the old Excel format or Word's, or has a password. Save it as .xlsx, .csv or .txt",
    rb"PK\x03\x04.*word/(_rels/)?document": "a Word document. Save it as plain text, with a text on each line",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file or an e-book. Save it as .xlsx, .csv or .txt",
    rb"SR_RESEARCH": "an EyeLink recording (.edf). Convert it to .asc with SR Research's edf2asc, and give that",
    rb"%PDF-": "a PDF. Copy its texts into a plain text file, one on each line",
    rb"\$FL[23]@|MATLAB \d|<stata_dta>": "a data file of SPSS, MATLAB or Stata. Export it as .csv",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture. Give the texts as a plain text file, one on each line",
}
_MARKUP = {
    "JSON": r'[\[\s]*\{\s*"[^"\n]*"\s*:|\[[\s\[]*"[^"\n]*"\s*(,|\]\s*\Z)',
    "HTML": r"(?i)(<\?xml[^>]*>\s*)?<(!doctype html|html)",
    "XML": r"<\?xml",
    "RTF": r"\{\\rtf",
}


def read_table(
    path: str | Path,
    text: Collection[str] = (),
    encoding: str | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    keep: Callable[[str], bool] | None = None,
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
    path, text = Path(path), [*TEXT_COLUMNS, *text]
    if decimal is not None:
        require_choice(spell("decimal"), decimal, (".", ","))
    kind = _kind(path)
    if sheet is not None and kind != "workbook":
        note(f"{path} is not a workbook, so {spell('sheet')} does not apply to it.")
    if kind == "text":
        content = in_utf8(path, encoding)
        if markup := markup_of(next(content(), b"")[:5000].decode(errors="ignore")):
            raise InputError(f"{path} looks like {markup}, not like a table. Save it as .csv or .xlsx.")
        table, separator = read_delimited(content, str(path), keep, tabs=plain_suffix(path) == ".tsv")
    elif kind == "workbook":
        table, separator = _read_workbook(path, sheet, text, decimal), ""
    else:
        if decimal is not None:
            note(f"{path} stores its numbers as numbers, so {spell('decimal')} does not apply to it.")
        table = _read_parquet(path, keep) if kind == "parquet" else read_r_data(_read_bytes(path), path, encoding)
        table = table.rename(columns=str.strip)
        table = table[[name for name in table if keep is None or keep(name)]]
        named = filter(None, (find_name(table.columns, name) for name in text))
        return table.assign(**{n: as_text(table[n]) for n in named if pd.api.types.is_numeric_dtype(table[n])}).copy()
    refuse_summary_row(table, str(path))
    table = table[[name for name in table if keep is None or keep(name)]]
    if table.shape[1] > limits.MANY_COLUMNS:
        note(
            f"{path} has {table.shape[1]:,} columns. Each is checked for its type and for ambiguous numbers, which "
            "takes about five seconds for a thousand. To be quicker, delete those that you do not need."
        )
    table = infer_types(table, text, str(path), separator, decimal)
    pa.default_memory_pool().release_unused()
    return table


def read_header(
    path: Path, encoding: str | None = None, sheet: str | None = None, decimal: str | None = None
) -> list[str]:
    """A table's column names, without reading all of it where that is possible. The options are `read_table`'s."""
    with collect_notes(quiet=True):
        kind = _kind(path)
        if kind == "workbook":
            return list(_read_workbook(path, sheet, TEXT_COLUMNS, decimal, HEAD_ROWS))
        if kind != "text":
            return list(read_table(path, encoding=encoding))
        layout = find_layout(read_start(path, encoding).encode())
    if layout is None or has_ip_hashes(",".join(layout.names)):
        return []
    return [name.strip() for name in layout.names]


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A text file's content, with every line end as a newline."""
    _kind(Path(path))
    return decode(_read_bytes(Path(path)), str(path), encoding)


def read_start(path: Path, encoding: str | None = None) -> str:
    """The first megabyte or two of a text file."""
    with collect_notes(quiet=True):
        return decode(_whole_characters(_read_bytes(path, 2 * _BLOCK_BYTES)), str(path), encoding)


def is_text(path: Path) -> bool:
    """Whether a file is plain text, as against a workbook, Parquet or R data."""
    return _kind(path) == "text"


def markup_of(text: str) -> str | None:
    """The markup language whose signature a text begins with, if any.

    >>> markup_of('{"text": "Owls hunt."}'), markup_of("[Owls] hunt.")
    ('JSON', None)
    """
    return next((name for name, signature in _MARKUP.items() if re.match(signature, text.lstrip())), None)


def plain_suffix(path: Path) -> str:
    """A file's extension in lower case, without that of its compression.

    >>> plain_suffix(Path("report.TSV.gz"))
    '.tsv'
    """
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in (".gz", ".bz2", ".xz", ".zip") else suffix


def blocks(path: Path, size: int = _BLOCK_BYTES) -> Iterator[bytes]:
    """A file's content after decompression, a block at a time."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed here. Name the file in it.")
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the name and the working directory.")
    _check_size(path, path.stat().st_size)
    try:
        with _unpacked(path) as file:
            while block := file.read(size):
                _check_size(path, file.tell())
                yield block
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied. Close it, or check its permissions.") from error
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error


def _read_bytes(path: Path, first: int | None = None) -> bytes:
    return next(blocks(path, first), b"") if first else b"".join(blocks(path))


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and not re.search(r"(^|/)(\.|__MACOSX)", n)]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files ({listing(names)}). Unpack it and give the folder.")
            with archive.open(names[0]) as member:
                yield member
    else:
        with path.open("rb") as file:
            yield next((opener(file) for magic, opener in _OPENERS.items() if re.match(magic, file.peek(8))), file)


def _check_size(path: Path, unpacked: int) -> None:
    if unpacked > limits.FILE_BYTES:
        raise InputError(
            f"{path} holds more than the limit of {limits.FILE_BYTES // 2**30} GB. "
            "Export fewer columns, or split it by reader."
        )
    if unpacked > max(limits.ALWAYS_UNPACKED_BYTES, limits.EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {limits.EXPANSION} times its size, which no real table does. "
            "Check that it is the right file, and unpack it yourself if it is."
        )


def _kind(path: Path) -> str:
    start = _read_bytes(path, 2**13)
    for magic, remedy in _UNREAD.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{path} is {remedy}.")
    return next((kind for kind, magic in _KINDS.items() if re.match(magic, start)), "text")


def in_utf8(path: Path, encoding: str | None) -> Callable[[], Iterator[bytes]]:
    """A function that goes through a text file a block at a time, so that the whole is never in memory."""
    telling = (block for block in blocks(path, _BLOCK_BYTES) if not block.isascii() or b"\0" in block)
    found = encoding_of(_whole_characters(next(telling, b"")), str(path), encoding)
    return lambda: map(str.encode, decoded(blocks(path, _BLOCK_BYTES), found, str(path)))


def _whole_characters(block: bytes) -> bytes:
    """A full block, cut before a space or a sign, and so between two characters."""
    cuts = (n for n in range(len(block) - 4, 0, -4) if block[n] < ord("0"))
    return block[: next(cuts, None)] if len(block) >= _BLOCK_BYTES else block


def _read_workbook(
    path: Path, sheet: str | None, text: Collection[str], decimal: str | None, limit: int | None = None
) -> pd.DataFrame:
    """One sheet's cells as text."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    content = io.BytesIO(_read_bytes(path))
    try:
        archive = zipfile.ZipFile(content)
        _check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            page = book[_choose_sheet(book, path, sheet, text)]
            rows = _sheet_rows(page, limit, decimal, path)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or .csv.") from error
    # Workbooks spell some characters as _x000D_. In shared strings, openpyxl has undone that for the underscore only.
    escaped = re.compile("_x00[01][0-9A-F]_" if "xl/sharedStrings.xml" in archive.namelist() else "_x[0-9A-F]{4}_")
    rows = [[escaped.sub(lambda code: unescape(code[0]), c) if "_x" in c else c for c in row] for row in rows]
    return table_of_rows(rows, str(path))


def _choose_sheet(book: Any, path: Path, sheet: str | None, expected: Collection[str]) -> str:
    if sheet is not None:
        sheet = str(sheet).removesuffix(".0") if isinstance(sheet, float) else str(sheet)
        numbered = {str(number): title for number, title in enumerate(book.sheetnames, 1)}
        if not (title := find_name(book.sheetnames, sheet) or numbered.get(sheet)):
            raise InputError(f"{path} has no sheet {sheet}. {nearest(sheet, book.sheetnames)}")
        return title
    heads = {page.title: _sheet_rows(page, 20) for page in book.worksheets if page.sheet_state == "visible"}
    used = [title for title, rows in heads.items() if any(map(filled, rows))] or book.sheetnames[:1]
    if len(used) == 1:
        return used[0]
    fitting = [t for t in used if set(map(fold, expected)) & set(map(fold, heads[t][find_header(heads[t])]))]
    chosen = (fitting or used)[0]
    others = listing(title for title in used if title != chosen)
    note(f"{path}: read the sheet {chosen!r}, and not: {others}. For another, use {spell('sheet')}.")
    return chosen


def _sheet_rows(page: Any, limit: int | None, decimal: str | None = None, path: Path | None = None) -> list[list[str]]:
    """A sheet's rows as text. With `path`, a note names the words that the spreadsheet took for something else."""
    page.reset_dimensions()  # some programs declare a wrong size, and openpyxl would cut the sheet to it
    rows: list[list[str]] = []
    word_columns: set[int] = set()
    retyped = []
    for cells in islice(page.iter_rows(), limit):
        row = [_spelling(cell.value, decimal) for cell in cells]
        for column in sorted(word_columns.intersection(range(len(row)))):
            value, form = cells[column].value, cells[column].number_format
            if not isinstance(value, str | None) and (isinstance(value, bool) or form not in ("General", "@")):
                row[column] = _displayed(value, form) or row[column]
                retyped.append(f"{cells[column].coordinate} ({row[column]})")
        if not word_columns and len(rows) < 20:
            word_columns = {n for n, name in enumerate(row) if fold(name) in (*WORD_COLUMNS, "text")}
        while row and not row[-1]:
            row.pop()
        rows.append(row or [""])
    if retyped and path:
        note(
            f"{path}: the spreadsheet took some words for numbers, times or truth values, and may have changed their "
            f"spelling: {listing(retyped)}. If so, format the column as text and type them again."
        )
    return rows


def _spelling(value: object, decimal: str | None) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value).strip()


def _displayed(value: Any, form: str) -> str | None:
    """A cell as it is shown, for the formats that typing `50%`, `9:30`, `$1,000` or `1.50` gives it."""
    if isinstance(value, datetime.time) and form in ("h:mm", "hh:mm"):
        return f"{value.hour:0{form.index(':')}}:{value.minute:02}"
    plain = re.sub(r'_.|["\\]|;.*', "", form)
    if type(value) in (int, float) and (shape := re.fullmatch(r"([$£€]?)(#,##)?0(?:\.(0+))?(%?)", plain)):
        return f"{shape[1]}{value:{',' * bool(shape[2])}.{len(shape[3] or '')}{shape[4] or 'f'}}"
    return None


def _read_parquet(path: Path, keep: Callable[[str], bool] | None) -> pd.DataFrame:
    """A Parquet file with its own types. A named index becomes columns."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(_read_bytes(path)))
        _check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        wanted = [name for name in file.schema_arrow.names if keep is None or keep(name.strip())]
        table = file.read(wanted, use_pandas_metadata=True).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error
    return table.reset_index(drop=not any(table.index.names)).rename(columns=str)
