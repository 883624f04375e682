"""A table's columns: finding them, reading them as numbers or ids, and deciding which of a file's are numbers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..messages import InputError, listing, nearest, note, spell

MISSING_MARKS = ("", "NA", "NaN", "nan", ".", "#N/A")
WORD_COLUMNS = ("word", "ia_label", "current_fix_interest_area_label")
# R's missing value where R quotes all text, so that it differs from the word "NA".
BARE_NA = "\x00NA"
_POINT_NUMBER = r"[-+−]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"
_COMMA_NUMBER = r"[-+−]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_TRUTH = {"TRUE": True, "True": True, "FALSE": False, "False": False}
_FEW_LEVELS = 20
_SHARING_ROWS, _SHARING_LETTERS = 20_000, 8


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


def column_named(names: Iterable[object], name: str) -> str:
    """The column that a user means by a name."""
    known = list(names)
    if (found := find_name(known, name)) is None:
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
    column = _Column(values.astype("str").fillna("").str.strip(), decimal)
    commas = decimal == "," if decimal else _proves(column.commas) and column.points.empty
    if len(strays := column.strays(commas)):
        if strays.index[0] in column.commas.index:
            raise InputError(f"{label}, {column.ambiguity(strays)}")
        raise InputError(
            f"{label}, row {column.row(strays)}: {values.name} holds {strays.iloc[0]!r}, which is not a number. "
            "Correct it, or leave the cell empty."
        )
    return column.spread(_parse(column.spellings)).rename(values.name)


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
        return values.copy(deep=False)
    codes, distinct = pd.factorize(values)
    spelled = [
        str(item).removesuffix(".0") if isinstance(item, float | np.floating) else str(item) for item in distinct
    ]
    return pd.Series(pd.array(spelled, dtype="str").take(codes, allow_fill=True), index=values.index, name=values.name)


def labels_of(values: pd.Series) -> pd.Series:
    """A column as text, with truth values as R spells them. An empty cell, or Data Viewer's dot, is missing."""
    labels = as_text(values).str.strip().replace({"True": "TRUE", "False": "FALSE"})
    return labels.mask(labels.isin(["", "."]))


def values_of(values: pd.Series, label: str = "The table") -> pd.Series:
    """A column as floats, with truth values as 0 and 1."""
    if not pd.api.types.is_numeric_dtype(values):
        values = labels_of(values).replace({"TRUE": "1", "FALSE": "0"})
    return numbers(values, label).replace([np.inf, -np.inf], np.nan)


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


