"""`eyetools cmcl`."""

import sys
from collections.abc import Iterable
from typing import Any

import click

from . import options

_output = click.option("-o", "--output", metavar="OUT", help="A .csv, .tsv, .parquet or .xlsx.  [default: print it]")
_running = options.together(
    options.device,
    click.option("--no-cache", "cache", flag_value=False, default=True, help="Neither read nor write the cache."),
)
_features = options.together(
    click.option("--lm", metavar="NAME", help="The causal model, such as gpt2-xl.  [default: openai-community/gpt2]"),
    click.option(
        "--bert", metavar="NAME", help="The encoder.  [default: bert-base-cased; for the recipe best, roberta-base]"
    ),
    click.option("--extra", metavar="LIST", help="Columns of the table to use as features, such as an ELMo cosine."),
    click.option("--frequencies", metavar="FILE", help="Your own list: word, and zipf, per_million or count."),
)
_layer = click.option("--layer", type=int, metavar="N", help="The encoder's layer.  [default: 11 of 12, 22 of 24]")
_vectors = click.option("--vectors", metavar="FILE", help="word2vec, GloVe or fastText vectors, for vector_cosine.")
_sample = click.option("--sample", type=int, metavar="WORDS", help="Use about this many words of a table, for speed.")
_recipe = options.together(
    click.option("--recipe", type=click.Choice(["best", "paper"]), default="best", help="[default: best]"),
    click.option("--add", metavar="LIST", help="The paper's features.  [default: length,frequency,surprisal,cosine]"),
    _features,
    _layer,
    _vectors,
    options.seed,
    _running,
)


@click.group(short_help="Predict average eye measures from text: the CMCL 2021 task.")
def cmcl() -> None:
    """Predict five eye measures for every word of English text, as in the CMCL 2021 shared task on ZuCo.

    Values are on the task's 0-100 scale, not in milliseconds.

    \b
    Example:
      eyetools cmcl predict test_data.csv -o submission.csv
    """


@cmcl.command(short_help="Predict the five measures for each word.")
@click.argument("source")
@_output
@click.option("--model", metavar="DIR", help="A folder from `cmcl train`.  [default: the bundled model]")
@click.option("--intervals", is_flag=True, help="Add 80% intervals.")
@click.option("--heatmap", metavar="FILE", help="Draw the text in colours: a .png, .svg, .pdf or .html.")
@click.option("--measure", default="TRT", metavar="NAME", help="The measure of the heat map.  [default: TRT]")
@click.option("--format", metavar="NAME", help="The source's format, if it is not detected: text, table, ...")
@click.option("--column", "columns", metavar="OURS=THEIRS", multiple=True, help="Name a column, as in text_id=item.")
@click.option("--encoding", metavar="NAME", help="The file's encoding. UTF-8, UTF-16 and cp1252 are detected.")
@_running
def predict(source: str, output: str | None, **settings: Any) -> None:
    """Predict nFix, FFD, GPT, TRT and fixProp, on the task's 0-100 scale: not in milliseconds.

    SOURCE is the task's file, which gives the task's submission format, or English texts in any format.

    \b
    Examples:
      eyetools cmcl predict test_data.csv -o submission.csv
      eyetools cmcl predict sentences.txt --intervals --heatmap reading.png
    """
    from eyetools import cmcl

    _check(output, [source], settings)
    _write(cmcl.predict(source, **settings), output)


@cmcl.command(short_help="Train a model on a table in the task's format.")
@click.argument("table")
@options.output_folder
@_recipe
def train(table: str, output: str, **settings: Any) -> None:
    """Train on TABLE: sentence_id, word_id, word, nFix, FFD, GPT, TRT, fixProp.

    \b
    Examples:
      eyetools cmcl train training_data.csv -o model/
      eyetools cmcl train training_data.csv -o paper/ --recipe paper --bert bert-large-cased
    """
    from eyetools import cmcl

    cmcl.train(table, output, **settings)
    click.echo(f"Wrote the model to {output}.", err=True)


