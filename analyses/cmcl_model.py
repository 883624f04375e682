"""Train the bundled model. Run: EYETOOLS_CORPORA=DIR ./run python analyses/cmcl_model.py"""

import os
from pathlib import Path

from eyetools import cmcl
from eyetools.cmcl.model import BUNDLED

if __name__ == "__main__":
    cmcl.train(Path(os.environ["EYETOOLS_CORPORA"]) / "cmcl2021" / "training_data.csv", BUNDLED)
