"""Results of self-paced reading and of the maze task from Ibex Farm and PCIbex.

They hold a hash of each reader's IP address, from which the address can be worked out. So this format claims every
source that has such hashes, and keeps the other formats from reading one.
"""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...corpus import Corpus
from ...io import as_text, blocks, is_text, limits, plain_suffix
from ...messages import InputError, listing, note, spell
from .. import dataviewer, measure_table, plain
from ..source import Format, Part, Reading, Source, visible
from ..table import Table
from .lines import HASH, HASH_NAME, RESULT, Line, Row, lines_in, rows_of_text, unescape
from .table import table_of
from .trials import readers_in

_WORKBOOKS = (".xlsx", ".xlsm")
_IN_FOLDERS = ("", ".csv", ".tsv", ".txt", ".rds", ".parquet", *_WORKBOOKS)
_HEAD_BYTES, _HEAD_ROWS = 2**16, 100
_HASH_COMMENT = re.compile(r"^\W*#.{0,20}MD5 hash of participant", re.MULTILINE)


def _head(part: Part) -> str:
    """The start of a part as lines of text, or nothing if it cannot be read. All that marks Ibex's results is ASCII."""
    if isinstance(part.content, tuple):
        return "\n".join(part.content[:_HEAD_ROWS])
    with suppress(InputError):
        if isinstance(part.content, Path) and is_text(part.content):
            start = next(blocks(part.content, _HEAD_BYTES), b"")
            return start.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", errors="ignore")
        # A Parquet file would be read whole, so its header must give a hint first.
        if not part.name.endswith(".parquet") or _hash_columns(part.header) or part.has_prefix("controller"):
            return "\n".join(",".join(row.cells) for row in _rows_of_table(part, _HEAD_ROWS))
    return ""


def _has_results(head: str) -> bool:
    """Whether these are Ibex's lines, as against a lab's own table that was made from them."""
    return bool(RESULT.search(head) or _HASH_COMMENT.search(head))


def _has_hashes(part: Part) -> bool:
    """Whether a part holds Ibex's results, or is a table with their column of hashes."""
    head = _head(part)
    if _has_results(head):
        return True
    with suppress(InputError):
        return bool(HASH.search(head) and _hash_columns(part.header))
    return False


def _is_own_table(part: Part) -> bool:
    """Whether a lab has made a table of its own from the results, which has the hashes but not Ibex's columns."""
    head = _head(part)
    if not _has_results(head):
        return _has_hashes(part)
    if _HASH_COMMENT.search(head) or re.search(r"(?i)PennController|new.?line|[,;\t]\W?(false|true)\b", head):
        return False
    with suppress(InputError):
        return bool(_hash_columns(part.header)) and part.has("word")
    return False


def _hash_columns(header: list[str]) -> list[str]:
    return [name for name in header if HASH_NAME.search(name) and len(name) < 50]


def _candidates(source: Source) -> list[Part]:
    """The source's parts. A folder's are found without asking for their headers, which Ibex's files lack."""
    if not source.folder:
        return source.parts
    files = [file for file in visible(source.folder) if file.is_file() and plain_suffix(file) in _IN_FOLDERS]
    return [source.part(file) for file in files]


def _is_tracked(part: Part) -> bool:
    with suppress(InputError):
        return dataviewer.is_fixation_report(part) or plain.is_fixations(part)
    return False


def _matches(source: Source) -> bool:
    """An eye-tracking study may have the results of a norming study in its folder."""
    if isinstance(source.given, Corpus):
        return False
    parts = _candidates(source)
    found = [part for part in parts if _has_hashes(part)]
    if not found or not source.folder:
        return bool(found)
    recorded = any(plain_suffix(file) == ".asc" for file in visible(source.folder))
    return not (recorded or source.saved_record() or any(_is_tracked(part) for part in parts if part not in found))


def is_results(given: Any) -> bool:
    """Whether a file or a data frame has Ibex's hashes, so that only this format may open it."""
    return _matches(Source(given, None, Reading(), {}, None, None, None))


def _read(source: Source) -> Corpus:
    _refuse_added_hashes(source)
    candidates = _candidates(source)
    parts = [part for part in candidates if _has_hashes(part)] or ([] if source.folder else candidates)
    if not parts:
        raise InputError(f"{source.path} holds no results of Ibex or PCIbex. Give the results file itself.")
    if all(map(_is_own_table, parts)):
        return _read_own_table(source, parts)
    label = listing([part.content for part in parts if part.name], limit=2) or "the table"
    addresses: dict[str, int] = {}
    lines = {part: _lines_of(source, part, addresses) for part in parts}
    for part in parts:
        if not lines[part] and not _has_results(_head(part)):
            raise InputError(
                f"{part.content if part.name else 'The table'} has no results as Ibex writes them, each of which "
                "starts with a time, a hash and a controller. Give only the files as they were downloaded."
            )
    every = [line for own in lines.values() for line in own]
    readers = readers_in(every, label)
    if not readers:
        kinds = dict.fromkeys(line.penn[0] if line.penn else line.controller for line in every)
        raise InputError(
            f"{label} has results of Ibex, but no reading times of words (it has: {listing(kinds, 10) or 'nothing'}). "
            "They come from DashedSentence in self-paced mode, or from Maze. In PCIbex, the controller needs .log()."
        )
    frame = table_of(readers, label, source.chosen)
    names = {"text": ("sentence",)}
    table = source.table([frame], parts, "measures", names)
    applied = {ours: theirs for ours, theirs in source.chosen.items() if ours not in ("reader_id", "text_id")}
    table = replace(table, chosen=applied)
    corpus = _corpus(source, table)
    assert corpus.measures is not None
    if not corpus.measures.duplicated(["reader_id", "text_id", "word_index"]).any():
        corpus = replace(corpus, measures=corpus.measures.drop(columns="trial_id"))
    return corpus


