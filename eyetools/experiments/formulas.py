"""The parts of an experiment's formula, as R code."""

import re
from collections.abc import Collection, Sequence

from ..design import RandomTerm
from ..slopes import Term

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]*")
_RESERVED_IN_R = re.compile(r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_[a-z]+_)?")
_ESCAPES = str.maketrans({"\\": "\\\\", "`": "\\`", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def name_code(column: str) -> str:
    """A column's name, in backticks unless it is a plain word. R then takes it as a name, whatever it holds.

    >>> name_code("gaze"), name_code("Gaze (ms)"), name_code("if")
    ('gaze', '`Gaze (ms)`', '`if`')
    """
    if _PLAIN_NAME.fullmatch(column) and not _RESERVED_IN_R.fullmatch(column):
        return column
    return f"`{column.translate(_ESCAPES)}`"


def same_code(first: str, second: str) -> bool:
    """Whether two pieces of code are the same. R leaves out the backticks of some names that have them here."""
    return first.replace("`", "") == second.replace("`", "")


def fixed_code(terms: Sequence[Term], factors: Collection[str]) -> list[str]:
    """The summands for some terms. If they hold the full crossing of their factors, that is written with `*`.

    >>> fixed_code([("a",), ("b",), ("a", "b"), ("n",)], ["a", "b"])
    ['a * b', 'n']
    """
    if tuple(factors) not in terms:
        return [_interaction(term) for term in terms]
    others = [_interaction(term) for term in terms if not set(term) <= set(factors)]
    return [" * ".join(map(name_code, factors)), *others]


def random_code(
    allowed: Sequence[RandomTerm], terms: Sequence[Term], factors: Sequence[str], covariates: Collection[str]
) -> str:
    """The `allowed` random terms, with a slope for each of the fixed `terms` that they allow.

    >>> by_reader = RandomTerm("reader", ("reader_id",), (("a",), ("n",)))
    >>> random_code([by_reader], [("a",), ("n",)], ["a"], covariates=["n"])
    '(1 + a + scale(n) | reader_id)'
    """
    # Once its correlation with the intercept is removed, a slope means something only if its covariate is centred.
    centred = {name_code(name): f"scale({name_code(name)})" for name in covariates}
    codes = []
    for random_term in allowed:
        slopes = [slope for slope in random_term.slopes if slope in terms]
        sloped_factors = [name for name in factors if (name,) in slopes]
        effects = [centred.get(code, code) for code in fixed_code(slopes, sloped_factors)]
        codes.append(f"({' + '.join(['1', *effects])} | {_interaction(random_term.group)})")
    return " + ".join(codes)


def _interaction(columns: Sequence[str]) -> str:
    return ":".join(map(name_code, columns))
