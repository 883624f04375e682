"""Reading, checking and writing plain tables."""

from .columns import (
    MISSING_MARKS,
    as_text,
    column_named,
    find_column,
    find_name,
    first_row,
    fold,
    ids,
    labels_of,
    numbers,
    require_columns,
    values_of,
    whole_numbers,
)
from .delimited import refuse_ip_hashes
from .encoding import decode
from .joins import look_up, make_room, with_added, with_computed, with_own_columns
from .ownership import check_folder
from .read import blocks, in_utf8, is_text, markup_of, plain_suffix, read_header, read_start, read_table, read_text
from .write import (
    TABLE_SUFFIXES,
    Outputs,
    check_output,
    provenance,
    replacing,
    replacing_folder,
    write_json,
    write_table,
)

__all__ = [
    "MISSING_MARKS",
    "TABLE_SUFFIXES",
    "Outputs",
    "as_text",
    "blocks",
    "check_folder",
    "check_output",
    "column_named",
    "decode",
    "find_column",
    "find_name",
    "first_row",
    "fold",
    "ids",
    "in_utf8",
    "is_text",
    "labels_of",
    "look_up",
    "make_room",
    "markup_of",
    "numbers",
    "plain_suffix",
    "provenance",
    "read_header",
    "read_start",
    "read_table",
    "read_text",
    "refuse_ip_hashes",
    "replacing",
    "replacing_folder",
    "require_columns",
    "values_of",
    "whole_numbers",
    "with_added",
    "with_computed",
    "with_own_columns",
    "write_json",
    "write_table",
]
