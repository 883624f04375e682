"""The table that a user gives to an analysis: a data frame, or a file of which only the columns needed are read."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..io import as_text, read_header, read_table, record_path
from ..io.ip_hashes import has_hex_digits, hash_columns
from ..messages import InputError, collect_notes, name_list, note, spell
from ..options import changed_options, parse_options
from ..paths import user_path
from ..record import Record
from .options import FileOptions
from .region_columns import by_region, stem_of

TableOrPath = pd.DataFrame | str | Path


@dataclass(frozen=True)
class UserTable:
    """A data frame, or a file that has not been read yet."""

    data: pd.DataFrame | Path
    options: FileOptions

    @classmethod
    def of(cls, data: object, options: FileOptions | None = None) -> Self:
        """Accept a data frame or a path."""
        options = options or FileOptions()
        if isinstance(data, pd.DataFrame):
            if name_list(options.region_columns):
                raise InputError(
                    f"{spell('region_columns')} calls the measure after its file, and a data frame has none. Give "
                    "the file, or a data frame with a row for each region."
                )
            for name in changed_options(options):
                note(f"{spell(name)} has no effect, since the table is a data frame and not a file.")
            return cls(data, options)
        if not isinstance(data, str | Path):
            raise InputError(
                f"The data must be a data frame or the name of a table's file, not a {type(data).__name__}. "
                "Make a table with features() first."
            )
        path = user_path(data)
        if path.is_dir() and name_list(options.region_columns):
            raise InputError(f"{path} is a folder. Name the file of one measure in it, or use analyze experiment.")
        if path.is_dir():
            raise InputError(
                f"{path} is a folder, not a table. Make a table first: eyetools features {path} -o table.csv"
            )
        return cls(path, options)

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""
        return self.data if isinstance(self.data, Path) else None

    @property
    def label(self) -> str:
        """How messages name the table."""
        return str(self.path or "The table")

    @property
    def files(self) -> list[Path]:
        """What no output may replace: its file, and the record beside that."""
        return [self.path.absolute(), record_path(self.path).absolute()] if self.path else []

    def names(self) -> list[str]:
        """The names of all its columns."""
        if name_list(self.options.region_columns):
            return list(self.read(None))
        if isinstance(self.data, pd.DataFrame):
            return [str(name) for name in self.data.columns]
        header = read_header(self.data, self.options.encoding, self.options.sheet, self.options.decimal)
        # Reading a file that has no header gives the message that explains what is wrong with it.
        return header or list(self.read(None))

    def read(self, columns: Collection[str] | None, labels: Collection[str] = ()) -> pd.DataFrame:
        """The named columns, or all. Those in `labels` keep their spelling, and hashes of IP addresses are numbered."""
        table = self._read(columns, labels)
        if not has_hex_digits(table):
            return table
        # Whether a column holds hashes of addresses shows only in the columns around it.
        with collect_notes(quiet=True):
            hashed = hash_columns(table if columns is None else self._read(None, labels))
        for name in table.columns.intersection(hashed):
            numbers = pd.Series(pd.factorize(table[name])[0] + 1, table.index)
            table = table.assign(**{name: as_text(numbers).where(table[name].notna())})
            note(f"{self.label}: {name} holds hashes of IP addresses, so its values are numbered in their order.")
        return table

    def _read(self, columns: Collection[str] | None, labels: Collection[str]) -> pd.DataFrame:
        if isinstance(self.data, pd.DataFrame):
            return self.data.rename(columns=str)[self.names() if columns is None else list(columns)]
        options = self.options
        if name_list(options.region_columns):
            wide = replace(self, options=replace(options, region_columns=None))._read(None, labels)
            table = by_region(wide, name_list(options.region_columns), stem_of(self.data), self.label)
            return table if columns is None else table[list(columns)]
        keep = None if columns is None else columns.__contains__
        return read_table(self.data, labels, options.encoding, sheet=options.sheet, decimal=options.decimal, keep=keep)

    def stored_record(self) -> dict[str, Any] | None:
        """What `features` recorded about how the table was made, as it is stored."""
        if isinstance(self.data, pd.DataFrame):
            record = self.data.attrs.get("eyetools")
        else:
            record = _read_record(record_path(self.data))
        return record if isinstance(record, dict) else None


def _read_record(file: Path) -> object:
    if not file.is_file():
        return None
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        note(f"{file} is not valid JSON, so the report cannot say how the table was made.")
        return None


def names_for_r(path: str, file_options: Mapping[str, str]) -> list[str]:
    """For `et_lmer()` and `et_power()`: the names of a file's columns."""
    return UserTable.of(path, parse_options(dict(file_options), FileOptions)).names()


def table_for_r(path: str, file_options: Mapping[str, str], labels: list[str]) -> pd.DataFrame:
    """For `et_lmer()`: a file's table with its record. The columns in `labels` keep their spelling."""
    source = UserTable.of(path, parse_options(dict(file_options), FileOptions))
    table = source.read(None, labels)
    stored = source.stored_record()
    if stored is not None:
        table.attrs["eyetools"] = stored | Record.from_dict(stored).to_dict()
    return table
