"""Reading, checking and writing plain tables."""

from .columns import find_column, numbers, require_columns
from .read import read_table
from .write import check_output, provenance, replacing, replacing_folder, write_table

__all__ = [
    "check_output",
    "find_column",
    "numbers",
    "provenance",
    "read_table",
    "replacing",
    "replacing_folder",
    "require_columns",
    "write_table",
]
