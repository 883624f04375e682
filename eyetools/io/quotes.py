"""Whether the quote marks in a delimited file are syntax, or part of its words."""

import re

import pandas as pd

from ..messages import note
from .header import HEAD_ROWS, TableHead
from .spellings import BARE_NA

# A quoted cell, in which a quote mark is doubled as in CSV, or has a backslash before it as in R's write.table().
_QUOTED = r'"(?:[^"]|"")*"'
_BACKSLASHED = r'"(?:[^"\\]|\\.)*"'
_WRAPPED = '".*"'


def without_added_quotes(values: pd.Series, head: TableHead, label: str) -> pd.Series:
    """Remove a column's quote marks if a program put them there, and leave them if they belong to the text."""
    if not values.str.startswith('"').any():
        return values
    values = values.str.strip()
    distinct = values[~values.isin(["", ".", BARE_NA])].drop_duplicates()
    wrapped = distinct[distinct.str.fullmatch(_WRAPPED)]
    bare = distinct.drop(wrapped.index)
    if not bare.empty and not _follows_a_quoting_rule(wrapped, bare, head, label):
        return values
    inner = values.str.slice(1, -1)
    if wrapped.str.fullmatch(_QUOTED).all():
        inner = inner.str.replace('""', '"', regex=False)
    elif wrapped.str.fullmatch(_BACKSLASHED).all():
        inner = inner.str.replace('\\"', '"', regex=False)
    return values.mask(values.str.fullmatch(_WRAPPED), inner)


def _follows_a_quoting_rule(wrapped: pd.Series, bare: pd.Series, head: TableHead, label: str) -> bool:
    """Whether a program would have quoted just the `wrapped` cells, and left the `bare` ones."""
    if not wrapped.str.fullmatch(_QUOTED).all() or bare.str.contains('"').any():
        return False
    inner = wrapped.str.slice(1, -1)
    if head.quotes_all_text or inner.str.contains('""', regex=False).any():
        return True
    # Excel also quotes every cell that holds a comma.
    if not inner.str.contains("[,;]").all() or bare.str.contains(",", regex=False).any():
        return False
    if head.separator == "\t" and not inner.str.contains(" ").all():
        if len(wrapped) < 3:  # one or two words like "Yes," may as well be speech
            return False
        note(f"{label}: quote marks around cells with a comma, like {wrapped.iloc[0]}, were taken as Excel's.")
    return True


def has_texts_over_several_lines(lines: pd.Series) -> bool:
    """Whether the lines of a lone column are valid CSV, in which a quoted text runs on to the next line."""
    opens_text = lines.str.fullmatch(r'"(?:[^"]|"")* (?:[^"]|"")*')
    if not opens_text.any():
        return False
    return bool(re.fullmatch(rf'(?:(?:{_QUOTED}|[^"\n]*)\n)*+', "\n".join(lines) + "\n"))


def holds_swallowed_rows(cell: str, position: int, width: int, head: TableHead) -> bool:
    """Whether a stray quote mark has pulled the following rows into a cell of the column at `position`.

    The cell's lines then have the separators of the rest of a row, of whole rows, and of the start of a row.
    """
    separator = re.escape(head.separator)
    if not head.is_padded:
        separator += "(?! )"  # a comma before a space is prose
    first, *middle, last = (len(re.findall(separator, line)) for line in cell.split("\n"))
    n_in_row = width - 1
    return first == n_in_row - position and all(count >= n_in_row for count in middle) and last == position


def as_standard_csv(rows: bytes, head: TableHead, quoted: bool) -> bytes:
    """The rows as pyarrow takes them: without padding, and without the backslashes of R's write.table()."""
    is_aligned = head.separator == " " and not head.quotes_all_text
    is_padded = quoted and head.is_padded
    has_backslashes = quoted and head.quotes_all_text and b'\\"' in rows
    if not (is_aligned or is_padded or has_backslashes):
        return rows
    text, separator = rows.decode(), re.escape(head.separator)
    if is_aligned:
        text = _without_padding(text, r"^ +| +$|(?<= ) +", quoted)
    elif is_padded:
        text = _without_padding(text, rf'(?<={separator}) +(?=")', quoted)
    if has_backslashes:
        is_valid_csv = re.fullmatch(rf'(?:(?:{_QUOTED}|[^"{separator}\n]*)[{separator}\n])*+', text + "\n")
        if not is_valid_csv:
            text = text.replace('\\"', '""')
    return text.encode()


def _without_padding(text: str, padding: str, quoted: bool) -> str:
    if quoted:  # a quoted cell is put back as it is
        return re.sub(rf"({_QUOTED})|{padding}", r"\1", text, flags=re.MULTILINE)
    return re.sub(padding, "", text, flags=re.MULTILINE)


def end_of_whole_rows(data: bytes, quoted: bool) -> int:
    """The position after the last line end that is outside quote marks.

    A stray quote mark makes all later line ends look quoted, so the search goes back only some lines.
    """
    last_end = data.rfind(b"\n") + 1
    if not quoted:
        return last_end
    end = last_end
    n_marks = data.count(b'"', 0, end)
    for _ in range(HEAD_ROWS):
        if n_marks % 2 == 0:
            return end
        previous_end = data.rfind(b"\n", 0, end - 1) + 1
        n_marks -= data.count(b'"', previous_end, end)
        end = previous_end
    return last_end
