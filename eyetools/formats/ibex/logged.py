"""The columns that an experiment logged or a lab added: their types, their spellings, and which go word by word."""

from collections import defaultdict

import pandas as pd

from ...io import fold
from ...io.columns import infer_types
from ...messages import collect_notes
from ...names import CONDITION_NAMES, ITEM_NAMES, READER_NAMES, named_as
from .trials import NO_VALUE, Trial

PERSON_NAMES = (*READER_NAMES, "id", "prolific_id", "prolificid", "prolific_pid", "sona_id")


def varying_names(trials: list[Trial]) -> list[str]:
    """The logged columns that change from word to word in any trial."""
    names: dict[str, None] = {}
    for trial in trials:
        first, *others = trial.words
        for line in others:
            if line.logged != first.logged:
                every = first.logged | line.logged
                names |= {name: None for name in every if line.logged.get(name) != first.logged.get(name)}
    return list(names)


def logged_by_trial(trials: list[Trial], varying: list[str]) -> pd.DataFrame:
    """A row of text for each trial. A column that the templates spell differently is filled in under one name."""
    logged = pd.DataFrame([trial.logged for trial in trials], index=range(len(trials)), dtype="str")
    logged = logged.drop(columns=varying, errors="ignore")
    spellings = defaultdict(list)
    for name in logged:
        spellings[fold(name)].append(name)
    for first, *others in spellings.values():
        for other in others:
            if _agree(logged[first], logged[other]):
                logged[first] = _filled(logged[first], logged.pop(other))
    for usual in (ITEM_NAMES, CONDITION_NAMES):
        names = named_as(logged, usual)
        for other in names[1:]:
            if _agree(logged[names[0]], logged[other]):
                logged[names[0]] = _filled(logged[names[0]], logged[other])
    return logged


def has_value(cells: pd.Series) -> pd.Series:
    return cells.notna() & ~cells.isin(NO_VALUE)


def _agree(first: pd.Series, second: pd.Series) -> bool:
    """Two columns that differ in any trial are two things, such as an item and a sentence of it."""
    return bool((first == second)[has_value(first) & has_value(second)].all())


def _filled(first: pd.Series, second: pd.Series) -> pd.Series:
    return first.mask(has_value(second), second)


def typed_cells(cells: pd.DataFrame, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """Numbers and truth values, from JavaScript's spelling. Ids stay text."""
    cells = cells.fillna("").replace(["NULL", "null", "undefined"], "")
    for name in cells:
        if cells[name].isin(["true", "false", ""]).all():
            cells[name] = cells[name].str.upper()
    ids = [*text, *named_as(cells, (*PERSON_NAMES, *ITEM_NAMES))]
    with collect_notes(quiet=True):
        typed = infer_types(cells, ids, "", "", ".") if len(cells.columns) else cells
    return typed.replace({name: {"": None} for name in ids if name in typed})
