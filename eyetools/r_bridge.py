"""The boundary with R, when R is the host process: calls from the R package, and values that survive reticulate."""

import ctypes
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from inspect import Parameter, signature
from typing import Any

import pandas as pd

from .messages import HOSTED_BY_R, InputError, called_from, collect_notes, require_known, spell
from .options import options_of

_R_INTEGER_MAX = 2**31 - 1
_DOUBLE_INTEGER_MAX = 2**53  # above this, a double loses digits

# This is for those who call `reticulate::import("eyetools")` without the R package. It uses reticulate's own hooks: a
# class filter, and a method of `py_to_r` for that class, which passes a data frame through `for_reticulate` first.
_SET_UP_RETICULATE = """function() {
  # By default reticulate turns a logical NA into False, and nothing in Python could tell.
  options(reticulate.pandas_use_nullable_dtypes = TRUE)

  reticulate::register_class_filter(function(classes) {
    place <- match("pandas.DataFrame", classes)
    if (is.na(place)) classes else append(classes, "eyetools_pandas", after = place - 1)
  })
  namespace <- asNamespace("reticulate")
  usual_conversion <- utils::getS3method("py_to_r", "pandas.DataFrame", envir = namespace)
  convert <- function(x) {
    usual_conversion(reticulate::import("eyetools.r_bridge", convert = FALSE)$for_reticulate(x))
  }
  registerS3method("py_to_r", "eyetools_pandas", convert, envir = namespace)
  NULL
}"""


def call_for_r(
    function: Callable[..., object], arguments: list[object], options: dict[str, object]
) -> dict[str, object]:
    """Call a function for the R package. R shows `reports` and `notes` as messages, and raises an `error`."""
    reports: list[str] = []
    with collect_notes(quiet=True, reports=reports) as notes:
        reply: dict[str, object] = {"notes": notes, "reports": reports}
        try:
            _check_call(function, arguments, options)
            reply["value"] = function(*arguments, **options)
        except (InputError, OSError) as error:
            reply["error"] = str(error)
    return reply


def _check_call(function: Callable[..., object], arguments: list[object], options: dict[str, object]) -> None:
    """Python's own complaints about a call mean little in R."""
    try:
        expected = signature(function)
    except ValueError:  # a built-in function
        return
    takes_any_option = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in expected.parameters.values())
    if not takes_any_option:
        require_known("option", options, expected.parameters)
    try:
        expected.bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"The arguments do not fit: {error}. Give each option by name, as in model = ...") from error


def hosted_by_r() -> bool:
    """Whether this Python runs inside R."""
    return HOSTED_BY_R


def host_function(source: str) -> Any:
    """A function of the hosting R session. `source` is R code, so it must never hold a user's text."""
    return sys.modules["__main__"].r[source]


def record_as_json(record: object) -> str:
    """A record on its way to R, where reticulate would turn a list of one into a scalar."""
    return json.dumps(record, default=_as_json_value)


def _as_json_value(value: object) -> object:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    return str(value)


def options_for_r(function: Callable[..., object]) -> list[str]:
    """A line of Markdown for each option of a function, from which roxygen2 writes R's help."""
    lines = []
    with called_from("r"):
        for name, declared in options_of(function).items():
            usage = spell(name, declared.default).strip("`")
            escaped_help = re.sub(r"([][*<])", r"\\\1", declared.help)
            lines.append(f"* `{usage}`: {escaped_help}")
    return lines


def for_r(table: pd.DataFrame) -> pd.DataFrame:
    """A copy that reticulate turns into an ordinary data.frame, with the same `attrs`."""
    converted = table.reset_index(drop=True)
    for position in range(converted.shape[1]):
        converted.isetitem(position, _column_for_r(converted.iloc[:, position]))
    converted.columns = pd.Index(table.columns, dtype=object)
    converted.attrs = table.attrs
    return converted


def for_reticulate(table: pd.DataFrame) -> pd.DataFrame:
    """Any data frame that reticulate is about to convert, in a form that it converts rightly.

    The frame need not be ours. So unless it has our record, only the columns that reticulate would spoil are changed.
    """
    is_ours = "eyetools" in table.attrs
    converted = table.copy(deep=False)
    for position in range(table.shape[1]):
        values = table.iloc[:, position]
        if is_ours or _reticulate_spoils(values):
            converted.isetitem(position, _column_for_r(values))
    return converted


def _reticulate_spoils(values: pd.Series) -> bool:
    """reticulate cannot convert the text of pandas 3, and a large integer may become NA or lose digits."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return isinstance(dtype.categories.dtype, pd.StringDtype)
    if pd.api.types.is_integer_dtype(dtype):
        return bool((values.abs() > _R_INTEGER_MAX).any())
    return isinstance(dtype, pd.StringDtype)


def _column_for_r(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = pd.Index([str(level) for level in values.cat.categories], dtype=object)
        return values.cat.rename_categories(levels)
    if pd.api.types.is_bool_dtype(values):
        return values if values.dtype == bool else values.astype("boolean")
    if pd.api.types.is_integer_dtype(values):
        sizes = values.abs()
        if (sizes > _DOUBLE_INTEGER_MAX).any():
            return _text_for_r(values.astype("string"))
        if not (sizes > _R_INTEGER_MAX).any():
            return values.astype("Int32" if values.hasnans else "int32")
    if pd.api.types.is_numeric_dtype(values):
        # A plain NaN would arrive as NaN rather than NA.
        return values.astype("Float64" if values.hasnans else "float64")
    if isinstance(values.dtype, pd.StringDtype) or pd.api.types.infer_dtype(values) == "string":
        return _text_for_r(values)
    return values


def _text_for_r(values: pd.Series) -> pd.Series:
    return pd.Series(values.to_numpy(dtype=object, na_value=None), index=values.index, dtype=object)


class _TorchWithItsOwnBlas:
    """On Linux, torch would take some routines from the BLAS that R has loaded, and crash in a batched product.

    This import hook loads torch's library first, in a way that makes it prefer its own routines.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if name != "torch._C":
            return
        spec = PathFinder.find_spec(name, path)
        if spec:
            ctypes.CDLL(spec.origin, os.RTLD_DEEPBIND)


# This runs when R first looks up a public name, which is before it converts the arguments of any call.
if hosted_by_r():
    host_function(_SET_UP_RETICULATE)()
    if hasattr(os, "RTLD_DEEPBIND"):
        sys.meta_path.insert(0, _TorchWithItsOwnBlas)
