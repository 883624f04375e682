"""A source's tables, and which of their columns are which of ours."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing, nearest
from ..notes import note
from ..tables import as_text, find_name, fold, ids, is_text, numbers, plain_suffix, read_header, read_table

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


def parse_columns(columns: Any) -> dict[str, list[str]]:
    """`--column` pairs, or a dict, as the names to try for each of our columns.

    >>> parse_columns(["word_index=wn", "word_index=NW", "text_id=item+condition"])
    {'word_index': ['wn', 'NW'], 'text_id': ['item+condition']}
    """
    if isinstance(columns, Mapping):
        pairs = [(ours, name) for ours, theirs in columns.items() for name in np.atleast_1d(theirs).tolist()]
    else:
        pairs = [str(pair).partition("=")[::2] for pair in ([columns] if isinstance(columns, str) else columns or ())]
    chosen: dict[str, list[str]] = {}
    for ours, theirs in ((str(ours).strip(), str(theirs).strip()) for ours, theirs in pairs):
        if not theirs:
            raise InputError(f"--column takes OURS=THEIRS, as in --column reader_id=subject, not {ours!r}.")
        if ours not in OUR_COLUMNS:
            hint = f"Did you mean --column {theirs}={ours}?" if theirs in OUR_COLUMNS else nearest(ours, OUR_COLUMNS)
            raise InputError(f"--column {ours}={theirs}: eyetools has no column {ours}. {hint}")
        chosen.setdefault(ours, []).append(theirs)
    return chosen


@dataclass
class Loader:
    """Opens the files of one source with the user's options, and remembers which they were."""

    chosen: dict[str, list[str]] = field(default_factory=dict)
    encoding: str | None = None
    check_labels: bool = True
    exact: bool = False
    files: list[Path] = field(default_factory=list)
    _seen: list[list[str]] = field(default_factory=list)
    _headers: dict[Path, list[str]] = field(default_factory=dict)
    _r_tables: dict[Path, pd.DataFrame] = field(default_factory=dict)

    def header(self, item: Any) -> list[str]:
        if isinstance(item, pd.DataFrame):
            return [str(name) for name in item.columns]
        if item not in self._headers:
            if plain_suffix(item) in (".rda", ".rdata", ".rds"):  # R's files have no header that can be read alone
                self._r_tables[item] = read_table(item)
                self._headers[item] = list(self._r_tables[item])
            else:
                self._headers[item] = read_header(item, self.encoding)
        return self._headers[item]

    def peek(self, item: Any, names: Names = USUAL_NAMES) -> Table:
        """A table without its rows, to ask which columns it has."""
        header = self.header(item)
        return Table(pd.DataFrame(np.empty((0, len(header))), columns=header), "", dict(names), self.chosen)

    def table(
        self,
        item: Any,
        role: str,
        names: Names = USUAL_NAMES,
        keep: Callable[[str], bool] | None = None,
        **options: Any,
    ) -> Table:
        """Open a file, a data frame, or a list of files with the same columns."""
        items = item if isinstance(item, list) else [item]
        head = self.peek(items[0], names)
        text = [name for ours in (*ID_COLUMNS, "word", "text", "context") for name in head.parts(ours)]
        frames = [self._frame(one, role, text, keep, options) for one in items]
        label = f"the {role} table" if isinstance(items[0], pd.DataFrame) else listing(items, limit=2)
        self._seen.append(list(frames[0]))
        table = Table(frames[0] if len(frames) == 1 else _stack(frames), label, dict(names), self.chosen)
        table.exact = self.exact
        if table.frame.empty:
            raise InputError(f"{label} has no rows{', so there is no text' * (role == 'words')}. Check the export.")
        return table

    def _frame(self, item: Any, role: str, text: list[str], keep: Any, options: dict[str, Any]) -> pd.DataFrame:
        if isinstance(item, pd.DataFrame):
            frame = item.reset_index(drop=not any(item.index.names) or bool(set(item.index.names) & set(item.columns)))
            if frame.columns.has_duplicates:
                twice = frame.columns[frame.columns.duplicated()][0]
                raise InputError(f"The {role} table has two columns called {twice}. Rename or delete one of them.")
            return _with_r_missing(frame.rename(columns=str))
        self.files.append(item)
        if item in self._r_tables:
            return self._r_tables.pop(item)
        return read_table(item, text, self.encoding, keep=keep, **options)

    def refuse_unused_names(self) -> None:
        """A misspelt --column must not leave a default in force."""
        for ours, alternatives in self.chosen.items():
            for theirs in alternatives:
                if not any(find_parts(columns, theirs) for columns in self._seen):
                    known = list(dict.fromkeys(name for columns in self._seen for name in columns))
                    lacking = next((part for part in theirs.split("+") if not find_name(known, part)), theirs)
                    hint = nearest(lacking, known) if known else "The source is plain text."
                    raise InputError(f"--column {ours}={theirs}: no table has a column {lacking}. {hint}")

    def is_plain_text(self, path: Path) -> bool:
        """Whether a file holds a text on each line, and no table."""
        if plain_suffix(path) in (".csv", ".tsv", ".tab", ".xls") or not is_text(path):
            return False
        head = self.peek(path)
        known = any(head.has(ours) for ours in ("word", "text", "duration", "word_index", "reader_id", "text_id"))
        reports = any(fold(name).startswith(("current_fix_", "ia_")) or name == "dur" for name in head.frame)
        # A sentence can have `word` or `text` between two commas, but its other parts are then no column names.
        phrases = any(name.count(" ") > 2 or name.endswith((".", "?", "!")) for name in head.frame)
        return head.frame.shape[1] < 2 or not (reports or (known and (self.chosen or not phrases)))


def _with_r_missing(frame: pd.DataFrame) -> pd.DataFrame:
    """Unless told otherwise, reticulate hands over R's missing integer as the smallest one."""
    for name in frame.select_dtypes("int32"):
        if (missing := frame[name].isin([-(2**31)])).any():
            frame[name] = frame[name].astype("Int32").mask(missing)
    return frame


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Join files, where a column may be numbers in one and text in another."""
    textual = {name for frame in frames for name in frame if frame[name].dtype == "str"}
    alike = [frame.assign(**{name: as_text(frame[name]) for name in textual if name in frame}) for frame in frames]
    return pd.concat(alike, ignore_index=True)


def as_path(item: str | os.PathLike[str]) -> Path:
    """An existing file or folder."""
    name = os.fspath(item)
    path = Path(name)
    with suppress(OSError, RuntimeError, ValueError):  # a text given by mistake can be too long, or start with ~
        path = path.expanduser()
        if name.strip() and (path.is_file() or path.is_dir()):
            return path
        if name.strip() and path.exists():
            name = ""
    if not name.strip():
        raise InputError(f"The source {os.fspath(item)!r} is no file or folder. Save it as a file, and give its name.")
    if " " in name.strip() and not path.suffix.removeprefix(".").isalnum() and os.sep not in name:
        raise InputError(
            f"There is no file or folder {name[:60]!r}. If that is a text, put it in a file, or give it in a list: "
            '["Owls hunt."] in Python, list("Owls hunt.") in R.'
        )
    remedy = f"Check the name; the working directory is {Path.cwd()}."
    with suppress(OSError, ValueError):
        if close := get_close_matches(path.name, [other.name for other in path.parent.iterdir()], n=1, cutoff=0.8):
            remedy = f"Did you mean {path.with_name(close[0])}?"
    raise InputError(f"There is no file or folder {name[:200]}. {remedy}")
