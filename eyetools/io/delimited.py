"""From delimited text to named cells. CleverCSV finds the separator, and pyarrow parses.

What is left to us is where the header is, and whether a quote mark is syntax or part of a word.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..messages import InputError, note, spell
from . import limits
from .columns import BARE_NA, MISSING_MARKS, respelled

Rows = Sequence[Sequence[str]]
Content = Callable[[], Iterator[bytes]]  # goes through a file in blocks of UTF-8

HEAD_BYTES, HEAD_ROWS = 2**20, 200
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_NO_SEPARATOR = "\x1f"
_QUOTED = r'"(?:[^"]|"")*"'
_BACKSLASHED = r'"(?:[^"\\]|\\.)*"'
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")
_HASH = re.compile(r"[0-9a-fA-F]{32}")
# A row of Ibex's results starts with a time, and the hash of the participant's IP address.
_IBEX_ROW = re.compile(r'^"?\d[\d.,:/ TZeE+-]{4,30}"?[,;\t| ]+"?[0-9a-f]{32}\b', re.MULTILINE)


@dataclass(frozen=True)
class Layout:
    """How a file is laid out: its separator, its first rows, and which of them is the header."""

    separator: str
    rows: list[list[str]]
    header: int
    header_line: str

    @classmethod
    def of(cls, lines: list[str], separator: str) -> "Layout":
        rows = [_split(line, separator) for line in lines]
        plain = [line.split(separator) for line in lines]
        header = find_header(rows)
        if len({len(row) for row in plain[header:] if filled(row)}) == 1 and len(plain[header]) == len(rows[header]):
            rows[header + 1 :] = plain[header + 1 :]  # quote marks, if there are any, hide no separator
        return cls(separator, rows, header, lines[header].strip())

    @property
    def names(self) -> list[str]:
        return self.rows[self.header]

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header + 1 :] if filled(row)]

    @property
    def padded(self) -> bool:
        return self.separator != " " and f"{self.separator} " in self.header_line

    @property
    def quotes_all_text(self) -> bool:
        return self.header_line.startswith('"') and self.header_line.endswith('"')


def find_layout(data: bytes, tabs: bool = False) -> Layout | None:
    """The layout of a file, or None if it is empty. `tabs` says whether a lone column is quoted as in a TSV."""
    lines = data[:HEAD_BYTES].decode(errors="replace").split("\n")
    lines = lines[: min(HEAD_ROWS, len(lines) - (len(data) >= HEAD_BYTES and len(lines) > 1))]
    if not (written := [line for line in lines if line.strip()]):
        return None
    if written[0].strip('" ').casefold() in ("text", "word", "sentence"):
        return Layout.of(lines, "\t" if tabs else _NO_SEPARATOR)
    found = {s: Layout.of(lines, s) for s in _SEPARATORS if any(s in line for line in written)}
    layouts = {s: layout for s, layout in found.items() if _heads_its_rows(layout)}
    if " " in layouts and _is_spaced_table(layouts[" "], alone=len(layouts) == 1):
        return layouts[" "]
    layouts = {s: one for s, one in layouts.items() if s != " "} or {s: one for s, one in found.items() if s != " "}
    if len(layouts) > 1:
        from clevercsv import Detector

        top = min(layout.header for layout in layouts.values())
        dialect = Detector().detect("\n".join(filter(str.strip, lines[top : top + 30])), delimiters=list(layouts))
        if dialect and dialect.delimiter in layouts:
            return layouts[dialect.delimiter]
    return next((layout for layout in layouts.values() if len(layout.names) > 1), None) or Layout.of(lines, ",")


def _heads_its_rows(layout: Layout) -> bool:
    """Whether most rows are as wide as the header. R leaves its row names without a name, so one may be lacking."""
    width = len(layout.names)
    fitting = sum(len(row) in (width, width + 1) for row in layout.body)
    headless = _NUMBER.fullmatch(layout.names[0]) or (layout.header and not layout.body)
    return width > 1 and 2 * fitting >= len(layout.body) and not headless


def _is_spaced_table(layout: Layout, alone: bool) -> bool:
    """Prose has spaces too, so a table must have R's quoted names, or plain names above a column of numbers."""
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', layout.header_line):
        return True
    if not alone or _has_number(layout.names) or re.search(r"[\t;,|]|[.?!]$", layout.header_line):
        return False
    columns = list(zip(*(row for row in layout.body if len(row) == _usual_width(layout.body)), strict=True))
    figures = ([cell for cell in column if cell not in MISSING_MARKS] for column in columns)
    return layout.header < 5 and any(cells and all(map(_NUMBER.fullmatch, cells)) for cells in figures)


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) or [""]
    return line.split(separator)


