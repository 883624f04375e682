"""`eyetools eyelm`."""

import json
from typing import Any

import click

import eyetools

from . import options
from .source import reads_corpus

_MODES = click.Choice(["compact", "full", "frozen", "lora"])
_recipe = options.together(
    click.option("--mode", type=_MODES, default="compact", help="The network; all but compact are the paper's."),
    click.option(
        "--lm", default="openai-community/gpt2", metavar="NAME", show_default=True, help="Its language model, or none."
    ),
    options.language,
    click.option(
        "--history",
        type=click.Choice(["words", "full"]),
        default="words",
        help="full also reads earlier durations and landing positions.",
    ),
    click.option("--reader-vectors", is_flag=True, help="Also learn a vector for each reader."),
    click.option("--members", type=int, default=1, help="Of an ensemble of compact networks.  [default: 1]"),
    click.option("--epochs", type=int, help="Passes over the trials.  [default: by mode]"),
    click.option("--max-steps", type=int, help="Stop after so many steps."),
    click.option("--batch-size", type=int, help="In trials.  [default: by mode]"),
    click.option("--learning-rate", type=float, help="At its peak.  [default: by mode]"),
    click.option("--temperature", type=float, help="Of the paper's pointer.  [default: root of the hidden size]"),
    click.option(
        "--select",
        type=click.Choice(["nll", "nld"]),
        default="nll",
        help="What picks the checkpoint, on validation texts.",
    ),
    options.seed,
    options.device,
)


@click.group(short_help="Train, evaluate, simulate and plot a model of scanpaths.")
def eyelm() -> None:
    """EyeLM, a model of which word a reader fixates next.

    \b
    Example:
      eyetools eyelm train my-study/ -o my-model
    """


@eyelm.command()
@options.output_folder
@_recipe
@reads_corpus
def train(corpus: "eyetools.Corpus", output: str, **settings: Any) -> None:
    """Train a model on a corpus. After a kill, the same command resumes.

    \b
    Examples:
      eyetools eyelm train my-study/ -o my-model
      eyetools eyelm train my-study/ -o paper --mode lora --lm HuggingFaceTB/SmolLM2-135M
    """
    from eyetools.ranks import is_first_rank

    model = eyetools.EyeLM.train(corpus, output, **settings)
    if is_first_rank():
        click.echo(model)


@eyelm.command()
@click.option(
    "--split",
    type=click.Choice(["both", "reader", "sentence"]),
    help="What is new in a test fold.  [default: both; with --eyelm, sentence]",
)
@click.option("--eyelm", multiple=True, metavar="DIR", help="Test this model (or bundled) as it is. Can be repeated.")
@click.option("--folds", type=int, default=5, show_default=True, help="How many folds to make.")
@click.option("--fold", type=int, metavar="N", help="Run only this fold, counted from 1.")
@click.option("--against", type=_MODES, help="A second mode, with its own defaults, for a paired test.")
@click.option("--adapt", type=int, metavar="N", help="Also adapt to each test reader from N other trials.")
@click.option("--samples", type=int, default=32, show_default=True, help="Simulated scanpaths of each text.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_recipe
@reads_corpus
def evaluate(corpus: "eyetools.Corpus", as_json: bool, **settings: Any) -> None:
    """Train and test new models on folds of a corpus, or test trained ones, beside three baselines.

    \b
    Examples:
      eyetools eyelm evaluate my-study/ --split sentence --json
      eyetools eyelm evaluate new-texts/ --eyelm my-model --eyelm bundled
    """
    from eyetools.ranks import is_first_rank

    result = eyetools.EyeLM.evaluate(corpus, **settings)
    if is_first_rank():
        click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result)


@eyelm.command()
@options.output_folder
@options.eyelm_folder
@click.option("--readers", type=int, default=10, show_default=True, help="How many to simulate.")
@click.option("--greedy", is_flag=True, help="Always take the likeliest word, as the paper does.")
@options.seed
@options.device
@reads_corpus
def simulate(corpus: "eyetools.Corpus", output: str, eyelm: str | None, **settings: Any) -> None:
    """Simulate readers of the texts in SOURCE, and write them as a corpus.

    \b
    Example:
      eyetools eyelm simulate sentences.txt --readers 20 -o simulated/
    """
    eyetools.EyeLM.load(eyelm).simulate(corpus, **settings).save(output)
    click.echo(f"Wrote the simulated corpus to {output}.", err=True)


@eyelm.command()
@options.output_folder
@click.option("--eyelm", required=True, metavar="DIR", help="A model that was trained with --reader-vectors.")
@options.device
@reads_corpus
def adapt(corpus: "eyetools.Corpus", output: str, eyelm: str, device: str) -> None:
    """Give a model a vector for each reader of a corpus. A few trials each will do.

    \b
    Example:
      eyetools eyelm adapt practice-trials/ --eyelm my-model -o adapted
    """
    model = eyetools.EyeLM.load(eyelm).adapt(corpus, device=device)
    model.save(output)
    click.echo(model)


@eyelm.command()
@click.option("-o", "--output", required=True, metavar="OUT", help="A .png, .svg or .pdf.")
@click.option("--kind", type=click.Choice(["scanpath", "field", "eccentricity"]), default="scanpath", show_default=True)
@click.option("--text", metavar="ID", help="Which text.  [default: the first; all for eccentricity]")
@click.option("--reader", metavar="ID", help="Which reader.  [default: the first; all for eccentricity]")
@options.eyelm_folder
@options.seed
@options.device
@reads_corpus
def plot(corpus: "eyetools.Corpus", **settings: Any) -> None:
    """Draw a scanpath beside a simulated one, the activation field, or activation by eccentricity.

    \b
    Example:
      eyetools eyelm plot my-study/ --kind field --text 12 -o field.png
    """
    eyetools.plot(corpus, **settings)
