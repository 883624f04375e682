"""What the user gave, as parts that a format can look at and open; and what a format is."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import FORMAT_VERSION, RECORD_FILE, UNTIMED, Corpus
from ..io import as_text, find_name, fold, is_text, plain_suffix, read_header, read_start, read_table, read_text
from ..messages import InputError, caller, listing, nearest, note, require_choice, spell
from ..options import DECIMAL, ENCODING, SHEET, option, option_group
from ..paths import user_path
from ..record import Record
from . import trackers
from .fixations import without_placeholders
from .table import ID_COLUMNS, USUAL_NAMES, Names, Table, find_parts, use_column

ROLES = ("words", "fixations", "readers", "measures")
_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xls", ".xlsx", ".parquet", ".rda", ".rdata", ".rds", "")
WORKBOOKS = (".xlsx", ".xlsm")
_R_SUFFIXES = (".rda", ".rdata", ".rds")
# The option `columns` is meant for the corpus's own tables. Of a table that is joined to them, it names only the key.
_KEY_OF_JOINED = {"items": "text_id", "readers": "reader_id"}
_READER_NAMES = {
    "reader_id": ("reader_id", "RECORDING_SESSION_LABEL", "participant_id", "uniform_id", "subj_nr", "List")
}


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
    matches: Callable[["Source"], bool]
    read: Callable[..., Corpus]
    options: Any = None


@option_group
class Reading:
    """The options that all formats share."""

    encoding: str | None = ENCODING
    decimal: str | None = DECIMAL
    sheet: str | None = SHEET
    region_marker: str | None = option(None, "Split the texts into regions at this sign, and remove it.", "SIGN")
    check_labels: bool = option(True, "Check each fixation's word index against its label.")
    index_zero: str | None = option(
        None, "What a fixation's word index of 0 means, where no labels tell.", choices=("first-word", "off-text")
    )
    box_spaces: str | None = option(
        None,
        "Whether the words' boxes hold a space, for landing positions. By default, the boxes tell.",
        choices=("included", "excluded"),
    )
    eye: str | None = option(
        None, "The eye to keep where both were recorded. By default, right.", choices=("left", "right")
    )

    def __post_init__(self) -> None:
        for name, declared in self.declared_options.items():  # type: ignore[attr-defined]
            if declared.choices and getattr(self, name) is not None:
                require_choice(spell(name), getattr(self, name), declared.choices)


@dataclass(frozen=True, eq=False)
class Part:
    """A file, a data frame or a list of texts. `role` is one of `ROLES`, if its name or an option says so."""

    content: Any
    source: "Source" = field(repr=False)
    role: str | None = None

    @property
    def name(self) -> str:
        """The file's name, or nothing."""
        return self.content.name if isinstance(self.content, Path) else ""

    @cached_property
    def header(self) -> list[str]:
        if not isinstance(self.content, Path):
            return [] if isinstance(self.content, tuple) else [str(name) for name in self.content.columns]
        if plain_suffix(self.content) in _R_SUFFIXES:
            return list(self._r_table)
        return read_header(self.content, **self.source.file_options(self.content))

    @cached_property
    def _r_table(self) -> pd.DataFrame:
        """R's files have no header that can be read alone."""
        return read_table(self.content, encoding=self.source.options.encoding)

    def has(self, *names: str) -> bool:
        """Whether the header has all of these names, in any case."""
        return all(find_name(self.header, name) for name in names)

    def has_prefix(self, prefix: str) -> bool:
        return any(fold(name).startswith(fold(prefix)) for name in self.header)

    def head(self, names: Names = USUAL_NAMES) -> Table:
        """The table without its rows, to ask which of our columns it has."""
        return Table(pd.DataFrame(np.empty((0, len(self.header))), columns=self.header), "", names, self.source.chosen)

    @cached_property
    def is_prose(self) -> bool:
        """Whether it holds a text on each line, and no table."""
        if not isinstance(self.content, Path):
            return isinstance(self.content, tuple)
        if plain_suffix(self.content) in (".csv", ".tsv", ".tab", ".xls") or not is_text(self.content):
            return False
        known = any(map(self.head().has, ("word", "text", "duration", "word_index", "reader_id", "text_id")))
        report = self.has_prefix("CURRENT_FIX_") or self.has_prefix("IA_") or "dur" in self.header
        # A sentence can have `word` or `text` between two commas, but its other parts are then no column names.
        phrases = any(name.count(" ") > 2 or name.endswith((".", "?", "!")) for name in self.header)
        return len(self.header) < 2 or not (report or (known and (self.source.chosen or not phrases)))

    @cached_property
    def export(self) -> trackers.Export | None:
        """The tracker's export that this is, or was made from."""
        if self.source.was_checked:
            return None
        if self.name and is_text(self.content):
            start = read_start(self.content, self.source.options.encoding)[:5000]
            return trackers.by_opening(start) or trackers.by_columns(self.header)
        return trackers.by_columns(self.header)

    @property
    def unusable_export(self) -> trackers.Export | None:
        """The tracker's export that this is, unless it has the columns of one of our tables."""
        return None if self.export is None or trackers.is_usable(self.export, self.head()) else self.export

    def refuse_export(self) -> None:
        if self.unusable_export:
            raise self.unusable_export.refusal(self.content if self.name else "The table")

    def read(self, role: str, text: Sequence[str], keep: Callable[[str], bool] | None) -> pd.DataFrame:
        if isinstance(self.content, pd.DataFrame):
            return _own_frame(self.content, role)
        if isinstance(self.content, tuple):
            raise InputError(f"The {role} must be a table, and not a list of texts.")
        if plain_suffix(self.content) in _R_SUFFIXES:
            return self._r_table
        try:
            return read_table(self.content, text, keep=keep, **self.source.file_options(self.content))
        except InputError as error:
            if self.export is None:
                raise
            raise InputError(f"{self.export.refusal(self.content)} It is not one table yet: {error}") from error


