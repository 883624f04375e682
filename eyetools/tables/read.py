"""Reading a table from a file."""

import csv
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ..errors import InputError
from .columns import numbers

TEXT_COLUMNS = ("word", "text", "context", "reader_id", "text_id", "trial_id")


def read_table(path: str | Path, text: Collection[str] = (), encoding: str | None = None) -> pd.DataFrame:
    """Read a table. Words, ids and the columns named in `text` keep their spelling; number columns become numbers."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the name and the working directory.")
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    with path.open(encoding=encoding or "utf-8-sig") as file:
        tabs = "\t" in file.readline()
        file.seek(0)
        quoting = csv.QUOTE_NONE if tabs else csv.QUOTE_MINIMAL
        table = pd.read_csv(file, sep="\t" if tabs else ",", quoting=quoting, dtype="str", na_filter=False)
    for column in table.columns.difference([*TEXT_COLUMNS, *text]):
        with suppress(InputError):
            table[column] = numbers(table[column], str(path))
    return table
