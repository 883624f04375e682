"""Data Viewer's reports: knowing them by their columns, finding them in a source, and opening them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..corpus import EDGES
from ..io import find_column, fold, ids
from ..names import TEXT_NAMES
from .area_columns import is_measure
from .fixations import one_eye
from .parts import Part
from .source import Source
from .table import Names, Table, joined_ids

FIXATED_AREA = "CURRENT_FIX_INTEREST_AREA_"
_SESSION = "RECORDING_SESSION_LABEL"
_NAMES_IN_BOTH: Names = {
    "reader_id": (_SESSION, "participant_id", "DATA_FILE", "reader_id"),
    "trial_id": ("TRIAL_INDEX", "TRIAL_LABEL", "Trial_Index_", "trial_id", "trial"),
    "text_id": TEXT_NAMES,
    "text": ("sentence", "text", "paragraph"),
    "eye": ("EYE_USED", "EYE_REPORTED", "eye"),
}
_FIXATION_NAMES: Names = {
    "fixation_index": ("CURRENT_FIX_INDEX", "CURRENT_FIX_START"),
    "duration": ("CURRENT_FIX_DURATION",),
    "word_index": (f"{FIXATED_AREA}ID", f"{FIXATED_AREA}INDEX"),
    "word": (f"{FIXATED_AREA}LABEL",),
    "x": ("CURRENT_FIX_X",),
    "y": ("CURRENT_FIX_Y",),
    "trial_order": ("trial_order", "TRIAL_INDEX", "Trial_Index_"),
    "landing": (),
}
_AREA_NAMES: Names = {
    "word_index": ("IA_ID",),
    "word": ("IA_LABEL",),
    **{edge: (f"IA_{edge.upper()}",) for edge in EDGES},
}
# The IA_ columns that describe an area, and are no measures of reading.
_AREA_COLUMNS = ("ia_area", *(fold(names[0]) for names in _AREA_NAMES.values()))

# OneStop's files run to gigabytes, most of them Data Viewer's columns on neighbouring fixations and saccades.
_ONESTOP_NEEDLESS_PREFIXES = ("CURRENT_FIX_", "NEXT_", "PREVIOUS_", "LAST_BUTTON", "VIDEO_")
_ONESTOP_NEEDED = (
    *(f"CURRENT_FIX_{name}" for name in ("INDEX", "DURATION", "START", "END", "X", "Y", "X_RESOLUTION", "PUPIL")),
    *(f"CURRENT_FIX_{name}" for name in ("BLINK_AROUND", "INTEREST_AREAS")),
    *(FIXATED_AREA + name for name in ("ID", "INDEX", "LABEL", "LEFT", "RIGHT", "DATA")),
)


@dataclass(frozen=True)
class ReportDialect:
    """What a published corpus adds to a plain report.

    Attributes
    ----------
    names
        Its names for our columns, where they are not Data Viewer's.
    text_parts
        The columns that together name a text.
    record
        What is known of it, for the corpus's record.
    needs
        Says which columns are worth reading.
    """

    names: Names = field(default_factory=dict)
    text_parts: tuple[str, ...] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    needs: Callable[[str], bool] = lambda name: True


def _is_needed_in_onestop(name: str) -> bool:
    return name in _ONESTOP_NEEDED or not name.startswith(_ONESTOP_NEEDLESS_PREFIXES)


PLAIN_DIALECT = ReportDialect()
CELER_DIALECT = ReportDialect(
    names={
        "reader_id": ("list",),
        "trial_id": ("trial", "TRIAL_INDEX"),
        "text_id": ("sentenceid",),
        "trial_order": ("TRIAL_INDEX", "trial"),
    },
    record={"language": "en"},
)
ONESTOP_DIALECT = ReportDialect(
    names={"reader_id": ("participant_id",)},
    text_parts=("article_batch", "article_id", "paragraph_id", "difficulty_level"),
    record={"language": "en"},
    needs=_is_needed_in_onestop,
)


def is_fixation_report(part: Part) -> bool:
    # A table with `word_index` is one of eyetools' own, which keep some of the source's columns.
    return not part.has("word_index") and part.has_prefix("CURRENT_FIX_")


def is_area_report(part: Part) -> bool:
    if part.has("word_index") or part.has_prefix("CURRENT_FIX_") or not part.has_any("IA_LABEL", "IA_ID"):
        return False
    # A lab's table of words may borrow the name IA_ID for their positions, and nothing else.
    borrowed = [name for name in part.header if fold(name).startswith("ia_") or fold(name) == fold(_SESSION)]
    return len(borrowed) > 1 or not part.has("IA_ID", "word")


def has_readers(part: Part) -> bool:
    """Whether a report says who read, and so has not been cut down to one copy of each text."""
    return part.head(_NAMES_IN_BOTH).has("reader_id") or part.has("list", "sentenceid")


def candidate_reports(source: Source) -> list[Part]:
    """The source's tables, with those where CELER's download keeps them. Of OneStop's screens, the paragraphs."""
    parts = list(source.parts)
    if source.folder and (source.folder / "data_v2.0").is_dir():
        parts += source.parts_in(source.folder / "data_v2.0")
    elif source.path and source.path.name.startswith("sent_fix.tsv") and not source.words:
        area_files = sorted(source.path.parent.glob("sent_ia.tsv*"))
        if area_files:
            parts.append(source.part(area_files[0]))
    if any(part.name.startswith(("fixations_Paragraph.", "ia_Paragraph.")) for part in parts):
        parts = [part for part in parts if not _is_other_screen(part)]
    if source.words:
        parts.append(source.words)
    return parts


