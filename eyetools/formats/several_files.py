"""One table from several files with the same columns, such as a report for each reader."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from ..io import as_text, find_name, fold
from ..messages import collect_notes, note
from .parts import Part
from .table import Table, use_column


def are_one_table(parts: Sequence[Part], role: str) -> bool:
    """Whether several files can be stacked. Words and readers come in one file, and so do copies in two formats."""
    headers = {frozenset(map(fold, part.header)) for part in parts}
    stems = {part.name.partition(".")[0] for part in parts}
    return role not in ("words", "readers") and len(headers) == 1 and len(stems) > 1


def read_alike(
    parts: Sequence[Part], role: str, text: Sequence[str], keep: Callable[[str], bool] | None
) -> list[pd.DataFrame]:
    """Each part's rows. A column that is text in one file keeps its spelling in all, or TRUE would be True in some."""
    frames = [part.read(role, text, keep) for part in parts]
    if len(frames) == 1:
        return frames
    text_anywhere = _text_columns(frames)
    for number, frame in enumerate(frames):
        own_names = {find_name(frame.columns, name) for name in text_anywhere}
        typed = [name for name in frame if name in own_names and frame[name].dtype != "str"]
        if frame[typed].notna().any(axis=None):
            with collect_notes(quiet=True):
                frames[number] = parts[number].read(role, [*text, *typed], keep)
    return frames


def _text_columns(frames: Sequence[pd.DataFrame]) -> set[str]:
    """The columns that are text in any of the frames."""
    return {name for frame in frames for name in frame if frame[name].dtype == "str"}


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames' rows together. A column may be numbers in one and text in another, or have its name in capitals."""
    if len(frames) == 1:
        return frames[0]
    first_names = frames[0].columns
    renamed = [frame.rename(columns=lambda name: find_name(first_names, name) or name) for frame in frames]
    text_anywhere = _text_columns(renamed)
    alike = []
    for frame in renamed:
        as_texts = {name: as_text(frame[name]) for name in frame if name in text_anywhere}
        alike.append(frame.assign(**as_texts))
    return pd.concat(alike, ignore_index=True).copy()


def with_a_reader_each(
    frames: list[pd.DataFrame], parts: Sequence[Part], head: Table, folder: Path | None
) -> list[pd.DataFrame]:
    """Name each file's reader after the file, if the readers' id was evidently never set.

    That is so where all files have the same id, and the same texts come again from file to file.
    """
    if len(frames) < 2 or "reader_id" in head.chosen or not head.has("reader_id"):
        return frames
    tables = [head.with_frame(frame) for frame in frames]
    readers: set[str] = set()
    for table in tables:
        readers.update(as_text(table.column("reader_id")).dropna().unique())
    if len(readers) != 1 or not _texts_come_again(tables):
        return frames
    note(
        f"Every file in {folder} has the reader {min(readers)}, so each file is taken as a reader of its own. "
        f"If one person read them all, say {use_column('reader_id', head.parts('reader_id')[0])}."
    )
    named = []
    for frame, part in zip(frames, parts, strict=True):
        column = find_name(frame.columns, "reader_id") or "reader_id"
        stem = part.name.removesuffix(".gz").rpartition(".")[0] or part.name
        named.append(frame.assign(**{column: stem}))
    return named


def _texts_come_again(tables: list[Table]) -> bool:
    """Whether at least half of the texts outside the largest file are repeats. They may be, if no column names them."""
    column = tables[0].first_of("text_id", "text", "word")
    if column is None:
        return True
    texts = [set(as_text(table.column(column))) for table in tables]
    in_largest_file = max(map(len, texts))
    in_other_files = sum(map(len, texts)) - in_largest_file
    new_in_other_files = len(set.union(*texts)) - in_largest_file
    return new_in_other_files <= in_other_files / 2
