"""`eyetools cmcl`."""

from typing import Any

import click

import eyetools

from .command import Command, check_table_output, output_folder, output_table, show_table, write_table


@click.group(short_help="Predict average eye measures from text: the CMCL 2021 task.")
def cmcl() -> None:
    """Predict five eye measures for every word of English text, as in the CMCL 2021 shared task on ZuCo.

    Values are on the task's 0-100 scale, not in milliseconds.

    \b
    Example:
      eyetools cmcl predict test_data.csv -o submission.csv
    """


@cmcl.command(cls=Command, options=lambda: eyetools.cmcl.predict, short_help="Predict the five measures for each word.")
@click.argument("source")
@output_table
def predict(source: str, output: str | None, **options: Any) -> None:
    """Predict nFix, FFD, GPT, TRT and fixProp, on the task's 0-100 scale: not in milliseconds.

    SOURCE is the task's file, which gives the task's submission format, or English texts in any format.

    \b
    Examples:
      eyetools cmcl predict test_data.csv -o submission.csv
      eyetools cmcl predict sentences.txt --intervals --heatmap reading.png
    """
    check_table_output(output, [source])
    write_table(eyetools.cmcl.predict(source, **options), output)


@cmcl.command(
    cls=Command, options=lambda: eyetools.cmcl.train, short_help="Train a model on a table in the task's format."
)
@click.argument("table")
@output_folder
def train(table: str, output: str, **options: Any) -> None:
    """Train on TABLE: sentence_id, word_id, word, nFix, FFD, GPT, TRT, fixProp.

    \b
    Examples:
      eyetools cmcl train training_data.csv -o model/
      eyetools cmcl train training_data.csv -o paper/ --recipe paper --bert bert-large-cased
    """
    eyetools.cmcl.train(table, output, **options)
    click.echo(f"Wrote the model to {output}.", err=True)


@cmcl.command(cls=Command, options=lambda: eyetools.cmcl.evaluate, short_help="Cross-validate a recipe.")
@click.argument("table")
@output_table
def evaluate(table: str, output: str | None, **options: Any) -> None:
    """Measure a recipe's error, and its intervals' coverage, on held-out sentences of TABLE.

    \b
    Example:
      eyetools cmcl evaluate training_data.csv --recipe paper
    """
    check_table_output(output, [table, options.get("frequencies"), options.get("vectors")])
    show_table(eyetools.cmcl.evaluate(table, **options), output)


@cmcl.command(cls=Command, options=lambda: eyetools.cmcl.score, short_help="Score predictions as the task did.")
@click.argument("predicted")
@click.argument("gold")
@output_table
def score(predicted: str, gold: str, output: str | None, **options: Any) -> None:
    """Print each measure's mean absolute error, and their mean, beside the published figures.

    \b
    Example:
      eyetools cmcl score submission.csv truth_data.csv
    """
    check_table_output(output, [predicted, gold])
    show_table(eyetools.cmcl.score(predicted, gold, **options), output)


@cmcl.command(
    cls=Command,
    options=lambda: eyetools.cmcl.select,
    short_help="Correlate every candidate feature with the eye measures.",
)
@click.argument("sources", metavar="TABLES...", nargs=-1, required=True)
@output_table
def select(sources: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Rank features, at every layer, by Spearman's correlation with the eye measures in TABLES of word averages.

    \b
    Example:
      eyetools cmcl select training_data.csv provo/words.csv geco/words.csv --sample 2000 --plot layers.png
    """
    check_table_output(output, sources, options.get("vectors", ()), [options.get("frequencies")])
    show_table(eyetools.cmcl.select(sources, **options), output)


@cmcl.command(cls=Command, options=lambda: eyetools.cmcl.compare, short_help="Compare regressors and sets of features.")
@click.argument("table")
@output_table
def compare(table: str, output: str | None, **options: Any) -> None:
    """Train each regressor on two thirds of TABLE's sentences, and set its errors beside the paper's Table 2.

    \b
    Example:
      eyetools cmcl compare training_data.csv --regressors linear,gradient_boosting
    """
    check_table_output(output, [table, options.get("frequencies"), options.get("vectors")])
    show_table(eyetools.cmcl.compare(table, **options), output)