def respelled(cells: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """A column of categories, with a function applied to each spelling once."""
    before = pd.Series(cells.cat.categories, dtype="str")
    if (after := change(before)).equals(before):
        return cells
    codes, distinct = pd.factorize(after)
    return pd.Series(pd.Categorical.from_codes(codes[cells.cat.codes], distinct), cells.index, name=cells.name)


def _spread(by_spelling: pd.Series, codes: np.ndarray, index: pd.Index) -> pd.Series:
    """A value for each row. Where long texts repeat, as a report repeats its paragraph, the rows share one copy."""
    many = by_spelling.dtype == "str" and len(codes) > max(_SHARING_ROWS, 4 * len(by_spelling))
    if many and by_spelling.str.len().mean() > _SHARING_LETTERS:
        by_spelling = by_spelling.astype(pd.StringDtype("python", np.nan))
    return pd.Series(by_spelling.array.take(codes), index=index, copy=False)


def _spellings(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, in as few bytes as will do, and the distinct spellings in their order."""
    codes, distinct = pd.factorize(values)
    return codes.astype(np.min_scalar_type(-len(distinct))), pd.Series(distinct, dtype="str")


class _Column:
    """A column of text by its distinct spellings, so that each is examined once."""

    def __init__(self, values: pd.Series, decimal: str | None) -> None:
        self.values = values
        self.codes, distinct = _spellings(values)
        self.spellings = self.as_typed = distinct.replace(BARE_NA, "")
        if decimal:
            self.spellings = _ungrouped(self.spellings, decimal)
        self.present = self.spellings[~self.spellings.isin(MISSING_MARKS)]
        self.plain = self.present[self.present.str.fullmatch(_POINT_NUMBER)]
        self.commas = self.present[self.present.str.fullmatch(_COMMA_NUMBER)]
        self.points = self.plain[self.plain.str.contains(".", regex=False)]
        self.numeric = len(self.plain) + len(self.commas) == len(self.present)

    def spread(self, by_spelling: object) -> pd.Series:
        """A value for each row, from one for each spelling."""
        return _spread(pd.Series(by_spelling), self.codes, self.values.index)

    def strays(self, decimal_comma: bool) -> pd.Series:
        """The spellings that are not numbers."""
        return self.present.drop(self.plain.index).drop(self.commas.index if decimal_comma else [])

    def row(self, spellings: pd.Series) -> int:
        """The row, from 1, where the first of these spellings first stands."""
        return first_row(self.codes == spellings.index[0]) + 1

    def stands_apart(self, marked: pd.Series) -> bool:
        """Whether `1.234` or `1,234` stands among numbers in the hundreds, where it is hardly one and a bit."""
        others = _parse(self.present.drop(marked.index))
        return len(others) >= len(marked) and np.median(others) >= 100 and _parse(marked).max() < min(others.min(), 20)

    def ambiguity(self, marked: pd.Series) -> str:
        sign = "comma" if "," in marked.iloc[0] else "point"
        return (
            f"row {self.row(marked)}: {self.values.name} holds {marked.iloc[0]!r}, where the {sign} may mark thousands "
            f"or decimals, which is ambiguous. Name the decimal mark: {spell('decimal', '.')} or "
            f"{spell('decimal', ',')}."
        )


def _parse(cells: pd.Series) -> np.ndarray:
    """Text that is known to hold numbers or missing marks, as floats that are exact to the last digit."""
    cells = cells.mask(cells.isin(MISSING_MARKS)).str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")
    return pa.array(cells, pa.large_string(), from_pandas=True).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _proves(marked: pd.Series) -> bool:
    """Whether one of these numbers shows that its point or comma cannot mark thousands."""
    return not marked.str.fullmatch(_THOUSANDS).all()


def _ungrouped(spellings: pd.Series, decimal: str) -> pd.Series:
    """Numbers without their thousands marks, unless the column shows that its own decimal mark is the other sign."""
    other = "," if decimal == "." else "."
    marks = f"[{other} '’\u00a0\u202f]"
    grouped = spellings.str.fullmatch(rf"[-+−]?[1-9][0-9]{{0,2}}(?:{marks}[0-9]{{3}})+(?:[{decimal}][0-9]+)?")
    if spellings[~grouped].str.fullmatch(rf"[-+−]?[0-9]*[{other}][0-9]+").any():
        return spellings
    return spellings.mask(grouped, spellings.str.replace(marks, "", regex=True))


def infer_types(
    cells: pd.DataFrame, text: Collection[str], label: str, separator: str, decimal: str | None
) -> pd.DataFrame:
    """Turn text cells into numbers and truth values, except in the columns named in `text`."""
    protected = {find_name(cells.columns, name) for name in text}
    columns = {name: _Column(cells[name], decimal) for name in cells if name not in protected}
    numeric = [column for column in columns.values() if column.numeric]
    decimal_comma = decimal == "," if decimal else _has_decimal_commas(numeric, label, separator)
    typed = {}
    for name in cells:
        if name in columns:
            typed[name] = _typed(columns[name], decimal_comma)
            if typed[name].dtype == "str" and (doubt := _doubt(columns[name], decimal_comma, decimal)):
                note(f"{label}: {name} {doubt}")
        else:
            codes, spelt = _spellings(cells[name])
            spelt = (
                spelt.replace(BARE_NA, "NA") if fold(name) in WORD_COLUMNS else spelt.mask(spelt.isin(["", BARE_NA]))
            )
            typed[name] = _spread(spelt, codes, cells.index)
    # Copied into few blocks, or pandas would warn whoever adds a column to a wide table.
    return pd.DataFrame(typed, index=cells.index, copy=True)


def _has_decimal_commas(columns: list[_Column], label: str, separator: str) -> bool:
    """Whether commas in a file's numbers mark decimals. One column's `3,4` does not settle another's `1,250`."""
    points, commas = any(_proves(c.points) for c in columns), any(_proves(c.commas) for c in columns)
    # Spreadsheets part cells by semicolons because the comma is their decimal mark.
    semicolons = separator == ";" and any(len(column.commas) for column in columns)
    decimal_comma = (commas and semicolons) or (not points and (commas or semicolons))
    for column in columns:
        if len(column.points) and not _proves(column.points) and (decimal_comma or column.stands_apart(column.points)):
            raise InputError(f"{label}, {column.ambiguity(column.points)}")
        if decimal_comma and len(column.commas) and not _proves(column.commas):
            if not semicolons or column.stands_apart(column.commas):
                raise InputError(f"{label}, {column.ambiguity(column.commas)}")
            note(
                f"{label}: the comma in {column.values.name} ({column.commas.iloc[0]}) was read as a decimal mark. "
                f"If it marks thousands, use {spell('decimal', '.')}."
            )
    if decimal_comma and separator == ",":
        named = listing(column.values.name for column in columns if len(column.commas))
        note(f"{label}: commas in {named} were read as decimal marks. If they are not, use {spell('decimal', '.')}.")
    return decimal_comma


def _typed(column: _Column, decimal_comma: bool) -> pd.Series:
    present, spellings = column.present, column.as_typed
    complete = len(present) == len(spellings)
    if len(present) and present.isin(_TRUTH).all():
        return column.spread(spellings.map(_TRUTH).astype("bool" if complete else "boolean"))
    if not column.numeric:
        spellings = spellings.mask(spellings == "")
        if spellings.dropna().str.isascii().all():
            return column.spread(spellings)
        composed = spellings.str.normalize("NFC")  # a label may occur with composed and with separate accents
        return column.spread(spellings.mask(composed.duplicated(keep=False), composed))
    if (len(column.commas) and not decimal_comma) or _lossy(present):
        return column.spread(spellings.mask(spellings.isin(MISSING_MARKS)))
    whole = complete and len(present) and present.str.fullmatch(r"[-+−]?[0-9]+").all()
    return column.spread(_parse(column.spellings).astype("int64" if whole else "float64"))


def _lossy(spellings: pd.Series) -> bool:
    """Whether these are labels that only look like numbers: `007`, twenty digits, or items `1.1` and `1.10`."""
    if spellings.str.fullmatch(r"0[0-9]+").any():
        return True
    if any(abs(int(digits)) > 2**53 for digits in spellings[spellings.str.fullmatch(r"-?[0-9]{16,300}")]):
        return True
    short = spellings[spellings.str.fullmatch(r"[1-9][0-9]*\.[1-9]0?")]
    return bool(short.str.rstrip("0").duplicated().any())


def _doubt(column: _Column, decimal_comma: bool, decimal: str | None) -> str | None:
    """Why a column of text may not be what the user thinks it is."""
    strays, counts = column.strays(decimal_comma), np.bincount(column.codes)
    if len(strays) and not decimal and strays.str.fullmatch(r"[-+−]?[0-9]{1,3}([., ][0-9]{3})+([.,][0-9]+)?").all():
        return (
            f"is read as text, since row {column.row(strays)} holds {strays.iloc[0]!r}, whose signs may mark thousands "
            f"or decimals. If these are numbers, name the decimal mark with {spell('decimal')}."
        )
    if 0 < counts[strays.index].sum() < counts[column.plain.index.union(column.commas.index)].sum():
        row = column.row(strays)
        return f"is read as text, since row {row} holds {strays.iloc[0]!r} among numbers. Correct it if it is one."
    if column.numeric:
        return None
    if (column.spellings == "NA").any():
        return "holds NA, which is kept as text. If it means missing there, empty those cells."
    levels: dict[str, str] = {}
    for item in column.present if len(column.present) <= min(_FEW_LEVELS, 0.75 * len(column.codes)) else ():
        spelling = unicodedata.normalize("NFC", item)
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
        figures = cells.apply(lambda values: pd.to_numeric(values.astype("str").str.replace(",", "."), errors="coerce"))
        above, final = figures.iloc[:-1], figures.iloc[-1]
        if (np.isclose(final, above.sum()) | np.isclose(final, above.mean(), rtol=1e-3))[above.nunique() > 1].any():
            raise InputError(f"{label}, row {len(cells)}: {last!r} sums up the rows above it. Delete that row.")
