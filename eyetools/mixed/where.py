"""The conditions of the option `where`, put to a table by the same R code that `lmer` uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec
import numpy as np
import pandas as pd

from ..ledger import Loss
from ..measures import KINDS, our_name
from ..messages import note
from .options import Where
from .session import Session
from .user_table import UserTable


class Verdicts(NamedTuple):
    """For each row, the number of the first condition that it `failed`, from 1, or 0; and the `losses` in all."""

    failed: np.ndarray
    losses: list[Loss]

    @property
    def kept(self) -> np.ndarray:
        """Whether each row met every condition."""
        return self.failed == 0


@dataclass(frozen=True)
class Conditions:
    """Conditions that R has read. Without any, R is never started.

    Attributes
    ----------
    columns
        For each of the `texts`, the table's name for each column that it names.
    label
        What messages call the table.
    """

    texts: Sequence[str]
    columns: Sequence[Mapping[str, str]]
    label: str

    @classmethod
    def read(cls, where: Where, known: Iterable[str], label: str = "The table") -> Self:
        """Check the option `where` against the names of a table's columns."""
        names = [str(name) for name in known]
        texts = condition_texts(where, names)
        columns = Session().ask("where_columns", where=texts, known=names, label=label) if texts else []
        return cls(texts, columns, label)

    @property
    def tested(self) -> list[str]:
        """The table's columns that any of them names."""
        return list(dict.fromkeys(name for columns in self.columns for name in columns.values()))

    def apply(
        self, table: pd.DataFrame, outcomes: Sequence[str] = (), keep_skips: bool = True, ignored: Sequence[str] = ()
    ) -> Verdicts:
        """Put the conditions to a table. One that tests any of the `outcomes` counts as trimming.

        Where there are outcomes, a condition on a reading time keeps the rows that have none, such as skipped words.
        Without `keep_skips`, it does so only for another outcome's sake. Tests of the columns `ignored` are left out.
        """
        if not self.texts:
            return Verdicts(np.zeros(len(table), dtype=int), [])
        needed = UserTable.of(table).read(self.tested)
        spared = []
        for name in needed:
            is_only_outcome = list(outcomes) == [name]
            wants_skips = bool(outcomes) and (keep_skips or not is_only_outcome)
            if wants_skips and _is_missing_for_skips(needed[name], is_outcome=name in outcomes):
                spared.append(name)
        reply = Session().ask(
            "where",
            needed,
            where=self.texts,
            sources={typed: name for columns in self.columns for typed, name in columns.items()},
            outcomes=outcomes,
            spared=spared,
            ignored=ignored,
            label=self.label,
        )
        for text in reply["notes"]:
            note(text)
        return Verdicts(np.array(reply["failed"], dtype=int), msgspec.convert(reply["losses"], list[Loss]))


def condition_texts(where: Where, columns: list[str]) -> list[str]:
    """The option `where` as a list of R code, for a table that has these columns."""
    texts = where(columns) if callable(where) else where
    return [texts] if isinstance(texts, str) else list(texts or ())


def _is_missing_for_skips(values: pd.Series, is_outcome: bool) -> bool:
    """Whether a column has no value where a word was skipped. A user's own continuous outcome is taken to be such."""
    name = our_name(values.name)
    if name:
        return KINDS[name].family in ("time", "position")
    return is_outcome and values.dtype.kind == "f" and values.nunique() > 2
