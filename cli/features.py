"""`eyetools features` and `eyetools cache`."""

from typing import Any

import click

import eyetools

from . import options, tables
from .source import reads_corpus

_LEVELS = ["word", "fixation", "reader-word", "region", "reader-region", "trial", "reader"]


@click.command(short_help="Make one table of features, ready for lmer.")
@tables.option
@click.option("--per", type=click.Choice(_LEVELS), help="What a row is.  [default: word, or fixation for a corpus]")
@click.option(
    "--add",
    metavar="LIST",
    help="Any of length,frequency,surprisal,lm_entropy,cosine,eyelm [default: all these], "
    "and cosine_additive,lm_cosine,vector_cosine,masked_surprisal; or none.",
)
@click.option("--lags", type=int, default=0, metavar="N", help="Also give the features of the N words before.")
@options.unit
@click.option("--lm", metavar="NAME", help="The causal model, by name or folder.  [default: openai-community/gpt2]")
@click.option(
    "--no-boundary-correction", "boundary_correction", flag_value=False, default=True, help="Plain sums of subtokens."
)
@click.option("--no-bos", "bos", flag_value=False, default=True, help="No start token: a text's first word is missing.")
@click.option("--bert", metavar="NAME", help="The encoder for cosine.  [default: google-bert/bert-base-cased]")
@click.option(
    "--layer",
    metavar="N",
    callback=lambda context, option, value: int(value) if value and value.isdecimal() else value,
    help="The cosines' layer, or all.  [default: 11 of 12, 22 of 24; lm_cosine: the last]",
)
@options.language
@options.frequencies
@options.vectors
@options.eyelm_folder
@click.option("--cross-fit", type=int, metavar="K", help="Train K EyeLMs, so that none scores a text it saw.")
@click.option("--use-readers", is_flag=True, help="Let EyeLM use its vectors of these readers.")
@options.seed
@options.device
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float16", "bfloat16"]),
    default="float32",
    help="Half precision is for GPUs, and inexact.  [default: float32]",
)
@options.no_cache
@reads_corpus
def features(corpus: "eyetools.Corpus", output: str | None, **settings: Any) -> None:
    """Make one table of features from SOURCE: texts, a table of words, a corpus or a tracker's export.

    OUT.json, beside the table, records the models, units, options and versions.

    \b
    Examples:
      eyetools features sentences.txt --add length,surprisal
      eyetools features my-study/ -o table.csv
      eyetools features my-study/ --per reader-word --lags 2 -o words.csv
    """
    tables.check(output, corpus.files, [settings["frequencies"], settings["vectors"]])
    tables.write(eyetools.features(corpus, **settings), output)


@click.command(short_help="Show the cache of computed features, or clear it.")
@click.option("--clear", is_flag=True, help="Delete every entry.")
def cache(clear: bool) -> None:
    """Show where computed features are kept, and how much room they take.

    \b
    Example:
      eyetools cache --clear
    """
    from eyetools.cache import cache_file, cache_size, clear_cache

    if clear:
        clear_cache()
    click.echo(f"{cache_file()}: {cache_size() / 1e6:.1f} MB")
