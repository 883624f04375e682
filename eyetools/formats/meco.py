"""MECO, the Multilingual Eye-movement Corpus (Siegelman et al., 2022; Kuperman et al., 2023), in R's data files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..io import as_text, find_column, ids
from ..messages import InputError, note
from .assemble import assemble
from .fixations import shape_values
from .meco_faults import (
    shown_words,
    with_all_readers,
    with_reader_ids,
    with_right_text_ids,
    without_blank_areas,
    without_repeated_rows,
)
from .parts import Part
from .source import Format, Source
from .table import Table
from .words import open_words

FILE_NAME = re.compile(r"joint.*(fix|data|ind\.diff)|texts\.meco")
_L2_FILE_NAME = re.compile(r"(?i)(?<![a-z])l2")
_NAMES = {
    "reader_id": ["uniform_id", "subid"],
    "text_id": ["trialid"],
    "trial_id": [],
    "fixation_index": ["fixid"],
    "duration": ["dur"],
    "word_index": ["wordnum", "ianum"],
    "word": ["word", "ia"],
    "landing": ["word.land"],  # popEye counts whole letters, with 0 for the space before the word
    "x": ["xn", "xs"],
    "y": ["yn", "ys"],
}
_TEXT_COLUMNS = ["uniform_id", "subid", "trialid", "ia"]
_SCORES = ("lextale", "spelling", "vocab", "TOWRE_word", "cft20", "motiv")


def _role(part: Part) -> str | None:
    """Which of MECO's files has these columns, if any."""
    if part.has("word_index") or "reader_id" in part.header:
        return None
    if part.has("trialid", "fixid", "dur") and part.has_any("uniform_id", "subid"):
        return "fixations"
    if part.has("uniform_id", "trialid") and part.has_any("ianum", "wordnum"):
        return "areas"
    if part.has("trialid", "text") and (part.has("question1") or len(part.header) == 2):
        return "texts"
    if part.has("uniform_id") and part.has_any(*_SCORES):
        return "readers"
    return None


def _parts(source: Source) -> list[Part]:
    """The source's tables. The download spreads them over folders such as `wave 1/primary data/eye tracking data`."""
    if source.parts or not source.folder:
        return source.parts
    parts = []
    for pattern in ("*/*.rda", "*/*/*.rda", "*/*/*/*.rda"):
        parts += [source.part(file) for file in sorted(source.folder.glob(pattern)) if FILE_NAME.match(file.name)]
    return parts


def _matches(source: Source) -> bool:
    roles = {_role(part) for part in (*_parts(source), source.words) if part and part.role != "readers"}
    if roles & {"fixations", "areas", "texts"}:
        return True
    # MECO's scores may also serve as the readers of another source. Alone, they get a message that says what to give.
    return "readers" in roles and len(source.parts) <= 1


def _read(source: Source) -> Corpus:
    """Read the fixations, with the words from the file of texts or from the word-by-word data."""
    parts = _parts(source)
    fixations = _open(source, parts, "fixations")
    if not fixations and source.lone and not _role(source.lone):
        fixations = source.open([source.lone], "fixations", _NAMES)
    words, areas = _open_words(source, parts, has_fixations=fixations is not None)
    if not words:
        language = _language_with_own_texts(_table_of_shown_words(areas, fixations))
        fixations, areas = _by_language(fixations, language), _by_language(areas, language)
    fixations, areas = without_blank_areas(fixations, areas, words)
    if not words:
        words = _commonest_words(_table_of_shown_words(areas, fixations), only_fixated=not areas)
    readers = _open_readers(source, parts, fixations)
    if fixations:
        fixations = _shape_fixations(fixations, words, source.options.check_labels)

    record: dict[str, Any] = {}
    if any(_L2_FILE_NAME.search(part.name) for part in parts):
        record["language"] = "en"
    return assemble(source, words, fixations, readers, keep_trial_id=False, **record)


def _open(source: Source, candidates: list[Part], role: str) -> Table | None:
    """The files with this role as one table, or None. Of several files of texts, the first is enough."""
    parts = [part for part in candidates if _role(part) == role]
    if not parts:
        return None
    if role == "texts":
        parts = parts[:1]
    frames = [part.read(role, _TEXT_COLUMNS, None) for part in parts]
    return with_reader_ids(without_repeated_rows(source.table(frames, parts, role, _NAMES)))


