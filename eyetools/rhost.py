"""When R is the host process: data frames that survive reticulate, and a torch that survives R's BLAS."""

import ctypes
import json
import os
import sys
from importlib.machinery import PathFinder
from typing import Any

import pandas as pd

_R_INTEGER_MAX = 2**31 - 1


def hosted_by_r() -> bool:
    """Whether this Python runs inside R."""
    return "rpycall" in sys.builtin_module_names


def host_function(source: str) -> Any:
    """A function of the hosting R session. `source` is R code, so it must never hold a user's text."""
    return sys.modules["__main__"].r[source]


def record_as_json(record: object) -> str:
    """A record on its way to R, where reticulate would turn a list of one into a scalar."""
    return json.dumps(record, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def for_caller(table: pd.DataFrame) -> pd.DataFrame:
    """The table as a public function returns it: unchanged for Python, in types that reticulate converts for R."""
    return for_r(table) if hosted_by_r() else table


def for_r(table: pd.DataFrame) -> pd.DataFrame:
    """A copy that reticulate turns into an ordinary data.frame, with the same `attrs`."""
    converted = table.reset_index(drop=True)
    for position in range(converted.shape[1]):
        converted.isetitem(position, _column_for_r(converted.iloc[:, position]))
    converted.columns = pd.Index(table.columns, dtype=object)
    converted.attrs = table.attrs
    return converted


def _column_for_r(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.rename_categories(pd.Index([str(level) for level in values.cat.categories], dtype=object))
    if pd.api.types.is_bool_dtype(values):
        return values if values.dtype == bool else values.astype("boolean")
    if pd.api.types.is_integer_dtype(values) and not (values.abs() > _R_INTEGER_MAX).any():
        return values.astype("Int32" if values.hasnans else "int32")
    if pd.api.types.is_integer_dtype(values) and (values.abs() > 2**53).any():  # a double would lose digits
        return _text_for_r(values.astype("string"))
    if pd.api.types.is_numeric_dtype(values):
        # A plain NaN would arrive as NaN rather than NA.
        return values.astype("Float64" if values.hasnans else "float64")
    if isinstance(values.dtype, pd.StringDtype) or pd.api.types.infer_dtype(values) == "string":
        return _text_for_r(values)
    return values


def _text_for_r(values: pd.Series) -> pd.Series:
    return pd.Series(values.to_numpy(dtype=object, na_value=None), dtype=object)


class _TorchWithItsOwnBlas:
    """On Linux, torch would take some routines from the BLAS that R has loaded, and crash in a batched product."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == "torch._C" and (spec := PathFinder.find_spec(name, path)):
            ctypes.CDLL(spec.origin, os.RTLD_DEEPBIND)


if hosted_by_r() and hasattr(os, "RTLD_DEEPBIND"):
    sys.meta_path.insert(0, _TorchWithItsOwnBlas)

# By default reticulate turns a logical NA into False, and nothing on this side could tell. This runs when R first
# looks up a public function, which is before it converts that function's arguments.
if hosted_by_r():
    host_function("function() { options(reticulate.pandas_use_nullable_dtypes = TRUE); NULL }")()
