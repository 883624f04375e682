"""Figures 2, 9 and 10 of the EyeLM paper: a scanpath, the activation field, and activation by eccentricity.

\b
    ./run python analyses/eyelm_figures2_9_10.py CORPUS -o figures/
"""

from pathlib import Path

import click

import eyetools

FIGURES = {2: "scanpath", 9: "field", 10: "eccentricity"}


@click.command(help=__doc__)
@click.argument("source")
@click.option("-o", "--output", required=True, type=Path, help="The folder to write.")
@click.option("--eyelm", help="A model's folder. By default, the bundled model.")
@click.option("--quick", is_flag=True, help="Only the first figure.")
def main(source: str, output: Path, eyelm: str | None, quick: bool) -> None:
    corpus = eyetools.read_corpus(source)
    output.mkdir(parents=True, exist_ok=True)
    for number in [2] if quick else FIGURES:
        path = output / f"figure{number}.png"
        eyetools.plot(corpus, FIGURES[number], path, eyelm=eyelm)
        print(path)


if __name__ == "__main__":
    main()