@cmcl.command(short_help="Cross-validate a recipe.")
@click.argument("table")
@_output
@click.option("--folds", type=int, default=5, metavar="K", help="A fold is sentence_id mod K.  [default: 5]")
@_recipe
def evaluate(table: str, output: str | None, **settings: Any) -> None:
    """Measure a recipe's error, and its intervals' coverage, on held-out sentences of TABLE.

    \b
    Example:
      eyetools cmcl evaluate training_data.csv --recipe paper
    """
    from eyetools import cmcl

    _check(output, [table], settings)
    _report(cmcl.evaluate(table, **settings), output)


@cmcl.command(short_help="Score predictions as the task did.")
@click.argument("predicted")
@click.argument("gold")
@_output
def score(predicted: str, gold: str, output: str | None) -> None:
    """Print each measure's mean absolute error, and their mean, beside the published figures.

    \b
    Example:
      eyetools cmcl score submission.csv truth_data.csv
    """
    from eyetools import cmcl

    _check(output, [predicted, gold], {})
    _report(cmcl.score(predicted, gold), output)


@cmcl.command(short_help="Correlate every candidate feature with the eye measures.")
@click.argument("tables", nargs=-1, required=True)
@_output
@click.option("--plot", metavar="FILE", help="Draw the correlations by layer: a .png, .svg or .pdf.")
@click.option("--add", metavar="LIST", help="[default: surprisal,masked_surprisal,cosine,cosine_additive,lm_cosine]")
@click.option("--measures", metavar="LIST", help="The eye measures' columns.  [default: ZuCo's, Provo's, GECO's, ours]")
@_features
@click.option("--vectors", metavar="FILE", multiple=True, help="word2vec, GloVe or fastText vectors. Can be repeated.")
@_sample
@_running
def select(tables: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Rank features, at every layer, by Spearman's correlation with the eye measures in TABLES of word averages.

    \b
    Example:
      eyetools cmcl select training_data.csv provo/words.csv geco/words.csv --sample 2000 --plot layers.png
    """
    from eyetools import cmcl

    _check(output, [*tables, *settings["vectors"]], {"frequencies": settings["frequencies"]})
    _report(cmcl.select(tables, **settings), output)


@cmcl.command(short_help="Compare regressors and sets of features.")
@click.argument("table")
@_output
@click.option("--fixprop", is_flag=True, help="Search instead for the best way to get fixProp from the other measures.")
@click.option(
    "--regressors",
    metavar="LIST",
    help="Any of pls, mlp, random_forest, linear, ridge, bayesian_ridge, svr, elastic_net, gradient_boosting, "
    "xgboost.  [default: all]",
)
@click.option("--add", metavar="LIST", help="Beside length and frequency.  [default: surprisal,cosine,lm_cosine]")
@_features
@_layer
@_vectors
@_sample
@options.seed
@_running
def compare(table: str, output: str | None, **settings: Any) -> None:
    """Train each regressor on two thirds of TABLE's sentences, and set its errors beside the paper's Table 2.

    \b
    Example:
      eyetools cmcl compare training_data.csv --regressors linear,gradient_boosting
    """
    from eyetools import cmcl

    _check(output, [table], settings)
    _report(cmcl.compare(table, **settings), output)


def _check(output: str | None, inputs: Iterable[str], settings: dict[str, Any]) -> None:
    from eyetools.tables import check_output

    check_output(output, [*inputs, *filter(None, (settings.get("frequencies"), settings.get("vectors")))])


def _report(table: Any, output: str | None) -> None:
    """Write a table of results. Without a file, a terminal gets aligned columns and a pipe gets CSV."""
    if output is None and sys.stdout.isatty():
        click.echo(table.round(4).astype("string").fillna("").to_string(index=False))
    else:
        _write(table, output)


def _write(table: Any, output: str | None) -> None:
    from eyetools.tables import check_output, write_table

    # Only now is it known which files of a folder were read.
    check_output(output, table.attrs["eyetools"].get("files", ()))
    write_table(table, output, table.attrs["eyetools"])
    if output:
        click.echo(f"Wrote {len(table):,} rows to {output}.", err=True)