def _corpus(source: Source, table: Table) -> Corpus:
    readers = source.open_readers() if source.readers else None
    return measure_table.corpus_of_rows(source, table, [source.words] if source.words else [], readers)


def _lines_of(source: Source, part: Part, addresses: dict[str, int]) -> list[Line]:
    if isinstance(part.content, tuple):
        raise InputError("These texts are lines of Ibex's results. Give the name of the file instead.")
    if isinstance(part.content, Path) and is_text(part.content):
        return lines_in(rows_of_text(source.text(part.content)), str(part.content), addresses)
    return lines_in(_rows_of_table(part), str(part.content) if part.name else "The table", addresses, "row")


def _rows_of_table(part: Part, limit: int | None = None) -> Iterator[Row]:
    """A sheet's rows from the first, or a data frame's after its header, which is row 0."""
    if isinstance(part.content, Path) and plain_suffix(part.content) in _WORKBOOKS:
        frame = _sheet(part.content, part.source.options.sheet, limit)
    else:
        frame = part.content if isinstance(part.content, pd.DataFrame) else part.read("measures", [], None)
        yield Row(0, [str(name) for name in frame.columns])
    frame = frame.iloc[:limit]
    columns = [_as_cells(frame.iloc[:, place]) for place in range(frame.shape[1])]
    for number, cells in enumerate(zip(*columns, strict=True), 1):
        # A spreadsheet that expects semicolons puts a whole line into its first cell.
        yield Row(number, list(cells) if any(cells[3:]) else ";".join(filter(None, cells)).split(","))


def _as_cells(values: pd.Series) -> list[str]:
    return as_text(values.map(str, na_action="ignore") if values.dtype == object else values).fillna("").tolist()


def _sheet(path: Path, sheet: str | None, limit: int | None) -> pd.DataFrame:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.ALWAYS_UNPACKED_BYTES:
                raise ValueError("it is too large for results of Ibex")
        with pd.ExcelFile(path, engine="openpyxl") as book:
            numbered = int(sheet) - 1 if sheet and sheet.isdecimal() else 0
            name = sheet if sheet in book.sheet_names else numbered
            return book.parse(name, header=None, dtype=str, keep_default_na=False, nrows=limit)
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or .csv.") from error


def _read_own_table(source: Source, parts: list[Part]) -> Corpus:
    """A table of measures that a lab made from its results, and in which it left the hashes."""
    if any(map(_is_tracked, parts)):
        raise InputError(
            f"{source.path or 'The source'} has hashes of IP addresses, which must not reach an output. Delete the "
            f"column {_hash_columns(parts[0].header)[0]}."
        )
    table = source.open(parts, "measures", measure_table.NAMES)
    hashed = _hash_columns(list(table.frame))
    received = [name for name in table.frame if re.search(r"(?i)reception.?time|results.were.received", name)]
    readers = table.parts("reader_id")
    copies = [name for name in readers if as_text(table.frame[name]).isin(as_text(table.frame[hashed[0]])).any()]
    if not readers or copies or any(as_text(table.frame[name]).str.contains(HASH.pattern).any() for name in readers):
        numbers = as_text(pd.Series(table.groups([*readers, *hashed, *received]) + 1))
        chosen = {ours: theirs for ours, theirs in table.chosen.items() if ours != "reader_id"}
        table = replace(table.drop(readers), chosen=chosen).naming(reader_id=()).put("reader_id", numbers)
        note(f"{table.label}: the readers are numbered in their order, since their ids were hashes of IP addresses.")
    note(f"{table.label}: left out {listing(hashed)}, since it holds hashes of IP addresses.")
    table = table.drop(hashed)
    table.require("reader_id", "word")
    spelt = [name for name in table.frame if table.frame[name].dtype == "str"]
    unescaped = {name: table.frame[name].map(unescape, na_action="ignore") for name in spelt}
    table = table.with_frame(table.frame.assign(**unescaped))
    return _corpus(source, table)


def _refuse_added_hashes(source: Source) -> None:
    for option, part in (("words", source.words), ("reader_table", source.readers), ("item_table", source.items)):
        if part and _has_hashes(part):
            raise InputError(
                f"What {spell(option)} names has Ibex's hashes of IP addresses, which must not reach an output. "
                "Give Ibex's results as the source, or delete that column."
            )


def guarded(other: Format) -> Format:
    """Another format, which refuses Ibex's results, since it would carry their hashes into its tables and messages."""
    return replace(other, read=partial(_read_unless_hashed, other))


def _read_unless_hashed(other: Format, source: Source, **options: Any) -> Corpus:
    _refuse_added_hashes(source)
    if source.format and _matches(source):
        raise InputError(
            f"{source.path or 'The source'} has Ibex's hashes of IP addresses, which must not reach an output. "
            f"Leave out {spell('format', other.name)}."
        )
    return other.read(source, **options)


FORMAT = Format("ibex", _matches, _read)
