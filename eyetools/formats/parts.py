"""One file, data frame or list of texts of a source: what its header shows, and its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from ..io import find_name, fold, is_text, plain_suffix, read_header, read_start, read_table
from ..messages import InputError
from . import trackers
from .given import checked_frame
from .reading import Reading
from .table import USUAL_NAMES, Names, Table

R_SUFFIXES = (".rda", ".rdata", ".rds")
# Data Viewer gives its tab-separated reports the suffix .xls.
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".xls")
_COLUMNS_OF_TABLES = ("word", "text", "duration", "word_index", "reader_id", "text_id")


class PartSettings(Protocol):
    """What a part needs to know of its source."""

    options: Reading
    chosen: Names

    @property
    def was_checked(self) -> bool: ...

    def sheet_of(self, path: Path) -> str | None: ...


@dataclass(frozen=True, eq=False)
class Part:
    """A file, a data frame or a list of texts.

    `role` is words, fixations, readers, measures, items or trials, if the file's name or an option says so.
    """

    content: Path | pd.DataFrame | tuple[str, ...]
    source: PartSettings = field(repr=False)
    role: str | None = None

    @property
    def path(self) -> Path | None:
        """The file, if the part is one."""
        return self.content if isinstance(self.content, Path) else None

    @property
    def name(self) -> str:
        """The file's name, or nothing."""
        return self.path.name if self.path else ""

    @cached_property
    def header(self) -> list[str]:
        if isinstance(self.content, tuple):
            return []
        if not isinstance(self.content, Path):
            return [str(name) for name in self.content.columns]
        if plain_suffix(self.content) in R_SUFFIXES:
            return list(self._r_table)
        options, sheet = self.source.options, self.source.sheet_of(self.content)
        return read_header(self.content, encoding=options.encoding, decimal=options.decimal, sheet=sheet)

    @cached_property
    def _r_table(self) -> pd.DataFrame:
        """The whole of one of R's files, which have no header that can be read alone."""
        assert self.path
        return read_table(self.path, encoding=self.source.options.encoding)

    def has(self, *names: str) -> bool:
        """Whether the header has all of these names, in any case."""
        return all(find_name(self.header, name) for name in names)

    def has_any(self, *names: str) -> bool:
        return any(self.has(name) for name in names)

    def has_prefix(self, prefix: str) -> bool:
        return any(fold(name).startswith(fold(prefix)) for name in self.header)

    def head(self, names: Names = USUAL_NAMES) -> Table:
        """The table without its rows, to ask which of our columns it has."""
        no_rows = pd.DataFrame(np.empty((0, len(self.header))), columns=self.header)
        return Table(no_rows, "", names, self.source.chosen)

    @cached_property
    def is_prose(self) -> bool:
        """Whether it holds a text on each line, and no table."""
        if not self.path:
            return isinstance(self.content, tuple)
        if plain_suffix(self.path) in DELIMITED_SUFFIXES or not is_text(self.path):
            return False
        return not self._begins_with_column_names()

    def _begins_with_column_names(self) -> bool:
        if len(self.header) < 2:
            return False
        if self.has_prefix("CURRENT_FIX_") or self.has_prefix("IA_") or "dur" in self.header:
            return True
        if not self.head().has_any(*_COLUMNS_OF_TABLES):
            return False
        # A sentence can have `word` or `text` between two commas, but its other parts then look like phrases.
        has_phrases = any(name.count(" ") > 2 or name.endswith((".", "?", "!")) for name in self.header)
        return bool(self.source.chosen) or not has_phrases

    @cached_property
    def export(self) -> trackers.Export | None:
        """The tracker's export that this is, or was made from."""
        if self.source.was_checked:
            return None
        if self.path and is_text(self.path):
            start = read_start(self.path, self.source.options.encoding)[:5000]
            return trackers.by_opening(start) or trackers.by_columns(self.header)
        return trackers.by_columns(self.header)

    @property
    def unusable_export(self) -> trackers.Export | None:
        """The tracker's export that this is, unless it has the columns of one of our tables."""
        if self.export is None or trackers.is_usable(self.export, self.head()):
            return None
        return self.export

    def refuse_export(self) -> None:
        if export := self.unusable_export:
            raise export.refusal(self.path or "The table")

    def read(self, role: str, text: Sequence[str], keep: Callable[[str], bool] | None) -> pd.DataFrame:
        """The rows. Of a file, the columns `text` stay text, and only those that pass `keep` are read."""
        if isinstance(self.content, tuple):
            raise InputError(f"The {role} must be a table, and not a list of texts.")
        if not isinstance(self.content, Path):
            return checked_frame(self.content, role)
        if plain_suffix(self.content) in R_SUFFIXES:
            return self._r_table
        options, sheet = self.source.options, self.source.sheet_of(self.content)
        try:
            return read_table(
                self.content, text, keep=keep, encoding=options.encoding, decimal=options.decimal, sheet=sheet
            )
        except InputError as error:
            if self.export is None:
                raise
            raise InputError(f"{self.export.refusal(self.content)} It is not one table yet: {error}") from error
