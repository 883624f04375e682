"""The two studies of the EyeLM paper, on any corpus."""

from .fixation_study import next_fixation
from .proficiency_study import proficiency
from .study import Study

__all__ = ["Study", "next_fixation", "proficiency"]
