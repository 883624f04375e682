"""EyeLink Data Viewer's fixation and interest-area reports, and the corpora published as such: CELER and OneStop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus, constant_within
from ..io import as_text, find_column, fold, ids, numbers
from ..messages import InputError, note, spell
from ..names import TEXT_NAMES
from . import letters
from .assemble import assemble, with_lines_of_fixations
from .boxes import landings, measured, pixels
from .fixations import one_eye, shape_values
from .plain import is_fixations, is_words
from .source import Format, Part, Source
from .table import Names, Table, joined_ids, use_column
from .trials import TRIAL, assemble_trials, is_measure, sentence_areas
from .words import open_words, shape_words

_AREA = "CURRENT_FIX_INTEREST_AREA_"
_SESSION = "RECORDING_SESSION_LABEL"
_SHARED: Names = {
    "reader_id": (_SESSION, "participant_id", "DATA_FILE", "reader_id"),
    "trial_id": ("TRIAL_INDEX", "TRIAL_LABEL", "Trial_Index_", "trial_id", "trial"),
    "text_id": TEXT_NAMES,
    "text": ("sentence", "text", "paragraph"),
    "eye": ("EYE_USED", "EYE_REPORTED", "eye"),
}
_FIXATIONS: Names = {
    "fixation_index": ("CURRENT_FIX_INDEX", "CURRENT_FIX_START"),
    "duration": ("CURRENT_FIX_DURATION",),
    "word_index": (f"{_AREA}ID", f"{_AREA}INDEX"),
    "word": (f"{_AREA}LABEL",),
    "x": ("CURRENT_FIX_X",),
    "y": ("CURRENT_FIX_Y",),
    "trial_order": ("trial_order", "TRIAL_INDEX", "Trial_Index_"),
    "landing": (),
}
_AREAS: Names = {"word_index": ("IA_ID",), "word": ("IA_LABEL",), **{edge: (f"IA_{edge.upper()}",) for edge in EDGES}}
_AREA_COLUMNS = ("ia_area", *(fold(names[0]) for names in _AREAS.values()))


@dataclass(frozen=True)
class Dialect:
    """What a published corpus adds to a plain report."""

    names: Names = field(default_factory=dict)
    text_parts: tuple[str, ...] = ()
    record: dict[str, Any] = field(default_factory=dict)
    keep: Callable[[str], bool] | None = None


def _needed_in_onestop(name: str) -> bool:
    """Its files run to gigabytes, most of them Data Viewer's columns on neighbouring fixations and saccades."""
    if not name.startswith(("CURRENT_FIX_", "NEXT_", "PREVIOUS_", "LAST_BUTTON", "VIDEO_")):
        return True
    fixation = (
        "INDEX",
        "DURATION",
        "START",
        "END",
        "X",
        "Y",
        "X_RESOLUTION",
        "PUPIL",
        "BLINK_AROUND",
        "INTEREST_AREAS",
    )
    area = ("ID", "INDEX", "LABEL", "LEFT", "RIGHT", "DATA")
    return name.removeprefix("CURRENT_FIX_") in fixation or name.removeprefix(_AREA) in area


_PLAIN = Dialect()
_CELER = Dialect(
    {"reader_id": ("list",), "trial_id": ("trial", "TRIAL_INDEX"), "text_id": ("sentenceid",)}
    | {"trial_order": ("TRIAL_INDEX", "trial")},
    record={"language": "en"},
)
_ONESTOP = Dialect(
    {"reader_id": ("participant_id",)},
    ("article_batch", "article_id", "paragraph_id", "difficulty_level"),
    {"language": "en"},
    _needed_in_onestop,
)


def is_fixation_report(part: Part) -> bool:
    # eyetools' own tables keep some of the source's columns.
    return not part.has("word_index") and part.has_prefix("CURRENT_FIX_")


def is_area_report(part: Part) -> bool:
    own = part.has("word_index") or part.has_prefix("CURRENT_FIX_")
    if own or not (part.has("IA_LABEL") or part.has("IA_ID")):
        return False
    # A lab's table of words may borrow the name IA_ID for their positions, and nothing else.
    borrowed = [name for name in part.header if fold(name).startswith("ia_") or fold(name) == fold(_SESSION)]
    return len(borrowed) > 1 or not part.has("IA_ID", "word")


