"""Data frames that survive reticulate, for when R is the host process."""

import sys

import pandas as pd


def hosted_by_r() -> bool:
    """Whether this Python runs inside R."""
    return "rpycall" in sys.builtin_module_names


def for_caller(table: pd.DataFrame) -> pd.DataFrame:
    """The table as a public function returns it: unchanged for Python, in types that reticulate converts for R."""
    return table
