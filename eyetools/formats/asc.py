"""EyeLink ASC files as a corpus: which part of a trial is reading, its fixations, its variables and its words."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import EDGES, Corpus
from ..io import as_text, find_column, fold, plain_suffix
from ..io.columns import infer_types
from ..messages import InputError, collect_notes, listing, nearest, note, progress, spell
from ..names import TEXT_NAMES
from ..options import option, option_group
from .asc_file import Area, Trial, areas_in_file, is_asc, trials_in
from .assemble import assemble
from .fixations import one_eye, shape_values
from .source import Format, Source, visible
from .table import OUR_COLUMNS, Table, use_column
from .trials import TRIAL, assemble_trials
from .words import open_words

# What experiment software usually sends when the text appears, and when it goes. The first that a file has counts.
_STARTS = ("SYNCTIME", "DISPLAY ON", "DISPLAY_ON", "DISPLAY_SENTENCE", "DISPLAY_SCREEN", "!V IAREA FILE")
_ENDS = ("DISPLAY OFF", "DISPLAY_OFF", "ENDBUTTON", "ENDSENTENCE", "END_SENTENCE", "BLANK_SCREEN")
_EYETRACK_ID = re.compile(r"(?P<trial_type>[A-Z])(?P<condition>\d+)I(?P<item>\d+)D(?P<dependent>\d+)")
_BLINKS = np.array(["NONE", "BEFORE", "AFTER", "BOTH"])
_MEASURED = ("fixation_index", "duration", "x", "y", "start", "pupil", "blink", "eye")
_OF_TRIALS = ("file", "trial_order", "trial_label", "n_blinks", "calibration_error", "drift_error")
_SAME_MOMENT_MS = 50


@option_group
class Messages:
    """The messages between which a trial's text was read."""

    start_message: str | None = option(
        None, "In ASC files, the message at which reading starts. START is the start of the recording.", "TEXT"
    )
    end_message: str | None = option(
        None, "In ASC files, the message at which reading ends. END is the end of the recording.", "TEXT"
    )


def _files(source: Source) -> list[Path]:
    """The file, or a folder's ASC files. Experiment Builder gives each session a folder of its own."""
    if not source.folder:
        return [source.path] if source.path else []
    found = [file for file in visible(source.folder) if file.is_file() and is_asc(file)]
    deeper = (sorted(source.folder.glob(pattern)) for pattern in ("*/*", "*/*/*"))
    return found or [f for files in deeper for f in files if plain_suffix(f) == ".asc" and not f.name.startswith(".")]


def _matches(source: Source) -> bool:
    if not source.folder:
        return bool(source.path and is_asc(source.path))
    return bool(_files(source)) and not any(p.role == "fixations" or p.has_prefix("CURRENT_FIX_") for p in source.parts)


def _read(source: Source, start_message: str | None = None, end_message: str | None = None) -> Corpus:
    files = _files(source)
    if not files:
        raise InputError(f"{spell('format', 'asc')} reads an ASC file or a folder of them, and the source has none.")
    readers = pd.Series([re.sub(r"(?i)(\.asc)?(\.(gz|bz2|xz|zip|txt))?$", "", file.name) for file in files])
    if readers.duplicated().any():
        raise InputError(
            f"{source.path} has two files for {readers[readers.duplicated()].iloc[0]}. Rename or move one."
        )
    trials = [
        trial
        for file, reader in progress("Reading ASC files", zip(files, readers, strict=True), len(files), "file")
        for trial in trials_in(file, reader, source.options.encoding)
    ]
    label = str(source.path)
    start, end = (
        _message(trials, start_message, _STARTS, "START", label),
        _message(trials, end_message, _ENDS, "END", label),
    )
    note(
        f"{label}: reading is taken to last from the message {start} to {end}, and fixations are cut at those times. "
        f"For others, use {spell('start_message')} and {spell('end_message')}."
    )
    spans = [(trial, span) for trial in trials if (span := _span(trial, start, end, needs_end=bool(end_message)))]
    _note_left_out(trials, [trial for trial, _ in spans], f"lack the message {start}{f' or {end}' * bool(end_message)}")
    fixations = _fixations(source, spans, files)
    record = {"start_message": start, "end_message": end}
    given = source.find("words", lambda part: False)
    areas = [] if source.words else [_areas(source, trial, span[0], len(files)) for trial, span in spans]
    if any(areas):
        return _with_own_areas(source, fixations, [trial for trial, _ in spans], areas, record)
    if not given:
        raise InputError(
            f"{label} has no areas of words: no .ias files, and no boxes of letters in its messages. Give a table with "
            f"text_id, word, left and right (on several lines, also top and bottom) as {spell('words')}."
        )
    return _with_given_words(source, fixations, open_words(source, given), record)


def _message(trials: list[Trial], given: str | None, usual: tuple[str, ...], otherwise: str, label: str) -> str:
    """The message that the user named, or the first of the usual ones that most trials have."""
    if given is None:
        return next((text for text in usual if 2 * sum(bool(t.times(text)) for t in trials) > len(trials)), otherwise)
    if not any(trial.times(str(given)) for trial in trials):
        known = dict.fromkeys(text[:40] for trial in trials[:5] for _, text in trial.messages if text[:1].isalpha())
        raise InputError(f"No trial of {label} has the message {given}. {nearest(str(given), known)}")
    return str(given)