def _parts(source: Source) -> list[Part]:
    """The source's tables, with those where CELER's download keeps them. Of OneStop's screens, the paragraphs."""
    parts = source.parts
    if source.folder and (source.folder / "data_v2.0").is_dir():
        parts = [*parts, *source.parts_in(source.folder / "data_v2.0")]
    elif source.path and source.path.name.startswith("sent_fix.tsv") and not source.words:
        parts = [*parts, *map(source.part, sorted(source.path.parent.glob("sent_ia.tsv*"))[:1])]
    if any(part.name.startswith(("fixations_Paragraph.", "ia_Paragraph.")) for part in parts):
        parts = [p for p in parts if not p.name.startswith(("fixations_", "ia_")) or "_Paragraph." in p.name[:20]]
    return [*parts, source.words] if source.words else parts


def _reports(source: Source) -> list[Part]:
    """The source's reports, those of fixations first."""
    return [part for test in (is_fixation_report, is_area_report) for part in _parts(source) if test(part)]


def _dialect(source: Source) -> Dialect | None:
    """Which corpus the reports belong to, or None without reports."""
    if not (reports := _reports(source)):
        return None
    part = reports[0]
    if part.has("participant_id", *_ONESTOP.text_parts):
        return _ONESTOP
    # A lab's own report may well have a counterbalancing `list`, which must not pass for the reader.
    published = part.has("shared_text") or part.name.startswith(("sent_fix.", "sent_ia."))
    no_other_reader = not any(map(part.has, _SHARED["reader_id"]))
    return _CELER if part.has("list", "sentenceid") and (published or no_other_reader) else _PLAIN


def _read(source: Source, dialect: Dialect) -> Corpus:
    """A corpus from fixation reports with their interest-area reports, a table of words, or their own sentences."""
    parts = _parts(source)
    reports = list(filter(is_fixation_report, parts)) or source.find("fixations", is_fixations)
    area_reports = (
        [source.words] if source.words and is_area_report(source.words) else list(filter(is_area_report, parts))
    )
    if not reports and source.lone and source.lone not in area_reports:
        reports = [source.lone]
    given = [part for part in source.find("words", is_words) if part not in (*reports, *area_reports)]
    fixations = _open(source, reports, "fixations", _FIXATIONS, dialect) if reports else None
    areas = _open(source, area_reports, "areas", _AREAS, dialect, measures=False) if area_reports else None
    labels = next((_labels(table) for table in (areas, fixations) if table and table.has("word")), pd.Series([]))
    single = letters.are_single(labels)
    words = open_words(source, given) if given and (source.words or single or not areas) else None
    texts = shape_words(words, source.options.region_marker)[0].with_facts(given=True) if words and single else None
    if by_letter := letters.are_letters(labels, texts):
        words = None
    elif areas and not words and not areas.has("reader_id"):  # cut down to one copy of each text
        words = areas
    elif areas and words and not fixations:
        raise InputError(f"{spell('words')} goes with fixations, and {areas.label} has none. Leave it out.")
    readers = _readers(source, dialect)
    if words and not fixations:
        return assemble(source, words, None, readers, **dialect.record)
    tables = name_trials(source, [table for table in (fixations, None if words else areas) if table])
    fixations, areas = tables[0] if fixations else None, tables[-1] if areas and not words else None
    if by_letter and not texts:
        texts = next((_sentences(table) for table in tables if table.has("text")), None)
    if fixations is None:
        if areas is None:
            raise InputError(f"{source.path} holds no fixation report and no interest-area report.")
        note(f"{areas.label} is an interest-area report, which gives the texts only. Fixations need the other report.")
        return assemble_trials(source, areas, None, readers, texts=texts, **dialect.record)
    settings = {"counts_from_one": fixations.parts("word_index") == [find_column(fixations.frame, f"{_AREA}INDEX")]}
    settings |= dialect.record
    fixations = _shape_fixations(fixations)
    own_boxes = None if areas and areas.has("left", "right") else _own_boxes(fixations)
    if own_boxes is not None:
        fixations = _with_own_landing(source, fixations, own_boxes, by_letter)
    if words:
        corpus = assemble(source, words, fixations, readers, keep_trial_id=False, **settings)
    else:
        if not areas:
            areas, fixations = _areas_without_report(source, fixations, by_letter, texts)
        corpus = assemble_trials(source, areas, fixations, readers, texts=texts, **settings)
    whole = own_boxes is not None and len(own_boxes) == len(corpus.require_fixations("Reading"))
    return with_lines_of_fixations(corpus, own_boxes["top"].to_numpy()) if whole and own_boxes is not None else corpus


def open_areas(source: Source) -> Table:
    """A source's interest-area reports with all their columns, as one table that has `reader_id` and `trial_id`."""
    parts, dialect = list(filter(is_area_report, _parts(source))), _dialect(source) or _PLAIN
    return name_trials(source, [_open(source, parts, "areas", _AREAS, dialect)])[0].with_facts(**dialect.record)


