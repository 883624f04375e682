"""EyeLink Data Viewer's fixation and interest-area reports, and the corpora published as such: CELER and OneStop.

The words come from the interest-area reports, from a table of words or texts, or from a variable of the fixation
report that holds each trial's text.
"""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from ..corpus import Corpus
from ..io import as_text, find_column
from ..messages import InputError, note, spell
from . import letters
from .assemble import assemble
from .dataviewer_fixations import fixated_edges, sentence_column, shape_report, with_landings_in
from .dataviewer_reports import (
    CELER_DIALECT,
    FIXATED_AREA,
    ONESTOP_DIALECT,
    PLAIN_DIALECT,
    ReportDialect,
    candidate_reports,
    dialect_of,
    is_area_report,
    is_fixation_report,
    open_areas,
    open_fixations,
    with_trial_keys,
)
from .fixated_letters import areas_of_texts
from .parts import Part
from .plain import is_fixations, is_words
from .source import Format, Source
from .table import Table, use_column
from .trials import assemble_trials, sentence_areas
from .word_lines import with_lines_of_fixations
from .words import open_words, shape_words


@dataclass(frozen=True)
class ReportTables:
    """The tables of a study. It has `areas` or `words` or neither, but never both.

    Attributes
    ----------
    areas, words
        The interest areas of every trial, or a table that has each text once.
    by_letter
        Whether the areas are letters, which are to be joined into words.
    texts
        For areas that are single characters, the words of the texts, if they are known.
    """

    fixations: Table | None
    areas: Table | None
    words: Table | None
    by_letter: bool
    texts: Table | None


def _read(source: Source, dialect: ReportDialect) -> Corpus:
    tables = _open_tables(source, dialect)
    readers = _open_readers(source, dialect)
    if tables.words and not tables.fixations:
        return assemble(source, tables.words, None, readers, **dialect.record)
    if not (tables.fixations or tables.areas):
        raise InputError(f"{source.path or 'The source'} holds no fixation report and no interest-area report.")
    tables = _with_letters_texts(_with_trial_keys(source, tables))
    if tables.areas and not tables.fixations:
        note(
            f"{tables.areas.label} is an interest-area report, which gives the texts only. "
            "Fixations need the other report."
        )
        return assemble_trials(source, tables.areas, None, readers, texts=tables.texts, **dialect.record)
    return _corpus_with_fixations(source, tables, readers, dialect)


def _find_reports(source: Source) -> tuple[list[Part], list[Part]]:
    """The fixation reports and the interest-area reports."""
    parts = candidate_reports(source)
    fixation_reports = list(filter(is_fixation_report, parts)) or source.find("fixations", is_fixations)
    if source.words and is_area_report(source.words):
        area_reports = [source.words]
    else:
        area_reports = list(filter(is_area_report, parts))
    if not fixation_reports and source.lone and source.lone not in area_reports:
        fixation_reports = [source.lone]
    return fixation_reports, area_reports


def _open_tables(source: Source, dialect: ReportDialect) -> ReportTables:
    """Open the reports, and decide where the words come from."""
    fixation_reports, area_reports = _find_reports(source)
    word_parts = [part for part in source.find("words", is_words) if part not in (*fixation_reports, *area_reports)]
    fixations = open_fixations(source, fixation_reports, dialect) if fixation_reports else None
    areas = open_areas(source, area_reports, dialect) if area_reports else None
    labels = _area_labels(areas, fixations)
    are_characters = letters.are_single(labels)

    # A table of words that merely lies beside the area reports is passed over, unless their letters need it.
    words = texts = None
    if word_parts and (source.words or are_characters or not areas):
        words = open_words(source, word_parts)
    if words and are_characters:
        texts = shape_words(words, source.options.region_marker)[0].with_facts(given=True)
    if letters.are_letters(labels, texts):
        return ReportTables(fixations, areas, words=None, by_letter=True, texts=texts)

    if areas and words and not fixations:
        raise InputError(f"{spell('words')} goes with fixations, and {areas.label} has none. Leave it out.")
    if areas and not words and not areas.has("reader_id"):  # the report was cut down to one copy of each text
        words = areas
    return ReportTables(fixations, None if words else areas, words, by_letter=False, texts=texts)