class Source:
    """The parts of one call of `read_corpus`, with its options. It opens them, and logs what it opened.

    Attributes
    ----------
    path, folder
        The source if it is a file or a folder, and if it is a folder. Otherwise None.
    format, options, chosen
        The format that the user named or None, the options of reading, and the columns that the user named.
    words, readers, items
        The parts that the options `words`, `reader_table` and `item_table` gave, or None.
    exact
        Whether the source is a corpus that eyetools has read before.
    places_later
        Whether a later step puts the fixations on lines, so that they need not lie in the words' boxes yet.
    files, headers
        The files that were opened so far, and the columns of each table.
    """

    def __init__(
        self,
        given: Any,
        format: str | None,
        options: Reading,
        chosen: Names,
        words: Any,
        readers: Any,
        items: Any,
        places_later: bool = False,
    ) -> None:
        self.given = as_path(given) if isinstance(given, str | os.PathLike) else given
        self.format, self.options, self.chosen = format, options, chosen
        self.path = self.given if isinstance(self.given, Path) else None
        self.folder = self.path if self.path and self.path.is_dir() else None
        self._parts_of_files: dict[tuple[Path, str | None], Part] = {}
        self.words = None if words is None else self.part(words, "words")
        self.readers = None if readers is None else self.part(readers, "readers")
        self.items = None if items is None else self.part(items, "items")
        self.places_later = places_later
        self.exact = isinstance(given, Corpus) and words is None and readers is None
        self.files: list[Path] = []
        self.headers: list[list[str]] = []
        self._roles_of_headers: list[str] = []

    def part(self, item: Any, role: str | None = None) -> Part:
        """A part of this source, such as a file that a published corpus keeps beside the one that was named."""
        if isinstance(item, str | os.PathLike):
            path = as_path(item)
            if export := trackers.by_suffix(path):
                raise export.refusal(path)
            return self._parts_of_files.setdefault((path, role), Part(path, self, role))
        if not isinstance(item, pd.DataFrame) and role not in (None, "words"):
            raise InputError(f"The {role} must be a data frame or the name of a file, not {type(item).__name__}.")
        return Part(item if isinstance(item, pd.DataFrame) else _texts(item), self, role)

    @cached_property
    def parts(self) -> list[Part]:
        """The source itself, or the tables in it. `words` and `readers` are not among them."""
        if self.folder:
            return self.parts_in(self.folder)
        if not isinstance(self.given, Mapping | Corpus):
            return [self.part(self.given)]
        tables = self.given if isinstance(self.given, Mapping) else {role: getattr(self.given, role) for role in ROLES}
        roles = [require_choice("The name of a corpus's table", role, ROLES) for role in tables]
        if not (parts := [self.part(tables[role], role) for role in roles if tables[role] is not None]):
            raise InputError("The corpus has no tables. Give at least words.")
        return parts

    def parts_in(self, folder: Path) -> list[Part]:
        """A folder's tables. Files called words, fixations and readers are that, and make a whole corpus."""
        files = [file for file in visible(folder) if file.is_file() and plain_suffix(file) in _SUFFIXES]
        stems = {file: file.name.lower().partition(".")[0].replace("texts", "words") for file in files}
        parts = [self.part(f, stems[f] if stems[f] in ROLES else None) for f in files if not _record_beside(f)]
        roles = {part.role for part in parts}
        if "words" in roles and ("fixations" in roles or (folder / RECORD_FILE).exists()):
            return [part for part in parts if part.role]
        return [part for part in parts if part.role or _can_be_read(part)]

    @property
    def lone(self) -> Part | None:
        """The source, if it is a single file, frame or list of texts."""
        return None if self.folder or self.parts[0].role else self.parts[0]

    def find(self, role: str, test: Callable[[Part], bool]) -> list[Part]:
        """The part that an option gave for a role; or else those named for it; or else those that pass the test."""
        if given := {"words": self.words, "readers": self.readers}.get(role):
            return [given]
        named = [part for part in self.parts if part.role == role]
        return named or [part for part in self.parts if part.role is None and test(part) and not part.unusable_export]

    def open(
        self, parts: Sequence[Part], role: str, names: Names = USUAL_NAMES, keep: Callable[[str], bool] | None = None
    ) -> Table:
        """One table of a part, or of several files with the same columns, such as a report for each reader."""
        self.refuse_rivals(parts, role)
        for part in parts if role not in _KEY_OF_JOINED else ():
            part.refuse_export()
        head = parts[0].head(names)
        text = self._spelled_columns(head, role)
        frames = [part.read(role, [*text, "other_layouts", UNTIMED], keep) for part in parts]
        if role == "measures" or (role == "fixations" and not parts[0].has_prefix("CURRENT_FIX_")):
            frames = self._with_a_reader_each(frames, parts, head)
        table = self.table(frames, parts, role, names)
        if role == "fixations" and parts[0].export and table.has("duration"):
            trackers.refuse_other_than_fixations(parts[0].export, table)
        if role == "words" and parts[0].export and (table.has("word") or table.has("text")):
            trackers.refuse_other_than_texts(parts[0].export, table)
        return table

    def _chosen_for(self, role: str) -> Names:
        """The columns that the user named, as far as they can be meant for a table with this role."""
        if role not in _KEY_OF_JOINED:
            return self.chosen
        return {ours: theirs for ours, theirs in self.chosen.items() if ours == _KEY_OF_JOINED[role]}

    def _spelled_columns(self, head: Table, role: str) -> list[str]:
        """A table's columns of ids and words. A name that the user gave for another table does not make one."""
        chosen = dict(self._chosen_for(role))
        if role == "words":
            chosen.pop("reader_id", None)
            chosen.pop("trial_id", None)
        if role == "fixations" and "words" in self._roles_of_headers:
            chosen.pop("text", None)
            chosen.pop("context", None)
        head = replace(head, chosen=chosen)
        return [name for ours in (*ID_COLUMNS, "word", "text", "context") for name in head.parts(ours)]

    def _with_a_reader_each(self, frames: list[pd.DataFrame], parts: Sequence[Part], head: Table) -> list[pd.DataFrame]:
        """Where every file has the same reader's id and texts come again, the id was never set: a file is a reader."""
        if len(frames) < 2 or "reader_id" in self.chosen or not head.has("reader_id"):
            return frames
        tables = [head.with_frame(frame) for frame in frames]
        readers = {reader for table in tables for reader in as_text(table.column("reader_id")).dropna().unique()}
        text = next((ours for ours in ("text_id", "text", "word") if head.has(ours)), None)
        texts = [set(as_text(table.column(text))) if text else {""} for table in tables]
        if len(readers) != 1 or 2 * len(set.union(*texts)) > sum(map(len, texts)) + max(map(len, texts)):
            return frames
        note(
            f"Every file in {self.path} has the reader {min(readers)}, so each file is taken as a reader of its own. "
            f"If one person read them all, say {use_column('reader_id', head.parts('reader_id')[0])}."
        )
        names = [part.name.removesuffix(".gz").rpartition(".")[0] or part.name for part in parts]
        return [
            frame.assign(**{find_name(frame.columns, "reader_id") or "reader_id": name})
            for frame, name in zip(frames, names, strict=True)
        ]

    def table(self, frames: Sequence[pd.DataFrame], parts: Sequence[Part], role: str, names: Names) -> Table:
        """One table of the frames that were read from these parts."""
        files = [part.content for part in parts if part.name]
        self.files += files
        self.headers.append(list(frames[0]))
        self._roles_of_headers.append(role)
        label = listing(files, limit=2) or f"the {role} table"
        frame = frames[0] if len(frames) == 1 else _stacked(frames)
        if frame.empty:
            lack = "no rows, so there is no text" if role == "words" else "no rows"
            raise InputError(f"{label} has {lack}. Check the export.")
        chosen = self._chosen_for(role)
        table = Table(frame, label, names, chosen, self.exact, self.options.decimal, stored=self.was_checked)
        return without_placeholders(table) if role == "fixations" else table

    def text(self, path: Path) -> str:
        """A text file's content."""
        self.files.append(path)
        return read_text(path, self.options.encoding)

    def open_readers(self, test: Callable[[Part], bool] | None = None) -> Table | None:
        """The table of readers, if there is one. Beside reports, only a file named readers or metadata counts."""
        parts = self.find("readers", test or (lambda part: part.name.lower().startswith("metadata.")))
        return self.open(parts, "readers", _READER_NAMES) if parts else None

    def refuse_rivals(self, parts: Sequence[Part], role: str) -> None:
        """Several tables of fixations or areas with the same columns are one study. Anything else is a choice."""
        if len(parts) < 2:
            return
        alike = len({frozenset(map(fold, part.header)) for part in parts}) == 1
        if role in ("words", "readers") or not alike or len({part.name.partition(".")[0] for part in parts}) == 1:
            raise InputError(
                f"{self.path} has several files that could be the {role}: {listing(part.name for part in parts)}. "
                f"Keep one study in a folder, or name the fixations' file and add its words with {spell('words')}."
            )

    def file_options(self, path: Path) -> dict[str, Any]:
        sheet = self.options.sheet if self.options.sheet is not None and path in self.workbooks else None
        return {"encoding": self.options.encoding, "decimal": self.options.decimal, "sheet": sheet}

    @cached_property
    def workbooks(self) -> list[Path]:
        """The files that the option `sheet` is for: the source's workbooks, or else the first that an option gave."""
        own = visible(self.folder) if self.folder else [self.path]
        added = [part.content for part in (self.words, self.items, self.readers) if part and part.name]
        books = ([f for f in files if f and plain_suffix(f) in WORKBOOKS] for files in (own, added))
        return next(books) or next(books)[:1]

    def saved_record(self) -> dict[str, Any]:
        """What a corpus, or the record in its folder, says of itself."""
        if isinstance(self.given, Corpus):
            return self.given.record
        if not (self.folder and (path := self.folder / RECORD_FILE).exists()):
            return self._record_of_features()
        self.files.append(path)
        try:
            record = dict(json.loads(read_text(path)))
            newer = record.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Convert the corpus again, or delete that file.") from error
        if newer:
            raise InputError(f"{self.folder} was written by a newer eyetools, in a format unknown here. Upgrade.")
        return {"converted_from" if name == "source" else name: value for name, value in record.items()}

    def _record_of_features(self) -> dict[str, Any]:
        """What still holds of the corpus from which `features` made this table."""
        stored = self.given.attrs.get("eyetools") if isinstance(self.given, pd.DataFrame) else _record_beside(self.path)
        record = Record.from_dict(stored)
        if record.options.get("per") not in ("fixation", "reader-word", "reader-region"):
            return {}
        steps = [replace(step, rows=None).to_dict() for step in record.steps]
        language = {name: record.corpus[name] for name in ("language",) if isinstance(record.corpus.get(name), str)}
        return {"simulated": record.simulated, "cleaning": steps, **language}

    @property
    def was_checked(self) -> bool:
        """Whether eyetools made these tables, and so has settled their trials."""
        return self.exact or bool(self.folder and (self.folder / RECORD_FILE).exists() and self.parts[0].role)

    def check_all_used(self) -> None:
        """Refuse a column's name that no table has, and name the files of a folder that were not read."""
        opened = list(zip(self.headers, self._roles_of_headers, strict=True))
        for ours, alternatives in self.chosen.items():
            headers = [header for header, role in opened if ours in self._chosen_for(role)]
            known = list(dict.fromkeys(name for header in headers for name in header))
            firsts = [next((one for one in alternatives if find_parts(header, one)), None) for header in headers]
            for theirs in (theirs for theirs in alternatives if theirs not in firsts):
                if find_parts(known, theirs):
                    raise InputError(f"{use_column(ours, theirs)} cannot be used: a table has one column for {ours}.")
                if any(find_parts(header, theirs) for header in self.headers):
                    raise InputError(
                        f"{use_column(ours, theirs)}: only the table of items or readers has {theirs}, and its columns "
                        f"keep their names. Call the column {ours} there, or name one of the source's."
                    )
                lacking = next((part for part in theirs.split("+") if not find_name(known, part)), theirs)
                hint = nearest(lacking, known) if known else "The source is plain text."
                raise InputError(f"{use_column(ours, theirs)}: no table has a column {lacking}. {hint}")
        if self.folder:
            read = {place for file in self.files for place in (file.absolute(), *file.absolute().parents)}
            if passed := [file.name for file in visible(self.folder) if file.absolute() not in read]:
                note(f"{len(passed)} file(s) or folder(s) in {self.folder} were not read: {listing(passed, 20)}.")


