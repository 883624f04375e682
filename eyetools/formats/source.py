"""A source's table, and which of its columns are which of ours."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing, nearest
from ..notes import note
from ..tables import find_name, ids, numbers

Names = Mapping[str, Sequence[str]]

ID_COLUMNS = ("reader_id", "text_id", "trial_id")
OUR_COLUMNS = (
    *ID_COLUMNS,
    *("word_index", "word", "text", "context", "region", "sentence_index", "left", "right", "top", "bottom"),
    *("fixation_index", "duration", "landing", "x", "y", "blink"),
)
_KEYS = (*ID_COLUMNS, "fixation_index", "word_index", "word")
TEXT_IDS = ("text_id", "item_id", "item", "sentence_id", "sentenceid", "sent_id")
USUAL_NAMES: Names = {"text_id": TEXT_IDS, "word_index": ("word_index", "word_id"), "text": ("text", "sentence")}


@dataclass
class Table:
    """A source's table on its way to becoming one of ours. `names` lists, for each of ours, the columns to try."""

    frame: pd.DataFrame
    label: str
    names: dict[str, Sequence[str]]
    chosen: Names  # the user's --column, which comes first
    exact: bool = False  # eyetools' own tables have exactly our names, and a user's `Word` is then not one of them
    counts_positions: bool = False  # whether word_index is known to count from 1, whatever the areas' ids are

    def parts(self, ours: str) -> list[str]:
        """The column that holds `ours`, or the several that a user joined with +, or none."""
        for theirs in self.chosen.get(ours, ()):
            if found := find_parts(self.frame.columns, theirs):
                return found
        if self.exact:
            return [ours] if ours in self.frame else []
        found_names = (find_name(self.frame.columns, name) for name in self.names.get(ours, (ours,)))
        return next(([name] for name in found_names if name is not None), [])

    def has(self, ours: str) -> bool:
        return bool(self.parts(ours))

    def require(self, *needed: str) -> None:
        for ours in needed:
            if not self.has(ours):
                name = next(iter(self.chosen.get(ours) or self.names.get(ours, ())), ours)
                raise InputError(
                    f"{self.label} has no column {name}. {nearest(name, self.frame.columns)} "
                    f"If another column holds it, say so with --column {ours}=NAME."
                )

    def column(self, ours: str) -> pd.Series:
        self.require(ours)
        first, *rest = self.parts(ours)
        if not rest:
            return self.frame[first]
        return joined_ids(self.frame[[first, *rest]], self.label)

    def numbers(self, ours: str) -> np.ndarray:
        return numbers(self.column(ours), self.label).to_numpy()

    def put(self, ours: str, values: Any, keep_source: bool = False) -> None:
        """Make `values` our column, in the place of the source's column or, with `keep_source`, beside it."""
        source, frame = self.parts(ours), self.frame
        replaced = source[0] if len(source) == 1 and not keep_source else None
        if keep_source and source == [find_name(frame.columns, ours)]:
            frame = frame.rename(columns={source[0]: f"{ours}_source"})
        elif ours in frame and replaced != ours:
            if ours not in source:
                note(f"{self.label}: its own column {ours} is called {ours}_source, since eyetools uses that name.")
            frame = frame.rename(columns={ours: f"{ours}_source"})
        if frame.columns.has_duplicates:
            raise InputError(f"{self.label} has both {ours} and {ours}_source. Rename or delete one of them.")
        if replaced is not None:
            frame = frame.rename(columns={replaced: ours})
        else:
            frame = frame.copy(deep=False)
            frame.insert(_place(frame, ours), ours, 0)
        frame[ours] = values.array if isinstance(values, pd.Series) else values
        self.frame = frame
        self.names[ours] = (ours,)
        self.chosen = {name: theirs for name, theirs in self.chosen.items() if name != ours}

    def put_ids(self, ours: str, keep_source: bool = False) -> None:
        self.put(ours, ids(self.column(ours), self.label), keep_source and not self.is_ours(ours))

    def is_ours(self, ours: str) -> bool:
        """Whether the source calls the column as we do."""
        return self.parts(ours) == [find_name(self.frame.columns, ours)]

    def keep_rows(self, rows: np.ndarray) -> None:
        self.frame = self.frame.iloc[rows].reset_index(drop=True)


def _place(frame: pd.DataFrame, ours: str) -> int:
    """Where a new column goes: a key after the keys that precede it, anything else at the end."""
    if ours not in _KEYS:
        return frame.shape[1]
    return max((frame.columns.get_loc(key) + 1 for key in _KEYS[: _KEYS.index(ours)] if key in frame), default=0)


def find_parts(columns: Iterable[object], theirs: str) -> list[str]:
    """The column called `theirs`, or all that it joins with +, or none."""
    columns = list(columns)
    if whole := find_name(columns, theirs):
        return [whole]
    found = [name for part in theirs.split("+") if (name := find_name(columns, part))]
    return found if len(found) == theirs.count("+") + 1 else []


def joined_ids(parts: pd.DataFrame, label: str) -> pd.Series:
    """Several columns as one id, such as `12_high`."""
    spelled = pd.DataFrame({name: ids(parts[name], label) for name in parts})
    joined = spelled.iloc[:, 0].str.cat(spelled.iloc[:, 1:], sep="_") if parts.shape[1] > 1 else spelled.iloc[:, 0]
    if joined.nunique() != spelled.groupby(list(spelled)).ngroups:
        raise InputError(f"{label}: joining {listing(parts)} with _ makes different ids equal. Add a column of ids.")
    return joined