def filled(row: Sequence[str]) -> int:
    """How many cells hold something."""
    return sum(bool(cell.strip()) for cell in row)


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if filled(row) > 1 and not _is_comment(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("# ")


def _has_number(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def find_header(rows: Rows) -> int:
    """The position of the row of column names, below any title."""
    candidates = [n for n, row in enumerate(rows) if filled(row) and not _is_comment(row)]
    width = _usual_width(rows)
    used = len({column for row in rows for column, cell in enumerate(row[:width]) if cell.strip()})
    for place, n in enumerate(candidates):
        if filled(rows[n]) >= used:
            return n
        if 2 * filled(rows[n]) > used or (used == 2 and not rows[n][0].strip()):
            # Some names are lacking. It is a title if a full row of names follows, and then the first numbers.
            for other, following in pairwise(candidates[place + 1 : place + 11]):
                if _has_number(rows[other]):
                    break
                if len({cell.strip() for cell in rows[other]} - {""}) >= used and _has_number(rows[following]):
                    return other
            return n
    return candidates[0] if candidates else 0


def table_of_rows(rows: list[list[str]], label: str) -> pd.DataFrame:
    """A sheet's rows of text as named cells."""
    width = max(map(len, rows)) if any(map(filled, rows)) else 0
    _check_width(width, label)
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = find_header(rows[:HEAD_ROWS])
    refuse_ip_hashes("\n".join(map(",".join, rows[: header + 1])), label)
    _note_title(rows[:header], label)
    return _named(
        pd.DataFrame(rows[header + 1 :], columns=range(width), dtype="str").astype("category"), rows[header], label
    )


def read_delimited(
    content: Content, label: str, keep: Callable[[str], bool] | None, tabs: bool
) -> tuple[pd.DataFrame, str]:
    """The cells as stripped categories, and the separator. Columns not in `keep` may be left out."""
    layout = find_layout(b"".join(islice(content(), 2)), tabs)
    names = _column_names(layout) if layout else []
    _check_width(len(names), label)
    assert layout
    refuse_ip_hashes("\n".join(map(",".join, layout.rows[: layout.header + 1])), label)
    _note_title(layout.rows[: layout.header], label)
    everything = list(range(len(names)))
    # The first two columns show a row of totals, and only all columns show that a row is empty.
    for wanted in ([n for n in everything if n < 2 or keep is None or keep(names[n].strip())], everything):
        cells = _Body(content, layout, len(names), wanted, label).read()
        cells = pd.DataFrame({n: respelled(cells[n], lambda typed: typed.str.strip()) for n in cells}, copy=False)
        if wanted == everything or (cells[0] != "").all() or (cells != "").any(axis="columns").all():
            break
    return _named(cells, [names[n] for n in wanted], label), layout.separator


def has_ip_hashes(text: str) -> bool:
    """Whether any of these lines is a row of Ibex's results."""
    return bool(_IBEX_ROW.search(text))


def refuse_ip_hashes(text: str, label: str) -> None:
    """Rows of Ibex's results must never become words or columns' names, which outputs and messages show."""
    if has_ip_hashes(text):
        raise InputError(
            f"{label} has rows of Ibex's results, with hashes of IP addresses, and is neither a text nor a table with "
            f"a header. Make a table of the downloaded file first, without {spell('format')}: "
            f"eyetools features {label} -o table.csv"
        )


def _check_width(width: int, label: str) -> None:
    if not width:
        raise InputError(f"{label} is empty. Check that the export or the download finished.")
    if width > limits.COLUMNS:
        raise InputError(f"{label} has {width:,} columns; the limit is {limits.COLUMNS:,}. Check that it is a table.")


def _note_title(rows: Rows, label: str) -> None:
    if above := [" ".join(filter(str.strip, row)) for row in rows if filled(row)]:
        note(f"{label}: skipped {len(above)} line(s) above the header, starting with {above[0][:40]!r}.")


def _column_names(layout: Layout) -> list[str]:
    """The header, with an empty name for R's row names or for the cell after a separator that ends each row."""
    names, body = layout.names, layout.body
    if body and len(names) > 1 and all(len(row) == len(names) + 1 for row in body):
        if not any(row[-1].strip() for row in body) and not layout.quotes_all_text:
            return [*names, ""]
        starts = [row[0].strip('" ') for row in body]
        counted = starts == [str(n + 1) for n in range(len(starts))]
        if len(set(starts)) == len(starts) and (layout.quotes_all_text or counted):
            return ["", *names]
    while len(names) > _usual_width(body) > 1 and not names[-1].strip():
        names = names[:-1]
    return names


def _named(cells: pd.DataFrame, names: Sequence[str], label: str) -> pd.DataFrame:
    """Give stripped cells their names, without empty rows and columns, repeated headers and row names."""
    names = [name.strip() for name in names]
    empty, repeated = cells.index, cells.index[: None if len(names) > 1 else 0]  # in a list of words, `word` is a word
    for position, name in enumerate(names):
        if len(empty) + len(repeated):
            empty = empty[cells[position].loc[empty] == ""]
            repeated = repeated[cells[position].loc[repeated].isin([name, "\ufeff" + name])]
    if len(repeated):
        note(f"{label}: skipped {len(repeated):,} repeat(s) of the header, as left by joining files.")
    if len(empty) + len(repeated):
        cells = cells.drop(empty.union(repeated)).reset_index(drop=True)
    kept: dict[str, pd.Series] = {}
    for position, name in enumerate(names):
        values = cells[position]
        if not name:
            if (values == "").all() or (position == 0 and values.is_unique and values.str.isdigit().all()):
                continue
            name = "row_names" if position == 0 else f"column_{position + 1}"
            note(f"{label}: column {position + 1} has no name, and is called {name}.")
        if kept.setdefault(name, values) is not values and kept[name].tolist() != values.tolist():
            raise InputError(f"{label} has two different columns called {name}. Rename or delete one of them.")
    return pd.DataFrame(kept, index=cells.index, copy=False)


@dataclass
class _Body:
    """The rows below the header. A way of reading them gives None if they do not come out as wide as the header."""

    content: Content
    layout: Layout
    width: int
    wanted: list[int]
    label: str

    def read(self) -> pd.DataFrame:
        # Tab-separated corpora leave quote marks in words as they are; CSV writers never do.
        literal_first = self.layout.separator in ("\t", _NO_SEPARATOR)
        for attempt in (self._literal, self._quoted) if literal_first else (self._quoted, self._literal):
            if (cells := attempt()) is not None:
                if attempt == self._literal and not literal_first:
                    note(f"{self.label} has quote marks that break the CSV rules. They were read as part of the text.")
                return cells
        raise self._ragged_error(quoted=not literal_first)

    def _literal(self) -> pd.DataFrame | None:
        if (cells := self._parse(quoted=False)) is None:
            return None
        # A lone column of texts may be valid CSV in which a text runs over several lines.
        opens = self.layout.separator == _NO_SEPARATOR and cells[0].str.fullmatch(r'"(?:[^"]|"")* (?:[^"]|"")*').any()
        if opens and re.fullmatch(rf'(?:(?:{_QUOTED}|[^"\n]*)\n)*+', "\n".join(cells[0]) + "\n"):
            return None
        return pd.DataFrame({column: respelled(cells[column], self._unquote) for column in cells}, copy=False)

    def _quoted(self) -> pd.DataFrame | None:
        cells = self._parse(quoted=True)
        if cells is None or any(self._swallows_rows(cells[n], position) for n, position in enumerate(self.wanted)):
            return None
        return cells

    def _swallows_rows(self, values: pd.Series, position: int) -> bool:
        """Whether a stray quote mark has pulled the following rows into one cell. Commas in prose precede a space."""
        boundary = re.compile(re.escape(self.layout.separator) + ("" if self.layout.padded else "(?! )"))
        distinct = values.cat.categories
        for cell in distinct[distinct.str.contains("\n", regex=False)]:
            counts = [len(boundary.findall(line)) for line in cell.split("\n")]
            whole_rows = counts[0] == self.width - 1 - position and all(n >= self.width - 1 for n in counts[1:-1])
            if self.width > 1 and whole_rows and counts[-1] == position:
                return True
        # An unclosed quote mark runs to the end of the file.
        last = values.iloc[-1] if len(values) else ""
        if not last.endswith("\n") or position != self.width - 1:
            return False
        return not b"".join(deque(self.content(), 3)).rstrip().endswith(b'"')

    def _pieces(self, quoted: bool) -> Iterator[bytes]:
        """Whole rows, about a block of them at a time."""
        blocks = self.content()
        held = [*b"".join(islice(blocks, 2)).split(b"\n", self.layout.header + 1), b""][self.layout.header + 1]
        for block in filter(None, blocks):
            end = _end_of_rows(held, quoted)
            yield held[:end]
            held = held[end:] + block
        yield held

    def _standard(self, rows: bytes, quoted: bool) -> bytes:
        """The rows as pyarrow takes them: without padding, and without the \\" of R's write.table."""
        layout = self.layout
        escapes = quoted and layout.quotes_all_text and b'\\"' in rows
        aligned = layout.separator == " " and not layout.quotes_all_text
        if not (escapes or aligned or (quoted and layout.padded)):
            return rows
        text, separator = rows.decode(), re.escape(layout.separator)
        if aligned or layout.padded:
            padding = r"^ +| +$|(?<= ) +" if aligned else rf'(?<={separator}) +(?=")'
            text = re.sub(rf"({_QUOTED if quoted else '(?!)'})|{padding}", r"\1", text, flags=re.MULTILINE)
        if escapes and not re.fullmatch(rf'(?:(?:{_QUOTED}|[^"{separator}\n]*)[{separator}\n])*+', text + "\n"):
            text = text.replace('\\"', '""')
        return text.encode()

    def _parse(self, quoted: bool) -> pd.DataFrame | None:
        names, separator = [str(n) for n in range(self.width)], self.layout.separator
        parsing = arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            invalid_row_handler=lambda row: "error" if row.text.replace(separator, "").strip() else "skip",
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[n] for n in self.wanted],
            null_values=["NA"],
            strings_can_be_null=self.layout.quotes_all_text,
            quoted_strings_can_be_null=False,
        )
        parts: list[list[pa.Array]] = [[] for _ in self.wanted]
        for rows in filter(None, (self._standard(piece, quoted) for piece in self._pieces(quoted))):
            # Threads would call the handler from outside Python's, which can hang when R hosts it.
            reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows) + 1)
            try:
                table = arrow_csv.read_csv(pa.py_buffer(rows), reading, parsing, converting)
            except pa.ArrowInvalid:
                return None
            for own, column in zip(parts, table.columns, strict=True):
                own += column.fill_null(BARE_NA).dictionary_encode().chunks
        return pd.DataFrame({n: _categories(parts.pop(0)) for n in range(len(self.wanted))}, copy=False)

    def _unquote(self, values: pd.Series) -> pd.Series:
        """Remove a column's quote marks if a program put them there, and leave them if they belong to the text."""
        if not values.str.startswith('"').any():
            return values
        values = values.str.strip()
        distinct = values[~values.isin(["", ".", BARE_NA])].drop_duplicates()
        wrapped = distinct[distinct.str.fullmatch('".*"')]
        bare = distinct.drop(wrapped.index)
        doubled = wrapped.str.fullmatch(_QUOTED).all()
        if not (bare.empty or (doubled and not bare.str.contains('"').any() and self._quoted_by_rule(wrapped, bare))):
            return values
        inner = values.str.slice(1, -1)
        if doubled or wrapped.str.fullmatch(_BACKSLASHED).all():
            inner = inner.str.replace('""' if doubled else '\\"', '"', regex=False)
        return values.mask(values.str.fullmatch('".*"'), inner)

    def _quoted_by_rule(self, wrapped: pd.Series, bare: pd.Series) -> bool:
        """Whether quoting only some cells follows a writer's rule."""
        inner = wrapped.str.slice(1, -1)
        if self.layout.quotes_all_text or inner.str.contains('""', regex=False).any():
            return True
        if not inner.str.contains("[,;]").all() or bare.str.contains(",", regex=False).any():
            return False
        # Excel also quotes every cell that holds a comma. One or two such words may as well be speech.
        if self.layout.separator == "\t" and not inner.str.contains(" ").all():
            if len(wrapped) < 3:
                return False
            note(f"{self.label}: quote marks around cells with a comma, like {wrapped.iloc[0]}, were taken as Excel's.")
        return True

    def _ragged_error(self, quoted: bool) -> InputError:
        separator, lines = self.layout.separator, chain.from_iterable(map(io.BytesIO, self._pieces(quoted=False)))
        for number, raw in enumerate(lines, self.layout.header + 2):
            line = raw.decode().rstrip("\n")
            row = _split(line, separator) if quoted else line.split(separator)
            if filled(row) and (len(row) != self.width or (quoted and line.count('"') % 2)):
                fault = f"has {len(row)} cell(s), but the header has {self.width}"
                return InputError(
                    f"{self.label}, line {number} ({_HASH.sub('...', line)[:60]!r}) "
                    f"{fault if len(row) != self.width else 'has a quote mark that is not closed'}. "
                    f"Cells are separated by {_SEPARATORS.get(separator, 'commas')} here: look for a stray one, an "
                    "unpaired quote mark, a note below the table or a file that was cut short."
                )
        return InputError(f"{self.label} is not a table: its rows cannot be told apart. Save it again as CSV.")


def _end_of_rows(data: bytes, quoted: bool) -> int:
    """Where the last whole row ends: at a line end outside quote marks, unless a stray mark hides all that are near."""
    ends = [data.rfind(b"\n") + 1]
    marks = data.count(b'"', 0, ends[0]) if quoted else 0
    while marks % 2 and len(ends) < HEAD_ROWS and ends[-1]:
        ends.append(data.rfind(b"\n", 0, ends[-1] - 1) + 1)
        marks -= data.count(b'"', ends[-1], ends[-2])
    return ends[0] if marks % 2 else ends[-1]


def _categories(parts: list[pa.Array]) -> pd.Categorical:
    joined = pa.chunked_array(parts, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
    return pd.Categorical.from_codes(
        joined.indices.to_numpy(), pd.Index(joined.dictionary, dtype="str"), validate=False
    )
