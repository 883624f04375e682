"""Which of a measure's numbers are no values: codes for a missing one, zeros for a skip, and those beyond a limit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .io import column_named, first_row, fold
from .measures import KINDS, our_name
from .messages import InputError, listing, named_values, spell
from .options import option

SHORTEST_TYPICAL_MS = 50
_FEW = 0.05

MISSING = option(
    None,
    "A number that stands for a missing value, such as -999, or rt=-999 for one column. 0 makes a time's 0 a skip.",
    "CODE",
    repeat=True,
)
LIMITS = option(
    None,
    "That measure is missing outside these values, as in gaze=80:1200. Either may be left out.",
    "MEASURE=LOW:HIGH",
    repeat=True,
)


@dataclass(frozen=True)
class Missing:
    """The numbers that the user takes for missing values: the two options above."""

    missing: Any = None
    limits: Any = None

    def __post_init__(self) -> None:
        self.codes()
        self.bounds()

    def codes(self) -> list[tuple[str, float]]:
        """Each code with its column, which is empty for any column.

        >>> Missing(["-999", "rt=0"]).codes() == Missing({"": -999, "rt": 0}).codes() == [("", -999), ("rt", 0)]
        True
        """
        if isinstance(self.missing, Mapping):
            texts = [f"{name}={code}" for name, codes in self.missing.items() for code in np.atleast_1d(codes)]
        else:
            texts = [] if self.missing is None else [str(code) for code in np.atleast_1d(self.missing)]
        found = []
        for text in texts:
            name, _, codes = text.rpartition("=")
            for code in codes.split(","):
                found.append((name.strip(), _number(code, f"{spell('missing')} takes a number such as -999")))
        return found

    def bounds(self) -> dict[str, tuple[float, float]]:
        """Each measure's lowest and highest value.

        >>> Missing(limits="gaze=:800").bounds()
        {'gaze': (-inf, 800.0)}
        """
        form = f"a measure and its limits, as in {spell('limits', {'gaze': '80:1200'})}"
        given = self.limits
        if isinstance(given, Mapping):  # from Python or R, the two limits may be a pair
            given = {name: _as_span(span) for name, span in given.items()}
        found = {}
        for name, span in named_values(spell("limits"), form, given):
            low, colon, high = span.partition(":")
            wrong = f"{spell('limits')} takes {form}"
            bounds = _number(low.strip() or "-inf", wrong), _number(high.strip() or "inf", wrong)
            if not colon or bounds[0] >= bounds[1] or name in found:
                raise InputError(f"{wrong}, once for each measure and with the lower first, not {name}={span}.")
            found[name] = bounds
        return found

    def bounds_of(self, measures: Iterable[str]) -> dict[str, tuple[float, float]]:
        """The limits, under the table's names for the measures."""
        known = list(measures)
        for name in self.bounds():
            if fold(name) not in map(fold, known):
                raise InputError(f"{spell('limits')} names {name}, which is not among the measures: {listing(known)}.")
        return {column_named(known, name): bounds for name, bounds in self.bounds().items()}

    def check_names(self, columns: Iterable[object]) -> None:
        """Refuse a code for a column that the table lacks."""
        known = list(columns)
        for name, _ in self.codes():
            if name:
                column_named(known, name)

    def flags(self, values: pd.Series, is_measure: bool = True) -> pd.Series:
        """Which of a column's floats stand for a missing value: a code of the user's, or a skip's 0."""
        flags = (values == 0) & zero_is_skip(values)
        for name, code in self.codes():
            if fold(name) == fold(values.name) or (not name and _can_be_code(values, code, is_measure)):
                flags |= values == code
        return flags


def _as_span(span: Any) -> str:
    if isinstance(span, str):
        return span
    return ":".join("" if pd.isna(limit) else str(limit) for limit in np.atleast_1d(span))


def _number(text: str, wanted: str) -> float:
    number = pd.to_numeric(text.strip().replace("−", "-"), errors="coerce")
    if pd.isna(number):
        raise InputError(f"{wanted}, not {text!r}.")
    return float(number)


def _can_be_code(values: pd.Series, code: float, is_measure: bool) -> bool:
    """A code for any column must spare the 0 of a yes-or-no measure or a count, and the -1 of a contrast."""
    others = values[values != code].dropna()
    if code == 0:
        name = our_name(values.name)
        return is_measure and (KINDS[name].family == "time" if name else not others.isin([1]).all())
    if is_measure or _is_nines(code):
        return True
    return others.nunique() > 2 and not others.min() - 1 <= code <= others.max() + 1


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-99+|999+", f"{value:.15g}"))


def in_ms(values: pd.Series) -> bool:
    """Whether numbers look like times in ms: large, and hardly ever below 0 but for a code."""
    below = values[values < 0]
    return bool(values[values > 0].median() >= SHORTEST_TYPICAL_MS) and (
        below.nunique() <= 2 or len(below) < _FEW * values.count()
    )


