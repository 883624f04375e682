"""From the pages that were read to a corpus: their fixations, their trials' variables and their words."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...corpus import EDGES, Corpus
from ...io import as_text, find_column, fold
from ...io.column_types import infer_types
from ...messages import InputError, collect_notes, listing, note, spell
from ...names import TEXT_NAMES
from ..assemble import assemble
from ..fixations import one_eye, shape_values
from ..source import Source
from ..table import OUR_COLUMNS, TRIAL, Table, use_column
from ..trials import assemble_trials
from ..words import open_words
from . import change_columns
from .change_messages import ChangeMessages
from .changes import Crossings, crossings_of
from .events import EYES
from .eyetrack import eyetrack_variables
from .marks import Marks
from .pages import Page
from .trials import AscTrial

_KEYS = ("file", "trial_order", "trial_label")
# By whether a blink came before the fixation, and after it. The values are Data Viewer's.
_BLINKS = {(False, False): "NONE", (True, False): "BEFORE", (False, True): "AFTER", (True, True): "BOTH"}
_PAGE_ROW = "_page_row"


class _FixationColumns(NamedTuple):
    """What is measured of each fixation."""

    fixation_index: int
    duration: float
    x: float
    y: float
    start: float
    pupil: float
    blink: str
    eye: str


class _QualityColumns(NamedTuple):
    """How well a fixation was recorded."""

    n_blinks: int
    calibration_error: float
    drift_error: float
    pixels_per_degree: float


_MEASURED = _FixationColumns._fields
_QUALITY = _QualityColumns._fields


def corpus_of(
    source: Source, trials: list[AscTrial], pages: list[Page], marks: Marks, change_messages: ChangeMessages | None
) -> Corpus:
    """The corpus, with the pages' own areas as its words if they have any, and else with the words that were given."""
    record = _record(trials, marks)
    crossings: Crossings = {}
    if change_messages:
        crossings = crossings_of(pages, change_messages)
        record["change_message"] = [name for name in change_messages if name]
    fixations = _fixations(source, trials, pages, crossings)
    if pages[0].areas:
        return _with_own_areas(source, fixations, pages, record)
    given = source.find("words")
    if not given:
        raise InputError(
            f"{source.path} has no areas of words: no .ias files, and no boxes of letters in its messages. Give a "
            f"table with text_id, word, left and right (on several lines, also top and bottom) as {spell('words')}."
        )
    return _with_given_words(source, fixations.drop([_PAGE_ROW]), open_words(source, given), record)


def _record(trials: list[AscTrial], marks: Marks) -> dict[str, Any]:
    """The aborted trials are recorded because a list of trials to exclude may name them."""
    record: dict[str, Any] = {"start_message": marks.start, "end_message": marks.end}
    aborted: dict[str, list[int]] = {}
    for trial in trials:
        if trial.aborted:
            aborted.setdefault(trial.reader, []).append(trial.number)
    if aborted:
        record["aborted_trials"] = aborted
    return record


def _fixations(source: Source, trials: list[AscTrial], pages: list[Page], crossings: Crossings) -> Table:
    """The fixations of one eye, with their trials' variables and their page's place in `pages`."""
    rows = []
    for place, page in enumerate(pages):
        for eye in EYES:
            rows += [(place, *measured, *quality) for measured, quality in _fixations_on(page, eye)]
    frame = pd.DataFrame(rows, columns=[_PAGE_ROW, *_MEASURED, *_QUALITY])
    if frame["pixels_per_degree"].isna().all():
        del frame["pixels_per_degree"]
    if crossings:
        frame = frame.join(_changes(pages, crossings), on=[_PAGE_ROW, "eye"])
    of_pages = _variables(trials, pages, list(frame)).iloc[frame[_PAGE_ROW]].reset_index(drop=True)
    keys = [name for name in ("file", "text_id", "trial_order", "trial_label") if name in of_pages]
    frame = pd.concat([of_pages[keys], frame, of_pages.drop(columns=keys)], axis="columns")
    parts = [source.part(file) for file in dict.fromkeys(trial.file for trial in trials)]
    table = source.table([frame], parts, "fixations", {"reader_id": ("file",), "text_id": _names_of_ids(frame)})
    table = _with_ids(table)
    if any(page.n_pages > 1 for page in pages):
        table = _with_a_text_for_each_page(table)
    return one_eye(table, source.options.eye)