def has_readers(part: Part) -> bool:
    """Whether a report says who read, and so has not been cut down to one copy of each text."""
    return part.head(_SHARED).has("reader_id") or part.has("list", "sentenceid")


def _open(source: Source, parts: list[Part], role: str, names: Names, dialect: Dialect, measures: bool = True) -> Table:
    chosen = {fold(part) for theirs in source.chosen.values() for name in theirs for part in name.split("+")}

    def keep(name: str) -> bool:
        needless = not measures and is_measure(name) and fold(name) not in _AREA_COLUMNS
        return fold(name) in chosen or ((dialect.keep is None or dialect.keep(name)) and not needless)

    table = source.open(parts, role, {**_SHARED, **names, **dialect.names}, keep)
    if dialect.text_parts and "text_id" not in table.chosen:
        return table.choosing("text_id", "+".join(dialect.text_parts))
    return table


def _readers(source: Source, dialect: Dialect) -> Table | None:
    if (readers := source.open_readers()) or dialect is not _CELER or not source.path:
        return readers
    folder = (source.folder or source.path.parent).absolute()
    places = (folder, folder / "participant_metadata", folder.parent, folder.parent / "participant_metadata")
    found = [source.part(place / "metadata.tsv") for place in places if (place / "metadata.tsv").exists()]
    return source.open(found[:1], "readers", {"reader_id": ("List",)}) if found else None


def _labels(table: Table) -> pd.Series:
    on_text = table.column("word_index").notna() if table.has("word_index") else table.column("word") != "."
    return as_text(table.column("word"))[on_text].dropna()


def _sentences(table: Table) -> Table:
    """The words of the texts that a report carries as a variable."""
    texts = as_text(table.column("text")).dropna().drop_duplicates()
    return shape_words(Table(pd.DataFrame({"text": texts.array}), f"the column {texts.name}"))[0]


def name_trials(source: Source, tables: list[Table]) -> list[Table]:
    """The reports with one eye, keyed by reader and trial through columns that all of them have."""
    for ours in TRIAL:
        # Without a trial number, a reader's rows on one text are one trial.
        tried = [*tables[0].names[ours], *((*tables[0].names["text_id"], *_SHARED["text"]) * (ours == "trial_id"))]
        if common := [name for name in tried if all(find_column(table.frame, name) for table in tables)]:
            tables = [table.naming(**{ours: common}) for table in tables]
    # One reader's sessions each count their trials from 1.
    sessions = all(find_column(t.frame, _SESSION) not in (None, *t.parts("reader_id")) for t in tables)
    return [one_eye(_name_trial(table.put_ids("reader_id"), sessions), source.options.eye) for table in tables]


def _name_trial(table: Table, sessions: bool) -> Table:
    trial, [name, *others] = ids(table.column("trial_id"), table.label), table.parts("trial_id")
    if not others and name not in table.parts("text_id") and trial.str.fullmatch("0|[1-9][0-9]{0,8}").all():
        table = table.with_frame(table.frame.assign(**{name: trial.astype("int64")}))  # for use in a formula
    if sessions:
        session = table.frame[find_column(table.frame, _SESSION)]
        trial = joined_ids(pd.DataFrame({_SESSION: session, "trial": trial}), table.label)
    return table.put("trial_id", trial, keep_source=True)


def _shape_fixations(fixations: Table) -> Table:
    frame = fixations.frame
    if not fixations.has("duration") and all(find_column(frame, f"CURRENT_FIX_{n}") for n in ("START", "END")):
        raise InputError(
            f"{fixations.label} has no CURRENT_FIX_DURATION, and start and end times leave out the last sample. "
            "Export the report again with that column."
        )
    # CELER has rows whose later columns are shifted, which shows as a blink mark in the place of an edge.
    left = find_column(frame, f"{_AREA}LEFT")
    if left and (shifted := as_text(frame[left]).isin(["NONE", "BEFORE", "AFTER", "BOTH"])).any():
        note(f"{fixations.label}: {shifted.sum():,} row(s) have a blink mark as {left}, so their pixels are left out.")
        spoilt = filter(None, [left, find_column(frame, f"{_AREA}RIGHT"), *fixations.parts("x")])
        fixations = fixations.with_frame(
            frame.assign(**{n: numbers(frame[n].mask(shifted), fixations.label) for n in spoilt})
        )
    if name := find_column(frame, "CURRENT_FIX_INTEREST_AREAS"):
        lists = as_text(frame[name]).fillna("")  # such as `[ ]`, `[ 10]` and `[ 108, 293]`
        if not fixations.has("word_index"):
            fixations = fixations.put("word_index", lists.str.extract(r"(\d+)", expand=False))
        if shared := int(lists.str.contains(",", regex=False).sum()):
            note(
                f"{fixations.label}: interest areas overlap, and {shared:,} fixation(s) lie in more than one. Each "
                "counts for one word only, whereas Data Viewer's own measures credit it to all."
            )
    return shape_values(fixations)


