"""Groups of a table's rows: numbering them, counting them, and whether a column varies within them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def group_codes(values: pd.Series | pd.DataFrame | np.ndarray) -> np.ndarray:
    """Each row's group, numbered from 0 in order of appearance. A missing value is a group too.

    >>> group_codes(pd.Series(["b", None, "a", "b"])).tolist()
    [0, 1, 2, 0]
    """
    table = pd.DataFrame(values)
    if table.columns.empty:
        return np.zeros(len(table), dtype=int)
    return table.groupby(list(table), sort=False, dropna=False, observed=True).ngroup().to_numpy()


def groups_by(table: pd.DataFrame, columns: Iterable[str]) -> np.ndarray:
    """The `group_codes` of some columns, of which any may be named twice."""
    return group_codes(table[list(dict.fromkeys(columns))])


def n_groups(table: pd.DataFrame, columns: Iterable[str]) -> int:
    """How many different combinations of values some columns have."""
    return int(groups_by(table, columns).max(initial=-1)) + 1


def same_groups(first: pd.Series | np.ndarray, second: pd.Series | np.ndarray) -> bool:
    """Whether two columns group the rows alike, whatever they call the groups."""
    return bool((group_codes(first) == group_codes(second)).all())


def varies_within(values: pd.Series, units: pd.Series | np.ndarray) -> bool:
    """Whether most units have several of the values."""
    n_values = values.groupby(units, observed=True).nunique()
    return bool((n_values > 1).mean() > 0.5)