def visible(folder: Path) -> list[Path]:
    """A folder's files and folders, without hidden ones and Excel's locks."""
    return [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$"))]


def _record_beside(file: Path | None) -> dict[str, Any] | None:
    """The record beside a table, if eyetools wrote it."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        if file and "eyetools" in (stored := json.loads(Path(f"{file}.json").read_bytes()))["versions"]:
            return stored
    return None


def _can_be_read(part: Part) -> bool:
    """A file that need not be a table, such as a lab's notes, does not stop the others from being read."""
    try:
        return part.header is not None
    except InputError as error:
        if part.content.suffix.lower() not in ("", ".txt"):
            raise
        note(f"Passed over a file: {error}")
        return False


def _own_frame(given: pd.DataFrame, role: str) -> pd.DataFrame:
    frame = given.reset_index(drop=not any(given.index.names) or bool(set(given.index.names) & set(given.columns)))
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The {role} table has two columns called {twice}. Rename or delete one of them.")
    frame = frame.rename(columns=str)
    # Unless told otherwise, reticulate hands over R's missing integer as the smallest one.
    for name in frame.select_dtypes("int32"):
        if (missing := frame[name].isin([-(2**31)])).any():
            frame[name] = frame[name].astype("Int32").mask(missing)
    return frame


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join files, where a column may be numbers in one and text in another, or spelt in another case."""
    frames = [frame.rename(columns=lambda name: find_name(frames[0].columns, name) or name) for frame in frames]
    textual = {name for frame in frames for name in frame if frame[name].dtype == "str"}
    alike = [frame.assign(**{name: as_text(frame[name]) for name in textual if name in frame}) for frame in frames]
    return pd.concat(alike, ignore_index=True).copy()


def _texts(given: Any) -> tuple[str, ...]:
    if not isinstance(given, list | tuple | pd.Series | np.ndarray | pd.api.extensions.ExtensionArray):
        raise InputError(
            f"The source must be a path, a list of texts, a data frame or a corpus, not {type(given).__name__}."
        )
    for number, text in enumerate(given, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is {text!r:.40}, and no text. Give each text as one string.")
    if blank := [number for number, text in enumerate(given, 1) if not text.strip()]:
        note(f"Skipped blank text(s) at position {listing(blank)}; the others are numbered from 1 without them.")
    return tuple(given)


def as_path(item: str | os.PathLike[str]) -> Path:
    """An existing file or folder."""
    name = os.fspath(item)
    path = Path(name)
    with suppress(OSError, ValueError):  # a text given by mistake can be too long
        path = user_path(path)
        if name.strip() and (path.is_file() or path.is_dir()):
            return path
        if name.strip() and path.exists():
            name = ""
    if not name.strip():
        raise InputError(f"The source {os.fspath(item)!r} is no file or folder. Save it as a file, and give its name.")
    if " " in name.strip() and not path.suffix.removeprefix(".").isalnum() and os.sep not in name:
        ways = {"python": ', or give it in a list: ["Owls hunt."]', "r": ', or give it in a list: list("Owls hunt.")'}
        raise InputError(
            f"There is no file or folder {name[:60]!r}. If that is a text, put it in a file{ways.get(caller(), '')}."
        )
    remedy = f"Check the name; the working directory is {Path.cwd()}."
    with suppress(OSError, ValueError):
        if close := get_close_matches(path.name, [other.name for other in path.parent.iterdir()], n=1, cutoff=0.8):
            remedy = f"Did you mean {path.with_name(close[0])}?"
    raise InputError(f"There is no file or folder {name[:200]}. {remedy}")
