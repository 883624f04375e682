"""The UCL corpus (Frank, Fernandez Monsalve, Thompson and Vigliocco, 2013), as its authors published it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Corpus, WordLookup
from ..errors import InputError
from ..tables import numbers, require_columns
from .assemble import assemble
from .loader import Loader
from .source import Table

FIXATION_FILE = "eyetracking.fix.txt"
LEFT_MARGIN_PIXELS = 39
LETTER_PIXELS = 14
_NAMES = {
    "reader_id": ["subj_nr"],
    "text_id": ["sent_nr"],
    "text": ["sentence"],
    "word_index": ["word_pos"],
    "duration": ["fix_duration"],
}


def read_ucl(folder: Path, readers: Table | None, loader: Loader) -> Corpus:
    """Read the eye-tracking part, with the sentences that were eye-tracked."""
    for name in (FIXATION_FILE, "stimuli.txt"):
        if not (folder / name).exists():
            raise InputError(f"The UCL corpus needs {name}, which is not in {folder}. Unpack all its files there.")
    fixations = loader.table(folder / FIXATION_FILE, "fixations", _NAMES)
    require_columns(fixations.frame, fixations.label, ["subj_nr", "sent_nr", "gaze_x", "letter_pos"])
    # The authors list each trial's fixations in the order in which they occurred.
    fixations.put("fixation_index", fixations.frame.groupby(["subj_nr", "sent_nr"]).cumcount() + 1)
    fixations.frame = fixations.frame[["subj_nr", "sent_nr", *fixations.frame.columns.drop(["subj_nr", "sent_nr"])]]

    stimuli = loader.table(folder / "stimuli.txt", "words", _NAMES, keep=lambda name: name in ("sent_nr", "sentence"))
    stimuli.put_ids("text_id")
    stimuli.keep_rows(np.flatnonzero(stimuli.frame["text_id"].isin(fixations.column("text_id"))))
    if readers is None and (folder / "eyetracking.subj.txt").exists():
        readers = loader.table(folder / "eyetracking.subj.txt", "readers", _NAMES)

    corpus = assemble(stimuli, fixations, readers, loader, language="en")
    fixations.frame["landing"] = _landing(fixations, corpus.words)
    return corpus


def _landing(fixations: Table, words: pd.DataFrame) -> np.ndarray:
    """Letters from the left edge of the word's area. That starts at the space before the word, the first one too."""
    frame = fixations.frame
    width = words["word"].str.len() + 1
    space = (width.groupby(words["text_id"]).cumsum() - width).to_numpy()  # as a letter_pos
    rows = WordLookup(words).fixated_rows(frame)
    letter, x = (numbers(frame[name], fixations.label).to_numpy() for name in ("letter_pos", "gaze_x"))
    # The authors give a fixation exactly on an edge to the letter on its left, so it stays just short of the edge.
    position = np.clip((x - LEFT_MARGIN_PIXELS) / LETTER_PIXELS + 1, letter, letter + 0.999)
    return np.where(rows >= 0, position - space[rows], np.nan).round(6)
