"""The columns that an experiment logged or a lab added: their types, their spellings, and which go word by word."""

from collections import defaultdict

import pandas as pd

from ...io import fold
from ...io.column_types import infer_types
from ...messages import collect_notes
from ...names import CONDITION_NAMES, ITEM_NAMES, READER_NAMES, named_as
from .lines import NO_VALUE
from .trials import IbexTrial

PERSON_NAMES = (*READER_NAMES, "id", "prolific_id", "prolificid", "prolific_pid", "sona_id")


def varying_names(trials: list[IbexTrial]) -> list[str]:
    """The logged columns that change from word to word in any trial."""
    names: list[str] = []
    for trial in trials:
        first, *others = (line.logged for line in trial.words)
        for logged in others:
            if logged != first:
                names += [name for name in first | logged if logged.get(name) != first.get(name)]
    return list(dict.fromkeys(names))


def logged_by_trial(trials: list[IbexTrial], varying: list[str]) -> pd.DataFrame:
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
        if not names:
            continue
        likeliest, *others = names
        for other in others:  # unlike a mere spelling, another name keeps its column
            if _agree(logged[likeliest], logged[other]):
                logged[likeliest] = _filled(logged[likeliest], logged[other])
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


def with_source_suffix(columns: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """The suffix `_source` for the columns that have one of these names."""
    return columns.rename(columns={name: f"{name}_source" for name in named_as(columns, names)})
