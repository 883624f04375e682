"""A source's table on its way to becoming one of ours, and which of its columns are which."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..corpus import EDGES
from ..grouping import groups_by
from ..io import as_text, find_name, ids, numbers, with_added
from ..messages import InputError, listing, named_values, nearest, note, spell
from ..names import CONDITION_NAMES, TEXT_NAMES, named_as
from ..options import Pairs

# For each of our columns, the names that a source may have for it.
Names = Mapping[str, Sequence[str]]

ID_COLUMNS = ("reader_id", "text_id", "trial_id")
# The columns that name a trial in a tracker's export, before its text is known.
TRIAL = ["reader_id", "trial_id"]
OUR_COLUMNS = (
    *ID_COLUMNS,
    *("word_index", "word", "text", "context", "region", "sentence_index", "line", *EDGES),
    *("fixation_index", "duration", "landing", "x", "y", "blink", "eye", "trial_order"),
)
USUAL_NAMES: Names = {
    "text_id": TEXT_NAMES,
    "word_index": ("word_index", "word_id"),
    "text": ("text", "sentence"),
    "blink": ("blink", "blink_around"),
    "eye": ("eye", "eye_used"),
    "line": ("line_eyetools", "line"),
    # A stored corpus may have its pixels under Data Viewer's names.
    **{axis: (f"{axis}_eyetools", axis, f"CURRENT_FIX_{axis.upper()}") for axis in "xy"},
    **{edge: (f"{edge}_eyetools", edge, f"IA_{edge.upper()}") for edge in EDGES},
}
_KEYS = (*ID_COLUMNS, "fixation_index", "word_index", "word")
_JOINED_AS_TEXT = ("text", "context")
_JOINED_AS_IDS = (*ID_COLUMNS, "region", "sentence_index")


def use_column(ours: str, theirs: str = "NAME") -> str:
    """The option that names a column, for a message."""
    return spell("columns", {ours: theirs})


def parse_columns(columns: Pairs) -> dict[str, list[str]]:
    """The option `columns`, as the names to try for each of our columns.

    >>> parse_columns(["word_index=wn", "word_index=NW", "text_id=item+condition"])
    {'word_index': ['wn', 'NW'], 'text_id': ['item+condition']}
    """
    chosen: dict[str, list[str]] = {}
    form = f"our name and yours, as in {use_column('reader_id', 'subject')}"
    for ours, theirs in named_values(spell("columns"), form, columns):
        if ours not in OUR_COLUMNS:
            hint = f"Did you mean {use_column(theirs, ours)}?" if theirs in OUR_COLUMNS else nearest(ours, OUR_COLUMNS)
            raise InputError(f"{use_column(ours, theirs)}: eyetools has no column {ours}. {hint}")
        chosen.setdefault(ours, []).append(theirs)
    return chosen


def find_parts(columns: Iterable[object], theirs: str) -> list[str]:
    """The column called `theirs`, or all that it joins with +, or none."""
    columns = list(columns)
    if whole := find_name(columns, theirs):
        return [whole]
    found = []
    for part in theirs.split("+"):
        name = find_name(columns, part)
        if not name:
            return []
        found.append(name)
    return found


def joined_ids(parts: pd.DataFrame, label: str) -> pd.Series:
    """Several columns as one id, such as `12_high`."""
    columns = pd.DataFrame({name: ids(parts[name], label) for name in parts})
    joined = _joined_cells(columns, "_")
    if joined.nunique() != columns.groupby(list(columns)).ngroups:
        raise InputError(f"{label}: joining {listing(parts)} with _ makes different ids equal. Add a column of ids.")
    return joined


def _joined_cells(columns: pd.DataFrame, separator: str) -> pd.Series:
    first, others = columns.iloc[:, 0], columns.iloc[:, 1:]
    return first if others.columns.empty else first.str.cat(others, sep=separator)


@dataclass(frozen=True, eq=False)
class Table:
    """A frame whose columns are found by our names. A method that changes anything returns a new table.

    Attributes
    ----------
    frame, label
        The rows, and what messages call them.
    names
        For each of our columns, the source's names to try. Any other is looked for under our own name.
    chosen
        The names that the user gave, which are tried first.
    exact
        Whether only our exact names count. In a table that eyetools made, a column `Word` is the user's and not ours.
    decimal
        The decimal mark that the user named.
    facts
        What was found out about the table, for the corpus's record.
    stored
        Whether it belongs to a corpus that eyetools made, which must open as it is.
    """

    frame: pd.DataFrame
    label: str
    names: Names = field(default_factory=dict)
    chosen: Names = field(default_factory=dict)
    exact: bool = False
    decimal: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)
    stored: bool = False

    def parts(self, ours: str) -> list[str]:
        """The column that holds `ours`, or the several that a user joined with +, or none."""
        for theirs in self.chosen.get(ours, ()):
            if found := find_parts(self.frame.columns, theirs):
                return found
        if self.exact:
            return [name for name in (f"{ours}_eyetools", ours) if name in self.frame][:1]
        return named_as(self.frame.columns.tolist(), self.names.get(ours, (ours,)))[:1]

    def all_parts(self, *wanted: str) -> list[str]:
        """The columns that hold any of these."""
        return [name for ours in wanted for name in self.parts(ours)]

    def has(self, *needed: str) -> bool:
        return all(self.parts(ours) for ours in needed)

    def has_any(self, *wanted: str) -> bool:
        return any(self.parts(ours) for ours in wanted)

    def first_of(self, *wanted: str) -> str | None:
        """The first of these columns of ours that the table has."""
        return next((ours for ours in wanted if self.has(ours)), None)

    def is_ours(self, ours: str) -> bool:
        """Whether the source calls the column as we do."""
        return self.parts(ours) == [find_name(self.frame.columns, ours)]

    def is_chosen(self, ours: str) -> bool:
        """Whether the user named the column, and this table has it."""
        return any(find_parts(self.frame.columns, theirs) for theirs in self.chosen.get(ours, ()))

    def holds(self, ours: str, values: pd.Series) -> bool:
        """Whether the table has these very values already, under our name."""
        return self.is_ours(ours) and as_text(self.column(ours)).tolist() == as_text(values).tolist()

    def condition_column(self) -> str | None:
        """The column that is named as the experiment's conditions are, if there is one."""
        names = named_as(self.frame.columns.tolist(), CONDITION_NAMES)
        return names[0] if names else None

    def require(self, *needed: str) -> None:
        for ours in needed:
            if not self.has(ours):
                raise self._lack_of(ours)

    def _lack_of(self, ours: str) -> InputError:
        tried = self.chosen.get(ours) or self.names.get(ours, ())
        name = next((name for name in tried if not name.endswith("_eyetools")), ours)
        return InputError(
            f"{self.label} has no column {name}. {nearest(name, self.frame.columns)} "
            f"If another column holds it, say so with {use_column(ours)}."
        )

    def column(self, ours: str) -> pd.Series:
        self.require(ours)
        parts = self.frame[self.parts(ours)]
        if parts.shape[1] == 1:
            return parts.iloc[:, 0]
        if ours in _JOINED_AS_IDS:
            return joined_ids(parts, self.label)
        if ours not in _JOINED_AS_TEXT:
            joinable = listing((*_JOINED_AS_TEXT, *_JOINED_AS_IDS), limit=10)
            raise InputError(f"{use_column(ours, '+'.join(parts))}: name one column. + joins only {joinable}.")
        cells = parts.apply(as_text).fillna("")
        return _joined_cells(cells, " ").str.strip().rename("+".join(parts))

    def numbers(self, ours: str) -> pd.Series:
        return numbers(self.column(ours), self.label, self.decimal)

    def groups(self, keys: Iterable[str]) -> np.ndarray:
        """Each row's group from 0, in order of first appearance."""
        return groups_by(self.frame, keys)

    def with_frame(self, frame: pd.DataFrame) -> Self:
        return replace(self, frame=frame)

    def with_facts(self, **facts: Any) -> Self:
        return replace(self, facts={**self.facts, **facts})

    def naming(self, **names: Sequence[str]) -> Self:
        """The table with other names to try for some of our columns."""
        return replace(self, names={**self.names, **names})

    def choosing(self, ours: str, theirs: str) -> Self:
        """The table as if the user had named a column."""
        return replace(self, chosen={**self.chosen, ours: [theirs]})

    def take(self, rows: np.ndarray) -> Self:
        """Some rows, by position or by flag."""
        return self.with_frame(self.frame.iloc[rows].reset_index(drop=True))

    def drop(self, names: Iterable[str]) -> Self:
        return self.with_frame(self.frame.drop(columns=list(names), errors="ignore"))

    def drop_unless_joined(self, ours: str) -> Self:
        """The table without the column that holds `ours`. Columns that the user joined with + stay."""
        names = self.parts(ours)
        return self.drop(names) if len(names) == 1 else self

    def put(self, ours: str, values: ArrayLike, keep_source: bool = False) -> Self:
        """The table with our column in the place of the source's or, with `keep_source`, beside it."""
        source = self.parts(ours)
        replaced = source[0] if len(source) == 1 and not keep_source else None
        frame = self.frame
        if keep_source and self.is_ours(ours):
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
            frame.insert(_place_of_new_column(frame, ours), ours, 0)
        frame[ours] = values.array if isinstance(values, pd.Series) else values  # by position, not by index
        return self._with_settled_name(frame, ours, ours)

    def put_ids(self, ours: str, keep_source: bool = False) -> Self:
        """The table with one of its columns as ids. `keep_source` keeps a column that has another name."""
        return self.put(ours, ids(self.column(ours), self.label), keep_source and not self.is_ours(ours))

    def put_column(self, ours: str) -> Self:
        """The table with one of its columns under our name. If it has another name, it stays under that too."""
        return self.put(ours, self.column(ours), keep_source=not self.is_ours(ours))

    def add(self, ours: str, values: ArrayLike) -> Self:
        """The table with one more column of ours, which leaves every column of the source its name."""
        frame = with_added(self.frame, pd.DataFrame({ours: values}))
        return self._with_settled_name(frame, ours, frame.columns[-1])

    def adopt(self, *numeric: str) -> Self:
        """The table with these optional columns under our names too, where the source has them as numbers."""
        table = self
        for ours in numeric:
            values = self._optional_numbers(ours)
            if values is None:
                continue
            if values.name in (ours, f"{ours}_eyetools"):
                table = table.with_frame(table.frame.assign(**{str(values.name): values}))
            elif values.notna().any():
                table = table.add(ours, values)
        return table

    def _optional_numbers(self, ours: str) -> pd.Series | None:
        if not self.has(ours):
            return None
        try:
            values = self.column(ours)
            return values if values.dtype.kind in "iuf" else self.numbers(ours)
        except InputError:
            if self.is_chosen(ours):
                raise
            return None  # the name means something else, such as `left` for the words left of a target

    def _with_settled_name(self, frame: pd.DataFrame, ours: str, name: str) -> Self:
        """The table with this frame, in which `ours` is from now on the column `name` and no other."""
        chosen = {other: theirs for other, theirs in self.chosen.items() if other != ours}
        return replace(self, frame=frame, names={**self.names, ours: (name,)}, chosen=chosen)


def _place_of_new_column(frame: pd.DataFrame, ours: str) -> int:
    """A key goes after the keys that precede it, and anything else at the end."""
    if ours not in _KEYS:
        return frame.shape[1]
    earlier_keys = [key for key in _KEYS[: _KEYS.index(ours)] if key in frame]
    return max((frame.columns.get_loc(key) + 1 for key in earlier_keys), default=0)
