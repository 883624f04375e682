"""Excel workbooks, Parquet files and R's data files."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, listing, nearest
from ..notes import note
from .decode import check_size
from .header import HEAD_ROWS, check_width, filled, find_header, name_cells, note_title

_SLOW_R_BYTES = 200 * 2**20


def read_workbook(data: bytes, path: Path, sheet: str | None, expected: Collection[str], head: bool) -> pd.DataFrame:
    """One sheet's cells as text. Unless named, it is the first sheet with a column in `expected`."""
    import openpyxl

    try:
        check_size(path, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            rows = _rows(book[_choose_sheet(book, path, sheet, expected)], HEAD_ROWS if head else None)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or .csv.") from error
    if not any(map(filled, rows)):
        raise InputError(f"{path} is empty. Check that the export or the download finished.")
    width = max(map(len, rows))
    check_width(width, str(path))
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = find_header(rows[:HEAD_ROWS])
    note_title(rows, header, str(path))
    return name_cells(pd.DataFrame(rows[header + 1 :], columns=range(width), dtype="str"), rows[header], str(path))


def _choose_sheet(book: Any, path: Path, sheet: str | None, expected: Collection[str]) -> str:
    if sheet is not None:
        if sheet not in book.sheetnames:
            raise InputError(f"{path} has no sheet {sheet}. {nearest(sheet, book.sheetnames)}")
        return sheet
    heads = {page.title: _rows(page, 20) for page in book.worksheets if page.sheet_state == "visible"}
    used = [title for title, rows in heads.items() if any(map(filled, rows))] or book.sheetnames[:1]
    if len(used) == 1:
        return used[0]
    names = {name.casefold() for name in expected}
    fitting = [t for t in used if names & {cell.casefold() for cell in heads[t][find_header(heads[t])]}]
    chosen = (fitting or used)[0]
    others = listing(title for title in used if title != chosen)
    note(f"{path}: read the sheet {chosen!r}, and not: {others}. For another, save it as a file of its own.")
    return chosen


def _rows(page: Any, limit: int | None) -> list[list[str]]:
    page.reset_dimensions()  # some programs declare a wrong size, and openpyxl would cut the sheet to it
    rows = [[_spell(value) for value in row] for row in islice(page.iter_rows(values_only=True), limit)]
    for row in rows:
        while len(row) > 1 and not row[-1]:
            row.pop()
    return [row or [""] for row in rows]


def _spell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip()


def read_parquet(data: bytes, path: Path) -> pd.DataFrame:
    """A Parquet file with its own types. A named index becomes columns."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        table = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error
    return table.reset_index(drop=not any(table.index.names))


def read_r_data(data: bytes, path: Path) -> pd.DataFrame:
    """The one data frame in an .rda, .RData or .rds file. No R code runs."""
    import rdata

    if len(data) > _SLOW_R_BYTES:
        note(f"{path} is a large R file, which takes minutes to read. `eyetools convert` saves a copy that is quick.")
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes such as tibble, which read as data frames
            parsed = rdata.parser.parse_data(data, extension=".rda" if data.startswith(b"RD") else ".rds")
            content = rdata.conversion.convert(parsed, default_encoding="utf-8")
    except Exception as error:  # rdata has no error class of its own
        raise InputError(f"{path} cannot be read as R data ({error}). In R, save it with write.csv().") from error
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {name: item for name, item in objects.items() if isinstance(item, pd.DataFrame)}
    if len(frames) != 1:
        raise InputError(
            f"{path} must hold one data frame, but holds {len(frames)} among: {listing(objects)}. "
            "In R, save the one you want with saveRDS()."
        )
    table = next(iter(frames.values())).reset_index(drop=True).rename(columns=str)
    for name in table.select_dtypes("float64"):  # R's NA is a signalling NaN, which makes numpy warn
        table[name] = table[name].mask(table[name].isna())
    return table
