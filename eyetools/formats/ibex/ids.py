"""Who read each trial of an Ibex experiment, and which item and text it was."""

import pandas as pd

from ...corpus import constant_within
from ...io import as_text, find_column
from ...messages import InputError, listing, spell, tell
from ...names import CONDITION_NAMES, ITEM_NAMES, named_as
from ..table import Names, Table, use_column
from ..trials import one_id_per_wording
from .logged import PERSON_NAMES
from .trials import IbexTrial


def with_reader_ids(variables: pd.DataFrame, label: str, chosen: Names) -> pd.DataFrame:
    """A reader is one submission of results, unless the user has chosen a column."""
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
        lacking = variables[name].isna()
        if lacking.any():
            submissions = variables["submission" if "submission" in variables else "reader_id"]
            raise InputError(
                f"{table.label}: {lacking.sum():,} trial(s) have no {name}, first among the results received at "
                f"{submissions[lacking].iloc[0]}. Fill it in, or leave out {use_column(ours, name)}."
            )
    return as_text(table.column(ours))


def with_text_ids(variables: pd.DataFrame, trials: list[IbexTrial], label: str, chosen: Names) -> pd.DataFrame:
    """An item is the logged one, or else the group of Ibex's Latin square.

    Ibex's own item number only counts the entries of the script, so the versions of an item have different ones.
    """
    firsts = [trial.words[0] for trial in trials]
    wordings = pd.Series(pd.factorize(pd.Series([trial.wording for trial in trials]))[0])
    labels = pd.Series([line.label for line in firsts], dtype="str")
    numbers = pd.Series([line.item for line in firsts], dtype="str")
    groups = pd.Series([line.group or None for line in firsts], dtype="str")
    labelled_numbers = labels + "_" + numbers  # for a trial without an item, such as a filler
    logged = named_as(variables, ITEM_NAMES)
    table = Table(variables, label, chosen=chosen)
    if table.is_chosen("text_id"):
        items = _chosen_ids(table, "text_id")
    elif logged:
        items = as_text(variables[logged[0]]).replace("NA", None).fillna(labelled_numbers)
    elif groups.notna().any():
        items = groups.fillna(labelled_numbers)
    else:
        tell(f"{label} has no logged item and no groups, so each sentence is a text of its own.")
        numbers_name_texts = constant_within(wordings, pd.factorize(numbers)[0])
        return variables.assign(text_id=numbers if numbers_name_texts else as_text(wordings + 1))
    if not find_column(variables, "item"):
        variables = variables.copy()
        variables.insert(0, "item", items)
    elif not table.is_chosen("text_id"):
        variables = variables.assign(**{logged[0]: items})
    named = named_as(variables, CONDITION_NAMES)
    conditions = as_text(variables[named[0]]).fillna(labels) if named else labels
    text_ids = one_id_per_wording(items, wordings, conditions, label)
    # A filler's item already holds its label, so its text's id needs no condition.
    is_filler = (items == labelled_numbers) & (wordings.groupby(items).transform("nunique") == 1)
    return variables.assign(text_id=text_ids.mask(is_filler, items))
