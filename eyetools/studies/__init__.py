"""The two studies of the EyeLM paper, on any corpus, and the prediction of readers."""

from .next_fixation import next_fixation
from .proficiency import proficiency
from .readers import predict_readers
from .study import Study

__all__ = ["Study", "next_fixation", "predict_readers", "proficiency"]
