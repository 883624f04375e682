"""Figures 2, 9 and 10 of the EyeLM paper: a scanpath, the activation field, and activation by eccentricity.

./run python analyses/eyelm_figures2_9_10.py CORPUS FOLDER [MODEL]
"""

import sys
from pathlib import Path

import eyetools


def main(source: str, folder: str, model: str | None = None) -> None:
    corpus = eyetools.read_corpus(source)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, kind in ((2, "scanpath"), (9, "field"), (10, "eccentricity")):
        eyetools.plot(corpus, kind, Path(folder) / f"figure{number}.png", eyelm=model)


if __name__ == "__main__":
    main(*sys.argv[1:])
