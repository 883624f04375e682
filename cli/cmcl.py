"""`eyetools cmcl`."""

from typing import Any

import click

import eyetools

from . import options, tables

_running = options.together(options.device, options.no_cache)
_features = options.together(
    click.option("--lm", metavar="NAME", help="The causal model, such as gpt2-xl.  [default: openai-community/gpt2]"),
    click.option(
        "--bert", metavar="NAME", help="The encoder.  [default: bert-base-cased; for the recipe best, roberta-base]"
    ),
    click.option("--extra", metavar="LIST", help="Columns of the table to use as features, such as an ELMo cosine."),
    options.frequencies,
)
_layer = click.option("--layer", type=int, metavar="N", help="The encoder's layer.  [default: 11 of 12, 22 of 24]")
_sample = click.option("--sample", type=int, metavar="WORDS", help="Use about this many words of a table, for speed.")
_recipe = options.together(
    click.option("--recipe", type=click.Choice(["best", "paper"]), default="best", help="[default: best]"),
    click.option("--add", metavar="LIST", help="The paper's features.  [default: length,frequency,surprisal,cosine]"),
    _features,
    _layer,
    options.vectors,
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
@tables.option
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
    tables.check(output, [source])
    tables.write(eyetools.cmcl.predict(source, **settings), output)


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
    eyetools.cmcl.train(table, output, **settings)
    click.echo(f"Wrote the model to {output}.", err=True)


@cmcl.command(short_help="Cross-validate a recipe.")
@click.argument("table")
@tables.option
@click.option("--folds", type=int, default=5, metavar="K", help="A fold is sentence_id mod K.  [default: 5]")
@_recipe
def evaluate(table: str, output: str | None, **settings: Any) -> None:
    """Measure a recipe's error, and its intervals' coverage, on held-out sentences of TABLE.

    \b
    Example:
      eyetools cmcl evaluate training_data.csv --recipe paper
    """
    tables.check(output, [table, settings["frequencies"], settings["vectors"]])
    tables.report(eyetools.cmcl.evaluate(table, **settings), output)


@cmcl.command(short_help="Score predictions as the task did.")
@click.argument("predicted")
@click.argument("gold")
@tables.option
def score(predicted: str, gold: str, output: str | None) -> None:
    """Print each measure's mean absolute error, and their mean, beside the published figures.

    \b
    Example:
      eyetools cmcl score submission.csv truth_data.csv
    """
    tables.check(output, [predicted, gold])
    tables.report(eyetools.cmcl.score(predicted, gold), output)


@cmcl.command(short_help="Correlate every candidate feature with the eye measures.")
@click.argument("sources", metavar="TABLES...", nargs=-1, required=True)
@tables.option
@click.option("--plot", metavar="FILE", help="Draw the correlations by layer: a .png, .svg or .pdf.")
@click.option("--add", metavar="LIST", help="[default: surprisal,masked_surprisal,cosine,cosine_additive,lm_cosine]")
@click.option("--measures", metavar="LIST", help="The eye measures' columns.  [default: ZuCo's, Provo's, GECO's, ours]")
@_features
@click.option("--vectors", metavar="FILE", multiple=True, help="word2vec, GloVe or fastText vectors. Can be repeated.")
@_sample
@_running
def select(sources: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Rank features, at every layer, by Spearman's correlation with the eye measures in TABLES of word averages.

    \b
    Example:
      eyetools cmcl select training_data.csv provo/words.csv geco/words.csv --sample 2000 --plot layers.png
    """
    tables.check(output, sources, settings["vectors"], [settings["frequencies"]])
    tables.report(eyetools.cmcl.select(sources, **settings), output)


@cmcl.command(short_help="Compare regressors and sets of features.")
@click.argument("table")
@tables.option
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
@options.vectors
@_sample
@options.seed
@_running
def compare(table: str, output: str | None, **settings: Any) -> None:
    """Train each regressor on two thirds of TABLE's sentences, and set its errors beside the paper's Table 2.

    \b
    Example:
      eyetools cmcl compare training_data.csv --regressors linear,gradient_boosting
    """
    tables.check(output, [table, settings["frequencies"], settings["vectors"]])
    tables.report(eyetools.cmcl.compare(table, **settings), output)
