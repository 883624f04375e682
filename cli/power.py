"""`eyetools power`."""

from typing import Any

import click

import eyetools

from .command import Command
from .lmer import with_pairs


@click.command(cls=Command, options=lambda: eyetools.power)
@click.argument("table", required=False)
@click.option("--formula", required=True, metavar="F", help="An lme4 formula, in quotes.")
@click.option(
    "-o",
    "--output",
    multiple=True,
    metavar="PATH",
    help="Save as .csv, .tsv, .xlsx, .parquet (table), .txt, .md, .tex, .html, .docx (summary), .png, .svg or .pdf "
    "(figure). A name with no extension is a folder. Can be repeated.",
)
def power(table: str | None, output: tuple[str, ...], **options: Any) -> None:
    """Find how many readers and items a study needs.

    Studies of each size are simulated from the model of a pilot TABLE, or from the effects and SDs that you state.

    \b
    Examples:
      eyetools power pilot.csv --formula "log(gaze) ~ cond + (cond|reader_id) + (1|item)" \\
          --effect cond=0.05 --readers 20,40,60 --items 24,48 -o power.png
      eyetools power --formula "gaze ~ cond + (1|reader_id) + (1|item)" --levels cond=easy,hard \\
          --effect cond=15 --sd reader_id=40 --sd item=20 --sd residual=90
    """
    from eyetools.mixed.power_results import check_outputs

    check_outputs(output, [table] if table else [])
    result = eyetools.power(data=table, **with_pairs(options))
    result.save(*output)
    click.echo(result)
