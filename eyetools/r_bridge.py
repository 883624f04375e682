"""The boundary with R, when R is the host process: calls from the R package, and values that survive reticulate."""

import ctypes
import json
import os
import re
import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import PathFinder
from inspect import Parameter, isfunction, ismethod, signature
from typing import Any

import pandas as pd

from .messages import InputError, called_from, collect_notes, require_known, spell
from .options import options_of

_R_INTEGER_MAX = 2**31 - 1


def call_for_r(function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    """Call a function for the R package, which turns the `notes` into messages and an `error` into a condition."""
    told: list[str] = []
    with collect_notes(quiet=True, told=told) as notes:
        try:
            _check_call(function, arguments, options)
            reply = {"value": function(*arguments, **options)}
        except (InputError, OSError) as error:
            reply = {"error": str(error)}
    return reply | {"notes": notes, "told": told}


def _check_call(function: Callable[..., Any], arguments: list[Any], options: dict[str, Any]) -> None:
    """Python's own complaints about a call mean little in R."""
    try:
        expected = signature(function)
    except ValueError:  # a built-in function
        return
    if Parameter.VAR_KEYWORD not in (one.kind for one in expected.parameters.values()):
        require_known("option", options, expected.parameters)
    try:
        expected.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"The arguments do not fit: {error}. Give each option by name, as in model = ...") from error


def hosted_by_r() -> bool:
    """Whether this Python runs inside R."""
    return "rpycall" in sys.builtin_module_names


def host_function(source: str) -> Any:
    """A function of the hosting R session. `source` is R code, so it must never hold a user's text."""
    return sys.modules["__main__"].r[source]


def record_as_json(record: object) -> str:
    """A record on its way to R, where reticulate would turn a list of one into a scalar."""
    return json.dumps(record, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def options_for_r(function: Any) -> list[str]:
    """A line of Markdown for each option of a function, from which roxygen2 writes R's help."""
    with called_from("r"):
        calls = {name: spell(name, one.default) for name, one in options_of(function).items()}
    helps = {name: re.sub(r"([][*<])", r"\\\1", one.help) for name, one in options_of(function).items()}
    return [f"* `{calls[name].strip('`')}`: {helps[name]}" for name in calls]


def at_boundary(value: Any) -> Any:
    """A public value as `reticulate::import("eyetools")` must get it: any table that comes of it suits R.

    Calls from Python, which has a frame on the stack, and every call outside R get their tables unchanged.
    """
    if not hosted_by_r():
        return value
    if isinstance(value, pd.DataFrame):
        return for_r(value)
    if isinstance(value, dict):
        return {name: at_boundary(one) for name, one in value.items()}
    if isfunction(value) or ismethod(value):
        return _converting(value)
    kind: Any = value if isinstance(value, type) else type(value)
    if kind.__module__.startswith("eyetools.") and not hasattr(kind.__getattribute__, "__wrapped__"):
        kind.__getattribute__ = _converting(kind.__getattribute__)
    return value


def _converting(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def converted(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        return result if sys._getframe().f_back else at_boundary(result)

    return converted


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
