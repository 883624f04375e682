"""Delimited text: which separator it has, and whether a quote mark is syntax or part of a word."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import InputError
from ..notes import note
from .header import HEAD_ROWS, check_width, filled, find_header, name_cells, note_title, usual_width

HEAD_BYTES = 2**20
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_NO_SEPARATOR = "\x1f"
_LONE_COLUMNS = ("text", "word", "sentence")
_DOUBLED = r'"(?:[^"]|"")*"'
_BACKSLASHED = r'"(?:[^"\\]|\\.)*"'
# R's missing value where R quotes all text, so that it differs from the word "NA".
BARE_NA = "\x00NA"


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. `rows` are its first rows, and `lines` lines lie above the data."""

    separator: str
    rows: list[list[str]]
    header: int
    lines: int
    header_line: str

    @property
    def names(self) -> list[str]:
        return self.rows[self.header]

    @property
    def width(self) -> int:
        return usual_width(self.rows[self.header + 1 :])

    @property
    def padded(self) -> bool:
        return self.separator != " " and f"{self.separator} " in self.header_line

    @property
    def quotes_all_text(self) -> bool:
        return self.header_line.startswith('"') and self.header_line.endswith('"')


def find_layout(data: bytes, tabs: bool = False) -> Layout | None:
    """The reading of a file's start under which most rows match the header. None for an empty file.

    A lone column shows no separator, so `tabs` says whether its quoting is that of a TSV or a CSV.
    """
    lines = data[:HEAD_BYTES].decode(errors="replace").split("\n")
    lines = lines[: min(HEAD_ROWS, len(lines) - (len(data) >= HEAD_BYTES and len(lines) > 1))]
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        return None
    if first.strip('" ').casefold() in _LONE_COLUMNS:
        return _layout(lines, "\t" if tabs else _NO_SEPARATOR)
    # Only R's write.table separates by spaces, and it quotes the header.
    layouts = [_layout(lines, s) for s in _SEPARATORS if s != " " or re.fullmatch(r'"[^"]*"( "[^"]*")+', first)]
    best = max(layouts, key=_fit)
    return best if _fit(best) else _layout(lines, ",")


def _layout(lines: list[str], separator: str) -> Layout:
    rows = [_split(line, separator) for line in lines]
    plain = [line.split(separator) for line in lines]
    header = find_header(rows)
    if len({len(row) for row in plain[header:] if filled(row)}) == 1 and len(plain[header]) == len(rows[header]):
        rows[header + 1 :] = plain[header + 1 :]
    return Layout(separator, rows, header, header + 1, lines[header].strip())


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " ")) or [""]
    except csv.Error:
        return line.split(separator)


def _fit(layout: Layout) -> float:
    width = len(layout.names)
    if width < 2:
        return 0
    rows = [row for row in layout.rows if filled(row)]
    matching = sum(len(row) in (width, width + 1) for row in layout.rows[layout.header :] if filled(row))
    # Rounded, so that near ties go to the rarer separator: decimal commas can pass for separators.
    return round(matching / len(rows) + 0.05, 1)


def read_delimited(data: bytes, label: str, keep: Callable[[str], bool] | None, tabs: bool) -> tuple[pd.DataFrame, str]:
    """The cells as stripped text, and the separator. Columns not in `keep` may be left out."""
    layout = find_layout(data, tabs)
    if layout is None:
        raise InputError(f"{label} is empty. Check that the export or the download finished.")
    names = _column_names(layout)
    check_width(len(names), label)
    note_title(layout.rows, layout.header, label)
    start = 0
    for _ in range(layout.lines):
        start = data.find(b"\n", start) + 1 or len(data)
    everything = list(range(len(names)))
    # The first two columns show a row of totals, and only all columns show that a row is empty.
    for wanted in ([n for n in everything if n < 2 or keep is None or keep(names[n].strip())], everything):
        cells = _Body(data, start, layout, len(names), wanted, label).read()
        for column in cells:
            cells[column] = cells[column].str.strip()
        if wanted == everything or (cells[0] != "").all() or (cells != "").any(axis="columns").all():
            break
    return name_cells(cells, [names[n] for n in wanted], label), layout.separator


