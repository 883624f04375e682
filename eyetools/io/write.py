"""Writing a table as CSV, TSV, Parquet or a workbook, with its record as JSON."""

import csv
import io
import json
import math
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..messages import InputError
from ..paths import user_path
from ..version import __version__
from .columns import LARGEST_EXACT_INTEGER, as_text
from .outputs import Outputs
from .ownership import is_among

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
# Text is written in chunks of about so many cells, but of no fewer rows than this.
_CHUNK_CELLS = 100_000
_FEWEST_CHUNK_ROWS = 500
# Excel's limits. The header takes one row.
_SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_EXCEL_DIGITS = 15
# A column of a sheet is as wide as the text in its first rows, within these numbers of letters.
_ROWS_FOR_WIDTH = 200
_NARROWEST, _WIDEST = 11, 50


def check_output(
    path: str | Path | None, inputs: Iterable[str | Path] = (), suffixes: Iterable[str] | None = TABLE_SUFFIXES
) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before long work.

    With `suffixes=None` any name will do, a folder's too.
    """
    if path is None:
        return
    path = user_path(path)
    if suffixes is not None:
        _check_file_name(path, list(suffixes))
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} into. Create it first.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: permission denied. Choose another name or folder.")
    sources = [user_path(source) for source in inputs]
    for file in (path, record_path(path)):
        if is_among(file, sources):
            raise InputError(f"{file} is also an input, and would be overwritten. Choose another name for the output.")


def _check_file_name(path: Path, suffixes: list[str]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write, such as {path / 'table.csv'}.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell a format from the name {path}. End it in one of: {', '.join(suffixes)}.")


def record_path(path: str | Path) -> Path:
    """Where a table's record is kept."""
    return Path(f"{path}.json")


def provenance(*packages: str) -> dict[str, str]:
    """The versions of eyetools, Python and some installed packages, for the record of an output."""
    versions = {"eyetools": __version__, "python": platform.python_version()}
    for package in packages:
        versions[package] = metadata.version(package)
    return versions


def write_table(table: pd.DataFrame, path: str | Path | None, record: Mapping[str, object] | None = None) -> None:
    """Write a table in the format its name asks for, with `record` as JSON beside it. No path means standard output.

    Text is UTF-8, a missing value is an empty cell, and whole numbers have no `.0`.
    """
    if path is None:
        _print(table)
        return
    check_output(path)
    with Outputs() as outputs:
        scratch = outputs.file(path)
        suffix = scratch.suffix.lower()
        if suffix == ".parquet":
            _write_parquet(table, scratch)
        elif suffix == ".xlsx":
            _write_workbook(table, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_delimited_chunks(table, "\t" if suffix == ".tsv" else ","))
        if record is not None:
            write_json(record, outputs.file(record_path(path)))


def write_json(content: Mapping[str, object], path: Path) -> None:
    """Write a record, which may hold paths and numpy's numbers."""
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_for_json)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _for_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _print(table: pd.DataFrame) -> None:
    sys.stdout.flush()
    # Bytes are written where possible, so that the locale cannot change the encoding. Notebooks and R take only text.
    binary = getattr(sys.stdout, "buffer", None)
    for chunk in _delimited_chunks(table, ","):
        if binary is None:
            sys.stdout.write(chunk)
        else:
            binary.write(chunk.encode())
    sys.stdout.flush()


