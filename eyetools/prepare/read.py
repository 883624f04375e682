"""`read_corpus`: from whatever the user has to a checked corpus."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..corpus import Corpus
from ..formats import FORMATS, Format, Reading, Source
from ..formats.asc import Messages
from ..formats.da1 import RegionFile
from ..formats.plain import refuse_unread
from ..formats.source import CorpusSource, GivenPart, TableSource
from ..formats.table import parse_columns, use_column
from ..messages import InputError, collect_notes, listing, note, note_unless_known, require_choice, spell
from ..options import ENCODING, Pairs, as_keywords, changed_options, option, option_group, parse_options, takes_options
from .cleaning import Cleaning, apply_cleaning
from .items import with_items
from .lines import with_wrapped_lines
from .selection import Selection, apply_selection
from .trial_table import with_trials

# These can be given to `read_corpus` by position, so its signature names them as well.
_FORMAT = option(None, f"The source's format, if it is not detected: {', '.join(FORMATS)}.", "NAME")
_COLUMNS = option(
    None,
    "Which of your columns is which of ours, as in reader_id=subject or text_id=item+condition.",
    "OURS=THEIRS",
    repeat=True,
)
_WORDS = option(None, "The words for a table of fixations: an interest-area report, a table, or a text file.", "FILE")


@option_group
class CorpusOptions:
    """Every option of `read_corpus`."""

    format: str | None = _FORMAT
    columns: Pairs = _COLUMNS
    words: GivenPart | None = _WORDS
    reader_table: TableSource | None = option(None, "A table with a row for each reader.", "FILE")
    item_table: TableSource | None = option(None, "A table with a row for each text or item.", "FILE")
    trial_table: TableSource | None = option(None, "A table with a row for each reader and item.", "FILE")
    line_width: int | None = option(None, "Wrap texts whose lines are unknown at this many letters.", "N", kind=int)
    assign_lines: bool = option(False, "Put each fixation on a line by its x and y, correcting vertical drift.")
    reading: Reading = Reading()
    asc: Messages = Messages()
    da1: RegionFile = RegionFile()
    selection: Selection = Selection()
    cleaning: Cleaning = Cleaning()

    @property
    def format_groups(self) -> list[object]:
        """The groups of options that only one format has."""
        return [self.asc, self.da1]


@takes_options(CorpusOptions)
def read_corpus(
    source: CorpusSource,
    format: str | None = _FORMAT,
    columns: Pairs = _COLUMNS,
    words: GivenPart | None = _WORDS,
    encoding: str | None = ENCODING,
    **options: Any,
) -> Corpus:
    """Read texts, or a corpus with fixations, and check it. No fixation is removed without a note.

    Parameters
    ----------
    source : path, list of str, DataFrame, dict or Corpus
        A file or folder, texts, a table, or the tables `words`, `fixations` and `readers` by name.
        docs/formats.md describes each format.

    Returns
    -------
    Corpus
        The tables of words, fixations and readers, with a record of what was done to them.

    Examples
    --------
    >>> read_corpus(["Owls hunt.", "Rain fell."]).words["word"].tolist()
    ['Owls', 'hunt.', 'Rain', 'fell.']
    """
    keywords = {"format": format, "columns": columns, "words": words, "encoding": encoding, **options}
    return prepare_corpus(source, parse_options(keywords, CorpusOptions))


def prepare_corpus(source: CorpusSource, options: CorpusOptions) -> Corpus:
    """`read_corpus`, for a caller that has parsed its options."""
    with collect_notes() as notes:
        corpus = read_as_recorded(source, options)
        corpus = with_assigned_lines(corpus, options)
        corpus = apply_selection(corpus, options.selection)
        corpus = apply_cleaning(corpus, options.cleaning)
    all_notes = list(dict.fromkeys([*corpus.record.get("notes", []), *notes]))
    if not all_notes:
        return corpus
    return replace(corpus, record=corpus.record | {"notes": all_notes})


def read_as_recorded(source: CorpusSource, options: CorpusOptions) -> Corpus:
    """The first step of `prepare_corpus`. No line is assigned yet, no trial is left out, and nothing is cleaned."""
    if options.format is not None:
        require_choice(spell("format"), options.format, FORMATS)
    opened = Source(
        source,
        options.format,
        options.reading,
        parse_columns(options.columns),
        options.words,
        options.reader_table,
        options.item_table,
        trials=options.trial_table,
        places_later=bool(options.assign_lines),
    )
    corpus = _read(opened, options)
    if not corpus.has_words:
        _note_cleaning_by_words(options.cleaning)
    return with_wrapped_lines(corpus, options.line_width)


def _note_cleaning_by_words(cleaning: Cleaning) -> None:
    names = [name for name in ("clean", "start_within") if getattr(cleaning, name)]
    if names:
        note(
            f"The source has no words, so a whole region counts as one for {listing(map(spell, names))}. "
            f"Add the sentences with {spell('words')}."
        )


def with_assigned_lines(corpus: Corpus, options: CorpusOptions) -> Corpus:
    """The second step of `prepare_corpus`: each fixation is put on a line, if the options ask for it."""
    if not options.assign_lines:
        return corpus
    from . import drift  # it loads scipy

    return drift.assign_lines(corpus, options.reading.box_spaces)


def _keywords_for(format: Format, options: CorpusOptions) -> dict[str, Any]:
    """The options that this format alone has. One that was given for another format is refused."""
    keywords = {}
    for group in options.format_groups:
        if type(group) is format.options:
            keywords = as_keywords(group)
            continue
        given = list(changed_options(group))
        if given:
            raise InputError(f"{spell(given[0])} does not apply to a source of the format {format.name}. Leave it out.")
    return keywords


def _read(source: Source, options: CorpusOptions) -> Corpus:
    """The corpus as its format gives it, with the tables of items and trials, and the record of where it came from."""
    saved_record = source.saved_record()
    format = _format_of(source, options)
    keywords = _keywords_for(format, options)
    if source.exact:
        # A corpus is checked again, since its tables may have been edited. Only new findings are worth a note.
        with collect_notes(quiet=True) as notes:
            corpus = format.read(source, **keywords)
        note_unless_known(notes, saved_record.get("notes", []))
    else:
        corpus = format.read(source, **keywords)
    if source.items:
        items = source.open([source.items], "items", {})
        corpus = with_items(corpus, items.frame, items.label)
    if source.trials:
        trials = source.open([source.trials], "trials", {})
        aliases = {**saved_record.get("columns", {}), **source.chosen}
        corpus = with_trials(corpus, trials.frame, trials.label, aliases)
    source.check_all_used()
    for name in _needless_options(source, corpus):
        note(f"{name} has no effect on this source.")

    record = {"source": _source_name(source), "format": format.name, "simulated": False, "cleaning": []}
    if source.chosen:
        record["columns"] = source.chosen
    record.update(saved_record)
    record.update(corpus.record)
    earlier_files = source.given.files if isinstance(source.given, Corpus) else ()
    return replace(corpus, record=record, files=(*earlier_files, *source.files))


def _format_of(source: Source, options: CorpusOptions) -> Format:
    if source.format is not None:
        return FORMATS[source.format]
    # A folder may hold DA1 files beside the ASC files that they came from. An option of one format then decides.
    given = [type(group) for group in options.format_groups if changed_options(group)]
    formats = sorted(FORMATS.values(), key=lambda format: format.options not in given)
    detected = next(format for format in formats if format.matches(source))
    if detected.name in ("text", "folder", "table"):
        refuse_unread(source)
    return detected


def _source_name(source: Source) -> str:
    if source.path:
        return str(source.path)
    if isinstance(source.given, pd.DataFrame | Mapping | Corpus):
        return "a data frame"
    return "a list of texts"


def _needless_options(source: Source, corpus: Corpus) -> list[str]:
    """The options that were given, but had nothing to act on."""
    used_columns = _used_columns(corpus)
    needless = [use_column(ours, theirs[0]) for ours, theirs in source.chosen.items() if ours not in used_columns]
    reading = source.options
    # A format records each of these three when it uses it.
    if reading.eye and "eye" not in corpus.record:
        needless.append(spell("eye"))
    if reading.index_zero and "index_zero" not in corpus.record:
        needless.append(spell("index_zero"))
    if reading.box_spaces and "box_spaces" not in corpus.record:
        needless.append(spell("box_spaces"))
    if reading.sheet is not None and not source.workbooks:
        needless.append(spell("sheet"))
    if reading.decimal is not None and not source.headers:
        needless.append(spell("decimal"))
    if reading.encoding is not None and not source.files:
        needless.append(spell("encoding"))
    if not reading.check_labels and corpus.fixations is None:
        needless.append(spell("check_labels", False))
    return needless


def _used_columns(corpus: Corpus) -> set[str]:
    """Our names for the corpus's columns, and for those that reading uses without keeping them."""
    names = {"text"}
    if corpus.readings is not None:
        names.update(["trial_id", "eye"])
    for table in (corpus.words, corpus.readings, corpus.readers):
        if table is not None:
            names.update(name.removesuffix("_eyetools") for name in table)
    return names
