"""Five-fold errors of a recipe. Run: EYETOOLS_CORPORA=DIR ./run python analyses/cmcl_folds.py [best|paper] [ENCODER]"""

import os
import sys
from pathlib import Path

from eyetools import cmcl


def main(recipe: str = "best", bert: str | None = None) -> None:
    table = Path(os.environ["EYETOOLS_CORPORA"]) / "cmcl2021" / "training_data.csv"
    print(cmcl.evaluate(table, recipe, bert=bert).round(4).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
