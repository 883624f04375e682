"""Reading, checking and writing plain tables.

Reading starts in `read`, and goes through these steps:

- `files`, `encoding`: a file's bytes, its kind, and its text.
- `delimited` (with `header` and `quotes`), `workbook`, `r_data`: its cells.
- `cells`, `column_types` (with `spellings`): the columns' names and types.

Writing starts in `write`. `outputs` replaces files whole, and `ownership` says which may be replaced.
"""

from .columns import (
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
from .encoding import decode
from .files import blocks, is_text, markup_of, plain_suffix
from .ip_hashes import refuse_ip_hashes
from .joins import look_up, make_room, with_added, with_computed, with_own_columns
from .outputs import Outputs, replacing, replacing_folder
from .ownership import check_folder
from .read import in_utf8, read_header, read_start, read_table, read_text
from .spellings import MISSING_MARKS
from .write import (
    FIGURE_SUFFIXES,
    TABLE_SUFFIXES,
    check_output,
    fits_a_sheet,
    provenance,
    record_path,
    write_json,
    write_sheets,
    write_table,
)

__all__ = [
    "FIGURE_SUFFIXES",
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
    "fits_a_sheet",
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
    "record_path",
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
    "write_sheets",
    "write_table",
]
