"""How numbers, counts and lists are written in a document."""

import math
from collections.abc import Iterable

from .document import italic

SIMULATED = "The data are simulated."

_MOST_PLACES = 6
_SMALL_NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def missing(value: float | None) -> bool:
    """Whether a figure is absent, as None from R or as NaN from pandas."""
    return value is None or math.isnan(value)


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, so that a small slope never shows as 0.

    >>> [number(x) for x in (251.405105, 0.000123456, 12345.678, 1.5e-9, 0, None)]
    ['251.4', '0.0001235', '12346', '1.500e-09', '0', '']
    """
    if value is None or missing(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    exponent = _exponent(value)
    if not -6 < exponent < 12:
        return f"{value:.{digits - 1}e}"
    places = max(0, digits - 1 - exponent)
    return f"{value:.{places}f}"


def _exponent(value: float) -> int:
    """The power of ten of a number's first digit."""
    return math.floor(math.log10(abs(value)))


def decimals(value: float | None, places: int | None = 2) -> str:
    """A fixed number of decimals, or significant digits for `places=None`. A zero has no sign.

    >>> [decimals(x, 3) for x in (0.0334, -0.0002, None)]
    ['0.033', '0.000', '']
    """
    if missing(value):
        return ""
    if places is None:
        return number(value)
    return f"{value:z.{places}f}"


def places_for(values: Iterable[float | None], digits: int = 2, least: int = 0) -> int | None:
    """The decimals that show the smallest of some values to `digits` digits; None if that takes too many.

    >>> places_for([0.011, 0.35]), places_for([12.1, None]), places_for([1e-9])
    (3, 0, None)
    """
    places = least
    for value in values:
        if value and math.isfinite(value):
            places = max(places, digits - 1 - _exponent(value))
    return places if places <= _MOST_PLACES else None


def p_value(value: float | None, apa: bool = False) -> str:
    """Three decimals, or more where rounding would carry it across 0.05. APA style has no zero before the point.

    >>> [p_value(p) for p in (0.0004, 0.04996, 0.05, 0.2)], [p_value(p, apa=True) for p in (0.0004, 0.2, 1)]
    (['<0.001', '0.04996', '0.050', '0.200'], ['< .001', '.200', '> .999'])
    """
    if value is None or missing(value):
        return ""
    if value < 0.001:
        return "< .001" if apa else "<0.001"
    text = _rounded_p(value)
    if not apa:
        return text
    if text == "1.000":
        return "> .999"
    return text.removeprefix("0")


def _rounded_p(value: float) -> str:
    significant = value < 0.05
    for places in range(3, 17):
        looks_significant = round(value, places) < 0.05
        if looks_significant == significant:
            return f"{value:.{places}f}"
    return str(value)


def p_is(value: float) -> str:
    """A p value as it stands in a sentence.

    >>> from eyetools.report.document import plain
    >>> plain(p_is(0.0004)), plain(p_is(0.021))
    ('p < .001', 'p = .021')
    """
    text = p_value(value, apa=True)
    if text.startswith(("<", ">")):
        return f"{italic('p')} {text}"
    return f"{italic('p')} = {text}"


def percent(part: float, whole: float) -> str:
    """A share, which is never rounded to nothing.

    >>> percent(10, 455), percent(1, 5000)
    ('2.2%', '< 0.1%')
    """
    share = part / whole if whole else 0
    return "< 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def counted(count: int, noun: str, spell_out: bool = False, plural: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "trial"), counted(1200, "trial"), counted(3, "region", spell_out=True)
    ('1 trial', '1,200 trials', 'three regions')
    """
    if count != 1:
        noun = plural or f"{noun}s"
    if spell_out and 0 <= count < len(_SMALL_NUMBERS):
        return f"{_SMALL_NUMBERS[count]} {noun}"
    return f"{count:,} {noun}"


def series(items: Iterable[str], last: str = "and") -> str:
    """Items as a sentence lists them.

    >>> series("ab"), series("abc", "or")
    ('a and b', 'a, b, or c')
    """
    items = list(items)
    if len(items) <= 2:
        return f" {last} ".join(items)
    return f"{', '.join(items[:-1])}, {last} {items[-1]}"


def capital(text: str) -> str:
    """Text with a capital first letter, unless its first word already has one, as in pH."""
    first_word = text.partition(" ")[0]
    if not first_word.islower():
        return text
    return text[0].upper() + text[1:]
