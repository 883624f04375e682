"""Checking what a caller passed, from the shell, Python or R."""

from collections.abc import Iterable

from .errors import InputError, nearest


def require_choice(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    allowed = list(choices)
    if value not in allowed:
        raise InputError(f"{what} cannot be {value!r}. Choose from: {', '.join(allowed)}.")
    return value


def whole_number(what: str, value: float, minimum: int = 0) -> int:
    """`value` as an int. R passes 16 as 16.0, so whole floats are accepted."""
    try:
        if value == int(value) and value >= minimum:
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be a whole number of at least {minimum}, not {value!r}.")


def name_list(names: str | Iterable[str] | None) -> list[str]:
    """Names from `"a,b"` or from a list, each once.

    >>> name_list("a, b,a"), name_list(["a,b", "c"]), name_list(None)
    (['a', 'b'], ['a', 'b', 'c'], [])
    """
    items = [names] if isinstance(names, str) else [] if names is None else names
    return list(dict.fromkeys(name.strip() for item in items for name in str(item).split(",") if name.strip()))


def require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is not among `known`, such as a misspelt option, and offer the nearest."""
    allowed = list(known)
    for name in names:
        if name not in allowed:
            raise InputError(f"There is no {what} {name}. {nearest(name, allowed)}")
