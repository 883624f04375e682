"""The planned comparisons of the option `hypothesis`, read by the same R code that `lmer` uses."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from ..hypotheses import Hypothesis
from ..options import Pairs
from .definitions import definition_texts
from .session import Session


def hypothesis_texts(given: Pairs) -> list[str]:
    """The option as texts of the form NAME=EXPRESSION. R is not started.

    >>> hypothesis_texts({"cost": "cond.b - cond.a"})
    ['cost=cond.b - cond.a']
    """
    return definition_texts("hypothesis", given, "effect=cond.b - cond.a")


def check_hypotheses(given: Pairs) -> None:
    """Refuse what is wrong whatever the data are, such as a product of levels, or weights that do not sum to 0."""
    texts = hypothesis_texts(given)
    if texts:
        Session().ask("check_hypotheses", texts=texts)


def read_hypotheses(given: Pairs, levels: Mapping[str, Sequence[str]], columns: Iterable[str] = ()) -> list[Hypothesis]:
    """The hypotheses, checked against each factor's `levels`. None may be named as a factor or one of `columns`."""
    texts = hypothesis_texts(given)
    if not texts:
        return []
    as_lists = {name: list(its_levels) for name, its_levels in levels.items()}
    reply = Session().ask("read_hypotheses", texts=texts, levels=as_lists, columns=list(columns))
    return msgspec.convert(reply, list[Hypothesis])
