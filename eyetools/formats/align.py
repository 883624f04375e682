"""Checking each fixation's `word_index` against its label, which is the fixated word as the tracker wrote it.

An export may count words from 0 where the words count from 1, or be off by one in a few trials. Comparing each label
with the word at the fixation's index shows this, and says how to mend it.
"""

import unicodedata
from copy import copy

import numpy as np
import pandas as pd

from ..corpus import WordLookup, trial_keys
from ..io import as_text, first_row, fold
from ..messages import InputError, listing, note, spell
from .fixations import name_trial
from .reading import Reading
from .table import TRIAL, Table, use_column

# What may have to be added to the indices of a whole table, and to those of a single trial.
_SHIFTS = (0, 1, -1)
_SHIFTS_OF_TRIAL = (1, -1, 2, -2)


def _normalized(label: str) -> str:
    """A label without what differs between exports of one word: case, quote marks and other punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", label).casefold()))


def _spelling_codes(spellings: pd.Series) -> np.ndarray:
    """A number for each spelling, the same for those that normalize alike, and 0 for those of only punctuation."""
    codes, distinct = pd.factorize(spellings)
    normalized = pd.Series(["", *map(_normalized, distinct)], dtype=object)
    return pd.factorize(normalized)[0][codes + 1]


class FixationLabels:
    """The fixations' labels beside the words, in a form that is quick to compare.

    Attributes
    ----------
    index, spellings
        Each fixation's `word_index`, which is 0 off the text, and its label as the source has it.
    word_codes, label_codes
        The words and the labels as numbers, which are equal for the same word.
    known
        Which fixations are on the text and have a label. Exports write `.` or `-` for none.
    """

    def __init__(self, fixations: Table, words: pd.DataFrame) -> None:
        self.words = words
        self.lookup = WordLookup(words)
        self.index = fixations.frame["word_index"].to_numpy(dtype="int64", na_value=0)
        self.spellings = as_text(fixations.column("word")).fillna("")
        codes = _spelling_codes(pd.concat([words["word"], self.spellings], ignore_index=True))
        self.word_codes = codes[: len(words)]
        self.label_codes = codes[len(words) :]
        self.known = fixations.frame["word_index"].notna().to_numpy() & (self.label_codes > 0)

    def at(self, index: pd.Series) -> "FixationLabels":
        """The same labels at other indices."""
        moved = copy(self)
        moved.index = index.to_numpy("int64", na_value=0)
        moved.known = self.known & index.notna().to_numpy()
        return moved

    def wrong(self, texts: np.ndarray, shift: int = 0, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Which fixations have a label other than the word at their index plus `shift`, in these texts."""
        word_rows = self.lookup.rows(texts, self.index[rows] + shift)
        differs = (word_rows < 0) | (self.word_codes[word_rows] != self.label_codes[rows])
        return self.known[rows] & differs

    def agreement(self, rows: np.ndarray, shift: int = 0) -> np.ndarray:
        """For each text, the share of these fixations' labels that it has at their places."""
        rows = rows[self.known[rows]]
        every_text = np.arange(len(self.lookup.lengths))[:, None]
        return 1 - self.wrong(every_text, shift, rows).sum(axis=1) / max(len(rows), 1)


def align(fixations: Table, words: pd.DataFrame, texts: np.ndarray, words_from_zero: bool, options: Reading) -> Table:
    """Make `word_index` point at the words, and drop the labels. `texts` is the number of each fixation's text.

    The words count from 1 by now, and `words_from_zero` says that their source did not. Labels overrule indices.
    """
    labels = FixationLabels(fixations, words) if options.check_labels and fixations.has("word") else None
    index = _shifted_index(fixations, labels, texts, words_from_zero, options.index_zero)
    if labels is not None:
        index = _mend_trials(fixations, labels.at(index), texts).mask(index.isna())
    fixations = fixations.put("word_index", index)
    _check_inside(fixations, WordLookup(words), texts)
    if options.index_zero:
        fixations = fixations.with_facts(index_zero=options.index_zero)
    if labels is not None:
        fixations = fixations.drop(fixations.parts("word"))
    return fixations if fixations.exact else _without_column_named_word(fixations)