def _span(trial: Trial, start: str, end: str, needs_end: bool) -> tuple[float, float] | None:
    """When a trial's text was read. It ends at the latest when the recording does, or when other areas are loaded."""
    if not (begins := trial.times(start)[:1] or [trial.begins] * (start == "START")):
        return None
    begin = max(begins[0], trial.begins)
    ends = [time for time in trial.times(end) if time > begin]
    later = [time for time in trial.times("!V IAREA FILE") if time > begin + _SAME_MOMENT_MS][start == "START" :]
    if needs_end:
        return (begin, ends[0]) if ends else None
    return begin, min([*ends[:1], *later[:1], *(time for time in trial.times("END") if time > begin), trial.ends])


def _note_left_out(trials: list[Trial], kept: list[Trial], cause: str) -> None:
    remaining = set(kept)
    if gone := [f"{trial.reader} {trial.number}" for trial in trials if trial not in remaining]:
        note(
            f"Left out {len(gone):,} of {len(trials):,} trial(s) that {cause}. By file and trial: {listing(gone, 10)}."
        )


def _fixations(source: Source, spans: list[tuple[Trial, tuple[float, float]]], files: list[Path]) -> Table:
    """The fixations of one eye within each trial's span, with the trial's variables."""
    rows = [
        (number, *row)
        for number, (trial, span) in enumerate(spans)
        for eye in "LR"
        for row in _of_eye(trial, eye, *span)
    ]
    if not rows:
        raise InputError(
            f"{source.path} has no fixations during reading. Convert the .edf again with its events, "
            f"or name the message at which reading starts with {spell('start_message')}."
        )
    frame = pd.DataFrame(rows, columns=["row", *_MEASURED, *_OF_TRIALS[3:]])
    trials = [trial for trial, _ in spans]
    _note_left_out(trials, [trials[row] for row in frame["row"].unique()], "have no fixation during reading")
    of_trials = _variables(trials).iloc[frame.pop("row")].reset_index(drop=True)
    keys = [name for name in ("file", "text_id", "trial_order", "trial_label") if name in of_trials]
    frame = pd.concat([of_trials[keys], frame, of_trials.drop(columns=keys)], axis="columns")
    # An experiment's `item` may hold the whole sentence, which makes a poor id.
    named = [
        n for n in TEXT_NAMES if (own := find_column(frame, n)) and not as_text(frame[own]).str.contains(" ").any()
    ]
    table = source.table(
        [frame], [source.part(file) for file in files], "fixations", {"reader_id": ("file",), "text_id": named}
    )
    sessions = table.is_chosen("reader_id")
    table = table.put_ids("reader_id", keep_source=sessions)
    trial_ids = (frame["file"] + "_" if sessions else "") + as_text(frame["trial_order"])
    table = (
        table.put_ids("trial_id", keep_source=True) if table.is_chosen("trial_id") else table.put("trial_id", trial_ids)
    )
    return one_eye(table, source.options.eye)


def _of_eye(trial: Trial, eye: str, begin: float, end: float) -> list[tuple[Any, ...]]:
    fixations, blinks = ([one[1:] for one in events if one[0] == eye] for events in (trial.fixations, trial.blinks))
    if not fixations:
        return []
    starts, ends, durations, x, y, pupil = np.array(fixations).T
    blinked = np.array([start for start, _ in blinks])
    # A blink lies between two fixations: after the one, and before the other.
    between = np.bincount(np.searchsorted(starts, blinked), minlength=len(starts) + 1) > 0
    marks = _BLINKS[between[:-1] + 2 * between[1:]]
    kept = (ends > begin) & (starts < end)
    durations = durations - np.maximum(begin - starts, 0) - np.maximum(ends - end, 0)
    columns = (durations, x, y, np.maximum(starts - begin, 0), pupil, marks)
    own = ("left" if eye == "L" else "right", sum(stop > begin and start < end for start, stop in blinks))
    errors = (trial.calibration_errors.get(eye, np.nan), trial.drift_errors.get(eye, np.nan))
    rows = zip(*(column[kept].tolist() for column in columns), strict=True)
    return [(index, *row, *own, *errors) for index, row in enumerate(rows, 1)]


def _variables(trials: list[Trial]) -> pd.DataFrame:
    """A row for each trial: its file, its number and label, and the variables that the experiment sent."""
    cells = pd.DataFrame(
        [trial.variables | own for trial, own in zip(trials, _eyetrack(trials), strict=True)], dtype="str"
    )
    taken = {*OUR_COLUMNS, *_MEASURED, *_OF_TRIALS} - {"text_id", "text"}
    cells = cells.rename(columns=lambda name: f"{name}_source" if fold(name) in taken else name)
    with collect_notes(quiet=True):
        typed = infer_types(cells.fillna("").replace(".", ""), TEXT_NAMES, "", "", ".")
    keys = [(trial.reader, trial.number, trial.label) for trial in trials]
    return pd.concat([pd.DataFrame(keys, columns=list(_OF_TRIALS[:3])), typed], axis="columns")


