"""`eyetools describe`."""

from typing import Any

import click

import eyetools

from . import tables


@click.command(short_help="Give a table's observed means by condition.")
@click.argument("table")
@click.option("--by", metavar="COLUMNS", help="The cells, as in region,cond.")
@click.option("--measures", metavar="COLUMNS", help="[default: the table's reading measures]")
@click.option("--over", default="reader_id", show_default=True, metavar="COLUMN", help="What is averaged over last.")
@click.option("--encoding", metavar="NAME", help="The table's encoding, if it is not detected.")
@tables.option
def describe(table: str, output: str | None, **settings: Any) -> None:
    """Give each measure's mean over readers in each cell, with the SD and SE of the readers' means.

    \b
    Example:
      eyetools describe regions.csv --by region,cond --measures gaze,go_past,skipped -o means.xlsx
    """
    tables.check(output, [table, f"{table}.json"])
    tables.report(eyetools.describe(table, **settings), output)
