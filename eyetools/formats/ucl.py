"""The UCL corpus (Frank, Fernandez Monsalve, Thompson and Vigliocco, 2013), as its authors published it."""

from pathlib import Path

import pandas as pd

from ..corpus import Corpus
from ..tables import read_table

LEFT_MARGIN_PIXELS = 39
LETTER_PIXELS = 14
_NAMES = {"subj_nr": "reader_id", "sent_nr": "text_id", "word_pos": "word_index", "fix_duration": "duration"}


def read_ucl(folder: Path) -> Corpus:
    """Read the eye-tracking part, with the sentences that were eye-tracked."""
    files = tuple(folder / name for name in ("stimuli.txt", "eyetracking.fix.txt", "eyetracking.subj.txt"))
    stimuli, fixations, readers = (
        read_table(file, text=["subj_nr", "sent_nr", "sentence"]).rename(columns=_NAMES) for file in files
    )
    stimuli = stimuli[stimuli["text_id"].isin(fixations["text_id"])]
    words = stimuli[["text_id"]].assign(word=stimuli["sentence"].str.split()).explode("word", ignore_index=True)
    words.insert(1, "word_index", words.groupby("text_id").cumcount() + 1)
    fixations = fixations.drop(columns="word").astype({"word_index": "Int64"})
    fixations.insert(2, "fixation_index", fixations.groupby(["reader_id", "text_id"]).cumcount() + 1)
    fixations["landing"] = _landing(fixations, words)
    return Corpus(words, fixations, readers, {"source": str(folder), "format": "ucl"}, files)


def _landing(fixations: pd.DataFrame, words: pd.DataFrame) -> pd.Series:
    """Letters from the left edge of the word's area, which starts at the space before the word."""
    width = words["word"].str.len() + (words["word_index"] > 1)
    edges = words.assign(edge=width.groupby(words["text_id"]).cumsum() - width).set_index(["text_id", "word_index"])
    edge = fixations.join(edges["edge"], on=["text_id", "word_index"])["edge"]
    return (fixations["gaze_x"] - LEFT_MARGIN_PIXELS) / LETTER_PIXELS - edge