def _fixations_on(page: Page, eye: str) -> list[tuple[_FixationColumns, _QualityColumns]]:
    """One eye's fixations on a page. One that spans the start or the end of reading is cut there."""
    spans = page.screen.spans
    onset = spans[0].begin
    n_blinks = sum(
        recording.blinks[eye].count(begin, end) for recording, begin, end in spans if eye in recording.blinks
    )
    calibration_error = page.trial.calibration_errors.get(eye, math.nan)
    drift_error = page.trial.drift_errors.get(eye, math.nan)
    rows: list[tuple[_FixationColumns, _QualityColumns]] = []
    for recording, begin, end in spans:
        for fixation in recording.during(eye, begin, end):
            measured = _FixationColumns(
                fixation_index=len(rows) + 1,
                duration=fixation.duration - max(begin - fixation.start, 0) - max(fixation.end - end, 0),
                x=fixation.x,
                y=fixation.y,
                start=max(fixation.start, begin) - onset,
                pupil=fixation.pupil,
                blink=_BLINKS[fixation.blink_before, fixation.blink_after],
                eye=EYES[eye],
            )
            quality = _QualityColumns(n_blinks, calibration_error, drift_error, fixation.pixels_per_degree)
            rows.append((measured, quality))
    return rows


def _changes(pages: list[Page], crossings: Crossings) -> pd.DataFrame:
    """The columns of the display changes, by the page's place and the eye."""
    places = {page: place for place, page in enumerate(pages)}
    index = pd.MultiIndex.from_tuples([(places[page], EYES[eye]) for page, eye in crossings])
    changes = pd.DataFrame(list(crossings.values()), index, change_columns.COLUMNS)
    changes = changes.astype({change_columns.TRIGGER: "str", change_columns.BLINK: "boolean"})
    # Times have one decimal at most, and subtracting them adds noise that a limit would see.
    changes = changes.round({change_columns.DELAY: 3, change_columns.TIME: 3})
    if changes[change_columns.BOUNDARY].isna().all():
        del changes[change_columns.BOUNDARY]
    return changes


def _variables(trials: list[AscTrial], pages: list[Page], ours: list[str]) -> pd.DataFrame:
    """A row for each page: its file, its trial's number and label, and the variables that the experiment sent.

    `ours` are the columns that the fixations have already.
    """
    of_eyetrack = eyetrack_variables(trials)
    cells = pd.DataFrame([_values(page) | of_eyetrack.get(page.trial, {}) for page in pages], dtype="str")
    questions = sum(of_eyetrack.get(page.trial, {}).get("screen") == "question" for page in pages)
    if questions:
        note(
            f"{questions:,} trial(s) show a question, whose answer is the accuracy of the trial before. Leave them out "
            f"with {spell('exclude', {'screen': 'question'})}."
        )
    keys = pd.DataFrame([(page.trial.reader, page.trial.number, page.trial.label) for page in pages], columns=_KEYS)
    if any(page.n_pages > 1 for page in pages):
        keys["page"] = [page.number for page in pages]
    taken = {*OUR_COLUMNS, *_MEASURED, *_QUALITY, *ours, *keys} - {"text_id", "text"}
    cells = cells.rename(columns=lambda name: f"{name}_source" if fold(name) in taken else name)
    with collect_notes(quiet=True):
        typed = infer_types(cells.fillna("").replace(".", ""), TEXT_NAMES, "", "", ".")
    return pd.concat([keys, typed], axis="columns")


def _values(page: Page) -> dict[str, str]:
    """Each variable's last value. If one was sent for each page, that page's."""
    return {
        name: values[page.number - 1] if len(values) == page.n_pages else values[-1]
        for name, values in page.trial.variables.items()
    }


def _names_of_ids(frame: pd.DataFrame) -> list[str]:
    """The variables that could name the texts. An experiment's `item` may hold the whole sentence, which is no id."""
    names = []
    for name in TEXT_NAMES:
        column = find_column(frame, name)
        if column and not as_text(frame[column]).str.contains(" ").any():
            names.append(name)
    return names


