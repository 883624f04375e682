"""Cutting results into cells: those of a text file, or of a workbook or data frame into which they were loaded."""

import csv
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...io import as_text, limits, plain_suffix
from ...io.ip_hashes import IBEX_HASH
from ...io.workbook import unreadable_workbook
from ..parts import Part
from ..source import WORKBOOKS

_NEXT_CELL = r'[" ]*[,;\t|][" ]*'
# The start of a result. A match ends with the file's separator.
RESULT = re.compile(
    rf"""^"?("?\d*"?[,;\t|])?                     # perhaps R's row number
    [" ]*\d[\d.,eE+:/TZ\xa0 -]{{6,}}{_NEXT_CELL}   # a time
    ({IBEX_HASH}{_NEXT_CELL}[A-Z]\w+               # a hash and any controller,
    |[^,;\t|\n]*[,;\t|][" ]*(PennController|Dashed\w+|Maze))  # or anything and a standard controller
    ({_NEXT_CELL}\d+(\.0)?){{2}}                   # the numbers of the item and the element
    [" ]*[,;\t|]""",
    re.VERBOSE | re.MULTILINE,
)


class Row(NamedTuple):
    """A line of a file, or a row of a sheet, cut into cells."""

    number: int
    cells: list[str]


def rows_of_text(text: str) -> Iterator[Row]:
    """A file's lines as cells, whether Ibex wrote it or a spreadsheet or R saved it again."""
    separator = _separator(text)
    # A spreadsheet that separates cells by semicolons finds some in the browsers' names, and pads every line to match.
    is_padded = separator == "," and text.partition("\n")[0].endswith(";")
    for number, line in enumerate(text.split("\n"), 1):
        yield Row(number, _cells(line.rstrip(";") if is_padded else line, separator))


def _separator(text: str) -> str:
    first = RESULT.search(text)
    return first[0][-1] if first else ","


def _cells(line: str, separator: str) -> list[str]:
    """Ibex quotes nothing, so quote marks are text unless they stand just where a writer of CSV would put them."""
    if '"' not in line:
        return line.split(separator)
    try:
        [cells] = csv.reader([line], delimiter=separator, strict=True)
    except csv.Error:
        return line.split(separator)
    if len(cells) == 1:  # the whole line was one cell of a sheet
        return cells[0].split(separator)
    quotes_all_text = any('"' in cell for cell in line.split(separator)[:3])  # Ibex's first cells have no quote mark
    as_csv = separator.join(_quoted_if_needed(cell, separator) for cell in cells)
    return cells if quotes_all_text or as_csv == line else line.split(separator)


def _quoted_if_needed(cell: str, separator: str) -> str:
    if '"' in cell or separator in cell:
        return '"' + cell.replace('"', '""') + '"'
    return cell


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
        if any(cells[3:]):
            yield Row(number, list(cells))
        else:  # a spreadsheet that expects semicolons puts a whole line into its first cell or two
            yield Row(number, ";".join(filter(None, cells)).split(","))


def _as_cells(values: pd.Series) -> list[str]:
    if values.dtype == object:
        values = values.map(str, na_action="ignore")
    return as_text(values).fillna("").tolist()


def _sheet(path: Path, sheet: str | None, limit: int | None) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.ALWAYS_UNPACKED_BYTES:
                raise ValueError("it is too large for results of Ibex")
        with pd.ExcelFile(path, engine="openpyxl") as book:
            position = int(sheet) - 1 if sheet and sheet.isdecimal() else 0
            name = sheet if sheet in book.sheet_names else position
            return book.parse(name, header=None, dtype=str, keep_default_na=False, nrows=limit)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise unreadable_workbook(path, error) from error
