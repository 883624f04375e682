"""The CMCL 2021 shared task: predicting five eye measures, averaged over readers, from the text alone."""

from .. import r_bridge  # noqa: F401  (inside R, it sets up reticulate for our tables)
from .comparison import compare
from .data import MEASURES
from .model import Model, load
from .prediction import predict
from .scoring import score
from .selection import select
from .training import evaluate, train

__all__ = ["MEASURES", "Model", "compare", "evaluate", "load", "predict", "score", "select", "train"]
