"""Survival curves of reading times, and the point at which those of two conditions part."""

from .analysis import Divergence, divergence_points
from .pairs import DIVERGENCE, time_measures

__all__ = ["DIVERGENCE", "Divergence", "divergence_points", "time_measures"]
