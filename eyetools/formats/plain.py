"""Plain texts, and plain tables: alone, in a folder, or as data frames."""

import re

from ..corpus import Corpus
from ..messages import InputError, listing, spell
from . import trackers
from .assemble import assemble
from .fixations import one_eye, shape_values
from .positions import with_fixated_positions
from .source import Format, Part, Source, visible
from .table import Table, use_column
from .trials import assemble_trials, sentence_areas
from .words import open_words


def is_fixations(part: Part) -> bool:
    """Whether a table's columns are those of fixations."""
    head = part.head()
    if part.is_prose or part.unusable_export:
        return False
    return head.has("fixation_index") or head.has("duration", "reader_id") or head.has("duration", "x")


def is_words(part: Part) -> bool:
    """Whether a table's columns are those of words or texts."""
    return not (part.is_prose or is_fixations(part)) and (part.head().has("word") or part.head().has("text"))


def _is_readers(part: Part) -> bool:
    return not (part.is_prose or is_fixations(part) or is_words(part)) and part.head().has("reader_id")


def refuse_unread(source: Source) -> None:
    """Name a tracker's file that eyetools does not read, and say what to do."""
    if not any(map(is_fixations, source.parts)):
        for file in visible(source.folder) if source.folder else ():
            if export := trackers.by_suffix(file):
                raise export.refusal(file)
        for part in source.parts:
            if part.role != "readers":
                part.refuse_export()
    # A line of DA1 is a trial: its order, condition, item, time, button and so on, and then four numbers a fixation.
    if source.lone and re.fullmatch(r"(-?\d+\s+){10,}", " ".join(source.lone.header) + " "):
        raise trackers.DA1.refusal(source.path)


def _is_text(source: Source) -> bool:
    return bool(source.lone and source.lone.is_prose and not (source.words and source.chosen))


def _read_text(source: Source) -> Corpus:
    if not source.lone or not (source.path or source.lone.is_prose):
        raise InputError(f"{spell('format', 'text')} reads a text file or a list of texts, and the source is neither.")
    if source.words:
        raise InputError(f"{spell('words')} goes with a table of fixations, and the source is none. Leave it out.")
    return assemble(source, open_words(source, [source.lone], source.format == "text"), None, source.open_readers())


def _read_tables(source: Source) -> Corpus:
    refuse_unread(source)
    lone = [source.lone] if source.lone else []
    reports = source.find("fixations", is_fixations) or (lone if source.words else [])
    word_parts = source.find("words", is_words) or ([] if reports else lone)
    if not (reports or word_parts):
        found = listing(file.name for file in visible(source.folder)) if source.folder else ""
        raise InputError(
            f"{source.path or 'The source'} holds no corpus that eyetools knows (it has: {found or 'no words'}). "
            "A corpus folder has words.csv and fixations.csv, or Data Viewer's reports. Otherwise name the file itself."
        )
    readers = source.open_readers(_is_readers if source.folder else None)
    words = open_words(source, word_parts) if word_parts else None
    fixations = with_fixated_positions(source.open(reports, "fixations"), words) if reports else None
    if words and not (fixations and _repeats_for_readers(words)):
        return assemble(source, words, fixations, readers)
    assert fixations
    if not words and not fixations.has("text"):
        raise InputError(
            f"{fixations.label} holds fixations, but not the words that were skipped. Add the words or texts with "
            f"{spell('words')} (in a corpus folder, as words.csv), or name a column that holds the whole text with "
            f"{use_column('text')}."
        )
    keep_trial_id = fixations.has("trial_id")
    by_trial = keep_trial_id and (not words or words.has("trial_id"))
    fixations = _with_trial_id(shape_values(one_eye(fixations, source.options.eye)), by_trial, by_words=not words)
    if words:
        areas = _with_trial_id(words.put_ids("reader_id"), by_trial, by_words=False)
    else:
        areas, fixations = sentence_areas(fixations, source.options.region_marker)
    return assemble_trials(source, areas, fixations, readers, keep_trial_id=keep_trial_id)


def _repeats_for_readers(words: Table) -> bool:
    """Whether the words come again for each reader, as they do where the readers' layouts differ."""
    if not words.has("reader_id", "text_id", "word"):
        return False
    return bool(words.column("reader_id").groupby(words.column("text_id")).nunique().max() > 1)


def _with_trial_id(table: Table, by_trial: bool, by_words: bool) -> Table:
    """Without a column of trials, a reader's rows on one text are one trial."""
    if by_trial:
        return table.put_ids("trial_id", keep_source=True)
    if not by_words:
        return table.put("trial_id", table.put_ids("text_id").frame["text_id"], keep_source=True)
    keys = [name for ours in ("text_id", "text") for name in table.parts(ours)]
    return table.put("trial_id", (table.groups(keys) + 1).astype("str"))


TEXT = Format("text", _is_text, _read_text)
FOLDER = Format("folder", lambda source: source.folder is not None, _read_tables)
TABLE = Format("table", lambda source: True, _read_tables)