def _eyetrack(trials: list[Trial]) -> list[dict[str, str]]:
    """EyeTrack packs the condition and the item into a trial's id, and shows a question as a trial of its own."""
    found: list[dict[str, str]] = []
    for trial in trials:
        parts = _EYETRACK_ID.fullmatch(trial.label)
        found.append(parts.groupdict() | {"text_id": trial.label, "screen": "text"} if parts else {})
        if parts and (answer := trial.value("QUESTION_ANSWER")):
            if len(found) > 1 and all(found[-2].get(name) == parts[name] for name in ("condition", "item")):
                found[-2]["accuracy"] = str(int(answer == trial.value("TRIAL_RESULT")))
            # Without its item and condition, a question cannot pass for a sentence in an analysis.
            found[-1] |= {"screen": "question", "item": "", "condition": ""}
    if questions := sum(one.get("screen") == "question" for one in found):
        note(
            f"{questions:,} trial(s) show a question, whose answer is the accuracy of the trial before. Leave them out "
            f"with {spell('exclude', {'screen': 'question'})}."
        )
    return found


def _areas(source: Source, trial: Trial, begin: float, n_files: int) -> list[Area]:
    """The areas that were on the screen when reading began."""
    loaded = [(time, text[13:].strip()) for time, text in trial.messages if text.startswith("!V IAREA FILE")]
    if not loaded:
        return trial.areas
    name = ([name for time, name in loaded if time <= begin + _SAME_MOMENT_MS] or [loaded[0][1]])[-1]
    steps = [step for step in re.split(r"[/\\]", name) if step not in ("", ".", "..") and ":" not in step]
    # Each session has its own IA_1.ias, so the session's folder must be in the path, unless there is one session.
    endings = [steps[n:] for n in range(len(steps)) if len(steps[n:]) >= min(3, len(steps)) or n_files == 1]
    folder = trial.file.absolute().parent
    for path in (place.joinpath(*ending) for ending in endings for place in (folder, *folder.parents[:2])):
        if path.suffix.lower() == ".ias" and path.is_file():
            return areas_in_file(source.text(path))
    raise InputError(
        f"{trial.file}, trial {trial.number}: its areas are in {name}, which is not there. Put the experiment's folder "
        f"runtime beside the file, or give a table of words with their boxes as {spell('words')}."
    )


def _with_own_areas(
    source: Source, fixations: Table, trials: list[Trial], areas: list[list[Area]], record: dict[str, Any]
) -> Corpus:
    _note_left_out(trials, [trial for trial, own in zip(trials, areas, strict=True) if own], "have no areas of words")
    rows = [(trial.reader, trial.number, *area) for trial, own in zip(trials, areas, strict=True) for area in own]
    frame = pd.DataFrame(rows, columns=["_file", "trial_order", "word_index", "word", *EDGES])
    file = fixations.frame["file" if "file" in fixations.frame else "reader_id"]
    keys = fixations.frame[[*TRIAL, "trial_order"]].assign(_file=file)
    frame = keys.drop_duplicates().merge(frame, on=["_file", "trial_order"]).drop(columns=["_file", "trial_order"])
    shown = pd.MultiIndex.from_frame(fixations.frame[TRIAL]).isin(pd.MultiIndex.from_frame(frame[TRIAL]))
    fixations = shape_values(fixations.take(shown))
    return assemble_trials(source, Table(frame, fixations.label), fixations, source.open_readers(), **record)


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
        if lacking := len(np.unique(fixations.groups(TRIAL)[~shown])):
            names = listing(as_text(fixations.column("text_id"))[~shown].unique())
            note(f"Left out {lacking:,} trial(s) whose texts are not in {words.label}: {names}.")
        fixations = fixations.take(shown)
    return assemble(source, words, fixations, source.open_readers(), keep_trial_id=False, **record)


def _variable_of_texts(fixations: Table, known: set[str], words: Table) -> str:
    """The variable that is called as the words' ids are, or else the only one whose values are those ids."""
    frame = fixations.frame.drop_duplicates(TRIAL).drop(columns=[*TRIAL, *_MEASURED, "trial_order", "n_blinks"])
    values = {name: as_text(frame[name]) for name in frame}
    fitting = {name: own[own.isin(known)].nunique() for name, own in values.items() if own.isin(known).mean() > 0.5}
    best = [name for name, count in fitting.items() if count == max(fitting.values())]
    if len({tuple(values[name]) for name in best}) != 1 or "text_id" in fixations.chosen:
        raise InputError(
            f"{fixations.label}: {f'{listing(best)} could each be' if best else 'no variable of the trials is'} the "
            f"text_id of {words.label} ({listing(sorted(known), 3)}). Name it with {use_column('text_id')}."
        )
    note(f"{fixations.label}: each trial's text is the one that its variable {best[0]} names.")
    return best[0]


FORMAT = Format("asc", _matches, _read, Messages)
