"""Where a command's table goes."""

import sys
from collections.abc import Iterable
from typing import Any

import click

option = click.option(
    "-o", "--output", metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx.  [default: standard output]"
)


def check(output: str | None, *inputs: Iterable[Any]) -> None:
    """Refuse a bad output before the work. Each of `inputs` is some paths, with None for an option left out."""
    from eyetools.tables import check_output

    check_output(output, [path for paths in inputs for path in paths if path])


def write(table: Any, output: str | None) -> None:
    """Write a table with its record. Under torchrun, only one process does."""
    from eyetools.ranks import is_first_rank
    from eyetools.tables import write_table

    if is_first_rank():
        # Only now is it known which files of a folder were read.
        check(output, table.attrs["eyetools"].get("files", ()))
        write_table(table, output, table.attrs["eyetools"])
        if output:
            click.echo(f"Wrote {len(table):,} rows to {output}.", err=True)


def report(table: Any, output: str | None) -> None:
    """Write a table of results. Without a file, a terminal gets aligned columns and a pipe gets CSV."""
    if output is None and sys.stdout.isatty():
        click.echo(table.round(4).astype("string").fillna("").to_string(index=False))
    else:
        write(table, output)
