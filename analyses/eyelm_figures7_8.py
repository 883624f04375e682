"""Figures 7 and 8 of the EyeLM paper, on CELER: trend.png and pairs.png in FOLDER.

./run python analyses/eyelm_figures7_8.py CELER/ FOLDER [MODEL]

Without MODEL, a compact one is trained on the native readers. The paper's was gpt2-medium in the mode full.
"""

import sys

import eyetools


def main(source: str, folder: str, model: str | None = None) -> None:
    print(eyetools.proficiency(source, ["MichiganLG", "MichiganVR"], folder, native="L1=English", eyelm=model))


if __name__ == "__main__":
    main(*sys.argv[1:])
