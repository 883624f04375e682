"""Checking what a caller passed, from the shell, Python or R."""

from collections.abc import Iterable, Mapping
from typing import Any

from .errors import InputError, nearest


def require_choice(what: str, value: str, choices: Iterable[str]) -> str:
    """Return `value` if it is one of `choices`."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        shown = repr(value) if isinstance(value, str | float | int | None) else f"a {type(value).__name__}"
        raise InputError(f"{what} cannot be {shown}. Choose from: {', '.join(allowed)}.")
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
    allowed = list(dict.fromkeys(known))
    for name in names:
        if name not in allowed:
            raise InputError(f"There is no {what} {name}. {nearest(name, allowed, limit=50)}")


def named_values(flag: str, form: str, given: Any) -> list[tuple[str, str]]:
    """Pairs from a flag's `NAME=VALUE` texts, or from a dict, where a name may have a list of values.

    >>> named_values("--x", "A=B", ["a=1", "a = 2"]) == named_values("--x", "A=B", {"a": [1, 2.0]})
    True
    """
    if isinstance(given, Mapping):
        lists = {name: [v] if isinstance(v, str) or not isinstance(v, Iterable) else v for name, v in given.items()}
        pairs = [(str(name), _spelt(value)) for name, values in lists.items() for value in values]
    else:
        pairs = [str(pair).partition("=")[::2] for pair in ([given] if isinstance(given, str) else given or ())]
    for name, value in pairs:
        if not (name.strip() and value.strip()):
            raise InputError(f"{flag} takes {form}, not {name.strip()!r}.")
    return [(name.strip(), value.strip()) for name, value in pairs]


def _spelt(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
