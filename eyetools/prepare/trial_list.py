"""Matching a table of trials, such as the one that the page of `inspect` saves, to the trials of a corpus."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, trial_keys
from ..formats.source import TableSource
from ..io import as_text, find_column, read_header, read_table
from ..messages import InputError, listing, note
from ..names import ITEM_NAMES, READER_NAMES, TRIAL_NAMES, named_as
from ..paths import user_path
from .variables import comparable_labels, trial_rows


class _TrialIds(NamedTuple):
    """A trial, as far as its ids are known. With only a reader or only a text, it stands for all their trials."""

    reader: str | None = None
    text: str | None = None
    number: str | None = None


class _LostTrials:
    """The trials that were recorded, but that the corpus no longer has. A list may still name them.

    The record knows an aborted trial by its reader and number, and an excluded one by its reader and text.
    """

    def __init__(self, corpus: Corpus) -> None:
        excluded = corpus.record.get("excluded", {})
        self._readers_left = set(_labels(trial_rows(corpus)["reader_id"].unique()))
        self._trials = {_TrialIds(reader=reader) for reader in _labels(excluded.get("readers", []))}
        self._trials.update(_TrialIds(text=text) for text in _labels(excluded.get("texts", [])))

        pairs = excluded.get("trials", [])
        readers = _labels(reader for reader, _ in pairs)
        texts = _labels(text for _, text in pairs)
        self._trials.update(_TrialIds(reader, text) for reader, text in zip(readers, texts, strict=True))

        aborted = corpus.record.get("aborted_trials", {})
        for reader, numbers in zip(_labels(aborted), aborted.values(), strict=True):
            self._trials.update(_TrialIds(reader, number=str(number)) for number in numbers)
        self._numbered = Counter(trial.reader for trial in self._trials if trial.number is not None)

    @property
    def has_unknown_texts(self) -> bool:
        """Whether some of the trials are known only by their number."""
        return bool(self._numbered)

    def has_number(self, trial: _TrialIds) -> bool:
        """Whether the trial's number shows that it is a lost one."""
        return trial.number is not None and _TrialIds(trial.reader, number=trial.number) in self._trials

    def has_reader_and_text(self, trial: _TrialIds) -> bool:
        """Whether the reader lost a trial of this text. Another reading of it may be left."""
        if _TrialIds(trial.reader) in self._trials or _TrialIds(trial.reader, trial.text) in self._trials:
            return True
        return trial.reader in self._readers_left and _TrialIds(text=trial.text) in self._trials

    def could_include(self, trials: Iterable[_TrialIds]) -> bool:
        """Whether each reader lost at least this many trials whose text is unknown."""
        return Counter(trial.reader for trial in trials) <= self._numbered


def _labels(ids: Iterable[object]) -> list[str]:
    return comparable_labels(pd.Series(list(ids), dtype="str")).tolist()


def list_label(source: TableSource) -> str:
    """What messages and the record call a table of trials."""
    return "the table of trials to exclude" if isinstance(source, pd.DataFrame) else str(source)


def wordings(corpus: Corpus) -> dict[str, str]:
    """Each text's words as a saved list has them, by text_id. The brackets keep a spreadsheet from running one."""
    return {text_id: f"[{' '.join(text.words)}]" for text_id, text in corpus.texts().items()}


