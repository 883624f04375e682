"""`eyetools analyze experiment` and `eyetools analyze materials`."""

from typing import Any

import click
from click.core import ParameterSource

import eyetools

from .command import Command


@click.command(cls=Command, options=lambda: eyetools.experiment, short_help="From an export to a Results section.")
@click.argument("source", required=False)
def experiment(source: str | None, **settings: Any) -> None:
    """Fit a mixed model to every measure on every region of a factorial experiment, and write the results up.

    SOURCE is a tracker's export, a corpus, or a table of measures. The folder gets results.docx, results.tex,
    report.html, the tables as CSV, the figures, and study.toml, which holds every choice.

    \b
    Examples:
      eyetools analyze experiment export/ --factors freq,plaus --region target=target \\
          --region spillover=target+1:target+2 --drop-short 80 -o results/
      eyetools analyze experiment times.csv --factors cond --measures rt --reader subject -o results/
      eyetools analyze experiment export/ --factors cond --region target=5 --plan -o preregistration/
    """
    # The library reads the file itself, since it must know which choices depart from it.
    context = click.get_current_context()
    flags: dict[str, Any] = {}
    for name, value in {**settings, "source": source}.items():
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            flags[name] = value
    click.echo(eyetools.experiment(config=context.meta.get("config"), **flags))
    _say_where(settings)


@click.command(
    cls=Command, options=lambda: eyetools.materials, short_help="Check that an experiment's stimuli are matched."
)
@click.argument("source")
def materials(source: str, **settings: Any) -> None:
    """Compare the conditions' length, frequency, surprisal and chance of a skip in each region, before recording.

    SOURCE is a table with a row for each version of each item: its text, its item and its conditions.

    \b
    Example:
      eyetools analyze materials stimuli.csv --factors freq,plaus --region target=target \\
          --intended freq=frequency -o materials/
    """
    click.echo(eyetools.materials(source, **settings))
    _say_where(settings)


def _say_where(settings: dict[str, Any]) -> None:
    if settings.get("output"):
        written = "study.toml" if settings.get("plan") else "the results"
        click.echo(f"Wrote {written} to {settings['output']}.", err=True)
