"""Numbers that are not values of a measure: codes for a missing one, zeros for a skip, and those beyond a limit."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .io import column_named, first_row, fold
from .measures import KINDS, our_name
from .messages import InputError, listing, named_values, spell
from .options import Pairs, option, option_group

SHORTEST_TYPICAL_MS = 50

# Codes as the user gives them: -999, "rt=-999", a list of those, or a dict by column.
Codes = float | str | Sequence[float | str] | Mapping[str, ArrayLike] | None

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


@option_group
class Missing:
    """The numbers that the user takes for missing values."""

    missing: Codes = MISSING
    limits: Pairs = LIMITS

    def __post_init__(self) -> None:
        # A mistyped option is refused before any data are read.
        self.codes()
        self.bounds()

    def codes(self) -> list[tuple[str, float]]:
        """Each code with its column, which is empty for any column.

        >>> Missing(["-999", "rt=0"]).codes() == Missing({"": -999, "rt": 0}).codes() == [("", -999), ("rt", 0)]
        True
        """
        found = []
        for text in _codes_as_text(self.missing):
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
        requirement = f"{spell('limits')} takes {form}"
        given = self.limits
        if isinstance(given, Mapping):
            given = {name: _limits_as_text(limits) for name, limits in given.items()}
        found = {}
        for name, text in named_values(spell("limits"), form, given):
            low_text, colon, high_text = text.partition(":")
            low = _number(low_text.strip() or "-inf", requirement)
            high = _number(high_text.strip() or "inf", requirement)
            if not colon or low >= high or name in found:
                raise InputError(f"{requirement}, once for each measure and with the lower first, not {name}={text}.")
            found[name] = (low, high)
        return found

    def bounds_of(self, measures: Iterable[str]) -> dict[str, tuple[float, float]]:
        """The limits, under the table's names for the measures."""
        known = list(measures)
        found = {}
        for name, bounds in self.bounds().items():
            if fold(name) not in map(fold, known):
                raise InputError(f"{spell('limits')} names {name}, which is not among the measures: {listing(known)}.")
            found[column_named(known, name)] = bounds
        return found

    def check_names(self, columns: Iterable[object]) -> None:
        """Refuse a code for a column that the table lacks."""
        known = list(columns)
        for name, _ in self.codes():
            if name:
                column_named(known, name)

    def flags(self, values: pd.Series, is_measure: bool = True, has_real_zero: bool = False) -> pd.Series:
        """Which of a column's floats stand for a missing value: a code of the user's, or a skip's 0."""
        flags = (values == 0) & zero_is_skip(values)
        for name, code in self.codes():
            is_for_this_column = fold(name) == fold(values.name)
            is_for_any_column = not name and not (code == 0 and has_real_zero)
            if is_for_this_column or (is_for_any_column and _can_be_code(values, code, is_measure)):
                flags |= values == code
        return flags


def _codes_as_text(given: Codes) -> list[str]:
    """The codes as they are typed in the shell."""
    if given is None:
        return []
    if not isinstance(given, Mapping):
        return [str(code) for code in np.atleast_1d(given)]
    texts = []
    for name, codes in given.items():
        texts += [f"{name}={code}" for code in np.atleast_1d(codes)]
    return texts


def _limits_as_text(limits: object) -> str:
    """LOW:HIGH. From Python or R, the limits may come as a pair."""
    if isinstance(limits, str):
        return limits
    pair = np.atleast_1d(np.asarray(limits))
    return ":".join("" if pd.isna(limit) else str(limit) for limit in pair)


def _number(text: str, requirement: str) -> float:
    number = pd.to_numeric(text.strip().replace("−", "-"), errors="coerce")
    if pd.isna(number):
        raise InputError(f"{requirement}, not {text!r}.")
    return float(number)


def _can_be_code(values: pd.Series, code: float, is_measure: bool) -> bool:
    """Whether a code that was given for any column applies to this one.

    It does not where the number is a real value, such as the 0 of a yes-or-no measure or a count, or a contrast's -1.
    """
    others = values[values != code].dropna()
    if code == 0:
        name = our_name(values.name)
        has_real_zero = KINDS[name].family != "time" if name else others.isin([1]).all()
        return is_measure and not has_real_zero
    if is_measure or _is_nines(code):
        return True
    is_among_others = others.min() - 1 <= code <= others.max() + 1
    return others.nunique() > 2 and not is_among_others


def _is_nines(value: float) -> bool:
    """Whether a number is -99, 999, -999, 9999 or the like."""
    return bool(re.fullmatch(r"-99+|999+", f"{value:.15g}"))


def in_ms(values: pd.Series) -> bool:
    """Whether numbers look like times in ms. A few below 0 may be codes, but many mean residuals or differences."""
    is_long_enough = bool(values[values > 0].median() >= SHORTEST_TYPICAL_MS)
    negative = values[values < 0]
    has_few_negative = negative.nunique() <= 2 or len(negative) < 0.05 * values.count()
    return is_long_enough and has_few_negative


def zero_is_skip(values: pd.Series) -> bool:
    """Whether this is a time that cannot be 0. Under another tool's name, the values must be in ms too."""
    name = our_name(values.name)
    if name is None or KINDS[name].zero != "skip":
        return False
    has_our_name = name == fold(values.name)
    return in_ms(values) or (has_our_name and not (values < 0).any())


