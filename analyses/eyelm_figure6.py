"""Figure 6 of the EyeLM paper, with its own predictor, the logit. It is effects.png in FOLDER.

./run python analyses/eyelm_figure6.py CORPUS FOLDER [MODEL]
"""

import sys

import eyetools


def main(source: str, folder: str, model: str | None = None) -> None:
    print(eyetools.next_fixation(source, folder, predictor="logit", eyelm=model))


if __name__ == "__main__":
    main(*sys.argv[1:])
