"""How often each test of a smooth is significant at .05 where there is nothing to find, on simulated studies.

./run python analyses/smooth_calibration.py

Surprisal has a straight effect, and a second predictor of the words has none. The designs are:

\b
means     400 words' means over 20 readers
readings  20 readers by 250 words, with intercepts for both
skips     the same, for a yes-or-no outcome
no-words  60 readers by 200 words, without the words' intercepts, as `lmer` warns against
"""

import io
import os
import subprocess
from pathlib import Path

import click
import pandas as pd
from _timing import ONE_THREAD

from eyetools.mixed.requests import SCRIPTS

DESIGNS = ("means", "readings", "skips", "no-words")
TESTS = {
    "smooth": "the smooth of the idle predictor",
    "linearity": "--curve, for surprisal",
    "ratio_bend": "--against: s(surprisal) over its line",
    "ratio_smooth": "--against: the idle smooth",
    "ratio_line": "--against: the idle line",
    "held_out": "--folds: s(surprisal) over its line",
}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(DESIGNS), multiple=True, help="By default, every design.")
@click.option("--studies", default=200, show_default=True)
@click.option("--quick", is_flag=True, help="One study of the means.")
def main(only: tuple[str, ...], studies: int, quick: bool) -> None:
    script = Path(__file__).with_suffix(".R")
    for design in only or (DESIGNS[:1] if quick else DESIGNS):
        command = ["Rscript", str(script), SCRIPTS, design, str(1 if quick else studies)]
        p_values = pd.read_csv(io.BytesIO(subprocess.check_output(command, env=os.environ | ONE_THREAD)))
        click.echo(f"{design}: {len(p_values)} simulated studies, fitted by {p_values['engine'][0]}")
        for column, name in TESTS.items():
            tested = p_values[column].dropna()
            click.echo(f"  {name:40}{(tested < 0.05).mean():6.1%} of {len(tested)}")


if __name__ == "__main__":
    main()
