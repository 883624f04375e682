"""Finding a variable that the user named, in whichever table of the corpus holds it."""

import pandas as pd

from ..corpus import Corpus, constant_within
from ..grouping import group_codes
from ..io import as_text, find_column, look_up
from ..messages import InputError, nearest, spell


def shared_by_rows(rows: pd.DataFrame, table: pd.DataFrame, key: str, name: str) -> pd.Series | None:
    """A column of the readers or words for each of the `rows`, if it has one value for each reader or text (`key`)."""
    if not constant_within(table[name], group_codes(table[key])):
        return None
    return look_up(rows, table.drop_duplicates(key).set_index(key)[[name]])[name]


def comparable_labels(values: pd.Series) -> pd.Series:
    """Values as text that can be matched between files. A missing value is empty.

    pandas and spreadsheets may save item 2 as 2.0, so those are the same label.

    >>> comparable_labels(pd.Series(["2.0", " 07", None, "True"])).tolist()
    ['2', '07', '', 'TRUE']
    """
    labels = as_text(values).fillna("").str.strip().replace({"True": "TRUE", "False": "FALSE"})
    return labels.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def matching_labels(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Two tables' values as `comparable_labels`, in which 007 is 7, unless a table has both and so tells them apart.

    >>> [labels.tolist() for labels in matching_labels(pd.Series(["007", "0"]), pd.Series([7.0]))]
    [['7', '0'], ['7']]
    """
    first, second = comparable_labels(first), comparable_labels(second)
    short_first, short_second = (labels.str.replace(r"^0+(\d+)$", r"\1", regex=True) for labels in (first, second))
    if short_first.nunique() < first.nunique() or short_second.nunique() < second.nunique():
        return first, second
    return short_first, short_second


def trial_rows(corpus: Corpus) -> pd.DataFrame:
    """The table from which trials are excluded: the fixations, or else the measures."""
    if corpus.measures is not None:
        return corpus.measures
    return corpus.require_fixations("Excluding trials")


def table_with(corpus: Corpus, name: str) -> pd.DataFrame | None:
    """The words if they have this column, or else the fixations or measures if those have it."""
    for table in (corpus.words, corpus.readings):
        if table is not None and find_column(table, name):
            return table
    return None


def text_variable(corpus: Corpus, name: str) -> pd.Series:
    """A column's one value in each text, by `text_id`."""
    table = table_with(corpus, name)
    if table is None:
        known = list(corpus.words)
        if corpus.readings is not None:
            known += list(corpus.readings)
        raise InputError(f"The corpus has no column {name}. {nearest(name, dict.fromkeys(known))}")
    values = table[find_column(table, name)]
    if table is not corpus.words:  # a trial without a row in a table of trials says nothing about its text
        table, values = table[values.notna()], values.dropna()
    if not constant_within(values, pd.factorize(table["text_id"])[0]):
        raise InputError(
            f"{name} has several values in one text, so it cannot describe the text. Use another column. For a word "
            f"that differs between trials, take {spell('per', 'reader-word')}, and then choose the rows with "
            f"{spell('where', f'word_index == {name}')}."
        )
    is_first = ~table["text_id"].duplicated()
    by_text = values[is_first].set_axis(table["text_id"][is_first])
    return by_text.reindex(corpus.words["text_id"].unique())


def trial_variable(corpus: Corpus, trials: pd.Series, name: str) -> pd.Series:
    """A variable of trials, readers or texts, for each of the `trial_rows`. `trials` numbers each row's trial."""
    values = _values_by_row(corpus, name)
    if not constant_within(values, trials.to_numpy()):
        raise InputError(
            f"{name} changes within a trial, so it cannot exclude one. Name a variable of trials or readers. To "
            f"leave out single rows of a table of measures, use {spell('where')}."
        )
    return values


def _values_by_row(corpus: Corpus, name: str) -> pd.Series:
    rows = trial_rows(corpus)
    column = find_column(rows, name)
    if column:
        return rows[column]
    if corpus.readers is not None:
        column = find_column(corpus.readers, name)
        if column:
            return look_up(rows, corpus.readers.set_index("reader_id"))[column]
    return rows["text_id"].map(text_variable(corpus, name))
