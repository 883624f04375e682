"""The trials of an Ibex experiment as a table with a row for each reader and word."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...corpus import constant_within
from ...io import as_text, find_column, find_name, fold, with_added
from ...io.ip_hashes import HASH
from ...messages import InputError, listing, note, spell, tell
from ...names import CONDITION_NAMES, ITEM_NAMES, named_as
from ..table import Names, Table, use_column
from ..trials import one_id_per_wording
from .answers import chose_right, with_answers
from .lines import ALTERNATIVE, NEWLINE, NUMBER, SENTENCE, TIME, WORD, Line
from .logged import PERSON_NAMES, logged_by_trial, typed_cells, varying_names
from .trials import NO_VALUE, Reader, Trial, reading_time

_KEYS = (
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
_LINE = "Line of the results"  # no controller's cell has this name, since those are folded
_OF_TRIALS = (*ITEM_NAMES, "type", "label", "trial_order", "design_number", "sentence")


def table_of(readers: list[Reader], label: str, chosen: Names) -> pd.DataFrame:
    """The rows of all words. The user's `chosen` columns of readers and texts are applied."""
    trials = [trial for reader in readers for trial in reader.trials]
    varying = varying_names(trials)
    logged = logged_by_trial(trials, varying)
    variables = with_answers(_variables(readers, logged, varying, label), logged, trials, label)
    variables = _with_reader_ids(variables, label, chosen)
    variables = _with_text_ids(variables, trials, label, chosen)
    words = _words(trials, label)
    of_words = variables.iloc[words.pop("trial")].reset_index(drop=True)
    keys = ["reader_id", "text_id", "trial_id"]
    by_word = [line.logged for line in words.pop(_LINE)]
    added = _apart_from_keys(typed_cells(pd.DataFrame(by_word, index=words.index, columns=varying, dtype="str")))
    table = pd.concat([of_words[keys], words[["word_index", "word", "rt"]], added], axis=1)
    table = with_added(table, of_words.drop(columns=keys))
    return with_added(table, words.drop(columns=["word_index", "word", "rt"]))


def _variables(readers: list[Reader], logged: pd.DataFrame, varying: list[str], label: str) -> pd.DataFrame:
    """A row for each trial, with what the experiment logged and what the reader entered."""
    entered, known = [], []
    for reader in readers:
        for order, trial in enumerate(reader.trials, 1):
            first = trial.words[0]
            entered.append(trial.fields)
            kind = {"label": first.label} if first.penn else {"type": first.label}
            place = {"trial_order": str(order), "design_number": reader.sending.design_number}
            known.append(kind | place | {"sentence": _sentence(trial)})
    # What a reader entered must not pass for the trial's item or condition.
    reserved = (*_OF_TRIALS, *CONDITION_NAMES) if any("type" in row for row in known) else _OF_TRIALS
    fields = pd.DataFrame(entered, index=logged.index, dtype="str")
    fields = fields.rename(columns={name: f"{name}_chosen" for name in fields if name in (*logged, *varying)})
    own = pd.concat([logged, _as_source(fields, reserved)], axis=1)
    forms = pd.DataFrame([reader.fields for reader in readers for _ in reader.trials], index=own.index, dtype="str")
    forms = _as_source(forms.drop(columns=[name for name in forms if find_name([*own, *varying], name)]), reserved)
    forms = forms.drop(columns=forms.columns.intersection(own.columns))
    if len(forms.columns):
        note(
            f"{label}: what the readers entered or was logged outside the reading is in the columns "
            f"{listing(forms, 20)}. Before you share a table, delete any that identify people."
        )
    if unnamed := [name for name in own if re.fullmatch(r"column_\d+", name)]:
        note(f"{label} lacks the comments that name the logged columns, so they are called {listing(unnamed)}.")
    own = _apart_from_keys(typed_cells(pd.concat([own, forms], axis=1)))
    ours = typed_cells(pd.DataFrame(known, dtype="str"), text=("label", "type", "sentence")).dropna(axis=1, how="all")
    if "sentence" in ours and find_column(own, "sentence"):
        ours = ours.drop(columns="sentence")
    if "type" in ours and "label" not in ours and not named_as(own, CONDITION_NAMES):
        ours.insert(0, "condition", ours["type"])
    submissions = pd.Series([reader.name for reader in readers for _ in reader.trials], dtype="str")
    return with_added(own, ours).assign(submission=submissions)


