"""Finding a table's columns, and reading them as numbers, whole numbers or ids."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, nearest

MISSING_MARKS = ("", "NA", "NaN", "nan", ".", "#N/A")
POINT_NUMBER = r"[-+−]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"
COMMA_NUMBER = r"[-+−]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?"
COMMA_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}"


def fold(name: object) -> str:
    """A column's name without what varies between files: case, and spaces for underscores.

    >>> fold(" Reader ID")
    'reader_id'
    """
    return "_".join(str(name).casefold().split())


def find_name(names: Iterable[object], name: str) -> str | None:
    """The one of `names` that is `name` in any case; an exact match wins."""
    folded = fold(name)
    listed = names.tolist() if isinstance(names, pd.Index) else names  # an Index is slow to iterate over
    matches = [str(other) for other in listed if fold(other) == folded]
    return name if name in matches else next(iter(matches), None)


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The column called `name` in any case; an exact match wins."""
    return find_name(table.columns, name)


def require_columns(table: pd.DataFrame, label: str, needed: Iterable[str]) -> None:
    """Refuse a table that lacks a column, and offer the nearest names."""
    for name in needed:
        if name not in table:
            raise InputError(f"{label} has no column {name}. {nearest(name, table.columns)}")


def first_row(flags: pd.Series | np.ndarray) -> int:
    """The position of the first true flag."""
    return int(np.asarray(flags, dtype=bool).argmax())


def parse_numbers(cells: pd.Series) -> np.ndarray:
    """Text that is known to hold numbers or missing marks, as floats that are exact to the last digit."""
    cells = cells.mask(cells.isin(MISSING_MARKS)).str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")
    return pa.array(cells, pa.large_string(), from_pandas=True).cast(pa.float64()).to_numpy(zero_copy_only=False)


def numbers(values: pd.Series, label: str) -> pd.Series:
    """A column as floats. A value that is neither a number nor a mark of a missing one is an error."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("float64")
    codes, distinct = pd.factorize(values.astype("str").fillna(""))
    cells = pd.Series(distinct, dtype="str").str.strip()
    fine = cells.isin(MISSING_MARKS) | cells.str.fullmatch(POINT_NUMBER)
    commas = cells.str.fullmatch(COMMA_NUMBER)
    if (commas & ~cells.str.fullmatch(COMMA_THOUSANDS)).any() and not cells.str.contains(r"[0-9]\.[0-9]").any():
        fine |= commas
    if not fine.all():
        stray = first_row(~fine)
        problem = "which is not a number. Correct it, or leave the cell empty"
        if commas[stray]:
            problem = "where the comma may mark decimals or thousands. Save the numbers with a decimal point only"
        raise InputError(
            f"{label}, row {first_row(codes == stray) + 1}: {values.name} holds {cells[stray]!r}, {problem}."
        )
    return pd.Series(parse_numbers(cells)[codes], index=values.index, name=values.name)


def whole_numbers(values: pd.Series, label: str, missing: bool = False) -> pd.Series:
    """A column as integers: `int64`, or `Int64` where `missing` values are allowed."""
    parsed = numbers(values, label)
    absent = parsed.isna()
    if absent.any() and not missing:
        raise InputError(
            f"{label}, row {first_row(absent) + 1}: {values.name} is missing. Fill it in, or delete the row."
        )
    if (wrong := ~absent & ((parsed != parsed.round()) | (parsed.abs() > 2**53))).any():
        row = first_row(wrong)
        raise InputError(f"{label}, row {row + 1}: {values.name} is {parsed.iloc[row]:g}, but must be a whole number.")
    return parsed.astype("Int64" if missing else "int64")


def as_text(values: pd.Series) -> pd.Series:
    """A column of any type as text, with missing values kept. R's 16.0 becomes `16`.

    >>> as_text(pd.Series([16.0, 1.5, None])).tolist()
    ['16', '1.5', nan]
    """
    if values.dtype == "str":
        return values.astype("str")
    codes, distinct = pd.factorize(values)
    spelled = [
        str(item).removesuffix(".0") if isinstance(item, float | np.floating) else str(item) for item in distinct
    ]
    return pd.Series(pd.array(spelled, dtype="str").take(codes, allow_fill=True), index=values.index, name=values.name)


def ids(values: pd.Series, label: str) -> pd.Series:
    """A column of ids as text. None may be missing."""
    codes, distinct = pd.factorize(as_text(values).fillna(""))
    spelled = [unicodedata.normalize("NFC", item.strip()) for item in distinct]
    if all(item.endswith(".0") and item[:-2].isdigit() for item in spelled):  # as pandas saves whole numbers
        spelled = [item[:-2] for item in spelled]
    if "" in spelled:
        row = first_row(codes == spelled.index(""))
        raise InputError(f"{label}, row {row + 1}: {values.name} is missing. Fill it in, or delete the row.")
    return pd.Series(pd.array(spelled, dtype="str").take(codes), index=values.index, name=values.name)
