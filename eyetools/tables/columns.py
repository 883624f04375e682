"""Finding a table's columns and reading them as numbers."""

from collections.abc import Iterable

import pandas as pd

from ..errors import InputError, nearest

MISSING_MARKS = ("", "NA", "NaN", "nan", ".")


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The column called `name` in any case; an exact match wins."""
    if name in table:
        return name
    return next((column for column in table if str(column).casefold() == name.casefold()), None)


def require_columns(table: pd.DataFrame, label: str, needed: Iterable[str]) -> None:
    """Refuse a table that lacks a column, and offer the nearest names."""
    for name in needed:
        if name not in table:
            raise InputError(f"{label} has no column {name}. {nearest(name, table.columns)}")


def numbers(values: pd.Series, label: str) -> pd.Series:
    """A column as floats. A value that is neither a number nor a mark of a missing one is an error."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("float64")
    cells = values.astype("str").str.strip()
    cells = cells.mask(cells.isin(MISSING_MARKS))
    parsed = pd.to_numeric(cells, errors="coerce")
    if (stray := (parsed.isna() & cells.notna()).to_numpy()).any():
        row = int(stray.argmax())
        raise InputError(
            f"{label}, row {row + 1}: {values.name} holds {cells.iloc[row]!r}, which is not a number. "
            "Correct it, or leave the cell empty."
        )
    return parsed.astype("float64")
