"""The CMCL 2021 shared task: predicting five eye measures, averaged over readers, from the text alone."""

from .comparison import compare
from .model import Model, load
from .prediction import predict
from .scoring import score
from .selection import select
from .task import MEASURES
from .training import evaluate, train

__all__ = ["MEASURES", "Model", "compare", "evaluate", "load", "predict", "score", "select", "train"]
