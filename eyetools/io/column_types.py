"""Which of a file's columns are numbers or truth values, and which sign is its decimal mark."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..messages import InputError, listing, note, spell
from .columns import LARGEST_EXACT_INTEGER, WORD_COLUMNS, find_name, fold
from .spellings import (
    BARE_NA,
    MISSING_MARKS,
    TextColumn,
    distinct_spellings,
    expand_to_rows,
    parse_numbers,
    proves_decimal_mark,
)

_TRUTH_VALUES = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_GROUPED_DIGITS = r"[-+−]?[0-9]{1,3}([., ][0-9]{3})+([.,][0-9]+)?"
_MOST_LEVELS = 20  # of a factor


def infer_types(
    cells: pd.DataFrame, text: Collection[str], label: str, separator: str, decimal: str | None
) -> pd.DataFrame:
    """Turn cells of text into numbers and truth values, except in the columns named in `text`."""
    kept_as_text = {find_name(cells.columns, name) for name in text}
    columns = {name: TextColumn(cells[name], decimal) for name in cells if name not in kept_as_text}
    if decimal:
        decimal_comma = decimal == ","
    else:
        numeric = [column for column in columns.values() if column.is_numeric]
        decimal_comma = _has_decimal_commas(numeric, label, separator)
    typed = {}
    for name in cells:
        if name in kept_as_text:
            typed[name] = _as_written(cells[name])
            continue
        typed[name] = _typed(columns[name], decimal_comma)
        if typed[name].dtype == "str":
            doubt = _doubt_about_text(columns[name], decimal_comma, decimal)
            if doubt:
                note(f"{label}: {name} {doubt}")
    # Copied into few blocks, or pandas would warn whoever adds a column to a wide table.
    return pd.DataFrame(typed, index=cells.index, copy=True)


def _as_written(values: pd.Series) -> pd.Series:
    """A column that stays text. Words are never missing, since a text may have the word NA."""
    codes, spellings = distinct_spellings(values)
    if fold(values.name) in WORD_COLUMNS:
        spellings = spellings.replace(BARE_NA, "NA")
    else:
        spellings = spellings.mask(spellings.isin(["", BARE_NA]))
    return expand_to_rows(spellings, codes, values.index)


def _has_decimal_commas(columns: list[TextColumn], label: str, separator: str) -> bool:
    """Whether the commas in a file's numbers mark decimals."""
    with_commas = [column.name for column in columns if len(column.with_comma)]
    points_are_proven = any(proves_decimal_mark(column.with_point) for column in columns)
    commas_are_proven = any(proves_decimal_mark(column.with_comma) for column in columns)
    # Spreadsheets separate cells by semicolons because the comma is their decimal mark.
    commas_are_likely = separator == ";" and bool(with_commas)
    if points_are_proven:
        decimal_comma = commas_are_proven and commas_are_likely
    else:
        decimal_comma = commas_are_proven or commas_are_likely
    for column in columns:
        _check_points(column, decimal_comma, label)
        if decimal_comma:
            _check_commas(column, commas_are_likely, label)
    if decimal_comma and separator == ",":
        note(
            f"{label}: commas in {listing(with_commas)} were read as decimal marks. "
            f"If they are not, use {spell('decimal', '.')}."
        )
    return decimal_comma


def _check_points(column: TextColumn, decimal_comma: bool, label: str) -> None:
    """Refuse a number like `1.250` where there is reason to think that its point marks thousands."""
    if column.with_point.empty or proves_decimal_mark(column.with_point):
        return
    if decimal_comma or column.suggests_thousands(column.with_point):
        raise InputError(f"{label}, {column.ambiguity(column.with_point)}")


