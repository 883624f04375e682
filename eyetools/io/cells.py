"""From a grid of text to named columns, without the rows and columns that hold no data."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..messages import InputError, note
from . import limits
from .columns import WORD_COLUMNS, fold
from .header import Rows, count_filled
from .ip_hashes import refuse_ip_hashes

# A row of totals has its label in one of so many first columns.
LABEL_COLUMNS = 2
_SUMMARY_LABEL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


def empty_file(label: str) -> InputError:
    return InputError(f"{label} is empty. Check that the export or the download finished.")


def check_width(width: int, label: str) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"{label} has {width:,} columns; the limit is {limits.COLUMNS:,}. Check that it is a table.")


def check_top(rows: Rows, header: int, label: str) -> None:
    """Check the rows down to the header, which messages may quote, and say which of them are skipped."""
    refuse_ip_hashes("\n".join(",".join(row) for row in rows[: header + 1]), label)
    titles = [" ".join(filter(str.strip, row)) for row in rows[:header] if count_filled(row)]
    if titles:
        note(f"{label}: skipped {len(titles)} line(s) above the header, starting with {titles[0][:40]!r}.")


def with_names(cells: pd.DataFrame, names: Sequence[str], label: str) -> pd.DataFrame:
    """Name the columns of stripped cells. Empty rows, repeated headers, unnamed empty columns and row numbers go."""
    names = [name.strip() for name in names]
    cells = _without_idle_rows(cells, names, label)
    columns: dict[str, pd.Series] = {}
    for position, name in enumerate(names):
        values = cells[position]
        if not name:
            are_row_numbers = position == 0 and values.is_unique and values.str.isdigit().all()
            if are_row_numbers or (values == "").all():
                continue
            name = "row_names" if position == 0 else f"column_{position + 1}"
            note(f"{label}: column {position + 1} has no name, and is called {name}.")
        if name not in columns:
            columns[name] = values
        elif columns[name].tolist() != values.tolist():
            raise InputError(f"{label} has two different columns called {name}. Rename or delete one of them.")
    return pd.DataFrame(columns, index=cells.index, copy=False)


def _without_idle_rows(cells: pd.DataFrame, names: list[str], label: str) -> pd.DataFrame:
    """Drop the rows that are empty or repeat the header."""
    idle = _rows_holding(cells, [[""] for _ in names])
    if len(names) > 1:  # in a list of words, `word` is a word
        headers = _rows_holding(cells, [[name, "\ufeff" + name] for name in names])
        if len(headers):
            note(f"{label}: skipped {len(headers):,} repeat(s) of the header, as left by joining files.")
            idle = idle.union(headers)
    if idle.empty:
        return cells
    return cells.drop(idle).reset_index(drop=True)


def _rows_holding(cells: pd.DataFrame, texts_by_column: list[list[str]]) -> pd.Index:
    """The rows in which every cell is one of the texts for its column. The first column rules out nearly all."""
    rows = cells.index
    for position, texts in enumerate(texts_by_column):
        if rows.empty:
            break
        rows = rows[cells[position].loc[rows].isin(texts)]
    return rows


def refuse_summary_row(cells: pd.DataFrame, label: str) -> None:
    """A spreadsheet's last row may be the sum or mean of the others, and must not pass for an observation."""
    if len(cells) <= 2:
        return
    for name in cells.columns[:LABEL_COLUMNS]:
        last = cells[name].iloc[-1]
        if fold(name) not in WORD_COLUMNS and _SUMMARY_LABEL.fullmatch(last) and _last_row_sums_up(cells):
            raise InputError(f"{label}, row {len(cells)}: {last!r} sums up the rows above it. Delete that row.")


def _last_row_sums_up(cells: pd.DataFrame) -> bool:
    figures = cells.apply(lambda values: pd.to_numeric(values.astype("str").str.replace(",", "."), errors="coerce"))
    above, last = figures.iloc[:-1], figures.iloc[-1]
    is_sum = np.isclose(last, above.sum())
    is_mean = np.isclose(last, above.mean(), rtol=1e-3)
    varies = above.nunique() > 1  # any row of a constant column equals its mean
    return bool((is_sum | is_mean)[varies].any())
