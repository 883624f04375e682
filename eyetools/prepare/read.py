"""`read_corpus`: from whatever the user has to a checked corpus."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..corpus import Corpus
from ..formats import FORMATS, Format, Reading, Source
from ..formats.plain import refuse_unread
from ..formats.table import parse_columns, use_column
from ..messages import InputError, collect_notes, note, require_choice, require_known, spell
from ..options import ENCODING, option, options_of, pick, takes_options
from .cleaning import Cleaning, apply_cleaning
from .lines import with_wrapped_lines
from .selection import Selection, apply_selection, with_items

_OWN_OPTIONS = [one.options for one in FORMATS.values() if one.options]


@takes_options(Reading, *_OWN_OPTIONS, Selection, Cleaning)
def read_corpus(
    source: Any,
    format: str | None = option(None, f"The source's format, if it is not detected: {', '.join(FORMATS)}.", "NAME"),
    columns: Any = option(
        None,
        "Which of your columns is which of ours, as in reader_id=subject or text_id=item+condition.",
        "OURS=THEIRS",
        repeat=True,
    ),
    words: Any = option(
        None, "The words for a table of fixations: an interest-area report, a table, or a text file.", "FILE"
    ),
    encoding: str | None = ENCODING,
    *,
    reader_table: Any = option(None, "A table with a row for each reader.", "FILE"),
    item_table: Any = option(None, "A table with a row for each text or item.", "FILE"),
    line_width: int | None = option(None, "Wrap texts whose lines are unknown at this many letters.", "N", kind=int),
    assign_lines: bool = option(False, "Put each fixation on a line by its x and y, correcting vertical drift."),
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
    require_known("option", options, options_of(read_corpus))
    selection, cleaning = Selection(**pick(Selection, options)), Cleaning(**pick(Cleaning, options))
    options |= {"format": format, "columns": columns, "words": words, "encoding": encoding, "line_width": line_width}
    options |= {"reader_table": reader_table, "item_table": item_table, "assign_lines": assign_lines}
    with collect_notes() as notes:
        corpus = with_assigned_lines(read_as_recorded(source, options), options)
        corpus = apply_cleaning(apply_selection(corpus, selection), cleaning)
    said = list(dict.fromkeys([*corpus.record.get("notes", []), *notes]))
    return replace(corpus, record=corpus.record | {"notes": said}) if said else corpus


def read_as_recorded(source: Any, options: dict[str, Any]) -> Corpus:
    """The first step of `read_corpus`, by its options: no line is assigned yet, no trial left out, nothing cleaned."""
    if options.get("format") is not None:
        require_choice(spell("format"), options["format"], FORMATS)
    opened = Source(
        source,
        options.get("format"),
        Reading(**pick(Reading, options)),
        parse_columns(options.get("columns")),
        options.get("words"),
        options.get("reader_table"),
        options.get("item_table"),
        places_later=bool(options.get("assign_lines")),
    )
    return with_wrapped_lines(_read(opened, options), options.get("line_width"))


def with_assigned_lines(corpus: Corpus, options: dict[str, Any]) -> Corpus:
    """The second step of `read_corpus`: each fixation is put on a line, if the options ask for it."""
    if not options.get("assign_lines"):
        return corpus
    from . import drift  # it loads scipy

    return drift.assign_lines(corpus, options.get("box_spaces"))


def _read(source: Source, options: dict[str, Any]) -> Corpus:
    """The corpus as its format gives it, with the table of items and the record of where it came from."""
    saved, format = source.saved_record(), _format_of(source)
    for name in (name for group in _OWN_OPTIONS if group is not format.options for name in pick(group, options)):
        if options[name] is not None:
            raise InputError(f"{spell(name)} does not apply to a source of the format {format.name}. Leave it out.")
    # A corpus is checked again, since its tables may have been edited. What was said of it before is not repeated.
    with collect_notes(quiet=source.exact) as notes:
        corpus = format.read(source, **pick(format.options, options) if format.options else {})
    for message in notes if source.exact else ():
        if not any(said.endswith(message.partition(": ")[2] or message) for said in saved.get("notes", ())):
            note(message)
    if source.items:
        items = source.open([source.items], "items", {})
        corpus = with_items(corpus, items.frame, items.label)
    source.check_all_used()
    _note_needless(source, corpus)
    tables = isinstance(source.given, pd.DataFrame | Mapping | Corpus)
    name = str(source.path or ("a data frame" if tables else "a list of texts"))
    record = {"source": name, "format": format.name, "simulated": False, "cleaning": []}
    record |= ({"columns": source.chosen} if source.chosen else {}) | saved | corpus.record
    earlier = source.given.files if isinstance(source.given, Corpus) else ()
    return replace(corpus, record=record, files=(*earlier, *source.files))


def _format_of(source: Source) -> Format:
    if source.format is not None:
        return FORMATS[source.format]
    found = next(one for one in FORMATS.values() if one.matches(source))
    if found.name in ("text", "folder", "table"):
        refuse_unread(source)
    return found


def _note_needless(source: Source, corpus: Corpus) -> None:
    """Say which of the options given had nothing to act on."""
    options, tables = source.options, (corpus.words, corpus.readings, corpus.readers)
    held = {name.removesuffix("_eyetools") for table in tables if table is not None for name in table}
    held |= {"text", *(("trial_id", "eye") if corpus.readings is not None else ())}
    needless = [use_column(ours, theirs[0]) for ours, theirs in source.chosen.items() if ours not in held]
    needless += [
        spell(n) for n in ("eye", "index_zero", "box_spaces") if getattr(options, n) and n not in corpus.record
    ]
    needless += [spell("sheet")] * (options.sheet is not None and not source.workbooks)
    needless += [spell("decimal")] * (options.decimal is not None and not source.headers)
    needless += [spell("encoding")] * (options.encoding is not None and not source.files)
    needless += [spell("check_labels", False)] * (not options.check_labels and corpus.fixations is None)
    for name in needless:
        note(f"{name} has no effect on this source.")
