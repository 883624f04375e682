"""`eyetools convert`, `eyetools features` and `eyetools cache`."""

from typing import Any

import click

import eyetools

from .command import Command, check_table_output, output_folder, output_table, write_table


@click.command(cls=Command, reads_corpus=True)
@output_folder
def convert(corpus: "eyetools.Corpus", output: str) -> None:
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


@click.command(
    cls=Command,
    options=lambda: eyetools.features,
    reads_corpus=True,
    short_help="Make one table of features, ready for lmer.",
)
@output_table
def features(corpus: "eyetools.Corpus", output: str | None, **options: Any) -> None:
    """Make one table of features from SOURCE: texts, a table of words, a corpus or a tracker's export.

    OUT.json, beside the table, records the models, units, options and versions.

    \b
    Examples:
      eyetools features sentences.txt --add length,surprisal
      eyetools features my-study/ -o table.csv
      eyetools features my-study/ --per reader-word --lags 2 -o words.csv
    """
    check_table_output(output, corpus.files, [options.get("frequencies"), options.get("vectors")])
    write_table(eyetools.features(corpus, **options), output)


@click.command(short_help="Show the cache of computed features, or clear it.")
@click.option("--clear", is_flag=True, help="Delete every entry.")
def cache(clear: bool) -> None:
    """Show where computed features are kept, and how much room they take.

    \b
    Example:
      eyetools cache --clear
    """
    from eyetools.compute.cache import cache_file, cache_size, clear_cache

    if clear:
        clear_cache()
    click.echo(f"{cache_file()}: {cache_size() / 1e6:.1f} MB")
