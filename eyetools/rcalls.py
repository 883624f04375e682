"""Calls from the R package, whose notes and errors must make sense to someone who has never seen the shell."""

import re
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

from .arguments import require_known
from .errors import InputError
from .notes import collect_notes

_PAIRS = {"column": "columns", "region": "regions", "exclude": "exclude"}
_SWITCHES = {"no-label-check": "check_labels = FALSE", "reader-vectors": "reader_vectors = TRUE"}
# A flag, with its value if the next word is a pair, a placeholder, a number or a choice that messages name.
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]+)(?: (\w+)=([\w+:]+)| ([A-Z]{3,}|\w*\d+|text|ucl|none)\b)?")


def call_for_r(function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    """Call a function for the R package, which turns the `notes` into messages and an `error` into a condition."""
    with collect_notes(quiet=True) as notes:
        try:
            _check_call(function, arguments, options)
            reply = {"value": function(*arguments, **options)}
        except (InputError, OSError) as error:
            reply = {"error": in_r_words(str(error))}
    return reply | {"notes": [in_r_words(text) for text in notes]}


def in_r_words(message: str) -> str:
    """A message with R's arguments in the place of flags.

    >>> print(in_r_words("Use --column text_id=item+cond, --format text or --cross-fit 3; --words is for texts."))
    Use columns = c(text_id = "item+cond"), format = "text" or cross_fit = 3; `words` is for texts.
    """

    def argument(match: re.Match[str]) -> str:
        flag, name, paired, value = match.groups()
        if name:
            return f'{_PAIRS.get(flag, flag)} = c({name} = "{paired}")'
        own = _PAIRS.get(flag, flag.replace("-", "_"))
        if value:
            return f"{own} = {value}" if value.isdecimal() else f'{own} = "{value}"'
        return _SWITCHES.get(flag, f"`{own}`")

    # R's own messages give both forms, and pip's flags are pip's.
    return message if "in R or Python" in message or " pip " in message else _FLAG.sub(argument, message)


def _check_call(function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]) -> None:
    """Python's own complaints about a call mean little in R."""
    try:
        expected = signature(function)
    except ValueError:  # a built-in function
        return
    if Parameter.VAR_KEYWORD not in (one.kind for one in expected.parameters.values()):
        require_known("option", options, expected.parameters)
    try:
        expected.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"The arguments do not fit: {error}. Give each option by name, as in model = ...") from error