def zero_is_skip(values: pd.Series) -> bool:
    """Whether this is a time that cannot be 0. Under another tool's name, the values must be in ms too."""
    name = our_name(values.name)
    if name is None or KINDS[name].zero != "skip":
        return False
    return in_ms(values) or (name == fold(values.name) and not (values < 0).any())


def suspected_codes(values: pd.Series) -> list[float]:
    """Numbers that can hardly be values, such as -999 or 9999 far from the rest, or -1 among times or ratings.

    >>> suspected_codes(pd.Series([310, 280, -1, 450, 9999])), suspected_codes(pd.Series([-1, 1, 0]))
    ([-1.0, 9999.0], [])
    """
    counts = values.value_counts().sort_index()
    if len(counts) < 2:
        return []
    found = []
    for code in counts.index[counts.index < 0] if in_ms(values) and (counts.index < 0).sum() <= 2 else ():
        if code % 1 == 0 and (counts[code] > 1 or code == -1 or _is_nines(code)):
            found.append(float(code))
    for code, neighbour in ((counts.index[0], counts.index[1]), (counts.index[-1], counts.index[-2])):
        far = abs(code) > 3 * abs(neighbour) or (counts[code] > 2 and abs(code) > 1.25 * abs(neighbour))
        if _is_nines(code) and far and code not in found:
            found.append(float(code))
    return found or _short_codes(counts, our_name(values.name))


def _short_codes(counts: pd.Series, measure: str | None) -> list[float]:
    """The codes that go with small numbers, such as ratings or seconds. `counts` are by value, from the lowest up."""
    if len(counts) < 5 or (measure and KINDS[measure].family == "position"):
        return []
    lowest, second, next_highest, highest = counts.index[[0, 1, -2, -1]]
    found = []
    if (lowest == -9 and second >= 0) or (lowest == -1 and second > 0 and counts[-1.0] < 0.1 * counts.sum()):
        found.append(float(lowest))
    if highest == 99 and next_highest < 20:
        found.append(99.0)
    return found


def missing_with_outcome(predictor: pd.Series, outcome: pd.Series) -> bool:
    """Whether a predictor is missing because of the outcome, as a first fixation's score is for a skipped word.

    It is, if one outcome lacks it over five times as often as the others do, and chance cannot account for that.

    >>> skipped = pd.Series([0, 0, 1] * 20)
    >>> missing_with_outcome(skipped.mask(skipped == 1), skipped), missing_with_outcome(skipped.shift(15), skipped)
    (True, False)
    """
    lacking = predictor.isna()[outcome.notna()]
    outcome = outcome.dropna()
    if lacking.sum() < 10:
        return False
    from scipy.stats import binom  # slow to import, and most predictors lack nothing

    for value, n_lacking in outcome[lacking].value_counts().head(2).items():
        has_value = outcome == value
        by_chance = binom.sf(n_lacking - 1, lacking.sum(), has_value.mean())
        if by_chance < 1e-4 and lacking[has_value].mean() > 0.1 + 5 * lacking[~has_value].mean():
            return True
    return False


def refuse_codes(values: pd.Series) -> None:
    """Refuse a column that holds a code for a missing value. Its index is each row's place in the table."""
    if codes := suspected_codes(values):
        flags = values.isin(codes)
        spelt = [f"{code:.15g}" for code in codes]
        raise InputError(
            f"{values.name} is {' or '.join(spelt)} in {flags.sum():,} row(s), the first being row "
            f"{values.index[first_row(flags)] + 1}. That is no possible value, and it would decide the result. If it "
            f"stands for a missing one, say {spell('missing', spelt if spelt[1:] else spelt[0])}."
        )


def refuse_negative_times(values: pd.Series) -> None:
    """Refuse times below 0."""
    if (below := values < 0).any():
        name = str(values.name)
        raise InputError(
            f"{name} is below 0 in {below.sum():,} row(s), such as {values[below].iloc[0]:g} in row "
            f"{values.index[first_row(below)] + 1}, which is no possible time. To leave those out, say "
            f"{spell('limits', {name: '0:'})}. If they are residuals or differences, say "
            f"{spell('transform', {name: 'raw'})}."
        )


def refuse_unclear_zeros(values: pd.Series) -> None:
    """Refuse times of 0 that may be real, as a rereading time's are, or may stand for a skip."""
    name = our_name(values.name)
    unclear = KINDS[name].zero == "unclear" if name else in_ms(values) and not (values < 0).any()
    zeros = values == 0
    # Numbers that stop at 100 are percentages or ratings.
    if unclear and zeros.any() and (name or values.max() > 100):
        column = str(values.name)
        raise InputError(
            f"{column} is 0 in {zeros.sum():,} of {values.count():,} rows. If that means skipped or not measured, say "
            f"{spell('missing', 0)}. If it is a real time of 0, as when a word was not read again, say "
            f"{spell('transform', {column: 'raw'})}."
        )
