"""A request to R/session.R and its reply, as they travel: JSON, with a table as its columns' bytes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from ..io import as_text
from ..io.columns import LARGEST_EXACT_INTEGER
from ..messages import InputError, caller

_PACKAGE = Path(__file__).resolve().parents[1]
SCRIPTS = str(_PACKAGE / "R" if (_PACKAGE / "R").is_dir() else _PACKAGE.parent / "R")  # installed, or in a checkout
# A private environment, so that the user's workspace is not touched and cannot mask R's own functions.
LOADER = """function(folder) {
  home <- new.env(parent = asNamespace("stats"))
  for (file in list.files(folder, "[.]R$", full.names = TRUE)) sys.source(file, home, keep.source = FALSE)
  home$serve
}"""
# How reticulate passes an integer NA.
_R_INTEGER_NA = -(2**31)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


class Refusal(InputError):
    """R's own code found the request wrong, and says why."""


class Responder(Protocol):
    """An R that answers requests: the `Session` of this process, or one of a `Pool`."""

    def ask(self, action: str, data: pd.DataFrame | bytes | None = None, **details: Any) -> Any:
        """Call the R function `action_<action>`, and return its value."""


class _EncodedColumn(NamedTuple):
    """`values` are doubles for the kind `number`, and otherwise codes from 1, with 0 for a missing value."""

    kind: str
    levels: list[str]
    values: np.ndarray


def encode_request(action: str, data: pd.DataFrame | bytes | None, details: Mapping[str, Any]) -> tuple[str, bytes]:
    """A request as JSON, and the bytes that go with it."""
    request = {"action": action, "caller": caller(), **details}
    if isinstance(data, pd.DataFrame):
        columns = [(str(name), _encode_column(values)) for name, values in data.items()]
        described = [{"name": name, "kind": column.kind, "levels": column.levels} for name, column in columns]
        request["table"] = {"n_rows": len(data), "columns": described}
        data = b"".join(column.values.tobytes() for _, column in columns)
    return json.dumps(request, default=_plain), data or b""


def value_of(reply: str | bytes) -> Any:
    """The value in one of R's replies, which is JSON unless the value is bytes."""
    if not isinstance(reply, str):
        return bytes(reply)
    answer = json.loads(reply)
    if "interrupted" in answer:
        raise KeyboardInterrupt
    if "unforeseen" in answer:
        raise InputError(answer["error"])
    if "error" in answer:
        raise Refusal(answer["error"])
    return answer["value"]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def _encode_column(values: pd.Series) -> _EncodedColumn:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = as_text(values.cat.categories.to_series()).tolist()
        codes = values.cat.codes.to_numpy("int32") + 1
        return _EncodedColumn("ordered" if values.cat.ordered else "factor", levels, codes)
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("date", "time", "period", "complex")):
        raise InputError(f"{values.name} holds {kind} values, which a model cannot use. Make them numbers or labels.")
    if kind == "boolean":
        codes = (values.astype("boolean").astype("Int32") + 1).to_numpy("int32", na_value=0)
        return _EncodedColumn("logical", [], codes)
    if kind in _NUMBERS:
        numbers = pd.to_numeric(values).to_numpy("float64", na_value=np.nan)
        if values.dtype == "int32":
            numbers = np.where(numbers == _R_INTEGER_NA, np.nan, numbers)
        # As doubles, two long ids could become one.
        has_long_ids = kind == "integer" and (np.abs(numbers) >= LARGEST_EXACT_INTEGER).any()
        if not has_long_ids:
            return _EncodedColumn("number", [], numbers)
    codes, distinct = pd.factorize(as_text(values))
    return _EncodedColumn("text", list(distinct), codes.astype("int32") + 1)