def _is_other_screen(part: Part) -> bool:
    """Whether a file of OneStop is for a title, a question or any other screen than the paragraph."""
    return part.name.startswith(("fixations_", "ia_")) and "_Paragraph." not in part.name[:20]


def dialect_of(source: Source) -> ReportDialect | None:
    """Which corpus the reports belong to, or None without reports."""
    parts = candidate_reports(source)
    reports = [*filter(is_fixation_report, parts), *filter(is_area_report, parts)]
    if not reports:
        return None
    report = reports[0]
    if report.has("participant_id", *ONESTOP_DIALECT.text_parts):
        return ONESTOP_DIALECT
    # CELER's `list` is the reader. But a lab's own report may well have a counterbalancing `list`.
    is_published = report.has("shared_text") or report.name.startswith(("sent_fix.", "sent_ia."))
    has_other_reader = report.has_any(*_NAMES_IN_BOTH["reader_id"])
    if report.has("list", "sentenceid") and (is_published or not has_other_reader):
        return CELER_DIALECT
    return PLAIN_DIALECT


def open_fixations(source: Source, parts: list[Part], dialect: ReportDialect) -> Table:
    return _open(source, parts, "fixations", _FIXATION_NAMES, dialect, dialect.needs)


def open_areas(source: Source, parts: list[Part], dialect: ReportDialect) -> Table:
    """Interest-area reports without Data Viewer's own measures."""

    def needs(name: str) -> bool:
        return dialect.needs(name) and (fold(name) in _AREA_COLUMNS or not is_measure(name))

    return _open(source, parts, "areas", _AREA_NAMES, dialect, needs)


def open_measures(source: Source) -> Table:
    """A source's interest-area reports with their measures, as one table that has `reader_id` and `trial_id`."""
    parts = list(filter(is_area_report, candidate_reports(source)))
    dialect = dialect_of(source) or PLAIN_DIALECT
    [table] = with_trial_keys(source, [_open(source, parts, "areas", _AREA_NAMES, dialect, dialect.needs)])
    return table.with_facts(**dialect.record)


def _open(
    source: Source, parts: list[Part], role: str, names: Names, dialect: ReportDialect, needs: Callable[[str], bool]
) -> Table:
    """The reports as one table, with the columns that are needed and any that the user named."""
    chosen: set[str] = set()
    for alternatives in source.chosen.values():
        for theirs in alternatives:
            chosen.update(map(fold, theirs.split("+")))
    all_names = {**_NAMES_IN_BOTH, **names, **dialect.names}
    table = source.open(parts, role, all_names, keep=lambda name: fold(name) in chosen or needs(name))
    if dialect.text_parts and "text_id" not in table.chosen:
        return table.choosing("text_id", "+".join(dialect.text_parts))
    return table


def with_trial_keys(source: Source, tables: list[Table]) -> list[Table]:
    """The reports with one eye, keyed by reader and trial through columns that all of them have."""
    names = tables[0].names
    tables = _with_common_names(tables, "reader_id", [*names["reader_id"]])
    # Without a trial number, a reader's rows on one text are one trial.
    tables = _with_common_names(tables, "trial_id", [*names["trial_id"], *names["text_id"], *_NAMES_IN_BOTH["text"]])
    # Each of a reader's sessions counts its trials from 1, so the session is then a part of the trial's id.
    by_session = all(map(_has_sessions_within_readers, tables))
    keyed = []
    for table in tables:
        table = _with_trial_id(table.put_ids("reader_id"), by_session)
        keyed.append(one_eye(table, source.options.eye))
    return keyed


def _with_common_names(tables: list[Table], ours: str, candidates: list[str]) -> list[Table]:
    common = [name for name in candidates if all(find_column(table.frame, name) for table in tables)]
    if not common:
        return tables
    return [table.naming(**{ours: common}) for table in tables]


def _has_sessions_within_readers(table: Table) -> bool:
    session = find_column(table.frame, _SESSION)
    return session is not None and session not in table.parts("reader_id")


def _with_trial_id(table: Table, by_session: bool) -> Table:
    trial_ids = ids(table.column("trial_id"), table.label)
    columns = table.parts("trial_id")
    # The source's column was read as text. If it holds plain numbers, it becomes numeric, for use in a formula.
    is_trial_number = len(columns) == 1 and columns[0] not in table.parts("text_id")
    if is_trial_number and trial_ids.str.fullmatch("0|[1-9][0-9]{0,8}").all():
        table = table.with_frame(table.frame.assign(**{columns[0]: trial_ids.astype("int64")}))
    if by_session:
        sessions = table.frame[find_column(table.frame, _SESSION)]
        trial_ids = joined_ids(pd.DataFrame({_SESSION: sessions, "trial": trial_ids}), table.label)
    return table.put("trial_id", trial_ids, keep_source=True)