def _own_boxes(fixations: Table) -> pd.DataFrame | None:
    """The edges that a fixation report gives for each fixated area."""
    frame = fixations.frame
    edges = pd.DataFrame({edge: frame.get(find_column(frame, _AREA + edge), np.nan) for edge in EDGES}, frame.index)
    if edges["right"].isna().all() and (shape := find_column(frame, f"{_AREA}DATA")):
        corners = ", ".join(rf"(?P<{edge}>[-\d.]+)" for edge in ("left", "top", "right", "bottom"))
        edges = as_text(frame[shape]).str.extract(f"RECTANGLE, {corners}")
    return edges.apply(numbers, label=fixations.label) if edges["right"].notna().any() else None


def _with_own_landing(source: Source, fixations: Table, edges: pd.DataFrame, by_letter: bool) -> Table:
    if fixations.has("landing") or not fixations.has("x", "word", "word_index"):
        return fixations
    index = fixations.frame["word_index"].to_numpy("int64", na_value=-1)
    own = edges.assign(
        layout=fixations.groups(TRIAL), word_index=index, word=as_text(fixations.column("word")).fillna("")
    )
    keys = ["layout", "word_index", "left"]
    boxes = measured(own[(index >= 0) & (own["left"] < own["right"])].drop_duplicates(keys).sort_values(keys[:2]))
    if boxes.empty:
        return fixations
    rows = pd.MultiIndex.from_frame(boxes[keys]).get_indexer(pd.MultiIndex.from_frame(own[keys]))
    if by_letter:
        return fixations.put("landing", letters.within(boxes, rows, pixels(fixations)[0]))
    found, facts = landings(boxes, rows, pixels(fixations)[0], source.options.box_spaces, whole=False)
    return fixations.put("landing", found).with_facts(**facts)


def _areas_without_report(
    source: Source, fixations: Table, by_letter: bool, texts: Table | None
) -> tuple[Table, Table]:
    if by_letter and texts:
        return letters.areas_of_texts(fixations, texts)
    if not by_letter and "text" not in fixations.chosen and (name := _sentence_column(fixations)):
        fixations = fixations.naming(text=(name,))
        note(f"{fixations.label}: the texts come from the column {name}, split at white space.")
    if not fixations.has("text"):
        raise InputError(
            f"{fixations.label} is a fixation report{' on single letters' * by_letter}, which lacks the words that "
            f"were skipped. Add the interest-area report or a file of the texts with {spell('words')}, put both "
            "reports in one folder and give that, or name a column that holds the whole text with "
            f"{use_column('text')}."
        )
    return sentence_areas(fixations, source.options.region_marker)


def _sentence_column(fixations: Table) -> str | None:
    """The experiment's variable that has the fixated words among its own."""
    frame = fixations.frame
    if not (fixations.has("word") and "word_index" in frame):
        return next(iter(fixations.parts("text")), None)
    trials, on_text = fixations.groups(TRIAL), np.flatnonzero(frame["word_index"].notna())
    rows = on_text[:: 1 + len(on_text) // 500]
    labels = as_text(fixations.column("word")).fillna("").iloc[rows].tolist()
    shares = {}
    for name in frame.columns.difference([*TRIAL, *fixations.parts("word")], sort=False):
        if len(rows) and not pd.api.types.is_numeric_dtype(frame[name]) and constant_within(frame[name], trials):
            texts = as_text(frame[name]).fillna("").iloc[rows]
            shares[name] = np.mean([label in text.split() for label, text in zip(labels, texts, strict=True)])
    best = max(shares, key=lambda name: (shares[name], name in fixations.parts("text")), default=None)
    return best if best is not None and shares[best] >= 0.8 else next(iter(fixations.parts("text")), None)


def _format(name: str, dialect: Dialect) -> Format:
    return Format(name, lambda source: _dialect(source) is dialect, partial(_read, dialect=dialect))


FORMAT, CELER, ONESTOP = _format("dataviewer", _PLAIN), _format("celer", _CELER), _format("onestop", _ONESTOP)