def _with_ids(table: Table) -> Table:
    """The file is the reader and the trial's number its id, unless the user named variables for them."""
    trial_ids = as_text(table.frame["trial_order"])
    reader_is_named = table.is_chosen("reader_id")
    if reader_is_named:  # a reader may then have several files
        trial_ids = table.frame["file"] + "_" + trial_ids
    table = table.put_ids("reader_id", keep_source=reader_is_named)
    if table.is_chosen("trial_id"):
        return table.put_ids("trial_id", keep_source=True)
    return table.put("trial_id", trial_ids)


def _with_a_text_for_each_page(table: Table) -> Table:
    suffix = "_page" + as_text(table.frame["page"])
    table = table.put("trial_id", table.frame["trial_id"] + suffix)
    if not table.has("text_id"):
        return table
    return table.put("text_id", as_text(table.column("text_id")) + suffix, keep_source=True)


def _with_own_areas(source: Source, fixations: Table, pages: list[Page], record: dict[str, Any]) -> Corpus:
    rows = [(place, *area) for place, page in enumerate(pages) for area in page.areas]
    areas = pd.DataFrame(rows, columns=[_PAGE_ROW, "word_index", "word", *EDGES])
    areas = fixations.frame[[*TRIAL, _PAGE_ROW]].drop_duplicates().merge(areas, on=_PAGE_ROW).drop(columns=_PAGE_ROW)
    fixations = shape_values(fixations.drop([_PAGE_ROW]))
    return assemble_trials(source, Table(areas, fixations.label), fixations, source.open_readers(), **record)


def _with_given_words(source: Source, fixations: Table, words: Table, record: dict[str, Any]) -> Corpus:
    """Each trial's text is the one that a variable names. Trials without one, such as practice, are left out."""
    if not words.has("word", "left", "right"):
        raise InputError(
            f"{words.label} has no boxes, and an ASC file has only the fixations' x and y. Give a table with text_id, "
            "word, left and right in pixels (on several lines, also top and bottom)."
        )
    if words.has("text_id"):
        known = set(as_text(words.column("text_id")))
        if not (fixations.has("text_id") and as_text(fixations.column("text_id")).isin(known).any()):
            fixations = fixations.choosing("text_id", _variable_of_texts(fixations, known, words))
        shown = as_text(fixations.column("text_id")).isin(known).to_numpy()
        n_lacking = len(np.unique(fixations.groups(TRIAL)[~shown]))
        if n_lacking:
            names = listing(as_text(fixations.column("text_id"))[~shown].unique())
            note(f"Left out {n_lacking:,} trial(s) whose texts are not in {words.label}: {names}.")
        fixations = fixations.take(shown)
    return assemble(source, words, fixations, source.open_readers(), keep_trial_id=False, **record)


def _variable_of_texts(fixations: Table, known: set[str], words: Table) -> str:
    """The variable that holds the most of the texts' ids. Two that hold as many must be copies of each other."""
    frame = fixations.frame.drop_duplicates(TRIAL).drop(columns=[*TRIAL, *_MEASURED, "trial_order", "n_blinks"])
    frame = frame.drop(columns=list(change_columns.COLUMNS), errors="ignore")
    values = {name: as_text(frame[name]) for name in frame}
    n_ids = {}
    for name, cells in values.items():
        is_id = cells.isin(known)
        if is_id.mean() > 0.5:
            n_ids[name] = cells[is_id].nunique()
    best = [name for name, count in n_ids.items() if count == max(n_ids.values())]
    if len({tuple(values[name]) for name in best}) != 1 or "text_id" in fixations.chosen:
        finding = f"{listing(best)} could each be" if best else "no variable of the trials is"
        raise InputError(
            f"{fixations.label}: {finding} the text_id of {words.label} ({listing(sorted(known), 3)}). "
            f"Name it with {use_column('text_id')}."
        )
    note(f"{fixations.label}: each trial's text is the one that its variable {best[0]} names.")
    return best[0]
