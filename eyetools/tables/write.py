"""Writing a table as CSV, TSV, Parquet or a workbook."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..version import __version__
from .atomic import check_output, replacing
from .columns import as_text

_CHUNK_ROWS = 50_000
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def provenance(*packages: str) -> dict[str, str]:
    """The versions of eyetools, Python and some installed packages, for the record of an output."""
    return {"eyetools": __version__, "python": sys.version.split()[0]} | {p: metadata.version(p) for p in packages}


def write_table(table: pd.DataFrame, path: str | Path | None, record: dict[str, Any] | None = None) -> None:
    """Write a table in the format its name asks for, with `record` as JSON beside it. No path means standard output.

    Text is UTF-8, a missing value is an empty cell, and whole numbers have no `.0`.
    """
    if path is None:
        _print(table)
        return
    check_output(path)
    with ExitStack() as outputs:
        if record is not None:
            write_json(record, outputs.enter_context(replacing(f"{path}.json")))
        scratch = outputs.enter_context(replacing(path))
        suffix = scratch.suffix.lower()
        if suffix == ".parquet":
            _write_parquet(table, scratch)
        elif suffix == ".xlsx":
            _write_workbook(table, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_delimited(table, "\t" if suffix == ".tsv" else ","))


def write_json(content: dict[str, Any], path: Path) -> None:
    """Write a record, which may hold paths and numpy's numbers."""
    text = json.dumps(content, indent=2, ensure_ascii=False, default=_plain)
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _print(table: pd.DataFrame) -> None:
    sys.stdout.flush()
    # Bytes, so that the locale cannot change the encoding. Notebooks and R offer only text.
    binary = getattr(sys.stdout, "buffer", None)
    for chunk in _delimited(table, ","):
        if binary is None:
            sys.stdout.write(chunk)
        else:
            binary.write(chunk.encode())
    sys.stdout.flush()


def _delimited(table: pd.DataFrame, separator: str) -> Iterator[str]:
    names = _cells(pd.Series([str(name) for name in table.columns], dtype="str"), separator)
    yield separator.join(names.to_pylist()) + "\n"
    for start in range(0, len(table) if table.shape[1] else 0, _CHUNK_ROWS):
        columns = [_cells(values, separator) for _, values in table.iloc[start : start + _CHUNK_ROWS].items()]
        lines = pc.binary_join_element_wise(*columns, separator).to_pylist()
        yield "\n".join(line or '""' for line in lines) + "\n"


def _cells(values: pd.Series, separator: str) -> pa.Array:
    if pd.api.types.is_float_dtype(values) or pd.api.types.is_integer_dtype(values):
        array = pa.array(values, from_pandas=True)
        text = array.cast(pa.string())
        if pa.types.is_floating(array.type):  # Arrow would write 12000000000.0 as 1.2e+10
            whole = pc.and_(pc.equal(array, pc.floor(array)), pc.less(pc.abs(array), 2.0**53))
            text = pc.if_else(whole, array.cast(pa.int64(), safe=False).cast(pa.string()), text)
        return text.fill_null("")
    if pd.api.types.infer_dtype(values) == "boolean":  # R would read True as text
        return pc.if_else(pa.array(values.astype("boolean")), "TRUE", "FALSE").fill_null("")
    text = pa.array(as_text(values), from_pandas=True).cast(pa.string()).fill_null("")
    awkward = pc.match_substring_regex(text, f'["\r\n{separator}]')
    if not pc.any(awkward).as_py():
        return text
    return pc.if_else(awkward, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text)


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    mixed = [n for n in table if table[n].dtype == object and "mixed" in pd.api.types.infer_dtype(table[n])]
    table = table.copy(deep=False)
    for name in mixed:
        table[name] = as_text(table[name])
    table.attrs = {}
    table.to_parquet(path, index=False)


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise InputError(
            f"The table has {len(table):,} rows and {table.shape[1]:,} columns, but a sheet of {path.name} holds "
            f"{_SHEET_ROWS:,} and {_SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(table.columns):
                sheet.write_string(0, column, str(name))
            for row, values in enumerate(table.itertuples(index=False, name=None), 1):
                for column, value in enumerate(values):
                    if _write_cell(sheet, row, column, value):
                        raise InputError(
                            f"Row {row} of {table.columns[column]} is longer than the {_CELL_CHARACTERS:,} characters "
                            f"that a cell of {path.name} holds. Write .csv or .parquet instead."
                        )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def _write_cell(sheet: Any, row: int, column: int, value: object) -> int:
    """Write text as text, never as a formula or a number. Returns xlsxwriter's status, 0 for success."""
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return 0
    if isinstance(value, bool | np.bool_):
        return sheet.write_boolean(row, column, bool(value))
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return sheet.write_number(row, column, float(value))
    if isinstance(value, int | np.integer) and abs(int(value)) < 10**15:  # Excel keeps 15 digits
        return sheet.write_number(row, column, int(value))
    return sheet.write_string(row, column, str(value))
