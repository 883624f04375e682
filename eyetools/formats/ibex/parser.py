"""From the rows of a results file to its lines. The hashes of IP addresses go no further than this module."""

import re
from collections.abc import Iterable, Sequence

from ...io.ip_hashes import HASH, PREFIX_DIGITS
from ...messages import InputError
from .cell_names import STANDARD_CONTROLLERS, name_cells
from .comments import Comments
from .lines import SHARED_CELLS, Line, Sending, without_zero_decimal
from .rows import Row

_ESCAPES = {"%2C": ",", "%2c": ",", "%0A": " ", "%0D": " ", "%09": " "}  # Ibex leaves a percent sign as it is
_ESCAPE = re.compile("|".join(_ESCAPES))
_RECEIVED = re.compile(r"[0-9][0-9.,:/eETZ+\s-]{6,}")
_PLACE = re.compile(r"[0-9]+(\.0)?|DYNAMIC")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_DEFAULT_NAME = re.compile(r"([VX]?\d+)?")  # what R and pandas call a column without a name


def lines_in(rows: Iterable[Row], label: str, addresses: dict[str, int], unit: str = "line") -> list[Line]:
    """A file's results. `addresses` numbers the hashes, for all the files of a study."""
    comments = Comments()
    lines: list[Line] = []
    header: list[str] = []
    for number, given in rows:
        cells = [cell.strip() for cell in given]
        where = f"{label}, {unit} {number:,}"
        if not any(cells):
            continue
        if cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            comments.read(", ".join(filter(None, cells)))
            continue
        start = _first_cell(cells)
        if start is not None:
            cells = cells[start:]
            # The header may have a name for R's row numbers, or lack one.
            names = header[-len(cells) :] if start else header
            sending = _sending(cells, label, where, comments, addresses)
            lines.append(_line(where, sending, _unescaped(_without_hashes(cells)), comments.next_layouts(), names))
        elif not lines and not _is_like_result(cells):  # a title or a header
            if len(cells) > SHARED_CELLS and not all(map(_DEFAULT_NAME.fullmatch, cells)):
                header = cells
        elif cells != header and not (lines and _continues_free_text(cells, lines[-1])):
            raise InputError(
                f"{where} is neither a comment nor a result, which starts with a time, a hash, a controller and two "
                "numbers. The file may be cut off or edited: download it again, or delete that line."
            )
    return lines


def _first_cell(cells: Sequence[str]) -> int | None:
    """Where a result starts, which is after R's row number if there is one. None if this is no result."""
    for start in (0, 1):
        if len(cells) > start + SHARED_CELLS:
            received, _, controller, item, element = cells[start : start + 5]
            numbered = _PLACE.fullmatch(item) and _PLACE.fullmatch(element)
            if _RECEIVED.fullmatch(received) and controller[:1].isalpha() and numbered:
                return start
    return None


def _sending(cells: list[str], file: str, where: str, comments: Comments, addresses: dict[str, int]) -> Sending:
    address = addresses.setdefault(cells[1], len(addresses))
    received = _received(cells[0], where, must_be_exact=not comments.heading)
    return Sending(file, comments.heading, received, address, comments.design_number)


def _received(cell: str, where: str, must_be_exact: bool) -> str:
    """The time in seconds, however a spreadsheet has written it. A date stays as it is."""
    if power := re.fullmatch(r"(\d)[.,](\d+)[eE]\+?0?9", cell):
        if len(power[2]) < 9 and must_be_exact:
            raise InputError(
                f"{where}: a spreadsheet has rounded the time when the results were received, so the readers cannot "
                "be told apart. Give the file as it was downloaded."
            )
        return power[1] + power[2].ljust(9, "0")[:9]
    if re.fullmatch(r"\d(\D\d{3}){3}", cell):  # with thousands marks
        return re.sub(r"\D", "", cell)
    return without_zero_decimal(cell)


def _is_like_result(cells: Sequence[str]) -> bool:
    return bool(HASH.search(",".join(cells))) or any(cell in STANDARD_CONTROLLERS for cell in cells[2:4])


def _continues_free_text(cells: Sequence[str], before: Line) -> bool:
    """Whether these cells can be the rest of an answer in a form, in which somebody began a new line."""
    was_typed = before.penn.kind in ("TextInput", "Html") if before.penn else before.controller == "Form"
    starts_with_time = re.fullmatch(r"\d{9,}", cells[0])
    return was_typed and not starts_with_time and not _is_like_result(cells)


def _without_hashes(cells: list[str]) -> list[str]:
    """A result without its hash, wherever that occurs. A lab may have made ids of it, or of its first digits."""
    if not HASH.fullmatch(cells[1]):
        return cells
    address = cells[1].lower()
    prefix = address[:PREFIX_DIGITS]
    return [_without_hash(cell, address) if prefix in cell.lower() else cell for cell in cells]


def _without_hash(cell: str, address: str) -> str:
    if cell.lower() == address:  # the usual case, which needs no pattern
        return ""
    return re.sub(f"(?i){address}|{address[:PREFIX_DIGITS]}[0-9a-f]*", "", cell)


def _unescaped(cells: list[str]) -> list[str]:
    return [unescape(cell) if "%" in cell else cell for cell in cells]


def unescape(cell: str) -> str:
    """A text as it was shown, with a space for a line break.

    >>> unescape("Sadly%2C 20% rot.")
    'Sadly, 20% rot.'
    """
    return _ESCAPE.sub(lambda sign: _ESCAPES[sign[0]], cell).strip()


def _line(where: str, sending: Sending, cells: list[str], layouts: list[list[str]], header: list[str]) -> Line:
    controller, item, element, label, group = cells[2:SHARED_CELLS]
    group = "" if group in ("NULL", "NA") else without_zero_decimal(group)
    line = Line(where, sending, controller, without_zero_decimal(item), without_zero_decimal(element), label, group)
    name_cells(line, cells, layouts, header)
    return line
