"""Reading a sheet of an .xlsx workbook as cells of text."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..messages import InputError, listing, nearest, note, spell
from .cells import check_top, check_width, empty_file, with_names
from .columns import WORD_COLUMNS, find_name, fold
from .files import all_bytes, check_size
from .header import HEAD_ROWS, count_filled, find_header

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import Cell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

_TOP_ROWS = 20  # the header is looked for in so many
_NUMBER_FORMAT = re.compile(r"(?P<currency>[$£€]?)(?P<thousands>#,##)?0(?:\.(?P<decimals>0+))?(?P<percent>%?)")


class _SheetText(NamedTuple):
    """A sheet's rows, and the cells of words that the spreadsheet took for numbers, times or truth values."""

    rows: list[list[str]]
    retyped: list[str]


def read_workbook(
    path: Path, sheet: str | None, expected: Collection[str], decimal: str | None, limit: int | None = None
) -> pd.DataFrame:
    """A sheet's cells as text, down to the row `limit`. By default, the first sheet with an `expected` column."""
    import openpyxl

    content = io.BytesIO(all_bytes(path))
    try:
        archive = zipfile.ZipFile(content)
        check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            title = _likeliest_sheet(book, path, expected) if sheet is None else _named_sheet(book, path, sheet)
            rows, retyped = _sheet_text(book[title], limit, decimal)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise unreadable_workbook(path, error) from error
    if retyped:
        note(
            f"{path}: the spreadsheet took some words for numbers, times or truth values, and may have changed their "
            f"spelling: {listing(retyped)}. If so, format the column as text and type them again."
        )
    has_shared_strings = "xl/sharedStrings.xml" in archive.namelist()
    return _table_of_rows(_unescaped(rows, has_shared_strings), str(path))


def unreadable_workbook(path: Path, cause: Exception) -> InputError:
    return InputError(f"{path} is not a workbook that can be read ({cause}). Save it as .xlsx or .csv.")


def _named_sheet(book: "Workbook", path: Path, sheet: str | float) -> str:
    """The title of the sheet with this name or number. R passes 2 as 2.0."""
    name = str(sheet).removesuffix(".0") if isinstance(sheet, float) else str(sheet)
    by_number = {str(number): title for number, title in enumerate(book.sheetnames, 1)}
    title = find_name(book.sheetnames, name) or by_number.get(name)
    if not title:
        raise InputError(f"{path} has no sheet {name}. {nearest(name, book.sheetnames)}")
    return title


def _likeliest_sheet(book: "Workbook", path: Path, expected: Collection[str]) -> str:
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tops = {sheet.title: _sheet_text(sheet, _TOP_ROWS, None).rows for sheet in visible}
    used = [title for title, rows in tops.items() if any(map(count_filled, rows))]
    if not used:
        return book.sheetnames[0]
    if len(used) == 1:
        return used[0]
    fitting = [title for title in used if _has_any_column(tops[title], expected)]
    chosen = fitting[0] if fitting else used[0]
    others = listing(title for title in used if title != chosen)
    note(f"{path}: read the sheet {chosen!r}, and not: {others}. For another, use {spell('sheet')}.")
    return chosen


def _has_any_column(rows: list[list[str]], names: Collection[str]) -> bool:
    header = rows[find_header(rows)]
    return any(find_name(header, name) for name in names)


def _sheet_text(sheet: "ReadOnlyWorksheet", limit: int | None, decimal: str | None) -> _SheetText:
    sheet.reset_dimensions()  # some programs declare a wrong size, and openpyxl would cut the sheet to it
    rows: list[list[str]] = []
    word_columns: list[int] = []
    retyped = []
    for cells in islice(sheet.iter_rows(), limit):
        row = [_cell_text(cell.value, decimal) for cell in cells]
        for column in word_columns:
            if column < len(cells) and _was_retyped(cells[column]):
                cell = cells[column]
                row[column] = _as_displayed(cell.value, cell.number_format) or row[column]
                retyped.append(f"{cell.coordinate} ({row[column]})")
        if not word_columns and len(rows) < _TOP_ROWS:
            word_columns = [column for column, name in enumerate(row) if fold(name) in (*WORD_COLUMNS, "text")]
        while row and not row[-1]:
            row.pop()
        rows.append(row or [""])
    return _SheetText(rows, retyped)


def _cell_text(value: object, decimal: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip()


def _was_retyped(cell: "Cell") -> bool:
    """Whether a word's cell may be spelled otherwise than it was typed. A plain number is not."""
    if isinstance(cell.value, str | None):
        return False
    return isinstance(cell.value, bool) or cell.number_format not in ("General", "@")


def _as_displayed(value: object, number_format: str) -> str | None:
    """A cell as it is shown, for the formats that typing `50%`, `9:30`, `$1,000` or `1.50` gives it."""
    if isinstance(value, datetime.time) and number_format == "h:mm":
        return f"{value.hour}:{value.minute:02}"
    if isinstance(value, datetime.time) and number_format == "hh:mm":
        return f"{value.hour:02}:{value.minute:02}"
    # Padding, quoting and the format for negative numbers do not matter.
    parts = _NUMBER_FORMAT.fullmatch(re.sub(r'_.|["\\]|;.*', "", number_format))
    if parts is None or type(value) not in (int, float):
        return None
    grouping = "," if parts["thousands"] else ""
    n_decimals = len(parts["decimals"] or "")
    style = "%" if parts["percent"] else "f"
    return parts["currency"] + format(value, f"{grouping}.{n_decimals}{style}")


def _unescaped(rows: list[list[str]], has_shared_strings: bool) -> list[list[str]]:
    """Workbooks write some characters as codes, such as _x000D_."""
    from openpyxl.utils.escape import unescape

    # In shared strings, openpyxl has already restored the underscore, and only control characters are left.
    code = re.compile("_x00[01][0-9A-F]_" if has_shared_strings else "_x[0-9A-F]{4}_")

    def restored(cell: str) -> str:
        return code.sub(lambda found: unescape(found[0]), cell) if "_x" in cell else cell

    return [[restored(cell) for cell in row] for row in rows]


def _table_of_rows(rows: list[list[str]], label: str) -> pd.DataFrame:
    if not any(map(count_filled, rows)):
        raise empty_file(label)
    width = max(map(len, rows))
    check_width(width, label)
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = find_header(rows[:HEAD_ROWS])
    check_top(rows, header, label)
    cells = pd.DataFrame(rows[header + 1 :], columns=range(width), dtype="str").astype("category")
    return with_names(cells, rows[header], label)