def _area_labels(areas: Table | None, fixations: Table | None) -> pd.Series:
    """The labels of the areas or, without those, of the fixated ones."""
    for table in (areas, fixations):
        if table and table.has("word"):
            on_text = table.column("word_index").notna() if table.has("word_index") else table.column("word") != "."
            return as_text(table.column("word"))[on_text].dropna()
    return pd.Series([])


def _open_readers(source: Source, dialect: ReportDialect) -> Table | None:
    """The table of readers. CELER's download has it in a folder beside the reports'."""
    readers = source.open_readers()
    if readers or dialect is not CELER_DIALECT or not source.path:
        return readers
    folder = (source.folder or source.path.parent).absolute()
    for place in (folder, folder / "participant_metadata", folder.parent, folder.parent / "participant_metadata"):
        if (place / "metadata.tsv").exists():
            return source.open([source.part(place / "metadata.tsv")], "readers", {"reader_id": ("List",)})
    return None


def _with_trial_keys(source: Source, tables: ReportTables) -> ReportTables:
    keyed = with_trial_keys(source, [table for table in (tables.fixations, tables.areas) if table])
    fixations = keyed[0] if tables.fixations else None
    areas = keyed[-1] if tables.areas else None
    return replace(tables, fixations=fixations, areas=areas)


def _with_letters_texts(tables: ReportTables) -> ReportTables:
    """If letters are to be joined and the user gave no words, take them from a variable that holds the texts."""
    if not tables.by_letter or tables.texts:
        return tables
    for report in (tables.fixations, tables.areas):
        if report and report.has("text"):
            sentences = as_text(report.column("text")).dropna().drop_duplicates()
            texts, _ = shape_words(Table(pd.DataFrame({"text": sentences.array}), f"the column {sentences.name}"))
            return replace(tables, texts=texts)
    return tables


def _corpus_with_fixations(
    source: Source, tables: ReportTables, readers: Table | None, dialect: ReportDialect
) -> Corpus:
    assert tables.fixations
    fixations, areas = tables.fixations, tables.areas
    # An area's INDEX is its place in the trial, whereas its ID can be any number.
    by_place = fixations.parts("word_index") == [find_column(fixations.frame, f"{FIXATED_AREA}INDEX")]
    fixations = shape_report(fixations)
    edges = None if areas and areas.has("left", "right") else fixated_edges(fixations)
    if edges is not None:
        fixations = with_landings_in(fixations, edges, tables.by_letter, source.options.box_spaces)

    if tables.words:
        corpus = assemble(
            source, tables.words, fixations, readers, keep_trial_id=False, counts_from_one=by_place, **dialect.record
        )
    else:
        if not areas:
            areas, fixations = _areas_without_report(source, fixations, tables.by_letter, tables.texts)
        corpus = assemble_trials(
            source, areas, fixations, readers, texts=tables.texts, counts_from_one=by_place, **dialect.record
        )
    # The edges match the fixations row for row only if no trial was left out.
    if edges is None or len(edges) != len(corpus.require_fixations("Reading")):
        return corpus
    return with_lines_of_fixations(corpus, edges["top"].to_numpy())


def _areas_without_report(
    source: Source, fixations: Table, by_letter: bool, texts: Table | None
) -> tuple[Table, Table]:
    """Each trial's areas, made from its text; and the fixations that go with them."""
    if by_letter and texts:
        return areas_of_texts(fixations, texts)
    if not by_letter and "text" not in fixations.chosen:
        column = sentence_column(fixations)
        if column:
            fixations = fixations.naming(text=(column,))
            note(f"{fixations.label}: the texts come from the column {column}, split at white space.")
    if not fixations.has("text"):
        kind = "a fixation report on single letters" if by_letter else "a fixation report"
        raise InputError(
            f"{fixations.label} is {kind}, which lacks the words that "
            f"were skipped. Add the interest-area report or a file of the texts with {spell('words')}, put both "
            "reports in one folder and give that, or name a column that holds the whole text with "
            f"{use_column('text')}."
        )
    return sentence_areas(fixations, source.options.region_marker)


def _format(name: str, dialect: ReportDialect) -> Format:
    return Format(name, lambda source: dialect_of(source) is dialect, partial(_read, dialect=dialect))


FORMAT = _format("dataviewer", PLAIN_DIALECT)
CELER = _format("celer", CELER_DIALECT)
ONESTOP = _format("onestop", ONESTOP_DIALECT)