def _delimited_chunks(table: pd.DataFrame, separator: str) -> Iterator[str]:
    """The table as text, some rows at a time, so that the whole text is never in memory."""
    yield _delimited([table.columns], separator)
    n_rows = max(_FEWEST_CHUNK_ROWS, _CHUNK_CELLS // max(1, table.shape[1]))
    for start in range(0, len(table), n_rows):
        columns = [_cells(values) for _, values in table.iloc[start : start + n_rows].items()]
        yield _delimited(zip(*columns, strict=True), separator)


def _delimited(rows: Iterable[Iterable[object]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(values: pd.Series) -> list[str | None]:
    """A column as text. Arrow formats numbers far faster than Python does."""
    if pd.api.types.is_float_dtype(values):
        text = _floats_as_text(pa.array(values, from_pandas=True))
    elif pd.api.types.is_integer_dtype(values):
        text = pa.array(values, from_pandas=True).cast(pa.string())
    elif pd.api.types.infer_dtype(values) == "boolean":  # R would read True as text
        text = pc.if_else(pa.array(values.astype("boolean")), "TRUE", "FALSE")
    else:
        text = pa.array(as_text(values), from_pandas=True)
    return text.to_numpy(zero_copy_only=False).tolist()


def _floats_as_text(floats: pa.Array) -> pa.Array:
    """Whole numbers are written as integers, since Arrow would write 12000000000.0 as 1.2e+10."""
    is_whole = pc.and_(pc.equal(floats, pc.floor(floats)), pc.less(pc.abs(floats), float(LARGEST_EXACT_INTEGER)))
    return pc.if_else(is_whole, floats.cast(pa.int64(), safe=False).cast(pa.string()), floats.cast(pa.string()))


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    table = table.copy(deep=False)
    for name in table.columns:
        # A column of Parquet has one type.
        if table[name].dtype == object and "mixed" in pd.api.types.infer_dtype(table[name]):
            table[name] = as_text(table[name])
    table.attrs = {}
    table.to_parquet(path, index=False)


def fits_a_sheet(table: pd.DataFrame) -> bool:
    """Whether a table has few enough rows and columns for Excel."""
    return len(table) <= _SHEET_ROWS and table.shape[1] <= _SHEET_COLUMNS


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    if not fits_a_sheet(table):
        raise InputError(
            f"The table has {len(table):,} rows and {table.shape[1]:,} columns, but a sheet of {path.name} holds "
            f"{_SHEET_ROWS:,} and {_SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )
    write_sheets({"Sheet1": table}, path)


def write_sheets(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write a workbook with a sheet for each table."""
    import xlsxwriter

    # The workbook is zipped in memory. A zip file that met a full disk would print a second error when it is freed.
    content = io.BytesIO()
    try:
        with xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            # Without today's date, the same tables give the same file.
            book.set_properties({"created": datetime(1980, 1, 1)})
            for name, table in tables.items():
                _fill_sheet(book.add_worksheet(name), table, path.name)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
    path.write_bytes(content.getvalue())


def _fill_sheet(sheet: "Worksheet", table: pd.DataFrame, file_name: str) -> None:
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(table.columns):
        texts = [value for value in table.iloc[:_ROWS_FOR_WIDTH, column] if isinstance(value, str)]
        letters = max(map(len, [str(name), *texts]))
        sheet.set_column(column, column, min(max(letters + 2, _NARROWEST), _WIDEST))
        _write_cell(sheet, 0, column, str(name))
    for row, values in enumerate(table.itertuples(index=False, name=None), 1):
        for column, value in enumerate(values):
            status = _write_cell(sheet, row, column, value)
            if status:
                raise InputError(
                    f"Row {row} of {table.columns[column]} is longer than the {_CELL_CHARACTERS:,} characters "
                    f"that a cell of {file_name} holds. Write .csv or .parquet instead."
                )


def _write_cell(sheet: "Worksheet", row: int, column: int, value: object) -> int:
    """Write text as text, never as a formula or a number. Returns xlsxwriter's status, which is 0 for success."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return 0
    if isinstance(value, bool | np.bool_):
        return sheet.write_boolean(row, column, bool(value))
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return sheet.write_number(row, column, float(value))
    if isinstance(value, int | np.integer) and abs(int(value)) < 10**_EXCEL_DIGITS:
        return sheet.write_number(row, column, int(value))
    text = str(value)
    if text.startswith("<r>"):  # xlsxwriter would take it for its own markup, unless it comes in pieces
        return sheet.write_rich_string(row, column, "<", "r", text.removeprefix("<r"))
    return sheet.write_string(row, column, text)