def suspected_codes(values: pd.Series) -> list[float]:
    """Numbers that can hardly be values, such as -999 or 9999 far from the rest, or -1 among times or ratings.

    >>> suspected_codes(pd.Series([310, 280, -1, 450, 9999])), suspected_codes(pd.Series([-1, 1, 0]))
    ([-1.0, 9999.0], [])
    """
    counts = values.value_counts().sort_index()
    if len(counts) < 2:
        return []
    negative = _negative_codes(counts) if in_ms(values) else []
    found = list(dict.fromkeys([*negative, *_outlying_nines(counts)]))
    return found or _codes_among_small_numbers(counts, our_name(values.name))


# In the next three functions, `counts` has how often each value occurs, from the lowest value up.


def _negative_codes(counts: pd.Series) -> list[float]:
    """The codes below 0 among times."""
    negative = counts.index[counts.index < 0]
    if len(negative) > 2:
        return []
    whole = [code for code in negative if code % 1 == 0]
    found = []
    for code in whole:
        is_usual_code = code == -1 or _is_nines(code)
        if is_usual_code or counts[code] > 1:
            found.append(float(code))
    return found


def _outlying_nines(counts: pd.Series) -> list[float]:
    """The lowest and the highest value, if it is made of nines and far from the next."""
    found = []
    lowest_two = counts.index[[0, 1]]
    highest_two = counts.index[[-1, -2]]
    for code, neighbour in (lowest_two, highest_two):
        # A number that recurs need not be so far from its neighbour.
        least_ratio = 1.25 if counts[code] > 2 else 3
        if _is_nines(code) and abs(code) > least_ratio * abs(neighbour):
            found.append(float(code))
    return found


def _codes_among_small_numbers(counts: pd.Series, measure: str | None) -> list[float]:
    """The codes that go with small numbers, such as ratings or seconds: -9, -1 and 99."""
    if len(counts) < 5 or (measure and KINDS[measure].family == "position"):
        return []
    lowest, second_lowest, second_highest, highest = counts.index[[0, 1, -2, -1]]
    lowest_is_rare = counts.iloc[0] < 0.1 * counts.sum()
    found = []
    if lowest == -9 and second_lowest >= 0:
        found.append(-9.0)
    if lowest == -1 and second_lowest > 0 and lowest_is_rare:
        found.append(-1.0)
    if highest == 99 and second_highest < 20:
        found.append(99.0)
    return found


def missing_with_outcome(predictor: pd.Series, outcome: pd.Series) -> bool:
    """Whether a predictor is missing because of the outcome, as a first fixation's score is for a skipped word.

    It is, if the rows with one value of the outcome lack it over five times as often as the other rows do, and chance
    cannot account for that.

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
        p_value = binom.sf(n_lacking - 1, lacking.sum(), has_value.mean())
        share_with_value = lacking[has_value].mean()
        share_with_others = lacking[~has_value].mean()
        if p_value < 1e-4 and share_with_value > 0.1 + 5 * share_with_others:
            return True
    return False


def refuse_codes(values: pd.Series) -> None:
    """Refuse a column that holds a code for a missing value. Its index is each row's place in the table."""
    codes = suspected_codes(values)
    if not codes:
        return
    is_code = values.isin(codes)
    texts = [f"{code:.15g}" for code in codes]
    remedy = spell("missing", texts if len(texts) > 1 else texts[0])
    raise InputError(
        f"{values.name} is {' or '.join(texts)} in {is_code.sum():,} row(s), the first being row "
        f"{values.index[first_row(is_code)] + 1}. That is no possible value, and it would decide the result. If it "
        f"stands for a missing one, say {remedy}."
    )


def refuse_negative_times(values: pd.Series) -> None:
    """Refuse times below 0."""
    negative = values[values < 0]
    if negative.empty:
        return
    name = str(values.name)
    raise InputError(
        f"{name} is below 0 in {len(negative):,} row(s), such as {negative.iloc[0]:g} in row {negative.index[0] + 1}, "
        f"which is no possible time. To leave those out, say {spell('limits', {name: '0:'})}. If they are residuals "
        f"or differences, say {spell('transform', {name: 'raw'})}."
    )


def refuse_unclear_zeros(values: pd.Series) -> None:
    """Refuse times of 0 that may be real, as a rereading time's are, or may stand for a skip."""
    if has_unclear_zeros(values):
        name, n_zeros = str(values.name), (values == 0).sum()
        raise InputError(
            f"{name} is 0 in {n_zeros:,} of {values.count():,} rows. If that means skipped or not measured, say "
            f"{spell('missing', 0)}. If it is a real time of 0, as when a word was not read again, say "
            f"{spell('transform', {name: 'raw'})}."
        )


def has_unclear_zeros(values: pd.Series) -> bool:
    """Whether a measure has values of 0 that may be real times, or may stand for a skip."""
    if not (values == 0).any():
        return False
    name = our_name(values.name)
    if name:
        return KINDS[name].zero == "unclear"
    # Numbers that stop at 100 are percentages or ratings.
    return in_ms(values) and values.min() >= 0 and values.max() > 100