def _open_words(source: Source, parts: list[Part], has_fixations: bool) -> tuple[Table | None, Table | None]:
    """A table of whole texts, and the word-by-word data. Either is None if it is not there or not needed."""
    given = source.find("words")
    candidates = given or parts
    has_texts = any(_role(part) == "texts" for part in parts)
    areas = _open(source, candidates, "areas") if has_fixations or not has_texts else None
    if given and not _role(given[0]):  # the user's own words
        return open_words(source, given), areas
    if areas:
        return None, areas
    texts = _open(source, candidates, "texts")
    words = _split_at_hyphens(texts) if texts else None
    return words, None


def _open_readers(source: Source, parts: list[Part], fixations: Table | None) -> Table | None:
    if source.readers:
        return source.open_readers()
    readers = _open(source, parts, "readers")
    return with_all_readers(readers, fixations) if readers else None


def _split_at_hyphens(texts: Table) -> Table:
    """The texts' words as MECO counts them, with `grief-stricken` as two."""
    lines = as_text(texts.column("text")).str.replace(r"\\n", " ", regex=True)
    words = lines.map(lambda text: re.sub(r"(?<=\w)-(?=\w)", "- ", text).split(), na_action="ignore")
    frame = pd.DataFrame({"text_id": ids(texts.column("text_id"), texts.label), "word": words}).explode("word")
    frame.insert(1, "word_index", frame.groupby("text_id").cumcount() + 1)
    return Table(frame.astype({"word": "str"}).reset_index(drop=True), texts.label)


def _table_of_shown_words(areas: Table | None, fixations: Table | None) -> Table:
    """The table from which the texts must be pieced together, in a source without whole ones."""
    table = areas or fixations
    if table is None:
        raise InputError("These are MECO's reader data alone. Give the folder that also holds its fixation report.")
    return table


def _language_with_own_texts(table: Table) -> str | None:
    """The column `lang`, if each language has its own texts, as in the L1 data.

    In the L2 data, `lang` is the reader's first language, and all read the same English texts.
    """
    column = find_column(table.frame, "lang")
    if not (column and table.has("word")):
        return None
    words = shown_words(table).assign(language=table.frame[column]).dropna()
    words = words[words["word"] != ""].drop_duplicates(["text_id", "word_index", "language"])
    by_position = words.groupby(["text_id", "word_index"])["word"]
    n_languages, n_spellings = by_position.size(), by_position.nunique()
    languages_differ = n_spellings > (n_languages + 1) / 2
    return column if languages_differ[n_languages > 1].mean() > 0.5 else None


def _by_language(table: Table | None, language: str | None) -> Table | None:
    """The table with the column `language`, if there is one, as a part of its texts' ids."""
    if table is None or language is None:
        return table
    return table.choosing("text_id", "+".join([language, *table.parts("text_id")]))


def _commonest_words(table: Table, only_fixated: bool) -> Table:
    """Each position's word as most readers had it. Trimming has removed rows, so no one trial has them all."""
    shown = shown_words(table)
    by_frequency = shown[shown["word"] != ""].dropna().value_counts().reset_index()
    commonest = by_frequency.drop_duplicates(["text_id", "word_index"]).drop(columns="count")
    texts = pd.Index(shown["text_id"].unique()).get_indexer(commonest["text_id"])
    words = commonest.iloc[np.lexsort((commonest["word_index"].to_numpy("int64"), texts))]
    if only_fixated:
        note(f"{table.label}: the texts are the fixated words. Add MECO's word data to be sure that all are there.")
    return Table(words.reset_index(drop=True), f"the words found in {table.label}")


def _shape_fixations(fixations: Table, words: Table, check_labels: bool) -> Table:
    if fixations.has("landing"):
        fixations = fixations.put("landing", fixations.numbers("landing"), keep_source=True)
    fixations = shape_values(fixations)
    # The text's number is the trial too, which keeps two trials apart if one of them turns out to be misfiled.
    fixations = fixations.put("trial_id", ids(fixations.column("text_id"), fixations.label))
    fixations = fixations.put_ids("text_id", keep_source=True)
    if check_labels and fixations.has("word") and "word_index" in words.frame and "text_id" in words.frame:
        return with_right_text_ids(fixations, words.frame.astype({"word_index": "int64"}))
    return fixations


FORMAT = Format("meco", _matches, _read)
