"""From delimited text to named cells, a block at a time.

pyarrow parses the rows. What no library settles is left to `header` and `quotes`: where the header is, and whether a
quote mark is syntax or part of a word.
"""

import io
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..messages import InputError, note
from . import quotes
from .cells import LABEL_COLUMNS, check_top, check_width, empty_file, with_names
from .header import NO_SEPARATOR, SEPARATOR_NAMES, TableHead, count_filled, find_head, split_line, usual_width
from .ip_hashes import hide_hashes
from .spellings import BARE_NA, map_spellings

# A function that reads the file from its start each time it is called, and yields it in blocks of UTF-8.
Content = Callable[[], Iterator[bytes]]


def read_delimited(
    content: Content, label: str, keep: Callable[[str], bool] | None, tabs: bool
) -> tuple[pd.DataFrame, str]:
    """The cells, stripped and categorical, and the separator. Columns that `keep` rejects may be left out."""
    head = find_head(b"".join(islice(content(), 2)), tabs)
    if head is None:
        raise empty_file(label)
    names = _column_names(head)
    check_width(len(names), label)
    check_top(head.rows, head.header, label)

    every_column = list(range(len(names)))
    wanted = every_column
    if keep is not None:
        wanted = [column for column in every_column if column < LABEL_COLUMNS or keep(names[column].strip())]
    cells = _BodyReader(content, head, len(names), wanted, label).read()
    if wanted != every_column and _has_empty_row(cells):
        # Empty rows are dropped, but this one may have values in the columns that were left out. So read them all.
        wanted = every_column
        cells = _BodyReader(content, head, len(names), wanted, label).read()
    return with_names(cells, [names[column] for column in wanted], label), head.separator


def _has_empty_row(cells: pd.DataFrame) -> bool:
    if (cells[0] != "").all():  # the usual case, and quick to check
        return False
    return bool((cells == "").all(axis="columns").any())


def _column_names(head: TableHead) -> list[str]:
    """The header, made as wide as the rows. A column that it does not name gets an empty name."""
    names, body = head.names, head.body
    rows_have_extra_cell = bool(body) and all(len(row) == len(names) + 1 for row in body)
    if rows_have_extra_cell and len(names) > 1:
        rows_end_in_separator = not any(row[-1].strip() for row in body)
        if rows_end_in_separator and not head.quotes_all_text:
            return [*names, ""]
        if _has_row_names(head):
            return ["", *names]
    # The header may end in separators that the rows do not have.
    width = usual_width(body)
    while 1 < width < len(names) and not names[-1].strip():
        names = names[:-1]
    return names


def _has_row_names(head: TableHead) -> bool:
    """Whether each row starts with a name of its own, as R writes them."""
    starts = [row[0].strip('" ') for row in head.body]
    if head.quotes_all_text:
        return len(set(starts)) == len(starts)
    return starts == [str(number) for number in range(1, len(starts) + 1)]


