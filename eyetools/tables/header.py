"""Finding the header among a file's first rows, and tidying the cells below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from ..errors import InputError
from ..notes import note
from . import limits

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")


def filled(row: Sequence[str]) -> int:
    """How many cells hold something."""
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row. Titles and comments, which are one cell, do not vote."""
    widths = Counter(len(row) for row in rows if filled(row) > 1 and not row[0].startswith("# "))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_header(rows: Rows) -> int:
    """The position of the row of column names, below any title."""
    candidates = [n for n, row in enumerate(rows) if filled(row) and not row[0].startswith("# ")]
    width = usual_width(rows)
    used = len({column for row in rows for column, cell in enumerate(row[:width]) if cell.strip()})
    for n in candidates:
        # R leaves its row names without a header, so one name may be lacking.
        if filled(rows[n]) >= used or 2 * filled(rows[n]) > used or (used == 2 and not rows[n][0].strip()):
            below = [m for m in candidates if m > n]
            return n if filled(rows[n]) >= used else _better_header(rows, below, used) or n
    return candidates[0] if candidates else 0


def _better_header(rows: Rows, below: list[int], used: int) -> int | None:
    """A complete row of distinct names with numbers under it, before any row of numbers."""
    for n, following in pairwise(below[:10]):
        if _has_number(rows[n]):
            return None
        if len({cell.strip() for cell in rows[n]} - {""}) >= used and _has_number(rows[following]):
            return n
    return None


def _has_number(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def note_title(rows: Rows, header: int, label: str) -> None:
    """Say what was skipped above the header."""
    if above := [row for row in rows[:header] if filled(row)]:
        start = " ".join(cell for cell in above[0] if cell.strip())[:40]
        note(f"{label}: skipped {len(above)} line(s) above the header, starting with {start!r}.")


def check_width(width: int, label: str) -> None:
    """Refuse more columns than a spreadsheet holds."""
    if width > limits.COLUMNS:
        raise InputError(f"{label} has {width:,} columns; the limit is {limits.COLUMNS:,}. Check that it is a table.")


def name_cells(cells: pd.DataFrame, names: Sequence[str], label: str) -> pd.DataFrame:
    """Give stripped text cells their names, without empty rows and columns, repeated headers and row names."""
    names = [name.strip() for name in names]
    cells = _without_filler_rows(cells.set_axis(range(len(names)), axis="columns"), names, label)
    kept: dict[str, pd.Series] = {}
    for position, name in enumerate(names):
        values = cells[position]
        if not name:
            if (values == "").all() or (position == 0 and values.is_unique and values.str.isdigit().all()):
                continue
            name = "row_names" if position == 0 else f"column_{position + 1}"
            note(f"{label}: column {position + 1} has no name, and is called {name}.")
        if name in kept and not kept[name].equals(values):
            raise InputError(f"{label} has two different columns called {name}. Rename or delete one of them.")
        kept[name] = values
    return pd.DataFrame(kept, index=cells.index, copy=False)


def _without_filler_rows(cells: pd.DataFrame, names: list[str], label: str) -> pd.DataFrame:
    empty, repeated = cells.index, cells.index
    for position, name in enumerate(names):
        empty = empty[cells[position].loc[empty] == ""] if len(empty) else empty
        if len(repeated):
            repeated = repeated[cells[position].loc[repeated].str.removeprefix("\ufeff") == name]
    if len(names) == 1:
        repeated = repeated[:0]  # in a list of words, `word` is a word
    if len(repeated):
        note(f"{label}: skipped {len(repeated):,} repeat(s) of the header, as left by joining files.")
    return cells.drop(empty.union(repeated)).reset_index(drop=True) if len(empty) + len(repeated) else cells
