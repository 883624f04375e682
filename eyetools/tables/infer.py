"""Deciding which columns of text cells are numbers. A column that would lose anything as numbers stays text."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..notes import note
from .columns import (
    COMMA_NUMBER,
    COMMA_THOUSANDS,
    MISSING_MARKS,
    POINT_NUMBER,
    find_name,
    first_row,
    fold,
    parse_numbers,
)
from .delimited import BARE_NA

WORD_COLUMNS = ("word", "ia_label", "current_fix_interest_area_label")
_FEW_LEVELS = 20
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_POINT_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}\.[0-9]{3}"


@dataclass
class _Column:
    """A column's distinct spellings, so that each is examined once."""

    values: pd.Series

    def __post_init__(self) -> None:
        self.codes, distinct = pd.factorize(self.values)
        self.spellings = pd.Series(distinct, dtype="str").replace(BARE_NA, "")
        self.present = self.spellings[~self.spellings.isin(MISSING_MARKS)]
        self.plain = self.present[self.present.str.fullmatch(POINT_NUMBER)]
        self.commas = self.present[self.present.str.fullmatch(COMMA_NUMBER)]
        self.points = self.plain[self.plain.str.contains(".", regex=False)]
        self.numeric = len(self.plain) + len(self.commas) == len(self.present)

    def spread(self, by_spelling: object) -> pd.Series:
        return pd.Series(pd.Series(by_spelling).array.take(self.codes), index=self.values.index)


def infer_types(cells: pd.DataFrame, text: Collection[str], label: str, separator: str) -> pd.DataFrame:
    """Turn text cells into numbers and truth values, except in the columns named in `text`."""
    protected = {find_name(cells.columns, name) for name in text}
    columns = {name: _Column(cells[name]) for name in cells if name not in protected}
    numeric = [column for column in columns.values() if column.numeric]
    points = any(not column.points.str.fullmatch(_POINT_THOUSANDS).all() for column in numeric)
    commas = any(not column.commas.str.fullmatch(COMMA_THOUSANDS).all() for column in numeric)
    semicolons = separator == ";" and any(len(column.commas) for column in numeric)
    decimal_comma = (commas and semicolons) or (not points and (commas or semicolons))
    typed = {}
    for name in cells:
        if name in columns:
            _refuse_thousands(columns[name], decimal_comma, label)
            typed[name] = _typed(columns[name], decimal_comma)
        elif fold(name) in WORD_COLUMNS:
            typed[name] = cells[name].replace(BARE_NA, "NA")
        else:
            typed[name] = cells[name].mask(cells[name].isin(["", BARE_NA]))
    if decimal_comma and separator == ",":
        note(
            f"{label}: commas in {listing(n for n, c in columns.items() if len(c.commas))} were read as decimal marks."
        )
    for name, column in columns.items():
        if typed[name].dtype == "str" and (doubt := _doubt(column, decimal_comma)):
            note(f"{label}: {name} {doubt}")
    return pd.DataFrame(typed, index=cells.index, copy=False)


def _doubt(column: _Column, decimal_comma: bool) -> str | None:
    """Why a column of text may not be what the user thinks it is."""
    present = column.present
    strays = present.drop(column.plain.index).drop(column.commas.index if decimal_comma else [])
    counts = np.bincount(column.codes)
    if (
        len(strays)
        and counts[column.plain.index].sum() + counts[column.commas.index].sum() > counts[strays.index].sum()
    ):
        row = first_row(column.codes == strays.index[0])
        return f"is read as text, since row {row + 1} holds {strays.iloc[0]!r} among numbers. Correct it if it is one."
    if column.numeric:
        return None
    if (column.spellings == "NA").any():
        return "holds NA, which is kept as text. If it means missing there, empty those cells."
    if len(present) <= min(_FEW_LEVELS, 0.75 * len(column.codes)):
        levels: dict[str, str] = {}
        for spelling in dict.fromkeys(unicodedata.normalize("NFC", item) for item in present):
            first = levels.setdefault(unicodedata.normalize("NFKC", spelling).casefold().rstrip("."), spelling)
            if first != spelling:
                return f"holds both {first!r} and {spelling!r}, which count as two values."
    return None


def refuse_summary_row(cells: pd.DataFrame, label: str) -> None:
    """A spreadsheet's last row may be the sum or mean of the others, and must not pass for an observation."""
    for name in cells.columns[:2] if len(cells) > 2 else ():
        last = cells[name].iloc[-1]
        if fold(name) in WORD_COLUMNS or not re.fullmatch(r"(?i)(grand )?(totals?|sum|mean|average):?", last):
            continue
        figures = cells.apply(lambda values: pd.to_numeric(values.str.replace(",", "."), errors="coerce"))
        above, final = figures.iloc[:-1], figures.iloc[-1]
        if (np.isclose(final, above.sum()) | np.isclose(final, above.mean(), rtol=1e-3))[above.nunique() > 1].any():
            raise InputError(f"{label}, row {len(cells)}: {last!r} sums up the rows above it. Delete that row.")


def _typed(column: _Column, decimal_comma: bool) -> pd.Series:
    present, spellings = column.present, column.spellings
    complete = len(present) == len(spellings)
    if len(present) and present.isin(_TRUTH).all():
        return column.spread(spellings.map(_TRUTH).astype("bool" if complete else "boolean"))
    if not column.numeric:
        return column.spread(_one_form(spellings.mask(spellings == "")))
    if (len(column.commas) and not decimal_comma) or _lossy(present):
        return column.spread(spellings.mask(spellings.isin(MISSING_MARKS)))
    parsed = parse_numbers(spellings)
    whole = complete and len(present) and present.str.fullmatch(r"[-+−]?[0-9]+").all()
    return column.spread(parsed.astype("int64") if whole else parsed)


def _lossy(spellings: pd.Series) -> bool:
    """Whether these are labels that only look like numbers: `007`, twenty digits, or items `1.1` and `1.10`."""
    if spellings.str.fullmatch(r"0[0-9]+").any():
        return True
    if any(abs(int(digits)) > 2**53 for digits in spellings[spellings.str.fullmatch(r"-?[0-9]{16,300}")]):
        return True
    short = spellings[spellings.str.fullmatch(r"[1-9][0-9]*\.[1-9]0?")]
    return bool(short.str.rstrip("0").duplicated().any())


def _one_form(spellings: pd.Series) -> pd.Series:
    """Where a label occurs with composed and with separate accents, make it one label."""
    if spellings.dropna().str.isascii().all():
        return spellings
    composed = spellings.str.normalize("NFC")
    return spellings.mask(composed.duplicated(keep=False), composed)


def _refuse_thousands(column: _Column, decimal_comma: bool, label: str) -> None:
    """Refuse `1.234` among decimal commas, or among whole numbers in the hundreds: it is hardly one and a bit."""
    if not column.numeric or column.points.empty or not column.points.str.fullmatch(_POINT_THOUSANDS).all():
        return
    others = parse_numbers(column.present.drop(column.points.index))
    largest = parse_numbers(column.points).max()
    apart = len(others) >= len(column.points) and np.median(others) >= 100 and largest < min(others.min(), 20)
    if decimal_comma or apart:
        row = first_row(column.codes == column.points.index[0])
        raise InputError(
            f"{label}, row {row + 1}: {column.values.name} holds {column.points.iloc[0]}, where the point may mark "
            "thousands. Save the file without thousands separators, and with one kind of decimal mark."
        )
