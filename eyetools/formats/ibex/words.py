"""The words of an Ibex experiment's trials, with their positions and reading times."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ...io import as_text, fold
from ...messages import InputError, note, tell
from .answers import chose_right
from .lines import ALTERNATIVE, NEWLINE, NO_VALUE, NUMBER, SENTENCE, TIME, WORD, Line
from .logged import typed_cells
from .trials import IbexTrial, reading_time

# The columns that eyetools fills in, or would take for its own.
KEY_COLUMNS = (
    "reader_id",
    "text_id",
    "trial_id",
    "word_index",
    "word",
    "rt",
    "submission",
    "sentence_index",
    "fixation_index",
)
_USUAL_CELLS = (NUMBER, WORD, TIME, NEWLINE, SENTENCE)


class TimedWord(NamedTuple):
    """A word that was shown. `trial` is its trial's place among those of all readers."""

    trial: int
    line: Line
    word_index: int
    sentence_index: int
    word_in_sentence: int
    rt: float


def timed_words(trials: list[IbexTrial], label: str) -> list[TimedWord]:
    """The words of all trials, without the blank ones."""
    words: list[TimedWord] = []
    for place, trial in enumerate(trials):
        words += _words_of(trial, place)
    if not words:
        raise InputError(f"{label}: every word is blank. Give the file as it was downloaded.")
    _note_irregular_words(trials, label)
    if any(" " in word.line.values[WORD] for word in words):
        tell(f"{label}: several words that were shown together have one row, and count as one word.")
    return words


def _note_irregular_words(trials: list[IbexTrial], label: str) -> None:
    blanks = []
    for trial in trials:
        blanks += [line for line in trial.words if not line.values[WORD]]
    if blanks:
        note(
            f"{label}: left out {len(blanks):,} blank word(s), first in {blanks[0].where}. A space at either end of a "
            "sentence makes one. The words after them are renumbered."
        )
    several = [trial for trial in trials if len(trial.sentences) > 1]
    if several:
        note(
            f"{label}: {len(several):,} trial(s) have several sentences, first in {several[0].first.where}. Each is "
            "one text, in which word_index runs on. sentence_index and word_in_sentence give the places in Ibex."
        )


def _words_of(trial: IbexTrial, place: int) -> Iterator[TimedWord]:
    """Positions come from Ibex's numbers, so that a deleted line shifts no word."""
    n_before = 0
    for sentence_index, lines in enumerate(trial.sentences.values(), 1):
        is_maze = any(ALTERNATIVE in line.values for line in lines.values())
        shift = 1 if is_maze or 0 in lines else 0  # the maze counts its words from 0
        position = 0
        for number, line in sorted(lines.items()):
            if not line.values[WORD]:
                _refuse_lost_word(trial, line)
                shift -= 1
                continue
            position = number + shift
            yield TimedWord(place, line, n_before + position, sentence_index, position, reading_time(line))
        n_before += position


def _refuse_lost_word(trial: IbexTrial, blank: Line) -> None:
    """A word is really blank only if the others spell the whole sentence."""
    joined_words = "".join(line.values[WORD] for line in trial.words)
    if sum(map(str.isalnum, trial.sentence)) > sum(map(str.isalnum, joined_words)):
        raise InputError(
            f"{blank.where}: the word is missing. R and pandas turn words such as NA, null and None into missing "
            "values. Give the file as it was downloaded."
        )


def main_columns(words: list[TimedWord]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "word_index": [word.word_index for word in words],
            "word": [word.line.values[WORD] for word in words],
            "rt": [word.rt for word in words],
        }
    )


def further_columns(words: list[TimedWord], with_sentences: bool) -> pd.DataFrame:
    """The words' places in their sentences if these are wanted, and what else their controller wrote."""
    rows = []
    for word in words:
        places = {"sentence_index": word.sentence_index, "word_in_sentence": word.word_in_sentence}
        rows.append({**places, **_further_cells(word.line)})
    columns = pd.DataFrame(rows)
    if not with_sentences:
        columns = columns.drop(columns=["sentence_index", "word_in_sentence"])
    return typed_cells(columns.apply(as_text))


def _further_cells(line: Line) -> dict[str, str | bool | None]:
    """What the maze, or a lab's own controller, writes beside a word and its time."""
    cells: dict[str, str | bool | None] = {}
    for name, cell in line.values.items():
        if name not in _USUAL_CELLS and fold(name) not in (*KEY_COLUMNS, "trial"):
            cells[fold(name)] = None if cell in NO_VALUE else cell
    if ALTERNATIVE in line.values:
        cells["correct"] = chose_right(line)
    return cells
