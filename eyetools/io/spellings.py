"""A column of text as its distinct spellings, and which of those are numbers. Each spelling is examined only once."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..messages import spell

MISSING_MARKS = ("", "NA", "NaN", "nan", ".", "#N/A")
# Stands for an NA without quote marks in a file where R quoted all text. That is a missing value, and not the word NA.
BARE_NA = "\x00NA"
_POINT_NUMBER = r"[-+−]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf)"
_COMMA_NUMBER = r"[-+−]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?"
_MAYBE_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_MANY_ROWS = 20_000
_LONG_TEXT = 8  # characters


class TextColumn:
    """A column of text that may hold numbers. Each of the series has a spelling's code as its index.

    Attributes
    ----------
    codes
        The code of each row's spelling.
    original, spellings
        The distinct spellings: as in the file, and without thousands marks if the decimal mark is known.
    present
        The spellings that do not mark a missing value.
    plain, with_point, with_comma
        The numbers without a comma; those of them that have a point; and the numbers with a comma.
    """

    def __init__(self, values: pd.Series, decimal: str | None) -> None:
        self.name = values.name
        self._index = values.index
        self.codes, distinct = distinct_spellings(values)
        self.original = distinct.replace(BARE_NA, "")
        self.spellings = _without_thousands_marks(self.original, decimal) if decimal else self.original
        self.present = self.spellings[~self.spellings.isin(MISSING_MARKS)]
        self.plain = self.present[self.present.str.fullmatch(_POINT_NUMBER)]
        self.with_point = self.plain[self.plain.str.contains(".", regex=False)]
        self.with_comma = self.present[self.present.str.fullmatch(_COMMA_NUMBER)]

    @property
    def is_numeric(self) -> bool:
        return len(self.plain) + len(self.with_comma) == len(self.present)

    def by_row(self, by_spelling: pd.Series | np.ndarray) -> pd.Series:
        """A value for each row, from a value for each spelling."""
        return expand_to_rows(pd.Series(by_spelling), self.codes, self._index)

    def non_numbers(self, decimal_comma: bool) -> pd.Series:
        """The spellings that are neither numbers nor missing."""
        others = self.present.drop(self.plain.index)
        return others.drop(self.with_comma.index) if decimal_comma else others

    def row_of(self, spellings: pd.Series) -> int:
        """The first row, counted from 1, that has the first of these spellings."""
        return int(np.argmax(self.codes == spellings.index[0])) + 1

    def suggests_thousands(self, marked: pd.Series) -> bool:
        """Whether numbers like `1.234` or `1,234` stand among hundreds, where a value near 1 would be unlikely."""
        others = parse_numbers(self.present.drop(marked.index))
        if len(others) < len(marked) or np.median(others) < 100:
            return False
        return bool(parse_numbers(marked).max() < min(others.min(), 20))

    def ambiguity(self, marked: pd.Series) -> str:
        """The message for numbers whose point or comma can be read in two ways."""
        sign = "comma" if "," in marked.iloc[0] else "point"
        return (
            f"row {self.row_of(marked)}: {self.name} holds {marked.iloc[0]!r}, where the {sign} may mark thousands "
            f"or decimals, which is ambiguous. Name the decimal mark: {spell('decimal', '.')} or "
            f"{spell('decimal', ',')}."
        )


def distinct_spellings(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, in as few bytes as will do, and the distinct spellings in the order of their codes."""
    codes, distinct = pd.factorize(values)
    return codes.astype(np.min_scalar_type(-len(distinct))), pd.Series(distinct, dtype="str")


def expand_to_rows(by_spelling: pd.Series, codes: np.ndarray, index: pd.Index) -> pd.Series:
    """A value for each row, from a value for each spelling."""
    repeats_often = len(codes) > max(_MANY_ROWS, 4 * len(by_spelling))
    if repeats_often and by_spelling.dtype == "str" and by_spelling.str.len().mean() > _LONG_TEXT:
        # A report may repeat a paragraph in every row. Rows can share a Python string, while Arrow would copy it.
        by_spelling = by_spelling.astype(pd.StringDtype("python", np.nan))
    return pd.Series(by_spelling.array.take(codes), index=index, copy=False)


def map_spellings(cells: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply a function to the categories of a column. Categories that become equal are merged."""
    before = pd.Series(cells.cat.categories, dtype="str")
    after = change(before)
    if after.equals(before):
        return cells
    codes, distinct = pd.factorize(after)
    return pd.Series(pd.Categorical.from_codes(codes[cells.cat.codes], distinct), cells.index, name=cells.name)


def parse_numbers(cells: pd.Series) -> np.ndarray:
    """Text that is known to hold numbers or missing marks, as floats. Arrow's parser is exact to the last digit."""
    cells = cells.mask(cells.isin(MISSING_MARKS))
    cells = cells.str.replace(",", ".").str.replace("−", "-").str.removeprefix("+")
    return pa.array(cells, pa.large_string(), from_pandas=True).cast(pa.float64()).to_numpy(zero_copy_only=False)


def proves_decimal_mark(marked: pd.Series) -> bool:
    """Whether any of these numbers shows that its point or comma cannot mark thousands, as `1,5` does."""
    return not marked.str.fullmatch(_MAYBE_THOUSANDS).all()


def _without_thousands_marks(spellings: pd.Series, decimal: str) -> pd.Series:
    """A column that plainly uses the other sign for decimals is left as it is."""
    other_sign = "," if decimal == "." else "."
    marks = f"[{other_sign} '’\u00a0\u202f]"
    has_marks = spellings.str.fullmatch(rf"[-+−]?[1-9][0-9]{{0,2}}(?:{marks}[0-9]{{3}})+(?:[{decimal}][0-9]+)?")
    if spellings[~has_marks].str.fullmatch(rf"[-+−]?[0-9]*[{other_sign}][0-9]+").any():
        return spellings
    return spellings.mask(has_marks, spellings.str.replace(marks, "", regex=True))
