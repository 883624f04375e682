"""Plain texts, and plain tables: alone, in a folder, or as data frames."""

from ..corpus import Corpus
from ..messages import InputError, listing, spell
from . import trackers
from .assemble import assemble
from .fixations import one_eye, shape_values
from .given import visible
from .parts import Part
from .positions import with_fixated_positions
from .source import Format, Source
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
    return not (part.is_prose or is_fixations(part)) and part.head().has_any("word", "text")


def _is_readers(part: Part) -> bool:
    return not (part.is_prose or is_fixations(part) or is_words(part)) and part.head().has("reader_id")


def refuse_unread(source: Source) -> None:
    """Name a tracker's file that eyetools does not read, and say what to do. Beside fixations, it is passed over."""
    if not any(map(is_fixations, source.parts)):
        files = visible(source.folder) if source.folder else []
        for file in files:
            if export := trackers.by_suffix(file):
                raise export.refusal(file)
        for part in source.parts:
            if part.role != "readers":
                part.refuse_export()


def _is_text(source: Source) -> bool:
    # With words and named columns, the user means a table of fixations, however unknown its header is.
    is_meant_as_table = source.words and source.chosen
    return bool(source.lone and source.lone.is_prose and not is_meant_as_table)


def _read_text(source: Source) -> Corpus:
    if not source.lone or not (source.path or source.lone.is_prose):
        raise InputError(f"{spell('format', 'text')} reads a text file or a list of texts, and the source is neither.")
    if source.words:
        raise InputError(f"{spell('words')} goes with a table of fixations, and the source is none. Leave it out.")
    texts = open_words(source, [source.lone], as_prose=source.format == "text")
    return assemble(source, texts, None, source.open_readers())


def _read_tables(source: Source) -> Corpus:
    if source.format:  # a source whose format was detected has been through this already
        refuse_unread(source)
    fixation_parts, word_parts = _find_tables(source)
    readers = source.open_readers(_is_readers if source.folder else None)
    words = open_words(source, word_parts) if word_parts else None
    if words and not fixation_parts:
        return assemble(source, words, None, readers)
    fixations = with_fixated_positions(source.open(fixation_parts, "fixations"), words)
    if not words:
        return _with_words_from_fixations(source, fixations, readers)
    if _repeats_for_readers(words):
        return _with_words_of_each_reader(source, words, fixations, readers)
    return assemble(source, words, fixations, readers)


def _find_tables(source: Source) -> tuple[list[Part], list[Part]]:
    """The parts with fixations, and those with words. A lone table of neither kind is whichever is lacking."""
    fixation_parts = source.find("fixations", is_fixations)
    word_parts = source.find("words", is_words)
    if source.lone and not fixation_parts:
        if source.words:
            fixation_parts = [source.lone]
        else:
            word_parts = [source.lone]
    if not (fixation_parts or word_parts):
        found = listing(file.name for file in visible(source.folder)) if source.folder else ""
        raise InputError(
            f"{source.path or 'The source'} holds no corpus that eyetools knows (it has: {found or 'no words'}). "
            "A corpus folder has words.csv and fixations.csv, or Data Viewer's reports. Otherwise name the file itself."
        )
    return fixation_parts, word_parts


def _repeats_for_readers(words: Table) -> bool:
    """Whether the words come again for each reader, as they do where the readers' layouts differ."""
    if not words.has("reader_id", "text_id", "word"):
        return False
    return bool(words.column("reader_id").groupby(words.column("text_id")).nunique().max() > 1)


def _with_words_from_fixations(source: Source, fixations: Table, readers: Table | None) -> Corpus:
    """A corpus from fixations that carry their trial's whole text in a column."""
    if not fixations.has("text"):
        raise InputError(
            f"{fixations.label} holds fixations, but not the words that were skipped. Add the words or texts with "
            f"{spell('words')} (in a corpus folder, as words.csv), or name a column that holds the whole text with "
            f"{use_column('text')}."
        )
    has_trials = fixations.has("trial_id")
    fixations = shape_values(one_eye(fixations, source.options.eye))
    if has_trials:
        fixations = fixations.put_ids("trial_id", keep_source=True)
    else:  # a reader's rows on one text are one trial
        texts = fixations.groups(fixations.all_parts("text_id", "text"))
        fixations = fixations.put("trial_id", (texts + 1).astype("str"))
    areas, fixations = sentence_areas(fixations, source.options.region_marker)
    return assemble_trials(source, areas, fixations, readers, keep_trial_id=has_trials)


def _with_words_of_each_reader(source: Source, words: Table, fixations: Table, readers: Table | None) -> Corpus:
    """A corpus from fixations, and words that come again for each reader."""
    has_trials = fixations.has("trial_id")
    both_have_trials = has_trials and words.has("trial_id")
    fixations = _with_trial_id(shape_values(one_eye(fixations, source.options.eye)), both_have_trials)
    areas = _with_trial_id(words.put_ids("reader_id"), both_have_trials)
    return assemble_trials(source, areas, fixations, readers, keep_trial_id=has_trials)


def _with_trial_id(table: Table, from_its_column: bool) -> Table:
    """The table with `trial_id`. Without a column of trials, a reader's rows on one text are one trial."""
    if from_its_column:
        return table.put_ids("trial_id", keep_source=True)
    return table.put("trial_id", table.put_ids("text_id").frame["text_id"], keep_source=True)


TEXT = Format("text", _is_text, _read_text)
FOLDER = Format("folder", lambda source: source.folder is not None, _read_tables)
TABLE = Format("table", lambda source: True, _read_tables)
