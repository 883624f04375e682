"""Putting tables side by side without losing, doubling or moving a row, or overwriting a user's column."""

from collections.abc import Collection, Container

import pandas as pd

from ..messages import note


def look_up(table: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """For each row of `table`, the row of `values` that its keys name. The keys are the index of `values`."""
    keys = list(values.index.names)
    positions = values.index.to_frame(index=False).assign(_row=range(len(values)))
    rows = table[keys].merge(positions, how="left", on=keys, validate="many_to_one")["_row"]
    values = values.reset_index(drop=True)
    if rows.hasnans:
        values = _allowing_missing(values)
    return values.reindex(rows.fillna(-1).astype("int64")).set_axis(table.index)


def _allowing_missing(table: pd.DataFrame) -> pd.DataFrame:
    """numpy's whole numbers and truth values cannot be missing, and pandas' own types can."""
    nullable = {"i": "Int64", "b": "boolean"}
    return table.astype({name: nullable[dtype.kind] for name, dtype in table.dtypes.items() if dtype.kind in nullable})


def with_own_columns(table: pd.DataFrame, other: pd.DataFrame, keys: list[str], what: str) -> pd.DataFrame:
    """Add the columns of another of the user's tables. One that differs under a taken name gets a suffix."""
    found = look_up(table, other.set_index(keys))
    for name in found.columns.intersection(table.columns):
        known = found[name].notna()
        if table[name][known].astype("str").equals(found[name][known].astype("str")):
            found = found.drop(columns=name)
        else:
            free = _free_name(f"{name}_{what}", table, found)
            note(f"Two of the tables have a column {name}. The {what}'s is now {free}.")
            found = found.rename(columns={name: free})
    return pd.concat([table, found], axis=1)


def with_computed(table: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
    """Add columns of ours, row for row. A user's column of the same name is kept under another."""
    return pd.concat([make_room(table, computed.columns), computed.set_axis(table.index)], axis=1)


def with_added(table: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
    """Add columns of ours, row for row. Where a user's column has the name, ours gets the suffix `_eyetools`."""
    for name in computed.columns.intersection(table.columns):
        free = _free_name(f"{name}_eyetools", table, computed)
        note(f"The source has its own column {name}, which keeps that name. The computed one is {free}.")
        computed = computed.rename(columns={name: free})
    return pd.concat([table, computed.set_axis(table.index)], axis=1)


def make_room(table: pd.DataFrame, ours: Collection[str]) -> pd.DataFrame:
    """The table with the suffix `_source` on each column that has one of our names."""
    taken = [name for name in table if name in ours]
    for name in taken:
        free = _free_name(f"{name}_source", table, ours)
        note(f"The source has its own column {name}. It is kept as {free}.")
        table = table.rename(columns={name: free})
    return table


def _free_name(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name
