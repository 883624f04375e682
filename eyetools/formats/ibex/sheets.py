"""The rows of a workbook or a data frame into which Ibex's results were loaded."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ...io import as_text, limits, plain_suffix
from ...messages import InputError
from ..source import WORKBOOKS, Part
from .lines import Row


def rows_of_table(part: Part, limit: int | None = None) -> Iterator[Row]:
    """A sheet's rows from the first, or a data frame's after its header, which is row 0."""
    if isinstance(part.content, Path) and plain_suffix(part.content) in WORKBOOKS:
        frame = _sheet(part.content, part.source.options.sheet, limit)
    else:
        frame = part.content if isinstance(part.content, pd.DataFrame) else part.read("measures", [], None)
        yield Row(0, [str(name) for name in frame.columns])
    frame = frame.iloc[:limit]
    columns = [_as_cells(frame.iloc[:, place]) for place in range(frame.shape[1])]
    for number, cells in enumerate(zip(*columns, strict=True), 1):
        # A spreadsheet that expects semicolons puts a whole line into its first cell.
        yield Row(number, list(cells) if any(cells[3:]) else ";".join(filter(None, cells)).split(","))


def _as_cells(values: pd.Series) -> list[str]:
    return as_text(values.map(str, na_action="ignore") if values.dtype == object else values).fillna("").tolist()


def _sheet(path: Path, sheet: str | None, limit: int | None) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.ALWAYS_UNPACKED_BYTES:
                raise ValueError("it is too large for results of Ibex")
        with pd.ExcelFile(path, engine="openpyxl") as book:
            numbered = int(sheet) - 1 if sheet and sheet.isdecimal() else 0
            name = sheet if sheet in book.sheet_names else numbered
            return book.parse(name, header=None, dtype=str, keep_default_na=False, nrows=limit)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or .csv.") from error
