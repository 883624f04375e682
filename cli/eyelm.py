"""`eyetools eyelm`."""

import json
from typing import Any

import click
from click.core import ParameterSource

import eyetools
from eyetools.options import EYELM, options_of

from .command import Command, output_folder

_further_sources = click.argument("more", nargs=-1, metavar="[SOURCE]...")
_model = click.option("--eyelm", metavar=EYELM.metavar, help=EYELM.help)


class _SeveralCorpora(Command):
    """A command whose further sources are read with the same options as the first."""

    def invoke(self, ctx: click.Context) -> Any:
        given = [name for name in ctx.params if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT]
        reading = {name: ctx.params[name] for name in given if name in options_of(eyetools.read_corpus)}
        ctx.params["more"] = [eyetools.read_corpus(source, **reading) for source in ctx.params["more"]]
        return super().invoke(ctx)


@click.group(short_help="Train, evaluate, simulate and plot a model of scanpaths.")
def eyelm() -> None:
    """EyeLM, a model of which word a reader fixates next.

    \b
    Example:
      eyetools eyelm train my-study/ --from bundled -o my-model
    """


@eyelm.command(cls=_SeveralCorpora, options=lambda: eyetools.EyeLM.train, reads_corpus=True)
@_further_sources
@output_folder
def train(corpus: "eyetools.Corpus", more: "list[eyetools.Corpus]", output: str, **options: Any) -> None:
    """Train a model on one corpus or several. If it is interrupted, the same command resumes.

    \b
    Examples:
      eyetools eyelm train my-study/ --from bundled -o my-model
      eyetools eyelm train english/ danish/ --language en,da -o both
      eyetools eyelm train my-study/ -o paper --mode lora --lm HuggingFaceTB/SmolLM2-135M
    """
    from eyetools.compute.torchrun import is_first_rank

    model = eyetools.EyeLM.train([corpus, *more], output, **options)
    if is_first_rank():
        click.echo(model)


@eyelm.command(cls=_SeveralCorpora, options=lambda: eyetools.EyeLM.evaluate, reads_corpus=True)
@_further_sources
@click.option("-o", "--output", metavar="DIR", help="A folder for the tables and the figure of the benchmarks.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def evaluate(
    corpus: "eyetools.Corpus", more: "list[eyetools.Corpus]", output: str | None, as_json: bool, **options: Any
) -> None:
    """Train and test new models on folds of one corpus or several, or test trained ones, beside three baselines.

    Simulated readers are also set beside the humans on the classic benchmarks, such as the effect of frequency.

    \b
    Examples:
      eyetools eyelm evaluate my-study/ --eyelm bundled -o evaluation/
      eyetools eyelm evaluate my-study/ --split sentence --json
      eyetools eyelm evaluate english/ danish/ --language en,da --split corpus
    """
    from eyetools.compute.torchrun import is_first_rank
    from eyetools.eyelm.evaluation import check_evaluation_folder

    check_evaluation_folder(output, [file for source in (corpus, *more) for file in source.files])
    result = eyetools.EyeLM.evaluate([corpus, *more], **options)
    if is_first_rank():
        click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result)
        if output:
            result.save(output)
            click.echo(f"Wrote the tables and the figure to {output}.", err=True)


@eyelm.command(cls=Command, options=lambda: eyetools.EyeLM.simulate, reads_corpus=True)
@output_folder
@_model
def simulate(corpus: "eyetools.Corpus", output: str, eyelm: str | None, **options: Any) -> None:
    """Simulate readers of the texts in SOURCE, and write them as a corpus.

    \b
    Example:
      eyetools eyelm simulate passages.txt --line-width 70 --readers 20 -o simulated/
    """
    from eyetools.corpus import check_corpus_folder

    check_corpus_folder(output, corpus.files, simulated=True)
    eyetools.EyeLM.load(eyelm).simulate(corpus, **options).save(output)
    click.echo(f"Wrote the simulated corpus to {output}.", err=True)


@eyelm.command(cls=Command, options=lambda: eyetools.EyeLM.adapt, reads_corpus=True)
@output_folder
@_model
def adapt(corpus: "eyetools.Corpus", output: str, eyelm: str | None, **options: Any) -> None:
    """Give a model a vector for each reader of a corpus. A few trials each will do.

    \b
    Example:
      eyetools eyelm adapt practice-trials/ -o adapted
    """
    from eyetools.eyelm.saved import FORMAT

    FORMAT.check(output)
    model = eyetools.EyeLM.load(eyelm).adapt(corpus, **options)
    model.save(output)
    click.echo(model)


@eyelm.command(cls=Command, options=lambda: eyetools.plot, reads_corpus=True)
@click.option("-o", "--output", required=True, metavar="OUT", help="A .png, .svg or .pdf file.")
def plot(corpus: "eyetools.Corpus", **options: Any) -> None:
    """Draw a scanpath beside a simulated one, the activation field, or activation by eccentricity.

    \b
    Example:
      eyetools eyelm plot my-study/ --kind field --text 12 -o field.png
    """
    eyetools.plot(corpus, **options)
