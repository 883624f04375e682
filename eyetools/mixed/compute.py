"""The columns of the option `compute`, made by the same R code that `lmer` uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import pandas as pd

from ..estimates import ComputedColumn
from ..io import fold
from ..ledger import MissingCode
from ..messages import note
from ..missing import Missing
from ..options import Pairs
from .definitions import definition_texts
from .session import Session
from .user_table import UserTable

_TYPES = {"numeric": "float64", "logical": "boolean", "character": "str"}


@dataclass(frozen=True)
class Computation:
    """One NAME=EXPRESSION that R has read.

    Attributes
    ----------
    inputs, text_inputs
        The columns that its `code` names, as they were typed; and those that it takes as text, whose spelling a reader
        of files must keep.
    is_pooled
        Whether a row's value depends on which other rows there are, as with `mean` or `scale`.
    recoded
        The columns that earlier computations made from themselves. A code that was named for one of those is spent.
    """

    name: str
    code: str
    inputs: Sequence[str]
    text_inputs: Sequence[str]
    is_pooled: bool
    recoded: Sequence[str] = ()

    @property
    def text(self) -> str:
        """As the option takes it."""
        return compute_texts({self.name: self.code})[0]

    def sources(self, known: Iterable[str], label: str = "The table") -> list[str]:
        """The table's own name for each of its inputs. One that the table lacks is refused."""
        return list(Session().ask("computation_inputs", text=self.text, known=list(known), label=label))

    def values_and_codes(self, table: pd.DataFrame, absent: Missing, label: str) -> tuple[pd.Series, list[MissingCode]]:
        """The new column, as floats, booleans or text, and the codes of `absent` that were missing in its inputs."""
        source = UserTable.of(table)
        inputs = source.read(self.sources(source.names(), label))
        if not len(table):
            return pd.Series(index=table.index, name=self.name, dtype="float64"), []
        missing = _without(absent, self.recoded).missing
        reply = Session().ask("compute", inputs, text=self.text, missing=missing, label=label)
        for text in reply["notes"]:
            note(text)
        values = pd.Series(reply["values"], index=table.index, name=self.name, dtype=_TYPES[reply["kind"]])
        return values, msgspec.convert(reply["codes"], list[MissingCode])


def compute_texts(given: Pairs) -> list[str]:
    """The option as texts of the form NAME=EXPRESSION. R is not started.

    >>> compute_texts({"gaze": "gdur - gsacc"})
    ['gaze=gdur - gsacc']
    """
    return definition_texts("compute", given, "gaze=gdur - gsacc")


def read_computations(given: Pairs) -> list[Computation]:
    """Have R parse and check the expressions, without any table. Without any, R is never started."""
    texts = compute_texts(given)
    if not texts:
        return []
    read = msgspec.convert(Session().ask("read_computations", texts=texts), list[Computation])
    return [replace(computation, recoded=_recoded(read[:place])) for place, computation in enumerate(read)]


def computed_columns(computations: Sequence[Computation], known: Iterable[str], label: str) -> list[ComputedColumn]:
    """What each reads and replaces, in a table that has the `known` columns."""
    names = list(known)
    columns = []
    for step in computations:
        columns.append(ComputedColumn(step.text, step.name, step.sources(names, label), step.name in names))
        if step.name not in names:
            names.append(step.name)
    return columns


class ComputedTable(NamedTuple):
    """A `table` with its new columns, the `codes` that were missing in their inputs, and what is `absent` now."""

    table: pd.DataFrame
    codes: list[MissingCode]
    absent: Missing


def with_computed(
    table: pd.DataFrame, computations: Sequence[Computation], absent: Missing, label: str = "The table"
) -> ComputedTable:
    """Make each column in turn."""
    codes: dict[tuple[str, float], MissingCode] = {}
    for computation in computations:
        values, found = computation.values_and_codes(table, absent, label)
        table = table.assign(**{computation.name: values})
        for code in found:
            codes.setdefault((code.column, code.value), code)
    return ComputedTable(table, list(codes.values()), _without(absent, _recoded(computations)))


def _recoded(computations: Iterable[Computation]) -> list[str]:
    """The columns made from themselves. After `gbck=2 - gbck`, the code that was named for gbck is a real value."""
    return [step.name for step in computations if fold(step.name) in map(fold, step.inputs)]


def _without(absent: Missing, columns: Iterable[str]) -> Missing:
    """The codes as texts, but for those that were named for some columns."""
    spent = set(map(fold, columns))
    return replace(absent, missing=[f"{name}={code:.15g}" for name, code in absent.codes() if fold(name) not in spent])
