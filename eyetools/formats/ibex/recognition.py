"""Which sources have Ibex's hashes of IP addresses, and keeping the other formats from reading those."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...corpus import Corpus
from ...io import is_text, plain_suffix
from ...io.files import first_bytes
from ...io.ip_hashes import ANY_CASE_HASH, hash_columns, hints_at_hashes, is_hash_name
from ...messages import InputError, collect_notes, spell
from ..dataviewer_reports import is_fixation_report
from ..given import visible
from ..parts import Part
from ..plain import is_fixations
from ..reading import Reading
from ..source import WORKBOOKS, Format, Source
from .rows import RESULT, rows_of_table

_IN_FOLDERS = ("", ".csv", ".tsv", ".txt", ".rds", ".parquet", *WORKBOOKS)
_HEAD_BYTES = 2**16
_HEAD_ROWS = 100
_HASH_COMMENT = re.compile(r"^\W*#.{0,20}MD5 hash of participant", re.MULTILINE)
# A lab's own table seldom keeps the controller of PCIbex, or the column that says whether a word begins a new line.
_SIGN_OF_WHOLE_LINES = re.compile(r"(?i)PennController|new.?line|[,;\t]\W?(false|true)\b")


def head_of(part: Part) -> str:
    """The start of a part as lines of text, or nothing if it cannot be read. All that marks Ibex's results is ASCII."""
    if isinstance(part.content, tuple):
        return "\n".join(part.content[:_HEAD_ROWS])
    with suppress(InputError):
        if isinstance(part.content, Path) and is_text(part.content):
            start = first_bytes(part.content, _HEAD_BYTES)
            return start.replace(b"\0", b"").replace(b"\r", b"\n").decode("ascii", errors="ignore")
        # A Parquet file would be read whole, so its header must give a hint first.
        if not part.name.endswith(".parquet") or any(map(is_hash_name, part.header)) or part.has_prefix("controller"):
            return "\n".join(",".join(row.cells) for row in rows_of_table(part, _HEAD_ROWS))
    return ""


def has_results(head: str) -> bool:
    """Whether these are Ibex's lines, as against a lab's own table that was made from them."""
    return bool(RESULT.search(head) or _HASH_COMMENT.search(head))


def has_hashes(part: Part) -> bool:
    """Whether a part holds Ibex's results, or is a table with their column of hashes."""
    head = head_of(part)
    return has_results(head) or bool(hash_columns_of(part, head))


def is_own_table(part: Part) -> bool:
    """Whether a lab has made a table of its own from the results, which has the hashes but not Ibex's columns."""
    head = head_of(part)
    if not has_results(head):
        return bool(hash_columns_of(part, head))
    if _HASH_COMMENT.search(head) or _SIGN_OF_WHOLE_LINES.search(head):
        return False
    return bool(hash_columns_of(part, head)) and part.has("word")


def hash_columns_of(part: Part, head: str) -> list[str]:
    """The columns that hold hashes, if the part is a table with a header. `head` is its start, from `head_of`."""
    if not re.search(ANY_CASE_HASH, head):
        return []
    with suppress(InputError), collect_notes(quiet=True):
        if hints_at_hashes(part.header, head):
            return hash_columns(part.read("measures", [], None))
    return []


def candidate_parts(source: Source) -> list[Part]:
    """The source's parts. A folder's are found without asking for their headers, which Ibex's files lack."""
    if not source.folder:
        return source.parts
    files = [file for file in visible(source.folder) if file.is_file() and plain_suffix(file) in _IN_FOLDERS]
    return [source.part(file) for file in files]


def has_fixations(part: Part) -> bool:
    with suppress(InputError):
        return is_fixation_report(part) or is_fixations(part)
    return False


def matches(source: Source) -> bool:
    """Whether the source has Ibex's hashes. An eye-tracking study may have a norming study in its folder."""
    if isinstance(source.given, Corpus):
        return False
    parts = candidate_parts(source)
    found = [part for part in parts if has_hashes(part)]
    if not found or not source.folder:
        return bool(found)
    has_recordings = any(plain_suffix(file) == ".asc" for file in visible(source.folder))
    if has_recordings or source.saved_record():
        return False
    return not any(has_fixations(part) for part in parts if part not in found)


def is_results(given: object) -> bool:
    """Whether a file or a data frame has Ibex's hashes, so that only this format may open it."""
    return matches(Source(given, None, Reading(), {}, None, None, None))


def refuse_added_hashes(source: Source) -> None:
    added = {
        "words": source.words,
        "reader_table": source.readers,
        "item_table": source.items,
        "trial_table": source.trials,
    }
    for option, part in added.items():
        if part and has_hashes(part):
            raise InputError(
                f"What {spell(option)} names has Ibex's hashes of IP addresses, which must not reach an output. "
                "Give Ibex's results as the source, or delete that column."
            )


def guarded(other: Format) -> Format:
    """Another format, which refuses Ibex's results, since it would carry their hashes into its tables and messages."""
    return replace(other, read=partial(_read_unless_hashed, other))


def _read_unless_hashed(other: Format, source: Source, **options: object) -> Corpus:
    refuse_added_hashes(source)
    if source.format and matches(source):
        raise InputError(
            f"{source.path or 'The source'} has Ibex's hashes of IP addresses, which must not reach an output. "
            f"Leave out {spell('format', other.name)}."
        )
    return other.read(source, **options)
