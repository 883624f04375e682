"""The effects by which models of eye movements in reading are judged, measured alike in humans and in simulations."""

from .definitions import BENCHMARKS, compare, effects
from .steps import steps_of
from .words import layout, word_table

__all__ = ["BENCHMARKS", "compare", "effects", "layout", "steps_of", "word_table"]
