"""The top of a table: which sign separates its cells, and which row holds the columns' names."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .files import BLOCK_BYTES
from .spellings import MISSING_MARKS

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 200
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
NO_SEPARATOR = "\x1f"  # for a file of one column: a sign that no text has
_NAMES_OF_LONE_COLUMNS = ("text", "word", "sentence")
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class TableHead:
    """The first `rows` of a delimited file, cut at its `separator`. `header` is the position of the row of names."""

    separator: str
    rows: list[list[str]]
    header: int
    header_line: str

    @property
    def names(self) -> list[str]:
        return self.rows[self.header]

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header + 1 :] if count_filled(row)]

    @property
    def is_padded(self) -> bool:
        """Whether a space follows each separator."""
        return self.separator != " " and f"{self.separator} " in self.header_line

    @property
    def quotes_all_text(self) -> bool:
        """Whether every cell of text is quoted, as R does by default."""
        return self.header_line.startswith('"') and self.header_line.endswith('"')


def find_head(data: bytes, tabs: bool = False) -> TableHead | None:
    """The head of a file that starts with `data`, or None if it is empty.

    `tabs` says whether a file of one column is quoted as a TSV would be.
    """
    lines = data[:BLOCK_BYTES].decode(errors="replace").split("\n")
    if len(data) >= BLOCK_BYTES and len(lines) > 1:
        lines.pop()  # it may be cut off
    lines = lines[:HEAD_ROWS]
    first_line = next(filter(str.strip, lines), None)
    if first_line is None:
        return None
    if first_line.strip('" ').casefold() in _NAMES_OF_LONE_COLUMNS:
        return _cut_at("\t" if tabs else NO_SEPARATOR, lines)
    return _with_likeliest_separator(lines)


def _with_likeliest_separator(lines: list[str]) -> TableHead:
    text = "\n".join(filter(str.strip, lines))
    possible = {separator: _cut_at(separator, lines) for separator in SEPARATOR_NAMES if separator in text}
    fitting = {separator: head for separator, head in possible.items() if _rows_fit_header(head)}
    if " " in fitting and _is_spaced_table(fitting[" "], has_rivals=len(fitting) > 1):
        return fitting[" "]
    possible.pop(" ", None)
    fitting.pop(" ", None)
    candidates = fitting or possible
    if len(candidates) > 1:
        detected = _detect_separator(lines, candidates)
        if detected in candidates:
            return candidates[detected]
    for head in candidates.values():
        if len(head.names) > 1:
            return head
    return _cut_at(",", lines)


def _detect_separator(lines: list[str], candidates: dict[str, TableHead]) -> str | None:
    from clevercsv import Detector

    top = min(head.header for head in candidates.values())
    sample = "\n".join(filter(str.strip, lines[top : top + 30]))
    dialect = Detector().detect(sample, delimiters=list(candidates))
    return dialect.delimiter if dialect else None


def _cut_at(separator: str, lines: list[str]) -> TableHead:
    rows = [split_line(line, separator) for line in lines]
    header = find_header(rows)
    literal_rows = [line.split(separator) for line in lines]
    widths = {len(row) for row in literal_rows[header:] if count_filled(row)}
    # If the rows are equally wide without regard to quote marks, then no quote mark hides a separator.
    if len(widths) == 1 and len(literal_rows[header]) == len(rows[header]):
        rows[header + 1 :] = literal_rows[header + 1 :]
    return TableHead(separator, rows, header, lines[header].strip())


def _rows_fit_header(head: TableHead) -> bool:
    """Whether most rows are as wide as the header, or one wider, since R gives its row names no name."""
    width, body = len(head.names), head.body
    if width < 2 or _NUMBER.fullmatch(head.names[0]):
        return False
    if head.header > 0 and not body:
        return False
    n_fitting = sum(len(row) in (width, width + 1) for row in body)
    return 2 * n_fitting >= len(body)


def _is_spaced_table(head: TableHead, has_rivals: bool) -> bool:
    """Prose has spaces too, so a table must have R's quoted names, or plain names above a column of numbers."""
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', head.header_line):
        return True
    has_punctuation = re.search(r"[\t;,|]|[.?!]$", head.header_line)
    if has_rivals or has_punctuation or _has_number(head.names) or head.header >= 5:
        return False
    width = usual_width(head.body)
    whole_rows = [row for row in head.body if len(row) == width]
    return any(_is_numeric(column) for column in zip(*whole_rows, strict=True))


def _is_numeric(column: Sequence[str]) -> bool:
    cells = [cell for cell in column if cell not in MISSING_MARKS]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def find_header(rows: Rows) -> int:
    """The position of the row of column names, below any title."""
    candidates = [position for position, row in enumerate(rows) if count_filled(row) and not _is_comment(row)]
    n_columns = _count_used_columns(rows)
    for place, position in enumerate(candidates):
        n_names = count_filled(rows[position])
        if n_names >= n_columns:
            return position
        lacks_first_of_two = n_columns == 2 and not rows[position][0].strip()
        if 2 * n_names > n_columns or lacks_first_of_two:
            # This is a header that lacks some names, or else a title with the real header below it.
            below = _full_header_among(rows, candidates[place + 1 : place + 11], n_columns)
            return position if below is None else below
    return candidates[0] if candidates else 0


def _count_used_columns(rows: Rows) -> int:
    width = usual_width(rows)
    used: set[int] = set()
    for row in rows:
        used.update(column for column, cell in enumerate(row[:width]) if cell.strip())
    return len(used)


def _full_header_among(rows: Rows, positions: list[int], n_columns: int) -> int | None:
    """The row that has a different name for each column, and stands just above the first numbers."""
    for position, following in pairwise(positions):
        if _has_number(rows[position]):
            break
        names = {cell.strip() for cell in rows[position]} - {""}
        if len(names) >= n_columns and _has_number(rows[following]):
            return position
    return None


def split_line(line: str, separator: str) -> list[str]:
    """A line's cells by the rules of CSV, or without them if the line breaks them."""
    try:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) or [""]
    except csv.Error:
        return line.split(separator)


def count_filled(row: Sequence[str]) -> int:
    """How many cells hold something."""
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row, without titles and comments. The larger wins a tie."""
    counts = Counter(len(row) for row in rows if count_filled(row) > 1 and not _is_comment(row))
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ")


def _has_number(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)
