"""The trackers' files that eyetools does not read: how to know each, and what to give instead."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..io import as_text, first_row, fold, plain_suffix
from ..messages import InputError, spell
from ..names import POSITION_NAMES, READER_NAMES, named_as
from .table import Table

_FIXATIONS = (
    "Export the fixations alone, as a table with a row for each. Name its columns for reader_id, text_id, duration "
    "(in ms), and word_index or x and y, with {columns}, and add the texts with {words}"
)
_REPORTS = "Export the fixation report and the interest-area report instead"
_EVENT_COLUMNS = re.compile(r"eyemovementtype|gazeeventtype|eventtype|category(left|right|binocular)?")
_RECORDING_COLUMNS = re.compile(r"(participant|subject|respondent|recording)(name|id)?|datafile|fixationindex")


@dataclass(frozen=True)
class Export:
    """A kind of file, known by its extension, by its opening lines or by one of its columns.

    Attributes
    ----------
    name, remedy
        What a message calls it, and what it says to do.
    suffixes
        The extensions of its files.
    opening
        A pattern for the start of a line above its table.
    columns
        A pattern for the start of a column's name, in lower case and with only its letters and digits.
    is_summary
        Whether its rows are areas or trials, and not samples or events.
    """

    name: str
    remedy: str = _FIXATIONS
    suffixes: tuple[str, ...] = ()
    opening: str = ""
    columns: str = ""
    is_summary: bool = False

    def refusal(self, label: object) -> InputError:
        remedy = self.remedy.format(columns=spell("columns"), words=spell("words"))
        return InputError(f"{label} is {self.name}. {remedy}.")


EXPORTS = (
    Export("an EyeLink recording (.edf)", "Convert it to .asc with SR Research's edf2asc, and give that", (".edf",)),
    Export("a viewing session of Data Viewer", _REPORTS, (".evs",)),
    Export("a sample report of Data Viewer", _REPORTS, columns="(left|right|average)gazex$|samplemessage$"),
    Export("a saccade report of Data Viewer", _REPORTS, columns="currentsac(start|end|ampl|dur|index|dir|avg|peak)"),
    Export("a message report of Data Viewer", _REPORTS, columns="currentmsg"),
    Export(
        "a trial report of Data Viewer",
        _REPORTS,
        columns="(averagefixationduration|averagesaccadeamplitude|fixationdurationmax|visitedinterestareacount)$",
        is_summary=True,
    ),
    Export("an SMI recording (.idf), which BeGaze opens", suffixes=(".idf",)),
    Export(
        "an export of events from SMI's BeGaze or IDF Event Detector",
        opening="Table Header for (Fixations|Saccades)",
        columns="event(start|end)(trial|raw|video)time|startlocx$",
    ),
    Export(
        "an export of samples from SMI's BeGaze or IDF Converter",
        opening=r"(## )?\[(BeGaze|iView)\]",
        columns="[lrb](por|raw)xpx$|pointofregard(left|right|binocular)x|recordingtimems$",
    ),
    Export("an export of statistics from SMI's BeGaze", columns="netdwelltime|glancescount$", is_summary=True),
    Export("an export of iMotions", opening="#(iMotions version|Respondent Name)", columns="etgaze(left|right)x$"),
    Export("an export of Gazepoint Analysis", columns="[fb]pog(x|d|id)$"),
    Export("a recording of Pupil Labs, which Pupil Player opens", suffixes=(".pldata",)),
    Export(
        "an export of Pupil Labs",
        columns="normpos[xy]$|gazetimestamp$|(start)?timestampns$|(fixation|gaze)x(px|normalized)$",
    ),
    Export(
        "an export of Tobii Pro Lab or Tobii Studio",
        suffixes=(".plof",),
        columns="(recording|eyetracker)timestamp|(gaze|fixation)pointx|gazeevent(type|duration)|eyemovementtype",
    ),
    Export("an export of Tobii's samples from E-Prime", suffixes=(".gazedata",), columns="xgazepos(left|right)eye$"),
    Export(
        "an export of metrics from Tobii Pro Lab",
        columns="(total|average)durationof(whole)?(fixations|visit)|durationofinterval$",
        is_summary=True,
    ),
)


def by_suffix(path: Path) -> Export | None:
    """The export that a file is by its extension."""
    return next((export for export in EXPORTS if plain_suffix(path) in export.suffixes), None)


def by_opening(start: str) -> Export | None:
    """The export whose lines stand at the start of a text file."""
    for export in EXPORTS:
        if export.opening and re.search(rf'^"?(?:{export.opening})', start, re.MULTILINE):
            return export
    return None


def by_columns(header: Sequence[str]) -> Export | None:
    """The export that has one of these columns. A report of fixations or areas is none, whatever was added to it."""
    if len(header) < 2 or any(re.match("current_fix_|ia_(id|label)$", fold(name)) for name in header):
        return None
    names = [_squeezed(name) for name in header]
    for export in EXPORTS:
        if export.columns and any(re.match(export.columns, name) for name in names):
            return export
    return None


def _squeezed(name: str) -> str:
    """Only the letters and digits of a column's name, since R and spreadsheets change its spaces and brackets."""
    return re.sub("[^a-z0-9]", "", name.lower())


def is_usable(export: Export, head: Table) -> bool:
    """Whether a table that began as this export has the columns of one of ours, by their names or by `columns`."""
    if head.has("word_index") and not head.is_chosen("word_index"):
        return True
    if named_as(head.frame, POSITION_NAMES) and (head.is_ours("word") or head.has("duration")):
        return True
    if export.is_summary and (head.has("word") or head.is_chosen("text")):
        return True
    if head.has_any("word", "text") and not _names_readers(head):
        return True
    return head.has("duration") and head.has_any("word_index", "x")


def _names_readers(head: Table) -> bool:
    """Whether a table says who was recorded, as an export does and a lab's table of texts does not."""
    names = [_squeezed(name) for name in head.frame]
    return bool(named_as(head.frame, READER_NAMES)) or any(map(_RECORDING_COLUMNS.fullmatch, names))


def refuse_other_than_texts(export: Export, table: Table) -> None:
    """Stop if most rows repeat the word or text of the row before, as an export of samples or events does."""
    spellings = as_text(table.column("word" if table.has("word") else "text")).fillna("")
    if not export.is_summary and (spellings == spellings.shift()).mean() >= 0.5:
        raise export.refusal(table.label)


def refuse_other_than_fixations(export: Export, table: Table) -> None:
    """Stop if a tracker's table has the right columns, but rows for other events, or a row for each sample."""
    for name in table.frame:
        if not _EVENT_COLUMNS.fullmatch(_squeezed(name)):
            continue
        events = as_text(table.frame[name]).fillna("").str.strip()
        others = events.str.match(r"(?i)saccade|blink|unclassified|eyesnotfound|user ?event|separator")
        if others.any():
            row = first_row(others)
            raise InputError(
                f"{table.label} is {export.name}, and not all its rows are fixations: in row {row + 1}, {name} is "
                f"{events.iloc[row]}. Keep one row for each fixation, and delete the others."
            )
    durations = table.column("duration").dropna()
    if durations.nunique() > 1 and (durations == durations.shift()).mean() >= 0.5:
        raise InputError(
            f"{table.label} is {export.name}, with a row for each sample: most rows repeat the {durations.name} of the "
            "row before. Keep one row for each fixation."
        )