def _shifted_index(
    fixations: Table, labels: FixationLabels | None, texts: np.ndarray, words_from_zero: bool, index_zero: str | None
) -> pd.Series:
    """The fixations' indices, moved all together so that they count from 1."""
    shifts = _plausible_shifts(labels, texts)
    if index_zero is None:
        shift = _inferred_shift(fixations, shifts, words_from_zero)
    else:
        shift = _declared_shift(fixations, shifts, index_zero)
    index = fixations.frame["word_index"] + shift

    # An index below 1 means off the text only if the user or the labels say so. Otherwise it is refused later.
    below_1 = (index < 1).to_numpy(bool, na_value=False)
    if index_zero is not None:
        off_text = below_1
    elif labels is not None and len(shifts) == 1:
        off_text = below_1 & ~labels.known
    else:
        return index
    if off_text.any():
        note(f"{fixations.label}: {off_text.sum():,} fixation(s) have an index before the first word: off the text.")
    return index.mask(off_text)


def _plausible_shifts(labels: FixationLabels | None, texts: np.ndarray) -> list[int]:
    """The shifts that fit the most labels, and at least nine in ten. Without labels, any shift may be right."""
    if labels is None or not labels.known.any():
        return list(_SHIFTS)
    faults = {shift: int(labels.wrong(texts, shift).sum()) for shift in _SHIFTS}
    allowed = min(*faults.values(), labels.known.sum() // 10)
    return [shift for shift in _SHIFTS if faults[shift] <= allowed]


def _declared_shift(fixations: Table, plausible: list[int], index_zero: str) -> int:
    shift = 1 if index_zero == "first-word" else 0
    if plausible and shift not in plausible:
        raise InputError(
            f"{fixations.label}: the fixations' labels contradict {spell('index_zero', index_zero)}. Leave it out, "
            f"or add {spell('check_labels', False)}."
        )
    return shift


def _inferred_shift(fixations: Table, plausible: list[int], words_from_zero: bool) -> int:
    """The one shift that the labels allow, or else the one that the words had."""
    shift_of_words = 1 if words_from_zero else 0
    if len(plausible) == 1:
        [shift] = plausible
        if shift != shift_of_words:
            note(
                f"{fixations.label}: the fixations count words from {1 - shift} and the words from "
                f"{1 - shift_of_words}. Their labels settle it, and word_index now counts from 1 in both."
            )
        return shift
    # If no shift fits the whole table, each trial is looked at alone later.
    if not plausible or not words_from_zero:
        return shift_of_words
    index = fixations.frame["word_index"]
    if index.isna().all() or (1 in plausible and (index == 0).any()):
        return shift_of_words
    raise InputError(
        f"{fixations.label} ({name_trial(fixations.frame, first_row(index.notna()))} and the rest): the words count "
        "from 0, no fixation is on word 0, and no labels tell whether the fixations count from 0 or 1. Use "
        f"{spell('index_zero', 'first-word')} if they count from 0, and {spell('index_zero', 'off-text')} if from 1."
    )


def _check_inside(table: Table, lookup: WordLookup, texts: np.ndarray) -> None:
    """Stop if an index lies outside its text."""
    index = table.frame["word_index"]
    outside = index.notna() & (lookup.rows(texts, index.to_numpy(dtype="int64", na_value=0)) < 0)
    if not outside.any():
        return
    row = first_row(outside)
    if index.iloc[row] < 1:
        remedy = (
            f"Use {spell('index_zero', 'first-word')} if they count words from 0, or "
            f"{spell('index_zero', 'off-text')} if they count from 1 and less means off the text."
        )
    elif lookup.lengths.max() == 1:
        remedy = f"If the table of words has whole texts too, name their column with {use_column('text')}."
    else:
        remedy = "Check that the words are those this reader saw, and leave word_index empty off the text."
    raise InputError(
        f"{table.label}, row {row + 1} ({name_trial(table.frame, row)}): word_index is {index.iloc[row]}, but "
        f"the text has words 1 to {lookup.lengths[texts[row]]}; {outside.sum():,} fixation(s) are outside their "
        f"text. {remedy}"
    )


def _without_column_named_word(fixations: Table) -> Table:
    """Rename any other column called `word`, which would pass for the labels once the corpus is saved and read."""
    names = [name for name in fixations.frame if fold(name) == "word"]
    if not names:
        return fixations
    note(f"{fixations.label}: its own column {names[0]} is called {names[0]}_source, since eyetools uses that name.")
    return fixations.with_frame(fixations.frame.rename(columns={name: f"{name}_source" for name in names}))


def _mend_trials(fixations: Table, labels: FixationLabels, texts: np.ndarray) -> pd.Series:
    """Each fixation's index, mended in the trials where a label differs from the word there."""
    wrong = labels.wrong(texts)
    index = labels.index.copy()
    if not wrong.any():
        return pd.Series(index, dtype="Int64")
    trials = pd.Series(fixations.groups(trial_keys(fixations.frame)), fixations.frame.index)
    affected = trials[trials.isin(trials[wrong])]
    names = []
    for _, trial in affected.groupby(affected):
        rows = trial.index.to_numpy()
        mended = _mended_trial(labels, texts[rows], rows)
        if mended is None:
            raise _mismatch(fixations, labels, texts, rows[first_row(wrong[rows])], affected.nunique())
        index[rows] = mended
        names.append(f"({name_trial(fixations.frame, rows[0])})")
    moved = (index != labels.index) & labels.known
    note(
        f"{fixations.label}: {moved.sum():,} fixation(s) in {len(names):,} "
        "trial(s) had a label other than the word at their index, and were moved to the word that the label names: "
        f"{listing(names, limit=3)}. To leave them, use {spell('check_labels', False)}."
    )
    return pd.Series(index, dtype="Int64")


def _mended_trial(labels: FixationLabels, texts: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """One trial's indices as its labels have them, or None if they do not settle it.

    They settle it if just one shift fits them all, or if each wrong label occurs just once in the text.
    """
    index = labels.index[rows]
    shifts = [shift for shift in _SHIFTS_OF_TRIAL if not labels.wrong(texts, shift, rows).any()]
    if shifts:
        return index + shifts[0] if len(shifts) == 1 else None
    text = labels.word_codes[labels.lookup.rows_of(texts[0])]
    mended = index.copy()
    for fixation in np.flatnonzero(labels.wrong(texts, 0, rows)):
        places = np.flatnonzero(text == labels.label_codes[rows[fixation]])
        if len(places) != 1:
            return None
        mended[fixation] = places[0] + 1
    # Misnumbered words keep their order. If they swap places, this is another sentence, such as another condition's.
    old_and_new = np.column_stack([index, mended])[labels.known[rows]]
    new_by_old = np.unique(old_and_new, axis=0)[:, 1]
    return mended if (np.diff(new_by_old) >= 0).all() else None


def _mismatch(fixations: Table, labels: FixationLabels, texts: np.ndarray, row: int, n_trials: int) -> InputError:
    [word_row] = labels.lookup.rows(texts[[row]], labels.index[[row]])
    there = f"is {labels.words['word'].iloc[word_row]!r}" if word_row >= 0 else "does not exist"
    return InputError(
        f"{fixations.label}, row {row + 1} ({name_trial(fixations.frame, row)}): the fixation is labelled "
        f"{labels.spellings.iloc[row]!r}, but word {labels.index[row]} of that text {there}. Labels disagree in "
        f"{n_trials:,} trial(s). Check that the words are those this reader saw (if conditions share an item number, "
        f"use {use_column('text_id', 'item+condition')}). If the labels are not the fixated words, use "
        f"{spell('check_labels', False)}."
    )


def texts_by_labels(fixations: Table, words: Table) -> pd.Series:
    """Each fixation's text, as the one text that has all of its trial's labels in their places."""
    labels = FixationLabels(fixations, words.frame)
    trials = fixations.groups(TRIAL)
    texts = np.zeros(len(trials), dtype="int64")
    for rows in pd.Series(trials).groupby(trials).indices.values():
        fitting = _fitting_texts(labels, rows)
        if len(fitting) != 1:
            which = f"texts {listing(labels.lookup.text_ids[fitting])} all have" if len(fitting) else "no text has"
            raise InputError(
                f"{fixations.label}, row {rows[0] + 1} ({name_trial(fixations.frame, rows[0])}): nothing names this "
                f"trial's text, and in {words.label} {which} its fixated words. Name the column that gives the text, "
                f"as in {use_column('text_id', 'item+condition')}, or give the interest-area report as "
                f"{spell('words')}."
            )
        texts[rows] = fitting[0]
    note(f"{fixations.label} names no text, so each trial was matched to the text in {words.label} that has its words.")
    return pd.Series(labels.lookup.text_ids[texts])


def _fitting_texts(labels: FixationLabels, rows: np.ndarray) -> np.ndarray:
    """The texts that have all of these fixations' labels, under the first shift with which any text has."""
    for shift in _SHIFTS:
        fitting = np.flatnonzero(labels.agreement(rows, shift) == 1)
        if len(fitting):
            return fitting
    return np.array([], dtype="int64")
