"""The UCL corpus (Frank, Fernandez Monsalve, Thompson and Vigliocco, 2013), as its authors published it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup
from ..io import look_up, numbers, require_columns
from ..messages import InputError, spell
from .assemble import assemble
from .source import Format, Source
from .table import Table

_FIXATION_FILE = "eyetracking.fix.txt"
_TRIAL_FILE = "eyetracking.RT.txt"
_READER_FILE = "eyetracking.subj.txt"
_LEFT_MARGIN_PIXELS = 39
_LETTER_PIXELS = 14
_TRIAL = ["subj_nr", "sent_nr"]
_NAMES = {
    "reader_id": ["subj_nr"],
    "text_id": ["sent_nr"],
    "text": ["sentence"],
    "word_index": ["word_pos"],
    "duration": ["fix_duration"],
    "x": ["gaze_x"],
    "y": ["gaze_y"],
}


def _matches(source: Source) -> bool:
    return bool(source.path and (source.path.name == _FIXATION_FILE or (source.path / _FIXATION_FILE).exists()))


def _read(source: Source) -> Corpus:
    """Read the eye-tracking part, with the sentences that were eye-tracked."""
    if not source.path or source.words:
        raise InputError(f"The UCL corpus is read from its folder alone. Give that, without {spell('words')}.")
    folder = source.folder or source.path.parent
    fixations = _open(source, folder / _FIXATION_FILE, "fixations")
    stimuli = _open(source, folder / "stimuli.txt", "words", lambda name: name in ("sent_nr", "sentence"))

    require_columns(fixations.frame, fixations.label, [*_TRIAL, "gaze_x", "letter_pos"])
    # The authors list each trial's fixations in the order in which they occurred.
    fixations = fixations.put("fixation_index", fixations.frame.groupby(_TRIAL).cumcount() + 1)
    keys_first = [*_TRIAL, *fixations.frame.columns.drop(_TRIAL)]
    fixations = fixations.with_frame(fixations.frame[keys_first])
    if (folder / _TRIAL_FILE).exists():
        rows = _open(source, folder / _TRIAL_FILE, "trials", lambda name: name in (*_TRIAL, "sent_pos"))
        trials = rows.frame.drop_duplicates(_TRIAL).set_index(_TRIAL)
        fixations = fixations.add("trial_order", look_up(fixations.frame, trials)["sent_pos"])

    stimuli = stimuli.put_ids("text_id")
    was_tracked = stimuli.frame["text_id"].isin(fixations.column("text_id")).to_numpy()
    corpus = assemble(source, stimuli.take(was_tracked), fixations, _open_readers(source, folder), language="en")
    return _with_boxes_and_landings(corpus, fixations.label)


def _open(source: Source, file: Path, role: str, keep: Callable[[str], bool] | None = None) -> Table:
    if not file.exists():
        raise InputError(
            f"The UCL corpus needs {file.name}, which is not in {file.parent}. Unpack all its files there."
        )
    return source.open([source.part(file)], role, _NAMES, keep)


def _open_readers(source: Source, folder: Path) -> Table | None:
    if source.readers:
        return source.open_readers()
    if (folder / _READER_FILE).exists():
        return _open(source, folder / _READER_FILE, "readers")
    return None


def _with_boxes_and_landings(corpus: Corpus, label: str) -> Corpus:
    """Lay the words out as the authors did. A word's area starts at the space before it, the first word's too."""
    words, fixations = corpus.words, corpus.require_fixations("Reading")
    area_letters = words["word"].str.len() + 1
    area_starts = area_letters.groupby(words["text_id"]).cumsum() - area_letters  # as a letter_pos, which is from 1
    left = _LEFT_MARGIN_PIXELS + _LETTER_PIXELS * (area_starts - 1)
    words = words.assign(line=1, left=left, right=left + _LETTER_PIXELS * area_letters)

    letter = numbers(fixations["letter_pos"], label).to_numpy()
    x = numbers(fixations["gaze_x"], label).to_numpy()
    # The authors give a fixation exactly on an edge to the letter on its left, so it stays just short of the edge.
    in_line = np.clip((x - _LEFT_MARGIN_PIXELS) / _LETTER_PIXELS + 1, letter, letter + 0.999)
    rows = WordLookup(words).fixated_rows(fixations)
    landing = pd.Series(in_line - area_starts.to_numpy()[rows]).where(rows >= 0).round(6)
    return replace(corpus, words=words, fixations=fixations.assign(landing=landing))


FORMAT = Format("ucl", _matches, _read)
