"""The columns that a model needs, from a file or a data frame, as bytes that R reads without conversion."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..notes import note
from ..tables import as_text, read_header, read_table

_R_INTEGER_NA = -(2**31)
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(frozen=True)
class Source:
    """A table that the user gave, which if it is a file has not been read yet."""

    data: pd.DataFrame | Path
    encoding: str | None = None

    @classmethod
    def of(cls, data: object, encoding: str | None) -> "Source":
        """Accept a data frame or a path."""
        if isinstance(data, pd.DataFrame):
            return cls(data)
        if not isinstance(data, str | Path):
            raise InputError(
                f"The data must be a data frame or the name of a table's file, not a {type(data).__name__}. "
                "Make a table with features() first."
            )
        path = Path(data).expanduser()
        if path.is_dir():
            raise InputError(
                f"{path} is a folder, not a table. Make a table first: eyetools features {path} -o table.csv"
            )
        return cls(path, encoding)

    @property
    def label(self) -> str:
        """How messages name the table."""
        return str(self.data) if isinstance(self.data, Path) else "The table"

    def names(self) -> list[str]:
        """The names of all its columns."""
        if isinstance(self.data, pd.DataFrame):
            return [str(name) for name in self.data.columns]
        # A file with no header at all gets the reader's own explanation.
        return read_header(self.data, self.encoding) or list(read_table(self.data, encoding=self.encoding))

    def read(self, columns: Collection[str], labels: Collection[str]) -> pd.DataFrame:
        """The named columns. Those in `labels` keep their spelling."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.rename(columns=str)[list(columns)]
        return read_table(self.data, labels, self.encoding, keep=lambda name: name in columns)

    def record(self) -> dict[str, Any] | None:
        """What `features` recorded about how the table was made."""
        if isinstance(self.data, pd.DataFrame):
            record = self.data.attrs.get("eyetools")
        elif (beside := Path(f"{self.data}.json")).is_file():
            try:
                record = json.loads(beside.read_bytes())
            except ValueError:
                note(f"{beside} is not valid JSON, so the report cannot say how the table was made.")
                return None
        else:
            return None
        return record if isinstance(record, dict) else None


def read_for_r(path: str, labels: list[str]) -> pd.DataFrame:
    """A whole table with its record, for `et_lmer()`."""
    source = Source.of(path, None)
    table = source.read(source.names(), labels)
    table.attrs["eyetools"] = source.record()
    return table


def encode(table: pd.DataFrame) -> tuple[list[dict[str, Any]], bytes]:
    """A description of each column, and all their values: doubles, or codes from 1 with 0 for missing."""
    columns, parts = [], []
    for name, values in table.items():
        kind, levels, array = _encode_column(values)
        columns.append({"name": name, "kind": kind, "levels": levels})
        parts.append(array.tobytes())
    return columns, b"".join(parts)


def _encode_column(values: pd.Series) -> tuple[str, list[str], np.ndarray]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = as_text(values.cat.categories.to_series()).tolist()
        return "ordered" if values.cat.ordered else "factor", levels, values.cat.codes.to_numpy("int32") + 1
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return "logical", [], (values.astype("boolean").astype("Int32") + 1).to_numpy("int32", na_value=0)
    if kind in _NUMBERS:
        numbers = pd.to_numeric(values).to_numpy("float64", na_value=np.nan)
        if values.dtype == "int32":  # how reticulate passes an integer NA
            numbers = np.where(numbers == _R_INTEGER_NA, np.nan, numbers)
        if kind != "integer" or not (np.abs(numbers) >= 2**53).any():  # beyond that, two ids could become one
            return "number", [], numbers
    elif kind.startswith(("date", "time", "period", "complex")):
        raise InputError(f"{values.name} holds {kind} values, which a model cannot use. Make them numbers or labels.")
    codes, distinct = pd.factorize(as_text(values))
    return "text", list(distinct), codes.astype("int32") + 1