def _check_commas(column: TextColumn, commas_are_likely: bool, label: str) -> None:
    """One column's `3,4` does not settle what another column's `1,250` means."""
    if column.with_comma.empty or proves_decimal_mark(column.with_comma):
        return
    if not commas_are_likely or column.suggests_thousands(column.with_comma):
        raise InputError(f"{label}, {column.ambiguity(column.with_comma)}")
    note(
        f"{label}: the comma in {column.name} ({column.with_comma.iloc[0]}) was read as a decimal mark. "
        f"If it marks thousands, use {spell('decimal', '.')}."
    )


def _typed(column: TextColumn, decimal_comma: bool) -> pd.Series:
    present, original = column.present, column.original
    has_values = len(present) > 0
    is_complete = has_values and len(present) == len(original)
    if has_values and present.isin(_TRUTH_VALUES).all():
        return column.by_row(original.map(_TRUTH_VALUES).astype("bool" if is_complete else "boolean"))
    if not column.is_numeric:
        return column.by_row(_with_accents_alike(original.mask(original == "")))
    has_other_commas = len(column.with_comma) > 0 and not decimal_comma
    if has_other_commas or _only_look_like_numbers(present):
        return column.by_row(original.mask(original.isin(MISSING_MARKS)))
    is_whole = is_complete and present.str.fullmatch(r"[-+−]?[0-9]+").all()
    return column.by_row(parse_numbers(column.spellings).astype("int64" if is_whole else "float64"))


def _with_accents_alike(spellings: pd.Series) -> pd.Series:
    """A label that occurs both with composed and with separate accents is one label."""
    if spellings.dropna().str.isascii().all():
        return spellings
    composed = spellings.str.normalize("NFC")
    return spellings.mask(composed.duplicated(keep=False), composed)


def _only_look_like_numbers(spellings: pd.Series) -> bool:
    """Whether these would lose something as numbers: `007`, twenty digits, or the items `1.1` and `1.10`."""
    if spellings.str.fullmatch(r"0[0-9]+").any():
        return True
    long_numbers = spellings[spellings.str.fullmatch(r"-?[0-9]{16,300}")]
    if any(abs(int(digits)) > LARGEST_EXACT_INTEGER for digits in long_numbers):
        return True
    short_decimals = spellings[spellings.str.fullmatch(r"[1-9][0-9]*\.[1-9]0?")]
    return bool(short_decimals.str.rstrip("0").duplicated().any())


def _doubt_about_text(column: TextColumn, decimal_comma: bool, decimal: str | None) -> str | None:
    """Why a column of text may not be what the user thinks it is."""
    strays = column.non_numbers(decimal_comma)
    if len(strays):
        cause = f"is read as text, since row {column.row_of(strays)} holds {strays.iloc[0]!r}"
        if not decimal and strays.str.fullmatch(_GROUPED_DIGITS).all():
            return (
                f"{cause}, whose signs may mark thousands or decimals. If these are numbers, name the decimal mark "
                f"with {spell('decimal')}."
            )
        n_rows = np.bincount(column.codes)
        codes_of_numbers = column.plain.index.union(column.with_comma.index)
        if n_rows[strays.index].sum() < n_rows[codes_of_numbers].sum():
            return f"{cause} among numbers. Correct it if it is one."
    if column.is_numeric:
        return None
    if (column.spellings == "NA").any():
        return "holds NA, which is kept as text. If it means missing there, empty those cells."
    is_factor = len(column.present) <= min(_MOST_LEVELS, 0.75 * len(column.codes))
    return _doubt_about_levels(column.present) if is_factor else None


def _doubt_about_levels(levels: pd.Series) -> str | None:
    """Levels such as `high` and `High` are probably meant to be one."""
    first_spellings: dict[str, str] = {}
    for level in levels:
        spelling = unicodedata.normalize("NFC", level)
        simplified = unicodedata.normalize("NFKC", spelling).casefold().rstrip(".")
        first = first_spellings.setdefault(simplified, spelling)
        if first != spelling:
            return f"holds both {first!r} and {spelling!r}, which count as two values."
    return None
