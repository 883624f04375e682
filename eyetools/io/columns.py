"""A table's columns: finding them by name, and reading them as numbers, text or ids."""

import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..messages import InputError, nearest
from .spellings import TextColumn, parse_numbers, proves_decimal_mark

WORD_COLUMNS = ("word", "ia_label", "current_fix_interest_area_label")
LARGEST_EXACT_INTEGER = 2**53  # in a float


def fold(name: object) -> str:
    """A column's name without what varies between files: case, and spaces for underscores.

    >>> fold(" Reader ID")
    'reader_id'
    """
    return "_".join(str(name).casefold().split())


def find_name(names: Iterable[object], name: str) -> str | None:
    """The one of `names` that is `name` in any case. An exact match wins."""
    if isinstance(names, pd.Index):  # an Index is slow to iterate over
        names = names.tolist()
    folded = fold(name)
    matches = [str(other) for other in names if fold(other) == folded]
    if name in matches:
        return name
    return matches[0] if matches else None


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """The column called `name` in any case. An exact match wins."""
    return find_name(table.columns, name)


def column_named(names: Iterable[object], name: str) -> str:
    """The column that a user means by a name. It is an error if there is none."""
    known = list(names)
    found = find_name(known, name)
    if found is None:
        raise InputError(f"The data have no column {name}. {nearest(name, known, limit=40)}")
    return found


def require_columns(table: pd.DataFrame, label: str, needed: Iterable[str]) -> None:
    """Refuse a table that lacks a column, and offer the nearest names."""
    for name in needed:
        if name not in table:
            raise InputError(f"{label} has no column {name}. {nearest(name, table.columns)}")


def first_row(flags: pd.Series | np.ndarray) -> int:
    """The position of the first true flag."""
    return int(np.asarray(flags, dtype=bool).argmax())


def numbers(values: pd.Series, label: str, decimal: str | None = None) -> pd.Series:
    """A column as floats. A value that is neither a number nor a mark of a missing one is an error."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("float64")
    column = TextColumn(values.astype("str").fillna("").str.strip(), decimal)
    looks_like_decimal_comma = proves_decimal_mark(column.with_comma) and column.with_point.empty
    decimal_comma = decimal == "," if decimal else looks_like_decimal_comma
    wrong = column.non_numbers(decimal_comma)
    if wrong.empty:
        return column.by_row(parse_numbers(column.spellings)).rename(values.name)
    if wrong.index[0] in column.with_comma.index:
        raise InputError(f"{label}, {column.ambiguity(wrong)}")
    raise InputError(
        f"{label}, row {column.row_of(wrong)}: {values.name} holds {wrong.iloc[0]!r}, which is not a number. "
        "Correct it, or leave the cell empty."
    )


def whole_numbers(values: pd.Series, label: str, missing: bool = False) -> pd.Series:
    """A column as integers: `int64`, or `Int64` where `missing` values are allowed."""
    parsed = numbers(values, label)
    absent = parsed.isna()
    if absent.any() and not missing:
        raise _missing_value(values, first_row(absent), label)
    wrong = ~absent & ((parsed != parsed.round()) | (parsed.abs() > LARGEST_EXACT_INTEGER))
    if wrong.any():
        row = first_row(wrong)
        raise InputError(f"{label}, row {row + 1}: {values.name} is {parsed.iloc[row]:g}, but must be a whole number.")
    return parsed.astype("Int64" if missing else "int64")


def as_text(values: pd.Series) -> pd.Series:
    """A column of any type as text, with missing values kept. R's 16.0 becomes `16`.

    >>> as_text(pd.Series([16.0, 1.5, None])).tolist()
    ['16', '1.5', nan]
    """
    if values.dtype == "str":
        return values.copy(deep=False)
    codes, distinct = pd.factorize(values)
    texts = pd.array([_text_of(value) for value in distinct], dtype="str")
    return pd.Series(texts.take(codes, allow_fill=True), index=values.index, name=values.name)


def _text_of(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value)


def labels_of(values: pd.Series) -> pd.Series:
    """A column as text, with truth values as R spells them. An empty cell, or Data Viewer's dot, is missing."""
    labels = as_text(values).str.strip().replace({"True": "TRUE", "False": "FALSE"})
    return labels.mask(labels.isin(["", "."]))


def values_of(values: pd.Series, label: str = "The table") -> pd.Series:
    """A column as floats, with truth values as 0 and 1. An infinite value is missing."""
    if not pd.api.types.is_numeric_dtype(values):
        values = labels_of(values).replace({"TRUE": "1", "FALSE": "0"})
    return numbers(values, label).replace([np.inf, -np.inf], np.nan)


def ids(values: pd.Series, label: str) -> pd.Series:
    """A column of ids as text. None may be missing."""
    codes, distinct = pd.factorize(as_text(values).fillna(""))
    texts = [unicodedata.normalize("NFC", text.strip()) for text in distinct]
    if all(text.endswith(".0") and text[:-2].isdigit() for text in texts):  # as pandas may save whole numbers
        texts = [text.removesuffix(".0") for text in texts]
    if "" in texts:
        raise _missing_value(values, first_row(codes == texts.index("")), label)
    return pd.Series(pd.array(texts, dtype="str").take(codes), index=values.index, name=values.name)


def _missing_value(values: pd.Series, position: int, label: str) -> InputError:
    return InputError(f"{label}, row {position + 1}: {values.name} is missing. Fill it in, or delete the row.")
