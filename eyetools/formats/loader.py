"""Opening the files and data frames of one source, with the user's options."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import named_values
from ..errors import InputError, listing, nearest
from ..tables import as_text, find_name, fold, is_text, plain_suffix, read_header, read_table
from .source import ID_COLUMNS, OUR_COLUMNS, USUAL_NAMES, Names, Table, find_parts


def parse_columns(columns: Any) -> dict[str, list[str]]:
    """`--column` pairs, or a dict, as the names to try for each of our columns.

    >>> parse_columns(["word_index=wn", "word_index=NW", "text_id=item+condition"])
    {'word_index': ['wn', 'NW'], 'text_id': ['item+condition']}
    """
    chosen: dict[str, list[str]] = {}
    for ours, theirs in named_values("--column", "OURS=THEIRS, as in --column reader_id=subject", columns):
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
