"""What is to be predicted of each reader: a score, or whether they belong to a group."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ...corpus import Corpus
from ...io import labels_of, values_of
from ...messages import InputError, listing, note, spell
from ...options import Names
from ..reader_variables import HeldConstant, has_level, reader_column, split_condition

FEWEST_READERS = 12
FEWEST_IN_A_GROUP = 6


@dataclass(frozen=True)
class Target:
    """`values` are by `reader_id`. For a group, they are 1 for the readers with `level`, and 0 for the others."""

    column: str
    level: str | None
    values: pd.Series
    held: HeldConstant

    @classmethod
    def of(cls, corpus: Corpus, given: str, hold_constant: Names, readers: Iterable[str]) -> Self:
        """From `COLUMN` or `COLUMN=LEVEL`, for those of `readers` who have a value."""
        name, level = split_condition(given) if isinstance(given, str) else ("", None)
        if not name or level == "":
            raise InputError(
                f"{spell('target')} takes a column of the readers, as in lextale, or a column and one of its values, "
                f"as in group=dyslexic, not {given!r}."
            )
        column = reader_column(corpus, name).reindex(list(readers))
        if level is None:
            level = _implied_level(column)
        values = values_of(column, "The readers table") if level is None else has_level(column, level)
        if values.hasnans:
            lacking = values.index[values.isna()]
            note(f"{len(lacking)} of {len(values)} readers ({listing(lacking)}) lack {column.name}, and are left out.")
        held = HeldConstant.of(corpus, hold_constant, values.dropna().index)
        return cls(str(column.name), level, values, held).among(held.readers)

    def among(self, readers: Iterable[str]) -> Self:
        """The target of these readers alone, if they are enough to learn from."""
        index = pd.Index(list(readers), name="reader_id")
        held = HeldConstant(self.held.factors.loc[index], self.held.amounts.loc[index])
        target = replace(self, values=self.values.loc[index], held=held)
        target._require_enough()
        return target

    @property
    def is_group(self) -> bool:
        """Whether a group is predicted, and not a score."""
        return self.level is not None

    @property
    def name(self) -> str:
        """Such as `lextale` or `group = dyslexic`."""
        return f"{self.column} = {self.level}" if self.is_group else self.column

    def shuffled(self, random: np.random.Generator) -> Self:
        """The values dealt anew among the readers who agree in the factors that are held constant."""
        by_cell = self.values.groupby(self.held.cells)
        return replace(self, values=by_cell.transform(lambda values: random.permutation(values.to_numpy())))

    def _require_enough(self) -> None:
        values = self.values
        n_members = int(values.sum())
        if self.is_group and min(n_members, len(values) - n_members) < FEWEST_IN_A_GROUP:
            raise InputError(
                f"{n_members} readers with fixations have {self.name}, and {len(values) - n_members} do not. "
                f"The analysis needs at least {FEWEST_IN_A_GROUP} of each."
            )
        if len(values) < FEWEST_READERS or values.nunique() < 2:
            raise InputError(
                f"{len(values)} readers with fixations have {self.name}, with {values.nunique()} distinct values. "
                f"The analysis needs at least {FEWEST_READERS}, who differ. Check the column."
            )
        self.held.refuse_if_it_explains(values, self.name)


def _implied_level(column: pd.Series) -> str | None:
    """A column of two numbers, such as 0 and 1, is a group: that of the higher. One of labels needs its level named."""
    labels = labels_of(column).dropna()
    as_numbers = pd.to_numeric(labels.replace({"TRUE": "1", "FALSE": "0"}), errors="coerce")
    has_decimal_commas = labels.str.fullmatch(r"-?\d+,\d+").any()
    if len(labels) and as_numbers.isna().all() and not has_decimal_commas:
        raise InputError(
            f"{column.name} holds labels ({listing(labels.unique())}). Name the group to tell from the rest, as in "
            f"{spell('target', f'{column.name}={labels.iloc[0]}')}."
        )
    if labels.nunique() == 2 and as_numbers.notna().all():
        return str(labels.iloc[as_numbers.argmax()])
    return None