def listed_rows(corpus: Corpus, source: TableSource, trust_numbers: bool = False) -> np.ndarray:
    """Whether each fixation, or row of measures, is of a trial that the table lists.

    eyetools numbers texts that have no id, and the numbers change when a reader is added. So the column `words`
    decides, where the table has it. Without it, such numbers are checked, unless `trust_numbers` is set.
    A trial that the corpus lacks is an error, unless its record shows that it was aborted or excluded.
    """
    label = list_label(source)
    if isinstance(source, pd.DataFrame):
        table = source
    else:
        path = user_path(label)
        table = read_table(path, read_header(path))
    rows = trial_rows(corpus)
    if "word" in corpus.words:
        rows = rows.assign(words=rows["text_id"].map(wordings(corpus)))

    keys = _shared_keys(rows, table, label)
    made_up_ids = corpus.record.get("made_up_text_ids")
    if made_up_ids and "words" in keys:
        keys.pop("text_id", None)
    listed = pd.MultiIndex.from_arrays([comparable_labels(table[column]) for column in keys.values()])
    present = pd.MultiIndex.from_arrays([comparable_labels(rows[key]) for key in keys])

    lost = _LostTrials(corpus)
    trials = _ids_in(table, keys["reader_id"])
    is_present = listed.isin(present)
    to_remove = []
    unknown = []
    for row, trial in enumerate(trials):
        # The number comes first. The row of an aborted trial must not remove a later showing of its text.
        if lost.has_number(trial):
            continue
        if is_present[row]:
            to_remove.append(row)
        elif not lost.has_reader_and_text(trial):
            unknown.append(row)

    if unknown and lost.could_include(trials[row] for row in unknown):
        note(f"{label} lists {len(unknown)} trial(s) that the data lack. They are taken to be aborted ones.")
    elif unknown:
        example = listing(f"{key} {value[:60]}" for key, value in zip(keys, listed[unknown[0]], strict=True))
        raise InputError(
            f"{label} lists {len(unknown)} trial(s) that the data do not have, such as {example}. "
            "Spell the ids as the corpus does (a spreadsheet may have turned 07 into 7), or remove those rows."
        )

    is_listed = present.isin(listed.take(to_remove))
    if made_up_ids == "numbers" and keys.keys() == {"reader_id", "text_id"} and not trust_numbers:
        _check_made_up_numbers(rows, is_listed, label, lost)
    return is_listed


def _shared_keys(rows: pd.DataFrame, table: pd.DataFrame, label: str) -> dict[str, str]:
    """The corpus's columns that can name a trial, each with the table's column of that name."""
    keys = {}
    for key in [*trial_keys(rows), *named_as(rows, [*ITEM_NAMES, *TRIAL_NAMES, "words"])]:
        column = find_column(table, key)
        if column:
            keys[key] = column
    reader_columns = named_as(table, READER_NAMES)
    if not reader_columns or keys.keys() <= {"reader_id"}:
        raise InputError(f"{label} must have the columns {listing(trial_keys(rows))}. It has {listing(table, 10)}.")
    keys["reader_id"] = reader_columns[0]
    return keys


def _ids_in(table: pd.DataFrame, reader_column: str) -> list[_TrialIds]:
    def labels(column: str | None) -> list[str | None]:
        if column is None:
            return [None] * len(table)
        return comparable_labels(table[column]).tolist()

    readers = labels(reader_column)
    texts = labels(find_column(table, "text_id"))
    numbers = labels(find_column(table, "trial_id"))
    return [_TrialIds(*ids) for ids in zip(readers, texts, numbers, strict=True)]


def _check_made_up_numbers(rows: pd.DataFrame, is_listed: np.ndarray, label: str, lost: _LostTrials) -> None:
    """A text's made-up number is safe only if its reader's trials alone would give it that number too.

    Trials of unknown texts may have had numbers when the list was made, and then no number is safe.
    """
    is_first = ~rows.duplicated(["reader_id", "text_id"])
    trials = rows[is_first]
    number_if_alone = as_text(trials.groupby("reader_id").cumcount() + 1)
    may_have_changed = (number_if_alone != trials["text_id"]) | lost.has_unknown_texts
    doubtful = may_have_changed & is_listed[is_first]
    if doubtful.any():
        trial = trials[doubtful].iloc[0]
        raise InputError(
            f"{label} names trials only by numbers that eyetools gave the texts, and those change when a reader is "
            f"added. Text {trial['text_id']} of reader {trial['reader_id']} is now {trial['words'][:60]}. Give this "
            "file to inspect, check the marked trials, and save it again: it then names them by their words."
        )
