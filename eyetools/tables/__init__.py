"""Reading, checking and writing plain tables."""

from .atomic import TABLE_SUFFIXES, check_output, check_output_folder, replacing, replacing_folder
from .columns import (
    MISSING_MARKS,
    as_text,
    find_column,
    find_name,
    first_row,
    fold,
    ids,
    numbers,
    require_columns,
    whole_numbers,
)
from .decode import plain_suffix, read_text
from .joins import look_up, make_room, with_computed, with_own_columns
from .read import is_text, read_header, read_table
from .write import provenance, write_json, write_table

__all__ = [
    "MISSING_MARKS",
    "TABLE_SUFFIXES",
    "as_text",
    "check_output",
    "check_output_folder",
    "find_column",
    "find_name",
    "first_row",
    "fold",
    "ids",
    "is_text",
    "look_up",
    "make_room",
    "numbers",
    "plain_suffix",
    "provenance",
    "read_header",
    "read_table",
    "read_text",
    "replacing",
    "replacing_folder",
    "require_columns",
    "whole_numbers",
    "with_computed",
    "with_own_columns",
    "write_json",
    "write_table",
]
