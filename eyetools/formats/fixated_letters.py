"""A fixation report on single letters that comes without its areas: they are made from the texts."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..io import as_text
from ..messages import InputError, note
from .letters import FEWEST_LETTERS, comparable, letter_spellings
from .table import TRIAL, Table


class Lettering(NamedTuple):
    """One way in which a text may have been cut into areas."""

    text_id: str
    letters: list[str]


class LetterMatcher:
    """Compares the fixations' labels with the letters that each lettering has at their places."""

    def __init__(self, letterings: list[Lettering], labels: pd.Series, index: np.ndarray) -> None:
        self.letterings = letterings
        self.index = index
        self.text_ids = np.array([lettering.text_id for lettering in letterings])
        self.lengths = np.array([len(lettering.letters) for lettering in letterings])
        self.starts = np.cumsum(self.lengths) - self.lengths
        letters = [letter for lettering in letterings for letter in lettering.letters]
        spellings = [comparable(letter.strip()) for letter in [*letters, *labels]]
        codes = pd.factorize(pd.Series(spellings, dtype=object))[0]
        self.letter_codes = codes[: len(letters)]
        self.label_codes = codes[len(letters) :]

    def best(self, rows: np.ndarray, text_id: str | None) -> tuple[Lettering, np.ndarray] | None:
        """The lettering that fits most of one trial's fixations, and which those are; or None if no one text does.

        If the trial names one of the texts, only that is tried, and one fitting letter is enough.
        """
        if text_id is not None and text_id in self.text_ids:
            tried, fewest = np.flatnonzero(self.text_ids == text_id), 1
        else:
            tried, fewest = np.arange(len(self.letterings)), FEWEST_LETTERS
        # These have a row for each lettering that is tried, and a column for each fixation.
        index = self.index[rows]
        inside = (index > 0) & (index <= self.lengths[tried, None])
        places = np.where(inside, self.starts[tried, None] + index - 1, 0)
        fits = inside & (self.letter_codes[places] == self.label_codes[rows])

        n_fitting = fits.sum(axis=1)
        scores = np.where(n_fitting >= 0.9 * inside.sum(axis=1), n_fitting, 0)
        best = scores.argmax()
        best_texts = set(self.text_ids[tried][scores == scores[best]])
        if scores[best] < fewest or len(best_texts) > 1:
            return None
        return self.letterings[tried[best]], fits[best]


def areas_of_texts(fixations: Table, texts: Table) -> tuple[Table, Table]:
    """A row for each letter of each trial, from the text that has the fixated letters at their places.

    The fixations come back without labels, and without the trials that fit no text.
    """
    index = fixations.frame["word_index"].to_numpy("int64", na_value=0)
    matcher = LetterMatcher(_letterings(texts), letter_spellings(fixations.column("word")), index)
    named = as_text(fixations.column("text_id")).to_numpy() if fixations.has("text_id") else None
    in_matched_trial = np.zeros(len(index), dtype=bool)
    fits_text = np.zeros(len(index), dtype=bool)
    areas = []
    for (reader, trial), rows in fixations.frame.groupby(TRIAL, sort=False).indices.items():
        match = matcher.best(rows, None if named is None else named[rows[0]])
        if match is None:
            continue
        lettering, fits = match
        in_matched_trial[rows] = True
        fits_text[rows] = fits
        columns = {"reader_id": reader, "trial_id": trial, "word": lettering.letters, "text_id": lettering.text_id}
        areas.append(pd.DataFrame(columns))
    if not areas:
        raise InputError(f"{fixations.label}: the areas are single letters, and fit no text of {texts.label}.")

    n_lost = len(np.unique(fixations.groups(TRIAL)[~in_matched_trial]))
    if n_lost:
        note(f"{fixations.label}: left out {n_lost:,} trial(s) whose fixated letters fit no one text of {texts.label}.")
    n_strays = int((in_matched_trial & ~fits_text & (index > 0)).sum())
    if n_strays:
        note(f"{fixations.label}: {n_strays:,} fixation(s) are on letters that the text lacks there, and are off it.")
    frame = pd.concat(areas, ignore_index=True)
    if not texts.facts.get("given"):  # texts from a report's own column have no ids of the user's
        frame = frame.drop(columns="text_id")
    fixations = fixations.put("word_index", fixations.frame["word_index"].where(fits_text))
    return Table(frame, fixations.label), fixations.drop(fixations.parts("word")).take(in_matched_trial)


def _letterings(texts: Table) -> list[Lettering]:
    """Each text with and without areas for its spaces, and with and without areas for its accents."""
    letterings = []
    for text_id, text in Corpus(texts.frame).texts().items():
        for space in ("", " "):
            line = space.join(text.words)
            letterings.append(Lettering(text_id, list(unicodedata.normalize("NFC", line))))
            if not line.isascii():
                letterings.append(Lettering(text_id, list(unicodedata.normalize("NFD", line))))
    return letterings
