"""What the user gave, as parts that a format can look at and open; and what a format is."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..corpus import RECORD_FILE, UNTIMED, Corpus
from ..io import plain_suffix, read_text
from ..messages import InputError, listing, note, require_choice, spell
from . import trackers
from .chosen_columns import KEY_OF_JOINED, OpenedTable, chosen_for, refuse_unused_names, text_columns
from .fixations import without_row_numbers_as_x
from .given import checked_texts, existing_path, visible
from .parts import DELIMITED_SUFFIXES, R_SUFFIXES, Part
from .placeholders import without_placeholders
from .reading import Reading
from .saved import corpus_record, inherited_record, record_beside
from .several_files import are_one_table, read_alike, stacked, with_a_reader_each
from .table import USUAL_NAMES, Names, Table

# A table as a caller gives it: a file or a data frame.
TableSource: TypeAlias = str | os.PathLike | pd.DataFrame
# One part of a source: such a table, or a list of texts.
GivenPart: TypeAlias = TableSource | Sequence[str]
# A whole source: one such part, a folder, a corpus, or the tables of a corpus by their roles.
CorpusSource: TypeAlias = GivenPart | Mapping[str, GivenPart | None] | Corpus

ROLES = ("words", "fixations", "readers", "measures")
WORKBOOKS = (".xlsx", ".xlsm")
_SUFFIXES_IN_FOLDERS = (*DELIMITED_SUFFIXES, *R_SUFFIXES, ".txt", ".xlsx", ".parquet", "")
_READER_NAMES = {
    "reader_id": ("reader_id", "RECORDING_SESSION_LABEL", "participant_id", "uniform_id", "subj_nr", "List")
}


class Source:
    """The parts of one call of `read_corpus`, with its options. It opens them, and logs what it opened.

    Attributes
    ----------
    path, folder
        The source if it is a file or a folder, and if it is a folder. Otherwise None.
    format, options, chosen
        The format that the user named or None, the options of reading, and the columns that the user named.
    words, readers, items, trials
        The parts that the options `words`, `reader_table`, `item_table` and `trial_table` gave, or None.
    exact
        Whether the source is a corpus that eyetools has read before.
    places_later
        Whether a later step puts the fixations on lines, so that they need not lie in the words' boxes yet.
    files
        The files that were opened so far.
    """

    def __init__(
        self,
        given: CorpusSource,
        format: str | None,
        options: Reading,
        chosen: Names,
        words: GivenPart | None,
        readers: GivenPart | None,
        items: GivenPart | None,
        trials: GivenPart | None = None,
        places_later: bool = False,
    ) -> None:
        self.given = existing_path(given) if isinstance(given, str | os.PathLike) else given
        self.path = self.given if isinstance(self.given, Path) else None
        self.folder = self.path if self.path and self.path.is_dir() else None
        self.format = format
        self.options = options
        self.chosen = chosen
        self.places_later = places_later
        self.exact = isinstance(given, Corpus) and words is None and readers is None
        self.files: list[Path] = []
        self._opened: list[OpenedTable] = []
        self._parts_of_files: dict[tuple[Path, str | None], Part] = {}
        self.words = None if words is None else self.part(words, "words")
        self.readers = None if readers is None else self.part(readers, "readers")
        self.items = None if items is None else self.part(items, "items")
        self.trials = None if trials is None else self.part(trials, "trials")

    def part(self, item: GivenPart, role: str | None = None) -> Part:
        """A part of this source, such as a file that a published corpus keeps beside the one that was named."""
        if isinstance(item, str | os.PathLike):
            path = existing_path(item)
            if export := trackers.by_suffix(path):
                raise export.refusal(path)
            # A part remembers its header, so each file gets only one.
            return self._parts_of_files.setdefault((path, role), Part(path, self, role))
        if isinstance(item, pd.DataFrame):
            return Part(item, self, role)
        if role not in (None, "words"):
            raise InputError(f"The {role} must be a data frame or the name of a file, not {type(item).__name__}.")
        return Part(checked_texts(item), self, role)

    @cached_property
    def parts(self) -> list[Part]:
        """The source itself, or the tables in it. `words` and `readers` are not among them."""
        given = self.given
        if self.folder:
            return self.parts_in(self.folder)
        if isinstance(given, Corpus):
            return self._parts_by_role(
                {
                    "words": given.words,
                    "fixations": given.fixations,
                    "readers": given.readers,
                    "measures": given.measures,
                }
            )
        if isinstance(given, Mapping):
            return self._parts_by_role(given)
        return [self.part(given)]

    def _parts_by_role(self, tables: Mapping[str, GivenPart | None]) -> list[Part]:
        for role in tables:
            require_choice("The name of a corpus's table", role, ROLES)
        parts = [self.part(table, role) for role, table in tables.items() if table is not None]
        if not parts:
            raise InputError("The corpus has no tables. Give at least words.")
        return parts

    def parts_in(self, folder: Path) -> list[Part]:
        """A folder's tables. If those named for their roles make a whole corpus, the others are passed over."""
        parts = []
        for file in visible(folder):
            # A table with a record beside it is an output of `features`.
            if file.is_file() and plain_suffix(file) in _SUFFIXES_IN_FOLDERS and not record_beside(file):
                parts.append(self.part(file, _role_by_name(file)))
        roles = {part.role for part in parts}
        if "words" in roles and ("fixations" in roles or (folder / RECORD_FILE).exists()):
            return [part for part in parts if part.role]
        return [part for part in parts if part.role or _can_be_read(part)]

    @property
    def lone(self) -> Part | None:
        """The source, if it is a single file, frame or list of texts."""
        return None if self.folder or self.parts[0].role else self.parts[0]

    def find(self, role: str, test: Callable[[Part], bool] | None = None) -> list[Part]:
        """The part that an option gave for a role; or else those named for it; or else those that pass the test."""
        if role == "words" and self.words:
            return [self.words]
        if role == "readers" and self.readers:
            return [self.readers]
        named = [part for part in self.parts if part.role == role]
        if named or test is None:
            return named
        return [part for part in self.parts if part.role is None and test(part) and not part.unusable_export]

    def open(
        self, parts: Sequence[Part], role: str, names: Names = USUAL_NAMES, keep: Callable[[str], bool] | None = None
    ) -> Table:
        """One table of a part, or of several files with the same columns, such as a report for each reader."""
        self.refuse_rivals(parts, role)
        if role not in KEY_OF_JOINED:
            for part in parts:
                part.refuse_export()
        head = parts[0].head(names)
        text = [*text_columns(head, role, self._opened), "other_layouts", UNTIMED]
        frames = read_alike(parts, role, text, keep)
        if role == "measures" or (role == "fixations" and not parts[0].has_prefix("CURRENT_FIX_")):
            frames = with_a_reader_each(frames, parts, head, self.path)
        table = self.table(frames, parts, role, names)
        if role == "fixations" and parts[0].export and table.has("duration"):
            trackers.refuse_other_than_fixations(parts[0].export, table)
        if role == "words" and parts[0].export and table.has_any("word", "text"):
            trackers.refuse_other_than_texts(parts[0].export, table)
        return table

    def table(self, frames: Sequence[pd.DataFrame], parts: Sequence[Part], role: str, names: Names) -> Table:
        """One table of the frames that were read from these parts."""
        files = [part.path for part in parts if part.path]
        self.files += files
        self._opened.append(OpenedTable(role, list(frames[0])))
        label = listing(files, limit=2) or f"the {role} table"
        frame = stacked(frames)
        if frame.empty:
            lack = "no rows, so there is no text" if role == "words" else "no rows"
            raise InputError(f"{label} has {lack}. Check the export.")
        chosen = chosen_for(self.chosen, role)
        table = Table(frame, label, names, chosen, self.exact, self.options.decimal, stored=self.was_checked)
        return without_placeholders(without_row_numbers_as_x(table)) if role == "fixations" else table

    def text(self, path: Path) -> str:
        """A text file's content."""
        self.files.append(path)
        return read_text(path, self.options.encoding)

    def open_readers(self, test: Callable[[Part], bool] | None = None) -> Table | None:
        """The table of readers, if there is one. Without a test, only a file named readers or metadata counts."""
        parts = self.find("readers", test or _is_metadata)
        return self.open(parts, "readers", _READER_NAMES) if parts else None

    def refuse_rivals(self, parts: Sequence[Part], role: str) -> None:
        """Stop if several files could have this role, unless they are pieces of one table."""
        if len(parts) > 1 and not are_one_table(parts, role):
            raise InputError(
                f"{self.path} has several files that could be the {role}: {listing(part.name for part in parts)}. "
                f"Keep one study in a folder, or name the fixations' file and add its words with {spell('words')}."
            )

    def sheet_of(self, path: Path) -> str | None:
        """The sheet that the user named, if it is meant for this file."""
        if self.options.sheet is not None and path in self.workbooks:
            return self.options.sheet
        return None

    @cached_property
    def workbooks(self) -> list[Path]:
        """The files that the option `sheet` is for: the source's workbooks, or else the first that an option gave."""
        if in_source := _workbooks_among(visible(self.folder) if self.folder else [self.path]):
            return in_source
        added = [part.path for part in (self.words, self.items, self.trials, self.readers) if part]
        return _workbooks_among(added)[:1]

    @property
    def headers(self) -> list[list[str]]:
        """The columns of each table that was opened so far."""
        return [table.header for table in self._opened]

    def saved_record(self) -> dict[str, Any]:
        """What the source says of itself, if eyetools made it."""
        if isinstance(self.given, Corpus):
            return self.given.record
        if isinstance(self.given, pd.DataFrame):
            return inherited_record(self.given.attrs.get("eyetools"))
        if self.folder and (self.folder / RECORD_FILE).exists():
            self.files.append(self.folder / RECORD_FILE)
            return corpus_record(self.folder / RECORD_FILE)
        return inherited_record(record_beside(self.path)) if self.path else {}

    @property
    def was_checked(self) -> bool:
        """Whether eyetools made these tables, and so has settled their trials."""
        return self.exact or bool(self.folder and (self.folder / RECORD_FILE).exists() and self.parts[0].role)

    def check_all_used(self) -> None:
        """Refuse a column's name that no table has, and name the files of a folder that were not read."""
        refuse_unused_names(self.chosen, self._opened)
        if not self.folder:
            return
        read: set[Path] = set()
        for file in self.files:
            read.update([file.absolute(), *file.absolute().parents])
        unread = [file.name for file in visible(self.folder) if file.absolute() not in read]
        if unread:
            note(f"{len(unread)} file(s) or folder(s) in {self.folder} were not read: {listing(unread, 20)}.")


@dataclass(frozen=True)
class Format:
    """A kind of source.

    Attributes
    ----------
    name
        The value of the option `format`.
    matches
        Says whether a source is of this kind, from its files' names and headers.
    read
        Makes a corpus of a source, or says what it lacks. It gets its own `options` as keywords.
    options
        An `option_group` of the options that only this format has.
    """

    name: str
    matches: Callable[[Source], bool]
    read: Callable[..., Corpus]
    options: type | None = None


def _role_by_name(file: Path) -> str | None:
    stem = file.name.lower().partition(".")[0]
    if stem == "texts":
        return "words"
    return stem if stem in ROLES else None


def _is_metadata(part: Part) -> bool:
    return part.name.lower().startswith("metadata.")


def _workbooks_among(files: Sequence[Path | None]) -> list[Path]:
    return [file for file in files if file and plain_suffix(file) in WORKBOOKS]


def _can_be_read(part: Part) -> bool:
    """Whether a file's header can be read. One that need not be a table, such as a lab's notes, is passed over."""
    try:
        return part.header is not None
    except InputError as error:
        if Path(part.name).suffix.lower() not in ("", ".txt"):
            raise
        note(f"Passed over a file: {error}")
        return False
