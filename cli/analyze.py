"""`eyetools analyze`."""

from typing import Any

import click

import eyetools

from .command import Command, output_folder
from .experiment import experiment, materials


@click.group(commands=[experiment, materials], short_help="Run a whole analysis, from the data to tables and figures.")
def analyze() -> None:
    """Whole analyses: an experiment, its materials, the EyeLM paper's two studies, and the prediction of readers.

    \b
    Example:
      eyetools analyze experiment export/ --factors freq,plaus --region target=target -o results/
    """


@analyze.command("next-fixation", cls=Command, options=lambda: eyetools.next_fixation, reads_corpus=True)
@output_folder
def next_fixation(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Model duration, landing position and the next saccade on EyeLM's predictability, logit and entropy.

    \b
    Example:
      eyetools analyze next-fixation my-study/ --controls -o results/
    """
    click.echo(eyetools.next_fixation(corpus, **settings))


@analyze.command(cls=Command, options=lambda: eyetools.proficiency, reads_corpus=True)
@output_folder
@click.option(
    "--score", required=True, multiple=True, metavar="COLUMN", help="A column of the readers table. Can be repeated."
)
def proficiency(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Relate learners' proficiency to the entropy of their saccades under a model of native reading.

    \b
    Example:
      eyetools analyze proficiency my-study/ --score lextale --native l1=en -o results/
    """
    click.echo(eyetools.proficiency(corpus, **settings))


@analyze.command(cls=Command, options=lambda: eyetools.predict_readers, reads_corpus=True)
@output_folder
@click.option(
    "--target",
    required=True,
    metavar="COLUMN[=LEVEL]",
    help="A column of the readers: a score, or with a level, the group to tell from the rest.",
)
def readers(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Predict a reader's score or group from one trial and from all, beside speed alone and the classic measures.

    It is for research on groups of readers, and is no diagnosis of anyone.

    \b
    Examples:
      eyetools analyze readers my-study/ --target group=dyslexic -o results/
      eyetools analyze readers my-study/ --target lextale --hold-constant site -o results/
    """
    click.echo(eyetools.predict_readers(corpus, **settings))
