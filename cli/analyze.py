"""`eyetools analyze`."""

from typing import Any

import click

import eyetools

from . import options
from .source import reads_corpus

_shared = options.together(options.eyelm_folder, options.language, options.unit, options.seed, options.device)


@click.group(short_help="Run the EyeLM paper's two studies on any corpus.")
def analyze() -> None:
    """The EyeLM paper's two studies. Each leaves CSV tables and PNG figures in a folder.

    \b
    Example:
      eyetools analyze next-fixation my-study/ -o results/
    """


@analyze.command("next-fixation")
@options.output_folder
@click.option(
    "--predictor",
    type=click.Choice(["predictability", "logit"]),
    default="predictability",
    help="logit is the paper's.  [default: predictability]",
)
@click.option("--controls", is_flag=True, help="Also control for surprisal, frequency and cosine.")
@click.option("--cross-fit", type=int, metavar="K", help="Train K models.  [default: 3 if the model saw these texts]")
@click.option("--in-sample", is_flag=True, help="Use the model even on texts that it was trained on.")
@click.option("--lm", metavar="NAME", help="For the controls and for cross-fitting.  [default: openai-community/gpt2]")
@click.option("--bert", metavar="NAME", help="For the controls.  [default: google-bert/bert-base-cased]")
@_shared
@reads_corpus
def next_fixation(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Model duration, landing position and the next saccade on EyeLM's predictability and entropy.

    \b
    Example:
      eyetools analyze next-fixation my-study/ --controls -o results/
    """
    click.echo(eyetools.next_fixation(corpus, **settings))


@analyze.command()
@options.output_folder
@click.option(
    "--score", required=True, multiple=True, metavar="COLUMN", help="Of the readers table. Repeat it for more."
)
@click.option("--native", metavar="COLUMN=VALUE", help="The native readers, on whom a model is trained.")
@click.option("--cross-fit", type=int, metavar="K", help="Train K such models, so that none scores a text it saw.")
@click.option("--lm", default="openai-community/gpt2", show_default=True, metavar="NAME", help="For that training.")
@_shared
@reads_corpus
def proficiency(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Relate learners' proficiency to the entropy of their saccades under a model of native reading.

    \b
    Example:
      eyetools analyze proficiency my-study/ --score lextale --native l1=en -o results/
    """
    click.echo(eyetools.proficiency(corpus, **settings))