def _column_names(layout: Layout) -> list[str]:
    names, below = layout.names, [row for row in layout.rows[layout.header + 1 :] if filled(row)]
    if below and len(names) > 1 and all(len(row) == len(names) + 1 for row in below):
        if not any(row[-1].strip() for row in below) and not layout.quotes_all_text:
            return [*names, ""]
        starts = [row[0].strip('" ') for row in below]
        if len(set(starts)) == len(starts) and (layout.quotes_all_text or _counts_up(starts)):
            return ["", *names]
    while len(names) > layout.width > 1 and not names[-1].strip():
        names = names[:-1]
    return names


def _counts_up(cells: list[str]) -> bool:
    return cells == [str(n) for n in range(1, len(cells) + 1)]


class _Ragged(Exception):
    """A row has another number of cells than the header."""


@dataclass
class _Body:
    """The rows below the header."""

    data: bytes
    start: int
    layout: Layout
    width: int
    wanted: list[int]
    label: str

    def read(self) -> pd.DataFrame:
        # Tab-separated corpora leave quote marks in words as they are; CSV writers never do.
        literal_first = self.layout.separator in ("\t", _NO_SEPARATOR)
        for attempt in (self._literal, self._quoted) if literal_first else (self._quoted, self._literal_fallback):
            try:
                return attempt()
            except _Ragged:
                continue
        raise self._ragged_error(quoting=csv.QUOTE_NONE if literal_first else csv.QUOTE_MINIMAL)

    def _literal(self) -> pd.DataFrame:
        cells = self._parse(self._buffer(), quoted=False)
        if self.layout.separator == _NO_SEPARATOR and self._has_quoted_lines(cells):
            raise _Ragged
        for column in cells:
            cells[column] = self._unquote(cells[column])
        return cells

    @staticmethod
    def _has_quoted_lines(cells: pd.DataFrame) -> bool:
        """Whether a lone column of texts is valid CSV in which a text runs over several lines."""
        lines = cells.iloc[:, 0] if cells.shape[1] else pd.Series([], dtype="str")
        opens = lines.str.fullmatch(r'"(?:[^"]|"")* (?:[^"]|"")*')
        return bool(opens.any() and re.fullmatch(rf'(?:(?:{_DOUBLED}|[^"\n]*)\n)*+', "\n".join(lines) + "\n"))

    def _literal_fallback(self) -> pd.DataFrame:
        cells = self._literal()
        note(f"{self.label} has quote marks that do not follow the CSV rules; they were read as part of the text.")
        return cells

    def _quoted(self) -> pd.DataFrame:
        cells = self._parse(self._standard(), quoted=True)
        if any(self._swallows_rows(cells[column], position) for column, position in enumerate(self.wanted)):
            raise _Ragged
        return cells

    def _swallows_rows(self, values: pd.Series, position: int) -> bool:
        """Whether a stray quote mark has pulled the following rows into one cell. Commas in prose precede a space."""
        boundary = re.compile(re.escape(self.layout.separator) + ("" if self.layout.padded else "(?! )"))
        for cell in values[values.str.contains("\n", regex=False)].unique():
            counts = [len(boundary.findall(line)) for line in cell.split("\n")]
            whole_rows = counts[0] == self.width - 1 - position and all(n >= self.width - 1 for n in counts[1:-1])
            if self.width > 1 and whole_rows and counts[-1] == position:
                return True
        # An unclosed quote mark runs to the end of the file.
        last = values.iloc[-1] if len(values) else ""
        return last.endswith("\n") and not self.data[-100:].rstrip().endswith(b'"') and position == self.width - 1

    def _buffer(self) -> pa.Buffer:
        return pa.py_buffer(self.data).slice(self.start)

    def _standard(self) -> pa.Buffer:
        """The rows as standard CSV: without spaces before quoted cells, and without the \\" of R's write.table."""
        escapes = self.layout.quotes_all_text and b'\\"' in self.data
        if not (escapes or self.layout.padded):
            return self._buffer()
        text, separator = self.data[self.start :].decode(), re.escape(self.layout.separator)
        if self.layout.padded:
            text = re.sub(rf'({_DOUBLED})|(?<={separator}) +(?=")', lambda match: match[1] or "", text)
        if escapes and not re.fullmatch(rf'(?:(?:{_DOUBLED}|[^"{separator}\n]*)[{separator}\n])*+', text + "\n"):
            text = text.replace('\\"', '""')
        return pa.py_buffer(text.encode())

    def _parse(self, buffer: pa.Buffer, quoted: bool) -> pd.DataFrame:
        def on_ragged(row: arrow_csv.InvalidRow) -> str:
            return "error" if row.text.replace(self.layout.separator, "").strip() else "skip"

        names = [str(n) for n in range(self.width)]
        if not buffer.size:
            return pd.DataFrame({n: pd.Series([], dtype="str") for n in range(len(self.wanted))})
        try:
            table = arrow_csv.read_csv(
                buffer,
                # Threads would call `on_ragged` from outside Python's, which can hang when R hosts it.
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
                arrow_csv.ParseOptions(
                    delimiter=self.layout.separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    invalid_row_handler=on_ragged,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    include_columns=[names[n] for n in self.wanted],
                    null_values=["NA"],
                    strings_can_be_null=self.layout.quotes_all_text,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid as error:
            raise _Ragged from error
        columns = [pd.Series(column.fill_null(BARE_NA), dtype="str") for column in table.columns]
        return pd.DataFrame(dict(enumerate(columns)), copy=False)

    def _unquote(self, values: pd.Series) -> pd.Series:
        """Remove a column's quote marks if a program put them there, and leave them if they belong to the text."""
        if not values.str.startswith('"').any():
            return values
        distinct = pd.Series(values.unique(), dtype="str").str.strip()
        distinct = distinct[~distinct.isin(["", ".", BARE_NA])]
        wrapped = distinct[distinct.str.fullmatch('".*"')]
        bare = distinct.drop(wrapped.index)
        doubled = wrapped.str.fullmatch(_DOUBLED).all()
        by_rule = doubled and not bare.str.contains('"').any() and self._quoted_by_rule(wrapped, bare)
        if not (bare.empty or by_rule):
            return values
        values = values.str.strip()
        inner = values.str.slice(1, -1)
        if doubled:
            inner = inner.str.replace('""', '"', regex=False)
        elif wrapped.str.fullmatch(_BACKSLASHED).all():
            inner = inner.str.replace('\\"', '"', regex=False)
        return values.mask(values.str.fullmatch('".*"'), inner)

    def _quoted_by_rule(self, wrapped: pd.Series, bare: pd.Series) -> bool:
        """Whether quoting only some cells follows a writer's rule."""
        inner = wrapped.str.slice(1, -1)
        if self.layout.quotes_all_text or inner.str.contains('""', regex=False).any():
            return True
        if not (inner.str.contains("[,;]").all() and not bare.str.contains(",", regex=False).any()):
            return False
        # Excel also quotes every cell that holds a comma. One or two such words may as well be speech.
        if self.layout.separator == "\t" and not inner.str.contains(" ").all():
            if len(wrapped) < 3:
                return False
            note(f"{self.label}: quote marks around cells with a comma, like {wrapped.iloc[0]}, were taken as Excel's.")
        return True

    def _ragged_error(self, quoting: int) -> InputError:
        separator = self.layout.separator
        lines = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8", newline="\n")
        for number, line in islice(enumerate(lines, 1), self.layout.lines, None):
            line = line.rstrip("\n")
            row = line.split(separator) if quoting == csv.QUOTE_NONE else _split(line, separator)
            unclosed = quoting != csv.QUOTE_NONE and line.count('"') % 2
            if filled(row) and (len(row) != self.width or unclosed):
                fault = f"has {len(row)} cell(s), but the header has {self.width}"
                return InputError(
                    f"{self.label}, line {number} ({line[:60]!r}) "
                    f"{fault if len(row) != self.width else 'has a quote mark that is not closed'}. "
                    f"Cells are separated by {_SEPARATORS.get(separator, 'commas')} here: look for a stray one, an "
                    "unpaired quote mark, a note below the table or a file that was cut short."
                )
        return InputError(f"{self.label} is not a table: its rows cannot be told apart. Save it again as CSV.")
