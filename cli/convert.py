"""`eyetools convert`."""

from typing import TYPE_CHECKING

import click

from .source import reads_corpus

if TYPE_CHECKING:
    from eyetools import Corpus


@click.command()
@click.option("-o", "--output", metavar="DIR", required=True, help="The folder to write.")
@reads_corpus
def convert(corpus: "Corpus", output: str) -> None:
    """Write any corpus as eyetools' three tables.

    DIR gets words.csv, fixations.csv and readers.csv, as far as SOURCE has them, and corpus.json, which records the
    source and any cleaning. Every command takes DIR as its SOURCE.

    \b
    Examples:
      eyetools convert fixation-report.xls --words ia-report.xls -o my-study/
      eyetools convert my-study/ --merge-short 80 --drop-short 80 --drop-long 1200 -o cleaned/
    """
    corpus.save(output)
    click.echo(f"Wrote {corpus.summary()} to {output}", err=True)
