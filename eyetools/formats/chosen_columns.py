"""The option `columns` across a source's tables: which table each name is meant for, and that none goes unused."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..io import find_name
from ..messages import InputError, nearest
from .table import ID_COLUMNS, Names, Table, find_parts, use_column

# The option is meant for the corpus's own tables. Of a table that is joined to them, it names only the keys.
KEY_OF_JOINED = {"items": ("text_id",), "readers": ("reader_id",), "trials": ID_COLUMNS}


class OpenedTable(NamedTuple):
    role: str
    header: list[str]


def chosen_for(chosen: Names, role: str) -> Names:
    """The columns that the user named, as far as they can be meant for a table with this role."""
    if role not in KEY_OF_JOINED:
        return chosen
    return {ours: theirs for ours, theirs in chosen.items() if ours in KEY_OF_JOINED[role]}


def text_columns(head: Table, role: str, opened: Sequence[OpenedTable]) -> list[str]:
    """A table's columns of ids and words, which are read as text so that `007` stays `007`.

    A name that the user gave for another table does not count: here, a column of that name may hold numbers.
    """
    for_other_tables: tuple[str, ...] = ()
    if role == "words":
        for_other_tables = ("reader_id", "trial_id")
    elif role == "fixations" and any(table.role == "words" for table in opened):
        for_other_tables = ("text", "context")
    chosen = {ours: theirs for ours, theirs in chosen_for(head.chosen, role).items() if ours not in for_other_tables}
    return replace(head, chosen=chosen).all_parts(*ID_COLUMNS, "word", "text", "context")


def refuse_unused_names(chosen: Names, opened: Sequence[OpenedTable]) -> None:
    """Stop if the user named a column that none of the opened tables went by."""
    for ours, alternatives in chosen.items():
        headers = [table.header for table in opened if ours in chosen_for(chosen, table.role)]
        used = {_first_present(alternatives, header) for header in headers}
        for theirs in alternatives:
            if theirs not in used:
                raise _unused_name(ours, theirs, headers, opened)


def _first_present(names: Sequence[str], header: list[str]) -> str | None:
    return next((name for name in names if find_parts(header, name)), None)


def _unused_name(ours: str, theirs: str, headers: list[list[str]], opened: Sequence[OpenedTable]) -> InputError:
    """Why a name was not used. `headers` are those of the tables that it could be meant for."""
    option = use_column(ours, theirs)
    known = list(dict.fromkeys(name for header in headers for name in header))
    if find_parts(known, theirs):
        return InputError(f"{option} cannot be used: a table has one column for {ours}.")
    if any(find_parts(table.header, theirs) for table in opened):
        return InputError(
            f"{option}: only the table of items, trials or readers has {theirs}, and its columns "
            f"keep their names. Call the column {ours} there, or name one of the source's."
        )
    lacking = next((name for name in theirs.split("+") if not find_name(known, name)), theirs)
    hint = nearest(lacking, known) if known else "The source is plain text."
    return InputError(f"{option}: no table has a column {lacking}. {hint}")
