"""The options that take NAME=EXPRESSION, in the one form in which they are stored and sent to R."""

import re
from collections.abc import Iterable, Mapping

from ..messages import InputError, spell
from ..options import Pairs

# An equals sign after a bracket or a quote, or in ==, is the expression's own. R/compute.R has the same pattern.
_DEFINITION = re.compile(r"\s*(`[^`]+`|[^=<>!()'\"`~\s][^=<>!()'\"`~]*?)\s*=(?!=)[\s~]*(\S.*?)\s*", re.DOTALL)


def definition_texts(option: str, given: Pairs, example: str) -> list[str]:
    """Texts of the form NAME=EXPRESSION, from one such text, a list of them, or a dict.

    >>> definition_texts("compute", ["late = item >= 8"], ""), definition_texts("compute", {"a=b": True}, "")
    (['late=item >= 8'], ['`a=b`=TRUE'])
    """
    typed: Iterable[object]
    if isinstance(given, Mapping):
        typed = [_joined(option, str(name), expression) for name, expression in given.items()]
    elif isinstance(given, str) or not isinstance(given, Iterable):
        typed = [] if given is None else [given]
    else:
        typed = given
    texts = []
    for text in typed:
        found = _DEFINITION.fullmatch(text) if isinstance(text, str) else None
        if not found:
            raise InputError(
                f"{spell(option)} takes a name, = and an expression, as in {spell(option, example)}, not {text!r}."
            )
        texts.append(f"{found[1]}={found[2]}")
    return texts


def _joined(option: str, name: str, expression: object) -> str:
    if not isinstance(expression, str | int | float):
        raise InputError(f"In {spell(option)}, the expression for {name} must be text, in R code.")
    if isinstance(expression, bool):
        expression = str(expression).upper()
    if re.search("[=<>!()'\"~]", name):
        name = f"`{name}`"
    return f"{name}={expression}"