def _apart_from_keys(columns: pd.DataFrame) -> pd.DataFrame:
    return _as_source(columns, _KEYS)


def _as_source(columns: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The suffix `_source` for the columns that have one of these names."""
    return columns.rename(columns={name: f"{name}_source" for name in named_as(columns, names)})


def _sentence(trial: Trial) -> str:
    """The trial's whole text, unless Ibex was told to save a checksum in its place."""
    sentences = trial.recorded_sentences
    return "" if any(map(HASH.fullmatch, sentences)) else " ".join(sentences).strip()


# Readers and texts


def _with_reader_ids(variables: pd.DataFrame, label: str, chosen: Names) -> pd.DataFrame:
    table = Table(variables, label, chosen=chosen)
    if table.is_chosen("reader_id"):
        readers = _chosen_ids(table, "reader_id")
    else:
        readers = variables["submission"]
        _refuse_shared_ids(variables, label)
        variables = variables.drop(columns="submission")
    return variables.assign(reader_id=readers, trial_id=as_text(readers.groupby(readers).cumcount() + 1))


def _refuse_shared_ids(variables: pd.DataFrame, label: str) -> None:
    """A person who took part twice must not count as two, and two who typed the same id must not count as one."""
    submissions = pd.factorize(variables["submission"])[0]
    for name in named_as(variables, PERSON_NAMES):
        by_submission = variables[name].groupby(submissions)
        people = by_submission.first().dropna()
        if by_submission.nunique().max() == 1 and not people.is_unique:
            person = people[people.duplicated()].iloc[0]
            sent = variables["submission"][variables[name] == person].unique()
            raise InputError(
                f"{label}: the results received at {listing(sent)} have the same {name}. If they are one person's, "
                f"say {use_column('reader_id', name)}. If not, or to leave one out, say "
                f"{use_column('reader_id', 'submission')}, and {spell('exclude', {'submission': sent[-1]})}."
            )


def _chosen_ids(table: Table, ours: str) -> pd.Series:
    variables = table.frame
    for name in table.parts(ours):
        if (lacking := variables[name].isna()).any():
            raise InputError(
                f"{table.label}: {lacking.sum():,} trial(s) have no {name}, first among the results received at "
                f"{variables['submission' if 'submission' in variables else 'reader_id'][lacking].iloc[0]}. Fill it "
                f"in, or leave out {use_column(ours, name)}."
            )
    return as_text(table.column(ours))


def _with_text_ids(variables: pd.DataFrame, trials: list[Trial], label: str, chosen: Names) -> pd.DataFrame:
    """An item is the logged one, or else the group of Ibex's Latin square.

    Ibex's own item number only counts the entries of the script, so the versions of an item have different ones.
    """
    firsts = [trial.words[0] for trial in trials]
    wordings = pd.Series(pd.factorize(pd.Series([trial.wording for trial in trials]))[0])
    labels = pd.Series([line.label for line in firsts], dtype="str")
    numbers = pd.Series([line.item for line in firsts], dtype="str")
    groups = pd.Series([line.group or None for line in firsts], dtype="str")
    logged = named_as(variables, ITEM_NAMES)
    table = Table(variables, label, chosen=chosen)
    if table.is_chosen("text_id"):
        items = _chosen_ids(table, "text_id")
    elif logged:
        items = as_text(variables[logged[0]]).replace("NA", None).fillna(labels + "_" + numbers)
    elif groups.notna().any():
        items = groups.fillna(labels + "_" + numbers)
    else:
        tell(f"{label} has no logged item and no groups, so each sentence is a text of its own.")
        one_each = constant_within(wordings, pd.factorize(numbers)[0])
        return variables.assign(text_id=numbers if one_each else as_text(wordings + 1))
    if not find_column(variables, "item"):
        variables = variables.copy()
        variables.insert(0, "item", items)
    elif not table.is_chosen("text_id"):
        variables = variables.assign(**{logged[0]: items})
    named = named_as(variables, CONDITION_NAMES)
    conditions = as_text(variables[named[0]]).fillna(labels) if named else labels
    text_ids = one_id_per_wording(items, wordings, conditions, label)
    # A filler's item already holds its label.
    alone = (items == labels + "_" + numbers) & (wordings.groupby(items).transform("nunique") == 1)
    return variables.assign(text_id=text_ids.mask(alone, items))


# Words


def _words(trials: list[Trial], label: str) -> pd.DataFrame:
    """A row for each word, with its `trial`'s number and its line."""
    rows = [row | {"trial": number} for number, trial in enumerate(trials) for row in _rows_of(trial)]
    if not rows:
        raise InputError(f"{label}: every word is blank. Give the file as it was downloaded.")
    words = pd.DataFrame(rows)
    if blanks := [line for trial in trials for line in trial.words if not line.values[WORD]]:
        note(
            f"{label}: left out {len(blanks):,} blank word(s), first in {blanks[0].where}. A space at either end of a "
            "sentence makes one. The words after them are renumbered."
        )
    if several := [trial for trial in trials if len(trial.sentences) > 1]:
        note(
            f"{label}: {len(several):,} trial(s) have several sentences, first in {several[0].first.where}. Each is "
            "one text, in which word_index runs on. sentence_index and word_in_sentence give the places in Ibex."
        )
    else:
        words = words.drop(columns=["sentence_index", "word_in_sentence"])
    if words["word"].str.contains(" ").any():
        tell(f"{label}: several words that were shown together have one row, and count as one word.")
    further = words.columns.drop(["trial", _LINE, "word_index", "word", "rt"])
    return pd.concat([words.drop(columns=further), typed_cells(words[further].apply(as_text))], axis=1)


def _rows_of(trial: Trial) -> Iterator[dict[str, Any]]:
    before = 0
    for sentence_index, lines in enumerate(trial.sentences.values(), 1):
        # The maze counts its words from 0.
        shift = int(0 in lines or any(ALTERNATIVE in line.values for line in lines.values()))
        position = 0
        for number, line in sorted(lines.items()):
            if not line.values[WORD]:
                _refuse_lost_word(trial, line)
                shift -= 1
                continue
            position = number + shift
            row = {"word_index": before + position, "word": line.values[WORD], "rt": reading_time(line), _LINE: line}
            yield row | {"sentence_index": sentence_index, "word_in_sentence": position} | _further_cells(line)
        before += position


def _refuse_lost_word(trial: Trial, blank: Line) -> None:
    """A word is really blank only if the others spell the whole sentence."""
    spelt = "".join(line.values[WORD] for line in trial.words)
    if sum(map(str.isalnum, _sentence(trial))) > sum(map(str.isalnum, spelt)):
        raise InputError(
            f"{blank.where}: the word is missing. R and pandas turn words such as NA, null and None into missing "
            "values. Give the file as it was downloaded."
        )


def _further_cells(line: Line) -> dict[str, Any]:
    """What the maze, or a lab's own controller, writes beside a word and its time."""
    usual = (NUMBER, WORD, TIME, NEWLINE, SENTENCE)
    cells: dict[str, Any] = {fold(name): cell for name, cell in line.values.items() if name not in usual}
    if ALTERNATIVE in line.values:
        cells["correct"] = chose_right(line)
    return {name: None if cell in NO_VALUE else cell for name, cell in cells.items() if name not in (*_KEYS, "trial")}