@dataclass
class _BodyReader:
    """Reads the `wanted` columns of the rows below the header, which has `width` cells.

    Quote marks are taken either as the syntax of CSV (`quoted`), or literally. The methods that read in one of these
    ways return None if the rows do not come out as wide as the header.
    """

    content: Content
    head: TableHead
    width: int
    wanted: list[int]
    label: str

    def read(self) -> pd.DataFrame:
        # Tab-separated corpora leave quote marks in words as they are. Writers of CSV never do.
        is_csv = self.head.separator not in ("\t", NO_SEPARATOR)
        cells = self._read_csv() if is_csv else self._read_tsv()
        if cells is None:
            raise self._uneven_rows(quoted=is_csv)
        return _map_columns(cells, lambda spellings: spellings.str.strip())

    def _read_csv(self) -> pd.DataFrame | None:
        cells = self._read_quoted()
        if cells is not None:
            return cells
        cells = self._read_literally()
        if cells is not None:
            note(f"{self.label} has quote marks that break the CSV rules. They were read as part of the text.")
        return cells

    def _read_tsv(self) -> pd.DataFrame | None:
        cells = self._read_literally()
        return self._read_quoted() if cells is None else cells

    def _read_literally(self) -> pd.DataFrame | None:
        cells = self._parse(quoted=False)
        if cells is None:
            return None
        if self.head.separator == NO_SEPARATOR and quotes.has_texts_over_several_lines(cells[0]):
            return None
        return _map_columns(cells, partial(quotes.without_added_quotes, head=self.head, label=self.label))

    def _read_quoted(self) -> pd.DataFrame | None:
        cells = self._parse(quoted=True)
        if cells is None or self._has_swallowed_rows(cells) or self._has_unclosed_quote(cells):
            return None
        return cells

    def _has_swallowed_rows(self, cells: pd.DataFrame) -> bool:
        """Whether two stray quote marks have made one cell of all the rows between them."""
        if self.width == 1:
            return False
        for column, position in enumerate(self.wanted):
            distinct = cells[column].cat.categories
            for cell in distinct[distinct.str.contains("\n", regex=False)]:
                if quotes.holds_swallowed_rows(cell, position, self.width, self.head):
                    return True
        return False

    def _has_unclosed_quote(self, cells: pd.DataFrame) -> bool:
        """pyarrow lets an unclosed quote mark in the last column run to the end of the file."""
        if cells.empty:
            return False
        has_last_column = self.wanted[-1] == self.width - 1
        last_cell = cells.iloc[-1, -1]
        if not has_last_column or not last_cell.endswith("\n"):
            return False
        end_of_file = b"".join(deque(self.content(), maxlen=3))
        return not end_of_file.rstrip().endswith(b'"')

    def _chunks(self, quoted: bool) -> Iterator[bytes]:
        """The rows below the header, in chunks of whole rows that are about a block long."""
        blocks = self.content()
        n_skipped = self.head.header + 1
        lines = b"".join(islice(blocks, 2)).split(b"\n", maxsplit=n_skipped)
        pending = lines[n_skipped] if len(lines) > n_skipped else b""
        for block in filter(None, blocks):
            end = quotes.end_of_whole_rows(pending, quoted)
            yield pending[:end]
            pending = pending[end:] + block
        yield pending

    def _parse(self, quoted: bool) -> pd.DataFrame | None:
        names = [str(position) for position in range(self.width)]
        parsing = arrow_csv.ParseOptions(
            delimiter=self.head.separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted,
            invalid_row_handler=self._skip_if_blank,
        )
        converting = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=[names[position] for position in self.wanted],
            null_values=["NA"],
            strings_can_be_null=self.head.quotes_all_text,
            quoted_strings_can_be_null=False,
        )
        pieces: dict[int, list[pa.Array]] = {column: [] for column in range(len(self.wanted))}
        for chunk in self._chunks(quoted):
            rows = quotes.as_standard_csv(chunk, self.head, quoted)
            if not rows:
                continue
            # Arrow's threads would call `_skip_if_blank` off Python's main thread, which can hang when R hosts Python.
            reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows) + 1)
            # Arrow's own handlers can swallow Ctrl-C or a request to stop. Python's act once this piece is read.
            pa.enable_signal_handlers(False)
            try:
                table = arrow_csv.read_csv(pa.py_buffer(rows), reading, parsing, converting)
            except pa.ArrowInvalid:
                return None
            finally:
                pa.enable_signal_handlers(True)
            for column, values in enumerate(table.columns):
                pieces[column] += values.fill_null(BARE_NA).dictionary_encode().chunks
        # Each column's pieces are freed once they are joined, so that the table is never in memory twice.
        return pd.DataFrame({column: _categories(pieces.pop(column)) for column in list(pieces)}, copy=False)

    def _skip_if_blank(self, row: arrow_csv.InvalidRow) -> str:
        """What pyarrow should do with a row of the wrong width."""
        return "error" if row.text.replace(self.head.separator, "").strip() else "skip"

    def _uneven_rows(self, quoted: bool) -> InputError:
        """The error that names the first line that does not fit the header."""
        separator = self.head.separator
        lines = chain.from_iterable(io.BytesIO(chunk) for chunk in self._chunks(quoted=False))
        for number, raw in enumerate(lines, self.head.header + 2):
            line = raw.decode().rstrip("\n")
            row = split_line(line, separator) if quoted else line.split(separator)
            if not count_filled(row):
                continue
            if len(row) != self.width:
                fault = f"has {len(row)} cell(s), but the header has {self.width}"
            elif quoted and line.count('"') % 2:
                fault = "has a quote mark that is not closed"
            else:
                continue
            return InputError(
                f"{self.label}, line {number} ({hide_hashes(line)[:60]!r}) {fault}. "
                f"Cells are separated by {SEPARATOR_NAMES.get(separator, 'commas')} here: look for a stray one, an "
                "unpaired quote mark, a note below the table or a file that was cut short."
            )
        return InputError(f"{self.label} is not a table: its rows cannot be told apart. Save it again as CSV.")


def _map_columns(cells: pd.DataFrame, change: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    return pd.DataFrame({column: map_spellings(cells[column], change) for column in cells}, copy=False)


def _categories(pieces: list[pa.Array]) -> pd.Categorical:
    joined = pa.chunked_array(pieces, pa.dictionary(pa.int32(), pa.string())).combine_chunks()
    categories = pd.Index(joined.dictionary, dtype="str")
    return pd.Categorical.from_codes(joined.indices.to_numpy(), categories, validate=False)
