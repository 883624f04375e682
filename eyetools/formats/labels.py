"""Holding each fixation's own label against the word at its index, which is how a shifted index shows."""

import unicodedata

import numpy as np
import pandas as pd

from ..corpus import WordLookup, trial_keys
from ..errors import InputError, listing
from ..notes import note
from ..tables import as_text, first_row, fold
from .fixations import name_trial
from .source import Table

_SHIFTS = (0, 1, -1)
_FEWEST_TEXTS = 8  # to tell counting from 0 from a code for fixations off the text


def _essence(label: str) -> str:
    """A label without what differs between exports of one word: case, quote marks and other punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", label).casefold()))


class Labels:
    """Fixations' labels and the words, coded so that equal spellings have equal numbers."""

    def __init__(self, fixations: Table, words: pd.DataFrame) -> None:
        self.lookup, self.words = WordLookup(words), words
        self.index = fixations.frame["word_index"].to_numpy(dtype="int64", na_value=0)
        on_text = fixations.frame["word_index"].notna().to_numpy()
        self.given = as_text(fixations.column("word")).fillna("")
        codes, distinct = pd.factorize(pd.concat([words["word"], self.given], ignore_index=True))
        codes = pd.factorize(pd.Series(["", *map(_essence, distinct)], dtype=object))[0][codes + 1]
        self.of_words, self.of_fixations = codes[: len(words)], codes[len(words) :]
        self.known = on_text & (self.of_fixations > 0)  # `.` and `-` also stand for no label

    def wrong(self, texts: np.ndarray, shift: int = 0, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Which fixations are labelled otherwise than the word at their index."""
        found = self.lookup.rows(texts, self.index[rows] + shift)
        return self.known[rows] & ((found < 0) | (self.of_words[found] != self.of_fixations[rows]))

    def agreement(self, rows: np.ndarray, shift: int = 0) -> np.ndarray:
        """For each text, the share of these fixations' labels that it has at their places."""
        rows = rows[self.known[rows]]
        texts = np.arange(len(self.lookup.lengths))[:, None]
        return 1 - self.wrong(texts, shift, rows).sum(axis=1) / max(len(rows), 1)


def align(fixations: Table, words: pd.DataFrame, texts: np.ndarray, words_from_zero: bool, check: bool) -> None:
    """Make `word_index` point at the words, which count from 1 by now. Labels have the last say, and are dropped."""
    index = fixations.frame["word_index"]
    labels = Labels(fixations, words) if check and fixations.has("word") else None
    shift = _common_shift(fixations, labels, texts, WordLookup(words).lengths, words_from_zero)
    if shift != words_from_zero:
        note(
            f"{fixations.label}: the fixations count words from {1 - shift} and the words from {1 - words_from_zero}. "
            "Their labels or the texts' lengths settle it, and word_index now counts from 1 in both."
        )
    index = index + shift
    if labels is not None:
        labels.index += shift
        if _mend_trials(fixations, labels, texts):
            index = pd.Series(labels.index, dtype="Int64").mask(index.isna())
    fixations.put("word_index", index)
    if labels is not None:
        fixations.frame = fixations.frame.drop(columns=fixations.parts("word"))
    # Whatever else goes by that name must not pass for a label when the corpus is saved and read again.
    if own := [name for name in fixations.frame if fold(name) == "word" and not fixations.exact]:
        note(f"{fixations.label}: its own column {own[0]} is called {own[0]}_source, since eyetools uses that name.")
        fixations.frame = fixations.frame.rename(columns={name: f"{name}_source" for name in own})


def _common_shift(
    fixations: Table, labels: Labels | None, texts: np.ndarray, lengths: np.ndarray, words_from_zero: bool
) -> int:
    """What to add to every fixation's index."""
    plausible = list(_SHIFTS)
    if labels is not None and labels.known.any():
        faults = [int(labels.wrong(texts, shift).sum()) for shift in _SHIFTS]
        # Only a shift that nearly all labels bear out; otherwise each trial is looked at alone.
        allowed = min(min(faults), labels.known.sum() // 10)
        plausible = [shift for shift, count in zip(_SHIFTS, faults, strict=True) if count <= allowed]
        if len(plausible) <= 1:
            return plausible[0] if plausible else int(words_from_zero)
    index = fixations.frame["word_index"]
    if not words_from_zero and (labels is None or not labels.known.any()) and _end_one_short(index, texts, lengths):
        return 1
    if not words_from_zero or index.isna().all():
        return int(words_from_zero)
    if 1 in plausible and (index == 0).any():
        return 1
    raise InputError(
        f"{fixations.label} ({name_trial(fixations.frame, first_row(index.notna()))} and the rest): the words count "
        "from 0, no fixation is on word 0, and no labels tell whether the fixations count from 0 or 1. Number both "
        "from 1, or add the fixated word (CURRENT_FIX_INTEREST_AREA_LABEL in Data Viewer)."
    )


def _end_one_short(index: pd.Series, texts: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether positions run from 0 to one short of the end in most of many texts, and reach the end in none."""
    reach = index.groupby(texts).agg(["min", "max"]).dropna()
    short = lengths[reach.index] - reach["max"]
    return len(reach) >= _FEWEST_TEXTS and short.min() == 1 and ((short == 1) & (reach["min"] == 0)).mean() > 0.5


def _mend_trials(fixations: Table, labels: Labels, texts: np.ndarray) -> bool:
    wrong = labels.wrong(texts)
    if not wrong.any():
        return False
    trials = fixations.frame.groupby(trial_keys(fixations.frame), sort=False).ngroup()
    affected = trials[trials.isin(trials[wrong])]
    moved, names = 0, []
    for _, group in affected.groupby(affected):
        rows = group.index.to_numpy()
        mended = _mended(labels, texts[rows], rows)
        if mended is None:
            raise _mismatch(fixations, labels, texts, rows[first_row(wrong[rows])], affected.nunique())
        moved += int((mended != labels.index[rows])[labels.known[rows]].sum())
        labels.index[rows] = mended
        names.append(f"({name_trial(fixations.frame, rows[0])})")
    note(
        f"{fixations.label}: {moved:,} fixation(s) in {len(names):,} trial(s) had a label other than the word at their "
        f"index, and were moved to the word that the label names: {listing(names, limit=3)}."
    )
    return True


def _mended(labels: Labels, texts: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """One trial's indices as its labels have them, or None where they do not settle it."""
    shifts = [shift for shift in (1, -1, 2, -2) if not labels.wrong(texts, shift, rows).any()]
    if shifts:
        return labels.index[rows] + shifts[0] if len(shifts) == 1 else None
    text = labels.of_words[labels.lookup.rows_of(texts[0])]
    mended, known = labels.index[rows].copy(), labels.known[rows]
    for place in np.flatnonzero(labels.wrong(texts, 0, rows)):
        [positions] = np.nonzero(text == labels.of_fixations[rows[place]])
        if len(positions) != 1:
            return None
        mended[place] = positions[0] + 1
    # Renumbering keeps the words' order. Crossing over means another sentence, such as another condition's.
    pairs = np.unique(np.column_stack([labels.index[rows], mended])[known], axis=0)
    return mended if (np.diff(pairs[:, 1]) >= 0).all() else None


def _mismatch(fixations: Table, labels: Labels, texts: np.ndarray, row: int, trials: int) -> InputError:
    [found] = labels.lookup.rows(texts[[row]], labels.index[[row]])
    there = f"is {labels.words['word'].iloc[found]!r}" if found >= 0 else "does not exist"
    return InputError(
        f"{fixations.label}, row {row + 1} ({name_trial(fixations.frame, row)}): the fixation is labelled "
        f"{labels.given.iloc[row]!r}, but word {labels.index[row]} of that text {there}. Labels disagree in "
        f"{trials:,} trial(s). Check that the words are those this reader saw (if conditions share an item number, "
        "use --column text_id=item+condition). If the labels are not the fixated words, use --no-label-check."
    )


def texts_by_labels(fixations: Table, words: Table, trials: np.ndarray) -> pd.Series:
    """Each fixation's text, as the one text that has all of its trial's labels in their places."""
    labels = Labels(fixations, words.frame)
    found = np.zeros(len(trials), dtype="int64")
    for rows in pd.Series(trials).groupby(trials).indices.values():
        for shift in _SHIFTS:
            if len(fitting := np.flatnonzero(labels.agreement(rows, shift) == 1)):
                break
        if len(fitting) != 1:
            which = f"texts {listing(labels.lookup.text_ids[fitting])} all have" if len(fitting) else "no text has"
            raise InputError(
                f"{fixations.label}, row {rows[0] + 1} ({name_trial(fixations.frame, rows[0])}): nothing names this "
                f"trial's text, and in {words.label} {which} its fixated words. Name the column that gives the text, "
                "as in --column text_id=item+condition, or give the interest-area report as --words."
            )
        found[rows] = fitting[0]
    note(f"{fixations.label} names no text, so each trial was matched to the text in {words.label} that has its words.")
    return pd.Series(labels.lookup.text_ids[found])
